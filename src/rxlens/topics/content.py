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
        # A word with fewer documents than there are levels cannot show how they differ.
        self._is_rare = (frequency < levels) & (levels > 1)
        lasso_work = np.where(self._is_rare, levels, 10 * levels * topics) if levels > 1 else 0
        self.blocks = blocks_by_work(frequency + lasso_work, least=4_000, most=16)

    def expected_counts(
        self, words: Integers, beta: Floats, theta: Floats, ratios: Floats, *, pooled: bool = False
    ) -> Floats:
        """Y as [word, level, topic]. If `pooled`, there is one level for them all."""
        counts = np.zeros((len(words), 1 if pooled else len(beta), beta.shape[2]))
        _gather(words, self._starts, self._cells, self._documents, self._levels, beta, theta, ratios, counts)
        return np.ascontiguousarray(counts[:, :, : self._topics])

    def smooth(self, words: Integers, counts: Floats, topic_totals: Floats, *, choose: bool) -> None:
        """Replace Y by the lasso's fitted means. With `choose`, select each word's penalty anew."""
        totals = np.ascontiguousarray(topic_totals[:, : self._topics])
        fractions, multipliers = self._fractions[words], self._multipliers[words]
        scratch = np.empty_like(totals), np.empty((3, multipliers.shape[1]))
        _smooth(counts, totals, self._shares[words], choose, fractions, multipliers, *scratch)
        self._fractions[words], self._multipliers[words] = fractions, multipliers

    def update(
        self, block: slice, beta: Floats, theta: Floats, ratios: Floats, topic_totals: Floats, iteration: int
    ) -> Floats:
        """Overwrite the block's part of `beta`, not yet normalised. Returns its sums over words."""
        words, is_rare = np.arange(block.start, block.stop), self._is_rare[block]
        common, rare = words[~is_rare], words[is_rare]
        totals = topic_totals[:, : self._topics] + LEAST_EXPECTED_COUNT
        counts = self.expected_counts(common, beta, theta, ratios)
        if len(beta) > 1:
            self.smooth(common, counts, topic_totals, choose=iteration < OPENING_ITERATIONS)
        counts += LEAST_EXPECTED_COUNT
        if iteration >= OPENING_ITERATIONS:
            step = counts / (beta[:, common, : self._topics].transpose(1, 0, 2) * totals)
            counts *= step.clip(1 / LARGEST_RATIO, LARGEST_RATIO) ** OVERSHOOT
        beta[:, common, : self._topics] = counts.transpose(1, 0, 2)
        if not len(rare):
            return counts.sum(axis=0)
        pooled = self.expected_counts(rare, beta, theta, ratios, pooled=True)[:, 0] + LEAST_EXPECTED_COUNT
        of_level = totals / totals.sum(axis=0)
        _share_out(rare, pooled, of_level, beta)
        return counts.sum(axis=0) + pooled.sum(axis=0) * of_level


@kernel
def _share_out(words: Integers, pooled: Floats, of_level: Floats, beta: Floats) -> None:
    for a in range(len(of_level)):
        for row in range(len(words)):
            for k in range(pooled.shape[1]):
                beta[a, words[row], k] = pooled[row, k] * of_level[a, k]


@kernel
def _gather(
    words: Integers,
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
        word = words[row]
        for i in range(starts[word], starts[word + 1]):
            d = documents[i]
            a, ratio = levels[d], splat(ratios[cells[i]])
            place = min(a, counts.shape[1] - 1)
            for j in range(0, width, WIDTH):
                more = ratio * load(theta, (d, j)) * load(beta, (a, word, j))
                store(counts, (row, place, j), load(counts, (row, place, j)) + more)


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
