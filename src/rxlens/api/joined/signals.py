"""Each prescriber as the ranking, the screening and the billing measures see them."""

from collections.abc import Mapping

import polars as pl

from rxlens.results import Result

# Three methods that each point at a prescriber on other evidence. Null where one could not check.
SIGNALS = {"is_lead": "A lead", "stands_out": "Many flags", "bills_above_peers": "High billing"}
_COLUMNS = pl.Schema(
    {
        **dict.fromkeys(("prescriber_id", "name", "specialty"), pl.String),
        **dict.fromkeys(SIGNALS, pl.Boolean),
        "rank": pl.Int64,
        "at_stake": pl.Float64,
        **dict.fromkeys(("flagged_prescriptions", "opioid_flagged_patients", "rests_on"), pl.Int64),
        **dict.fromkeys(("reason", "billing_reason"), pl.String),
    }
)


def prescriber_findings(results: Mapping[str, Result]) -> pl.DataFrame:
    """Those with the most signals first, and then by rank."""
    said = [_COLUMNS.to_frame().lazy()]
    if ranked := results.get("prescribers"):
        is_lead = pl.when(pl.col("rank").is_not_null()).then("is_lead")
        own = ("prescriber_id", "name", "specialty", "rank", "at_stake", "rests_on", "reason")
        said.append(ranked.leads.select(*own, is_lead=is_lead))
    screened = results["screen"].tables if "screen" in results else {}
    if "prescribers" in screened:
        said.append(
            screened["prescribers"].select(
                "prescriber_id", "^specialty$", "stands_out", flagged_prescriptions="flagged"
            )
        )
    if "prescriber_billing" in screened:
        said.append(
            screened["prescriber_billing"].select(
                "prescriber_id",
                bills_above_peers=pl.when("checked").then("flagged"),
                billing_reason="reason",
                opioid_flagged_patients="flagged_patients",
            )
        )
    rows = pl.concat(said, how="diagonal_relaxed").collect().cast(_COLUMNS)
    return (
        rows.group_by("prescriber_id")
        .agg(pl.all().drop_nulls().first())
        .with_columns(signals=pl.sum_horizontal(*SIGNALS))
        .sort("signals", "rank", "prescriber_id", descending=[True, False, False], nulls_last=True)
    )
