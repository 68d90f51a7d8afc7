"""Treatments into episodes, with the times to event of the dissertation's cvtTxEp."""

from dataclasses import dataclass

import numpy as np

from rxlens.analyses.episodes.events import ADD, BREAK, DOSE_CHANGE, DROP, SWITCH, Events
from rxlens.analyses.episodes.treatments import Treatments
from rxlens.claims.dataset.stored import DUSK
from rxlens.kernels import Flags, Integers
from rxlens.supply.observation import Observation


@dataclass(frozen=True)
class Episodes:
    bounds: Integers  # Of each one's treatments.
    of_treatment: Integers
    history: Integers
    start: Integers
    stop: Integers
    covered_days: Integers
    washout_days: Integers
    washout_verified: Flags
    observed_until: Integers  # The day after.
    censored: Flags
    times: dict[str, tuple[Integers, Flags]]  # Days to each event, and whether they are censored.


def opens_episode(treatments: Treatments, max_gap_days: int) -> Flags:
    """True where more than `max_gap_days` uncovered days come before a treatment, or no treatment does."""
    opens = np.ones(len(treatments.start), bool)
    opens[1:] = (np.diff(treatments.history) != 0) | (
        treatments.start[1:] - treatments.stop[:-1] > max_gap_days
    )
    return opens


def episodes_of(
    treatments: Treatments,
    opens: Flags,
    events: Events,
    patient_of: Integers,
    seen: Observation,
    max_gap_days: int,
) -> Episodes:
    firsts = np.flatnonzero(opens)
    bounds, of_treatment = np.append(firsts, len(opens)), np.cumsum(opens, dtype=np.int32) - 1
    history, start, stop = (
        treatments.history[firsts],
        treatments.start[firsts],
        treatments.stop[bounds[1:] - 1],
    )
    patient = patient_of[history]
    seen_from, seen_until = seen.spans.around(patient, start)
    seen_until = np.where(seen_from < stop, seen_until, start)  # A later span says nothing of this episode.
    followed_until = np.minimum(stop, seen_until)

    def first_day(*kinds: int) -> Integers:
        chosen = np.flatnonzero(np.isin(np.arange(DOSE_CHANGE + 2), kinds)[events.kind])
        days = np.full(len(firsts), DUSK, np.int32)
        np.minimum.at(days, of_treatment[events.treatment[chosen]], events.day[chosen])
        return days

    def time_to(day: Integers, until: Integers, since: Integers = start) -> tuple[Integers, Flags]:
        return np.maximum(np.minimum(day, until) - since, 0), day >= until

    change, dose_change, lapse = first_day(SWITCH, ADD, DROP), first_day(DOSE_CHANGE), first_day(BREAK)
    is_first = np.diff(history, prepend=-1) != 0
    next_start = np.where(np.roll(is_first, -1), DUSK, np.roll(start, -1))
    clear_since = np.where(is_first, seen_from, np.maximum(np.roll(stop, 1), seen_from))
    return Episodes(
        bounds=bounds,
        of_treatment=of_treatment,
        history=history,
        start=start,
        stop=stop,
        covered_days=np.add.reduceat(treatments.covered_days, firsts),
        washout_days=np.maximum(start - clear_since, 0),
        washout_verified=seen.is_enrolled[patient] & (seen_from <= start) & (start < seen_until),
        observed_until=seen_until,
        censored=(censored := seen_until - stop <= max_gap_days),
        times={
            "discontinuation": (followed_until - start, censored),
            "change": time_to(change, followed_until),
            # A dose change is of the first drugs, so a change of drugs ends the watch for one.
            "dose_change": time_to(dose_change, np.minimum(change, followed_until)),
            "break": time_to(lapse, followed_until),
            "any_event": time_to(np.minimum.reduce([change, dose_change, lapse]), followed_until),
            "next_episode": time_to(next_start, seen_until, since=stop),
        },
    )
