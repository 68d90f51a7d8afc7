"""The Sankey diagram of regimens, in which no band rests on 1 to 10 patients."""

from collections import Counter
from itertools import pairwise

import polars as pl

from rxlens.analyses.episodes.summaries import CONTINUING, STEPS, STOPPED
from rxlens.results import Figure
from rxlens.results.disclosure import OTHERS, pooled
from rxlens.results.figures import MUTED, PALETTE, label, translucent

MOST_FIRST_REGIMENS = 6
MOST_BRANCHES = 5
LONGEST_REGIMEN = 40


def flows(paths: pl.DataFrame) -> list[tuple[int, str, str, int]]:
    """Bands as (step, from, to, patients). Small ones are pooled, and are not followed further."""
    bands: list[tuple[int, str, str, int]] = []
    paths = _with_pooled(paths, STEPS[0], MOST_FIRST_REGIMENS)
    for step, (source, target) in enumerate(pairwise(STEPS)):
        groups = [
            _with_pooled(rows, target, MOST_BRANCHES) for rows in paths.sort(source).partition_by(source)
        ]
        paths = pl.concat([paths.clear(), *groups])
        totals = (
            paths.group_by(source, target)
            .agg(pl.col("patients").sum())
            .sort("patients", source, target, descending=True)
        )
        bands += [(step, old, new, patients) for old, new, patients in totals.iter_rows()]
        paths = paths.filter(~pl.col(target).is_in([OTHERS, STOPPED, CONTINUING]))
    return bands


def flow_figure(paths: pl.DataFrame, name: str) -> Figure:
    bands = flows(paths)
    sizes: Counter[tuple[int, str]] = Counter()
    for step, source, target, patients in bands:
        sizes[step, source] += patients * (step == 0)
        sizes[step + 1, target] += patients
    nodes = sorted(
        sizes, key=lambda node: (node[0], node[1] in (OTHERS, STOPPED, CONTINUING), -sizes[node], node[1])
    )
    regimens = list(dict.fromkeys(text for _, text in nodes if text not in (OTHERS, STOPPED, CONTINUING)))
    colours = {text: PALETTE[number % len(PALETTE)] for number, text in enumerate(regimens)}
    trace = {
        "type": "sankey",
        "valueformat": ",d",
        "valuesuffix": " patients",
        "node": {
            "label": [label(text, LONGEST_REGIMEN) for _, text in nodes],
            "color": [colours.get(text, MUTED) for _, text in nodes],
            "align": "left",
            "pad": 12,
            "thickness": 14,
            "line": {"width": 0},
        },
        "link": {
            "source": [nodes.index((step, source)) for step, source, _, _ in bands],
            "target": [nodes.index((step + 1, target)) for step, _, target, _ in bands],
            "value": [patients for *_, patients in bands],
            "color": [translucent(colours.get(source, MUTED), 0.28) for _, source, _, _ in bands],
        },
    }
    title = "Each patient's first episode: its first regimen, and what came next"
    return Figure(name, title, [trace], height=420, is_wide=True)


def _with_pooled(paths: pl.DataFrame, step: str, most: int) -> pl.DataFrame:
    named = pooled(dict(paths.group_by(step).agg(pl.col("patients").sum()).iter_rows()), most)
    return paths.with_columns(
        pl.when(pl.col(step).is_in(named)).then(step).otherwise(pl.lit(OTHERS)).alias(step)
    )
