"""National Drug Codes: the eleven digits that claims carry, and the ten that labels print."""

import polars as pl

_PRINTED = r"^(\d{4,5})[- ](\d{3,4})(?:[- ](\d{1,2}))?$"


def billing_form(code: pl.Expr) -> pl.Expr:
    """Any one segment may be short, and only dashes show which, so a code without them stays as it is.

    The code of a product, which has no package segment, keeps its dash.
    """
    labeler, product, package = (
        code.str.extract(_PRINTED, n).str.zfill(w) for n, w in enumerate((5, 4, 2), 1)
    )
    return pl.coalesce(labeler + product + package, labeler + "-" + product, code)


def matches(codes: pl.Series, listed: pl.Series) -> pl.DataFrame:
    """Each `code` with the `listed` ones that are surely it: its package's, and its product's.

    Both are in billing form. A code with digits missing matches only if one reading of it is listed.
    """
    wanted, known = _readings(codes, "code"), _readings(listed, "listed")
    is_same = pl.col("code") == pl.col("listed")
    packages = _sure(wanted.join(known, on="reading").filter(is_same | ~is_same.any().over("code")))
    wanted = pl.concat([packages.select("code", "reading"), wanted.join(packages, on="code", how="anti")])
    reading = pl.col("reading")
    of_product = wanted.filter(reading.str.len_bytes() == 11).with_columns(
        reading=reading.str.head(5) + "-" + reading.str.slice(5, 4)
    )
    products = _sure(of_product.join(known, on="reading"))
    return pl.concat([packages, products]).select("code", "listed").unique()


def _readings(codes: pl.Series, name: str) -> pl.DataFrame:
    code = pl.col(name)
    is_ten = code.str.contains(r"^\d{10}$")
    return (
        pl.DataFrame({name: codes.drop_nulls().unique()})
        .select(
            name,
            reading=pl.concat_list(
                code,
                *(pl.when(is_ten).then(code.str.head(at) + "0" + code.str.slice(at)) for at in (0, 5, 9)),
                pl.when(code.str.contains(r"^\d{7,9}$")).then(code.str.zfill(11)),  # A spreadsheet's work.
            ),
        )
        .explode("reading", empty_as_null=False)
        .drop_nulls()
    )


def _sure(found: pl.DataFrame) -> pl.DataFrame:
    return found.filter(pl.col("listed").n_unique().over("code") == 1)
