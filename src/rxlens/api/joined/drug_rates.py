"""The prices that are posted for the plan's drugs.

A price is a drug's if it has one of that drug's NDCs, or if it is a drug's price at all and its description
names the same ingredients. Without that condition, a test for a drug's level in the blood would count.
"""

import polars as pl

from rxlens.analyses.rates.codes import DOLLAR
from rxlens.analyses.rates.files.sink import CODE
from rxlens.claims.drugs.names import components
from rxlens.claims.ndc import billing_form
from rxlens.results import Result

_IS_OF_A_DRUG = (
    pl.col("code").str.contains(r"^[JQ]\d{4}$")
    | pl.col("ndc").is_not_null()
    | pl.col("drug_unit").is_not_null()
)
_ITEM = ["description", "ndc"]


def drug_rates(rates: Result, drugs: pl.Series, products: pl.DataFrame | None) -> pl.DataFrame:
    """A row for each drug, code and source. `products` has the claims' NDCs."""
    posted = (
        rates.posted.with_columns(pl.coalesce("ndc", pl.when(code_type="NDC").then("code")))
        .filter(_IS_OF_A_DRUG, pl.col("amount") > 0, kind=DOLLAR)
        .select(*CODE, *_ITEM, "source", "provider", "amount")
    )
    items = posted.group_by(*CODE, *_ITEM).len().collect(engine="streaming")
    items = items.with_columns(drug=_drugs_of(items, drugs, products))
    # A catch-all code such as J3490 is no one drug's, and neither is its canonical rate.
    items = items.with_columns(
        is_its_code=pl.col("len").sum().over(*CODE, "drug") > pl.col("len").sum().over(CODE) / 2
    )
    amount = pl.col("amount")
    prices = (
        posted.join(items.drop_nulls("drug").lazy(), on=[*CODE, *_ITEM], nulls_equal=True)
        .group_by("drug", *CODE, "source")
        .agg(
            pl.col("description").mode().min(),
            pl.col("is_its_code").first(),
            prices=pl.len(),
            lowest=amount.min(),
            median=amount.median(),
            highest=amount.max(),
        )
        .collect(engine="streaming")
    )
    canonical = (
        rates.canonical.filter(pl.col("rate").is_not_null(), pl.col("code").is_in(prices["code"].implode()))
        .group_by(CODE)
        .agg(pl.col("billing_unit").max(), canonical_rates=pl.len(), canonical_median=pl.col("rate").median())
        .with_columns(is_its_code=True)
        .collect(engine="streaming")
    )
    return (
        prices.join(canonical, on=[*CODE, "is_its_code"], how="left", nulls_equal=True)
        .drop("is_its_code")
        .sort("drug", *CODE, "source")
    )


def _drugs_of(items: pl.DataFrame, drugs: pl.Series, products: pl.DataFrame | None) -> pl.Series:
    by_ingredients = {_ingredients(name): name for name in drugs.sort(descending=True)}
    by_ingredients.pop(frozenset(), None)
    described = {
        text: by_ingredients.get(_ingredients(text)) for text in items["description"].drop_nulls().unique()
    }
    coded = (
        dict(products.drop_nulls("ndc").select("ndc", "ingredients").rows()) if products is not None else {}
    )
    return items.select(
        pl.coalesce(
            billing_form(pl.col("ndc")).replace_strict(coded, default=None, return_dtype=pl.String),
            pl.col("description").replace_strict(described, default=None, return_dtype=pl.String),
        )
    ).to_series()


def _ingredients(text: str) -> frozenset[str]:
    """Only those that the reference knows, since a description has many other words."""
    return frozenset(part.ingredient for part in components(text) if part.drug_class)
