"""How well trees predict the labels of patients that they have not seen (the dissertation's chapter 4)."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from rxlens.analyses.episodes.learning.examples import Examples
from rxlens.analyses.episodes.learning.fitting import FEWEST_LABELS, fit_tree, matrix_of, predictors
from rxlens.analyses.episodes.learning.model import KINDS
from rxlens.analyses.episodes.learning.settings import TreeSettings
from rxlens.engine import Threads, run_step
from rxlens.kernels import Flags, Floats
from rxlens.trees.classifier import folds_of
from rxlens.trees.routing import shares_of

FOLDS, CURVE_FOLDS, CURVE_POINTS = 10, 5, 5
FIXED_DAYS = (3, 5, 7)
FEWEST_PAIRS_FOR_THREADS = 10_000
# Those of Table 4e, made for both kinds of pair.
CONTRASTS = (
    ("CARTf", "QUESTf"), ("CARTf", "Fixed7"), ("CARTf", "CARTp"), ("CARTf", "CARTi"),
    ("QUESTf", "QUESTp"), ("QUESTf", "QUESTi"), ("CARTs", "CARTi"), ("CARTf", "QUESTi"),
)  # fmt: skip

# From training pairs and test pairs to the test pairs' scores.
Method = Callable[[pl.DataFrame, pl.DataFrame], Floats]


def c_statistic(scores: Floats, is_event: Flags) -> float | None:
    """The chance that an event outscores a non-event, with half for a tie. None without both."""
    events, others = int(is_event.sum()), int((~is_event).sum())
    if not (events and others):
        return None
    return float(
        (pl.Series(scores).rank().to_numpy()[is_event].sum() - events * (events + 1) / 2) / (events * others)
    )


def signed_rank_p(one: Sequence[float], other: Sequence[float]) -> float | None:
    """Wilcoxon's two-sided test on paired folds. None if they never differ."""
    from scipy.stats import wilcoxon

    differences = np.subtract(one, other).round(12)
    return float(wilcoxon(differences).pvalue) if np.count_nonzero(differences) > 1 else None


def comparison(examples: Examples, settings: TreeSettings) -> pl.DataFrame:
    """The c-statistic of each kind, method and fold."""
    jobs = [
        (kind, name, fold + 1, method, *split)
        for same, kind in enumerate(KINDS)
        for fold, split in enumerate(_splits(examples.of_kind(same), FOLDS, settings.seed))
        for name, method in _methods(settings).items()
    ]

    def assessed(job: tuple[str, str, int, Method, pl.DataFrame, pl.DataFrame]) -> tuple[object, ...]:
        *key, method, training, test = job
        return *key, len(test), c_statistic(method(training, test), test["combine"].to_numpy())

    rows = run_step("Comparing methods", _threads(examples, settings), assessed, jobs)
    return pl.DataFrame(
        rows, {"kind": str, "method": str, "fold": int, "pairs": int, "c": float}, orient="row"
    )


def contrasts(folds: pl.DataFrame) -> pl.DataFrame:
    rows = []
    for (kind,), own in folds.drop_nulls("c").group_by("kind", maintain_order=True):
        by_method = {name: rows["c"] for (name,), rows in own.sort("fold").group_by("method")}
        for one, other in (pair for pair in CONTRASTS if set(pair) <= set(by_method)):
            gap = (by_method[one] - by_method[other]).median()
            rows.append(
                (kind, one, other, gap, signed_rank_p(by_method[one].to_list(), by_method[other].to_list()))
            )
    schema = {"kind": str, "method": str, "against": str, "median_difference": float, "p_value": float}
    return pl.DataFrame(rows, schema, orient="row")


def learning_curve(examples: Examples, settings: TreeSettings) -> pl.DataFrame:
    """The c-statistic of trees fitted to the first sixteenth of the labels, the first eighth, and so on."""
    method, rows = partial(_tree_scores, predictors(settings), settings), []
    for same, kind in enumerate(KINDS):
        splits = list(_splits(examples.of_kind(same), CURVE_FOLDS, settings.seed))
        for halvings in reversed(range(CURVE_POINTS * bool(splits))):
            cut = [(training.head(len(training) >> halvings), test) for training, test in splits]
            if (labels := round(np.mean([len(training) for training, _ in cut]))) >= FEWEST_LABELS // 2:
                scores = _threads(examples, settings).map(lambda split: method(*split), cut)
                each = (
                    c_statistic(own, test["combine"].to_numpy())
                    for own, (_, test) in zip(scores, cut, strict=True)
                )
                rows.append((kind, labels, pl.Series(each, dtype=pl.Float64).mean()))
    return pl.DataFrame(rows, {"kind": str, "labels": int, "c": float}, orient="row")


def _threads(examples: Examples, settings: TreeSettings) -> Threads:
    """Small trees are grown mostly in Python, where threads would only wait for one another."""
    return Threads(settings.threads if len(examples.pairs) >= FEWEST_PAIRS_FOR_THREADS else 1)


def _splits(pairs: pl.DataFrame, folds: int, seed: int) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
    """A patient stays in one fold. Guided pairs are the hard ones, so they train but never test."""
    if len(pairs) >= FEWEST_LABELS:
        fold = folds_of(pairs["patient_id"].rank("dense").to_numpy(), folds, seed)
        for number in np.unique(fold) if fold.any() else ():
            yield pairs.filter(fold != number), pairs.filter(fold == number).filter("is_random")


def _methods(settings: TreeSettings) -> dict[str, Method]:
    full = predictors(settings)
    sets = {"f": full, "p": [name for name in full if name != "better_match"], "i": ["days_apart"]}
    methods: dict[str, Method] = {
        f"{algorithm.upper()}{letter}": partial(_tree_scores, names, replace(settings, algorithm=algorithm))
        for algorithm in ("cart", "quest")
        for letter, names in sets.items()
        if names
    }
    methods["CARTs"] = partial(
        _tree_scores, ["days_apart", "better_match"], replace(settings, algorithm="cart")
    )
    return methods | {f"Fixed{days}": partial(_fixed_scores, days) for days in FIXED_DAYS}


def _tree_scores(
    names: Sequence[str], settings: TreeSettings, training: pl.DataFrame, test: pl.DataFrame
) -> Floats:
    return shares_of(fit_tree(training, names, settings), matrix_of(test, names))[:, 1]


def _fixed_scores(days: int, _: pl.DataFrame, test: pl.DataFrame) -> Floats:
    return (test["days_apart"] <= days).cast(pl.Float64).to_numpy()
