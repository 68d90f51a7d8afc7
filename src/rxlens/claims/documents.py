"""One row for each prescriber and period, from the totals and any prescribers tables."""

from collections.abc import Sequence

import polars as pl

from rxlens.claims.periods import UNDATED
from rxlens.claims.spelling import commonest, respelt
from rxlens.kernels import Integers

DESCRIBED = ["name", "first_name", "specialty", "state", "risk_score"]
REPORTED = ["claims", "cost", "beneficiaries", "opioid_claims", "opioid_cost", "opioid_beneficiaries"]


def documents_of(
    who: pl.DataFrame, periods: Sequence[str], prescribers: pl.DataFrame | None
) -> tuple[pl.DataFrame, Integers]:
    """The documents, and the document of each entry in `who`."""
    keys = ["prescriber_id", "period"]
    documents = (
        who.select(keys)
        .unique()
        .sort(pl.col("prescriber_id").cast(str), pl.col("period").cast(str).cast(pl.Enum(periods)))
        .with_row_index("document")
    )
    who = who.join(documents, on=keys, maintain_order="left")
    for column in DESCRIBED:
        values = commonest(who, ["document"], column)
        documents = documents.join(values, on="document", how="left", maintain_order="left")
    documents = documents.drop("document").with_columns(pl.col(pl.Categorical).cast(str))
    documents = _described_by(documents, prescribers).with_columns(claims=1)
    documents = respelt(documents, "specialty").with_columns(
        pl.col("state").str.to_uppercase(),
        name=pl.concat_str("name", "first_name", separator=", ", ignore_nulls=True).replace("", None),
    )
    return documents.drop("first_name", "claims"), who["document"].cast(pl.Int32).to_numpy()


def _described_by(documents: pl.DataFrame, prescribers: pl.DataFrame | None) -> pl.DataFrame:
    """Fill blanks from the row of the same period, else of its year, else an undated one."""
    reported = [f"reported_{column}" for column in REPORTED]
    documents = documents.with_columns(pl.lit(None, pl.Float64).alias(name) for name in reported)
    if prescribers is None:
        return documents
    known = (
        prescribers.with_columns(pl.col(pl.Categorical).cast(str))
        .group_by("prescriber_id", match=pl.col("period").fill_null(UNDATED))
        .agg(pl.col(DESCRIBED).max(), pl.col(REPORTED).max().name.prefix("reported_"))
    )
    if (documents["period"] == UNDATED).all():
        known = known.sort("match").unique("prescriber_id", keep="last")
        known = known.with_columns(match=pl.lit(UNDATED))
    filled = [*DESCRIBED, *reported]
    for match in (pl.col("period"), pl.col("period").str.head(4), pl.lit(UNDATED)):
        joined = documents.with_columns(match=match).join(
            known, on=["prescriber_id", "match"], how="left", maintain_order="left"
        )
        documents = documents.with_columns(joined.select(pl.coalesce(c, f"{c}_right") for c in filled))
    return documents
