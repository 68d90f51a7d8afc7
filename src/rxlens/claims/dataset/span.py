"""The span of the data, which a few mistyped dates must not stretch."""

from typing import Any

import numpy as np
import polars as pl

# Fills at either end are strays if they are this rare, and lie beyond this many days without any.
MOST_STRAYS, EMPTY_DAYS = 0.005, 90


def span_of(fills_by_date: pl.DataFrame) -> dict[str, Any]:
    """`first_fill` and `last_fill` as text, None without dates; and the number of `strays` outside them."""
    dates, counts = fills_by_date.sort("fill_date")
    if not len(dates):
        return {"first_fill": None, "last_fill": None, "strays": 0}
    so_far = counts.to_numpy().cumsum()
    before_gap = np.flatnonzero(np.diff(dates.to_physical()) > EMPTY_DAYS)
    share = so_far[before_gap] / so_far[-1]
    first = int(before_gap[share <= MOST_STRAYS].max(initial=-1)) + 1
    last = int(before_gap[share >= 1 - MOST_STRAYS].min(initial=len(dates) - 1))
    strays = int(so_far[-1] - counts.to_numpy()[first : last + 1].sum())
    return {"first_fill": dates[first].isoformat(), "last_fill": dates[last].isoformat(), "strays": strays}
