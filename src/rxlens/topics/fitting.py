"""Variational EM: the E-step, then Γ, Σ and β, until the bound stops rising."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from rxlens.errors import InputError
from rxlens.kernels import Floats, Workers
from rxlens.kernels.lanes import padded
from rxlens.topics.content import Content
from rxlens.topics.corpus import Corpus
from rxlens.topics.design import Design, design_of, terms_of
from rxlens.topics.expectation import BlockSolver, Prior
from rxlens.topics.model import TopicModel, document_blocks, pad
from rxlens.topics.prevalence import Regression
from rxlens.topics.starts import Start, StartName, start_from

MOST_BETA_ENTRIES = 50_000_000
# The bound can fall for a step and rise again, so its gain is averaged over several.
WINDOW = 3


@dataclass(frozen=True)
class Fit:
    model: TopicModel
    bounds: tuple[float, ...]  # One for each iteration.
    converged: bool


def fit(
    corpus: Corpus,
    topics: int,
    workers: Workers,
    *,
    start: StartName = "spectral",
    seed: int | tuple[int, ...] = 0,
    tolerance: float = 1e-5,
    most_iterations: int = 500,
    advance: Callable[[float], None] = lambda _: None,
) -> Fit:
    """Stop when the bound's mean gain per iteration is under `tolerance` of its size."""
    _check_size(corpus, topics)
    terms = terms_of(corpus)
    design, _ = design_of(terms, corpus.prevalence, len(corpus))
    rng = np.random.default_rng(seed)
    state = State(corpus, design, start_from(start, corpus, topics, rng, workers), workers)

    bounds: list[float] = []
    converged = False
    while len(bounds) < most_iterations and not converged:
        sums = state.expect()
        state.maximise(sums, iteration=len(bounds))
        bounds.append(sums.bound)
        if len(bounds) > 2 * WINDOW:
            gain = max(bounds[-WINDOW:]) - max(bounds[-2 * WINDOW : -WINDOW])
            converged = gain < WINDOW * tolerance * abs(sums.bound)
        advance(1)

    model = TopicModel(
        corpus.vocabulary,
        corpus.content.levels if corpus.content else (),
        terms,
        np.ascontiguousarray(state.beta[:, :, :topics]),
        np.ascontiguousarray(state.gamma[:, : topics - 1]),
        state.sigma,
    )
    return Fit(model, tuple(bounds), converged)


def _check_size(corpus: Corpus, topics: int) -> None:
    words = len(corpus.vocabulary)
    if not 2 <= topics <= words:
        raise InputError(f"A model of {words:,} words can have 2 to {words:,} topics, not {topics}.")
    if corpus.level_count * words * topics > MOST_BETA_ENTRIES:
        raise InputError(
            f"The model would hold {corpus.level_count:,} × {words:,} × {topics} probabilities, "
            f"and the limit is {MOST_BETA_ENTRIES:,}. Ask for a smaller one."
        )


@dataclass(frozen=True)
class Sums:
    """Sums over documents, merged block by block in a fixed order."""

    bound: float
    nu: Floats
    topic_totals: Floats
    cross: Floats  # X'η
    square: Floats  # η'η

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(*(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True)))


class State:
    """The parameters between iterations, padded to the kernels' width."""

    def __init__(self, corpus: Corpus, design: Design, start: Start, workers: Workers) -> None:
        self._design, self._workers = design, workers
        self._topics = topics = start.beta.shape[1]
        self._regression = Regression(design.gram())
        self._content = Content(corpus, topics)
        self._ratios = np.empty(len(corpus.words))

        weights = start.beta + 1e-12
        self.beta = np.tile(pad(weights / weights.sum(axis=0), topics), (corpus.level_count, 1, 1))
        self.eta = pad(start.eta, topics)
        self.theta = np.zeros_like(self.eta)
        self.gamma = np.zeros((design.width, padded(topics)))
        self.gamma[0] = self.eta.mean(axis=0)
        self.sigma = start.sigma
        self.prior = Prior.of(self.sigma, padded(topics))
        self._solvers = [
            BlockSolver(
                corpus,
                block,
                self.theta[block],
                self._ratios[corpus.starts[block.start] : corpus.starts[block.stop]],
            )
            for block in document_blocks(corpus, most=32)
        ]

    def expect(self) -> Sums:
        first, *rest = self._workers.map(self._expect_block, self._solvers)
        return sum(rest, first)

    def _expect_block(self, solver: BlockSolver) -> Sums:
        block, eta = solver.block, self.eta[solver.block]
        found = solver.solve(self.beta, self.prior, self._design.times(block, self.gamma), eta)
        return Sums(*found, *self._design.moments(block, eta))

    def maximise(self, sums: Sums, iteration: int) -> None:
        update_words = partial(
            self._content.update,
            beta=self.beta,
            theta=self.theta,
            ratios=self._ratios,
            topic_totals=sums.topic_totals,
            iteration=iteration,
        )
        # Γ and Σ do not depend on β, so they share the threads with its blocks.
        tasks = [partial(self._update_prevalence, sums)]
        tasks += [partial(update_words, block) for block in self._content.blocks]
        _, *word_sums = self._workers.map(lambda task: task(), tasks)
        self.beta *= pad(1 / np.sum(word_sums, axis=0), self._topics)[:, None, :]

    def _update_prevalence(self, sums: Sums) -> Floats:
        free = self._topics - 1
        cross, square = sums.cross[:, :free], sums.square[:free, :free]
        gamma = self._regression.gamma(cross, square)
        self.sigma = self._regression.sigma(gamma, cross, square, sums.nu[:free, :free])
        self.gamma[:, :free] = gamma
        self.prior = Prior.of(self.sigma, padded(self._topics))
        return gamma
