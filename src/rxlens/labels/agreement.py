"""What reviewers did, and how far they agree. `item` names what was judged."""

import polars as pl

from rxlens.labels.store import SKIP, YES


def reviewers(decisions: pl.DataFrame) -> pl.DataFrame:
    combine = pl.col("combine")
    counts = {"decisions": pl.len(), "yes": (combine == YES).sum(), "skipped": (combine == SKIP).sum()}
    return (
        decisions.group_by("reviewer")
        .agg(**counts, median_seconds=pl.col("seconds").median())
        .sort("reviewer")
    )


def agreement(decisions: pl.DataFrame, item: str) -> pl.DataFrame:
    """For each two reviewers, on the items that both judged. Cohen's kappa is null if neither ever varies."""
    judged = decisions.filter(pl.col("combine") != SKIP).select(item, "reviewer", "combine")
    shared = judged.join(judged, on=item, suffix="_2").filter(pl.col("reviewer") < pl.col("reviewer_2"))
    one, other = pl.col("combine"), pl.col("combine_2")
    agreed = (one == other).mean()
    by_chance = one.mean() * other.mean() + (1 - one.mean()) * (1 - other.mean())
    return (
        shared.group_by(reviewer_1="reviewer", reviewer_2="reviewer_2")
        .agg(shared=pl.len(), agreement=agreed, kappa=((agreed - by_chance) / (1 - by_chance)).fill_nan(None))
        .sort("reviewer_1", "reviewer_2")
    )
