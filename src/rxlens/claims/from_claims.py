"""Totals by prescriber, period and drug, added up from a dataset's fills."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import polars as pl

from rxlens.claims.dataset import Bucket, Dataset
from rxlens.claims.dataset.stored import LONGEST_SUPPLY_DAYS
from rxlens.claims.drugs.resolving import Drug
from rxlens.claims.totals import SCALE
from rxlens.engine import Engine, run_step
from rxlens.storage.parquet import write_part

_AMOUNTS = ("cost", "days_supply", "quantity")
_READ = {
    **dict.fromkeys(("patient", "product", "prescriber_id", "specialty"), pl.UInt32),
    "fill_date": pl.Date,
    **dict.fromkeys(_AMOUNTS, pl.Float64),
}
_PERIODS = {"year": ("1y", "%Y"), "quarter": ("1q", "%Y-Q%q"), "month": ("1mo", "%Y-%m")}
_DOCUMENT = ("prescriber_id", "period")
# Fills that lack an amount are added up apart, so that no price is a cost over the days of other fills.
_CELL = (*_DOCUMENT, "product", "specialty", *(f"has_{amount}" for amount in _AMOUNTS))


@dataclass(frozen=True)
class _Plan:
    work: Path
    period: str | None  # Its length, for Polars; None if the claims have no dates.
    has_drug: pl.Series  # By product.


def totals_of(
    dataset: Dataset, drugs: Sequence[Drug], length: str | None, engine: Engine, work: Path
) -> tuple[pl.LazyFrame, pl.LazyFrame, Counter[str]]:
    """A table of totals, a table of prescribers, and the fills set aside."""
    every, spelling = _PERIODS[length or "year"]
    is_dated = "fill_date" in dataset.contents["columns"]
    plan = _Plan(
        work, every if is_dated else None, pl.Series([bool(d.components) for d in drugs], dtype=pl.Boolean)
    )
    set_aside = sum(
        run_step("Adding up the claims", engine, partial(_add_up, plan), dataset.buckets), Counter()
    )

    def merged(table: str, keys: Sequence[str]) -> pl.LazyFrame:
        parts = [Bucket(work, bucket.number).path(table) for bucket in dataset.buckets]
        # No patient is in two buckets, so counts of patients add up.
        return pl.scan_parquet(parts, glob=False).group_by(keys).agg(pl.all().sum()).collect().lazy()

    def named(column: str, names: pl.Series) -> pl.Expr:
        return pl.lit(names.cast(pl.String).cast(pl.Categorical)).gather(pl.col(column))

    names = dataset.names
    shared = {
        "prescriber_id": named("prescriber_id", names),
        "claims": pl.col("claims"),
        # A count that misses unknown patients could be 0, and pass for no small cell.
        "beneficiaries": pl.when(pl.col("beneficiaries") > 0).then("beneficiaries"),
        **({"period": pl.col("period").dt.strftime(spelling)} if is_dated else {}),
    }
    spelt = (
        f"{drug.name or ''} {strength or ''}".strip() or None
        for drug, strength in zip(drugs, dataset.products["strength"], strict=True)
    )
    amounts = {
        name: pl.when(f"has_{name}").then(pl.col(name) / SCALE)
        for name in _AMOUNTS
        if name in dataset.contents["columns"]
    }
    totals = merged("cells", _CELL).select(
        **shared,
        **amounts,
        specialty=named("specialty", names),
        drug=named("product", pl.Series([drug.generic_name for drug in drugs])),
        brand=named("product", pl.Series(spelt)),
    )
    risk = pl.when(pl.col("scored") > 0).then(pl.col("risk") / SCALE / pl.col("scored"))
    return totals, merged("documents", _DOCUMENT).select(**shared, risk_score=risk), set_aside


def _add_up(plan: _Plan, bucket: Bucket) -> Counter[str]:
    fills = bucket.read("fills", _READ)
    set_aside: Counter[str] = Counter()
    needed = {
        "prescriber_id": pl.col("prescriber_id").is_not_null(),
        "drug": pl.lit(plan.has_drug).gather(pl.col("product")),
        **({"fill_date": pl.col("fill_date").is_not_null()} if plan.period else {}),
    }
    for name, is_known in needed.items():
        before, fills = len(fills), fills.filter(is_known)
        set_aside[f"with a blank {name}"] = before - len(fills)
    risks = bucket.read("patients", {"risk_score": pl.Float64}).to_series()
    days = pl.col("days_supply")
    fills = fills.with_columns(
        period=pl.col("fill_date").dt.truncate(plan.period or "1y"),
        days_supply=pl.when(days.is_between(1, LONGEST_SUPPLY_DAYS)).then(days),
        risk=risks[fills["patient"]],
    )
    fills = fills.with_columns(
        (pl.col(*_AMOUNTS, "risk") * SCALE).round().cast(pl.Int64),
        pl.col(_AMOUNTS).is_not_null().name.prefix("has_"),
    )
    counts = {"claims": pl.len().cast(pl.Int64), "beneficiaries": pl.col("patient").drop_nulls().n_unique()}
    cells = fills.group_by(_CELL).agg(pl.col(_AMOUNTS).sum(), **counts)
    people = fills.group_by(*_DOCUMENT, "patient").agg(pl.len(), pl.col("risk").first())
    documents = people.group_by(_DOCUMENT).agg(
        pl.col("risk").sum(),
        claims=pl.col("len").sum().cast(pl.Int64),
        beneficiaries=pl.col("patient").count(),
        scored=pl.col("risk").count(),
    )
    for table, rows in (("cells", cells), ("documents", documents)):
        write_part(Bucket(plan.work, bucket.number).path(table), rows.to_arrow())
    return set_aside
