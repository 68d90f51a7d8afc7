"""A whole run's own result, which holds those of its analyses."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce
from operator import add
from pathlib import Path

import polars as pl

from rxlens import progress
from rxlens.analyses.overview.analysis import Overview, overview_of
from rxlens.analyses.overview.settings import RunSettings
from rxlens.api.catalog import as_options_of_a_run
from rxlens.api.joined.drug_rates import drug_rates
from rxlens.api.joined.report import build_report
from rxlens.api.joined.signals import prescriber_findings
from rxlens.claims import Intake
from rxlens.claims.dataset import Dataset
from rxlens.claims.totals import exact_sum
from rxlens.engine import Engine
from rxlens.results import Result
from rxlens.results.record import run_record

ANALYSIS = "run"
LINES_OF_EACH = 2


def joined_result(
    results: Mapping[str, Result],
    skipped: Mapping[str, str],
    notes: Sequence[str],
    dataset: Dataset | None,
    settings: RunSettings,
    engine: Engine,
    work: Path,
) -> Result:
    overview = overview_of(dataset, engine, work) if dataset else _of_totals(results.get("prescribers"))
    tables = dict(overview.tables)
    with progress.step("Joining the findings"):
        if "prescribers" in results or "screen" in results:
            tables["prescriber_findings"] = prescriber_findings(results)
        if "rates" in results and "drug_totals" in tables:
            tables["drug_rates"] = drug_rates(
                results["rates"], tables["drug_totals"]["drug"], tables.get("drugs")
            )

    readers = ["rates"] if dataset else ["prescribers", "rates"]  # Those that read files of their own.
    intakes = [_intake(results[name]) for name in readers if name in results]
    intake = reduce(add, [dataset.intake, *intakes] if dataset else intakes)
    tables["rejected"] = intake.rejected
    summary = [*intake.summary(), *notes]
    record = run_record(ANALYSIS, settings, intake) | {
        "analyses": list(results),
        # The first line says what is lacking. Later ones may count a few patients.
        "skipped": {name: why.partition("\n")[0] for name, why in skipped.items()},
        "amount": overview.amount,
        "input_summary": summary,
        "findings": _findings(results, skipped, summary),
    }
    result = Result.of_parts(overview.parts, tables, record, build_report, about_patients=bool(dataset))
    return replace(
        result, analyses=results, build_report=partial(build_report, result.tables, result.record, results)
    )


def _of_totals(leads: Result | None) -> Overview:
    if leads is None:
        return Overview({}, {}, None)
    unknown = pl.lit(None, pl.Int64).alias("patients")
    cost = exact_sum(pl.col("cost"))
    sums = leads.prescriber_drugs.group_by("drug", "period").agg(
        pl.col("claims").sum().cast(pl.Int64).alias("fills"), cost=cost
    )
    use = (
        sums.sort("drug", "period").collect(engine="streaming").cast({"drug": pl.String, "period": pl.String})
    )
    totals = use.group_by("drug", maintain_order=True).agg(pl.col("fills").sum(), cost=cost)
    return Overview(
        {"drug_use": use.with_columns(unknown), "drug_totals": totals.with_columns(unknown)}, {}, "cost"
    )


def _intake(result: Result) -> Intake:
    record = result.record
    return Intake(record["inputs"], record["netted"], record["set_aside"], result.rejected.collect())


def _findings(results: Mapping[str, Result], skipped: Mapping[str, str], summary: Sequence[str]) -> list[str]:
    """Each analysis's first lines, and all that it could not check."""
    lines = [
        f"{name}: "
        + " ".join(
            as_options_of_a_run(name, line)
            for place, line in enumerate(result.findings)
            if (place < LINES_OF_EACH and line not in result.record.get("input_summary", ()))
            or line.startswith("Not ")
        )
        for name, result in results.items()
    ]
    by_reason: dict[str, list[str]] = {}
    for name, why in skipped.items():
        by_reason.setdefault(why, []).append(name)
    return [*lines, *(f"Skipped {', '.join(names)}. {why}" for why, names in by_reason.items()), *summary]
