"""Where EM begins: the spectral start, latent Dirichlet allocation, or chance."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from rxlens.kernels import Floats, Integers, Workers, kernel
from rxlens.topics.corpus import Corpus
from rxlens.topics.spectral import spectral_beta

StartName = Literal["spectral", "lda", "random"]

VAGUE_VARIANCE = 20.0
GIBBS_SWEEPS = 50
GIBBS_BURN_IN = 25
GIBBS_DOCUMENT_PRIOR = 50.0  # Shared among the topics.
GIBBS_WORD_PRIOR = 0.01


@dataclass(frozen=True)
class Start:
    beta: Floats  # [word, topic], not normalised
    eta: Floats  # [document, topic − 1]
    sigma: Floats


def start_from(
    name: StartName, corpus: Corpus, topics: int, rng: np.random.Generator, workers: Workers
) -> Start:
    if name == "lda":
        return _lda(corpus, topics, rng)
    if name == "spectral":
        beta = spectral_beta(corpus, topics, workers)
    else:
        beta = rng.gamma(0.1, size=(len(corpus.vocabulary), topics))
    return Start(beta, np.zeros((len(corpus), topics - 1)), VAGUE_VARIANCE * np.eye(topics - 1))


def _lda(corpus: Corpus, topics: int, rng: np.random.Generator) -> Start:
    """Collapsed Gibbs sampling. As in R, a cell's whole count moves to one topic at a time."""
    cells = len(corpus.words)
    assigned = np.full(cells, -1)
    by_document = np.zeros((len(corpus), topics))
    by_word = np.zeros((len(corpus.vocabulary), topics))
    by_topic = np.full(topics, GIBBS_WORD_PRIOR * len(corpus.vocabulary))
    visits = np.zeros_like(by_document)
    for sweep in range(GIBBS_SWEEPS):
        _sweep(
            corpus.documents,
            corpus.words,
            corpus.counts,
            rng.random(cells),
            assigned,
            by_document,
            by_word,
            by_topic,
            np.empty(topics),
        )
        if sweep >= GIBBS_BURN_IN:
            visits += by_document
    log_visits = np.log(np.maximum(visits, 0.01))
    eta = log_visits[:, :-1] - log_visits[:, -1:]
    centred = eta - eta.mean(axis=0)
    # The ridge keeps Σ invertible when documents are fewer than topics.
    sigma = centred.T @ centred / max(len(corpus) - 1, 1) + 1e-3 * np.eye(topics - 1)
    return Start(np.maximum(by_word, 0) + GIBBS_WORD_PRIOR, eta, sigma)


@kernel
def _sweep(
    documents: Integers,
    words: Integers,
    counts: Floats,
    uniforms: Floats,
    assigned: Integers,
    by_document: Floats,
    by_word: Floats,
    by_topic: Floats,
    weights: Floats,
) -> None:
    topics = len(by_topic)
    document_prior = GIBBS_DOCUMENT_PRIOR / topics
    for cell in range(len(words)):
        document, word = by_document[documents[cell]], by_word[words[cell]]
        k = assigned[cell]
        if k < 0:
            k = int(uniforms[cell] * topics)
        else:
            document[k] -= counts[cell]
            word[k] -= counts[cell]
            by_topic[k] -= counts[cell]
            left = 0.0
            for j in range(topics):
                weight = (document[j] + document_prior) * (word[j] + GIBBS_WORD_PRIOR) / by_topic[j]
                weights[j] = weight
                left += weight
            left *= uniforms[cell]
            k = 0
            while k < topics - 1 and left >= weights[k]:
                left -= weights[k]
                k += 1
        assigned[cell] = k
        document[k] += counts[cell]
        word[k] += counts[cell]
        by_topic[k] += counts[cell]
