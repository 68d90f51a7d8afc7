"""The task that reads some files, or a share of a large one, and leaves their rows in runs."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from tempfile import mkdtemp

import polars as pl

from rxlens.claims.dataset.dictionaries import check_products, save_met
from rxlens.claims.dataset.entries import as_entries
from rxlens.claims.dataset.measurements import from_long, from_wide, people_in_wide
from rxlens.claims.dataset.spilling import ClaimSpill, Spill
from rxlens.claims.roles import check_role
from rxlens.claims.schemas import BY_PATIENT, CLAIMS, MEASUREMENTS, PATIENTS, WIDE_MEASUREMENTS
from rxlens.reading import Table
from rxlens.reading.tables import Tally

# Small files are read together, since every bucket opens every run.
LEAST_BYTES_IN_A_JOB = 32 * 2**20


@dataclass(frozen=True)
class Job:
    work: Path
    shares: Sequence[tuple[int, Table]]  # Each with its table's place among the inputs.

    @property
    def is_held(self) -> bool:
        return self.shares[0][1].size is None


@dataclass(frozen=True)
class Read:
    folder: Path
    runs: dict[str, list[Path]]  # By table.
    rows: int
    last_fill: date | None
    netted: Counter[str]
    set_aside: Counter[str]
    tallies: list[Tally]  # By share.


def jobs_of(tables: Sequence[Table], work: Path) -> list[Job]:
    return [Job(work, shares) for shares in _grouped(tables) if shares]


def _grouped(tables: Sequence[Table]) -> Iterator[list[tuple[int, Table]]]:
    shares = [
        (source, share)
        for source, table in enumerate(tables)
        if table.layout.schema in BY_PATIENT
        for share in table.shares()
    ]
    yield [(source, share) for source, share in shares if share.size is None]
    group, size = [], 0
    for source, share in shares:
        if share.size is not None:
            group.append((source, share))
            if (size := size + share.size) >= LEAST_BYTES_IN_A_JOB:
                yield group
                group, size = [], 0
    yield group


def read_job(job: Job) -> Read:
    """A job may be run twice, and numbers its products anew each time. So each time has a folder."""
    folder = Path(mkdtemp(dir=job.work))
    claims = ClaimSpill(folder)
    spills = {s.name: claims if s == CLAIMS else Spill(folder, s.name) for s in BY_PATIENT}
    netted, set_aside, last_fills = Counter[str](), Counter[str](), []
    shares = [(source, table.unread()) for source, table in job.shares]
    for source, table in shares:
        if table.layout.schema == CLAIMS:
            last_fills += _spill_claims(table, source, claims, netted)
        else:
            _spill_people(table, spills, set_aside)
    for spill in spills.values():
        spill.flush()
    save_met(folder, claims.products, claims.names)
    return Read(
        folder,
        {name: spill.runs for name, spill in spills.items() if spill.runs},
        sum(spill.rows for spill in spills.values()),
        max(last_fills, default=None),
        netted,
        set_aside,
        [table.tally for _, table in shares],
    )


def _spill_claims(table: Table, source: int, spill: ClaimSpill, netted: Counter[str]) -> list[date]:
    """Returns the last fill date of each batch."""
    last_fills = []
    for batch in table.batches():
        entries = as_entries(batch, netted)
        spill.add(entries.with_columns(source=pl.lit(source, pl.UInt32)))
        if "fill_date" in entries:
            last_fills += entries.select(pl.col("fill_date").max()).to_series().drop_nulls().to_list()
        check_products(spill.products, table.name)
    return last_fills


def _spill_people(table: Table, spills: Mapping[str, Spill], set_aside: Counter[str]) -> None:
    for batch in table.batches():
        set_aside[f"of {table.layout.schema.name} with a blank patient_id"] += batch[
            "patient_id"
        ].null_count()
        rows = check_role(table, batch.drop_nulls("patient_id"))
        if table.layout.schema == WIDE_MEASUREMENTS:
            spills[MEASUREMENTS.name].add(from_wide(rows, table))
            if (people := people_in_wide(rows)).width > 1:
                spills[PATIENTS.name].add(people)
        elif table.layout.schema == MEASUREMENTS:
            spills[MEASUREMENTS.name].add(from_long(rows).cast({pl.Categorical: pl.String}))
        else:
            spills[table.layout.schema.name].add(rows.rename({"patient": "patient_"}, strict=False))
