"""Reading every table once, and leaving a dataset in a folder."""

from collections import Counter
from collections.abc import Sequence
from functools import partial, reduce
from operator import add
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from rxlens import progress
from rxlens.claims.dataset.bucketing import Outcome, Plan, finish_bucket
from rxlens.claims.dataset.dictionaries import sort_met
from rxlens.claims.dataset.identity import product_digests
from rxlens.claims.dataset.reading import Job, Read, jobs_of, read_job
from rxlens.claims.dataset.span import span_of
from rxlens.claims.dataset.spilling import buckets_for
from rxlens.claims.dataset.stored import Bucket, Dataset, SideTable
from rxlens.claims.intake import taking_in
from rxlens.claims.roles import check_role
from rxlens.claims.schemas import BY_PATIENT, CLAIMS
from rxlens.engine import Engine, map_where_held, stream_step
from rxlens.errors import InputError
from rxlens.reading import Table
from rxlens.storage.parquet import write_part_in_pieces

# A bucket's arrays stay near the processor's cache, and its fixed costs are small beside its work.
MOST_ROWS_IN_A_BUCKET = 400_000


# The work comes in batches already, and streaming each small step again would cost a seventh more.
@pl.Config(apply_on_context_enter=True, engine_affinity="in-memory")
def build(tables: Sequence[Table], folder: Path, engine: Engine, *, names_claims: bool = True) -> Dataset:
    """Digests are slow to make, so an analysis that never names a claim may do without."""
    with TemporaryDirectory(dir=folder) as temporary:
        jobs = jobs_of(tables, Path(temporary))
        with taking_in(tables) as intake_so_far:
            side = [
                store_side_table(table, folder / f"table-{source}.parquet")
                for source, table in enumerate(tables)
                if table.layout.schema not in BY_PATIENT
            ]
            read = _read(jobs, tables, engine)
            intake = intake_so_far()

        products, names = sort_met([each.folder for each in read])
        runs = {s.name: [run for each in read for run in each.runs.get(s.name, ())] for s in BY_PATIENT}
        plan = Plan(
            buckets=buckets_for(sum(each.rows for each in read), MOST_ROWS_IN_A_BUCKET),
            runs={name: paths for name, paths in runs.items() if paths},
            product_digests=product_digests(products),
            last_fill=max((each.last_fill for each in read if each.last_fill), default=None),
            names_claims=names_claims,
        )
        buckets = [Bucket(folder, number) for number in range(plan.buckets)]
        outcome = reduce(
            add, stream_step("Sorting and netting", engine, partial(finish_bucket, plan), buckets)
        )

    products.with_columns(fills=outcome.fills_by_product).write_parquet(folder / "products.parquet")
    names.to_frame().write_parquet(folder / "names.parquet")
    intake = intake.counting(
        netted=sum((each.netted for each in read), outcome.netted),
        set_aside=sum((each.set_aside for each in read), Counter[str]()),
    )
    intake.rejected.write_parquet(folder / "rejected.parquet")
    return Dataset(folder, _contents(tables, plan, outcome), side, intake)


def _read(jobs: Sequence[Job], tables: Sequence[Table], engine: Engine) -> list[Read]:
    """Each of `tables` is told what became of its rows."""
    coming = map_where_held(engine, read_job, jobs, lambda job: job.is_held)
    read = list(progress.counted("Reading the tables", coming, len(jobs)) if jobs else coming)
    for job, each in zip(jobs, read, strict=True):
        for (source, _), tally in zip(job.shares, each.tallies, strict=True):
            tables[source].add(tally)
    for table in tables:
        table.check_bad_rows()
    return read


def store_side_table(table: Table, path: Path) -> SideTable:
    batches = (
        check_role(table, batch).cast({pl.Categorical: pl.String}).to_arrow() for batch in table.batches()
    )
    write_part_in_pieces(path, batches)
    return SideTable(table.name, table.layout.name, table.layout.schema.name, table.file_name, path)


def _contents(tables: Sequence[Table], plan: Plan, outcome: Outcome) -> dict[str, object]:
    counts = outcome.counts
    others = [name for name in plan.runs if name != "claims"]
    for name in others:
        files = ", ".join(t.name for t in tables if t.layout.schema.name.endswith(name) and t.rows_read)
        if files and counts["patients"] and not counts[f"patients in {name}"]:
            raise InputError(
                f"{files}: no patient in this table of {name} has a claim. "
                "Check that the files spell patients' ids alike, leading zeros included."
            )
    claims = [table for table in tables if table.layout.schema == CLAIMS]
    given = {name for table in claims for name in table.header.positions}
    blanks = outcome.blanks.rename({"patient": "patient_id"})
    return {
        "buckets": plan.buckets,
        "tables": list(dict.fromkeys(["fills", "patients", *others])),
        "columns": [name for name in CLAIMS.columns if name in given] + sorted(given - set(CLAIMS.columns)),
        "counts": {"fills": 0, "patients": 0, **counts},
        "blanks": blanks.drop("product", "claim_id", strict=False).row(0, named=True),
        **span_of(outcome.fills_by_date),
        "last_enrolled": outcome.last_enrolled and outcome.last_enrolled.isoformat(),
    }
