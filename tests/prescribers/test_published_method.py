"""Eq. 1 to 4 and the frontiers, against hand calculation and a slow twin."""

from collections import defaultdict
from statistics import mean, stdev

import numpy as np
import polars as pl
import pytest
from helpers import quick
from hypothesis import given
from hypothesis import strategies as st

import rxlens
from rxlens.analyses.prescribers import frontiers
from rxlens.analyses.prescribers.concentration import concentration_curve, gini
from rxlens.analyses.prescribers.ranking import Ranker
from rxlens.analyses.prescribers.settings import PrescriberSettings

OPIOIDS = (
    "Hydrocodone",
    "Tramadol",
    "Oxycodone",
    "Morphine",
    "Fentanyl",
    "Hydromorphone",
    "Methadone",
    "Codeine",
)


def gini_by_pairs(p, q):
    """The same area without any ordering: half the mean absolute difference."""
    return sum(abs(p[i] * q[j] - p[j] * q[i]) for i in range(len(p)) for j in range(i))


def test_eq_1_by_hand():
    # Ratios 2.5, 1 and 0.4, so the curve passes (0.5, 0.2) and (0.8, 0.5):
    # 1 − (0.5 × 0.2 + 0.3 × 0.7 + 0.2 × 1.5) = 0.39.
    shares, benchmark = np.array([0.5, 0.3, 0.2]), np.array([0.2, 0.3, 0.5])
    np.testing.assert_allclose(concentration_curve(shares, benchmark), [[0, 0.5, 0.8, 1], [0, 0.2, 0.5, 1]])
    assert gini(shares, benchmark) == pytest.approx(0.39)


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9)), max_size=12))
def test_eq_1_equals_the_mean_difference_even_with_zeros_and_ties(pairs):
    p, q = np.array([*pairs, (1, 1)], float).T
    assert gini(p / p.sum(), q / q.sum()) == pytest.approx(gini_by_pairs(p / p.sum(), q / q.sum()), abs=1e-9)


@pytest.fixture(scope="module")
def twin(plan, plan_result):
    """Each prescriber's measures by period, from the raw rows and the published `mix` and `groups`."""
    theta, beta, spent, specialty = defaultdict(list), defaultdict(list), defaultdict(dict), {}
    for who, period, share in (
        plan_result.mix.collect().select("prescriber_id", "period", "share").iter_rows()
    ):
        theta[who, period].append(share)
    for period, drug, probability in plan_result.groups.collect().sort("group").drop("group").iter_rows():
        beta[period, drug].append(probability)
    for row in plan.totals.iter_rows(named=True):
        key = row["prescriber_id"], str(row["period"])
        spent[key][row["drug"]] = spent[key].get(row["drug"], 0) + row["cost"]
        specialty[key] = row["specialty"], key[1]
    costs = {key: sum(cost * np.array(beta[key[1], d]) for d, cost in spent[key].items()) for key in spent}
    costs = {key: vector / vector.sum() for key, vector in costs.items()}

    measures = defaultdict(lambda: defaultdict(dict))
    for (who, period), own in theta.items():
        peers = [key for key in theta if specialty[key] == specialty[who, period]]
        q, psi = (np.mean([vectors[key] for key in peers], axis=0) for vectors in (theta, costs))
        measures[who]["gini_pattern"][period] = gini_by_pairs(own, q)
        measures[who]["gini_cost"][period] = gini_by_pairs(costs[who, period], psi)
        measures[who]["opioid_score"][period] = sum(
            probabilities[k] * max(0, own[k] - q[k])
            for (when, drug), probabilities in beta.items()
            if when == period and any(name in drug for name in OPIOIDS)
            for k in range(len(own))
        )
    return measures


@pytest.mark.parametrize(
    ("settings", "weights"),
    [
        ({}, {"2021": 1, "2022": 1, "2023": 1}),
        ({"decay": 0.5}, {"2021": 0.25, "2022": 0.5, "2023": 1}),
        ({"time_weight": {"2021": 3, "2023": 1}}, {"2021": 3, "2022": 0, "2023": 1}),
    ],
)
def test_eq_2_to_4_with_weights_renormalised_over_the_periods_present(plan_result, twin, settings, weights):
    leads = Ranker(plan_result.prescriber_periods.collect()).leads(PrescriberSettings.gather(**settings))
    assert set(leads["periods"]) == {1, 2, 3}
    for lead in leads.iter_rows(named=True):
        for name, by_period in twin[lead["prescriber_id"]].items():
            total = sum(weights[period] for period in by_period)
            expected = sum(weights[p] * value for p, value in by_period.items()) / total if total else None
            assert lead[name] == pytest.approx(expected, abs=1e-9)


