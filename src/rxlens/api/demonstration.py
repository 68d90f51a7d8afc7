"""The demo: simulate a plan, analyse it, and say how much of what was planted was found."""

import os
from dataclasses import replace
from functools import partial

import polars as pl

from rxlens.api.analyses import prescribers
from rxlens.results import Result, result_folder


def demo(out: str | os.PathLike[str] = "demo", *, seed: int = 0) -> Result:
    """Find leads in five simulated years of totals, and save the result in `out`.

    The result also holds `planted`, the simulation's truth, and the simulated input as two CSV files.
    """
    from rxlens.analyses.prescribers.report import build_report
    from rxlens.analyses.simulate.totals import simulate_totals

    result_folder(out).check_writable()
    (plan,) = simulate_totals(seed=seed)
    result = prescribers(plan.totals, plan.prescribers, seed=seed)

    ranks = result.leads.select("prescriber_id", "rank", "is_lead").collect()
    planted = plan.truth.join(ranks, on="prescriber_id", how="left", maintain_order="left")
    found = planted.select(pl.col("is_lead").sum()).item()
    note = f"These data are simulated. {found} of the {len(planted)} planted problems are among the leads."
    tables = {**result.tables, "planted": planted.lazy()}
    record = {**result.record, "findings": [note, *result.findings]}
    inputs = {
        "simulated_totals.csv": plan.totals.write_csv,
        "simulated_prescribers.csv": plan.prescribers.write_csv,
    }
    result = replace(
        result,
        tables=tables,
        record=record,
        build_report=partial(build_report, tables, record),
        attachments={**result.attachments, **inputs},
    )
    result.save(out)
    return result
