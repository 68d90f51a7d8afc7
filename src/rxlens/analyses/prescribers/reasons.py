"""Each prescriber's reason: their strongest evidence under the weights in force, or why there is none."""

import polars as pl

from rxlens.analyses.prescribers.frontiers import index_weights
from rxlens.analyses.prescribers.names import OTHER_CRITERIA, measure_title
from rxlens.analyses.prescribers.ranking import Ranker
from rxlens.analyses.prescribers.scoring import criterion_weights
from rxlens.analyses.prescribers.settings import PrescriberSettings
from rxlens.analyses.prescribers.time_weights import period_weights
from rxlens.claims.totals import exact_sum

MOST_FINDINGS = 3
ABOUT_MONEY = ["price", "brand"]
LEAST_SHARE_OF_STRONGEST = 0.5


def with_reasons(
    leads: pl.DataFrame, evidence: pl.LazyFrame, ranker: Ranker, settings: PrescriberSettings
) -> pl.DataFrame:
    """Adds `reason`, and the `criterion` and money `at_stake` of its first finding."""
    told = _told(evidence.join(leads.lazy(), on="prescriber_id", how="semi"), ranker, settings)
    leads = leads.join(told, on="prescriber_id", how="left", maintain_order="left")
    judged = (
        pl.when(pl.col("evidence").is_not_null())
        .then(pl.col("findings").fill_null("Nothing stands out against peers."))
        .when(pl.col("gini_pattern").is_null())
        .then(pl.lit("Not assessed: no claims in the periods that have weight."))
        .when(pl.col("lacks_peers"))
        .then(pl.lit("Not assessed: too few peers in this or any similar specialty."))
        .otherwise(pl.lit(f"Not assessed: too few claims (under {settings.min_claims:,} a period)."))
    )
    if settings.ranking != "evidence":
        position = pl.concat_str(_position(settings), "findings", separator=" ", ignore_nulls=True)
        unranked = pl.lit("Not assessed: a measure that this ranking needs is unknown.")
        judged = pl.when(pl.col("score").is_not_null()).then(position).otherwise(unranked)
    return leads.with_columns(reason=judged).drop("findings", "lacks_peers")


def _told(evidence: pl.LazyFrame, ranker: Ranker, settings: PrescriberSettings) -> pl.DataFrame:
    weights = criterion_weights(ranker.criteria, settings.weight)
    in_time = dict(zip(ranker.periods, period_weights(ranker.periods, settings) ** 0.5, strict=True))
    weight = pl.col("criterion").replace_strict(weights, return_dtype=pl.Float64)
    weight *= pl.col("period").replace_strict(in_time, return_dtype=pl.Float64)
    weighed, criterion = pl.col("weighed"), pl.col("criterion")
    at_stake = exact_sum(pl.col("at_stake").clip(0)).over("prescriber_id", criterion)
    # Several criteria often point at one drug. It is told once, by its type if that is among them.
    subject = pl.when(criterion.is_in(ABOUT_MONEY)).then(criterion).otherwise("top_drug")
    is_type = ~criterion.is_in(list(OTHER_CRITERIA))
    return (
        evidence.with_columns(weighed=pl.col("strength") * weight, subject=subject)
        .filter(weighed > 0)
        .with_columns(at_stake=at_stake, text=pl.concat_str("text", _recurrence(), ignore_nulls=True))
        .filter((weighed >= LEAST_SHARE_OF_STRONGEST * weighed.max().over("prescriber_id")) | is_type)
        .sort(
            weighed.max().over("prescriber_id", "subject"),
            is_type,
            weighed,
            criterion,
            "period",
            descending=True,
        )
        .unique(["prescriber_id", "subject"], keep="first", maintain_order=True)
        .unique(["prescriber_id", "criterion"], keep="first", maintain_order=True)
        .group_by("prescriber_id")
        .agg(
            pl.col("criterion", "at_stake").first(), findings=pl.col("text").head(MOST_FINDINGS).str.join(" ")
        )
        .collect()
    )


def _recurrence() -> pl.Expr:
    others = pl.len().over("prescriber_id", "criterion") - 1
    return (
        pl.when(others == 1)
        .then(pl.lit(" Also in 1 other period."))
        .when(others > 1)
        .then(pl.format(" Also in {} other periods.", others))
    )


def _position(settings: PrescriberSettings) -> pl.Expr:
    names = {
        "rectangle": [*settings.above, *settings.below],
        "index": list(index_weights(settings)),
    }.get(settings.ranking) or settings.axes
    values = (
        pl.lit(f"{measure_title(name)} ") + pl.col(name).round(3).cast(pl.String)
        for name in dict.fromkeys(names)
    )
    return pl.format("{}.", pl.concat_str(values, separator=", ", ignore_nulls=True))