def test_the_saved_leads_hold_the_means_and_the_spreads(plan_result, twin):
    for lead in plan_result.leads.collect().iter_rows(named=True):
        values = list(twin[lead["prescriber_id"]]["gini_pattern"].values())
        assert lead["gini_pattern"] == pytest.approx(mean(values), abs=1e-9)
        assert lead["gini_pattern_spread"] == pytest.approx(
            stdev(values) if len(values) > 1 else None, abs=1e-9
        )


def test_the_papers_method_ranks_everyone_by_the_joint_frontier(real_file):
    result = rxlens.prescribers(real_file, method="paper")
    leads = result.leads.collect()
    np.testing.assert_allclose(leads["score"], leads["gini_pattern"] ** 2 + leads["gini_cost"] ** 2)
    assert leads["rank"].to_list() == list(range(1, 937))
    assert leads["score"].is_sorted(descending=True)
    assert (result.record["model"]["groups"], leads["is_lead"].sum()) == (30, 47)
    assert [(leads["joint_level"] >= level).sum() for level in (1, 2, 3)] == [234, 94, 47]


@pytest.mark.parametrize("power", [1, 2])
def test_a_frontier_line_has_its_threshold_all_along(power):
    x, y = frontiers.frontier_line(0.7, 0.2, power)
    np.testing.assert_allclose(2 * (0.8 * x**power + 0.2 * y**power), 0.7)
    np.testing.assert_allclose(frontiers.frontier_value(x, y, 0.2, power), 0.7)


def test_a_rectangle_with_an_upper_and_a_lower_tail(plan_result):
    settings = PrescriberSettings.gather(rank_by="rectangle", above="gini_cost=60", below="gini_pattern=50")
    leads = Ranker(plan_result.prescriber_periods.collect()).leads(settings)
    cost, pattern = leads["gini_cost"], leads["gini_pattern"]
    inside = (cost > np.percentile(cost, 60)) & (pattern <= np.percentile(pattern, 50))
    assert inside.any()
    assert leads["is_lead"].to_list() == leads["in_rectangle"].to_list() == inside.to_list()


def test_the_weighted_index_with_graded_thresholds(plan_result):
    weights = {"gini_pattern": 2, "gini_cost": 1, "antibiotic_score": 1}
    settings = PrescriberSettings.gather(rank_by="index", index_weight=weights, index_thresholds="0.4,0.2")
    leads = Ranker(plan_result.prescriber_periods.collect()).leads(settings)
    index = leads["gini_pattern"] / 2 + leads["gini_cost"] / 4 + leads["antibiotic_score"] / 4
    np.testing.assert_allclose(leads["score"], index)
    assert leads["index_level"].to_list() == [(value > 0.2) + (value > 0.4) for value in index]
    assert leads["is_lead"].to_list() == (index > 0.2).to_list()


def test_the_papers_filter_keeps_the_specialties_with_most_opioids_per_beneficiary(plan):
    specialties = plan.totals.select("prescriber_id", "period", "specialty").unique()
    rates = (
        specialties.join(plan.prescribers, on=["prescriber_id", "period"])
        .group_by("specialty")
        .agg(rate=pl.col("opioid_claims").sum() / pl.col("beneficiaries").sum())
    )
    leads = quick(plan.totals, plan.prescribers, opioid_specialties=4).leads.collect()
    assert set(leads["specialty"]) == set(rates.top_k(4, by="rate")["specialty"])


def test_missing_risk_scores_are_imputed_and_counted(plan):
    result = quick(plan.totals, plan.prescribers.filter(pl.col("period") != 2022))
    in_2022 = plan.totals.filter(period=2022)["prescriber_id"].n_unique()
    assert result.record["model"]["risk_scores_imputed"] == in_2022
    assert result.record["model"]["prevalence_covariates"] == ["specialty", "period", "risk_score"]
