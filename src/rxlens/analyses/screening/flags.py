"""The prescriptions that are worth a look, out of a result's millions."""

import polars as pl

from rxlens.results import Result

# More, as the published method flags at a nation's size, are read from disk for each question.
MOST_ROWS_HELD = 2_000_000
IS_LISTED = pl.col("listed_pair").is_not_null()


def flags_of(screened: Result) -> pl.LazyFrame:
    """Those that are flagged or hold a listed pair. `key` is the row in the whole table."""
    rows = screened.prescriptions.with_row_index("key").filter(pl.col("flagged") | IS_LISTED)
    is_small = screened.summary.collect()["flagged"].item() <= MOST_ROWS_HELD
    return rows.collect(engine="streaming").lazy() if is_small else rows
