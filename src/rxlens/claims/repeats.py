"""Rows that would be counted twice: the same file under two names, or overlapping extracts."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from rxlens.claims.totals import Rows
from rxlens.errors import InputError
from rxlens.kernels import Integers
from rxlens.reading import Table


def check_no_copies(
    tables: Sequence[Table], hashes: Sequence[str | None], periods: Sequence[str | None]
) -> None:
    seen: dict[tuple[str, str | None], Table] = {}
    for table, digest, period in zip(tables, hashes, periods, strict=True):
        if digest and (first := seen.setdefault((digest, period), table)).path != table.path:
            raise InputError(f"{table.name} is a copy of {first.name}. Leave one out.")


def net_repeats(rows: Rows, sources: Integers, tables: Sequence[Table], *, undated: bool) -> int:
    """Drop exact repeats where a layout has one row per product, and return their number.

    `rows` are sorted, and `sources` gives each one's table. In other layouts, rows that share a
    document and a product simply add up.
    """
    same = (rows.document[1:] == rows.document[:-1]) & (rows.product[1:] == rows.product[:-1])
    places = np.flatnonzero(np.append(same, False) | np.insert(same, 0, False))
    strict = np.array(["one row per product" in table.layout.traits for table in tables])
    shared = pl.DataFrame(
        {"place": places, "table": sources[places], "strict": strict[sources[places]]}
        | {name: values[places] for name, values in vars(rows).items()}
    )
    is_repeat = pl.col("strict") & ~pl.struct(*vars(rows), "strict").is_first_distinct()
    doubtful = shared if undated else shared.filter(pl.col("strict") & ~is_repeat)
    clashes = doubtful.filter(pl.col("table").n_unique().over("document", "product") > 1)
    if len(clashes):
        pair = clashes.filter(document=clashes["document"][0], product=clashes["product"][0])
        first, second = (tables[index].name for index in pair["table"].unique().sort()[:2])
        raise InputError(
            f"{first} and {second} both hold rows for the same prescriber, drug and period. "
            f'If they are of different periods, say so, as in --period "{first}=2016".'
        )
    if len(repeats := shared.filter(is_repeat)["place"].to_numpy()):
        kept = np.ones(len(rows), bool)
        kept[repeats] = False
        rows.keep(kept)
    return len(repeats)
