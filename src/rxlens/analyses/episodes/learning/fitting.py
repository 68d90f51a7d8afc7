"""Fitting the two trees."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict

import polars as pl

from rxlens.analyses.episodes.features import FEATURES, LOOKING_AHEAD, OUR_FEATURES, check_derived
from rxlens.analyses.episodes.learning.examples import Examples
from rxlens.analyses.episodes.learning.model import KINDS, PairModel, shipped_model
from rxlens.analyses.episodes.learning.settings import TreeSettings
from rxlens.errors import InputError
from rxlens.labels import LabelStore
from rxlens.trees import Matrix, Node, TreeClassifier
from rxlens.trees.pruning import Loss
from rxlens.trees.routing import features_needed, recounted

FEWEST_LABELS = 20
PAPER_MIN_CHILD = 50
# Dates would teach a tree the sample's calendar.
_NO_PREDICTORS = ("same_drug", "start_date_1", "start_date_2", "end_date_1", "end_date_2")


def predictors(settings: TreeSettings) -> list[str]:
    sources = check_derived(settings.feature)
    known = [name for name in (*FEATURES, *settings.feature) if name not in _NO_PREDICTORS]
    if unknown := set(settings.without) - {*known, "future"}:
        raise InputError(
            f'--without knows no feature "{min(unknown)}". It knows: future, {", ".join(known)}.'
        )
    left_out = {*settings.without, *(OUR_FEATURES if settings.method == "paper" else ())}
    if "future" in settings.without:
        left_out |= {*LOOKING_AHEAD, *(name for name, used in sources.items() if used & set(LOOKING_AHEAD))}
    if not (kept := [name for name in known if name not in left_out]):
        raise InputError("--without leaves no feature.")
    return kept


def classifier(settings: TreeSettings, labels: int) -> TreeClassifier:
    is_paper = settings.method == "paper"
    min_child = settings.min_child or (
        PAPER_MIN_CHILD if is_paper else min(max(labels // 100, 3), PAPER_MIN_CHILD)
    )
    leeway = (1 if is_paper else 0.25) if settings.standard_errors is None else settings.standard_errors
    loss: Loss = "error" if is_paper else "brier"
    return TreeClassifier(
        settings.algorithm,
        settings.max_depth,
        2 * min_child,
        min_child,
        loss=loss,
        standard_errors=leeway,
        seed=settings.seed,
    )


def matrix_of(pairs: pl.DataFrame, names: Sequence[str]) -> Matrix:
    return Matrix.of(pairs.select(names))


def fit_tree(pairs: pl.DataFrame, names: Sequence[str], settings: TreeSettings) -> Node:
    """Its classes are always "do not combine" and "combine"."""
    yes = int(pairs["combine"].sum())
    if yes in (0, len(pairs)):
        return Node((len(pairs) - yes, yes))
    patients = pairs["patient_id"].rank("dense")
    return classifier(settings, len(pairs)).fit(matrix_of(pairs, names), pairs["combine"], patients).tree_


def fit_model(examples: Examples, settings: TreeSettings, edited: Mapping[str, Node]) -> PairModel:
    """An edited tree keeps its splits, and takes its shares from today's labels."""
    names, trees, said = predictors(settings), {}, []
    for same, kind in enumerate(KINDS):
        pairs = examples.of_kind(same)
        if len(pairs) < FEWEST_LABELS:
            trees[kind], how = (
                shipped_model().trees[kind],
                f"the shipped tree, as there are under {FEWEST_LABELS} labels",
            )
        elif kind in edited:
            if missing := features_needed(edited[kind], ()) - set(names):
                raise InputError(
                    f"The edited tree for {kind} uses {min(missing)}, which these settings lack. Give the "
                    "same "
                    "--feature and --without as then, or discard the edits (for `train`, --ignore-edits)."
                )
            trees[kind] = recounted(edited[kind], matrix_of(pairs, names), pairs["combine"].to_numpy())
            how = f"a tree edited in the review app, on {len(pairs):,} labelled pairs"
        else:
            trees[kind], how = (
                fit_tree(pairs, names, settings),
                f"{settings.algorithm.upper()} on {len(pairs):,} labelled pairs",
            )
        is_constant = not trees[kind].children
        said.append(f"for {kind}, {how}" + ", which gives every pair the same answer" * is_constant)
    return PairModel(trees, dict(settings.feature), settings.known_combination, "; ".join(said))


def edited_trees(store: LabelStore) -> dict[str, Node]:
    return {kind: Node.from_dict(json.loads(text)) for kind, text in store.edited_trees().items()}


def keep_edited_tree(store: LabelStore, kind: str, tree: Node) -> None:
    store.keep_edited_tree(kind, json.dumps(asdict(tree)))
