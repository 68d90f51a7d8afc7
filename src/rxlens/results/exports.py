"""Copies of tables for spreadsheets, in which users' text stays text."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import IO

import polars as pl

from rxlens import progress

MOST_SHEET_ROWS = 1_048_575


def write_csv(table: pl.LazyFrame, destination: Path | IO[bytes]) -> None:
    """An apostrophe goes before text that a spreadsheet would run as a formula."""
    inert = pl.col(pl.String).str.replace(r"^([=+\-@\t\r])", "'$1")
    # Without the mark, Excel reads UTF-8 as the local code page.
    table.with_columns(inert).sink_csv(destination, include_bom=True)


def write_xlsx(table: pl.LazyFrame, path: Path) -> None:
    import xlsxwriter

    if table.select(pl.len()).collect().item() > MOST_SHEET_ROWS:
        progress.note(f"{path.stem} has more rows than a sheet can hold, so it is exported as CSV.")
        write_csv(table, path.with_suffix(".csv"))
        return
    rows = table.collect()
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
            sheet = book.add_worksheet(path.stem[:31])
            # Left to itself, the library takes "{=…}" for an array formula whatever the options say.
            sheet.add_write_handler(str, lambda own, *cell: own.write_string(*cell))
            sheet.freeze_panes(1, 0)
            sheet.set_column(0, rows.width - 1, 16)
            sheet.write_row(0, 0, rows.columns, book.add_format({"bold": True}))
            for number, row in enumerate(rows.iter_rows(), start=1):
                sheet.write_row(number, 0, row)
    except xlsxwriter.exceptions.FileCreateError as fault:
        raise fault.args[0] from None


WRITERS: dict[str, Callable[[pl.LazyFrame, Path], None]] = {"csv": write_csv, "xlsx": write_xlsx}


def export_tables(tables: Mapping[str, pl.LazyFrame], folder: Path, formats: Iterable[str]) -> None:
    for suffix in formats:
        for name, table in tables.items():
            WRITERS[suffix](table, folder / f"{name}.{suffix}")
