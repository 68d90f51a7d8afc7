"""The store, and the loop of review without a browser."""

import sqlite3
import stat
from contextlib import closing

import polars as pl
import pytest
from fills import claims, monthly
from polars.testing import assert_frame_equal

import rxlens
from rxlens import InputError
from rxlens.analyses.episodes.learning.model import KINDS, open_model
from rxlens.analyses.episodes.learning.settings import ReviewSettings
from rxlens.api.labelling import open_workshop
from rxlens.labels import NO, SKIP, YES, Decision, LabelStore


@pytest.fixture
def store(tmp_path):
    return LabelStore(tmp_path / "labels.db", create=True)


def opened(inputs, store, **chosen):
    return closing(open_workshop(inputs, store.path, ReviewSettings.gather(**chosen)))


def test_the_latest_verdict_stands_and_undo_brings_back_the_one_before(store):
    for reviewer, verdict in (("a", YES), ("b", SKIP), ("a", NO)):
        store.record(Decision("p", "1", "2", verdict, reviewer, seconds=1))
    assert store.decisions().select("reviewer", "combine").rows() == [("b", SKIP), ("a", NO)]
    assert store.undo("a").combine == NO
    assert store.decisions().select("reviewer", "combine").rows() == [("a", YES), ("b", SKIP)]
    assert store.undo("c") is None
    assert stat.S_IMODE(store.path.stat().st_mode) == 0o600


def test_labels_go_out_and_in_unchanged_and_only_once(cli, store, tmp_path):
    store.record(Decision("-1000005", "-100000000", "007", YES, "=Zoë, PharmD", "random", 2.125))
    store.record(Decision("P", "a", "b", SKIP, "b", "guided", 1))
    assert cli("labels", store.path, "--export", tmp_path / "out.csv").exit_code == 0
    assert cli("labels", store.path, "--export", tmp_path / "out.csv").exit_code == 2
    assert [rxlens.import_labels(tmp_path / "new.db", tmp_path / "out.csv") for _ in range(2)] == [2, 0]
    assert_frame_equal(LabelStore(tmp_path / "new.db").decisions(), store.decisions())


def test_imports_correct_one_another_but_an_old_one_never_overrules_the_app(store):
    def imported(combine):
        return rxlens.import_labels(
            store.path,
            pl.DataFrame(
                {"patient_id": ["p"], "claim_1": "1", "claim_2": "2", "combine": combine, "reviewer": "A"}
            ),
        )

    assert [imported(verdict) for verdict in (1, 0, 1, 1, None)] == [1, 1, 1, 0, 0]
    assert store.undo("A") is None
    store.record(Decision("p", "1", "2", NO, "a", "guided", 1))
    assert imported(1) == 0
    assert store.decisions().select("reviewer", "combine", "selection").rows() == [("A", NO, None)]


def test_another_file_is_never_taken_for_a_store(store, tmp_path):
    (tmp_path / "labels.csv").write_text("claim_1,claim_2,combine\n")
    with pytest.raises(InputError, match="not an rxlens label store"):
        LabelStore(tmp_path / "labels.csv", create=True)
    assert (tmp_path / "labels.csv").read_text() == "claim_1,claim_2,combine\n"
    with closing(sqlite3.connect(store.path)) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(InputError, match="a later rxlens"):
        LabelStore(store.path)


def test_passwords(store):
    with pytest.raises(InputError, match="8 characters"):
        store.sign_in("Reviewer A", "short")
    assert (
        store.sign_in("Reviewer A", "long enough")
        == store.sign_in(" reviewer  a", "long enough")
        == "Reviewer A"
    )
    with pytest.raises(InputError, match="not its own"):
        store.sign_in("reviewer a", "another one")
    assert b"long enough" not in store.path.read_bytes()
    store.forget_password("Reviewer A")
    assert store.sign_in("Reviewer A", "another one")


def judge(workshop, reviewer, count):
    seen = []
    while len(seen) < count and (pair := workshop.next_pair(reviewer)) is not None:
        workshop.decide(reviewer, pair, NO)
        seen.append(pair)
    return seen


def test_a_patients_pairs_come_in_order_and_reviewers_share_only_by_design(store):
    rows = claims(*[monthly("A", 0, 20, 40, 60)] * 10)
    with opened(rows, store, shared_share=0) as workshop:
        first, second = judge(workshop, "a", 9), judge(workshop, "b", 21)
        assert first[:3] == [first[0], first[0] + 1, first[0] + 2]
        assert sorted(first + second) == list(range(30))
        assert sorted(judge(workshop, "a", 99)) == sorted(second)
        assert workshop.next_pair("a") is None
    with opened(rows, store, shared_share=1) as workshop:
        assert sorted(judge(workshop, "b", 99)) == sorted(first)


def test_a_second_look_keeps_a_pair_in_the_random_sample(store):
    with opened(claims(monthly("A", 0, 20)), store, random_share=1) as workshop:
        (pair,) = judge(workshop, "a", 1)
        for reviewer in "ab":
            workshop.decide(reviewer, pair, YES)
        assert workshop.examples().pairs.select("combine", "is_random").rows() == [(True, True)]


def test_labels_without_ids_survive_a_reload_and_new_features_and_lost_ones_are_counted(store):
    rows = claims(*[monthly("A", 0, 20)] * 10).drop("claim_id")
    with opened(rows, store) as workshop:
        judge(workshop, "a", 10)
    reloaded = pl.concat(
        [rows.filter(pl.col("patient_id") != "P0"), claims(monthly("B", 0, 5)).drop("claim_id")]
    ).reverse()
    with opened(reloaded, store, feature={"twice": "2 * days_apart"}, pool_fills=100, seed=5) as workshop:
        examples = workshop.examples()
        assert (len(examples.pairs), examples.left_out["name no pair in these claims"]) == (9, 1)
        assert len(judge(workshop, "a", 99)) == 1
    assert len(store.decisions()) == 11


def test_edits_to_a_tree_outlast_retraining_and_reach_train(dataset, labels, store, tmp_path):
    kind = KINDS[0]
    with opened([dataset, labels], store, pool_fills=100) as workshop:
        fitted = workshop.lesson().model.trees[kind]
        workshop.prune(kind, "")
        assert workshop.lesson().model.trees[kind] == fitted.as_leaf()
        workshop.grow(kind, "")
        assert workshop.lesson().model.trees[kind].splits == fitted.splits
        workshop.grow(kind, "", "days_apart")
        workshop.grow(kind, "L", "overlap_days")
        edited = workshop.lesson(retrain=True).model.trees[kind]
        assert [node.splits[0].feature for _, node in edited.walk() if node.splits] == [
            "days_apart",
            "overlap_days",
        ]
    for ignore_edits, expected in ((False, edited), (True, fitted)):
        rxlens.train(dataset, store.path, out=tmp_path / "m", skip_comparison=True, ignore_edits=ignore_edits)
        assert open_model(tmp_path / "m").trees[kind] == expected
