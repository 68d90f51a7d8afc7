"""One row for each prescriber and period, from the totals and any prescribers tables."""

from collections.abc import Sequence

import polars as pl

from rxlens.claims.periods import UNDATED
from rxlens.claims.spelling import commonest, respelt
from rxlens.errors import InputError
from rxlens.kernels import Integers

DESCRIBED = ["name", "first_name", "specialty", "state", "risk_score"]
REPORTED = ["claims", "cost", "beneficiaries", "opioid_claims", "opioid_cost", "opioid_beneficiaries"]
_REPORTED = [f"reported_{column}" for column in REPORTED]


def documents_of(who: pl.DataFrame, periods: Sequence[str]) -> tuple[pl.DataFrame, Integers]:
    """The documents as the totals describe them, and the document of each entry in `who`."""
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
    return documents, who["document"].cast(pl.Int32).to_numpy()


def described(documents: pl.DataFrame, prescribers: Sequence[pl.DataFrame]) -> tuple[pl.DataFrame, int]:
    """The documents with what the prescribers tables add, and how many of those rows match none."""
    documents = documents.with_columns(pl.lit(None, pl.Float64).alias(name) for name in _REPORTED)
    unmatched = 0
    if sum(map(len, prescribers)):
        documents, unmatched = _filled(documents, pl.concat(prescribers))
    documents = respelt(documents.with_columns(claims=1), "specialty").with_columns(
        pl.col("state").str.to_uppercase(),
        name=pl.concat_str("name", "first_name", separator=", ", ignore_nulls=True).replace("", None),
    )
    return documents.drop("first_name", "claims"), unmatched


def _filled(documents: pl.DataFrame, prescribers: pl.DataFrame) -> tuple[pl.DataFrame, int]:
    """Fill blanks from the row of the same period, else of its year, else an undated one."""
    known = (
        prescribers.with_columns(pl.col(pl.Categorical).cast(str))
        .group_by("prescriber_id", match=pl.col("period").fill_null(UNDATED))
        .agg(pl.col(DESCRIBED).max(), pl.col(REPORTED).max().name.prefix("reported_"))
        .with_row_index("row")
    )
    if (documents["period"] == UNDATED).all():
        known = known.sort("match").unique("prescriber_id", keep="last")
        known = known.with_columns(match=pl.lit(UNDATED))
    filled, matched = [*DESCRIBED, *_REPORTED], pl.Series(dtype=pl.UInt32)
    for match in (pl.col("period"), pl.col("period").str.head(4), pl.lit(UNDATED)):
        joined = documents.with_columns(match=match).join(
            known, on=["prescriber_id", "match"], how="left", maintain_order="left"
        )
        documents = documents.with_columns(joined.select(pl.coalesce(c, f"{c}_right") for c in filled))
        matched = matched.append(joined["row"].drop_nulls()).unique()
    if not len(matched):
        raise InputError(
            "No row of the prescribers table matches a prescriber and period in the totals. "
            "Check that they are of the same year, and spell identifiers alike."
        )
    return documents, len(prescribers) - len(matched)
