"""The continuous measures of medication availability, CMA1 to CMA9, as AdhereR defines them.

A fill on the day after the window belongs to it, though that day does not: so it is in AdhereR.
"""

from typing import NamedTuple

import numpy as np

from rxlens.analyses.adherence.windows import Windows
from rxlens.kernels import Floats, Integers, kernel
from rxlens.supply.histories import Histories

MEASURES = tuple(f"cma{number}" for number in range(1, 10))


class _Fills(NamedTuple):
    start: Integers
    stop: Integers
    carried: Floats  # The days that one day left over from the fill before is worth in this one.


def cmas_of(fills: Histories, windows: Windows, same_drug_only: bool, dose: Floats | None) -> Floats:
    """[measure, window]; NaN where a measure is not defined."""
    carried = np.ones(len(fills.start))
    if dose is not None:
        carried[1:] = np.nan_to_num(dose[:-1] / dose[1:], nan=1)
    if same_drug_only:
        carried[1:] *= fills.drug[1:] == fills.drug[:-1]
    measures = np.full((len(windows.history), len(MEASURES)), np.nan)
    edges = (windows.opens, windows.stop, windows.observed_until)
    _measure(fills.bounds, _Fills(fills.start, fills.stop, carried), windows.history, edges, measures)
    return measures.T


@kernel
def _measure(
    bounds: Integers,
    fills: _Fills,
    history: Integers,
    edges: tuple[Integers, Integers, Integers],
    measures: Floats,
) -> None:
    for window in range(len(history)):
        opens, closes, observed_until = edges[0][window], edges[1][window], edges[2][window]
        first, last = bounds[history[window]], bounds[history[window] + 1]
        inside = first
        while inside < last and fills.start[inside] < opens:
            inside += 1
        beyond = inside
        while beyond < last and fills.start[beyond] <= closes:
            beyond += 1
        if beyond > inside:
            _from_own_fills(fills, inside, beyond, closes, measures[window])
        after = min(fills.start[beyond], observed_until) if beyond < last else observed_until
        _with_carry_in(fills, first, beyond, opens, closes, after, measures[window])


@kernel
def _from_own_fills(fills: _Fills, first: int, beyond: int, closes: int, cma: Floats) -> None:
    """CMA1 to CMA6, from the first fill in the window to its last fill, or to its end."""
    supplied = gaps = leftover = 0.0
    for fill in range(first, beyond):
        is_last = fill + 1 == beyond
        days = fills.start[fill] - fills.start[first]
        if is_last and days:
            cma[0], cma[2], cma[4] = supplied / days, min(supplied / days, 1.0), 1 - gaps / days
        own = fills.stop[fill] - fills.start[fill]
        spare = (
            own
            + leftover * fills.carried[fill]
            - ((closes if is_last else fills.start[fill + 1]) - fills.start[fill])
        )
        supplied, gaps, leftover = supplied + own, gaps + max(-spare, 0.0), max(spare, 0.0)
    days = closes - fills.start[first]
    if days:
        cma[1], cma[3], cma[5] = supplied / days, min(supplied / days, 1.0), 1 - gaps / days


@kernel
def _with_carry_in(
    fills: _Fills, first: int, beyond: int, opens: int, closes: int, after: int, cma: Floats
) -> None:
    """CMA7 to CMA9. `after` ends the last refill interval."""
    covered = covered_later = shares = leftover = 0.0
    later = float(opens)  # Where supply from before the window ends.
    for fill in range(first, beyond):
        day, next_day = fills.start[fill], fills.start[fill + 1] if fill + 1 < beyond else after
        runs_out = fills.stop[fill] + leftover * fills.carried[fill]
        leftover = max(runs_out - next_day, 0.0)
        if day < opens <= next_day:
            later = max(later, runs_out)
        until = min(runs_out, next_day, closes)
        covered += max(until - max(day, opens), 0.0)
        covered_later += max(until - max(day, later), 0.0)
        within = min(next_day, closes) - max(day, opens)
        if within > 0:
            shares += within * min((runs_out - day) / (next_day - day), 1.0)
    cma[6], cma[8] = covered / (closes - opens), shares / (closes - opens)
    if later < closes:
        cma[7] = covered_later / (closes - later)
