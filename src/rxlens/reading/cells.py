"""What every file format is turned into: a header, and batches of cells not yet converted."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from rxlens.reading.layouts import Header

# Beside the cells, whose columns are named by their position in the header.
LINE = "_line"
PROBLEM = "_problem"  # Why the row could not be split into cells, if it could not.


@dataclass(frozen=True)
class Cells:
    name: str
    header: Header
    # Takes a function to report the share of the source just read.
    batches: Callable[[Callable[[float], None]], Iterator[pl.DataFrame]]
    above: Sequence[Sequence[str]] = ()  # The rows above the header.
    size: int | None = None  # Bytes on disk, roughly. Without one, the rows are in this process's memory.
    shares: Sequence["Cells"] = ()  # Its rows in runs, if there are many and any can be reached at once.


def numbered(cells: pl.DataFrame, first_line: int) -> pl.DataFrame:
    return cells.with_columns(
        pl.int_range(first_line, first_line + pl.len(), dtype=pl.Int64).alias(LINE),
        pl.lit(None, pl.String).alias(PROBLEM),
    )
