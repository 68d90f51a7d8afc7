"""From one row for each prescriber and period to the `leads` table.

The analysis and the served pages both rank through here, so moving a slider gives what the same
setting would on the command line.
"""

from collections.abc import Mapping
from functools import cached_property, lru_cache

import numpy as np
import polars as pl

from rxlens.analyses.prescribers import frontiers, scoring
from rxlens.analyses.prescribers.settings import PrescriberSettings
from rxlens.analyses.prescribers.time_weights import period_weights, spread, weighted_mean
from rxlens.claims.periods import in_order
from rxlens.claims.totals import exact_sum
from rxlens.kernels import Flags, Floats, Integers

STRENGTH = "strength_"


def column(values: Floats) -> pl.Series:
    """Arrays mark the unknown with NaN, and tables with null."""
    return pl.Series(values.ravel(), nan_to_null=True)


class Ranker:
    def __init__(self, by_period: pl.DataFrame) -> None:
        """`by_period` is the `prescriber_periods` table, in its own order."""
        self.by_period = by_period
        self.periods = in_order(by_period["period"].unique())
        self.prescriber = by_period["prescriber_id"].rle_id().to_numpy().astype(np.int64)
        self._period = by_period["period"].cast(pl.Enum(self.periods)).to_physical().to_numpy()
        self._measures = {
            name: by_period[name].to_numpy()
            for name in by_period.columns
            if name.startswith("gini_") or (name.endswith("_score") and name != "risk_score")
        }
        self._strengths = {
            name.removeprefix(STRENGTH): by_period[name].to_numpy()
            for name in by_period.columns
            if name.startswith(STRENGTH)
        }
        self.measure_names, self.criteria = list(self._measures), list(self._strengths)
        self._over_time = lru_cache(maxsize=2)(self._measures_over_time)

    @cached_property
    def prescribers(self) -> pl.DataFrame:
        """What no setting changes. Names and specialties are the latest known."""
        described = self.by_period.group_by("prescriber_id", maintain_order=True).agg(
            pl.col("name", "specialty", "state").last(ignore_nulls=True),
            claims=pl.col("claims").sum(),
            cost=exact_sum(pl.col("cost")),
            periods=pl.len().cast(pl.Int64),
            lacks_peers=(pl.col("peers") == 0).any(),
            rests_on=pl.col("rests_on").max(),
            has_small_cell=pl.col("has_small_cell").any(),
        )
        spreads = {
            f"{name}_spread": column(spread(values, self.prescriber))
            for name, values in self._measures.items()
        }
        return described.with_columns(**spreads)

    @cached_property
    def volume(self) -> Floats:
        """Claims in an average period."""
        return (self.prescribers["claims"] / self.prescribers["periods"]).to_numpy()

    def measures(self, settings: PrescriberSettings) -> dict[str, Floats]:
        """Eq. 2 to 4, for each prescriber."""
        return self._over_time(tuple(period_weights(self.periods, settings)))

    def _measures_over_time(self, weights: tuple[float, ...]) -> dict[str, Floats]:
        by_document = np.array(weights)[self._period]
        return {
            name: weighted_mean(values, self.prescriber, by_document)
            for name, values in self._measures.items()
        }

    def strength(self, settings: PrescriberSettings, strengths: Mapping[str, Floats] | None = None) -> Floats:
        """Each prescriber's combined strength, from this run's `strengths` unless others are given."""
        return scoring.combined_strength(strengths or self._strengths, *self._weights(settings))

    def has_finding(
        self, settings: PrescriberSettings, strengths: Mapping[str, Floats] | None = None
    ) -> Flags:
        return scoring.has_finding(strengths or self._strengths, *self._weights(settings))

    def _weights(self, settings: PrescriberSettings) -> tuple[dict[str, float], Integers, Floats]:
        by_criterion = scoring.criterion_weights(self.criteria, settings.weight)
        return by_criterion, self.prescriber, period_weights(self.periods, settings)[self._period]

    def leads(self, settings: PrescriberSettings) -> pl.DataFrame:
        """A row for each prescriber, in the order of their ids, without reasons."""
        frontiers.check_measures(settings, self.measure_names)
        measures, strength = self.measures(settings), self.strength(settings)
        x, y = (measures[name] for name in settings.axes)
        scores = {
            "evidence": strength - scoring.usual_strength(strength, self.volume),
            "joint": frontiers.frontier_value(x, y, settings.frontier_weight, power=2),
            "linear": frontiers.frontier_value(x, y, settings.frontier_weight, power=1),
            "rectangle": frontiers.rectangle_margin(measures, frontiers.sides_of(settings)),
            "index": frontiers.weighted_index(measures, frontiers.index_weights(settings)),
        }
        score = scores[settings.ranking]
        rank = scoring.ranks(score)
        if settings.ranking == "rectangle":
            is_lead = score >= 0
        elif settings.ranking == "index" and settings.index_thresholds:
            is_lead = score > min(settings.index_thresholds)
        else:
            is_lead = rank <= scoring.lead_count(score, settings.top)
        if settings.ranking == "evidence":
            is_lead &= self.has_finding(settings)

        def level(name: str, thresholds: tuple[float, ...] = ()) -> pl.Expr:
            limits = thresholds or frontiers.at_percentiles(scores[name], settings.percentiles)
            grades = pl.Series(frontiers.grade(scores[name], limits))
            return pl.when(pl.Series(~np.isnan(scores[name]))).then(grades)

        return self.prescribers.with_columns(
            rank=column(rank).cast(pl.Int64),
            is_lead=is_lead,
            score=column(score),
            **{name: column(values) for name, values in measures.items()},
            **{name: column(scores[name]) for name in ("evidence", "joint", "linear", "index")},
            joint_level=level("joint"),
            linear_level=level("linear"),
            index_level=level("index", settings.index_thresholds),
            in_rectangle=column(scores["rectangle"]) >= 0,
        )
