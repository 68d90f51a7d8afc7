"""The proportion of days covered, the medication possession ratio, and the supply left over."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rxlens.analyses.adherence.settings import AdherenceSettings
from rxlens.analyses.adherence.windows import Windows
from rxlens.claims.dataset.stored import dated
from rxlens.kernels import Integers, kernel
from rxlens.supply.classes import Catalog
from rxlens.supply.histories import Histories
from rxlens.supply.observation import Spans


class Tally(NamedTuple):
    """By window."""

    covered_days: Integers
    supplied_days: Integers
    fills: Integers
    fill_dates: Integers
    leftover_days: Integers


@dataclass(frozen=True)
class Coverage:
    days: Integers
    tally: Tally


class _Fills(NamedTuple):
    bounds: Integers
    day: Integers
    clock: Integers  # The day by a clock that stands still during stays.
    days_supply: Integers
    item: Integers
    item_parts: Integers
    part_ingredient: Integers


def coverage_of(
    fills: Histories, catalog: Catalog, windows: Windows, stays: Spans | None, settings: AdherenceSettings
) -> Coverage:
    """With `stays`, their days leave the window, and no supply is used up during them."""
    clock, begins, ends = fills.start, windows.start, windows.stop
    if stays is not None:
        clock = _without(stays, fills.patient[fills.history], clock)
        begins, ends = (_without(stays, fills.patient[windows.history], edge) for edge in (begins, ends))
    tally = Tally(*np.zeros((len(Tally._fields), len(begins)), np.int32))
    _cover(
        _Fills(
            fills.bounds,
            fills.start,
            clock,
            fills.stop - fills.start,
            fills.item,
            catalog.item_parts,
            catalog.part_ingredient,
        ),
        windows.history,
        (windows.start, windows.stop, begins, ends),
        settings.early_refills == "shift",
        not settings.is_star,
        np.empty(len(catalog.ingredients), np.int64),
        np.full(len(catalog.ingredients), -1),
        tally,
    )
    return Coverage(ends - begins, tally)


def _without(stays: Spans, patient: Integers, day: Integers) -> Integers:
    """`day`, less the days that the patient had spent in stays before it."""
    spent = np.concatenate([[0], np.cumsum(stays.stop - stays.start)])
    own_first = np.searchsorted(stays.patient, patient)
    begun = np.searchsorted(dated(stays.patient, stays.start), dated(patient, day))
    to_come = np.where(begun > own_first, np.maximum(np.append(stays.stop, 0)[begun - 1] - day, 0), 0)
    return (day - (spent[begun] - spent[own_first] - to_come)).astype(np.int32)


@kernel
def _cover(
    fills: _Fills,
    history: Integers,
    edges: tuple[Integers, Integers, Integers, Integers],
    shifts: bool,
    carries_in: bool,
    runs_out: Integers,
    last_window: Integers,
    tally: Tally,
) -> None:
    """`edges` are each window's start and stop, by the calendar and then by the clock.

    `runs_out` is by ingredient, and holds for the window that `last_window` names.
    """
    for window in range(len(history)):
        start, stop, begins, ends = edges[0][window], edges[1][window], edges[2][window], edges[3][window]
        first, last = fills.bounds[history[window]], fills.bounds[history[window] + 1]
        covered_until = begins
        for fill in range(first, last):
            if fills.day[fill] >= stop:
                break
            if fills.day[fill] >= start:
                tally.fill_dates[window] += tally.fills[window] == 0 or fills.day[fill] > fills.day[fill - 1]
                tally.fills[window] += 1
                tally.supplied_days[window] += fills.days_supply[fill]
            elif not carries_in:
                continue
            # A shifted fill waits behind its own ingredient, so every day from its date on is covered.
            today = reach = fills.clock[fill]
            item = fills.item[fill]
            for part in range(fills.item_parts[item], fills.item_parts[item + 1]):
                ingredient = fills.part_ingredient[part]
                waits = shifts and last_window[ingredient] == window and runs_out[ingredient] > today
                runs_out[ingredient] = (runs_out[ingredient] if waits else today) + fills.days_supply[fill]
                last_window[ingredient] = window
                reach = max(reach, runs_out[ingredient])
            tally.covered_days[window] += max(min(reach, ends) - max(today, covered_until), 0)
            covered_until = max(covered_until, reach)
        tally.leftover_days[window] = max(covered_until - ends, 0)
