"""From reviewers' verdicts to one example for each labelled pair."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from rxlens.claims.dataset.stored import SideTable
from rxlens.labels import NO, SKIP, YES
from rxlens.labels.store import COLUMNS

UNNAMED = "unnamed"
RANDOM, GUIDED, SHARED = "random", "guided", "shared"


@dataclass(frozen=True)
class Examples:
    """`pairs` have the features, `combine` and `is_random`, in the order in which they were first judged."""

    pairs: pl.DataFrame
    decisions: pl.DataFrame  # Those that match a pair, with its number.
    left_out: dict[str, int]

    def of_kind(self, same_drug: int) -> pl.DataFrame:
        return self.pairs.filter(pl.col("same_drug") == bool(same_drug))


def labels_in(tables: Sequence[SideTable]) -> pl.DataFrame:
    """Tables of labels, as the store would hold them. A row without a verdict counts as skipped."""
    verdict = pl.col("combine").replace_strict({"yes": YES, "no": NO}, default=SKIP, return_dtype=pl.Int8)
    given = (
        table.rows.with_columns(verdict).drop_nulls(["claim_1", "claim_2"]).collect() for table in tables
    )
    labels = pl.concat([pl.DataFrame(schema=COLUMNS), *given], how="diagonal_relaxed")
    return labels.with_columns(pl.col("reviewer").fill_null(UNNAMED))


def matched(decisions: pl.DataFrame, pairs: pl.DataFrame) -> pl.DataFrame:
    """Each decision that names a pair, whichever claim it names first, with that pair's number.

    Two combinations can be a pair in two classes. Without a patient, ids that several share name no pair.
    """
    keys = pairs.select("pair", "claim_1", "claim_2", owner="patient_id")
    either_way = pl.concat([keys, keys.with_columns(claim_1="claim_2", claim_2="claim_1")])
    found = decisions.with_row_index("decision").join(either_way, on=["claim_1", "claim_2"])
    found = found.filter(pl.col("patient_id").is_null() | (pl.col("patient_id") == pl.col("owner")))
    return (
        found.filter(pl.col("owner").n_unique().over("decision") == 1).drop("owner").sort("decision", "pair")
    )


def examples_of(decisions: pl.DataFrame, pairs: pl.DataFrame) -> Examples:
    """The majority of reviewers decides."""
    found = matched(decisions, pairs)
    standing = found.unique(["pair", "reviewer"], keep="last", maintain_order=True)
    votes = (
        standing.filter(pl.col("combine") != SKIP)
        .group_by("pair", maintain_order=True)
        .agg(share=pl.col("combine").mean(), is_random=pl.col("selection").first().ne_missing(GUIDED))
    )
    decided = votes.filter(pl.col("share") != 0.5)
    left_out = {
        "name no pair in these claims": len(decisions) - found["decision"].n_unique(),
        "are skips": int((standing["combine"] == SKIP).sum()),
        "are pairs on which reviewers are evenly split": len(votes) - len(decided),
    }
    labelled = pairs[decided["pair"]].with_columns(decided["is_random"], combine=decided["share"] > 0.5)
    return Examples(labelled, standing, left_out)
