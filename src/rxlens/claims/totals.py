"""Totals by prescriber, period and product, in an order that does not depend on the files'."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np
import polars as pl

from rxlens.kernels import Flags, Floats, Integers, run_starts

# Amounts are summed as whole numbers of this fraction, so that the order of rows cannot matter.
SCALE = 10_000


@dataclass
class Rows:
    """Parallel arrays. A row without a known cost has neither cost nor units."""

    document: Integers
    product: Integers
    claims: Floats
    cost: Floats
    units: Floats  # What a price is per: 30-day fills if known, else quantity, else claims.
    patients: Floats  # NaN if unknown.

    def __len__(self) -> int:
        return len(self.document)

    def keep(self, which: Flags | Integers) -> None:
        """In place and one array at a time, since a national year's arrays are 200 MB each."""
        for column in fields(self):
            setattr(self, column.name, getattr(self, column.name)[which])

    def keep_documents(self, kept: Flags) -> None:
        self.keep(kept[self.document])
        self.document = (np.cumsum(kept, dtype=np.int32) - 1)[self.document]

    @classmethod
    def drain(cls, parts: list[Self]) -> Self:
        """One `Rows` from many, which are emptied on the way."""
        columns = []
        for column in fields(cls):
            columns.append(np.concatenate([vars(part).pop(column.name) for part in parts]))
        return cls(*columns)

    def merge_repeats(self) -> None:
        """Add up neighbouring rows of one document and product."""
        firsts = run_starts(self.document, self.product)
        if len(firsts) == len(self):
            return
        self.document, self.product = self.document[firsts], self.product[firsts]
        self.claims = np.add.reduceat(self.claims, firsts)
        self.cost, self.units = (exact_sums(amounts, firsts) for amounts in (self.cost, self.units))
        # A patient may be in both rows, so the larger count is all that is certain.
        self.patients = np.fmax.reduceat(self.patients, firsts)


def exact_sum(amounts: pl.Expr) -> pl.Expr:
    """Null if no amount is known."""
    scaled = (amounts * SCALE).round().cast(pl.Int64)
    return pl.when(scaled.count() > 0).then(scaled.sum() / SCALE)


def exact_sums(amounts: Floats, starts: Integers) -> Floats:
    return np.add.reduceat(np.rint(amounts * SCALE).astype(np.int64), starts) / SCALE


@dataclass(frozen=True)
class Totals:
    """`rows` are sorted by document and product, and refer to both by row number."""

    # Sorted by prescriber_id and period. Also name, specialty, state and risk_score, and the
    # prescribers table's counts as reported_claims, reported_opioid_cost and so on.
    documents: pl.DataFrame
    # Sorted by drug. A product is a drug under one brand name, priced per one kind of unit.
    products: pl.DataFrame
    types: pl.DataFrame  # A row for each product, and a column of flags for each drug type.
    spared: Flags  # The products that treat addiction, unless the user counts those as opioids.
    rows: Rows
    currency: str
