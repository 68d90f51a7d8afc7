"""Collecting batches of totals compactly: names once for each batch, numbers as arrays."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from rxlens.claims.schemas import TOTALS
from rxlens.claims.totals import Rows
from rxlens.kernels import Integers
from rxlens.reading import Schema
from rxlens.reading.schemas import NUMBER_KINDS

WHO = ["prescriber_id", "period", "name", "first_name", "specialty", "state", "risk_score", "table"]
WHAT = ["drug", "brand", "bnf_code", "unit"]
# Entries of `who` that may pile up before their repeats are merged.
USUAL_ROOM = 2_500_000
NOT_SELECTED = "outside the chosen states or specialties"


def with_all_columns(batch: pl.DataFrame, schema: Schema, period: str | None) -> pl.DataFrame:
    absent = {
        column: pl.lit(
            period if column == "period" else None,
            pl.Float64 if kind in NUMBER_KINDS else pl.Categorical,
        )
        for column, kind in schema.columns.items()
        if column not in batch.columns
    }
    return batch.with_columns(**absent)


def is_one_of(column: pl.Series, wanted: Sequence[str]) -> pl.Series:
    """In any letter case; null where the cell is blank."""
    keys = {" ".join(name.lower().split()) for name in wanted}
    names = column.unique().drop_nulls().cast(pl.String)
    return column.is_in([name for name in names if name.lower() in keys])


class Gatherer:
    """Rows point at entries of `who` and `what`, which may repeat from one batch to the next."""

    def __init__(self, wanted: Mapping[str, Sequence[str]]) -> None:
        self.wanted = {column: names for column, names in wanted.items() if names}
        self.set_aside: Counter[str] = Counter()
        self.unnamed = 0  # Rows without a prescriber, a drug or a period.
        self.who: list[pl.DataFrame] = []
        self.what: list[pl.DataFrame] = []
        self.rows: list[Rows] = []
        self._room = USUAL_ROOM

    def add(self, batch: pl.DataFrame, table: int, period: str | None) -> None:
        has_cost = "cost" in batch.columns
        batch = with_all_columns(batch, TOTALS, period)
        for column, names in self.wanted.items():
            # A blank may yet be filled from the prescribers table.
            batch = self._keep(batch, is_one_of(batch[column], names).fill_null(True), NOT_SELECTED)
        selected = len(batch)
        for column in ("prescriber_id", "drug", "period"):
            batch = self._keep(batch, batch[column].is_not_null(), f"with a blank {column}")
        self.unnamed += selected - len(batch)
        batch = self._keep(batch, batch["claims"].is_not_null(), "with blank claims")
        batch = self._keep(batch, batch["claims"] > 0, "with no claims")
        if has_cost:
            self.set_aside["with a blank cost, for the cost measures only"] += batch["cost"].null_count()

        fills = pl.coalesce("fills_30day", pl.col("days_supply") / 30)
        by_fills, by_quantity = fills > 0, pl.col("quantity") > 0
        batch = batch.with_columns(
            unit=pl.when(by_fills).then(0).when(by_quantity).then(1).otherwise(2).cast(pl.Int8),
            units=pl.when(by_fills).then(fills).when(by_quantity).then("quantity").otherwise("claims"),
        )
        self.rows.append(
            Rows(
                document=_enter(batch.with_columns(table=table), WHO, self.who),
                product=_enter(batch, WHAT, self.what),
                claims=batch["claims"].to_numpy(),
                cost=batch["cost"].fill_null(0).to_numpy(),
                units=(batch["units"] * batch["cost"].is_not_null()).to_numpy(),
                patients=batch["beneficiaries"].cast(pl.Float32).to_numpy(),
            )
        )
        if sum(map(len, self.who)) > self._room:
            self._merge_who()

    def _merge_who(self) -> None:
        """In a file that is not sorted by prescriber, nearly every row would keep an entry of its own."""
        entries, self.who = pl.concat(self.who), []
        places = _enter(entries, WHO, self.who)
        for rows in self.rows:
            rows.document = places[rows.document]
        self._room = max(USUAL_ROOM, 2 * len(self.who[0]))

    def _keep(self, batch: pl.DataFrame, kept: pl.Series, reason: str) -> pl.DataFrame:
        self.set_aside[reason] += int((~kept).sum())
        return batch.filter(kept)


def _enter(batch: pl.DataFrame, keys: list[str], entries: list[pl.DataFrame]) -> Integers:
    """Append the batch's distinct keys to `entries`, and return each row's place among them all."""
    groups = batch.with_row_index().group_by(keys).agg("index", pl.col("claims").sum())
    places = np.empty(len(batch), np.int32)
    first = sum(map(len, entries))
    members = groups["index"].explode(empty_as_null=False).to_numpy()
    places[members] = np.repeat(first + np.arange(len(groups)), groups["index"].list.len())
    entries.append(groups.drop("index"))
    return places
