"""Rows that would be counted twice: a file in two formats, or an extract beside its source."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import polars as pl

from rxlens.claims.periods import UNDATED
from rxlens.claims.totals import Rows, exact_sum
from rxlens.errors import InputError
from rxlens.kernels import Integers
from rxlens.reading import Table

# Two plans' files agree on a prescriber's drug now and then. Copies agree nearly always.
AGREEMENT_OF_COPIES = 0.9
KEY = ["document", "product", "period"]


def net_repeats(rows: Rows, entries: Integers, who: pl.DataFrame, tables: Sequence[Table]) -> int:
    """Drop the repeats from `rows`, which are sorted, and return their number.

    `entries` gives each row's place in `who`, which has its table and its period as given.
    """
    is_strict = pl.Series(["one row per product" in table.layout.traits for table in tables])
    if who["table"].n_unique() == 1 and not is_strict[who["table"][0]]:
        return 0
    same = (rows.document[1:] == rows.document[:-1]) & (rows.product[1:] == rows.product[:-1])
    places = np.flatnonzero(np.append(same, False) | np.insert(same, 0, False))
    shared = who.select("table", "period")[entries[places]].with_columns(
        place=places, **{name: values[places] for name, values in vars(rows).items()}
    )
    is_repeat = is_strict[shared["table"]] & ~pl.struct(pl.exclude("place")).is_first_distinct()
    shared = shared.with_columns(is_repeat=is_repeat)
    copied = _copied(shared.filter(~pl.col("is_repeat")), tables, is_strict)
    repeats = pl.concat([shared.filter("is_repeat")["place"], *copied]).unique().to_numpy()
    if len(repeats):
        kept = np.ones(len(rows), bool)
        kept[repeats] = False
        rows.keep(kept)
    return len(repeats)


def _copied(shared: pl.DataFrame, tables: Sequence[Table], is_strict: pl.Series) -> list[pl.Series]:
    """The places of rows that only say again what an earlier table says."""
    sums = (
        shared.filter(pl.col("table").min().over(KEY) != pl.col("table").max().over(KEY))
        .group_by(*KEY, "table")
        .agg("place", pl.col("claims").sum(), cost=exact_sum(pl.col("cost")))
        .partition_by("table", as_dict=True)
    )
    copied = []
    for (first,), (second,) in combinations(sorted(sums), 2):
        both = sums[second,].join(sums[first,], on=KEY, suffix="_first")
        # A spreadsheet may have rounded the costs, and an extract may lack them.
        same_cost = ((pl.col("cost") - pl.col("cost_first")).abs() < 1) | (pl.min_horizontal("^cost.*$") == 0)
        agreeing = both.filter(pl.col("claims") == pl.col("claims_first"), same_cost)
        if len(agreeing) == len(both):
            copied.append(both["place"].explode(empty_as_null=False))
        elif (
            len(agreeing) >= AGREEMENT_OF_COPIES * len(both)
            or (is_strict[first] and is_strict[second])
            or both["period"][0] == UNDATED
        ):
            name = tables[first].name
            raise InputError(
                f"{name} and {tables[second].name} give different counts for the same prescriber, drug and "
                f'period. Leave one out or, if they are of different periods, pass --period "{name}=2016".'
            )
    return copied
