"""The task that finishes one bucket."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from rxlens.claims.dataset.dictionaries import recoded
from rxlens.claims.dataset.identity import AMOUNTS, content_digests, may_be_repeats, with_ids
from rxlens.claims.dataset.netting import net
from rxlens.claims.dataset.people import PERSONAL, patients_of
from rxlens.claims.dataset.spilling import checksums, holders_of, read_slice
from rxlens.claims.dataset.stored import (
    DAWN,
    LONGEST_SUPPLY_DAYS,
    Bucket,
    coded_among,
    dated,
    day_numbers,
)
from rxlens.claims.schemas import CLAIMS
from rxlens.kernels import Integers, stable_order
from rxlens.storage.parquet import write_part

# What netting looks at, in the order that breaks ties. A file may lack any of them.
NETTED_BY = {
    "claim_id": pl.String,
    "fill_date": pl.Date,
    **dict.fromkeys((*AMOUNTS, "cost", "plan_paid"), pl.Float64),
    **dict.fromkeys(("prescription_id", "rx_number"), pl.String),
    "dispense": pl.Int64,
}


@dataclass(frozen=True)
class Plan:
    """What all buckets share."""

    buckets: int
    runs: Mapping[str, Sequence[Path]]  # By table. Each job's stand together, in its folder.
    product_digests: Integers
    last_fill: date | None
    names_claims: bool  # Whether every fill needs a `claim_id`.


@dataclass(frozen=True)
class Outcome:
    netted: Counter[str]
    counts: Counter[str]
    blanks: pl.DataFrame  # One row.
    fills_by_product: Integers
    fills_by_date: pl.DataFrame
    last_enrolled: Any  # A date, if any enrollment has an end.

    def __add__(self, other: "Outcome") -> "Outcome":
        return Outcome(
            self.netted + other.netted,
            self.counts + other.counts,
            self.blanks + other.blanks,
            self.fills_by_product + other.fills_by_product,
            pl.concat([self.fills_by_date, other.fills_by_date]).group_by("fill_date").sum(),
            max(filter(None, (self.last_enrolled, other.last_enrolled)), default=None),
        )


def finish_bucket(plan: Plan, bucket: Bucket) -> Outcome:
    tables = {name: _rows(name, plan, bucket.number) for name in plan.runs}
    if "claims" in tables and "patient_id" not in tables["claims"]:
        tables["claims"] = tables["claims"].with_columns(patient_id=pl.lit(None, pl.String))
    mentioned = (rows["patient_id"].unique() for rows in tables.values())
    ids = pl.concat([pl.Series(dtype=pl.String), *mentioned]).unique().drop_nulls().sort()
    patient = pl.col("patient_id").cast(pl.Enum(ids)).to_physical().cast(pl.UInt32)
    patients = patients_of(ids, tables, plan.last_fill)
    write_part(bucket.path("patients"), patients.to_arrow())

    counts: Counter[str] = Counter()
    fills, netted = pl.DataFrame(schema={"patient": pl.UInt32, "product": pl.UInt32}), Counter[str]()
    if (claims := tables.pop("claims", None)) is not None:
        fills, netted, counts["twins"] = _fills(claims.with_columns(patient=patient), ids, plan)
    write_part(bucket.path("fills"), fills.to_arrow())
    has_fills = np.bincount(fills["patient"].drop_nulls(), minlength=len(ids)) > 0
    counts.update(fills=len(fills), patients=int(has_fills.sum()))

    if "days_supply" in fills:
        counts["odd supplies"] = int(
            (~fills["days_supply"].is_between(0, LONGEST_SUPPLY_DAYS, "right")).sum()
        )

    for name, rows in tables.items():
        rows = rows.select(patient.alias("patient"), pl.exclude("patient_id", *PERSONAL))
        counts[f"patients in {name}"] = int(has_fills[rows["patient"].unique()].sum())
        if name != "patients":
            write_part(bucket.path(name), rows.sort(pl.all()).to_arrow())

    filled = fills.get_column("fill_date", default=pl.Series("fill_date", dtype=pl.Date))
    enrolled = tables["enrollment"]["end_date"] if "enrollment" in tables else pl.Series()
    return Outcome(
        netted,
        +counts,
        fills.null_count().cast(pl.Int64),
        np.bincount(fills["product"], minlength=len(plan.product_digests)),
        filled.drop_nulls().value_counts().cast({"count": pl.Int64}),
        enrolled.max(),
    )


def _rows(table: str, plan: Plan, bucket: int) -> pl.DataFrame:
    if table != CLAIMS.name:
        return read_slice(plan.runs[table], bucket, plan.buckets)
    by_job = groupby(plan.runs[table], lambda run: run.parent)
    return pl.concat(
        (recoded(read_slice(list(runs), bucket, plan.buckets), folder) for folder, runs in by_job),
        how="diagonal",
        rechunk=True,
    )


def _fills(claims: pl.DataFrame, ids: pl.Series, plan: Plan) -> tuple[pl.DataFrame, Counter[str], int]:
    given = [name for name in CLAIMS.columns if name in claims and name not in ("claim_id", "patient_id")]
    given = list(dict.fromkeys([*given, *sorted(coded_among(claims.columns))]))
    holders, owner = _owners(claims, ids)
    rows = claims.with_columns(owner=owner)
    tie_breaks = dict.fromkeys([*NETTED_BY, *given, "entry", "source", "patient", "owner", "product"])
    rows = _sorted(rows.select(name for name in tie_breaks if name in rows)).with_columns(
        pl.lit(None, kind).alias(name) for name, kind in NETTED_BY.items() if name not in claims
    )
    wanted = rows["claim_id"].is_null()
    if not plan.names_claims:
        wanted &= may_be_repeats(rows, plan.product_digests)
    rows, twins = with_ids(rows, wanted.arg_true(), holders, plan.product_digests)
    fills, netted = net(rows, partial(content_digests, holders=holders, of_product=plan.product_digests))
    return fills.select("patient", "claim_id", "product", *given), netted, twins


def _owners(claims: pl.DataFrame, ids: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The patients' ids and then the other holders; and each claim's place among them.

    Those others are in the order of their checksums, which sort ten times as fast as text.
    """
    is_other = claims["patient"].is_null()
    if not is_other.any():
        return ids, claims["patient"]
    holders = holders_of(claims).filter(is_other)
    is_new = holders.ne_missing(holders.shift())  # A prescription's lines mostly stand together.
    met = holders.filter(is_new)
    order = _in_order(met.to_frame(), checksums(met))
    met = met[order]
    is_first = met.ne_missing(met.shift())
    places = np.empty(len(order), np.uint32)
    places[order] = is_first.cum_sum().to_numpy() + len(ids) - 1
    owner = claims["patient"].fill_null(0).to_numpy(writable=True)
    owner[is_other.to_numpy()] = places[is_new.cum_sum().to_numpy() - 1]
    return pl.concat([ids, met.filter(is_first)]), pl.Series(owner)


def _sorted(rows: pl.DataFrame) -> pl.DataFrame:
    """By owner, date and product, and then by every column, so that the files' order leaves no trace."""
    product = rows["product"].to_numpy()
    key: Integers = rows["owner"].to_numpy().astype(np.int64)
    if "fill_date" in rows:
        key = dated(key, day_numbers(rows["fill_date"], DAWN))
    return rows[_in_order(rows, key * (int(product.max(initial=0)) + 1) + product)]


def _in_order(rows: pl.DataFrame, key: Integers) -> Integers:
    """By `key`, and where that ties by every column."""
    order = stable_order(key)
    is_tied = np.zeros(len(key), bool)
    ties = np.flatnonzero(np.diff(key[order]) == 0)
    is_tied[ties] = is_tied[ties + 1] = True
    if len(tied := order[is_tied]):
        ranked = rows[tied].select(pl.arg_sort_by(pl.Series(key[tied]), *rows.columns)).to_series()
        order[is_tied] = tied[ranked.to_numpy()]
    return order
