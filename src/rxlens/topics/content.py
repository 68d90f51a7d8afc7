"""The M-step for β, word by word. β is stored as [level, word, topic]."""

import numpy as np

from rxlens.kernels import Floats, Integers, blocks_by_work, kernel
from rxlens.kernels.lanes import WIDTH, load, splat, store
from rxlens.topics import lasso
from rxlens.topics.corpus import Corpus

# EM multiplies, so a zero could never recover, and it would make a new document impossible.
LEAST_EXPECTED_COUNT = 1e-10
# Selecting the lasso's penalties is the dearest step, and they barely move once topics take shape.
OPENING_ITERATIONS = 2
# After those, β goes this much further than EM's step, in logs. It saves iterations.
OVERSHOOT, LARGEST_RATIO = 0.75, 4.0


class Content:
    """Keeps each word's lasso between iterations, since the last answer is nearly the next."""

    def __init__(self, corpus: Corpus, topics: int) -> None:
        words, levels = len(corpus.vocabulary), corpus.level_count
        self._topics = topics
        self._cells = np.argsort(corpus.words, kind="stable")
        self._documents = corpus.documents[self._cells]
        self._levels = corpus.levels
        frequency = corpus.word_frequencies()
        self._starts = np.concatenate([[0], np.cumsum(frequency)]).astype(np.int64)
        self._shares = corpus.word_totals / corpus.counts.sum()
        self._fractions = np.ones(words)
        self._multipliers = np.ones((words, topics + levels))
        lasso_work = 10 * levels * topics if levels > 1 else 0
        self.blocks = blocks_by_work(frequency + lasso_work, least=4_000, most=16)

    def expected_counts(self, block: slice, beta: Floats, theta: Floats, ratios: Floats) -> Floats:
        """Y as [word, level, topic], for the words of `block`."""
        counts = np.zeros((block.stop - block.start, len(beta), beta.shape[2]))
        _gather(
            block.start, self._starts, self._cells, self._documents, self._levels, beta, theta, ratios, counts
        )
        return np.ascontiguousarray(counts[:, :, : self._topics])

    def smooth(self, block: slice, counts: Floats, topic_totals: Floats, *, choose: bool) -> None:
        """Replace Y by the lasso's fitted means. With `choose`, select each word's penalty anew."""
        totals = np.ascontiguousarray(topic_totals[:, : self._topics])
        _smooth(
            counts,
            totals,
            self._shares[block],
            choose,
            self._fractions[block],
            self._multipliers[block],
            np.empty_like(totals),
            np.empty((3, self._multipliers.shape[1])),
        )

    def update(
        self, block: slice, beta: Floats, theta: Floats, ratios: Floats, topic_totals: Floats, iteration: int
    ) -> Floats:
        """Overwrite the block's part of `beta`, not yet normalised. Returns its sums over words."""
        counts = self.expected_counts(block, beta, theta, ratios)
        if len(beta) > 1:
            self.smooth(block, counts, topic_totals, choose=iteration < OPENING_ITERATIONS)
        counts += LEAST_EXPECTED_COUNT
        own = beta[:, block, : self._topics].transpose(1, 0, 2)
        if iteration >= OPENING_ITERATIONS:
            step = counts / (own * (topic_totals[:, : self._topics] + LEAST_EXPECTED_COUNT))
            counts *= step.clip(1 / LARGEST_RATIO, LARGEST_RATIO) ** OVERSHOOT
        own[:] = counts
        return counts.sum(axis=0)


@kernel
def _gather(
    first_word: int,
    starts: Integers,
    cells: Integers,
    documents: Integers,
    levels: Integers,
    beta: Floats,
    theta: Floats,
    ratios: Floats,
    counts: Floats,
) -> None:
    width = theta.shape[1]
    for row in range(len(counts)):
        word = first_word + row
        for i in range(starts[word], starts[word + 1]):
            d = documents[i]
            a, ratio = levels[d], splat(ratios[cells[i]])
            for j in range(0, width, WIDTH):
                store(counts, (row, a, j), load(counts, (row, a, j)) + ratio * load(theta, (d, j)))
        for a in range(len(beta)):
            for j in range(0, width, WIDTH):
                store(counts, (row, a, j), load(counts, (row, a, j)) * load(beta, (a, word, j)))


@kernel
def _smooth(
    counts: Floats,
    topic_totals: Floats,
    shares: Floats,
    choose: bool,
    fractions: Floats,
    multipliers: Floats,
    expected: Floats,
    scratch: Floats,
) -> None:
    levels, topics = topic_totals.shape
    for word in range(len(counts)):
        y, fitted = counts[word], multipliers[word]
        for a in range(levels):
            for k in range(topics):
                expected[a, k] = shares[word] * topic_totals[a, k]
        largest = lasso.largest_penalty(y, expected)
        if largest == 0.0:
            continue
        if choose:
            fractions[word] = lasso.best_fraction(y, expected, largest, fitted, scratch)
        penalty = fractions[word] * largest
        lasso.solve(y, expected, penalty, fitted, scratch)
        for a in range(levels):
            for k in range(topics):
                additive = expected[a, k] * fitted[k] * fitted[topics + a]
                y[a, k] = lasso.clipped(additive, y[a, k], penalty)
