"""Choosing the number of topics: held-out likelihood, semantic coherence and exclusivity."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from rxlens.kernels import Flags, Floats, Workers
from rxlens.topics.corpus import Corpus
from rxlens.topics.fitting import fit
from rxlens.topics.model import TopicModel
from rxlens.topics.starts import StartName

HELD_OUT_DOCUMENTS = 0.1
TOP_WORDS = 10
EXCLUSIVITY_WEIGHT = 0.7
# A word that training never saw in a topic has next to no probability there. Without a floor, a few
# such cells would decide the comparison.
UNIFORM_SHARE = 1e-3


@dataclass(frozen=True)
class Split:
    """Two corpora with the same documents, whose counts add up to the whole."""

    train: Corpus
    test: Corpus


@dataclass(frozen=True)
class Candidate:
    topics: int
    held_out_cells: float
    held_out_counts: float
    coherence: float
    exclusivity: float


def search(
    corpus: Corpus,
    sizes: Sequence[int],
    workers: Workers,
    *,
    start: StartName = "spectral",
    seed: int = 0,
    advance: Callable[[float], None] = lambda _: None,
) -> list[Candidate]:
    """Fit once for each number of topics, with some documents' cells and others' counts held out."""
    rng = np.random.default_rng(seed)
    draws = rng.random(len(corpus))
    by_cell = hold_out_cells(corpus, draws < HELD_OUT_DOCUMENTS, rng)
    by_count = hold_out_counts(by_cell.train, draws > 1 - HELD_OUT_DOCUMENTS, rng)
    candidates = []
    for topics in sizes:
        model = fit(by_count.train, topics, workers, start=start, seed=seed).model
        theta = model.theta(by_count.train, workers)
        candidates.append(
            Candidate(
                topics,
                held_out_likelihood(model.beta, theta, by_cell.test, UNIFORM_SHARE),
                held_out_likelihood(model.beta, theta, by_count.test),
                float(coherence(model, corpus).mean()),
                float(exclusivity(model, corpus).mean()),
            )
        )
        advance(1)
    return candidates


def hold_out_counts(corpus: Corpus, documents: Flags, rng: np.random.Generator) -> Split:
    """Move half of each count, as R does. This leaks: the word nearly always stays in training."""
    chance = 0.5 * documents[corpus.documents]
    return _split(corpus, rng.binomial(corpus.counts.astype(np.int64), chance).astype(float))


def hold_out_cells(corpus: Corpus, documents: Flags, rng: np.random.Generator) -> Split:
    """Move half of the cells whole, so the model must foresee words that it was not shown."""
    moved = documents[corpus.documents] & (rng.random(len(corpus.words)) < 0.5)
    return _split(corpus, corpus.counts * moved)


def _split(corpus: Corpus, moved: Floats) -> Split:
    """Leave in training every document and word that would otherwise vanish from it."""
    left = corpus.counts - moved
    moved = moved * (corpus.document_sums(left) > 0)[corpus.documents]
    moved = moved * (corpus.word_sums(left) > 0)[corpus.words]
    train, test = (
        replace(corpus, counts=counts).keep_cells(counts > 0) for counts in (corpus.counts - moved, moved)
    )
    return Split(train, test)


def held_out_likelihood(beta: Floats, theta: Floats, test: Corpus, uniform: float = 0.0) -> float:
    """Mean log probability of a held-out count, averaged within and then over documents."""
    if not len(test.words):
        return float("nan")
    topic_words = beta[test.levels[test.documents], test.words]
    probability = np.einsum("ck,ck->c", theta[test.documents], topic_words)
    probability = (1 - uniform) * probability + uniform / len(test.vocabulary)
    tested = test.lengths > 0
    log_likelihood = test.document_sums(test.counts * np.log(probability))
    return float(np.mean(log_likelihood[tested] / test.document_sums(test.counts)[tested]))


def coherence(model: TopicModel, corpus: Corpus) -> Floats:
    """How often each topic's top words share a document (Mimno et al. 2011)."""
    scores = np.zeros(model.topics)
    for share, beta, documents in _by_level(model, corpus):
        for topic, top in enumerate(_top_words(beta).T):
            rank = np.full(len(beta), -1)
            rank[top] = np.arange(len(top))
            hit = rank[documents.words] >= 0
            holds = np.zeros((len(documents), len(top)))
            holds[documents.documents[hit], rank[documents.words[hit]]] = 1
            together = holds.T @ holds + 0.01
            scores[topic] += share * np.triu(np.log(together / np.diag(together)[:, None])).sum()
    return scores


def exclusivity(model: TopicModel, corpus: Corpus) -> Floats:
    """How far each topic's top words are its own (FREX; Bischof and Airoldi 2012)."""
    scores = np.zeros(model.topics)
    for share, beta, _ in _by_level(model, corpus):
        own = _ranks(beta / beta.sum(axis=1, keepdims=True))
        frex = 1 / (EXCLUSIVITY_WEIGHT / own + (1 - EXCLUSIVITY_WEIGHT) / _ranks(beta))
        scores += share * np.take_along_axis(frex, _top_words(beta), axis=0).sum(axis=0)
    return scores


def _by_level(model: TopicModel, corpus: Corpus) -> Iterator[tuple[float, Floats, Corpus]]:
    for level, beta in enumerate(model.beta):
        documents = np.flatnonzero(corpus.levels == level)
        yield len(documents) / len(corpus), beta, corpus.take(documents)


def _top_words(beta: Floats) -> np.ndarray:
    return np.argsort(-beta, axis=0, kind="stable")[:TOP_WORDS]


def _ranks(values: Floats) -> Floats:
    """Each value's rank in its column, as a fraction."""
    return (values.argsort(axis=0, kind="stable").argsort(axis=0) + 1) / len(values)
