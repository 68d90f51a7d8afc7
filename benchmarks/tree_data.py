"""A table like the dissertation's labelled pairs: related numbers and categories, with missing values."""

import numpy as np
import polars as pl


def labelled_table(rows, features, seed):
    """The last two features are categories. The label is `y`."""
    rng = np.random.default_rng(seed)
    causes = rng.normal(size=(rows, 5))
    mixed = causes @ rng.normal(size=(5, features)) + rng.normal(size=(rows, features))
    odds = 2 * causes[:, 0] + 2 * causes[:, 1] * (causes[:, 2] > 0) - causes[:, 3] ** 2 + 1
    table = {}
    for number, values in enumerate(mixed.T):
        column = pl.Series(values.round(3 if number % 3 else 0))
        if number >= features - 2:
            column = "drug " + pl.Series((values * 1.5).astype(int) % 11).cast(pl.String)
        table[f"x{number}"] = column.scatter(np.flatnonzero(rng.random(rows) < 0.2 * (number % 4 > 0)), None)
    return pl.DataFrame(table).with_columns(y=(rng.logistic(size=rows) < odds).astype(int))
