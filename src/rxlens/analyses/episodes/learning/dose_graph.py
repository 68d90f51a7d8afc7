"""The graph of Figure 3e: the doses that the claims supply, for a year on each side of a pair."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from rxlens.kernels import run_starts

REACH_DAYS = 365
WIDTH, HEIGHT = 730, 200
HEADROOM = 1.15


@dataclass(frozen=True)
class Curve:
    """In a frame of WIDTH by HEIGHT, with y downwards. Each curve has its own scale."""

    drug: str
    unit: str
    points: str
    ticks: list[tuple[float, str]]


@dataclass(frozen=True)
class DoseGraph:
    curves: list[Curve]
    overlap: tuple[int, int]  # Left edge and width, as are the two claims'.
    claims: list[tuple[int, int]]
    days: list[tuple[int, int]]  # Ticks: the place, and the day.


def dose_graph(pair: Mapping[str, Any], fills: pl.DataFrame) -> DoseGraph:
    """`fills` are those of the pair's history. Day 0 is the first fill's."""
    origin = pair["start_date_1"]
    spans = [((pair[f"start_date_{n}"] - origin).days + REACH_DAYS, pair[f"days_supply_{n}"]) for n in "12"]
    placed = fills.with_columns(x=(pl.col("fill_date") - origin).dt.total_days() + REACH_DAYS)
    placed = placed.filter(pl.col("x") < WIDTH, pl.col("x") + pl.col("days_supply") > 0)
    drugs = dict.fromkeys((pair["drug_1"], pair["drug_2"]))
    return DoseGraph(
        # The second scale has more room above, so that two steady doses do not hide one another.
        curves=[_curve(drug, placed.filter(drug=drug), HEADROOM + 0.25 * n) for n, drug in enumerate(drugs)],
        overlap=(spans[1][0], pair["overlap_days"]),
        claims=spans,
        days=[(day + REACH_DAYS, day) for day in range(-360, 361, 90)],
    )


def _curve(drug: str, fills: pl.DataFrame, headroom: float) -> Curve:
    """Where any dose is unknown, it counts the fills at hand instead."""
    has_doses = not fills["daily_dose"].has_nulls()
    amounts = fills["daily_dose"].to_numpy() if has_doses else np.ones(len(fills))
    start, stop = (edge.to_numpy().clip(0, WIDTH) for edge in (fills["x"], fills["x"] + fills["days_supply"]))
    by_day = (
        (np.bincount(start, amounts, WIDTH + 1) - np.bincount(stop, amounts, WIDTH + 1))
        .cumsum()[:WIDTH]
        .round(6)
    )
    top = by_day.max() * headroom
    y, changes = (HEIGHT * (1 - by_day / top)).round(1), run_starts(by_day)
    steps = zip(changes, [*changes[1:], WIDTH], strict=True)
    levels, days = np.unique(by_day[by_day > 0], return_counts=True)
    ticks: list[tuple[float, str]] = [(HEIGHT, "0")]
    for level in levels[np.argsort(-days, stable=True)]:  # The usual doses first, as far as there is room.
        place = round(HEIGHT * (1 - level / top), 1)
        ticks += [(place, f"{level:.4g}")] * all(abs(place - other) > 14 for other, _ in ticks)
    points = " ".join(f"{left},{y[left]} {right},{y[left]}" for left, right in steps)
    return Curve(drug, "daily dose" if has_doses else "fills at hand", points, ticks)
