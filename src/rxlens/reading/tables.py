"""A recognised table, read in batches. Every row ends up either handed on or rejected."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path
from typing import NamedTuple, TypeVar

import polars as pl

from rxlens import progress
from rxlens.errors import InputError
from rxlens.reading.cells import LINE, PROBLEM, Cells, numbered
from rxlens.reading.converting import Converter
from rxlens.reading.furniture import without_footer, without_furniture
from rxlens.reading.limits import MOST_BAD_ROWS_SHARE
from rxlens.settings import Settings

Batch = TypeVar("Batch")
REJECTED = pl.Schema({"file": pl.String, "line": pl.Int64, "column": pl.String, "problem": pl.String})
# With this many bad rows, and most rows bad, the rest of the file will not save it.
HOPELESS_BAD_ROWS = 1_000_000
# A batch this small may be no more than the end of a footer, so it joins the one before.
SMALL_BATCH = 100
BATCHES_AHEAD = 3


class Tally(NamedTuple):
    """What became of the rows of a table, or of a share of one."""

    read: int
    bad: int
    rejected: pl.DataFrame


class Table:
    def __init__(
        self, cells: Cells, path: Path | None, settings: Settings, whole: Cells | None = None
    ) -> None:
        """`cells` may be a share of the `whole`."""
        self.name, self.path, self.header = cells.name, path, cells.header
        self.file_name = path.name if path else None
        self.layout = cells.header.layout
        self.rows_read = self.rows_rejected = self.last_line = 0
        self.size = cells.size
        self._cells, self._whole, self._settings = cells, whole or cells, settings
        self._converter = Converter(cells.name, cells.header, settings)
        self._rejected = [pl.DataFrame(schema=REJECTED)]

    @property
    def rejected(self) -> pl.DataFrame:
        return pl.concat(self._rejected).sort("line", maintain_order=True)

    @property
    def tally(self) -> Tally:
        return Tally(self.rows_read, self.rows_rejected, self.rejected)

    def shares(self) -> list["Table"]:
        """Tables that read this one between them, in any process. Hand their tallies to `add`."""
        whole = self._cells
        return [Table(cells, self.path, self._settings, whole) for cells in whole.shares or [whole]]

    def unread(self) -> "Table":
        return Table(self._cells, self.path, self._settings, self._whole)

    def add(self, tally: Tally) -> None:
        self.rows_read += tally.read
        self.rows_rejected += tally.bad
        self._rejected.append(tally.rejected)

    def check_bad_rows(self) -> None:
        if self.rows_rejected > MOST_BAD_ROWS_SHARE * self.rows_read:
            raise self._too_many_bad_rows()

    def batches(self) -> Iterator[pl.DataFrame]:
        """The good rows, in the schema's columns, in one batch or more. Read a table once."""
        threads = self._settings.threads
        with progress.step(f"Reading {self.name}", total=1) as advance:
            # One batch is split into cells while another is converted, and the caller works on a third.
            yield from ahead(self._converted(ahead(self._data(self._cells, advance), threads)), threads)
        if self._cells is self._whole:
            self.check_bad_rows()

    def _converted(self, data: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        for cells in data:
            self._converter.observe(cells)
            if self._converter.doubts():
                self._look_ahead()
            yield self._convert(cells)
            if self.rows_rejected > max(HOPELESS_BAD_ROWS, self.rows_read / 2):
                raise self._too_many_bad_rows()

    def _look_ahead(self) -> None:
        """Read on, keeping nothing, until some row shows what the marks and dates so far mean."""
        for cells in self._data(self._whole, lambda _: None):
            self._converter.observe(cells)
            if not self._converter.doubts():
                return
        self._converter.observed_all()
        if doubts := self._converter.doubts():
            raise InputError("\n".join(doubts))

    def _data(self, source: Cells, advance: Callable[[float], None]) -> Iterator[pl.DataFrame]:
        nothing = numbered(pl.DataFrame(schema=dict.fromkeys(map(str, self.header.used), pl.String)), 1)
        held, batches = None, source.batches(advance)
        for batch in chain([next(batches, nothing)], batches):
            named = (_first_filled(p).alias(c) for c, p in self.header.positions.items())
            cells = without_furniture(batch.select(*named, LINE, PROBLEM), self.header)
            if held is not None and len(cells) >= SMALL_BATCH:
                yield held
                held = None
            held = cells if held is None else pl.concat([held, cells])
        if held is not None:
            has_end = source is self._whole or source is self._whole.shares[-1]
            yield without_footer(held, self.header) if has_end else held

    def _convert(self, cells: pl.DataFrame) -> pl.DataFrame:
        unsplit = cells[PROBLEM].is_not_null()
        self._reject(cells, unsplit, None, pl.col(PROBLEM))
        converted, bad = {}, unsplit
        for column in self.header.positions:
            converted[column], unreadable = self._converter.convert(column, cells[column])
            self._reject(cells, unreadable & ~unsplit, column, pl.lit(self._converter.problem(column)))
            bad = bad | unreadable
        rows = pl.DataFrame(converted)
        for rule in self.layout.schema.rules:
            if set(rule.is_broken.meta.root_names()) <= set(converted):
                broken = rows.select(rule.is_broken.fill_null(False)).to_series() & ~bad
                self._reject(cells, broken, rule.column, pl.lit(rule.problem))
                bad = bad | broken
        self.rows_read += len(cells)
        self.last_line = cells[LINE][-1] if len(cells) else self.last_line
        self.rows_rejected += int(bad.sum())
        return rows.filter(~bad) if bad.any() else rows

    def _reject(self, cells: pl.DataFrame, bad: pl.Series, column: str | None, problem: pl.Expr) -> None:
        if bad.any():
            named = pl.lit(column and self.header.name_of(column), pl.String)
            rows = cells.filter(bad).select(file=pl.lit(self.name), line=LINE, column=named, problem=problem)
            self._rejected.append(rows)

    def _too_many_bad_rows(self) -> InputError:
        causes = self.rejected.group_by("column", "problem", maintain_order=True).agg(
            pl.len(), pl.col("line").min()
        )
        lines = [
            f"{self.name}: {self.rows_rejected:,} of {self.rows_read:,} rows are bad, "
            f"and the limit is {MOST_BAD_ROWS_SHARE:.0%}."
        ]
        for column, problem, count, line in causes.iter_rows():
            where = f'In column "{column}", {count:,} values are' if column else f"{count:,} rows have"
            lines.append(f"  {where} {problem} (first on line {line:,}).")
        lines.append("Mend those rows, or if a column was mistaken, pass --column NAME=HEADER or NAME=none.")
        return InputError("\n".join(lines))


def ahead(batches: Iterator[Batch], threads: int | None, count: int = BATCHES_AHEAD) -> Iterator[Batch]:
    """Make the next few batches in another thread, unless only one is allowed."""
    if threads == 1:
        yield from batches
        return
    with ThreadPoolExecutor(1) as pool:
        coming = deque(pool.submit(next, batches, None) for _ in range(count))
        while (batch := coming.popleft().result()) is not None:
            coming.append(pool.submit(next, batches, None))
            yield batch


def _first_filled(places: Sequence[int]) -> pl.Expr:
    if len(places) == 1:
        return pl.col(str(places[0]))
    texts = (pl.col(str(place)).cast(pl.String) for place in places)
    return pl.coalesce(pl.when(text.str.strip_chars() != "").then(text) for text in texts)
