"""A simulated health plan at claim level, with its truth beside it."""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow.parquet as pq

from rxlens import progress
from rxlens.analyses.simulate.billing import bill
from rxlens.analyses.simulate.courses import draw_courses
from rxlens.analyses.simulate.diabetes import diabetic_cohort
from rxlens.analyses.simulate.dispensing import dispense
from rxlens.analyses.simulate.habits import HABITS
from rxlens.analyses.simulate.lines import lay_out_lines
from rxlens.analyses.simulate.measuring import measure
from rxlens.analyses.simulate.members import Members
from rxlens.analyses.simulate.patterns import odd_providers
from rxlens.analyses.simulate.planting import plant
from rxlens.analyses.simulate.prescribing import prescribe
from rxlens.analyses.simulate.providers import Providers
from rxlens.analyses.simulate.refilling import refill
from rxlens.analyses.simulate.settings import PlanSettings
from rxlens.analyses.simulate.totals import simulate_totals
from rxlens.analyses.simulate.truth import true_changes, true_regimens
from rxlens.kernels import blocks

PATIENT_YEARS_IN_A_BLOCK = 48_000


@dataclass(frozen=True)
class Block:
    tables: dict[str, pl.DataFrame]
    truth: dict[str, pl.DataFrame]


def simulate_plan(settings: PlanSettings) -> Iterator[Block]:
    """Blocks of patients, so that memory does not grow with the plan. Only the first has the prescribers."""
    if settings.kind == "totals":
        years = range(settings.first_year, settings.first_year + settings.years)
        for each in simulate_totals(years=years, seed=settings.seed):
            yield Block({"totals": each.totals, "prescribers": each.prescribers}, {"planted": each.truth})
        return
    if settings.kind != "plan":
        for number, patients in enumerate(
            blocks(settings.patients, PATIENT_YEARS_IN_A_BLOCK // settings.years)
        ):
            yield Block(
                *diabetic_cohort(patients, settings, np.random.default_rng([settings.seed, 3, number]))
            )
        return
    providers = Providers(settings.patients, np.random.default_rng([settings.seed, 0]))
    odd = odd_providers(providers, settings.planted, np.random.default_rng([settings.seed, 2]))
    for number, patients in enumerate(
        blocks(settings.patients, PATIENT_YEARS_IN_A_BLOCK // (settings.years + 1))
    ):
        yield _block(number, patients, settings, providers, odd)


def _block(
    number: int, patients: slice, settings: PlanSettings, providers: Providers, odd: pl.DataFrame
) -> Block:
    # Each step has its own stream, so that a change to one does not reshuffle the others.
    streams = iter(np.random.default_rng([settings.seed, 1, number]).spawn(9))
    habits = HABITS[settings.habits]
    members = Members(patients, settings, providers, next(streams))
    courses = draw_courses(members, providers, next(streams))
    orders = prescribe(courses, members, providers, habits, next(streams))
    lines = lay_out_lines(orders, courses, members, habits, next(streams))
    fills = refill(lines, members, habits, next(streams))
    prescriptions = dispense(fills, lines, courses, members, providers, habits, next(streams))
    claims, fates = bill(fills, prescriptions, members, providers, habits, number, next(streams))
    tables = {"claims": claims, **members.tables(), "measurements": measure(members, next(streams))}
    if number == 0:
        tables["prescribers"] = providers.prescribers.sort("prescriber_id")
    truth = {
        "claims": fates,
        "regimens": true_regimens(fills, prescriptions, lines, members),
        "changes": true_changes(orders, fills, lines, courses, members),
    }
    if settings.planted:
        tables, truth = plant(tables, truth, members, providers, odd, settings.planted, number, next(streams))
    return Block(tables, truth)


def write_plan(settings: PlanSettings, folder: Path) -> dict[str, int]:
    """Write into an empty `folder`. Returns the rows of each file, by its path within the folder."""
    (folder / "truth").mkdir()
    rows: Counter[str] = Counter()
    writers: dict[str, pq.ParquetWriter] = {}
    with progress.step("Simulating a health plan", settings.patients) as advance, ExitStack() as open_files:
        for block in simulate_plan(settings):
            files = {f"{name}.{settings.format}": table for name, table in block.tables.items()}
            files |= {f"truth/{name}.parquet": table for name, table in block.truth.items()}
            for name, table in files.items():
                if name.endswith(".csv"):
                    with (folder / name).open("ab") as file:
                        table.write_csv(file, include_header=name not in rows)
                else:
                    arrow = table.to_arrow()
                    if name not in writers:
                        writers[name] = open_files.enter_context(
                            pq.ParquetWriter(folder / name, arrow.schema)
                        )
                    writers[name].write_table(arrow)
                rows[name] += len(table)
            advance(len(block.tables.get("patients", ())))
            del block, files  # Or they would be held while the next block is made.
    return dict(rows)
