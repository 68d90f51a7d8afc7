"""Days as whole numbers from 1970, as Polars stores them, and spans of days for each patient."""

import numpy as np
import polars as pl

from rxlens.kernels import Flags, Integers

YEAR = 365
NEVER = 1 << 17  # Later than any simulated day.
SATURDAY, SUNDAY = 5, 6


def first_of_month(months_from_1970: Integers) -> Integers:
    return months_from_1970.astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)


def weekday(day: Integers) -> Integers:
    return (day + 3) % 7  # 1970 began on a Thursday.


def working_day(day: Integers) -> Integers:
    """Weekends move to Friday and Monday."""
    return day - (weekday(day) == SATURDAY) + (weekday(day) == SUNDAY)


def dates(day: Integers) -> pl.Series:
    """`NEVER` becomes null."""
    days = pl.Series(day.astype(np.int32))
    return pl.select(pl.when(days < NEVER).then(days).cast(pl.Date)).to_series()


class Spans:
    """Spans that do not overlap, both ends included, sorted by patient and then by day."""

    def __init__(self, patient: Integers, start: Integers, end: Integers) -> None:
        self.patient, self.start, self.end = patient, start, end
        # A last span that nothing reaches saves a bounds check in every look-up.
        beyond = np.iinfo(np.int64).max // 2
        self._starts = np.append(patient * NEVER + start, beyond)
        self._ends = np.append(patient * NEVER + end, beyond)
        self._days_before = np.append(0, np.cumsum(end - start + 1))

    def covers(self, patient: Integers, day: Integers) -> Flags:
        return self.next_inside(patient, day) == day

    def next_inside(self, patient: Integers, day: Integers) -> Integers:
        """The first day from `day` on that is in a span; at least `NEVER` if there is none."""
        key = patient * NEVER + day
        return day + np.maximum(self._starts[np.searchsorted(self._ends, key)] - key, 0)

    def next_outside(self, patient: Integers, day: Integers) -> Integers:
        """`day`, or the day after the span that it is in."""
        key = patient * NEVER + day
        span = np.searchsorted(self._ends, key)
        return np.where(self._starts[span] <= key, day + self._ends[span] + 1 - key, day)

    def days_begun(self, patient: Integers, first: Integers, last: Integers) -> Integers:
        """All the days of the spans that begin from `first` to `last`."""
        since = np.searchsorted(self._starts, patient * NEVER + first)
        until = np.searchsorted(self._starts, patient * NEVER + last, side="right")
        return self._days_before[until] - self._days_before[since]


def clear_of_earlier(owner: Integers, start: Integers, end: Integers, *, days: int) -> Flags:
    """Of spans sorted by owner and start, those that begin over `days` after all the owner's earlier ones."""
    reached = np.maximum.accumulate(owner * NEVER + end)
    return owner * NEVER + start > np.append(-NEVER, reached)[:-1] + days
