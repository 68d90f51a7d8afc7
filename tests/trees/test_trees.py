import sqlite3
from itertools import combinations
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from benchmarks.tree_data import labelled_table
from rxlens.trees import Matrix, TreeClassifier
from rxlens.trees.pruning import pruned
from rxlens.trees.routing import recounted
from rxlens.trees.sql import as_sql


def fitted(table, **chosen):
    return TreeClassifier(**chosen).fit(table.drop("y"), table["y"])


def splits_of(tree):
    rows = [
        (
            int("1" + path.translate(str.maketrans("LR", "01")), 2),
            node.size,
            split.feature,
            split.threshold,
            "|".join(split.left) or ("less" if split.less_goes_left else "more"),
            split.score,
        )
        for path, node in tree.walk()
        for split in node.splits
    ]
    return pl.DataFrame(rows, ["node", "rows", "feature", "threshold", "left", "score"], orient="row")


def test_cart_picks_rparts_splits_and_surrogates():
    theirs = pl.read_csv(Path(__file__).with_name("rpart_splits.csv"))
    assert theirs["left"].str.contains("drug").sum() > 10
    assert_frame_equal(
        splits_of(fitted(labelled_table(3_000, 12, seed=0), folds=0).tree_), theirs, rel_tol=1e-7
    )


def gain(labels, goes_left):
    def impurity(part):
        return len(part) * (1 - sum((part == each).mean() ** 2 for each in set(part)))

    return impurity(labels) - impurity(labels[goes_left]) - impurity(labels[~goes_left])


@given(
    st.lists(
        st.tuples(st.integers(0, 6), st.sampled_from("abcde"), st.integers(0, 1)), min_size=2, max_size=40
    )
)
def test_the_first_split_is_the_best_of_all(rows):
    table = pl.DataFrame(rows, ["number", "category", "y"], orient="row")
    number, category, labels = (column.to_numpy() for column in table)
    sides = [number <= cut for cut in range(7)]
    sides += [np.isin(category, subset) for size in (1, 2) for subset in combinations("abcde", size)]
    tree = fitted(table, min_parent=2, min_child=1, folds=0).tree_
    assert (tree.splits[0].score if tree.splits else 0) == pytest.approx(
        max(gain(labels, side) for side in sides), abs=1e-8
    )


def subtrees(node):
    """(errors, leaves) of every way to prune."""
    below = (
        [(e + f, m + n) for e, m in subtrees(node.children[0]) for f, n in subtrees(node.children[1])]
        if node.children
        else []
    )
    return {(node.size - max(node.counts), 1), *below}


@pytest.mark.parametrize("cost", [0.1, 0.7, 2.3, 6.1, 40.5])
def test_pruning_finds_the_cheapest_subtree(cost):
    tree = fitted(labelled_table(1_500, 8, seed=1), min_parent=20, min_child=10, max_depth=6, folds=0).tree_
    leaves = pruned(tree, cost / tree.size, "error").leaves()
    ours = sum(leaf.size - max(leaf.counts) + cost for _, leaf in leaves)
    assert ours == pytest.approx(min(errors + cost * count for errors, count in subtrees(tree)))


@pytest.mark.parametrize("algorithm", ["cart", "quest"])
@pytest.mark.parametrize("loss", ["error", "brier"])
def test_cross_validation_keeps_the_signal_and_prunes_the_noise(algorithm, loss):
    rng = np.random.default_rng(0)
    table = pl.DataFrame(
        {"a": rng.normal(size=3_000), "b": rng.choice(list("uvwxyz"), 3_000), "noise": rng.random(3_000)}
    )
    flipped = rng.random(3_000) < 0.1
    signal = table.with_columns(
        y=((pl.col("a") > 0) & pl.col("b").is_in(["u", "w", "z"])) ^ pl.Series(flipped)
    )
    model = fitted(signal, algorithm=algorithm, loss=loss)
    assert {node.splits[0].feature for _, node in model.tree_.walk() if node.splits} == {"a", "b"}
    assert model.score(table, signal["y"]) > 0.87
    assert not fitted(table.with_columns(y=flipped), algorithm=algorithm, loss=loss).tree_.children


