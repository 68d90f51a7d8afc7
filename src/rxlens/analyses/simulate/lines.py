"""From orders to lines. A line is one product, so many a day, for as long as it is meant to be taken."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from rxlens.analyses.simulate.catalog import catalog
from rxlens.analyses.simulate.courses import Courses
from rxlens.analyses.simulate.days import NEVER
from rxlens.analyses.simulate.habits import Habits
from rxlens.analyses.simulate.members import Members
from rxlens.analyses.simulate.orders import DOSE_CHANGE, EMPTY, NO_CHANGE, SWITCH
from rxlens.kernels import Flags, Integers

RUN_IN_DAYS = 200  # Refills are followed from this long before joining, so that nobody starts afresh.
MOST_DAYS_AHEAD = 12
OPEN_END = NEVER // 2


@dataclass(frozen=True)
class Lines:
    """Sorted by patient."""

    patient: Integers
    course: Integers
    condition: Integers
    drug: Integers
    strand: Integers
    start: Integers
    end: Integers  # The last day; `OPEN_END` if nothing ends it.
    ending: Integers  # The change that ends it with nothing in its place, or `NO_CHANGE`.
    first_fill: Integers
    exact_supply: Flags  # One fill covers it.
    under_way: Flags  # It began before the run-in, and `start` is some later refill.


def lay_out_lines(
    orders: pl.DataFrame, courses: Courses, members: Members, habits: Habits, rng: np.random.Generator
) -> Lines:
    def of_next(column: str, otherwise: int) -> pl.Expr:
        is_followed = (pl.col("course").shift(-1) == pl.col("course")) & (
            pl.col("slot").shift(-1) == pl.col("slot")
        )
        return pl.when(is_followed).then(pl.col(column).shift(-1)).otherwise(otherwise)

    n = len(orders)
    collected_ahead = pl.col("change").is_in([DOSE_CHANGE, SWITCH]) & pl.Series(
        rng.random(n) < habits.collected_ahead
    )
    strands = (
        orders.with_columns(
            end=of_next("day", OPEN_END + 1) + of_next("overlap_days", 0) - 1,
            ending=pl.when(of_next("drug", 0) == EMPTY).then(of_next("change", 0)).otherwise(NO_CHANGE),
            way=(rng.random(n) < habits.other_tablets).astype(np.int64),
            days_ahead=collected_ahead * pl.Series(rng.integers(1, MOST_DAYS_AHEAD + 1, n)),
        )
        .filter(
            pl.col("end") >= members.joined[courses.patient[orders["course"].to_numpy()]] - RUN_IN_DAYS // 2
        )
        .join(catalog().ways, on=["drug", "level", "way"], maintain_order="left_right")
        .sort("course", "strand", "day", maintain_order=True)
    )
    # Going from 150 mg to 150 + 75 mg leaves the first strand, and its refills, as they were.
    course, strand, day, end = (strands[name].to_numpy() for name in ("course", "strand", "day", "end"))
    is_first = np.ones(len(strands), bool)
    is_first[1:] = (course[1:] != course[:-1]) | (strand[1:] != strand[:-1]) | (day[1:] != end[:-1] + 1)
    first, last = np.flatnonzero(is_first), np.flatnonzero(np.roll(is_first, -1))

    patient = courses.patient[course[first]]
    run_in = (members.joined - RUN_IN_DAYS)[patient]
    under_way = day[first] < run_in
    # Some of a patient's drugs have always been collected together, and others have not.
    refilled_after = rng.integers(90, size=(members.count, 3))[patient, course[first] % 3]
    start = np.where(under_way, run_in + refilled_after, day[first])
    ahead = start - strands["days_ahead"].to_numpy()[first] * ~under_way
    return Lines(
        patient=patient,
        course=course[first],
        condition=courses.condition[course[first]],
        drug=strands["drug"].to_numpy()[first],
        strand=strand[first],
        start=start,
        end=np.minimum(end[last], members.death[patient]),
        ending=np.where(end[last] < members.death[patient], strands["ending"].to_numpy()[last], NO_CHANGE),
        first_fill=members.stays.next_outside(patient, ahead),
        exact_supply=strands["exact_supply"].to_numpy()[first] & (first == last) & (end[last] < OPEN_END),
        under_way=under_way,
    )
