"""Which rules beat chance, and add something to their shorter antecedents.

Confidence cannot tell: a patient with many visits meets more profiles and has more windows, and most drugs
are in some window. So the test asks of each occurrence alone whether the consequent follows it, which does
not depend on the antecedent unless the two are linked. A patient's occurrences are not independent, and count
as one observation.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from rxlens.analyses.rules.antecedents import Level
from rxlens.analyses.rules.counting import Question
from rxlens.analyses.rules.following import CELLS, FollowUp
from rxlens.analyses.rules.occasions import Itemsets, find_occurrences
from rxlens.analyses.rules.reach import Consequents, Reach, is_related
from rxlens.analyses.rules.stream import Stream, Streams
from rxlens.kernels import Floats, Integers, kernel, sum_by
from rxlens.stats.discoveries import step_up

# A part is nearer its whole than a fresh sample would be, which narrows the variance by at most this share.
MOST_NARROWING = 0.5


class Followers(NamedTuple):
    """The distinct columns that follow occasion o are those from bounds[o] up to bounds[o + 1]."""

    bounds: Integers
    column: Integers


class Sums(NamedTuple):
    """Of the weights of each antecedent's occurrences."""

    followed: Floats  # [antecedent, column]
    by_cell: Floats  # [antecedent, cell]
    squares: Floats  # Of each patient's weight.


class Baseline(NamedTuple):
    """The same of all occasions."""

    followed: Floats  # [cell, column]
    weight: Floats  # [cell]


@dataclass(frozen=True)
class Evidence:
    """By rule."""

    lift: Floats
    p_value: Floats


def evidence_for(
    antecedent: Integers,
    column: Integers,
    question: Question,
    levels: Sequence[Level],
    patients: int,
    streams: Streams,
) -> Evidence:
    """For the rules `antecedent` → `column`, sorted by antecedent.

    Each p is the largest of a rule's comparisons.
    """
    baseline = streams.summed(partial(baseline_of, question))
    cells = np.flatnonzero(baseline.weight)
    sums = streams.summed(partial(weigh, question, cells))
    weight, usual = sums.by_cell.sum(axis=1), baseline.followed[cells] / baseline.weight[cells, None]
    rate = sums.followed / weight[:, None]
    expected = np.einsum("ac,cd->ad", sums.by_cell / weight[:, None], usual).clip(1e-300)
    lift, effective = rate / expected, weight**2 / sums.squares
    with_it = np.concatenate([level.patients for level in levels])

    def p_value(rules: Integers, against: Floats, of_weight: Floats, of_patients: Integers | int) -> Floats:
        own = antecedent[rules]
        share = np.minimum(weight[own] / of_weight, with_it[own] / of_patients).clip(max=MOST_NARROWING)
        return _binomial_tail(rate[own, column[rules]], effective[own] / (1 - share), against)

    firsts = np.cumsum([0, *(len(level.items) for level in levels)])
    is_gain = lift > _best_of_shorter(lift, levels, firsts)
    p = np.ones(len(antecedent))
    rules = np.flatnonzero(is_gain[antecedent, column])
    p[rules] = p_value(rules, expected[antecedent[rules], column[rules]], baseline.weight.sum(), patients)
    for length, level in enumerate(levels[1:], start=1):
        here = rules[(antecedent[rules] >= firsts[length]) & (antecedent[rules] < firsts[length + 1])]
        for shorter in level.shorter[antecedent[here] - firsts[length]].T + firsts[length - 1]:
            like_it = lift[shorter, column[here]] * expected[antecedent[here], column[here]]
            against = np.maximum(rate[shorter, column[here]], like_it)
            p[here] = np.maximum(p[here], p_value(here, against, weight[shorter], with_it[shorter]))
    return Evidence(lift[antecedent, column], p)


