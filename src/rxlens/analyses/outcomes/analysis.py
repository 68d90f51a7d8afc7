"""The analysis: one task for each bucket, and then the models on the whole cohort."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from rxlens.analyses.outcomes.cohort import Criteria
from rxlens.analyses.outcomes.covariates import Cohort, cohort_of
from rxlens.analyses.outcomes.enrolling import BY_MONTH, KEY_EPISODES, Follow, Plan, enroll_bucket
from rxlens.analyses.outcomes.models import model_tables
from rxlens.analyses.outcomes.names import GROUP, MONTHLY, STRATUM
from rxlens.analyses.outcomes.report import build_report, findings
from rxlens.analyses.outcomes.selection import selection_table, selection_tree
from rxlens.analyses.outcomes.settings import OutcomeSettings
from rxlens.analyses.outcomes.usage import usage_tables
from rxlens.claims.dataset import Dataset, open_claims
from rxlens.claims.drugs.ingredients import ingredients
from rxlens.claims.drugs.names import components
from rxlens.claims.intake import Intake, by_cause
from rxlens.engine import Engine, run_step
from rxlens.errors import InputError
from rxlens.reading import Inputs
from rxlens.results import Result
from rxlens.results.record import run_record
from rxlens.settings import did_you_mean
from rxlens.supply.classes import Catalog, catalog_of
from rxlens.supply.study import NEEDS, Study, study_of

ANALYSIS = "outcomes"


def analyse(
    inputs: Inputs, settings: OutcomeSettings, engine: Engine, work: Path, follow: Follow, rule: str
) -> Result:
    """`rule` describes which pairs of fills `follow` combines."""
    dataset = open_claims(inputs, NEEDS, settings, engine, work, names_claims=False)
    study, account = study_of(dataset, settings, work)
    notes = []
    if (classes := len(study.catalog.classes)) > 1:
        chosen = _busiest_class(study.catalog, dataset, settings)
        study = replace(study, catalog=catalog_of(account.resolved, settings.class_level, [chosen]))
        # Any other name is the value of a cell.
        named = (
            chosen if any(chosen == each.drug_class for each in ingredients().values()) else "one of yours"
        )
        notes.append(f"Of {classes:,} classes, the study is of {named}. --drug-class names another.")
    plan = _plan(dataset, study, settings, follow)
    reference = (
        study.catalog.drugs[_drug_code("--reference", settings.reference, study.catalog)]
        if settings.reference
        else None
    )
    outcomes = run_step("Finding key episodes", engine, partial(enroll_bucket, plan), dataset.buckets)
    intake = account.intake(outcome.set_aside for outcome in outcomes)
    attrition = _attrition(
        dataset, plan.criteria, np.sum([outcome.left for outcome in outcomes], axis=0), intake
    )

    parts = {
        name: [study.part(name, bucket) for bucket in dataset.buckets] for name in (KEY_EPISODES, BY_MONTH)
    }
    rows = pl.read_parquet(parts.pop(KEY_EPISODES), glob=False)
    cohort = cohort_of(
        rows.insert_column(1, pl.lit(study.catalog.classes[0]).alias("drug_class")), settings, reference
    )
    # The same order whatever the buckets, so that the models' sums are too.
    ordered = replace(cohort, rows=cohort.rows.sort("patient_id"))
    tables = {
        KEY_EPISODES: cohort.as_given.cast({pl.Enum: pl.String}),
        "attrition": attrition,
        "groups": _groups(cohort),
        "selection": selection_table(ordered),
        "selection_tree": selection_tree(ordered, settings.seed),
        **model_tables(ordered, settings, study.data.stop),
        "monthly": _monthly(cohort, parts[BY_MONTH]),
        **usage_tables(
            (outcome.usage for outcome in outcomes), study.catalog.drugs, study.catalog.ingredients
        ),
        "drugs": account.drugs,
        "rejected": intake.rejected,
    }
    notes += [*cohort.notes, *_cautions(cohort, plan, sum(outcome.blank_amounts for outcome in outcomes))]
    record = run_record(ANALYSIS, settings, intake) | {
        "rule": rule,
        "covariates": cohort.covariates,
        "adjusted_for": cohort.adjusted,
        "amount": plan.amount,
        "input_summary": notes + intake.summary(),
        "findings": findings(tables) + notes + intake.summary(),
    }
    return Result.of_parts(parts, tables, record, build_report)


def _busiest_class(catalog: Catalog, dataset: Dataset, settings: OutcomeSettings) -> str:
    """That of the drugs named; or else the one with the most fills, of those with two drugs to compare."""
    fills = dataset.products["fills"].to_numpy().repeat(np.diff(catalog.product_items))
    named = [_drug_code("--first-drug", name, catalog) for name in settings.first_drug]
    named += [_drug_code("--reference", settings.reference, catalog)] if settings.reference else []
    items = pl.DataFrame({"class": catalog.item_class, "drug": catalog.item_drug, "fills": fills})
    merits = items.group_by("class").agg(
        named=pl.col("drug").filter(pl.col("drug").is_in(named)).n_unique(),
        has_choice=pl.col("drug").n_unique() > 1,
        fills=pl.col("fills").sum(),
    )
    return catalog.classes[merits.sort("named", "has_choice", "fills", -pl.col("class"))["class"][-1]]


def _drug_code(option: str, name: str, catalog: Catalog) -> int:
    codes = {drug.lower(): code for code, drug in enumerate(catalog.drugs)}
    for key in (name.lower(), "/".join(part.ingredient for part in components(name))):
        if key in codes:
            return codes[key]
    hint = did_you_mean(name.lower(), codes)
    raise InputError(f'{option} "{name}" is the drug of no fill in the class.{hint}')


def _plan(dataset: Dataset, study: Study, settings: OutcomeSettings, follow: Follow) -> Plan:
    filled = dataset.filled_columns
    if settings.cost and settings.cost not in filled:
        raise InputError(f"--cost {settings.cost}: the claims have no such amounts.")
    people = pl.scan_parquet([bucket.path("patients") for bucket in dataset.buckets], glob=False)
    counted_ages = people.select(pl.col("^(birth_date|age)$").count()).collect()
    criteria = Criteria(
        settings,
        drugs=[_drug_code("--first-drug", name, study.catalog) for name in settings.first_drug],
        has_enrollment=bool(dataset.contents["counts"].get("patients in enrollment")),
        has_ages="age" in filled or any(ages.item() for ages in counted_ages),
        since=study.limits.start,
    )
    amount = settings.cost or next((name for name in ("plan_paid", "cost") if name in filled), None)
    return Plan(study, criteria, follow, dataset.names, amount)


def _attrition(dataset: Dataset, criteria: Criteria, left: Sequence[int], intake: Intake) -> pl.DataFrame:
    steps = ["Any fill", "A fill of the class, with a date and a supply", *criteria.tests]
    table = pl.DataFrame(
        {"criterion": steps, "patients": [dataset.contents["counts"]["patients"], *map(int, left)]}
    )
    if not left[0] and intake.set_aside:
        raise InputError(f"No fill of the class is left to analyse. Set aside: {by_cause(intake.set_aside)}.")
    if not left[-1]:
        listed = "".join(f"\n{patients:>12,}  {criterion}" for criterion, patients in table.rows())
        aside = f"\nFills set aside: {by_cause(intake.set_aside)}." * bool(intake.set_aside)
        raise InputError(f"No patient meets every criterion.\nThose left at each step:{listed}{aside}")
    return table.with_columns(excluded=-pl.col("patients").diff().fill_null(0))


def _groups(cohort: Cohort) -> pl.DataFrame:
    """In the order to show them."""
    counts = (
        rows.group_by("drug_class", GROUP)
        .len("patients")
        .sort(GROUP)
        .select(pl.lit(name).alias(STRATUM), pl.all())
        for name, rows in cohort.by_stratum()
    )
    return pl.concat(counts).cast({GROUP: pl.String})


def _monthly(cohort: Cohort, parts: Sequence[Path]) -> pl.DataFrame:
    """Means by group and month, over the patients for whom it is known."""
    values = pl.col(*MONTHLY)
    return (
        pl.scan_parquet(list(parts), glob=False)
        .join(cohort.rows.lazy().select("patient_id", GROUP), on="patient_id")
        .group_by(GROUP, "month")
        .agg(
            (values * 100).round().cast(pl.Int64).sum() / 100 / values.count(),
            values.count().name.suffix("_patients"),
        )
        .sort(GROUP, "month")
        .collect(engine="streaming")
        .cast({GROUP: pl.String})
        .fill_nan(None)
    )


def _cautions(cohort: Cohort, plan: Plan, blank_amounts: int) -> list[str]:
    washout, notes = plan.criteria.settings.washout_days, []
    if (cohort.rows["start_date"].to_physical() < plan.study.data.start + washout).any():
        notes.append(
            f"Some patients start within {washout} days of the first fill in the data. If the extract begins "
            "there, they may have been treated already: pass --data-start to leave them out."
        )
    if not plan.criteria.has_ages:
        notes.append("No ages are known, so age is neither a criterion nor a covariate.")
    if not plan.amount:
        notes.append("Costs are not studied. That takes plan_paid or cost.")
    elif blank_amounts:
        notes.append(
            f"{blank_amounts:,} fills have a blank {plan.amount}, so their patients' costs are unknown."
        )
    return notes
