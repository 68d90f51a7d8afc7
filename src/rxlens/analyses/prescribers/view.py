"""A result's tables, ready for the figures of the report and of the served pages."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import polars as pl

from rxlens.analyses.prescribers.ranking import Ranker
from rxlens.analyses.prescribers.settings import PrescriberSettings
from rxlens.results.disclosure import is_small

UNKNOWN_SPECIALTY = "Specialty unknown"


class View:
    """Figures of many prescribers leave out those that rest on 1 to 10 patients or claims."""

    def __init__(self, tables: Mapping[str, pl.LazyFrame], record: Mapping[str, Any]) -> None:
        self.tables, self.record = tables, record
        self.settings = PrescriberSettings.gather(**record["settings"])
        self.currency: str = record["currency"]

    @cached_property
    def ranker(self) -> Ranker:
        return Ranker(self.tables["prescriber_periods"].collect())

    @property
    def periods(self) -> tuple[str, ...]:
        return self.ranker.periods

    @cached_property
    def shown_periods(self) -> pl.DataFrame:
        return self.ranker.by_period.filter(~is_small(pl.col("rests_on")))

    @cached_property
    def specialties(self) -> list[str]:
        return sorted(self.ranker.prescribers["specialty"].drop_nulls().unique(), key=str.lower)

    @cached_property
    def evidence(self) -> pl.DataFrame:
        return self.tables["evidence"].collect()

    @cached_property
    def group_summary(self) -> pl.DataFrame:
        return self.tables["group_summary"].collect()

    @cached_property
    def group_names(self) -> dict[int, str]:
        return dict(self.group_summary.select("group", "name").iter_rows())

    @cached_property
    def specialty_mix(self) -> pl.DataFrame:
        return self.tables["specialty_mix"].collect()

    def benchmark(self, specialty: str | None, period: str) -> pl.DataFrame:
        """A specialty's mean mix in one period, a row for each group."""
        return self.specialty_mix.filter(pl.col("specialty").eq_missing(specialty), period=period)

    def of_prescriber(self, table: str, prescriber_id: str) -> pl.DataFrame:
        return self.tables[table].filter(prescriber_id=prescriber_id).collect()

    def by_period(self, rows: pl.DataFrame, column: str) -> list[float | None]:
        """`column` in the order of the periods, with gaps where `rows` have none."""
        known = dict(rows.select("period", column).iter_rows())
        return [known.get(period) for period in self.periods]
