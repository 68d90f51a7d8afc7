"""The analysis: a survey, one stream of events, and each stratum mined apart."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from rxlens import progress
from rxlens.analyses.rules import bins
from rxlens.analyses.rules.chance import q_values
from rxlens.analyses.rules.events import ESTIMATED, UNPRICED, Source
from rxlens.analyses.rules.mining import Mined, mine
from rxlens.analyses.rules.report import build_report
from rxlens.analyses.rules.settings import RuleSettings
from rxlens.analyses.rules.stream import EVENTS, UNOBSERVED, Stream, Streams, lay_out_bucket
from rxlens.analyses.rules.survey import survey
from rxlens.analyses.rules.tables import COLUMNS, tables_of
from rxlens.claims.dataset import open_claims
from rxlens.claims.drugs.resolving import Drug
from rxlens.claims.intake import by_cause
from rxlens.engine import Engine, run_step
from rxlens.errors import InputError
from rxlens.kernels import Integers, sum_by
from rxlens.reading import Inputs
from rxlens.results import Result
from rxlens.results.record import run_record
from rxlens.results.report import counted
from rxlens.supply.classes import Catalog

ANALYSIS = "rules"
NEEDS = ("patient_id", "fill_date")


# The work comes in buckets already.
@pl.Config(apply_on_context_enter=True, engine_affinity="in-memory")
def analyse(inputs: Inputs, settings: RuleSettings, engine: Engine, work: Path) -> Result:
    dataset = open_claims(inputs, NEEDS, settings, engine, work, names_claims=False, wide=True)
    source, account = survey(dataset, settings, engine, work)
    outcomes = run_step("Laying out events", engine, partial(lay_out_bucket, source), dataset.buckets)
    set_aside = sum((outcome.set_aside for outcome in outcomes), Counter[str]())
    of_measurements = {cause: set_aside.pop(cause, 0) for cause in (*bins.CAUSES, UNOBSERVED)}
    intake = account.intake([set_aside]).counting(set_aside=of_measurements)
    patients = np.sum([outcome.patients for outcome in outcomes], axis=0)
    with_item = np.sum([outcome.with_item for outcome in outcomes], axis=0)
    if "measurements" in settings.antecedent and not with_item[:, source.is_of(settings.antecedent)].any():
        raise InputError(f"No measurement is left. Set aside: {by_cause(of_measurements)}.")

    strata = np.flatnonzero(patients).tolist()
    with progress.step("Mining rules", 2 * len(strata)) as advance:
        mined, parts = [], []
        for number in strata:
            streams = Streams([Stream.of(work, number, bucket) for bucket in dataset.buckets], engine)
            mined.append(
                mine(source.strata.names[number], int(patients[number]), with_item[number], source, streams)
            )
            advance(1)
        for each, kept in zip(mined, _kept(mined, settings), strict=True):
            parts.append(tables_of(each, kept, source))
            advance(1)

    tables = {name: pl.concat(part[name] for part in parts) for name in COLUMNS}
    tables["strata"] = pl.DataFrame(
        {
            "stratum": each.name,
            "patients": each.patients,
            "antecedents": len(each.antecedents),
            "published_rules": len(each.rules),
        }
        | {"rules": len(part["rules"]), "profiles": len(part["profiles"])}
        for each, part in zip(mined, parts, strict=True)
    )
    tables |= {
        "bins": _bins(source, with_item.sum(axis=0)),
        "consequents": _consequents(source.study.catalog, account.resolved),
        "drugs": account.drugs,
        "rejected": intake.rejected,
    }
    has_costs = bool(tables["levels"]["total_cost"].count())
    blank_costs = sum((outcome.blank_costs for outcome in outcomes), Counter[str]())
    notes = [*intake.summary(), *_about_costs(source, blank_costs, tables["levels"])]
    record = run_record(ANALYSIS, settings, intake) | {
        "has_costs": has_costs,
        "input_summary": notes,
        "findings": _findings(tables, sum(o.events for o in outcomes), settings) + notes,
    }
    events = {EVENTS: [source.study.part(EVENTS, bucket) for bucket in dataset.buckets]}
    return Result.of_parts(events, tables, record, build_report)


def _kept(mined: Sequence[Mined], settings: RuleSettings) -> list[pl.DataFrame]:
    """False discoveries are controlled over all the strata together."""
    if settings.is_published:
        return [each.rules for each in mined]
    tried = pl.concat(each.antecedents.select("length", rules=each.question.columns - 1) for each in mined)
    tested = pl.concat(each.rules["p_value", "length"] for each in mined)
    by_length = sum_by(tried["length"].to_numpy() - 1, tried["rules"].to_numpy())
    q = q_values(tested["p_value"].to_numpy(), tested["length"].to_numpy(), by_length)
    split = np.split(q, np.cumsum([len(each.rules) for each in mined])[:-1])
    return [
        each.rules.with_columns(q_value=own).filter(pl.col("q_value") <= settings.false_discoveries)
        for each, own in zip(mined, split, strict=True)
    ]


def _bins(source: Source, patients: Integers) -> pl.DataFrame:
    rows = [
        (each.name, each.unit or None, each.source, name)
        for each in source.binning.variables
        for name in each.bins
    ]
    table = pl.DataFrame(rows, dict.fromkeys(("variable", "unit", "source", "bin"), str), orient="row")
    return table.with_columns(patients=patients[: len(table)])


def _consequents(catalog: Catalog, products: Sequence[Drug]) -> pl.DataFrame:
    """The classes that each drug's fills count in."""
    names = pl.Series([drug.generic_name for drug in products], dtype=pl.String)
    owners = np.arange(len(products)).repeat(np.diff(catalog.product_items))
    classes = pl.Series(catalog.classes, dtype=pl.String)[catalog.item_class]
    return pl.DataFrame({"drug": names[owners], "consequent": classes}).unique().sort(pl.all())


