import sqlite3
from dataclasses import asdict

import duckdb
import numpy as np
import polars as pl
import pytest
from fills import claims, monthly
from hypothesis import given
from hypothesis import strategies as st

import rxlens
from benchmarks.learning import accuracy, guided_against_random
from rxlens import InputError
from rxlens.analyses.episodes.features import LOOKING_AHEAD
from rxlens.analyses.episodes.learning.assessment import c_statistic, contrasts
from rxlens.analyses.episodes.learning.model import open_model, shipped_model
from rxlens.analyses.simulate.settings import PlanSettings
from rxlens.api.shipping import train_shipped_model
from rxlens.labels.agreement import agreement

# The dissertation's Tables 4c and 4d, in percent.
METHODS = ["CARTf", "CARTp", "CARTi", "QUESTf", "QUESTp", "QUESTi", "Fixed7"]
PRINTED_FOLDS = {
    "multi": """
        95.19 94.16 86.33 91.39 91.14 87.91 75.33   91.33 91.18 81.88 89.56 88.84 84.52 73.88
        94.20 91.93 82.19 88.68 88.42 84.62 73.22   94.51 93.22 82.69 89.38 89.70 85.23 72.49
        93.42 91.34 82.53 87.30 86.96 84.87 73.55   93.56 92.70 86.22 90.44 90.31 88.44 74.67
        93.45 93.40 82.40 90.23 90.47 84.30 74.40   91.29 92.70 85.64 88.83 88.53 88.65 71.06
        94.58 92.64 83.76 89.54 88.70 87.93 71.49   93.30 93.16 85.27 90.12 88.76 88.61 73.84""",
    "mono": """
        90.06 90.06 81.84 89.73 89.73 88.82 86.13   80.22 80.22 80.77 92.79 92.79 95.86 91.77
        91.23 91.23 81.78 91.38 91.38 93.83 87.82   93.66 93.66 82.23 91.37 91.37 92.34 88.61
        86.26 86.26 78.62 84.22 84.22 84.27 80.95   92.99 92.99 80.74 92.44 92.44 93.10 89.98
        77.13 77.13 76.25 86.13 86.13 93.24 83.89   94.15 93.84 84.30 91.59 91.59 94.87 89.98
        91.73 91.73 81.04 87.37 87.37 90.38 82.89   91.03 91.03 83.56 90.17 90.17 91.26 88.17""",
}
TABLE_4E = {
    ("multi", "CARTf", "QUESTf"): 0.0020,
    ("multi", "CARTf", "Fixed7"): 0.0020,
    ("multi", "CARTf", "CARTp"): 0.0371,
    ("multi", "CARTf", "CARTi"): 0.0020,
    ("multi", "QUESTf", "QUESTp"): 0.0488,
    ("multi", "QUESTf", "QUESTi"): 0.0020,  # Printed as 0.0098, but QUESTf wins all ten folds.
    ("mono", "CARTf", "QUESTf"): 0.4922,
    ("mono", "CARTf", "Fixed7"): 0.3750,
    ("mono", "CARTf", "CARTi"): 0.0039,
    ("mono", "QUESTf", "QUESTi"): 0.0098,
    ("mono", "CARTf", "QUESTi"): 0.6250,
}


