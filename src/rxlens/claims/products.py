"""One row for each product, whatever the letter case of its names."""

import polars as pl

from rxlens.claims.spelling import commonest, folded, respelt
from rxlens.errors import InputError
from rxlens.kernels import Integers

MOST_DRUGS = 50_000


def products_of(what: pl.DataFrame) -> tuple[pl.DataFrame, Integers]:
    """The products, and the product of each entry in `what`."""
    what = what.with_columns(pl.col("drug", "brand", "bnf_code").cast(str))
    what = respelt(respelt(_named_by_code(what), "drug"), "brand")
    if (drugs := what["drug"].n_unique()) > MOST_DRUGS:
        raise InputError(
            f"The data name {drugs:,} different drugs, and the limit is {MOST_DRUGS:,}. "
            "Check that the drug column holds generic names."
        )
    keys = ["drug", "brand", "bnf_code", "unit"]
    products = (
        what.select(keys)
        .unique()
        .sort(folded("drug"), folded("brand"), "bnf_code", "unit")
        .with_row_index("product")
    )
    entries = what.join(products, on=keys, nulls_equal=True, maintain_order="left")
    return products.drop("product"), entries["product"].cast(pl.Int32).to_numpy()


def _named_by_code(what: pl.DataFrame) -> pl.DataFrame:
    """English files may name only the presentation. All those of one BNF substance are one drug."""
    if what["bnf_code"].is_null().all():
        return what
    code = pl.col("bnf_code").str.to_uppercase()
    what = what.with_columns(code.str.head(9), is_generic=code.str.slice(9) == "AA")
    is_best_name = pl.col("is_generic") == pl.col("is_generic").max().over("bnf_code")
    names = commonest(respelt(what.filter(is_best_name), "drug"), ["bnf_code"], "drug").select(
        "bnf_code",
        substance=pl.when(pl.col("drug").is_duplicated())
        .then(pl.format("{} ({})", "drug", "bnf_code"))
        .otherwise("drug"),
    )
    named = what.join(names, on="bnf_code", how="left", maintain_order="left")
    return named.with_columns(drug=pl.coalesce("substance", "drug")).drop("substance")
