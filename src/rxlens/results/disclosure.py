"""What a report may show. A cell that rests on 1 to 10 patients is withheld, never shown as 0."""

from collections.abc import Sequence

import polars as pl

SMALLEST_CELL = 11
WITHHELD = "withheld"
COARSE_STEP = 25


def is_small(count: pl.Expr) -> pl.Expr:
    return count.is_between(1, SMALLEST_CELL - 1).fill_null(False)


def coarse(count: pl.Expr) -> pl.Expr:
    """For counts that include a small cell, which a subtraction of exact ones could give away."""
    return ((count / COARSE_STEP).round() * COARSE_STEP).clip(COARSE_STEP)


def withheld(counts: Sequence[float]) -> list[bool]:
    """Which parts of a known total to hide: the small ones, then more until the total tells nothing.

    One hidden part could be found by subtraction, and so could a small sum of several.
    """
    hidden = [0 < count < SMALLEST_CELL for count in counts]
    for place in sorted(range(len(counts)), key=counts.__getitem__):
        secrets = [count for count, hide in zip(counts, hidden, strict=True) if hide]
        if not secrets or (len(secrets) > 1 and sum(secrets) >= SMALLEST_CELL):
            break
        hidden[place] = counts[place] > 0
    return hidden