def test_quest_is_not_lured_by_many_categories_as_cart_is():
    chosen = {"cart": 0, "quest": 0}
    for seed in range(60):
        rng = np.random.default_rng(seed)
        table = pl.DataFrame(
            {
                "many": rng.integers(20, size=300).astype(str),
                "two": rng.integers(2, size=300),
                "y": rng.integers(2, size=300),
            }
        )
        for algorithm in chosen:
            splits = fitted(table, algorithm=algorithm, max_depth=1, folds=0).tree_.splits
            chosen[algorithm] += splits[0].feature == "many"
    assert chosen["cart"] > 55
    assert 18 <= chosen["quest"] <= 42


def test_quest_cuts_where_the_densities_cross_and_sees_a_difference_in_spread():
    rng = np.random.default_rng(0)
    labels = np.arange(40_000) % 4 == 0
    shifted = TreeClassifier("quest", max_depth=1, folds=0).fit(
        (rng.normal(size=40_000) + 2 * labels)[:, None], labels
    )
    assert shifted.tree_.splits[0].threshold == pytest.approx(1 + np.log(3) / 2, abs=0.05)
    spread = pl.DataFrame(
        {"noise": rng.normal(size=40_000), "wide": rng.normal(size=40_000) * (1 + 2 * labels)}
    )
    spread = spread.with_columns(pl.col("wide") - pl.col("wide").mean().over(pl.Series(labels)))
    assert TreeClassifier("quest", max_depth=1, folds=0).fit(spread, labels).tree_.splits[0].feature == "wide"


@pytest.mark.parametrize("algorithm", ["cart", "quest"])
def test_three_classes_and_scikit_learns_manners(algorithm):
    table = pl.DataFrame({"kind": list("abcdef") * 100}).to_pandas()
    labels = list("xyzzyx") * 100
    model = TreeClassifier().set_params(algorithm=algorithm).fit(table, labels)
    assert (list(model.classes_), list(model.predict(table))) == (list("xyz"), labels)
    assert TreeClassifier(**model.get_params()) == model


def test_routing_agrees_with_growing():
    table = labelled_table(2_000, 8, seed=2)
    tree = fitted(table, folds=0).tree_
    assert recounted(tree, Matrix.of(table), table["y"].to_numpy()) == tree


AWKWARD = ["it's", '"q"', "a', 'b", "); DROP TABLE t; --", "50%\\", "é\n", "?", ":x", "$1", "NULL", ""]


@settings(max_examples=8)
@given(st.integers(0, 1_000), st.sampled_from(["cart", "quest"]))
def test_the_sql_gives_the_trees_answers(seed, algorithm):
    def awkward(table, names):
        renamed = pl.col("x6", "x7").replace({f"drug {n}": name for n, name in enumerate(names)})
        return table.with_columns(renamed, flag=pl.col("x1") > 0).drop("x1").rename({"x2": 'an "odd" name'})

    table = awkward(labelled_table(2_000, 8, seed), AWKWARD)
    model = fitted(table, algorithm=algorithm, min_parent=10, min_child=5, max_depth=12, folds=0)
    unseen = awkward(labelled_table(500, 8, seed + 1), AWKWARD[:8])
    rows = pl.concat([table, unseen, table.clear(1)])
    query = f"SELECT {as_sql(model.tree_, 1, ['flag'])} FROM rows"
    expected = model.predict_proba(rows)[:, 1]
    assert duckdb.sql(query).pl().to_series().to_list() == pytest.approx(expected)
    database = sqlite3.connect(":memory:")
    rows.to_pandas().to_sql("rows", database)
    assert [answer for (answer,) in database.execute(query)] == pytest.approx(expected)
    database.close()
