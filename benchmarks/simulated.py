"""Simulated totals written as CMS releases them: a file by drug and a file by provider for each year."""

import polars as pl

from rxlens.analyses.simulate.totals import simulate_totals

# 6,400 prescriber-years, about 980 drugs and 11M claims, as in the paper.
PAPER_SIZE = {"prescribers": 1_380, "drugs": 1_000, "volume": 1.15}
# 25M rows and 1.1M prescribers.
NATIONAL_YEAR = {
    "prescribers": 1_275_000,
    "years": [2024],
    "drugs": 1_700,
    "specialties": 180,
    "volume": 0.68,
}


def write_cms_files(folder, **size):
    """Returns the truth about what was planted."""
    folder.mkdir(parents=True)
    truths = []
    for block in simulate_totals(**size):
        for suffix, rows in (("NPIBN", _by_drug(block.totals)), ("NPI", _by_provider(block.prescribers))):
            for (year,), part in rows.partition_by("period", as_dict=True, include_key=False).items():
                path = folder / f"SIMULATED_DY{year % 100}_{suffix}.csv"
                is_new = not path.exists()
                with path.open("ab") as file:
                    part.write_csv(file, include_header=is_new)
        truths.append(block.truth)
    return pl.concat(truths)


def _by_drug(totals):
    over_65 = {f"GE65_{name}": "claims" for name in ("Tot_Clms", "Tot_30day_Fills", "Tot_Day_Suply")}
    return totals.sort("prescriber_id", maintain_order=True).select(
        "period",
        Prscrbr_NPI="prescriber_id",
        Prscrbr_Last_Org_Name="Surname" + pl.col("prescriber_id").str.tail(5),
        Prscrbr_First_Name=pl.lit("Given"),
        Prscrbr_City=pl.lit("Simulated City"),
        Prscrbr_State_Abrvtn="state",
        Prscrbr_State_FIPS=33,
        Prscrbr_Type="specialty",
        Prscrbr_Type_Src=pl.lit("Claim-Specialty"),
        Brnd_Name="brand",
        Gnrc_Name="drug",
        Tot_Clms="claims",
        Tot_30day_Fills="fills_30day",
        Tot_Day_Suply=(pl.col("fills_30day") * 30).round().cast(int),
        Tot_Drug_Cst="cost",
        Tot_Benes=pl.when(pl.col("claims") >= 44).then(pl.col("claims") // 4),
        GE65_Sprsn_Flag=pl.lit(None),
        **over_65,
        GE65_Tot_Drug_Cst="cost",
        GE65_Bene_Sprsn_Flag=pl.lit("*"),
        GE65_Tot_Benes=pl.lit(None),
    )


def _by_provider(prescribers):
    def published(column):
        return pl.when(~pl.col(column).is_between(1, 10)).then(pl.col(column).cast(int))

    return prescribers.select(
        "period",
        PRSCRBR_NPI="prescriber_id",
        Tot_Clms=pl.col("claims").cast(int),
        Tot_Drug_Cst="cost",
        Tot_Benes=published("beneficiaries"),
        Opioid_Tot_Clms=published("opioid_claims"),
        Opioid_Tot_Drug_Cst="opioid_cost",
        Opioid_Tot_Benes=published("opioid_beneficiaries"),
        Bene_Avg_Risk_Scre="risk_score",
    )
