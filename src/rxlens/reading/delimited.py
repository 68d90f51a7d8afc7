"""Delimited text. The header settles the separator."""

import csv
import io
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.csv

from rxlens.errors import InputError
from rxlens.reading.cells import LINE, PROBLEM, Cells, numbered
from rxlens.reading.decoding import text_blocks
from rxlens.reading.layouts import Header, HeaderSearch, Layout
from rxlens.reading.limits import MOST_BAD_ROWS_SHARE, MOST_ROW_CHARACTERS, MOST_ROWS_ABOVE_HEADER
from rxlens.reading.sources import File

if TYPE_CHECKING:
    from _csv import Reader

SEPARATORS = ",\t;|"
FEWER_FIELDS = "fewer fields than the header has"

csv.field_size_limit(max(csv.field_size_limit(), MOST_ROW_CHARACTERS))


def open_delimited(file: File, layouts: Sequence[Layout]) -> Cells:
    with closing(text_blocks(file, lambda _: None)) as blocks:  # type: ignore[type-var]
        lines = [
            line.decode()
            for line in next(blocks).split(b"\n", MOST_ROWS_ABOVE_HEADER + 2)[: MOST_ROWS_ABOVE_HEADER + 2]
        ]
    search = HeaderSearch(file.name, layouts)
    for above, line in enumerate(lines):
        if len(line) > MOST_ROW_CHARACTERS:
            raise _too_long(file.name, above + 1)
        for separator in sorted(SEPARATORS, key=line.count, reverse=True):
            # A name may wrap onto the next line inside its quotes.
            rows = _split((f"{line}\n".lstrip("\ufeff") for line in lines[above:]), separator)
            with suppress(csv.Error):
                if header := search.match(next(rows)):
                    body = _Body(file, header, separator, above + rows.line_num)
                    titles = _split((f"{line}\n".lstrip("\ufeff") for line in lines[:above]), separator)
                    return Cells(file.name, header, body.batches, list(titles), file.path.stat().st_size)
    raise search.failure()


def _split(lines: Iterator[str], separator: str, has_quotes: bool = True) -> "Reader":
    return csv.reader(
        lines, delimiter=separator, skipinitialspace=True, quotechar='"' if has_quotes else None
    )


def _too_long(name: str, line: int) -> InputError:
    return InputError(
        f"{name}: the row at line {line:,} is over {MOST_ROW_CHARACTERS:,} characters, the limit. "
        "Is a closing quote missing?"
    )


