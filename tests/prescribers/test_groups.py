import numpy as np
import polars as pl
import pytest
from helpers import corpus_of, quick
from polars.testing import assert_frame_equal

import rxlens
from rxlens import InputError
from rxlens.analyses.prescribers.groups import fitting_sample


def test_shares_and_probabilities_sum_to_one(plan_result):
    for table, keys, column in (("mix", "prescriber_id", "share"), ("groups", "group", "probability")):
        sums = plan_result.tables[table].group_by(keys, "period").agg(pl.col(column).sum()).collect()
        np.testing.assert_allclose(sums[column], 1)


def test_a_stored_model_scores_its_training_documents_as_stored(plan, plan_folder, plan_result):
    again = rxlens.prescribers(plan.totals, plan.prescribers, model=plan_folder, reruns=0)
    assert_frame_equal(again.mix.collect(), plan_result.mix.collect(), check_exact=True)


def test_a_stored_model_says_what_it_did_with_the_unseen(plan, plan_folder):
    new = plan.totals.filter(period=2023).with_columns(
        pl.col("drug").str.to_uppercase().replace("LISINOPRIL", "NEW DRUG"),
        pl.col("specialty").replace("Dentist", "Oral Surgery"),
        period=2025,
    )
    said = " ".join(rxlens.prescribers(new, model=plan_folder / "model.npz", reruns=1).findings)
    assert "has not seen 1 drug" in said
    assert "For 1 new period" in said
    assert "average effect of specialty" in said


def test_a_model_of_other_drugs_or_a_damaged_one_is_refused(one_year, plan_folder, tmp_path):
    with pytest.raises(InputError, match="100% of the claims are for drugs"):
        rxlens.prescribers(one_year.with_columns(drug="x" + pl.col("drug")), model=plan_folder)
    with np.load(plan_folder / "model.npz") as stored:
        np.savez(tmp_path / "model.npz", **(dict(stored) | {"gamma": stored["gamma"][:2]}))
    with pytest.raises(InputError, match="damaged"):
        quick(one_year, model=tmp_path)


def test_a_specialty_column_that_holds_identifiers_is_refused(one_year):
    with pytest.raises(InputError, match='"specialty" has a different value in every row'):
        quick(one_year.with_columns(specialty="prescriber_id"))


def test_the_search_picks_its_best_and_draws_it(one_year):
    result = rxlens.prescribers(one_year, search_groups=True, reruns=0)
    tried = result.group_search.collect()
    assert tried["groups"].to_list() == [5, 10, 15, 20, 25, 30, 35]
    assert result.record["model"]["groups"] == tried["groups"][tried["held_out_cells"].arg_max()]
    assert "search_tradeoff" in result.figures


def test_several_starts_keep_the_best_bound(one_year):
    bounds = [quick(one_year, start="random", starts=n).record["model"]["bound"] for n in (1, 4)]
    assert bounds[1] > bounds[0]


def test_a_sample_misses_no_drug():
    counts = np.hstack([np.ones((2_000, 1), int), np.eye(2_000, 20, dtype=int)])
    sample = fitting_sample(corpus_of(counts), 100, seed=0)
    assert len(sample) < 160
    assert sample.word_totals.min() == 1
