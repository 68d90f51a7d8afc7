"""What changes from one treatment to the next."""

from typing import NamedTuple

import numpy as np

from rxlens.analyses.episodes.treatments import Regimens, Treatments
from rxlens.analyses.episodes.windows import doses_differ
from rxlens.kernels import Flags, Floats, Integers, kernel

EVENTS = ("start", "break", "switch", "add", "drop", "dose change", "end")
START, BREAK, SWITCH, ADD, DROP, DOSE_CHANGE, END = range(len(EVENTS))
NONE = -1


class Events(NamedTuple):
    """An event belongs to the treatment that it begins, and an end to the one that it ends."""

    treatment: Integers
    kind: Integers
    day: Integers  # For a break its first day, and for an end the last covered one.
    old: Integers  # Ingredients, or NONE.
    new: Integers
    old_amount: Floats  # The daily doses of a dose change.
    new_amount: Floats  # Also the days of a break.


def events_of(treatments: Treatments, opens_episode: Flags, grace_days: int) -> Events:
    room = 2 * len(treatments.start) + 2 * len(treatments.regimens.ingredient)
    events = Events(*(np.empty(room, kind) for kind in (np.int32, np.int8, *[np.int32] * 3, float, float)))
    count = _find(treatments.start, treatments.stop, treatments.regimens, opens_episode, grace_days, events)
    return Events._make(column[:count] for column in events)


@kernel
def _find(
    start: Integers, stop: Integers, regimens: Regimens, opens_episode: Flags, grace_days: int, events: Events
) -> int:
    count = 0
    for now in range(len(start)):
        if opens_episode[now]:
            count = _note(events, count, now, START, start[now], NONE, NONE, 0.0, 0.0)
        else:
            gap = start[now] - stop[now - 1]
            if gap > grace_days:
                count = _note(events, count, now, BREAK, stop[now - 1], NONE, NONE, 0.0, float(gap))
            count = _compare(now, start[now], regimens, events, count)
        if now + 1 == len(start) or opens_episode[now + 1]:
            count = _note(events, count, now, END, stop[now] - 1, NONE, NONE, 0.0, 0.0)
    return count


@kernel
def _compare(now: int, day: int, regimens: Regimens, events: Events, count: int) -> int:
    """An ingredient that goes and one that comes make a switch. Those left over are drops or adds."""
    ingredient, dose = regimens.ingredient, regimens.dose
    first, middle, end = regimens.bounds[now - 1], regimens.bounds[now], regimens.bounds[now + 1]
    gone, come = first, middle
    while True:
        while gone < middle and _place_of(ingredient[gone], ingredient, middle, end) != NONE:
            gone += 1
        while come < end and _place_of(ingredient[come], ingredient, first, middle) != NONE:
            come += 1
        old, new = ingredient[gone] if gone < middle else NONE, ingredient[come] if come < end else NONE
        if old == new:
            break
        kind = ADD if old == NONE else DROP if new == NONE else SWITCH
        count = _note(events, count, now, kind, day, old, new, 0.0, 0.0)
        gone, come = gone + 1, come + 1
    for part in range(middle, end):
        same = ingredient[part]
        earlier = _place_of(same, ingredient, first, middle)
        if earlier != NONE and doses_differ(dose[earlier], dose[part]):
            count = _note(events, count, now, DOSE_CHANGE, day, same, same, dose[earlier], dose[part])
    return count


@kernel
def _place_of(wanted: int, ingredient: Integers, first: int, end: int) -> int:
    for place in range(first, end):
        if ingredient[place] == wanted:
            return place
    return NONE


@kernel
def _note(
    events: Events,
    count: int,
    treatment: int,
    kind: int,
    day: int,
    old: int,
    new: int,
    was: float,
    now: float,
) -> int:
    events.treatment[count], events.kind[count], events.day[count] = treatment, kind, day
    events.old[count], events.new[count] = old, new
    events.old_amount[count], events.new_amount[count] = was, now
    return count + 1
