"""One EM iteration against R's stm 1.3.7, from the same state."""

import numpy as np
import pytest

from rxlens.kernels import Workers
from rxlens.topics import Corpus, Factor
from rxlens.topics.content import Content
from rxlens.topics.design import Design
from rxlens.topics.fitting import State
from rxlens.topics.model import pad
from rxlens.topics.prevalence import Regression
from rxlens.topics.starts import Start

TOPICS = 8


@pytest.fixture(scope="module")
def r(shared):
    with np.load(shared / "stm_reference" / "one_iteration.npz") as arrays:
        return dict(arrays)


@pytest.fixture(scope="module")
def corpus(r):
    documents, words, counts = r["counts"].T
    starts = np.searchsorted(documents, np.arange(len(r["design"]) + 1))
    vocabulary = tuple(map(str, range(r["beta_in"].shape[2])))
    return Corpus(
        starts, words.copy(), counts.astype(float), vocabulary, {}, Factor(r["level"], ("a", "b", "c"))
    )


@pytest.fixture(scope="module")
def iteration(r, corpus):
    x = np.ascontiguousarray(r["design"])
    design = Design(np.tile(np.arange(x.shape[1]), (len(x), 1)), x, x.shape[1])
    with Workers(2) as workers:
        state = State(corpus, design, Start(r["beta_in"][0].T, r["eta_in"], r["sigma_in"]), workers)
        state.beta = pad(r["beta_in"].transpose(0, 2, 1), TOPICS)
        state.gamma = pad(np.linalg.lstsq(x, r["mu_in"])[0], TOPICS)
        sums = state.expect()
        state.maximise(sums, iteration=0)
    return state, sums


def mean_total_variation(ours, theirs):
    return np.abs(ours.transpose(0, 2, 1) - theirs).sum(axis=2).mean() / 2


def test_the_bound_agrees(r, iteration):
    assert iteration[1].bound == pytest.approx(r["bound_out"].sum(), rel=1e-5)


def test_theta_agrees(r, iteration):
    weights = np.exp(pad(r["eta_out"], TOPICS))
    differences = np.abs(iteration[0].theta - weights / weights.sum(axis=1, keepdims=True)).max(axis=1)
    assert np.median(differences) < 1e-5
    assert np.percentile(differences, 99) < 1e-3


def test_mu_and_sigma_agree_given_the_same_eta(r):
    x, eta = r["design"], r["eta_out"]
    regression = Regression(x.T @ x)
    gamma = regression.gamma(x.T @ eta, eta.T @ eta)
    assert np.abs(x @ gamma - r["mu_out"]).max() < 1e-10
    sigma = regression.sigma(gamma, x.T @ eta, eta.T @ eta, r["nu_sum_out"])
    assert np.abs(sigma - r["sigma_out"]).max() < 1e-9


def test_beta_agrees(r, iteration):
    assert mean_total_variation(iteration[0].beta, r["beta_out"]) < 0.01


def test_the_lasso_comes_closer_to_r_than_no_smoothing_does(r, corpus):
    raw = r["expected_counts_out"]
    counts = np.ascontiguousarray(raw.transpose(2, 0, 1))
    Content(corpus, TOPICS).smooth(np.arange(len(counts)), counts, raw.sum(axis=2), choose=True)
    smoothed = (counts / counts.sum(axis=0)).transpose(1, 0, 2)
    unsmoothed = (raw / raw.sum(axis=2, keepdims=True)).transpose(0, 2, 1)
    assert mean_total_variation(smoothed, r["beta_out"]) < mean_total_variation(unsmoothed, r["beta_out"]) / 2
