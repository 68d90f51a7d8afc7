"""Rows of a claims table as entries in a ledger: fills, and reversals of fills."""

from collections import Counter

import polars as pl

NOT_PAID = "denied or superseded"
FILL, NEGATIVE_LINE, MARKED_REVERSED = range(3)
# What a course that has not stopped is taken to dispense at a time, as Synthea does.
USUAL_SUPPLY_DAYS = 30


def as_entries(rows: pl.DataFrame, netted: Counter[str]) -> pl.DataFrame:
    """With an `entry` column in place of the status, and with one row for each dispensing."""

    def has(column: str, value: str) -> pl.Expr:
        return (pl.col(column) == value).fill_null(False) if column in rows else pl.lit(False)

    if "status" in rows or "is_final" in rows:
        before = len(rows)
        rows = rows.filter(~(has("status", "denied") | has("is_final", "no")))
        netted[NOT_PAID] += before - len(rows)
    # A plan may pay less than nothing for a real fill, so its share speaks only where the cost is unknown.
    signs = [pl.col(name) for name in ("days_supply", "quantity") if name in rows]
    signs.append(pl.coalesce(*(name for name in ("cost", "plan_paid") if name in rows), 0))
    entry = (
        pl.when(pl.any_horizontal(sign < 0 for sign in signs))
        .then(NEGATIVE_LINE)
        .when(has("status", "reversed"))
        .then(MARKED_REVERSED)
        .otherwise(FILL)
    )
    rows = rows.with_columns(entry=entry.cast(pl.Int8))
    if "claim_id" in rows and "claim_line" in rows:
        rows = rows.with_columns(
            claim_id=pl.coalesce(pl.format("{}:{}", "claim_id", "claim_line"), "claim_id")
        )
    if "strength" in rows and "strength_unit" in rows:
        with_unit = pl.when(pl.col("strength").cast(pl.String).str.contains(r"\d$")).then(
            pl.format("{} {}", "strength", "strength_unit")
        )
        rows = rows.with_columns(
            strength=pl.coalesce(with_unit, pl.col("strength").cast(pl.String)).cast(pl.Categorical)
        )
    if {"dispenses", "stop_date", "fill_date"} <= set(rows.columns):
        rows = _courses_as_fills(rows)
    return rows.drop(
        "status", "is_final", "claim_line", "strength_unit", "dispenses", "stop_date", strict=False
    )


def _courses_as_fills(courses: pl.DataFrame) -> pl.DataFrame:
    """A course's dispenses are spread evenly from its start to its stop. `dispense` numbers them from 0."""
    count, number = pl.col("dispenses").fill_null(1).clip(1).cast(pl.Int64), pl.col("dispense")
    days = (pl.col("stop_date") - pl.col("fill_date")).dt.total_days().clip(0)
    days = days.fill_null(count * USUAL_SUPPLY_DAYS)
    start, stop = (days * nth // count for nth in (number, number + 1))
    return (
        courses.with_columns(dispense=pl.int_ranges(count))
        .explode("dispense", empty_as_null=False)
        .with_columns(
            fill_date=(pl.col("fill_date").to_physical() + start).cast(pl.Date),
            days_supply=(stop - start).cast(pl.Float64),
        )
    )
