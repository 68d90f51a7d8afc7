"""From reviewers' verdicts to one example for each labelled pair."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from rxlens.claims.dataset.stored import SideTable
from rxlens.labels import NO, SKIP, YES
from rxlens.labels.store import COLUMNS, one_spelling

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
    """Tables of labels, as the store would hold them. A row without a verdict is no label."""
    verdict = pl.col("combine").replace_strict({"yes": YES, "no": NO}, default=SKIP, return_dtype=pl.Int8)
    given = (
        table.rows.drop_nulls(["claim_1", "claim_2", "combine"]).with_columns(verdict).collect()
        for table in tables
    )
    labels = pl.concat([pl.DataFrame(schema=COLUMNS), *given], how="diagonal_relaxed")
    return labels.with_columns(pl.col("reviewer").fill_null(UNNAMED))


def matched(decisions: pl.DataFrame, pairs: pl.DataFrame) -> pl.DataFrame:
    """Each decision that names a pair, whichever claim it names first, with that pair's number.

    Two combinations can be a pair in two classes. Without a patient, ids that several share name no pair.
    """
    keys = pairs.select("pair", "claim_1", "claim_2", owner="patient_id")
    found = decisions.with_row_index("decision").join(_either_way(keys), on=["claim_1", "claim_2"])
    found = found.filter(pl.col("patient_id").is_null() | (pl.col("patient_id") == pl.col("owner")))
    return (
        found.filter(pl.col("owner").n_unique().over("decision") == 1).drop("owner").sort("decision", "pair")
    )


def _either_way(keys: pl.DataFrame) -> pl.DataFrame:
    return pl.concat([keys, keys.with_columns(claim_1="claim_2", claim_2="claim_1")])


def examples_of(decisions: pl.DataFrame, pairs: pl.DataFrame) -> Examples:
    """The majority of reviewers decides."""
    found = matched(one_spelling(decisions), pairs)
    was_random = (~pl.col("selection").is_in([GUIDED, SHARED])).fill_null(True).any().over("pair")
    standing = found.with_columns(is_random=was_random).unique(
        ["pair", "reviewer"], keep="last", maintain_order=True
    )
    votes = (
        standing.filter(pl.col("combine") != SKIP)
        .group_by("pair", maintain_order=True)
        .agg(share=pl.col("combine").mean(), is_random=pl.col("is_random").first())
    )
    decided = votes.filter(pl.col("share") != 0.5)
    keys = pairs.select("claim_1", "claim_2")
    by_claims = len(decisions.join(_either_way(keys), on=keys.columns, how="semi"))
    left_out = {
        "name no pair in these claims": len(decisions) - by_claims,
        "name the claims of another patient_id, or of several patients": by_claims
        - found["decision"].n_unique(),
        "give way to the same reviewer's later label": len(found) - len(standing),
        "are skips": int((standing["combine"] == SKIP).sum()),
        "are pairs on which reviewers are evenly split": len(votes) - len(decided),
    }
    labelled = pairs[decided["pair"]].with_columns(decided["is_random"], combine=decided["share"] > 0.5)
    return Examples(labelled, standing, left_out)
