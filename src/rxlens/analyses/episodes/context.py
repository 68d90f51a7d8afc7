"""What came before and after each span of a series: of one drug's fills, or of two drugs' overlaps."""

import numpy as np

from rxlens.kernels import Floats, Integers, kernel, stable_order

# For each side: how many spans, their days, the first start and the last stop.
COUNT, DAYS, FIRST_START, LAST_STOP = range(4)
BEFORE, AFTER = 0, 4
FACTS = ("fills", "days", "span", "gap")
# For a drug that is not filled again within this many days, or this many fills.
NEVER_DAYS, MOST_FILLS_AHEAD = 365, 50


def context_of(series: Integers, start: Integers, stop: Integers) -> Integers:
    """[span, side + fact]. Each series is in order of start. Spans of one day are on neither side."""
    context = np.empty((len(series), 8), np.int32)
    order = stable_order(series)
    _accumulate(order, series, start, stop, BEFORE, context)
    _accumulate(np.ascontiguousarray(order[::-1]), series, start, stop, AFTER, context)
    return context


def facts_of(context: Integers, rows: Integers, start: Integers, stop: Integers) -> Integers:
    """[side + fact, pair], in the order of FACTS: `context[rows]` as seen from a pair's overlap.

    A negative row has a count of 0 on both sides.
    """
    facts = np.empty((8, len(rows)), np.int32)
    _facts(context, rows, start, stop, facts)
    return facts


@kernel
def _accumulate(
    order: Integers, series: Integers, start: Integers, stop: Integers, side: int, context: Integers
) -> None:
    count = days = first_start = last_stop = 0
    previous = -1
    for span in order:
        if previous < 0 or series[span] != series[previous]:
            count, days, first_start, last_stop = 0, 0, start[span], stop[span]
        if count and start[span] == start[previous]:
            for fact in range(side, side + 4):
                context[span, fact] = context[previous, fact]
        else:
            context[span, side + COUNT], context[span, side + DAYS] = count, days
            context[span, side + FIRST_START], context[span, side + LAST_STOP] = first_start, last_stop
        count, days = count + 1, days + stop[span] - start[span]
        first_start, last_stop = min(first_start, start[span]), max(last_stop, stop[span])
        previous = span


@kernel
def _facts(context: Integers, rows: Integers, start: Integers, stop: Integers, facts: Integers) -> None:
    for pair, row in enumerate(rows):
        facts[BEFORE + COUNT, pair] = facts[AFTER + COUNT, pair] = 0
        if row < 0:
            continue
        for side in (BEFORE, AFTER):
            first, last = context[row, side + FIRST_START], context[row, side + LAST_STOP]
            facts[side, pair], facts[side + 1, pair] = context[row, side + COUNT], context[row, side + DAYS]
            facts[side + 2, pair] = last - first
            facts[side + 3, pair] = start[pair] - last if side == BEFORE else first - stop[pair]


@kernel
def find_returns(
    history: Integers,
    drug: Integers,
    start: Integers,
    dose: Floats,
    first: Integers,
    second: Integers,
    refilled: Integers,
    returns: Integers,
) -> None:
    """From each pair's second fill to the next fills of the first one's drug at its dose, or an unknown one.

    `refilled` is to the very next, which may come before the second fill; `returns` is to the next after it.
    """
    for pair in range(len(first)):
        one, day = first[pair], start[second[pair]]
        refilled[pair] = returns[pair] = NEVER_DAYS
        for later in range(one + 1, min(second[pair] + 1 + MOST_FILLS_AHEAD, len(start))):
            if history[later] != history[one]:
                break
            if (
                drug[later] == drug[one]
                and start[later] > start[one]
                and not abs(dose[later] - dose[one]) > 0
            ):
                refilled[pair] = min(start[later] - day, refilled[pair])
                if start[later] > day:
                    returns[pair] = min(start[later] - day, NEVER_DAYS)
                    break
