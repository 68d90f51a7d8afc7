"""A first look at every bucket, which settles the bins, the usual prices and the strata."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from rxlens.analyses.rules import bins
from rxlens.analyses.rules.events import Source
from rxlens.analyses.rules.prices import Prices, prices_of
from rxlens.analyses.rules.relations import needs_supply
from rxlens.analyses.rules.settings import RuleSettings
from rxlens.analyses.rules.strata import AGE, MOST_STRATA, column_of, levels_of, strata_of
from rxlens.claims.dataset import Bucket, Dataset
from rxlens.claims.drugs.resolving import resolution
from rxlens.claims.schemas import MEASUREMENTS, STAYS
from rxlens.engine import Engine, run_step
from rxlens.errors import InputError
from rxlens.kernels import Floats
from rxlens.supply.classes import ATC_CODE
from rxlens.supply.settings import Level
from rxlens.supply.study import Account, study_of


@dataclass(frozen=True)
class Tallies:
    values: pl.DataFrame
    costs: Floats
    levels: pl.DataFrame
    diagnoses: pl.Series  # Places among the dataset's names.


def survey(dataset: Dataset, settings: RuleSettings, engine: Engine, work: Path) -> tuple[Source, Account]:
    _check_events(dataset, settings)
    study, account = study_of(dataset, replace(settings, level=settings.level or _level(dataset)), work)
    prices, column = prices_of(dataset, account.resolved, settings), column_of(dataset, settings)
    found = run_step(
        "Looking at the values", engine, partial(tally_bucket, settings, prices, column), dataset.buckets
    )
    values = pl.concat(each.values for each in found).group_by(pl.exclude("claims")).sum()
    binning = bins.binning_of(values, settings)
    diagnoses = pl.concat(each.diagnoses for each in found).unique().sort()
    has_supply = (
        "days_supply" in dataset.filled_columns or not np.isnan(study.catalog.product_package_days).all()
    )
    source = Source(
        study,
        settings,
        binning,
        prices.with_usual(np.sum([each.costs for each in found], axis=0), study.catalog),
        strata_of(column, pl.concat(each.levels for each in found), settings),
        pl.DataFrame({"code": diagnoses, "name": dataset.names[diagnoses]}),
        demands_supply=has_supply and needs_supply(settings),
        has_enrollment=bool(dataset.contents["counts"].get("patients in enrollment")),
    )
    notes = [resolution(dataset, account.resolved), *dict.fromkeys(binning.notes)]
    if needs_supply(settings) and not has_supply:
        notes.append("No fill has a days_supply, so each is taken as one day.")
    if dataset.contents["counts"].get("patients in enrollment", 0) < dataset.contents["counts"]["patients"]:
        notes.append(
            "Patients without enrollment are taken to be followed from the first fill in the data to the "
            "last."
        )
    return source, replace(account, notes=notes)


def tally_bucket(settings: RuleSettings, prices: Prices, column: str | None, bucket: Bucket) -> Tallies:
    levels = levels_of(bucket, column) if column not in (None, AGE) else pl.Series("level", dtype=pl.String)
    measurements, diagnoses = (
        bins.measurements_of(bucket),
        bucket.read("fills", {"diagnosis": pl.UInt32}).to_series(),
    )
    return Tallies(
        bins.tally(measurements if settings.uses("measurements") else measurements.clear()),
        prices.tally(bucket),
        # Enough to refuse a column of ids, whatever the letter case.
        levels.value_counts(name="claims").sort("level").head(10 * MOST_STRATA),
        diagnoses.drop_nulls().unique() if settings.uses("diagnoses") else diagnoses.clear(),
    )


def _check_events(dataset: Dataset, settings: RuleSettings) -> None:
    for option, kinds in (("--antecedent", settings.antecedent), ("--consequent", settings.consequent)):
        for schema in (MEASUREMENTS, STAYS):
            if schema.name in kinds and not dataset.contents["counts"].get(f"patients in {schema.name}"):
                columns = ", ".join(need[0] for need in schema.needs)
                wide = ", or with a column for each variable" * (schema == MEASUREMENTS)
                raise InputError(
                    f"There are no {schema.name}. Add a table with {columns}{wide}; "
                    f"or choose other events with {option}."
                )
        if "diagnoses" in kinds and "diagnosis" not in dataset.filled_columns:
            raise InputError(
                f"{option} diagnoses: no claim has one. Name its header with --column diagnosis=HEADER."
            )


def _level(dataset: Dataset) -> Level:
    """Where the user's own tables class most fills by ATC code, that is cut to the paper's level."""
    listed = any("atc" in table.rows.collect_schema() for table in dataset.side("drugs"))
    has_classes = dataset.products["drug_class"].count() or any(
        "drug_class" in table.rows.collect_schema() for table in dataset.side("drugs")
    )
    written = dataset.products.filter(
        pl.coalesce("drug_class", "drug").str.to_uppercase().str.contains(f"^{ATC_CODE}$")
    )
    is_written = written["fills"].sum() > dataset.products["fills"].sum() / 2
    return "atc3" if is_written or (listed and not has_classes) else "class"
