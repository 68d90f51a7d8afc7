"""Trees in plain words, and their leaves as a table (the dissertation's Table 4b)."""

import math

import numpy as np
import polars as pl

from rxlens.analyses.episodes.features import FLAGS
from rxlens.analyses.episodes.learning.fitting import matrix_of
from rxlens.trees import Node, Split
from rxlens.trees.routing import features_needed, leaves_of

_NTH = {"1": "first", "2": "second"}
_SIDES = {"prior": ("earlier", "since the last {} ran out"), "later": ("later", "until the next {}")}
_FILLS = {"1": "fill{s} of the first drug", "2": "fill{s} of the second drug", "both": "{both}"}
_PHRASES = {
    "days_apart": "days between the two fills",
    "overlap_days": "days of overlap",
    "dose_ratio": "second daily dose ÷ first",
    "days_to_refill": "days from the second fill until the first is refilled",
    "days_to_return": "days after the second fill until the first drug and dose come again",
    "better_match": "either fill has a better match",
    "known_combination": "the drugs are a known combination",
    **{
        f"{name}_{n}": phrase.format(nth)
        for n, nth in _NTH.items()
        for name, phrase in {
            "drug": "the {} drug",
            "days_supply": "days supplied by the {} fill",
            "daily_dose": "daily dose of the {} fill",
            "apart_share": "days between the fills ÷ the {} fill's supply",
            "overlap_share": "share of the {} fill that overlaps",
        }.items()
    },
    **{
        f"{side}_{fact}_{whose}": phrase
        for side, (when, gap) in _SIDES.items()
        for whose, fills in _FILLS.items()
        for fact, phrase in {
            "fills": f"{when} {fills}",
            "days": f"days in {when} {fills}",
            "span": f"days spanned by {when} {fills}",
            "gap": f"days {gap.format(fills)}",
        }.items()
    },
}
_FRACTIONS = ("share", "ratio", "dose")
MOST_LEVELS_NAMED = 8


def feature_in_words(name: str, same_drug: bool) -> str:
    s = "" if "_gap_" in name else "s"
    both = f"fill{s} of the drug" if same_drug else f"overlap{s} of the two drugs"
    return _PHRASES.get(name, name).format(s=s, both=both)


def condition(split: Split, left: bool, same_drug: bool) -> str:
    what = feature_in_words(split.feature, same_drug)
    if split.threshold is None:
        levels = split.left if left else split.right
        more = f" or {len(levels) - MOST_LEVELS_NAMED} more" * (len(levels) > MOST_LEVELS_NAMED)
        return f"{what} is {', '.join(levels[:MOST_LEVELS_NAMED])}{more}"
    is_less = left == split.less_goes_left
    if split.feature in FLAGS:
        return f"{what}: {'no' if is_less else 'yes'}"
    if split.feature in _PHRASES and not any(word in split.feature for word in _FRACTIONS):
        least = math.ceil(split.threshold)
        return f"{what}: {least - 1:,} or fewer" if is_less else f"{what}: {least:,} or more"
    return f"{what}: {'under' if is_less else 'at least'} {split.threshold:.3g}"


def conditions(tree: Node, path: str, same_drug: bool) -> list[str]:
    return [
        condition(tree.at(path[:depth]).splits[0], side == "L", same_drug) for depth, side in enumerate(path)
    ]


def p_combine(node: Node) -> float:
    return node.counts[1] / node.size


def with_leaves(tree: Node, pairs: pl.DataFrame) -> pl.DataFrame:
    """The pairs with the path of their `leaf`, and whether the label `disagrees` with it."""
    nodes, leaf = (
        list(tree.walk()),
        leaves_of(tree, matrix_of(pairs, sorted(features_needed(tree, ()) | {"days_apart"}))),
    )
    verdicts = np.array([p_combine(node) >= 0.5 for _, node in nodes])[leaf]
    return pairs.with_columns(
        leaf=pl.Series([path for path, _ in nodes])[leaf], disagrees=pl.col("combine") != pl.Series(verdicts)
    )


def leaves_table(tree: Node, pairs: pl.DataFrame, same_drug: bool) -> pl.DataFrame:
    """The least decisive first."""
    leaves = pl.DataFrame(
        [
            (path, "; ".join(conditions(tree, path, same_drug)) or "every pair", p_combine(node))
            for path, node in tree.leaves()
        ],
        {"leaf": str, "rule": str, "p_combine": float},
        orient="row",
    )
    counts = (
        with_leaves(tree, pairs)
        .group_by("leaf")
        .agg(
            pairs=pl.len(), patients=pl.col("patient_id").n_unique(), disagreements=pl.col("disagrees").sum()
        )
    )
    table = leaves.join(counts, on="leaf", how="left").fill_null(0)
    return table.with_columns(decisiveness=0.5 + (pl.col("p_combine") - 0.5).abs()).sort(
        "decisiveness", "leaf"
    )
