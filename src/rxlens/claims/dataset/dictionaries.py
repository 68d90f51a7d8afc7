"""Each job numbers products and names as it meets them. Here they get their places in sorted dictionaries.

Lists go both ways through the jobs' folders, so that nobody holds all the jobs' lists at once.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from rxlens.claims.dataset.stored import PRODUCT, coded_among
from rxlens.claims.ndc import billing_form
from rxlens.claims.spelling import folded, respelt
from rxlens.errors import InputError

# The FDA has issued about this many codes.
MOST_PRODUCTS = 1_000_000


def check_products(products: pl.DataFrame, source: str) -> None:
    if len(products) > MOST_PRODUCTS:
        raise InputError(
            f"{source}: over {MOST_PRODUCTS:,} different products are named, the limit. "
            "Check which columns hold the drug, the strength and the class."
        )


def save_met(folder: Path, products: pl.DataFrame, names: pl.Series) -> None:
    """A product's number is its row, and a name's is its code as a category."""
    products.cast(pl.String).write_ipc(folder / "products")
    pl.DataFrame({"name": names.cast(pl.String), "code": names.to_physical()}).write_ipc(folder / "names")


def sort_met(folders: Sequence[Path]) -> tuple[pl.DataFrame, pl.Series]:
    """The products and the names. Each job's folder gets what `recoded` needs."""
    met, names = pl.DataFrame(schema=dict.fromkeys(PRODUCT, pl.String)), pl.Series("name", dtype=pl.String)
    for folder in folders:
        met = pl.concat([met, _met(folder, "products")]).unique()
        names = names.append(_met(folder, "names")["name"]).unique()
        check_products(met, "The claims")
    (products, places), names = _sorted_products(met), names.sort()
    met, in_order = met.with_columns(place=places), names.to_frame().with_row_index("place")
    for folder in folders:
        own = _met(folder, "products").join(met, on=PRODUCT, nulls_equal=True, maintain_order="left")
        np.save(folder / "product.npy", own["place"].to_numpy())
        own = _met(folder, "names").join(in_order, on="name")
        codes = np.zeros(own["code"].to_numpy().max(initial=0) + 1, np.uint32)
        codes[own["code"].to_numpy()] = own["place"].to_numpy()
        np.save(folder / "name.npy", codes)
    return products, names


def recoded(claims: pl.DataFrame, folder: Path) -> pl.DataFrame:
    """From the numbers of the job that has this folder."""
    products, names = (np.load(folder / f"{name}.npy") for name in ("product", "name"))
    return claims.with_columns(
        *(pl.Series(name, names)[claims[name]] for name in coded_among(claims.columns)),
        product=products[claims["product"].to_numpy()],
    )


def _met(folder: Path, name: str) -> pl.DataFrame:
    return pl.read_ipc((folder / name).read_bytes())


def _sorted_products(met: pl.DataFrame) -> tuple[pl.DataFrame, pl.Series]:
    """One product for each spelling, whatever its letter case; and the product of each one `met`."""
    met = met.with_columns(billing_form(pl.col("ndc")).alias("ndc"), claims=1)
    for column in ("drug", "strength", "drug_class"):
        met = respelt(met, column)
    products = met.select(PRODUCT).unique().sort(map(folded, PRODUCT))
    found = met.join(products.with_row_index(), on=PRODUCT, nulls_equal=True, maintain_order="left")
    return products, found["index"]
