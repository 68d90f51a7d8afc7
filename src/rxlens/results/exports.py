"""Copies of tables for spreadsheets, in which users' text stays text."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import polars as pl

from rxlens import progress
from rxlens.errors import InputError
from rxlens.storage import scratch_folder, writing

MOST_SHEET_ROWS = 1_048_575
ROWS_MEASURED, NARROWEST, WIDEST = 1_000, 16, 100


def write_csv(table: pl.LazyFrame, destination: Path | IO[bytes]) -> None:
    """An apostrophe goes before text that a spreadsheet would run as a formula."""
    inert = pl.col(pl.String).str.replace(r"^([=+\-@\t\r])", "'$1")
    # Without the mark, Excel reads UTF-8 as the local code page.
    _flat(table).with_columns(inert).sink_csv(destination, include_bom=True)


def write_xlsx(table: pl.LazyFrame, path: Path) -> None:
    import xlsxwriter

    if table.select(pl.len()).collect().item() > MOST_SHEET_ROWS:
        progress.note(f"{path.stem} has more rows than a sheet can hold, so it is exported as CSV.")
        write_csv(table, path.with_suffix(".csv"))
        return
    rows = _flat(table).collect()
    options = {
        "strings_to_formulas": False,
        "strings_to_urls": False,
        "nan_inf_to_errors": True,
        "default_date_format": "yyyy-mm-dd",
        "constant_memory": True,
        "tmpdir": path.parent,
    }
    try:
        with xlsxwriter.Workbook(path, options) as book:
            sheet = book.add_worksheet(re.sub(r"\W", "_", path.stem)[:31])
            # Left to itself, the library takes "{=…}" for an array formula whatever the options say.
            sheet.add_write_handler(str, lambda own, *cell: own.write_string(*cell))
            sheet.freeze_panes(1, 0)
            longest = rows.head(ROWS_MEASURED).select(pl.all().cast(pl.String).str.len_chars().max())
            for place, letters in enumerate(longest.row(0)):
                sheet.set_column(place, place, min(max(letters or 0, NARROWEST), WIDEST))
            sheet.write_row(0, 0, rows.columns, book.add_format({"bold": True}))
            for number, row in enumerate(rows.iter_rows(), start=1):
                sheet.write_row(number, 0, row)
    except xlsxwriter.exceptions.FileCreateError as fault:
        raise fault.args[0] from None


def _flat(table: pl.LazyFrame) -> pl.LazyFrame:
    return table.with_columns(
        pl.col(pl.List(pl.String)).list.eval(pl.element().fill_null("")).list.join("; ")
    )


WRITERS: dict[str, Callable[[pl.LazyFrame, Path], None]] = {"csv": write_csv, "xlsx": write_xlsx}


def write_new(table: pl.LazyFrame, to: str | os.PathLike[str]) -> None:
    """A file of the user's own, for its owner only, in the format that its name says."""
    if not (write := WRITERS.get(Path(to).suffix.lower()[1:])):
        raise InputError(f"{to}: name a file that ends in .csv or .xlsx.")
    with new_private_file(to) as path:
        write(table, path)


@contextmanager
def new_private_file(to: str | os.PathLike[str]) -> Iterator[Path]:
    """Where to write a file that takes the name `to` once it is whole. Half of one could pass for all."""
    path = Path(to).expanduser()

    def check_new() -> None:
        if path.exists():
            raise InputError(f"{to} exists already. Name a new file.")

    check_new()
    if not path.parent.is_dir():
        raise InputError(f"Cannot write {to}: there is no folder {path.parent}.")
    with writing(to), scratch_folder(beside=path) as work:
        (unfinished := work / path.name).touch(mode=0o600)
        yield unfinished
        check_new()
        unfinished.rename(path)


def export_tables(tables: Mapping[str, pl.LazyFrame], folder: Path, formats: Iterable[str]) -> None:
    for suffix in formats:
        for name, table in tables.items():
            WRITERS[suffix](table, folder / f"{name}.{suffix}")
