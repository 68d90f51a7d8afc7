"""Prevalence covariates as a design matrix, kept sparse: a factor is one entry in each row."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from rxlens.errors import InputError
from rxlens.kernels import Floats, Integers, kernel, sum_by
from rxlens.kernels.lanes import WIDTH
from rxlens.topics.corpus import Corpus, Factor
from rxlens.topics.tiles import HEIGHT, add_tile

MOST_LEVELS = 1_000
# Below this many documents, a level for each can be chance.
FEWEST_TO_JUDGE = 20


@dataclass(frozen=True)
class Term:
    """One covariate, as it was when the model was fitted."""

    name: str
    levels: tuple[str, ...]  # Empty for a number. The first level is the reference.
    means: tuple[float, ...]  # The mean of each of its columns.


@dataclass(frozen=True)
class Design:
    """Row d holds `values[d]` in the columns `columns[d]`. Column 0 is the intercept."""

    columns: Integers
    values: Floats
    width: int

    def times(self, block: slice, gamma: Floats) -> Floats:
        """XΓ for the rows of `block`."""
        product = np.zeros((block.stop - block.start, gamma.shape[1]))
        _times(self.columns[block], self.values[block], gamma, product)
        return product

    def moments(self, block: slice, eta: Floats) -> tuple[Floats, Floats]:
        """X'η and η'η over the rows of `block`."""
        cross, square = np.zeros((self.width, eta.shape[1])), np.zeros((eta.shape[1], eta.shape[1]))
        _moments(self.columns[block], self.values[block], eta, cross, square)
        return cross, square

    def gram(self) -> Floats:
        """X'X."""
        pairs = self.columns[:, :, None] * self.width + self.columns[:, None, :]
        products = self.values[:, :, None] * self.values[:, None, :]
        sums = sum_by(pairs.ravel(), products.ravel(), self.width**2)
        return sums.reshape(self.width, self.width)


def terms_of(corpus: Corpus) -> tuple[Term, ...]:
    """The covariates that vary. A constant one says nothing, so it drops out."""
    terms = []
    for name, values in corpus.prevalence.items():
        if isinstance(values, Factor):
            present, counts = np.unique(values.codes, return_counts=True)
            _check_levels(name, len(present), len(corpus))
            if len(present) > 1:
                levels = tuple(values.levels[code] for code in present)
                terms.append(Term(name, levels, tuple((counts[1:] / len(corpus)).tolist())))
        elif not np.isfinite(values).all():
            raise InputError(f'The covariate "{name}" has missing values. Fill them in first.')
        elif np.ptp(values) > 0:
            terms.append(Term(name, (), (float(values.mean()),)))
    return tuple(terms)


def _check_levels(name: str, levels: int, documents: int) -> None:
    if levels == documents >= FEWEST_TO_JUDGE:
        problem = "a different value in every row"
    elif levels > MOST_LEVELS:
        problem = f"{levels:,} different values, and the limit is {MOST_LEVELS:,}"
    else:
        return
    raise InputError(
        f'The covariate "{name}" has {problem}. It looks like an identifier: '
        "check which column it comes from."
    )


def design_of(
    terms: tuple[Term, ...], covariates: Mapping[str, Factor | Floats], documents: int
) -> tuple[Design, dict[str, int]]:
    """The design, and for each term the number of documents whose value is missing or unseen.

    Those documents get the average effect. A factor's average sits in a column past the design's
    width, which `with_averages` adds to Γ.
    """
    width = 1 + sum(len(term.means) for term in terms)
    columns = np.zeros((documents, 1 + len(terms)), np.int64)
    values = np.ones(columns.shape)
    unseen, first = {}, 1
    for slot, term in enumerate(terms, start=1):
        given = covariates.get(term.name)
        if term.levels:
            level = _recoded(given, term.levels, documents)
            unknown = level < 0
            columns[:, slot] = np.where(unknown, width + slot - 1, first + level - 1)
            values[:, slot] = level != 0
        else:
            number = given if isinstance(given, np.ndarray) else np.full(documents, np.nan)
            unknown = np.isnan(number)
            columns[:, slot] = first
            values[:, slot] = np.where(unknown, term.means[0], number)
        unseen[term.name] = int(unknown.sum())
        first += len(term.means)
    return Design(columns, values, width), unseen


def _recoded(given: Factor | Floats | None, levels: tuple[str, ...], documents: int) -> Integers:
    if not isinstance(given, Factor):
        return np.full(documents, -1)
    position = {level: index for index, level in enumerate(levels)}
    return np.array([position.get(level, -1) for level in given.levels])[given.codes]


def with_averages(terms: tuple[Term, ...], gamma: Floats) -> Floats:
    """Γ, and under it a row for each term with its average effect."""
    rows, first = [gamma], 1
    for term in terms:
        rows.append(np.array([term.means]) @ gamma[first : first + len(term.means)])
        first += len(term.means)
    return np.concatenate(rows)


@kernel
def _times(columns: Integers, values: Floats, gamma: Floats, product: Floats) -> None:
    for d in range(len(columns)):
        for slot in range(columns.shape[1]):
            value, row = values[d, slot], gamma[columns[d, slot]]
            for k in range(len(row)):
                product[d, k] += value * row[k]


@kernel
def _moments(columns: Integers, values: Floats, eta: Floats, cross: Floats, square: Floats) -> None:
    for d in range(len(columns)):
        for slot in range(columns.shape[1]):
            value, row = values[d, slot], cross[columns[d, slot]]
            for k in range(len(row)):
                row[k] += value * eta[d, k]
    for i in range(0, len(square), HEIGHT):
        for j in range(0, len(square), WIDTH):
            add_tile(square, i, j, eta, eta, range(len(eta)), 1.0)
