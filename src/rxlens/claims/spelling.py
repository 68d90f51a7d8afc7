"""One identity for a name that files spell in different letter cases."""

import polars as pl


def folded(column: str) -> pl.Expr:
    return pl.col(column).cast(pl.String).str.to_lowercase()


def commonest(rows: pl.DataFrame, by: list[str], column: str) -> pl.DataFrame:
    """For each value of `by`, the value of `column` that carries the most claims."""
    return (
        rows.lazy()
        .drop_nulls(column)
        .group_by(*by, column)
        .agg(pl.col("claims").sum())
        .sort("claims", column, descending=[True, False])
        .unique(by, keep="first")
        .drop("claims")
        .collect()
    )


def respelt(rows: pl.DataFrame, column: str) -> pl.DataFrame:
    """`rows` with each name in `column` in its commonest letter case."""
    spellings = rows.group_by(column).agg(pl.col("claims").sum()).drop_nulls(column)
    spellings = spellings.with_columns(pl.col(column).cast(pl.String), key=folded(column))
    best = commonest(spellings, ["key"], column)
    pairs = spellings.join(best, on="key").filter(pl.col(column) != pl.col(f"{column}_right"))
    if not len(pairs):
        return rows
    renamed = pl.col(column).cast(pl.String).replace(pairs[column], pairs[f"{column}_right"])
    return rows.with_columns(renamed.cast(rows.schema[column]))
