"""What simulated patients do: when they fill each line, and on which days they use each fill."""

from dataclasses import dataclass

import numpy as np

from rxlens.analyses.simulate.catalog import catalog
from rxlens.analyses.simulate.days import SUNDAY, weekday
from rxlens.analyses.simulate.habits import Habits
from rxlens.analyses.simulate.lines import Lines
from rxlens.analyses.simulate.members import Members
from rxlens.analyses.simulate.orders import NO_CHANGE, STOP
from rxlens.analyses.simulate.prescribing import FUTURE_DAYS
from rxlens.kernels import Flags, Integers

WEEK, MONTH = 7, 30
LONGEST_LAPSE_DAYS = 7  # That does not interrupt a regimen.
TOO_SOON = 0.75  # Plans refuse a refill before this share of the last one's days, except for a vacation.
CONTROLLED_TOO_SOON = 0.92
AUTOMATIC_AFTER = (0.8, 1.0)  # Share of the last fill's days.
FULL_CABINET_DAYS = 75  # With this much at home, a patient turns an automatic refill down.
PICK_UP_DAYS = 2  # After a synchronised patient's appointed day.
KEEPS_TO_USUAL_SUPPLY = 0.85
SHARES_THE_TRIP = 0.8  # Lines that are filled on one day tend to be refilled together.
ENDS_WITH_THE_BOTTLE = 0.65  # Of stops.
FILLED_IN_VAIN = (0.02, 0.25)  # A refill of a line that has ended: ordered by hand, and automatically.
LATENESS_WITH_HELP, LATENESS_WITH_BLISTERS = 0.35, 0.05
MISSED_DOSES = 0.15  # Of a forgetful patient, on average, for each one taken.
WHIMS = 1 << 17


@dataclass(frozen=True)
class Fills:
    """Sorted by line and day. They go on whether or not the patient is enrolled."""

    line: Integers
    day: Integers
    days_supply: Integers
    is_settled: Flags  # Past the month-long fills with which a new line begins.
    taken_from: Integers
    taken_until: Integers  # Before `taken_from` if the fill was never used.


