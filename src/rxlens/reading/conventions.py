"""Settling a column's decimal mark or date order by what the column holds."""

from collections.abc import Callable

import polars as pl

from rxlens.reading.values import matching, tidy

Reader = Callable[[pl.Expr, str], pl.Expr]

# Enough different values to show a habit.
SAMPLE = 500


class Convention:
    """A choice between two ways to read a column. A value that only one can read is a vote."""

    def __init__(self, read: Reader, ways: tuple[str, str], sign: str) -> None:
        """Only cells that match the pattern `sign` can tell the two ways apart."""
        self._read, self._ways, self._sign = read, ways, sign
        self.choice: str | None = None
        self.first_doubt: int | None = None  # The line of a value that the two read differently.

    def observe(self, cells: pl.Series, lines: pl.Series) -> None:
        if self.choice or cells.dtype != pl.String:
            return
        telling = pl.DataFrame({"cell": cells, "line": lines}).filter(matching(cells, self._sign))
        for sample in (telling.head(SAMPLE), telling.slice(SAMPLE)):
            if len(sample) and not self.choice:
                self._vote(sample.unique("cell", keep="first", maintain_order=True))

    def _vote(self, sample: pl.DataFrame) -> None:
        one, other = pl.col("one"), pl.col("other")
        for_one, for_other, doubt = (
            sample.with_columns(tidy(pl.col("cell")))
            .with_columns(
                one=self._read(pl.col("cell"), self._ways[0]), other=self._read(pl.col("cell"), self._ways[1])
            )
            .select(
                for_one=(one.is_not_null() & other.is_null()).sum(),
                for_other=(other.is_not_null() & one.is_null()).sum(),
                doubt=pl.col("line").filter(one != other).min(),
            )
            .row(0)
        )
        if for_one or for_other:
            self.choice = self._ways[for_other > for_one]
        self.first_doubt = self.first_doubt or doubt