def q_values(p_value: Floats, length: Integers, tried: Floats) -> Floats:
    """Benjamini and Hochberg's, weighted. `tried` counts all possible rules of each length from 1.

    Each length gets half the last one's share of the false discoveries, so that the many long rules cannot
    drown the few short ones.
    """
    share = 0.5 ** np.arange(len(tried)) * (tried > 0)
    scaled = p_value * tried[length - 1] * share.sum() / share[length - 1]
    return np.where(p_value < 1, np.maximum(step_up(scaled), p_value), 1)


def _binomial_tail(rate: Floats, count: Floats, against: Floats) -> Floats:
    """Shares between 0 and 1 vary less than coins with the same mean do, so this errs on the safe side."""
    from scipy.special import betainc

    rate = rate.clip(1e-12, 1)
    return np.where(rate > against, betainc(rate * count, (1 - rate) * count + 1, against.clip(max=1)), 1)


def _best_of_shorter(lift: Floats, levels: Sequence[Level], firsts: Integers) -> Floats:
    """The greatest lift of any part of each antecedent. That of no antecedent at all is 1."""
    best = np.ones_like(lift)
    for length, level in enumerate(levels[1:], start=1):
        before, here = (slice(*firsts[first : first + 2]) for first in (length - 1, length))
        so_far = np.maximum(lift[before], best[before])
        for shorter in level.shorter.T:
            np.maximum(best[here], so_far[shorter], out=best[here])
    return best


def baseline_of(question: Question, stream: Stream) -> Baseline:
    followers, follow_up = _followers(question, stream), stream.read(FollowUp)
    counts = np.diff(followers.bounds)
    pairs = follow_up.cell.repeat(counts) * question.columns + followers.column
    followed = sum_by(pairs, follow_up.weight.repeat(counts), CELLS * question.columns)
    return Baseline(followed.reshape(CELLS, -1), sum_by(follow_up.cell, follow_up.weight, CELLS))


def weigh(question: Question, cells: Integers, stream: Stream) -> Sums:
    occasions, marks, itemsets = stream.marked(question.itemsets)
    follow_up, count = stream.read(FollowUp), itemsets.size
    sums = Sums(np.zeros((count, question.columns)), np.zeros((count, len(cells))), np.zeros(count))
    cell, found = np.searchsorted(cells, follow_up.cell), np.empty_like(occasions.patient)
    _weigh(
        marks, itemsets, occasions.patient, cell, follow_up.weight, _followers(question, stream), found, sums
    )
    return sums


def _followers(question: Question, stream: Stream) -> Followers:
    reach = stream.read(Reach)
    most = np.minimum(reach.stop - reach.first, question.columns).sum()
    found = Followers(np.zeros(len(reach.first) + 1, np.int64), np.empty(most, np.int32))
    _list_followers(reach, question.consequents(stream), np.full(question.columns, -1), found)
    return Followers(found.bounds, found.column[: found.bounds[-1]])


@kernel
def _list_followers(
    reach: Reach, consequents: Consequents, last_occasion: Integers, found: Followers
) -> None:
    count = 0
    for occasion in range(len(reach.first)):
        for event in range(reach.first[occasion], reach.stop[occasion]):
            column = consequents.item[event]
            if last_occasion[column] != occasion and is_related(reach, occasion, consequents, event):
                found.column[count], last_occasion[column] = column, occasion
                count += 1
        found.bounds[occasion + 1] = count


@kernel
def _weigh(
    marks: Integers,
    itemsets: Itemsets,
    patient: Integers,
    cell: Integers,
    weight: Floats,
    followers: Followers,
    found: Integers,
    sums: Sums,
) -> None:
    for antecedent in range(len(sums.squares)):
        followed, so_far, previous = sums.followed[antecedent], 0.0, -1
        for place in range(find_occurrences(marks, itemsets, antecedent, found)):
            occasion = found[place]
            own, so_far = weight[occasion], so_far * (patient[occasion] == previous)
            sums.squares[antecedent] += own * (2 * so_far + own)
            so_far, previous = so_far + own, patient[occasion]
            sums.by_cell[antecedent, cell[occasion]] += own
            for column in followers.column[followers.bounds[occasion] : followers.bounds[occasion + 1]]:
                followed[np.uint32(column)] += own
