"""The demo: simulate a plan, run everything, and say how much of what was planted was found."""

import shutil
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from rxlens.api.analyses import run
from rxlens.api.opening import open_result
from rxlens.api.running import PathLike
from rxlens.api.simulating import simulate
from rxlens.results import Result, result_folder
from rxlens.storage import scratch_folder, writing

PLAN: dict[str, Any] = {"patients": 20_000, "planted": 0.005}
PRICES: dict[str, Any] = {"kind": "prices", "hospitals": 12, "codes": 120}
OF_PATIENTS, OF_PROVIDERS = "Patients at risk from opioids", "Prescribers and pharmacies"
OF_PRESCRIPTIONS, OF_RATES = "Wrong prescriptions", "Wrong prices that were passed over"


def demo(out: PathLike = "demo", *, seed: int = 0) -> Result:
    """Run every analysis on a simulated plan and simulated price files, and save the result in `out`.

    It also holds the table `planted`, and the simulated files in the folders `plan` and `prices`.
    """
    from rxlens.api.joined.report import build_report

    result_folder(out).check_writable()
    with writing(out), scratch_folder(beside=out) as work:
        plan, prices = work / "plan", work / "prices"
        simulate(plan, seed=seed, **PLAN)
        simulate(prices, seed=seed, **PRICES)
        result = run(plan, prices, seed=seed)

        planted = pl.concat(
            [*_in_claims(result.analyses, plan), _in_prices(result.analyses["rates"], prices)], how="diagonal"
        )
        counts = planted.group_by("problem", maintain_order=True).agg(pl.len(), pl.col("found").sum()).rows()
        total = f"{planted['found'].sum():,} of the {len(planted):,}"
        summary = f"These data are simulated. {total} planted problems were found."
        each = [f"  {problem}: {found:,} of {count:,}" for problem, count, found in counts]
        tables = {**result.tables, "planted": planted.lazy()}
        record = {
            **result.record,
            "simulated": {"summary": summary, "planted": counts},
            "findings": [*result.findings, "", summary, *each],
        }
        inputs = {folder.name: partial(shutil.move, folder) for folder in (plan, prices)}
        report = partial(build_report, tables, record, result.analyses)
        replace(result, tables=tables, record=record, build_report=report, attachments=inputs).save(out)
    return open_result(out)


def _in_claims(results: Mapping[str, Result], plan: Path) -> list[pl.DataFrame]:
    from rxlens.analyses.screening.audit.checks import OF_PATIENTS as MEASURES

    truth, screen = pl.read_parquet(plan / "truth" / "planted.parquet"), results["screen"]
    at_risk = screen.patient_measures.filter("flagged").collect()["patient_id"]
    patients = (
        truth.filter(pl.col("kind").is_in(list(MEASURES)))
        .select("kind", id="patient_id")
        .unique(maintain_order=True)
    )

    pointed = [results["prescribers"].leads.filter("is_lead").select(id="prescriber_id")]
    for role, plural in (("prescriber", "prescribers"), ("pharmacy", "pharmacies")):
        pointed.append(screen.tables[plural].filter("stands_out").select(id=f"{role}_id"))
        pointed.append(screen.tables[f"{role}_billing"].filter("flagged").select(id=f"{role}_id"))
    providers = truth.filter(pl.col("claim_id").is_null()).select(
        "kind", id=pl.coalesce("prescriber_id", "pharmacy_id")
    )

    visit = pl.concat_str("patient_id", "prescriber_id", "fill_date", separator=" ").alias("id")
    flagged = screen.prescriptions.filter(pl.col("flagged") | pl.col("listed_pair").is_not_null()).select(
        visit
    )
    errors = (
        truth.filter(pl.col("kind").str.contains("^(wrong|foreign|interacting)_"))
        .join(
            pl.read_csv(plan / "claims.csv", columns=["claim_id", "fill_date"]),
            on="claim_id",
            maintain_order="left",
        )
        .select("kind", visit)
        .unique(maintain_order=True)
    )
    return [
        rows.with_columns(problem=pl.lit(problem), found=pl.col("id").is_in(found.implode()))
        for problem, rows, found in (
            (OF_PROVIDERS, providers, pl.concat(pointed).collect()["id"]),
            (OF_PATIENTS, patients, at_risk),
            (OF_PRESCRIPTIONS, errors, flagged.collect()["id"]),
        )
    ]


def _in_prices(rates: Result, prices: Path) -> pl.DataFrame:
    """Where both sides post a rate and one is wrong, it is found if the other is chosen."""
    truth = pl.read_parquet(prices / "truth" / "rates.parquet").drop_nulls(
        ["hospital_rate", "payer_rate", "wrong_side"]
    )
    keys = ["provider", "plan", "code"]
    chosen = truth.join(
        rates.canonical.select(*keys, "source").collect(), on=keys, how="left", maintain_order="left"
    )
    return chosen.select(
        kind=pl.format("wrong_{}_rate", "wrong_side"),
        id=pl.concat_str(keys, separator=", "),
        problem=pl.lit(OF_RATES),
        found=(pl.col("source") != pl.col("wrong_side")).fill_null(False),
    )