@dataclass(frozen=True)
class _Body:
    file: File
    header: Header
    separator: str
    header_lines: int

    @property
    def _has_quotes(self) -> bool:
        """Some publishers' tabbed files use the quote for inches and nicknames, and never to enclose."""
        return self.separator != "\t" or "tabs without quotes" not in self.header.layout.traits

    def batches(self, advance: Callable[[float], None]) -> Iterator[pl.DataFrame]:
        blocks = text_blocks(self.file, advance)
        first = b"".join(next(blocks).split(b"\n", self.header_lines)[self.header_lines :])
        line, unfinished = self.header_lines + 1, b""
        for block in chain([first], blocks):
            if not (text := unfinished + block):
                continue
            whole = text[: text.rfind(b"\n") + 1]
            if (cells := self._all_at_once(whole, line)) is not None:
                unfinished, line = text[len(whole) :], line + len(cells)
            else:
                cells, open_row = self._row_by_row(whole.decode(), line)
                unfinished = open_row.encode() + text[len(whole) :]
                line += whole.count(b"\n") - open_row.count("\n")
            if len(unfinished) > MOST_ROW_CHARACTERS:
                raise _too_long(self.file.name, line)
            yield cells
        if not unfinished:
            return
        cells, open_row = self._row_by_row(unfinished.decode() + "\n", line)
        if open_row:
            raise InputError(f"{self.file.name}: the quote opened on line {line:,} never closes.")
        yield cells

    def _all_at_once(self, text: bytes, line: int) -> pl.DataFrame | None:
        """Ten times as quick, but only where each line is one row of the header's width."""
        letters = np.frombuffer(text, np.uint8)
        lines, half = np.count_nonzero(letters == ord("\n")), MOST_ROW_CHARACTERS // 2
        if not lines or any(text.find(b"\n", start, start + half) < 0 for start in range(0, len(text), half)):
            return None
        names, used = (
            [str(place) for place in range(len(self.header.names))],
            list(map(str, self.header.used)),
        )
        try:
            if self._has_quotes and b'"' in text:
                cells = self._quoted(text, names, used)
            elif np.count_nonzero(letters == ord(self.separator)) == lines * (len(names) - 1):
                # Polars is the quicker. It refuses a long row, so by this count none is short.
                schema = dict.fromkeys(names, pl.String)
                cells = pl.read_csv(
                    text, has_header=False, separator=self.separator, quote_char=None, schema=schema
                )
            else:
                return None
        except (pa.ArrowInvalid, pl.exceptions.PolarsError):
            return None
        return numbered(cells.select(used), line) if cells is not None and len(cells) == lines else None

    def _quoted(self, text: bytes, names: list[str], used: list[str]) -> pl.DataFrame | None:
        last_line = text[text.rfind(b"\n", 0, -1) + 1 :]
        if f'{self.separator} "'.encode() in text or last_line.count(b'"') % 2:
            return None
        table = pyarrow.csv.read_csv(
            pa.py_buffer(text),
            pyarrow.csv.ReadOptions(column_names=names, block_size=2 * MOST_ROW_CHARACTERS),
            pyarrow.csv.ParseOptions(delimiter=self.separator, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(used, pa.string()), include_columns=used),
        )
        return pl.DataFrame(table)

    def _row_by_row(self, text: str, line: int) -> tuple[pl.DataFrame, str]:
        """The cells of `text`, and its last row if that ends inside quotes."""
        lines = list(io.StringIO(text))
        # The empty line at the end is a row of its own unless a quote is still open.
        reader = _split(chain(lines, ["\n"]), self.separator, self._has_quotes)
        rows, start, last_start = [], 0, 0
        try:
            for fields in reader:
                rows.append((line + start, fields))
                last_start, start = start, reader.line_num
                if start - last_start > 1:
                    self._check_not_swallowed(lines[last_start + 1 : start], line + last_start)
        except csv.Error:
            raise _too_long(self.file.name, line + start) from None
        return self._fit(rows[:-1]), "".join(lines[last_start:])

    def _check_not_swallowed(self, continued: Sequence[str], line: int) -> None:
        """A stray quote makes one cell of all the rows up to the next quote."""
        if sum(text.count(self.separator) >= len(self.header.names) - 1 for text in continued) > 1:
            raise InputError(
                f"{self.file.name}: a quote on line {line:,} runs on over the rows below it. "
                "Close it or remove it."
            )

    def _fit(self, rows: Sequence[tuple[int, list[str]]]) -> pl.DataFrame:
        """Fit rows to the header's width, where that cannot put a value in the wrong column."""
        names, used = self.header.names, self.header.used
        width = max(place for place, name in enumerate(names) if name.strip()) + 1
        lengths = [len(fields) for _, fields in rows if len(fields) > 1]
        # Some programs leave out the blanks at the end of a row, and some end each row with one.
        habit = max(MOST_BAD_ROWS_SHARE * len(lengths), 1)
        trims = sum(length < width for length in lengths) > habit
        pads = sum(length > len(names) for length in lengths) > habit

        def problem(fields: list[str]) -> str | None:
            if len(fields) > len(names) and (not pads or "".join(fields[len(names) :]).strip()):
                return "more fields than the header has"
            if len(fields) < width and not trims:
                return FEWER_FIELDS
            return None

        columns: dict[str, pl.Series] = {
            str(place): pl.Series([f[place] if place < len(f) else None for _, f in rows], dtype=pl.String)
            for place in used
        }
        columns[LINE] = pl.Series([line for line, _ in rows], dtype=pl.Int64)
        columns[PROBLEM] = pl.Series([problem(fields) for _, fields in rows], dtype=pl.String)
        return pl.DataFrame(columns)
