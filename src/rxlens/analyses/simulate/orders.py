"""A book of prescribers' orders, and the choice of a drug.

A course's regimen has a few slots. An order puts a drug at a dose level into one, or empties it, and holds
until that slot's next order.
"""

import numpy as np
import polars as pl

from rxlens.analyses.simulate.catalog import catalog
from rxlens.analyses.simulate.courses import Courses, draw_columns
from rxlens.analyses.simulate.providers import TASTES, Providers
from rxlens.kernels import Flags, Integers

CHANGES = ("start", "dose change", "add", "drop", "switch", "stop")
START, DOSE_CHANGE, ADD, DROP, SWITCH, STOP = range(len(CHANGES))
NO_CHANGE = EMPTY = -1
SLOTS = 3
TAPER_SLOT = SLOTS  # For a drug on its way out. It is not part of the regimen that decisions look at.
COLUMNS = ("course", "day", "slot", "drug", "level", "change", "exact_supply", "overlap_days")


class OrderBook:
    def __init__(self, courses: Courses, providers: Providers, rng: np.random.Generator) -> None:
        self.courses, self._tastes, self._rng = courses, providers.tastes, rng
        n = len(courses.patient)
        self.day = np.zeros(n, int)  # The day that each course has reached.
        self.drug, self.level = np.full((n, SLOTS), EMPTY), np.zeros((n, SLOTS), int)
        self._written: list[list[np.ndarray]] = []

        of_drugs = catalog().of_drugs
        sizes = np.bincount(of_drugs("condition"))
        places = np.arange(sizes.max())
        self._menus = np.where(places < sizes[:, None], (np.cumsum(sizes) - sizes)[:, None] + places, EMPTY)
        # These end with a zero, for `EMPTY` to index.
        self._kinds = np.append(of_drugs("kinds"), 0)
        self._weights = np.array([np.append(of_drugs(role), 0) for role in ("first", "added")])
        self._starting_levels = of_drugs("start")

    def order(
        self,
        course: Integers,
        slot: Integers | int,
        change: Integers | int,
        drug: Integers | int = EMPTY,
        level: Integers | int = 0,
        *,
        after_days: Integers | int = 0,
        exact_supply: Flags | bool = False,
        overlap_days: Integers | int = 0,
    ) -> None:
        """`exact_supply` dispenses just enough to last until the next order. The slot's last drug goes on
        for `overlap_days`.
        """
        values = (
            course,
            self.day[course] + after_days,
            slot,
            drug,
            level,
            change,
            exact_supply,
            overlap_days,
        )
        self._written.append([np.full(len(course), value) for value in values])
        if not np.any(slot == TAPER_SLOT):
            self.drug[course, slot], self.level[course, slot] = drug, level

    def choose(self, course: Integers, slot: Integers) -> Integers:
        """A new drug for the slot that goes with the other slots' drugs; `EMPTY` if there is none."""
        menu, held = self._menus[self.courses.condition[course]], self.drug[course]
        is_slot = np.arange(SLOTS) == slot[:, None]
        other_kinds = np.bitwise_or.reduce(self._kinds[held] * ~is_slot, axis=1)
        fits = (self._kinds[menu] & other_kinds[:, None] == 0) & (menu != held[is_slot][:, None])
        taste = self._tastes[self.courses.prescriber[course, None] % TASTES, menu]
        place = draw_columns(self._weights[np.minimum(slot, 1)[:, None], menu] * taste * fits, self._rng)
        return np.where(place < 0, EMPTY, menu[np.arange(len(course)), place])

    def starting_level(self, drug: Integers) -> Integers:
        return (np.sqrt(self._rng.random(len(drug))) * self._starting_levels[drug]).astype(int)

    def table(self) -> pl.DataFrame:
        """Sorted by course, slot and day."""
        columns = zip(COLUMNS, zip(*self._written, strict=True), strict=True)
        orders = pl.DataFrame({name: np.concatenate(parts) for name, parts in columns})
        # Each slot's orders were written in the order of their days.
        return orders.sort(pl.col("course") * (SLOTS + 1) + pl.col("slot"), maintain_order=True)