def _about_costs(source: Source, blank: Counter[str], levels: pl.DataFrame) -> list[str]:
    if "fills" not in source.settings.consequent:
        return []
    if source.prices.column is None:
        return [
            "There are no costs. They take cost or plan_paid in the claims, or unit_price in a drugs table."
        ]
    notes = [f"Costs are the fills' {source.prices.column}."]
    if blank[ESTIMATED]:
        notes.append(f"{blank[ESTIMATED]:,} fills have none, and take the mean of their product or class.")
    if blank[UNPRICED]:
        notes.append(f"{blank[UNPRICED]:,} fills are of classes without any, which every total leaves out.")
    if (levels["observed"] * levels["patients"]).sum() < levels.drop_nulls("observed")["patients"].sum() / 2:
        notes.append(
            "Under half of the windows' days were observed. A day that nobody was observed on adds no cost."
        )
    return [" ".join(notes)]


def _findings(tables: Mapping[str, pl.DataFrame], events: int, settings: RuleSettings) -> list[str]:
    total, strata = tables["strata"].drop("stratum").sum().row(0, named=True), len(tables["strata"])
    lines = [
        f"{events:,} events of {total['patients']:,} patients{f', in {strata} strata' * (strata > 1)}. "
        f"{total['published_rules']:,} rules reach a support of {settings.min_support:g} and a confidence "
        f"of {settings.min_confidence:g}."
    ]
    profiles = counted(total["profiles"], "profile")
    if not total["published_rules"]:
        lines.append("A lower --min-support or --min-confidence, or a longer --gap, may find some.")
    elif settings.is_published:
        lines.append(f"They are of {profiles}. The published method does not test them: most may be chance.")
    elif total["rules"]:
        lines.append(
            f"{total['rules']:,} of them, of {profiles}, beat chance and add to their "
            f"shorter antecedents (false discovery rate {settings.false_discoveries * 100:g}%)."
        )
    else:
        lines.append(
            "None of them beats chance, which with few patients is hard to do. --method paper lists them all."
        )
    return lines