class _Refilling:
    """Each round makes the next fill of every line that has one."""

    def __init__(self, lines: Lines, members: Members, habits: Habits, rng: np.random.Generator) -> None:
        self._lines, self._stays, self._rng = lines, members.stays, rng
        n, people, patient = len(lines.patient), members.count, lines.patient

        def patients_who(share: float) -> Flags:
            return (rng.random(people) < share)[patient]

        self._pack_days = catalog().of_strands("pack_days")[lines.strand]
        as_needed = catalog().of_drugs("lasts")[lines.drug]
        is_controlled = np.array(["controlled_days" in c for c in catalog().conditions])[lines.condition]
        usual = rng.choice(list(habits.supplies), people, p=list(habits.supplies.values()))[patient]
        has_blisters = usual == min(habits.supplies)
        courses = lines.course.max(initial=0) + 1
        keeps = has_blisters | (rng.random(courses) < KEEPS_TO_USUAL_SUPPLY)[lines.course]
        is_routine = ~is_controlled & (as_needed == 1)
        self._supply = np.where(keeps, np.where(is_routine, usual, np.minimum(usual, MONTH)), MONTH)
        trial_fills = rng.choice(len(habits.trial_fills), people, p=habits.trial_fills)
        self._trial_fills = trial_fills[patient] * ~lines.under_way

        synchronised = patients_who(habits.synchronised) | has_blisters
        self._is_synchronised = synchronised & is_routine & (self._pack_days == 1)
        self._appointed_day = rng.integers(WHIMS, size=people)[patient]
        self._is_automatic = patients_who(habits.automatic) & is_routine & ~synchronised
        self._automatic_after = rng.uniform(*AUTOMATIC_AFTER, people)[patient]
        helped = np.where(has_blisters, LATENESS_WITH_BLISTERS, LATENESS_WITH_HELP)
        helped[~self._is_synchronised & ~self._is_automatic] = 1
        self._lateness = rng.beta(1.2, 1.2 / habits.late - 1.2, people)[patient] * helped
        missed = (
            rng.exponential(MISSED_DOSES, people)[patient] * patients_who(habits.forgetful) * ~has_blisters
        )
        self._lasts = (1 + missed) * as_needed ** rng.uniform(0.2, 1.6, n)
        self._too_soon = np.where(is_controlled, CONTROLLED_TOO_SOON, TOO_SOON)

        self._ends_with_bottle = (lines.ending == STOP) & (rng.random(n) < ENDS_WITH_THE_BOTTLE)
        in_vain = (rng.random(n) < np.take(FILLED_IN_VAIN, self._is_automatic)) & is_routine
        in_vain &= ~lines.exact_supply & ~self._ends_with_bottle
        # Far enough to see whether a lapse at the end is a short one, or on which day a drug was given up.
        followed = members.left[patient] + np.where(
            lines.ending == NO_CHANGE, LONGEST_LAPSE_DAYS + 1, FUTURE_DAYS
        )
        self._last_fill = np.minimum(
            np.minimum(lines.end + MONTH * in_vain, followed), members.death[patient]
        )

        # Chance is looked up by patient and day, so that one trip to the pharmacy serves several lines.
        own = rng.integers(WHIMS, size=courses)[lines.course]
        self._whim_offset = np.where(own < SHARES_THE_TRIP * WHIMS, self._appointed_day, own)
        self._whim = rng.random(WHIMS)
        self._days_late = np.ceil(rng.lognormal(np.log(habits.late_days), 1.15, WHIMS)).astype(int)
        self._days_early = rng.geometric(1 / (1 + habits.early_days), WHIMS) - 1
        self._vacation_after = rng.uniform(0.1, TOO_SOON, WHIMS) * (rng.random(WHIMS) < habits.vacation)

    def fills(self) -> Fills:
        lines = self._lines
        rounds: list[tuple[np.ndarray, ...]] = []
        line = np.flatnonzero(lines.first_fill <= self._last_fill)
        day, needed = lines.first_fill[line], lines.start[line]
        while len(line) or not rounds:
            patient = lines.patient[line]
            is_settled = self._trial_fills[line] <= len(rounds)
            supply = self._days_supply(line, day, is_settled, is_first=not rounds)
            taken_from = np.maximum(day, needed)
            runs_out = taken_from + (supply * self._lasts[line] + 0.5).astype(int)
            runs_out += self._stays.days_begun(patient, taken_from, runs_out - 1)  # Hospitals use their own.
            rounds.append(
                (line, day, supply, is_settled, taken_from, np.minimum(runs_out - 1, lines.end[line]))
            )

            day = self._stays.next_outside(patient, self._next_fill(line, day, supply, runs_out))
            gives_up = self._ends_with_bottle[line] & (np.maximum(day, runs_out) + supply > lines.end[line])
            goes_on = np.flatnonzero((day <= self._last_fill[line]) & ~gives_up & ~lines.exact_supply[line])
            line, day, needed = line[goes_on], day[goes_on], runs_out[goes_on]

        columns = [np.concatenate(parts) for parts in zip(*rounds, strict=True)]
        counts = np.bincount(columns[0], minlength=len(lines.patient))
        place = (np.cumsum(counts) - counts)[columns[0]]
        place += np.repeat(np.arange(len(rounds)), [len(made[0]) for made in rounds])
        order = np.empty_like(place)
        order[place] = np.arange(len(place))
        return Fills(*(column[order] for column in columns))

    def _days_supply(self, line: Integers, day: Integers, is_settled: Flags, *, is_first: bool) -> Integers:
        usual = self._supply[line]
        supply = np.where(is_settled, usual, np.minimum(usual, MONTH))
        if is_first:
            meant = self._lines.end[line] - self._lines.start[line] + 1
            supply = np.where(self._lines.exact_supply[line], meant, supply)
        else:
            # A short fill brings a synchronised patient's line round to the appointed day.
            joins = np.flatnonzero(self._is_synchronised[line] & is_settled)
            past = (day[joins] - self._appointed_day[line[joins]]) % usual[joins]
            off = (past > PICK_UP_DAYS + 1) & (usual[joins] - past >= WEEK)
            supply[joins] -= past * off
        pack_days = self._pack_days[line]
        return np.rint(np.maximum(np.rint(supply / pack_days), 1) * pack_days).astype(int)

    def _next_fill(self, line: Integers, day: Integers, supply: Integers, runs_out: Integers) -> Integers:
        whim = (self._whim_offset[line] + day) % WHIMS
        soonest = day + (supply * self._too_soon[line]).astype(int)
        refill = np.maximum(runs_out - self._days_early[whim], soonest)

        has_room = runs_out - day - supply < FULL_CABINET_DAYS
        automatic = np.flatnonzero(self._is_automatic[line] & has_room)
        refill[automatic] = day[automatic] + supply[automatic] * self._automatic_after[line[automatic]] + 1

        kept = np.flatnonzero(self._is_synchronised[line] & has_room)
        cycle, due = self._supply[line[kept]], day[kept] + supply[kept]
        offset = self._appointed_day[line[kept]]
        latest = due + PICK_UP_DAYS + 1
        appointed = latest - (latest - offset) % cycle
        appointed += self._days_early[(offset + appointed) % WHIMS] % (PICK_UP_DAYS + 1) * (cycle > WEEK)
        refill[kept] = np.where(abs(appointed - due) <= WEEK + PICK_UP_DAYS, appointed, due)

        refill = np.where(self._whim[whim] < self._lateness[line], runs_out + self._days_late[whim], refill)
        away = np.flatnonzero(self._vacation_after[whim] > 0)
        away = away[(self._too_soon[line[away]] == TOO_SOON) & (supply[away] >= 4 * WEEK) & has_room[away]]
        refill[away] = day[away] + supply[away] * self._vacation_after[whim[away]]
        refill += (weekday(refill) == SUNDAY) & (whim % 3 > 0)  # Most pharmacies keep short hours then.
        return np.maximum(refill, day + 1)


def refill(lines: Lines, members: Members, habits: Habits, rng: np.random.Generator) -> Fills:
    return _Refilling(lines, members, habits, rng).fills()
