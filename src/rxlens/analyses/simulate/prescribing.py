"""What simulated prescribers intend: when each course's drugs start, change and stop."""

import numpy as np
import polars as pl

from rxlens.analyses.simulate.catalog import ACTIONS, catalog
from rxlens.analyses.simulate.courses import Courses, draw_columns
from rxlens.analyses.simulate.days import YEAR, clear_of_earlier, working_day
from rxlens.analyses.simulate.habits import Habits
from rxlens.analyses.simulate.members import Members
from rxlens.analyses.simulate.orders import (
    ADD,
    DOSE_CHANGE,
    DROP,
    EMPTY,
    NO_CHANGE,
    START,
    STOP,
    SWITCH,
    TAPER_SLOT,
    OrderBook,
)
from rxlens.analyses.simulate.providers import Providers
from rxlens.kernels import Flags, Floats, Integers

HISTORY_DAYS = 5 * YEAR  # Before joining, so that patients arrive on regimens that have matured.
FUTURE_DAYS = 120  # After leaving, so that the last fills are cut short as often as any.
SLOT_WEIGHTS = np.array([1.0, 2.5, 4.0])  # Later drugs are changed more readily.
STEP_DAYS = (14, 14, 28)  # Of a titration or a trial. No cross-taper is longer.
FEWEST_DAYS_BETWEEN = 18
REVIEW_DAYS = 25  # Median, beyond the fewest.
REVIEW_YEARS = 0.7  # A new drug's first review brings as many changes as this much settled time.
TITRATED = 0.93  # Share of steps.
EXACT_SUPPLIES = 0.6  # Of steps and trials. The others get a month's supply or more.
STARTS_WITH_TWO = 0.3  # Times the yearly rate of add-ons.
TRIAL_ADD_ONS = 0.12
TAPERS_AT_A_LOWER_DOSE = 0.6
RESTARTS_SOON, SOON_DAYS, LATER_DAYS = 0.3, (45, 300), 4 * YEAR
RESTARTS_THE_SAME = 0.7
SEEN_ON_WORKING_DAYS = 0.7  # Of short courses.


def prescribe(
    courses: Courses, members: Members, providers: Providers, habits: Habits, rng: np.random.Generator
) -> pl.DataFrame:
    """Every order, as `OrderBook.table` gives them."""
    book = OrderBook(courses, providers, rng)
    is_acute = catalog().of_conditions("acute")[courses.condition]
    _order_short_courses(book, np.flatnonzero(is_acute), members, rng)
    _LongCourses(book, habits, rng).follow(np.flatnonzero(~is_acute), members)
    return book.table()


def _order_short_courses(
    book: OrderBook, course: Integers, members: Members, rng: np.random.Generator
) -> None:
    patient = book.courses.patient[course]
    day: Integers = rng.integers(members.joined[patient], members.left[patient] + 1)
    day = np.where(rng.random(len(day)) < SEEN_ON_WORKING_DAYS, working_day(day), day)
    book.day[course] = day = members.stays.next_outside(patient, day)
    drug = book.choose(course, np.zeros_like(course))
    lengths = catalog().drugs["days"].gather(drug)
    days = lengths.list.get(pl.Series(rng.integers(lengths.list.len().to_numpy().astype(int)))).to_numpy()

    therapies, therapy = np.unique(catalog().of_conditions("therapy"), return_inverse=True)
    owner = patient * len(therapies) + therapy[book.courses.condition[course]]
    kept = np.lexsort((day, owner))
    kept = kept[clear_of_earlier(owner[kept], day[kept], (day + days)[kept], days=0)]
    book.order(course[kept], 0, START, drug[kept], book.starting_level(drug[kept]), exact_supply=True)
    book.order(course[kept], 0, STOP, after_days=days[kept])


