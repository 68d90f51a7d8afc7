"""What a report may show. A cell that rests on 1 to 10 patients is withheld, never shown as 0."""

from collections.abc import Mapping, Sequence

import polars as pl

SMALLEST_CELL = 11
WITHHELD = "withheld"
OTHERS = "others"
TOO_FEW = "The results rest on too few patients to show here. The tables and `rxlens serve` have them."
COARSE_STEP = 25


def is_small(count: pl.Expr) -> pl.Expr:
    return count.is_between(1, SMALLEST_CELL - 1).fill_null(False)


def coarse(count: pl.Expr) -> pl.Expr:
    """For counts that include a small cell, which a subtraction of exact ones could give away."""
    return ((count / COARSE_STEP).round() * COARSE_STEP).clip(COARSE_STEP)


def releasable_share(count: int, among: int) -> str:
    """A share goes when its count or the remainder is small."""
    is_hidden = among < SMALLEST_CELL or any(0 < part < SMALLEST_CELL for part in (count, among - count))
    return WITHHELD if is_hidden else f"{count / among:.1%}"


def pooled(counts: Mapping[str, int], most: int) -> list[str]:
    """The largest parts of a total that may be named, if all the others are shown as one."""
    names = [
        name
        for name in sorted(counts, key=lambda name: (-counts[name], name))
        if counts[name] >= SMALLEST_CELL
    ]
    names = names[:most]
    rest = sum(counts.values()) - sum(counts[name] for name in names)
    return names[:-1] if 0 < rest < SMALLEST_CELL else names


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
