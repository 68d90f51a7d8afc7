"""The windows over which each history is measured."""

from dataclasses import dataclass, fields

import numpy as np

from rxlens.analyses.adherence.settings import AdherenceSettings
from rxlens.claims.dataset.stored import DAWN, DUSK, dated, day_number
from rxlens.kernels import Flags, Integers, numbered_within, spread
from rxlens.supply.histories import Histories
from rxlens.supply.observation import Spans

# A history, a start and a stop for each window, in order.
Nominal = tuple[Integers, Integers, Integers]


@dataclass(frozen=True)
class Windows:
    history: Integers
    number: Integers  # The year, or else from 1 within the history.
    opens: Integers  # Where the CMAs begin.
    start: Integers  # Where PDC and MPR begin: not before the first fill.
    stop: Integers
    observed_until: Integers  # The day after.

    def where(self, kept: Flags) -> "Windows":
        return Windows(*(getattr(self, field.name)[kept] for field in fields(self)))


def windows_of(
    fills: Histories, seen: Spans, episodes: Nominal | None, settings: AdherenceSettings
) -> Windows:
    """Each ends at its own end, at disenrollment or at death. One with no observed day is left out."""
    since = day_number(settings.from_) if settings.from_ else DAWN
    until = min(day_number(settings.to) + 1 if settings.to else DUSK, seen.stop.max(initial=DAWN))
    history, opens, closes = episodes or _nominal(fills, since, until, settings)
    number = _years(opens) if settings.window_kind == "year" else numbered_within(history)
    opens = np.maximum(opens, since)

    first_fill = _next_fill(fills, history, opens) if settings.is_star else fills.start[fills.bounds[history]]
    start = np.maximum(opens, first_fill)
    seen_from, seen_until = seen.around(fills.patient[history], start)
    start, opens = np.maximum(start, seen_from), np.maximum(opens, seen_from)
    if settings.is_star:
        start = _next_fill(fills, history, start)
    stop = np.minimum(np.minimum(closes, seen_until), until)
    is_kept = stop > start
    if settings.window_kind == "sliding":
        is_kept &= (stop == closes) | (number == 1)  # Later ones cut short would only repeat a part of it.
    days = (np.ascontiguousarray(edge, np.int32) for edge in (opens, start, stop, seen_until))
    return Windows(history, number, *days).where(is_kept)


def _nominal(fills: Histories, since: int, until: int, settings: AdherenceSettings) -> Nominal:
    history: Integers = np.arange(len(fills.patient))
    first_fill = fills.start[fills.bounds[:-1]]
    if settings.window_kind == "calendar":
        return history, np.full(len(history), since), np.full(len(history), until)
    if settings.window_kind == "year":
        first_year = _years(np.maximum(first_fill, since))
        history, year = spread(first_year, np.maximum(_years(np.array(until - 1)) + 1 - first_year, 0))
        return history, _new_years_days(year), _new_years_days(year + 1)
    opens = np.minimum(
        _next_fill(fills, history, np.full(len(history), since)) + settings.window_offset, DUSK
    )
    if settings.window_kind == "sliding":
        counts = np.maximum((until - settings.window_days - opens) // settings.window_step + 1, 1)
        history, nth = spread(np.zeros_like(history), counts)
        opens = opens[history] + nth * settings.window_step
    return history, opens, opens + settings.window_days


def _next_fill(fills: Histories, history: Integers, day: Integers) -> Integers:
    """The day of the history's first fill on or after `day`, or DUSK."""
    place = np.searchsorted(dated(fills.history, fills.start), dated(history, day))
    return np.where(place < fills.bounds[history + 1], np.append(fills.start, DUSK)[place], DUSK)


def _years(days: Integers) -> Integers:
    return days.astype("datetime64[D]").astype("datetime64[Y]").astype(int) + 1970


def _new_years_days(years: Integers) -> Integers:
    return (years - 1970).astype("datetime64[Y]").astype("datetime64[D]").astype(int)
