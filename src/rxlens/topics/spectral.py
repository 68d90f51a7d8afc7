"""The spectral start (Arora et al. 2013): anchor words, and every word as a mixture of them."""

import math

import numpy as np

from rxlens.kernels import Floats, Integers, Workers, blocks, kernel
from rxlens.topics.corpus import Corpus

# Co-occurrence is dense, so only the commonest words are its columns.
MOST_COLUMNS = 2_000
# A rare word's row is noise, and noise has a large norm. R's stm lets such words be anchors, and its
# topics predict held-out words worse for it.
FEWEST_ANCHOR_DOCUMENTS = 30
FEWEST_CANDIDATES_PER_TOPIC = 4
WORDS_IN_A_BLOCK = 128
MOST_EXCHANGES = 2_000
# EM cannot move weight to a topic that starts with none.
EVEN_SHARE = 0.01


def spectral_beta(corpus: Corpus, topics: int, workers: Workers) -> Floats:
    """β as [word, topic], not normalised."""
    words = len(corpus.vocabulary)
    frequency = corpus.word_frequencies()
    common = np.argsort(-frequency, stable=True)[:MOST_COLUMNS]
    rows = cooccurrence(corpus, common, workers)
    well_known = int((frequency >= FEWEST_ANCHOR_DOCUMENTS).sum())
    candidates = rows[common[: max(well_known, FEWEST_CANDIDATES_PER_TOPIC * topics)]]
    anchors = candidates[anchor_rows(candidates, topics)]
    gram = anchors @ anchors.T
    mixtures = np.zeros((words, topics))

    def recover(block: slice) -> None:
        _nearest_mixtures(gram, rows[block] @ anchors.T, mixtures[block])

    workers.map(recover, blocks(words, WORDS_IN_A_BLOCK))
    mixtures[~rows.any(axis=1)] = 1 / topics  # A word that is always alone points to no topic.
    mixtures += EVEN_SHARE / topics
    return mixtures * corpus.word_totals[:, None]


def cooccurrence(corpus: Corpus, columns: Integers, workers: Workers) -> Floats:
    """Q = Σ (cc' − diag c) / (N(N − 1)) in the given columns, with rows scaled to sum to 1."""
    words = len(corpus.vocabulary)
    column_of = np.full(words, -1)
    column_of[columns] = np.arange(len(columns))
    sizes = corpus.document_sums(corpus.counts)
    weights = np.divide(1, sizes * (sizes - 1), out=np.zeros(len(corpus)), where=sizes >= 2)
    rows = np.zeros((words, len(columns)))

    def count(block: slice) -> None:
        part = rows[block]
        _cooccur(block.start, corpus.starts, corpus.words, corpus.counts, weights, column_of, part)
        sums = part.sum(axis=1, keepdims=True)
        np.divide(part, sums, out=part, where=sums > 0)

    workers.map(count, blocks(words, -(-words // 8)))
    return rows


def anchor_rows(rows: Floats, count: int) -> list[int]:
    """Greedily, the row furthest from the span of those already chosen."""
    distances = np.einsum("ij,ij->i", rows, rows)
    basis = np.zeros((count, rows.shape[1]))
    chosen: list[int] = []
    for direction in basis:
        chosen.append(int(distances.argmax()))
        row = rows[chosen[-1]]
        direction[:] = row - (basis @ row) @ basis
        direction /= max(float(np.linalg.norm(direction)), 1e-12)
        distances -= (rows @ direction) ** 2
        distances[chosen[-1]] = -np.inf
    return chosen


@kernel
def _cooccur(
    first_word: int,
    starts: Integers,
    words: Integers,
    counts: Floats,
    weights: Floats,
    column_of: Integers,
    rows: Floats,
) -> None:
    for d in range(len(weights)):
        for i in range(starts[d], starts[d + 1]):
            row = words[i] - first_word
            if 0 <= row < len(rows):
                weight = weights[d] * counts[i]
                for j in range(starts[d], starts[d + 1]):
                    column = column_of[words[j]]
                    if column >= 0:
                        rows[row, column] += weight * max(counts[j] - (i == j), 0.0)


@kernel
def _nearest_mixtures(gram: Floats, targets: Floats, mixtures: Floats) -> None:
    """Minimise ½ g'Gg − g't on the simplex, moving weight between the two most unequal anchors."""
    topics = len(gram)
    for word in range(len(targets)):
        mixture, gradient = mixtures[word], targets[word]
        mixture[0] = 1.0
        for k in range(topics):
            gradient[k] = gram[0, k] - gradient[k]
        for _ in range(MOST_EXCHANGES):
            giver = taker = 0
            highest, lowest = -math.inf, math.inf
            for k in range(topics):
                if gradient[k] < lowest:
                    taker, lowest = k, gradient[k]
                if mixture[k] > 0.0 and gradient[k] > highest:
                    giver, highest = k, gradient[k]
            if highest - lowest < 1e-9:
                break
            curvature = gram[giver, giver] + gram[taker, taker] - 2.0 * gram[giver, taker]
            moved = min(mixture[giver], (highest - lowest) / max(curvature, 1e-15))
            mixture[giver] -= moved
            mixture[taker] += moved
            for k in range(topics):
                gradient[k] += moved * (gram[taker, k] - gram[giver, k])
