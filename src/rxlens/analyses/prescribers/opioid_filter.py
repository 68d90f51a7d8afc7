"""The paper's filter: keep the specialties with the most opioid claims per beneficiary."""

from dataclasses import replace

import polars as pl

from rxlens.claims import Totals
from rxlens.errors import InputError
from rxlens.kernels import sum_by


def keep_opioid_specialties(totals: Totals, count: int) -> Totals:
    """Drops rows from `totals.rows` in place."""
    rows = totals.rows
    is_opioid = totals.types["opioid"].to_numpy()[rows.product]
    opioid_claims = pl.Series(sum_by(rows.document, rows.claims * is_opioid))
    known = totals.documents.with_columns(
        opioid_claims=pl.col("reported_opioid_claims").fill_null(opioid_claims)
    ).drop_nulls(["specialty", "reported_beneficiaries"])
    if not len(known):
        raise InputError(
            "--opioid-specialties needs each prescriber's specialty and number of beneficiaries. "
            "Add CMS's file by provider, or a prescribers table with those columns."
        )
    rate = pl.col("opioid_claims").sum() / pl.col("reported_beneficiaries").sum()
    rates = known.group_by("specialty").agg(rate=rate.fill_nan(0))
    chosen = rates.sort("rate", "specialty", descending=[True, False])["specialty"].head(count)
    kept = totals.documents["specialty"].is_in(chosen.implode()).fill_null(False)
    rows.keep_documents(kept.to_numpy())
    return replace(totals, documents=totals.documents.filter(kept))
