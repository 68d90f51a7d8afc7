"""Plant anomalies in sizeable practices of the real Part D file."""

from pathlib import Path

import numpy as np
import polars as pl

REAL_FILE = Path(__file__).parents[2] / "shared/data/partd/PartD_Prescriber_PUF_NPI_Drug_16.csv"
SIZEABLE_CLAIMS = 500
FEWEST_CLAIMS_PUBLISHED = 11
FEWEST_IN_DONOR_SPECIALTY = 8
OPIOIDS = r"^(HYDROCODONE|OXYCODONE|TRAMADOL|MORPHINE|FENTANYL|HYDROMORPHONE|METHADONE)|CODEINE"


def real_totals():
    return pl.read_csv(REAL_FILE, infer_schema=False).select(
        prescriber_id="npi",
        specialty="specialty_description",
        drug="generic_name",
        brand="drug_name",
        claims=pl.col("total_claim_count").cast(int),
        fills_30day=pl.col("total_30_day_fill_count").cast(float),
        cost=pl.col("total_drug_cost").cast(float),
    )


def _with_more(own, source, share, rng):
    """`own` rows with `share` more claims, drawn from the products of `source` at their prices."""
    products = source.group_by("drug", "brand").agg(pl.col("claims", "fills_30day", "cost").sum())
    products = products.sort("drug", "brand")
    weights = products["claims"].to_numpy()
    drawn = pl.Series(rng.multinomial(int(share * own["claims"].sum()), weights / weights.sum()))
    added = products.with_columns(
        pl.col("fills_30day", "cost") * drawn / pl.col("claims"),
        claims=drawn,
        prescriber_id=pl.lit(own["prescriber_id"][0]),
        specialty=pl.lit(own["specialty"][0]),
    )
    rows = pl.concat([own, added.select(own.columns)])
    merged = rows.group_by("prescriber_id", "specialty", "drug", "brand").sum()
    return merged.filter(pl.col("claims") >= FEWEST_CLAIMS_PUBLISHED)  # As CMS would publish it.


def opioids(own, everyone, rng, share=0.4):
    return _with_more(own, everyone.filter(pl.col("drug").str.contains(OPIOIDS)), share, rng)


def foreign_drugs(own, everyone, rng):
    """The donor is any other specialty, even one as near as family practice to internal medicine."""
    sizes = everyone.group_by("specialty").agg(size=pl.col("prescriber_id").n_unique())
    donors = sizes.filter(
        pl.col("size") >= FEWEST_IN_DONOR_SPECIALTY, pl.col("specialty") != own["specialty"][0]
    )
    donor = rng.choice(sorted(donors["specialty"]))
    return _with_more(own, everyone.filter(specialty=donor), 0.4, rng)


def tripled_costs(own, everyone, rng):
    return own.with_columns(pl.col("cost") * 3)


def fewer_opioids(own, everyone, rng):
    return opioids(own, everyone, rng, share=0.15)


def higher_costs(own, everyone, rng):
    return own.with_columns(pl.col("cost") * 1.6)


def one_dear_drug(own, everyone, rng):
    """A fifth more claims, all for one drug that costs over $300 a claim."""
    prices = everyone.group_by("drug").agg(price=pl.col("cost").sum() / pl.col("claims").sum())
    drug = rng.choice(sorted(prices.filter(pl.col("price") > 300)["drug"]))
    return _with_more(own, everyone.filter(drug=drug), 0.2, rng)


def one_inflated_price(own, everyone, rng):
    dearest = pl.col("cost") == pl.col("cost").max()
    return own.with_columns(pl.when(dearest).then(pl.col("cost") * 8).otherwise("cost"))


def brands_for_generics(own, everyone, rng):
    """Every drug as the dearest brand that anyone prescribes, at that brand's price."""
    price = pl.col("cost").sum() / pl.col("fills_30day").sum()
    brands = everyone.group_by("drug", "brand").agg(price=price).sort("price", "brand")
    switched = own.drop("brand").join(brands.unique("drug", keep="last"), on="drug")
    return switched.with_columns(cost=pl.col("price") * pl.col("fills_30day")).select(own.columns)


def antipsychotics(own, everyone, rng):
    pattern = "^(QUETIAPINE|RISPERIDONE|OLANZAPINE|ARIPIPRAZOLE|HALOPERIDOL)"
    return _with_more(own, everyone.filter(pl.col("drug").str.contains(pattern)), 0.25, rng)


SPECIFIED_KINDS = {
    "40% more claims as opioids": opioids,
    "40% more from another specialty": foreign_drugs,
    "Tripled costs": tripled_costs,
}
FURTHER_KINDS = {
    "15% more claims as opioids": fewer_opioids,
    "25% more claims as antipsychotics": antipsychotics,
    "20% more claims for one dear drug": one_dear_drug,
    "Costs 60% higher": higher_costs,
    "The dearest row's cost × 8": one_inflated_price,
    "Dearest brands for generics": brands_for_generics,
}
KINDS = SPECIFIED_KINDS | FURTHER_KINDS


def plant(totals, kinds, each, seed):
    """`totals` with `each` practices changed in each of `kinds`, and a table of who they are."""
    rng = np.random.default_rng(seed)
    sizes = totals.group_by("prescriber_id").agg(pl.col("claims").sum())
    sizeable = sorted(sizes.filter(pl.col("claims") >= SIZEABLE_CLAIMS)["prescriber_id"])
    chosen = rng.choice(sizeable, each * len(kinds), replace=False).tolist()
    truth = pl.DataFrame({"prescriber_id": chosen, "kind": list(kinds) * each})
    changed = [KINDS[kind](totals.filter(prescriber_id=who), totals, rng) for who, kind in truth.iter_rows()]
    return pl.concat([totals.join(truth, on="prescriber_id", how="anti"), *changed]), truth
