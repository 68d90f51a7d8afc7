"""A fitted model: it scores documents, old or new, and is stored as plain arrays."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from rxlens.kernels import Floats, Integers, Workers, blocks_by_work
from rxlens.kernels.lanes import padded
from rxlens.topics.corpus import Corpus, Factor
from rxlens.topics.design import Term, design_of, with_averages
from rxlens.topics.expectation import BlockSolver, Prior

# Solving a document costs about as much as this many more cells.
DOCUMENT_OVERHEAD = 40


def document_blocks(corpus: Corpus, most: int) -> list[slice]:
    return blocks_by_work(corpus.lengths + DOCUMENT_OVERHEAD, least=7_000, most=most)


def pad(array: Floats, topics: int) -> Floats:
    """`array` with zeros added to its last axis, up to the kernels' width."""
    wide = np.zeros((*array.shape[:-1], padded(topics)))
    wide[..., : array.shape[-1]] = array
    return wide


@dataclass(frozen=True)
class Unseen:
    """What a corpus holds that the model never met."""

    words: int  # Left out.
    word_count_share: float
    levels: Mapping[str, str]  # Each new content level, and the known one that stands in for it.
    covariates: Mapping[str, int]  # Documents that were given the covariate's average effect.


@dataclass(frozen=True)
class TopicModel:
    vocabulary: tuple[str, ...]
    levels: tuple[str, ...]  # Of the content covariate; empty without one.
    terms: tuple[Term, ...]
    beta: Floats  # [level, word, topic]
    gamma: Floats  # [design column, topic − 1]
    sigma: Floats

    @property
    def topics(self) -> int:
        return int(self.beta.shape[2])

    def align(self, corpus: Corpus) -> tuple[Corpus, Unseen]:
        """`corpus` in the model's own words and content levels."""
        word_of = self._word_codes(corpus.vocabulary)
        level_of = self._level_codes(corpus)
        aligned = corpus
        if corpus.vocabulary != self.vocabulary:
            known = corpus.keep_cells(word_of[corpus.words] >= 0)
            aligned = replace(known, words=word_of[known.words], vocabulary=self.vocabulary)
        content = Factor(level_of[corpus.levels], self.levels) if self.levels else None
        given = corpus.content.levels if corpus.content and self.levels else ()
        unseen = Unseen(
            words=int((word_of < 0).sum()),
            word_count_share=float(1 - aligned.counts.sum() / corpus.counts.sum()),
            levels={
                level: self.levels[code]
                for level, code in zip(given, level_of, strict=False)
                if level != self.levels[code]
            },
            covariates=design_of(self.terms, corpus.prevalence, len(corpus))[1],
        )
        return replace(aligned, content=content), unseen

    def beta_for(self, corpus: Corpus) -> Floats:
        """β in the levels and words of `corpus`. A word that the model never met has zeros."""
        level_of = self._level_codes(corpus)
        beta = self.beta if np.array_equal(level_of, np.arange(len(self.beta))) else self.beta[level_of]
        if corpus.vocabulary == self.vocabulary:
            return beta
        word_of = self._word_codes(corpus.vocabulary)
        return beta[:, word_of] * (word_of >= 0)[:, None]

    def theta(
        self, corpus: Corpus, workers: Workers, advance: Callable[[float], None] = lambda _: None
    ) -> Floats:
        """Each document's topic shares. A document with no known word gets its prior's."""
        corpus, _ = self.align(corpus)
        design, _ = design_of(self.terms, corpus.prevalence, len(corpus))
        gamma = pad(with_averages(self.terms, self.gamma), self.topics)
        beta = pad(self.beta, self.topics)
        prior = Prior.of(self.sigma, padded(self.topics))
        theta = np.empty((len(corpus), self.topics))

        def score(block: slice) -> None:
            mu = design.times(block, gamma)
            found, ratios = np.zeros_like(mu), np.empty(corpus.lengths[block].sum())
            BlockSolver(corpus, block, found, ratios).solve(beta, prior, mu, mu.copy())
            theta[block] = found[:, : self.topics]
            advance(len(mu))

        workers.map(score, document_blocks(corpus, most=1_000))
        return theta

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {word: code for code, word in enumerate(self.vocabulary)}

    def _word_codes(self, words: tuple[str, ...]) -> Integers:
        return np.array([self._positions.get(word, -1) for word in words], np.int32)

    def _level_codes(self, corpus: Corpus) -> Integers:
        """The last known level that does not sort after each given one, or else the first."""
        last = max(len(self.levels) - 1, 0)
        if not corpus.content or not self.levels:
            return np.full(corpus.level_count, last, np.int32)
        order = np.argsort(self.levels)
        before = np.searchsorted(np.array(self.levels)[order], corpus.content.levels, "right") - 1
        return order[np.maximum(before, 0)].astype(np.int32)

    def to_parts(self) -> tuple[dict[str, Any], dict[str, Floats]]:
        """The labels, fit for JSON, and the arrays."""
        labels = {
            "vocabulary": self.vocabulary,
            "levels": self.levels,
            "terms": [asdict(term) for term in self.terms],
        }
        return labels, {"beta": self.beta, "gamma": self.gamma, "sigma": self.sigma}

    @classmethod
    def from_parts(cls, labels: Mapping[str, Any], arrays: Mapping[str, Floats]) -> "TopicModel":
        """Raises ValueError unless the parts agree: kernels trust the shapes."""
        terms = tuple(Term(t["name"], tuple(t["levels"]), tuple(t["means"])) for t in labels["terms"])
        beta, gamma, sigma = (np.asarray(arrays[n], float) for n in ("beta", "gamma", "sigma"))
        model = cls(tuple(labels["vocabulary"]), tuple(labels["levels"]), terms, beta, gamma, sigma)
        free = len(sigma)
        columns = 1 + sum(len(term.means) for term in terms)
        if (
            beta.shape != (max(len(model.levels), 1), len(model.vocabulary), free + 1)
            or gamma.shape != (columns, free)
            or sigma.shape != (free, free)
            or any(len(term.means) != max(len(term.levels) - 1, 1) for term in terms)
        ):
            raise ValueError("The model's arrays do not match its labels.")
        return model
