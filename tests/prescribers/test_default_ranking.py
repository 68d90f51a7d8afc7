import re

import numpy as np
import polars as pl
import pytest
from helpers import quick
from polars.testing import assert_frame_equal

import rxlens
from benchmarks import planting
from rxlens.analyses.prescribers.peers import Neighbours, usual_values


def lead(result, who):
    return result.leads.filter(prescriber_id=who).collect().row(0, named=True)


@pytest.fixture(scope="module")
def doctor(plan):
    """A large family practice with nothing planted."""
    honest = plan.totals.filter(specialty="Family Practice").join(plan.truth, on="prescriber_id", how="anti")
    return honest.group_by("prescriber_id").agg(pl.col("claims").sum()).sort("claims")["prescriber_id"][-5]


def with_row(totals, who, drug, claims, **more):
    row = totals.filter(prescriber_id=who).head(1)
    values = {
        "drug": drug,
        "brand": drug,
        "claims": claims,
        "fills_30day": claims,
        "cost": claims * 30,
    } | more
    return pl.concat([totals, row.with_columns(**{k: pl.lit(v, row.schema[k]) for k, v in values.items()})])


def test_most_planted_anomalies_reach_the_top_five_percent(shared):
    found = []
    for seed in range(100, 105):
        totals, truth = planting.plant(planting.real_totals(), planting.SPECIFIED_KINDS, 6, seed)
        leads = rxlens.prescribers(totals, reruns=0).leads.collect()
        found += leads.join(truth, on="prescriber_id")["is_lead"].to_list()
    assert np.mean(found) >= 0.7


def test_the_score_is_not_a_measure_of_size(real_result):
    primary_care = pl.col("specialty").is_in(["Family Practice", "Internal Medicine"])
    leads = real_result.leads.filter(primary_care).drop_nulls("score").collect()
    assert abs(leads.select(pl.corr("score", "claims", method="spearman")).item()) < 0.2


def test_every_prescriber_has_a_row_and_a_reason(real_result):
    leads = real_result.leads.collect()
    ranked = leads.drop_nulls("rank")
    assert len(leads) == leads["prescriber_id"].n_unique() == leads["reason"].count() == 936
    assert ranked["rank"].to_list() == list(range(1, len(ranked) + 1))
    assert leads.filter(pl.col("rank").is_null())["reason"].str.contains("too few (claims|peers)").all()
    assert leads.filter("is_lead")["reason"].str.contains(r"where .* \(.+\); about \$[\d,]+ at stake").all()


def test_an_opioid_reason_quotes_the_files_own_numbers(real_result, shared):
    first = real_result.leads.filter(criterion="opioid").collect().row(0, named=True)
    own = planting.real_totals().filter(prescriber_id=first["prescriber_id"])
    opioids = own.filter(pl.col("drug").str.contains(planting.OPIOIDS))
    assert first["reason"].startswith(f"Opioids: {opioids['claims'].sum():,} claims where a typical peer")
    assert 0 < first["at_stake"] <= opioids["cost"].sum()


def test_strong_leads_are_stable_and_marginal_ones_less_so(real_result):
    leads = real_result.leads.filter("is_lead").collect()
    assert leads["stability"].head(10).mean() > 0.9 > leads["stability"].tail(10).mean()
    assert (leads["best_rank"] < leads["worst_rank"]).mean() > 0.5


def test_excess_opioids_are_told_as_opioids_and_a_specialtys_own_drugs_are_not_foreign(real_result):
    found = real_result.evidence.filter(criterion="opioid").select("prescriber_id")
    leads = real_result.leads.filter("is_lead").collect()
    assert leads.join(found.collect(), on="prescriber_id")["reason"].str.contains("(?i)opioids: ").all()
    assert not leads.filter(specialty="Rheumatology")["reason"].str.contains("typical of").any()


def test_tripled_costs_put_two_thirds_of_the_money_at_stake(one_year, doctor):
    cost = pl.when(prescriber_id=doctor).then(pl.col("cost") * 3).otherwise("cost")
    found = lead(quick(one_year.with_columns(cost)), doctor)
    assert (found["is_lead"], found["criterion"]) == (True, "price")
    assert found["at_stake"] == pytest.approx(found["cost"] * 2 / 3, rel=0.2)


def test_ninety_day_fills_are_not_high_prices(one_year, doctor):
    longer = (pl.when(prescriber_id=doctor).then(pl.col(c) * 3).otherwise(c) for c in ("cost", "fills_30day"))
    periods = quick(one_year.with_columns(longer)).prescriber_periods.filter(prescriber_id=doctor).collect()
    assert periods["strength_price"].item() < 1


