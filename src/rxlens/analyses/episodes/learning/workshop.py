"""The loop of review: show a pair, keep the verdict, learn from it, and let the expert mend the trees."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from rxlens import progress
from rxlens.analyses.episodes.learning import assessment, fitting
from rxlens.analyses.episodes.learning.examples import (
    GUIDED,
    RANDOM,
    Examples,
    examples_of,
    labels_in,
    matched,
)
from rxlens.analyses.episodes.learning.model import KINDS, PairModel
from rxlens.analyses.episodes.learning.sampling import Sample, sample_of
from rxlens.analyses.episodes.learning.selection import Queue, doubts
from rxlens.analyses.episodes.learning.settings import ReviewSettings
from rxlens.claims.dataset import open_claims
from rxlens.engine import Engine
from rxlens.errors import InputError
from rxlens.kernels import Flags
from rxlens.labels import Decision, LabelStore
from rxlens.labels.store import COLUMNS
from rxlens.reading import Inputs
from rxlens.supply.study import NEEDS, study_of
from rxlens.trees import Node, Split
from rxlens.trees.growing import Grower
from rxlens.trees.routing import rows_at

DECISIONS_BETWEEN_GUIDES = 20


@dataclass(frozen=True)
class Lesson:
    """The trees, and the labels that they were fitted to."""

    examples: Examples
    model: PairModel
    curve: pl.DataFrame


class Workshop:
    """Any number of reviewers may use it at once."""

    def __init__(self, sample: Sample, store: LabelStore, settings: ReviewSettings) -> None:
        self.sample, self.store, self.settings = sample, store, settings
        self._names = fitting.predictors(settings)
        self._matrix = fitting.matrix_of(sample.pairs, self._names)
        self._queue, self._lock, self._lesson_lock = (
            Queue(sample.pairs, settings),
            threading.Lock(),
            threading.RLock(),
        )
        self._shown_at: dict[tuple[str, int], float] = {}
        self._lesson: Lesson | None = None
        self._guide, self._unguided = ThreadPoolExecutor(1), 0
        for (reviewer,), own in self.examples().decisions.group_by("reviewer"):
            self._queue.mark(reviewer, own["pair"].to_numpy())
        self._guiding = self._guide.submit(self._update_guide)

    @classmethod
    def open(
        cls, inputs: Inputs, labels: Path, settings: ReviewSettings, engine: Engine, work: Path
    ) -> "Workshop":
        """Tables of labels among `inputs` are taken into the store."""
        fitting.predictors(settings)
        if labels.exists():
            LabelStore(labels, create=True)  # A wrong file is refused before the reading.
        dataset = open_claims(inputs, NEEDS, settings, engine, work)
        study, account = study_of(dataset, settings, work)
        store = LabelStore(labels, create=True)
        store.take_in(labels_in(dataset.side("labels")))
        sample = sample_of(dataset, study, store.decisions(), settings.pool_fills, settings, engine)
        for line in account.intake(sample.set_aside).summary():
            progress.note(line)
        if not len(sample.pairs):
            raise InputError(
                "No two fills of one patient and class overlap, so there are no pairs to review."
            )
        return cls(sample, store, settings)

    def close(self) -> None:
        self._guide.shutdown(cancel_futures=True)

    def examples(self) -> Examples:
        return examples_of(self.store.decisions(), self.sample.pairs)

    def next_pair(self, reviewer: str) -> int | None:
        with self._lock:
            return self._queue.next_for(reviewer)

    def decided_by(self, reviewer: str) -> int:
        with self._lock:
            return self._queue.marked_by(reviewer)

    def show(self, reviewer: str, pair: int) -> None:
        self._shown_at[reviewer, pair] = time.monotonic()

    def decide(self, reviewer: str, pair: int, combine: int) -> None:
        """The decision is on disk when this returns."""
        ids = self.sample.pairs.select("patient_id", "claim_1", "claim_2").row(pair)
        seconds = round(time.monotonic() - self._shown_at.pop((reviewer, pair), time.monotonic()), 3)
        with self._lock:
            # A pair that the reviewer sought out, as from a leaf, is no random draw.
            selection = self._queue.selection_of(reviewer, pair) or GUIDED
            decision = Decision(ids[0], ids[1], ids[2], combine, reviewer, selection, seconds)
            self.store.record(decision)
            self._queue.mark(reviewer, self._pairs_named(decision))
            self._unguided += 1
            if self._unguided >= DECISIONS_BETWEEN_GUIDES and self._guiding.done():
                self._unguided, self._guiding = 0, self._guide.submit(self._update_guide)

    def undo(self, reviewer: str) -> bool:
        """Take back the reviewer's last decision, and show its pair next."""
        with self._lock:
            if (decision := self.store.undo(reviewer)) is None:
                return False
            for pair in self._pairs_named(decision)[:1]:
                self._queue.put_back(reviewer, pair, decision.selection or RANDOM)
            return True

    def _pairs_named(self, decision: Decision) -> list[int]:
        own = (
            self.sample.pairs.filter(patient_id=decision.patient_id)
            if decision.patient_id
            else self.sample.pairs
        )
        return matched(pl.DataFrame([decision], COLUMNS, orient="row"), own)["pair"].to_list()

    def _update_guide(self) -> None:
        labelled, is_same = self.examples().pairs, self.sample.pairs["same_drug"].to_numpy()
        rows, combine = labelled["pair"].to_numpy(), labelled["combine"].to_numpy()
        self._queue.doubts = doubts(self._matrix, is_same, rows, combine, self.settings.seed)

    def lesson(self, *, retrain: bool = False) -> Lesson:
        with self._lesson_lock:
            if retrain or self._lesson is None:
                examples = self.examples()
                model = fitting.fit_model(examples, self.settings, fitting.edited_trees(self.store))
                self._lesson = Lesson(examples, model, assessment.learning_curve(examples, self.settings))
            return self._lesson

    def splitters(self, kind: str, path: str) -> list[Split]:
        """Each feature's best split of a node's pairs."""
        grower, at_node = self._grower(kind, path)
        return grower.choices(at_node)

    def prune(self, kind: str, path: str) -> None:
        self._edit(kind, path, Node.as_leaf)

    def grow(self, kind: str, path: str, feature: str | None = None) -> None:
        """Split a node once, by the best feature or by this one. What was below it goes."""

        def grown(_: Node) -> Node:
            grower, at_node = self._grower(kind, path)
            if len(path) >= self.settings.max_depth or feature not in (None, *self._names):
                raise InputError("The tree cannot be split that way here. It may be at its --max-depth.")
            if not (node := grower.grow(at_node, depth=1, first_feature=feature)).children:
                raise InputError("No split of these pairs leaves enough of them on each side, and helps.")
            return node

        self._edit(kind, path, grown)

    def discard_edits(self, kind: str) -> None:
        self.store.keep_edited_tree(kind, None)
        self.lesson(retrain=True)

    def _grower(self, kind: str, path: str) -> tuple[Grower, Flags]:
        lesson = self.lesson()
        pairs = lesson.examples.of_kind(KINDS.index(kind))
        matrix, growth = (
            fitting.matrix_of(pairs, self._names),
            fitting.classifier(self.settings, len(pairs)).growth,
        )
        return Grower(matrix, pairs["combine"].to_numpy(), 2, growth), rows_at(
            lesson.model.trees[kind], path, matrix
        )

    def _edit(self, kind: str, path: str, change: Callable[[Node], Node]) -> None:
        with self._lesson_lock:
            lesson = self.lesson()
            tree = lesson.model.trees[kind]
            fitting.keep_edited_tree(self.store, kind, tree.with_node(path, change(tree.at(path))))
            model = fitting.fit_model(lesson.examples, self.settings, fitting.edited_trees(self.store))
            self._lesson = Lesson(lesson.examples, model, lesson.curve)
