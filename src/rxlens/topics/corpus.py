"""Documents as sparse word counts, with their covariates."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from rxlens.kernels import Flags, Floats, Integers, kernel, sum_by


@dataclass(frozen=True)
class Factor:
    """A categorical covariate: document d has the level `levels[codes[d]]`."""

    codes: Integers
    levels: tuple[str, ...]

    def __getitem__(self, documents: Integers) -> "Factor":
        return Factor(self.codes[documents], self.levels)


@dataclass(frozen=True)
class Corpus:
    """A cell is one word of one document. Document d owns cells `starts[d]` to `starts[d + 1]`."""

    starts: Integers  # int64
    words: Integers  # int32
    counts: Floats  # float64
    vocabulary: tuple[str, ...]
    prevalence: Mapping[str, Factor | Floats] = field(default_factory=dict)
    content: Factor | None = None

    def __len__(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def lengths(self) -> Integers:
        """Cells in each document."""
        return np.diff(self.starts)

    @cached_property
    def documents(self) -> Integers:
        """The document of each cell."""
        return np.repeat(np.arange(len(self), dtype=np.int32), self.lengths)

    @cached_property
    def levels(self) -> Integers:
        """The content level of each document."""
        return self.content.codes if self.content else np.zeros(len(self), np.int32)

    @cached_property
    def word_totals(self) -> Floats:
        return self.word_sums(self.counts)

    @property
    def level_count(self) -> int:
        return len(self.content.levels) if self.content else 1

    def document_sums(self, per_cell: Floats) -> Floats:
        return sum_by(self.documents, per_cell, len(self))

    def word_frequencies(self) -> Integers:
        """The number of documents that hold each word."""
        return np.bincount(self.words, minlength=len(self.vocabulary))

    def word_sums(self, per_cell: Floats) -> Floats:
        return sum_by(self.words, per_cell, len(self.vocabulary))

    def project(self, documents: Integers, per_cell: Floats, by_word: Floats) -> Floats:
        """Σ per_cell × by_word[level, word] for each document. One level serves all documents."""
        levels = self.levels[documents] * (len(by_word) > 1)
        sums = np.zeros((len(documents), by_word.shape[2]))
        _project(self.starts, self.words, documents, levels, per_cell, by_word, sums)
        return sums

    def cells_of(self, documents: Integers) -> Integers:
        lengths = self.lengths[documents]
        shift = self.starts[documents] - (np.cumsum(lengths) - lengths)
        return np.repeat(shift, lengths) + np.arange(lengths.sum())

    def take(self, documents: Integers) -> Self:
        cells = self.cells_of(documents)
        return replace(
            self,
            starts=np.concatenate([[0], np.cumsum(self.lengths[documents])]),
            words=self.words[cells],
            counts=self.counts[cells],
            prevalence={name: values[documents] for name, values in self.prevalence.items()},
            content=self.content[documents] if self.content else None,
        )

    def keep_cells(self, kept: Flags) -> Self:
        """The same documents, some perhaps empty, with only the cells that are marked."""
        before = np.concatenate([[0], np.cumsum(kept)])
        return replace(self, starts=before[self.starts], words=self.words[kept], counts=self.counts[kept])


@kernel
def _project(
    starts: Integers,
    words: Integers,
    documents: Integers,
    levels: Integers,
    per_cell: Floats,
    by_word: Floats,
    sums: Floats,
) -> None:
    for row in range(len(documents)):
        for cell in range(starts[documents[row]], starts[documents[row] + 1]):
            weight, values = per_cell[cell], by_word[levels[row], words[cell]]
            for column in range(len(values)):
                sums[row, column] += weight * values[column]
