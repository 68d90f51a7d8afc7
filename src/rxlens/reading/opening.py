"""Recognising every input before any is read, so that a wrong file is refused at once."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from rxlens import progress
from rxlens.errors import InputError
from rxlens.reading import binary, dates, sources
from rxlens.reading.cells import Cells
from rxlens.reading.delimited import open_delimited
from rxlens.reading.layouts import IGNORED, Header, Layout, NoHeaderError, key
from rxlens.reading.tables import Table
from rxlens.settings import Settings, did_you_mean

MOST_FILES_NAMED = 5


def open_tables(inputs: sources.Inputs, layouts: Sequence[Layout], settings: Settings) -> list[Table]:
    """The first layout's table is the one most wanted: messages say what a file lacks to be one."""
    found = open_cells(sources.find_sources(inputs), layouts, settings)
    return [Table(cells, source.path, settings) for cells, source in found]


def open_cells(
    named: Sequence[sources.File | sources.Frame], layouts: Sequence[Layout], settings: Settings
) -> list[tuple[Cells, sources.File | sources.Frame]]:
    if settings.date_format:
        dates.check_format(settings.date_format)
    known = sorted({column for layout in layouts for column in layout.schema.columns})
    if unknown := [column for column in settings.column if column not in known]:
        hint = did_you_mean(unknown[0], known) or f" It knows: {', '.join(known)}."
        raise InputError(f'--column knows no "{unknown[0]}".{hint}')
    layouts = [replace(layout, given=settings.column) for layout in layouts]

    tables, unknown_files = [], []
    for source in named:
        try:
            tables += [(cells, source) for cells in _open(source, layouts)]
        except NoHeaderError as fault:
            if isinstance(source, sources.File) and source.may_be_a_note:
                progress.note(f"Passed over {source.name}: it holds no table.")
            else:
                unknown_files.append(str(fault))
    if unknown_files:
        # What follows two lines is the same for each, so it is said once.
        lines = [fault.split("\n") for fault in unknown_files[:MOST_FILES_NAMED]]
        rest = max(each[2:] for each in lines)
        raise NoHeaderError("\n".join([*(line for each in lines for line in each[:2]), *rest]))
    present = {IGNORED, *(key(name) for cells, _ in tables for name in cells.header.names)}
    for column, headers in settings.column.items():
        for header in (header for header in headers if key(header) not in present):
            raise InputError(f"--column {column}={header}: no file has that header.")
    return tables


def open_clean(
    name: str, rows: pl.LazyFrame, layout: Layout, file_name: str | None, settings: Settings
) -> Table:
    """A table that was read before under `layout`, and so is in the schema's own columns."""
    names = rows.collect_schema().names()
    header = Header(replace(layout, extract={}, choices={}), names, {n: [i] for i, n in enumerate(names)})
    table = Table(binary.frame_cells(name, rows, header), None, settings)
    table.file_name = file_name
    return table


def _open(source: sources.File | sources.Frame, layouts: Sequence[Layout]) -> list[Cells]:
    if isinstance(source, sources.Frame):
        return [
            (binary.open_scan if source.is_scan else binary.open_frame)(source.name, source.rows, layouts)
        ]
    if source.suffix in sources.WORKBOOK_SUFFIXES:
        return binary.open_workbook(source, layouts)
    if source.suffix in sources.PARQUET_SUFFIXES:
        return [binary.open_parquet(source, layouts)]
    if source.suffix in sources.SAS_SUFFIXES:
        return [binary.open_sas(source, layouts)]
    return [open_delimited(source, layouts)]