def test_treating_addiction_adds_nothing_to_the_opioid_measures(one_year, doctor):
    totals = with_row(one_year, doctor, "Buprenorphine HCl/Naloxone HCl", 3_000)
    default, counted = (
        quick(totals, count_addiction_treatment=choice)
        .prescriber_periods.filter(prescriber_id=doctor)
        .collect()
        for choice in (False, True)
    )
    assert default["strength_opioid"].item() < 1 < counted["strength_opioid"].item()
    assert default["opioid_score"].item() < counted["opioid_score"].item()


def test_treating_addiction_does_not_make_a_lead(one_year, doctor):
    found = lead(quick(with_row(one_year, doctor, "Buprenorphine HCl/Naloxone HCl", 3_000)), doctor)
    assert not found["is_lead"]
    assert "buprenorphine" not in found["reason"]


def test_a_drug_that_nobody_else_prescribes_is_named(one_year, doctor):
    found = lead(quick(with_row(one_year, doctor, "Corticotropin", 1_500)), doctor)
    assert found["is_lead"]
    assert re.search(r"1,500 claims where peers would have almost none \(corticotropin\)", found["reason"])


def test_a_change_from_the_prescribers_own_past(plan, doctor):
    result = quick(with_row(plan.totals, doctor, "Gabapentin", 3_000, period=2023))
    periods = result.prescriber_periods.filter(prescriber_id=doctor).collect()
    first, second, third = periods["strength_change"]
    assert first is None
    assert second < 1 < third


def test_a_lone_specialist_is_judged_against_similar_specialties(one_year, doctor):
    specialty = pl.when(prescriber_id=doctor).then(pl.lit("Rural Medicine")).otherwise("specialty")
    totals = with_row(one_year.with_columns(specialty=specialty), doctor, "Oxycodone HCl", 3_000)
    found = lead(quick(totals), doctor)
    assert found["gini_pattern"] == found["opioid_score"] == 0  # The published measures are blind here.
    assert (found["is_lead"], found["criterion"]) == (True, "opioid")


def test_a_prescriber_like_nobody_is_not_assessed(one_year):
    vet = pl.DataFrame(
        {"prescriber_id": "vet", "specialty": "Veterinary", "drug": "Carprofen", "claims": [900]}
    )
    found = lead(quick(pl.concat([one_year, vet], how="diagonal")), "vet")
    assert found["rank"] is found["score"] is None
    assert "too few peers" in found["reason"]


def test_four_nhs_practices_are_too_few_to_judge_but_have_their_measures(shared):
    leads = rxlens.prescribers(shared / "nhs").leads.collect()
    assert leads["reason"].str.contains("too few peers").to_list() == [True] * 4
    assert leads["gini_pattern"].is_between(0.001, 1).all()


def test_the_three_needed_columns_are_enough(one_year, tmp_path):
    result = quick(one_year.select("prescriber_id", "drug", "claims"), out=tmp_path / "out")
    leads = result.leads.collect()
    assert leads["is_lead"].any()
    assert leads["gini_cost"].null_count() == leads["cost"].null_count() == len(leads)
    assert any(line.startswith("Not checked: prices") for line in result.findings)


@pytest.mark.parametrize("method", ["default", "paper"])
@pytest.mark.parametrize("ids", [["1", "1"], ["1", "2"]])
def test_two_rows_give_a_result(tmp_path, method, ids):
    totals = pl.DataFrame({"prescriber_id": ids, "drug": ["a", "b"], "claims": [1, 40], "cost": [None, 0]})
    result = rxlens.prescribers(totals, method=method, search_groups=True, out=tmp_path / "out")
    assert result.leads.collect()["prescriber_id"].sort().to_list() == sorted(set(ids))


def test_row_order_and_threads_change_nothing(plan):
    shuffled = (table.sample(fraction=1, shuffle=True, seed=0) for table in (plan.prescribers, plan.totals))
    one = quick(plan.totals, plan.prescribers, reruns=1, threads=1)
    other = quick(*shuffled, reruns=1, threads=3)
    for name, table in one.tables.items():
        assert_frame_equal(table.collect(), other.tables[name].collect(), check_exact=True)


def test_an_outlier_among_the_peers_is_drawn_in_and_a_blank_is_ignored():
    values = np.array([[0.1], [0.2], [np.nan]] * 10 + [[9.0]])
    everyone = Neighbours(np.arange(31)[None], np.full((1, 31), 1 / 31))
    known = values[~np.isnan(values)]
    drawn = known
    for _ in range(2):
        drawn = np.minimum(known, drawn.mean() + 2 * drawn.std())
    np.testing.assert_allclose(np.ravel(usual_values(values, everyone)), [drawn.mean(), drawn.var()])
