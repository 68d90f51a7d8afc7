"""Figures with a point for each prescriber: the paper's Figures 4, 5, 7 and 8."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import polars as pl

from rxlens.analyses.prescribers import frontiers
from rxlens.analyses.prescribers.names import measure_title
from rxlens.analyses.prescribers.settings import PrescriberSettings
from rxlens.results.figures import ALERT, INK, MUTED, Figure, Trace, histogram, label, numbers

# A page stays quick with this many points. The frontiers are still computed from everyone.
MOST_LEADS, MOST_OTHERS = 500, 1_500
SYMBOLS = ("square-open", "triangle-up-open", "circle-open")
DASHES = ("solid", "dash", "dot")


def sample(leads: pl.DataFrame) -> pl.DataFrame:
    """The first leads, and an even spread of the rest."""
    places = leads.select("is_lead", "rank").with_row_index()
    first = places.filter("is_lead").sort("rank")["index"].head(MOST_LEADS)
    others = places.filter(~pl.col("is_lead"))["index"]
    evenly = np.linspace(0, len(others) - 1, min(len(others), MOST_OTHERS)).round().astype(int)
    return leads[pl.concat([others[evenly], first])]


def distributions(leads: pl.DataFrame) -> list[Figure]:
    return [
        Figure(
            f"{name}_distribution",
            f"Figure 4{letter}. {measure_title(name)}",
            [histogram(leads[name].to_numpy())],
            measure_title(name),
            "Prescribers",
            {"bargap": 0.05},
            height=260,
        )
        for letter, name in zip("abc", frontiers.USUAL_INDEX, strict=True)
        if leads[name].count()
    ]


def spread_figure(points: pl.DataFrame, marked: pl.DataFrame, prefix: str = "") -> Figure:
    x, y = "gini_pattern", "gini_pattern_spread"
    title = f"{prefix}Pattern Gini against its spread over time"
    traces = _points(points, marked, x, y)
    return _plane("spread", title, traces, points, x, y)


def frontier_figures(
    everyone: pl.DataFrame,
    points: pl.DataFrame,
    marked: pl.DataFrame,
    settings: PrescriberSettings,
    prefix: str = "",
) -> list[Figure]:
    """Each pair of the two axes and a third measure, with frontiers at the percentiles."""
    third = next(name for name in frontiers.USUAL_INDEX[::-1] if name not in settings.axes)
    names = [name for name in dict.fromkeys([*settings.axes, third]) if everyone[name].count()]
    power, shape = (1, "linear") if settings.ranking == "linear" else (2, "joint")
    figures = []
    for letter, (x, y) in zip("abc", combinations(names, 2), strict=False):
        weight = settings.frontier_weight if (x, y) == settings.axes else 0.5
        values = frontiers.frontier_value(everyone[x].to_numpy(), everyone[y].to_numpy(), weight, power)
        lines = [
            frontiers.frontier_line(threshold, weight, power)
            for threshold in frontiers.at_percentiles(values, _drawn(settings))
        ]
        heading = f"{prefix}{letter}. " if prefix else ""
        title = f"{heading}{measure_title(y)} against {measure_title(x).lower()}: {shape} frontiers"
        traces = _points(points, marked, x, y) + _outlines(lines, _percentile_names(settings))
        figures.append(_plane(f"frontier_{letter}", title.replace("gini", "Gini"), traces, points, x, y))
    return figures


def rectangle_figures(
    everyone: pl.DataFrame,
    points: pl.DataFrame,
    marked: pl.DataFrame,
    settings: PrescriberSettings,
    prefix: str = "",
) -> list[Figure]:
    """The user's rectangle, or else one at each percentile. None unless both axes are known."""
    x, y = settings.axes
    if not (everyone[x].count() and everyone[y].count()):
        return []
    measures = {name: everyone[name].to_numpy() for name in (x, y)}
    if settings.above or settings.below:
        rectangles, names = [frontiers.sides_of(settings)], ["Rectangle"]
    else:
        rectangles = [[frontiers.Side(x, p), frontiers.Side(y, p)] for p in _drawn(settings)]
        names = _percentile_names(settings)

    def extent(sides: Sequence[frontiers.Side], name: str) -> list[float]:
        ends = [-0.1, 1.1]
        for side in sides:
            if side.measure == name:
                ends[not side.upper_tail] = side.bound(measures)
        return ends

    outlines = [
        (np.array(extent(sides, x))[[0, 1, 1, 0, 0]], np.array(extent(sides, y))[[0, 0, 1, 1, 0]])
        for sides in rectangles
    ]
    traces = _points(points, marked, x, y) + _outlines(outlines, names)
    return [_plane("rectangles", f"{prefix}A threshold for each measure", traces, points, x, y)]


def _drawn(settings: PrescriberSettings) -> list[float]:
    return sorted(settings.percentiles, reverse=True)


def _percentile_names(settings: PrescriberSettings) -> list[str]:
    return [f"{percentile:g}%" for percentile in _drawn(settings)]


def _plane(name: str, title: str, traces: list[Trace], points: pl.DataFrame, x: str, y: str) -> Figure:
    def axis(measure: str) -> dict[str, list[float]]:
        top = max(float(np.nanmax(points[measure].to_numpy(), initial=0)), 1e-3)
        return {"range": [-0.03 * top, 1.05 * top]}

    layout = {"xaxis": axis(x), "yaxis": axis(y), "meta": {"measures": [x, y]}}
    return Figure(name, title, traces, measure_title(x), measure_title(y), layout, height=380)


def _outlines(lines: Sequence[tuple[np.ndarray, np.ndarray]], names: Sequence[str]) -> list[Trace]:
    return [
        {
            "type": "scatter",
            "mode": "lines",
            "name": name,
            "x": numbers(x),
            "y": numbers(y),
            "line": {"color": INK, "width": 1.2, "dash": DASHES[number % len(DASHES)]},
            "hoverinfo": "skip",
        }
        for number, ((x, y), name) in enumerate(zip(lines, names, strict=True))
    ]


def _points(points: pl.DataFrame, marked: pl.DataFrame, x: str, y: str) -> list[Trace]:
    """Where the rows have a `key`, each point carries it, so that a page can link the plots."""

    def dots(rows: pl.DataFrame, name: str, marker: dict[str, object]) -> Trace:
        rows = rows.drop_nulls([x, y])
        return {
            "type": "scatter",
            "mode": "markers",
            "name": name,
            "x": numbers(rows[x].to_numpy()),
            "y": numbers(rows[y].to_numpy()),
            "hovertext": [label(text) for text in rows["prescriber_id"]],
            "hoverinfo": "text",
            "marker": marker,
        } | ({"customdata": rows["key"].to_list()} if "key" in rows else {})

    return [
        dots(points.filter(~pl.col("is_lead")), "Others", {"color": MUTED, "size": 4, "opacity": 0.6}),
        dots(points.filter("is_lead"), "Leads", {"color": ALERT, "size": 6}),
        *(
            dots(
                row,
                label(row["prescriber_id"][0]),
                {"color": INK, "size": 14, "symbol": symbol, "line": {"width": 2}},
            )
            for row, symbol in zip(marked.iter_slices(1), SYMBOLS, strict=False)
        ),
    ]
