"""Each kernel against the formula that it implements, written plainly."""

import numpy as np
import pytest
from helpers import corpus_of, drawn_counts
from hypothesis import given, settings
from hypothesis import strategies as st

from rxlens.kernels import Workers, blocks_by_work
from rxlens.kernels.lanes import padded
from rxlens.topics import lasso, spectral
from rxlens.topics.expectation import BlockSolver, Prior
from rxlens.topics.model import pad
from rxlens.topics.tiles import factor_inverse

seeds = st.integers(0, 2**32 - 1)


@given(st.integers(1, 40), seeds)
def test_elimination_gives_the_inverse_and_the_determinant(size, seed):
    root = np.random.default_rng(seed).normal(size=(size + 2, size))
    matrix, width = root.T @ root + np.eye(size), padded(size + 1)
    system = np.hstack([np.zeros((width, width)), np.eye(width)])
    system[:size, :size] = np.triu(matrix)
    assert factor_inverse(system, size) == pytest.approx(np.linalg.slogdet(matrix)[1] / 2)
    inverse_factor = system[:size, width : width + size]
    np.testing.assert_allclose(inverse_factor.T @ inverse_factor, np.linalg.inv(matrix), atol=1e-10)


def test_elimination_reports_an_indefinite_matrix():
    assert np.isnan(factor_inverse(np.hstack([np.diag([1.0, -1.0] * 4), np.eye(8)]), 2))


@given(st.integers(2, 35), seeds)
def test_the_e_step_lands_on_a_minimum_and_reports_its_laplace_bound(topics, seed):
    rng = np.random.default_rng(seed)
    counts = rng.integers(0, 60, (1, 25)) + np.eye(1, 25, dtype=int)
    beta = rng.dirichlet(np.full(25, 0.5), topics).T
    root = rng.normal(size=(topics + 3, topics - 1))
    sigma, mu = root.T @ root / topics + np.eye(topics - 1), rng.normal(size=topics - 1)
    corpus, width = corpus_of(counts), padded(topics)
    eta, theta = np.zeros((2, 1, width))
    solver = BlockSolver(corpus, slice(0, 1), theta, np.empty(len(corpus.words)))
    bound, nu, totals = solver.solve(
        pad(beta[None], topics), Prior.of(sigma, width), pad(mu[None], topics), eta
    )

    c, free, precision = counts[0], topics - 1, np.linalg.inv(sigma)
    shares = np.exp(eta[0, :topics]) / np.exp(eta[0, :topics]).sum()
    phi = shares * beta / (beta @ shares)[:, None]
    surplus, gap = c.sum() * shares - c @ phi, eta[0, :free] - mu
    curvature = (phi.T * c) @ phi - c.sum() * np.outer(shares, shares) + np.diag(surplus)
    hessian = precision + curvature[:free, :free]
    f = gap @ precision @ gap / 2 - c @ np.log(beta @ shares)
    np.testing.assert_allclose(theta[0, :topics], shares)
    np.testing.assert_allclose(totals[0, :topics], c @ phi)
    np.testing.assert_allclose(precision @ gap + surplus[:free], 0, atol=2e-3)
    assert bound == pytest.approx(-f - np.linalg.slogdet(hessian @ sigma)[1] / 2, abs=0.05)
    np.testing.assert_allclose(
        np.triu(nu[:free, :free]), np.triu(np.linalg.inv(hessian)), rtol=0.05, atol=0.05
    )


@settings(max_examples=30)
@given(st.integers(2, 4), st.integers(2, 6), st.floats(0.02, 0.9), seeds)
def test_the_reduced_lasso_equals_coordinate_descent_on_the_full_design(levels, topics, fraction, seed):
    rng = np.random.default_rng(seed)
    expected = rng.uniform(5, 60, (levels, topics))
    y = rng.poisson(expected * rng.lognormal(0, 0.8, topics) * rng.lognormal(0, 0.3, (levels, 1))).astype(
        float
    )
    penalty = fraction * lasso.largest_penalty(y, expected)
    design = np.hstack(
        [np.tile(np.eye(topics), (levels, 1)), np.repeat(np.eye(levels), topics, axis=0), np.eye(y.size)]
    ).T.astype(bool)
    fitted, coefficients = expected.ravel().copy(), np.zeros(len(design))
    for _ in range(1_500):
        for j, cells in enumerate(design):
            without, observed = fitted[cells].sum() / np.exp(coefficients[j]), y.ravel()[cells].sum()
            best = np.log(np.clip(without, observed - penalty, observed + penalty) / without)
            fitted[cells] *= np.exp(best - coefficients[j])
            coefficients[j] = best

    multipliers = np.ones(topics + levels)
    for _ in range(50):  # As across EM iterations, each call starts from the last.
        lasso.solve(y, expected, penalty, multipliers, np.empty((3, topics + levels)))
    ours = np.clip(expected * np.outer(multipliers[topics:], multipliers[:topics]), y - penalty, y + penalty)
    np.testing.assert_allclose(ours.ravel(), fitted, rtol=0.02)


def test_cooccurrence_is_the_stated_sum(workers):
    counts, _ = drawn_counts(0)
    counts = counts[:, counts.sum(axis=0) > 0]
    q = sum((np.outer(c, c) - np.diag(c)) / (c.sum() * (c.sum() - 1)) for c in counts)
    ours = spectral.cooccurrence(corpus_of(counts), np.arange(counts.shape[1]), workers)
    np.testing.assert_allclose(ours, q / q.sum(axis=1, keepdims=True), atol=1e-12)


@given(seeds)
def test_anchors_are_those_of_explicit_projection(seed):
    rows = np.random.default_rng(seed).random((20, 12))
    left, chosen = rows.copy(), []
    for _ in range(6):
        chosen.append(int((left**2).sum(axis=1).argmax()))
        direction = left[chosen[-1]] / np.linalg.norm(left[chosen[-1]])
        left -= np.outer(left @ direction, direction)
    assert spectral.anchor_rows(rows, 6) == chosen


@given(st.lists(st.integers(0, 500), min_size=1, max_size=60))
def test_blocks_cover_every_item_once(work):
    blocks = blocks_by_work(np.array(work), least=100, most=7)
    assert [item for block in blocks for item in range(len(work))[block]] == list(range(len(work)))
    assert len(blocks) <= 7


def test_a_failing_task_is_raised_and_stops_the_rest():
    started = []
    with Workers(1) as workers, pytest.raises(ZeroDivisionError):
        workers.map(lambda n: (started.append(n), 1 / (n - 2)), range(100))
    assert started == [0, 1, 2]