def test_table_4e_follows_from_the_printed_folds():
    rows = [
        (kind, METHODS[n % 7], n // 7, float(c))
        for kind, text in PRINTED_FOLDS.items()
        for n, c in enumerate(text.split())
    ]
    tests = contrasts(pl.DataFrame(rows, ["kind", "method", "fold", "c"], orient="row")).drop_nulls()
    found = {(kind, one, other): round(p, 4) for kind, one, other, _, p in tests.rows()}
    assert {key: found[key] for key in TABLE_4E} == TABLE_4E


@given(st.lists(st.tuples(st.integers(0, 4), st.booleans()), min_size=1, max_size=30))
def test_the_c_statistic_counts_concordant_pairs(rows):
    pairs = [(a > b) + (a == b) / 2 for a, is_event in rows if is_event for b, other in rows if not other]
    scores, events = map(np.array, zip(*rows, strict=True))
    assert c_statistic(scores, events) == (pytest.approx(np.mean(pairs)) if pairs else None)


def test_kappa_by_hand():
    verdicts = [(1, 1)] * 20 + [(1, 0)] * 5 + [(0, 1)] * 10 + [(0, 0)] * 15 + [(1, -1)]
    rows = [(n, name, v) for n, both in enumerate(verdicts) for name, v in zip("ab", both, strict=True)]
    found = agreement(pl.DataFrame(rows, ["pair", "reviewer", "combine"], orient="row"), "pair")
    assert found.row(0) == ("a", "b", 50, 0.7, pytest.approx(0.4))


def test_the_shipped_trees_are_what_make_model_makes():
    def splits(model):
        return {
            kind: [(path, n.counts, [s.feature for s in n.splits]) for path, n in tree.walk()]
            for kind, tree in model.trees.items()
        }

    assert splits(train_shipped_model()) == splits(shipped_model()), "Run `make model`."
    assert "simulated" in asdict(shipped_model())["description"]


@pytest.mark.parametrize("habits", ["usual", "erratic"])
def test_the_shipped_trees_beat_the_seven_day_rule_on_other_patients(habits):
    plan = PlanSettings(patients=800, habits=habits, seed=3)
    (*c, wrong, _), (*_, wrong_by_days, _) = accuracy(plan), accuracy(plan, rule="fixed:7")
    assert min(c) > 0.96
    assert wrong < wrong_by_days / 2


def test_guided_labels_teach_more_than_random_ones():
    table = guided_against_random(range(3), sizes=(400, 401))
    assert (table.filter(pl.col("random_share") < 1)["400"] > table.filter(random_share=1)["400"]).all()


def test_train_compares_methods_and_its_model_judges_other_pairs(cli, dataset, labels, true_pairs, tmp_path):
    spelt = labels.select(
        claim_1="claim_2",
        claim_2="claim_1",
        combine=pl.when("combine").then(pl.lit("Yes")).otherwise(pl.lit("no")),
    )
    pl.concat([spelt, pl.DataFrame([("gone", "too", "1")], spelt.columns, orient="row")]).write_csv(
        tmp_path / "labels.csv"
    )
    run = cli("train", dataset, tmp_path / "labels.csv", "--out", tmp_path / "model", "--max-depth", 4)
    assert "1 name no pair in these claims" in run.stdout
    result = rxlens.open_result(tmp_path / "model")
    medians = dict(
        result.comparison.filter(kind="different drugs")
        .group_by("method")
        .agg(pl.col("c").median())
        .collect()
        .rows()
    )
    assert len(medians) == 10
    assert medians["CARTf"] > medians["CARTs"] > medians["Fixed7"] > medians["Fixed3"]
    assert medians["QUESTf"] > 0.85
    assert result.leaves.collect()["pairs"].sum() >= len(labels)
    assert {"curve", "folds_1", "folds_2"} <= set(result.figures)

    judged = rxlens.episodes(dataset, model=tmp_path / "model").pairs.collect()
    both = judged.join(
        true_pairs.select("drug_class", "claim_1", "claim_2", "combine"),
        on=["drug_class", "claim_1", "claim_2"],
    )
    assert ((both["p_combine"] >= 0.5) == both["combine"]).mean() > 0.92


def test_own_features_drug_names_and_the_sql_export(dataset, true_pairs, tmp_path):
    """The expert follows a rule that needs a feature of their own, and the name of a drug."""
    rule = (pl.col("overlap_days") > pl.col("days_apart")) ^ (pl.col("drug_1") == "lisinopril")
    labels = true_pairs.select("patient_id", "claim_1", "claim_2", combine=rule).sample(4_000, seed=0)
    chosen = {"feature": {"lead": "overlap_days - days_apart"}, "without": "future", "skip_comparison": True}
    rxlens.train(dataset, labels, out=tmp_path / "model", **chosen)
    model = open_model(tmp_path / "model")
    assert {"lead", "drug_1"} <= set(model.features)
    assert not set(LOOKING_AHEAD) & set(model.features)

    pairs = rxlens.episodes(dataset, model=tmp_path / "model", all_features=True).pairs.collect()
    assert pairs.select(((pl.col("p_combine") >= 0.5) == rule).mean()).item() > 0.99
    assert_sql_agrees((tmp_path / "model" / "model.sql").read_text(), pairs)


def test_a_model_remembers_its_known_combinations(tmp_path):
    rows = claims(*[monthly("A", 0) + monthly(other, 10) for other in "BC" * 20])
    labels = pl.DataFrame(
        {"claim_1": rows["claim_id"][::2], "claim_2": rows["claim_id"][1::2], "combine": [1, 0] * 20}
    )
    rxlens.train(
        rows, labels, known_combination="A+B", without="drug_2", skip_comparison=True, out=tmp_path / "m"
    )
    for some, combined in ((rows, 20), (rows.filter(pl.col("drug") != "B"), 0)):
        assert rxlens.episodes(some, model=tmp_path / "m").record["counts"].get("combined", 0) == combined


def test_the_shipped_trees_as_sql(dataset):
    assert_sql_agrees(shipped_model().sql(), rxlens.episodes(dataset, all_features=True).pairs.collect())


def assert_sql_agrees(sql, pairs):
    assert duckdb.sql(sql).pl()["p_combine"].to_list() == pytest.approx(pairs["p_combine"].to_list())
    database = sqlite3.connect(":memory:")
    pairs.head(5_000).drop(pl.selectors.date()).to_pandas().to_sql("pairs", database)
    assert [row[-1] for row in database.execute(sql)] == pytest.approx(
        pairs["p_combine"].head(5_000).to_list()
    )
    database.close()


def test_a_kind_without_labels_keeps_the_shipped_tree_and_one_answer_makes_a_leaf(tmp_path):
    rows = claims(*[monthly("A", 0, 20)] * 25)
    labels = pl.DataFrame({"claim_1": rows["claim_id"][::2], "claim_2": rows["claim_id"][1::2], "combine": 1})
    said = str(rxlens.train(rows, labels, out=tmp_path / "m"))
    assert "for different drugs, the shipped tree" in said
    assert "gives every pair the same answer" in said
    assert rxlens.episodes(rows, model=tmp_path / "m").treatment_drugs.collect()["daily_dose"].max() == 20


@pytest.mark.parametrize(
    ("chosen", "message"),
    [
        ({"feature": {"x": "nothing + 1"}}, "not an SQL expression"),
        ({"feature": {"x": "avg(days_apart)"}}, "not an SQL expression"),
        ({"feature": {"days_apart": "overlap_days"}}, "needs a new name"),
        ({"without": "nothing"}, "knows no feature"),
        ({}, "A tree needs 20 labelled pairs"),
    ],
)
def test_faults_in_training(chosen, message):
    labels = pl.DataFrame({"claim_1": ["P0-000"], "claim_2": ["P0-001"], "combine": [1]})
    with pytest.raises(InputError, match=message):
        rxlens.train(claims(monthly("A", 0, 20)), labels, **chosen)


def test_a_model_that_is_missing_or_damaged(tmp_path):
    with pytest.raises(InputError, match=r"holds no model\.json"):
        rxlens.episodes(claims(monthly("A", 0)), model=tmp_path)
    (tmp_path / "model.json").write_text(shipped_model().dumps().replace("days_to_refill", "other"))
    with pytest.raises(InputError, match="damaged"):
        rxlens.episodes(claims(monthly("A", 0)), model=tmp_path)
