from dataclasses import replace
from itertools import combinations, permutations

import numpy as np
import pytest
from helpers import corpus_of, drawn_counts

from rxlens import InputError
from rxlens.kernels import Workers
from rxlens.topics import Factor, fit, search, selection


def factor(values):
    levels, codes = np.unique(values, return_inverse=True)
    return Factor(codes.astype(np.int32), tuple(map(str, levels)))


@pytest.fixture(scope="module")
def corpus():
    counts, _ = drawn_counts(1, documents=600)
    rng = np.random.default_rng(1)
    year = factor(rng.choice(["2020", "2021"], 600))
    prevalence = {"kind": factor(rng.choice(list("abc"), 600)), "risk": rng.random(600), "year": year}
    return corpus_of(counts, prevalence=prevalence, content=year)


@pytest.fixture(scope="module")
def model(corpus):
    with Workers(2) as workers:
        return fit(corpus, 4, workers).model


@pytest.mark.parametrize("start", ["spectral", "lda", "random"])
def test_every_start_recovers_the_topics(start, workers):
    counts, truth = drawn_counts(0)
    found = fit(corpus_of(counts), 4, workers, start=start)
    distance = min(np.abs(found.model.beta[0][:, order] - truth).sum() for order in permutations(range(4)))
    assert found.converged
    assert distance / (2 * 4) < 0.06


def test_a_content_covariate_shows_a_word_that_falls_in_one_level(workers):
    counts, truth = drawn_counts(2, documents=300)
    word, later = truth[:, 0].argmax(), np.arange(300) >= 150
    counts[later, word] //= 3
    beta = fit(corpus_of(counts, content=factor(later)), 4, workers).model.beta
    before, after = beta[:, word, beta[0, word].argmax()]
    assert before == pytest.approx(truth[word, 0], rel=0.15)
    assert after == pytest.approx(before / 3 / (1 - before * 2 / 3), rel=0.15)


def test_the_thread_count_changes_no_bit(corpus, model):
    with Workers(1) as one, Workers(3) as three:
        again = fit(corpus, 4, one).model
        assert np.array_equal(again.beta, model.beta)
        assert np.array_equal(again.theta(corpus, one), model.theta(corpus, three))


def test_a_document_scores_the_same_alone_as_among_others(corpus, model, workers):
    assert np.array_equal(
        model.theta(corpus.take(np.array([7])), workers)[0], model.theta(corpus, workers)[7]
    )


def test_unseen_words_levels_and_covariates_are_named(corpus, model, workers):
    new = replace(
        corpus,
        vocabulary=("never seen", *corpus.vocabulary[1:]),
        prevalence={"kind": factor(["a"] * 590 + ["z"] * 10)},
        content=factor(["2030"] * 600),
    )
    _, unseen = model.align(new)
    assert (unseen.words, unseen.levels) == (1, {"2030": "2021"})
    assert unseen.covariates == {"kind": 10, "risk": 600, "year": 600}
    np.testing.assert_allclose(model.theta(new, workers).sum(axis=1), 1)


def test_a_constant_covariate_drops_out(corpus, workers):
    constant = replace(corpus, prevalence={"kind": factor(["a"] * 600), "risk": np.ones(600)})
    assert fit(constant, 3, workers, most_iterations=2).model.terms == ()


def test_a_covariate_with_a_different_value_in_every_row_is_refused(corpus, workers):
    with pytest.raises(InputError, match='"kind" has a different value in every row'):
        fit(replace(corpus, prevalence={"kind": factor(np.arange(600))}), 4, workers)


def test_the_search_prefers_the_true_number_to_fewer(workers):
    two, four = search(corpus_of(drawn_counts(3, documents=400)[0]), [2, 4], workers)
    assert four.held_out_cells > two.held_out_cells
    assert four.held_out_counts > two.held_out_counts


@pytest.mark.parametrize("hold_out", [selection.hold_out_cells, selection.hold_out_counts])
def test_a_split_loses_no_count_and_empties_no_document(corpus, hold_out):
    split = hold_out(corpus, np.arange(600) < 300, np.random.default_rng(0))
    assert np.array_equal(split.train.word_totals + split.test.word_totals, corpus.word_totals)
    assert split.train.lengths.min() > 0
    assert split.test.lengths[:300].sum() > 0 == split.test.lengths[300:].sum()


def test_coherence_and_exclusivity_follow_their_definitions(workers):
    counts, _ = drawn_counts(4)
    corpus = corpus_of(counts[:, counts.sum(axis=0) > 0])
    model = fit(corpus, 4, workers).model
    beta, holds = model.beta[0], counts[:, counts.sum(axis=0) > 0] > 0
    top, own = np.argsort(-beta[:, 0])[:10], beta[:, 0] / beta.sum(axis=1)
    coherence = sum(
        np.log(((holds[:, a] & holds[:, b]).sum() + 0.01) / (holds[:, a].sum() + 0.01))
        for a, b in combinations(top, 2)
    )
    exclusivity = sum(
        1 / (0.7 / np.mean(own <= own[v]) + 0.3 / np.mean(beta[:, 0] <= beta[v, 0])) for v in top
    )
    assert selection.coherence(model, corpus)[0] == pytest.approx(coherence)
    assert selection.exclusivity(model, corpus)[0] == pytest.approx(exclusivity)