class _LongCourses:
    """Each round takes every course to its next decision. A decision that cannot be carried out is none."""

    def __init__(self, book: OrderBook, habits: Habits, rng: np.random.Generator) -> None:
        self._book, self._habits, self._rng, self._of = book, habits, rng, catalog().of_drugs
        listed = [[c.get("yearly", {}).get(action, 0.0) for action in ACTIONS] for c in catalog().conditions]
        self._rates = habits.restlessness * np.array(listed)[book.courses.condition]
        self._tapers = catalog().of_conditions("taper")[book.courses.condition]
        self._stopped_drug = np.full(len(book.day), EMPTY)
        self._slot_due = np.full(len(book.day), EMPTY)  # The one being titrated, or on trial.
        self._is_trial = np.zeros(len(book.day), bool)

    def follow(self, course: Integers, members: Members) -> None:
        rng, day, patient = self._rng, self._book.day, self._book.courses.patient
        # Treated and untreated begin near their balance, so that the plan's use of drugs has no trend.
        years_off = (1 - RESTARTS_SOON) * LATER_DAYS / YEAR
        treated = self._chance(course, 1 / (1 + self._rates[course, ACTIONS.index("stop")] * years_off))
        waits = np.where(treated, rng.uniform(0, YEAR, len(course)), rng.exponential(LATER_DAYS, len(course)))
        day[course] = members.joined[patient[course]] - HISTORY_DAYS + waits.astype(int)
        horizon = np.minimum(members.left + FUTURE_DAYS, members.death)
        while len(course):
            day[course] = members.stays.next_outside(patient[course], working_day(day[course]))
            course = course[day[course] <= horizon[patient[course]]]
            self._decide(course)

    def _decide(self, course: Integers) -> None:
        book, before = self._book, self._book.drug[course]
        held = before != EMPTY
        action, slot = (
            draw_columns(self._rates[course], self._rng),
            draw_columns(held * SLOT_WEIGHTS, self._rng),
        )
        due = self._slot_due[course] != EMPTY
        slot[due] = self._slot_due[course[due]]
        action[due] = np.where(self._is_trial[course[due]], ACTIONS.index("drop"), ACTIONS.index("raise"))
        self._slot_due[course], self._is_trial[course] = EMPTY, False
        drugs = held.sum(axis=1)
        raises, lowers, adds, drops, switches, stops = (
            (action == n) & (drugs > 0) for n in range(len(ACTIONS))
        )
        drops &= drugs > 1

        self._start(course[drugs == 0])
        self._step(course[raises], slot[raises], 1)
        self._step(course[lowers], slot[lowers], -1)
        self._add(course[adds & ~held.all(axis=1)], ADD)
        book.order(course[drops], slot[drops], DROP)
        self._switch(course[switches], slot[switches])
        row, filled = np.nonzero(held & stops[:, None])
        book.order(course[row], filled, STOP)
        self._stopped_drug[course[stops]] = before[stops, 0]

        after = book.drug[course]
        book.day[course] += self._wait(course, ((after != before) & (after != EMPTY)).any(axis=1), stops)

    def _wait(self, course: Integers, has_new_drug: Flags, stopped: Flags) -> Integers:
        rng, n, rate = self._rng, len(course), self._rates[course].sum(axis=1)
        reviewed = has_new_drug & self._chance(course, -np.expm1(-rate * REVIEW_YEARS))
        days = np.where(reviewed, rng.lognormal(np.log(REVIEW_DAYS), 0.8, n), rng.exponential(YEAR / rate))
        away = np.where(self._chance(course, RESTARTS_SOON), 0, rng.exponential(LATER_DAYS, n))
        days = np.where(stopped, rng.uniform(*SOON_DAYS, n) + away, FEWEST_DAYS_BETWEEN + days)
        return np.where(self._slot_due[course] != EMPTY, rng.choice(STEP_DAYS, n), days.astype(int))

    def _start(self, course: Integers) -> None:
        slot = np.zeros_like(course)
        again = (self._stopped_drug[course] != EMPTY) & self._chance(course, RESTARTS_THE_SAME)
        drug = np.where(again, self._stopped_drug[course], self._book.choose(course, slot))
        self._order(course, slot, START, drug, self._book.starting_level(drug))
        add_ons = self._rates[course, ACTIONS.index("add")]
        self._add(course[self._chance(course, STARTS_WITH_TWO * add_ons)], START)

    def _step(self, course: Integers, slot: Integers, step: int) -> None:
        drug, level = self._book.drug[course, slot], self._book.level[course, slot] + step
        can = level < self._of("levels")[drug] if step > 0 else level + 1 >= self._of("target")[drug]
        self._order(course[can], slot[can], DOSE_CHANGE, drug[can], level[can])

    def _add(self, course: Integers, change: int) -> None:
        slot = np.argmax(self._book.drug[course] == EMPTY, axis=1)
        drug = self._book.choose(course, slot)
        course, slot, drug = (values[drug != EMPTY] for values in (course, slot, drug))
        self._is_trial[course] = self._chance(course, TRIAL_ADD_ONS)
        self._order(course, slot, change, drug, self._book.starting_level(drug))

    def _switch(self, course: Integers, slot: Integers) -> None:
        book, drug = self._book, self._book.choose(course, slot)
        course, slot, drug = (values[drug != EMPTY] for values in (course, slot, drug))
        old, old_level = book.drug[course, slot], book.level[course, slot]
        taper_days = self._rng.choice(self._habits.taper_days, len(course))
        taper_days *= self._tapers[course] & self._chance(course, self._habits.tapered)
        # A taper is either a short prescription at a lower dose, or some more days from the old bottle.
        lower = (taper_days > 0) & (old_level > 0) & self._chance(course, TAPERS_AT_A_LOWER_DOSE)
        book.order(course[lower], TAPER_SLOT, NO_CHANGE, old[lower], old_level[lower] // 2, exact_supply=True)
        book.order(course[lower], TAPER_SLOT, NO_CHANGE, after_days=taper_days[lower])
        # A move to or from a combination tablet can add or drop one ingredient and keep the other.
        had, has = self._of("ingredients")[old], self._of("ingredients")[drug]
        change = np.select([had & has == had, had & has == has], [ADD, DROP], SWITCH)
        as_strong = old_level * self._of("levels")[drug] // self._of("levels")[old]
        starts_low = self._tapers[course] | (self._of("start")[drug] == 1)
        level = np.where(starts_low, book.starting_level(drug), as_strong)
        self._order(course, slot, change, drug, level, overlap_days=taper_days * ~lower)

    def _order(
        self,
        course: Integers,
        slot: Integers,
        change: Integers | int,
        drug: Integers,
        level: Integers,
        overlap_days: Integers | int = 0,
    ) -> None:
        climbing = (level + 1 < self._of("target")[drug]) & self._chance(course, TITRATED)
        due = climbing | self._is_trial[course]
        self._slot_due[course[due]] = slot[due]
        exact = due & self._chance(course, EXACT_SUPPLIES)
        self._book.order(course, slot, change, drug, level, exact_supply=exact, overlap_days=overlap_days)

    def _chance(self, course: Integers, share: float | Floats) -> Flags:
        return self._rng.random(len(course)) < share
