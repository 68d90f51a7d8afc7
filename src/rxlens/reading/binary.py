"""Workbooks, Parquet, SAS and data frames."""

import io
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import pairwise
from operator import itemgetter
from pathlib import Path

import polars as pl

from rxlens import progress
from rxlens.errors import InputError
from rxlens.reading.cells import Cells, numbered
from rxlens.reading.layouts import Header, HeaderSearch, Layout, NoHeaderError
from rxlens.reading.limits import MOST_ROWS_ABOVE_HEADER, MOST_WORKBOOK_BYTES
from rxlens.reading.schemas import REPEATED_KINDS
from rxlens.reading.sources import NOTE, File, zip_members

BATCH_ROWS = 250_000
SUMMARY = re.compile(r"(?i)(?<![a-z])(summary|pivot|charts?|totals)(?![a-z])")
MOST_ROWS_OF_NOTES = 10  # With three cells or more.
MOST_ROWS_IN_A_SHARE = 2_000_000
BYTES_IN_A_ROW = 100  # As text, to weigh a table against other files.


def open_frame(name: str, rows: pl.LazyFrame, layouts: Sequence[Layout]) -> Cells:
    """A table that names its own columns. Its line numbers count rows from 1."""
    search = HeaderSearch(name, layouts)
    names = rows.collect_schema().names()
    if not (header := search.match(names)):
        raise search.failure()
    return frame_cells(name, rows, header)


def frame_cells(name: str, rows: pl.LazyFrame, header: Header) -> Cells:
    return Cells(name, header, partial(_batches, name, rows, header, 1))


def open_parquet(file: File, layouts: Sequence[Layout]) -> Cells:
    with _failing_as(file.name, pl.exceptions.PolarsError):
        rows = pl.scan_parquet(content := _content(file), glob=False)
        return (open_scan if isinstance(content, Path) else open_frame)(file.name, rows, layouts)


def open_scan(name: str, rows: pl.LazyFrame, layouts: Sequence[Layout]) -> Cells:
    """Of Parquet files, which any process can read from any row."""
    whole, count = open_frame(name, rows, layouts), rows.select(pl.len()).collect().item()
    cuts = count // MOST_ROWS_IN_A_SHARE + 1
    bounds = [count * cut // cuts for cut in range(cuts + 1)]
    shares = [
        replace(
            whole,
            batches=partial(_batches, name, rows[start:stop], whole.header, start + 1),
            size=(stop - start) * BYTES_IN_A_ROW,
        )
        for start, stop in pairwise(bounds)
    ]
    return replace(whole, size=count * BYTES_IN_A_ROW, shares=shares if cuts > 1 else ())


def open_sas(file: File, layouts: Sequence[Layout]) -> Cells:
    import pyreadstat

    read = pyreadstat.read_xport if file.suffix == ".xpt" else pyreadstat.read_sas7bdat
    with _failing_as(file.name, pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError):
        rows, _ = read(_content(file), output_format="polars")
    return open_frame(file.name, rows.lazy(), layouts)


def open_workbook(file: File, layouts: Sequence[Layout]) -> list[Cells]:
    """Every visible sheet that holds a table."""
    import fastexcel

    content = _content(file)
    members = [] if file.suffix == ".xls" else zip_members(file.name, content)
    if sum(member.file_size for member in members) > MOST_WORKBOOK_BYTES:
        raise InputError(
            f"{file.name} unpacks to over {MOST_WORKBOOK_BYTES // 2**30} GB, the limit for a workbook. "
            "Save it as CSV."
        )
    found, unknown = [], []
    with _failing_as(file.name, fastexcel.FastExcelError):
        book = fastexcel.read_excel(content if isinstance(content, Path) else content.getvalue())
        for title in book.sheet_names:
            sheet = book.load_sheet(title, header_row=None, skip_rows=0, dtypes="string")
            name = file.name if len(book.sheet_names) == 1 else f"{file.name}/{title}"
            search, rows = HeaderSearch(name, layouts), sheet.to_polars()
            is_aside = len(book.sheet_names) > 1 and bool(NOTE.search(title) or SUMMARY.search(title))
            cells = _sheet_cells(name, rows, search) if sheet.visible == "visible" else None
            if sheet.visible != "visible":
                progress.note(f"Passed over {name}: it is hidden.")
            elif cells and (not is_aside or _is_unmistakable(cells.header)):
                found.append(cells)
            elif is_aside:
                unknown.append(
                    (0, search.failure(), f"Passed over {name}: it is named like notes or a summary.")
                )
            elif len(book.sheet_names) > 1 and (search.came_close or _holds_data(rows)):
                raise NoHeaderError(f"{search.failure()}\nIf the sheet holds no input, hide it.")
            elif len(rows):
                unknown.append((len(rows), search.failure(), f"Passed over {name}: it has no known header."))
    if not found:
        raise max(unknown, key=itemgetter(0))[1] if unknown else NoHeaderError(f"{file.name} is empty.")
    for *_, note in unknown:
        progress.note(note)
    return found


def _is_unmistakable(header: Header) -> bool:
    """Any list of drugs or of headers passes for a table that needs only one column."""
    return len(header.layout.schema.needs) > 1


def _holds_data(rows: pl.DataFrame) -> bool:
    """To pass over such a sheet could lose a part of the claims unnoticed."""
    wide_rows = (pl.sum_horizontal(pl.all().is_not_null()) > 2).sum()
    return bool(rows.width) and rows.select(wide_rows).item() > MOST_ROWS_OF_NOTES


def _sheet_cells(name: str, rows: pl.DataFrame, search: HeaderSearch) -> Cells | None:
    for above, row in enumerate(rows.head(MOST_ROWS_ABOVE_HEADER + 1).iter_rows()):
        if header := search.match([cell or "" for cell in row]):
            batches = partial(_batches, name, rows.slice(above + 1).lazy(), header, above + 2)
            return Cells(name, header, batches, rows.head(above).fill_null("").rows())
    return None


def _batches(
    name: str, rows: pl.LazyFrame, header: Header, line: int, advance: Callable[[float], None]
) -> Iterator[pl.DataFrame]:
    with _failing_as(name, pl.exceptions.PolarsError):
        types = rows.collect_schema().dtypes()
        for place in header.used:
            if types[place].is_nested() or types[place] == pl.Object:
                raise InputError(f'{name}: column "{header.names[place]}" holds no plain values.')
        # Parquet holds repeated text as codes, and decoding it only to hash it again is most of the reading.
        repeated = {
            p
            for column, kind in header.kinds.items()
            if kind in REPEATED_KINDS
            for p in header.positions[column]
        }
        cells = rows.select(_cells(place, types[place], place in repeated) for place in header.used)
        count = cells.select(pl.len()).collect(engine="streaming").item()
        for batch in cells.collect_batches(chunk_size=BATCH_ROWS, engine="streaming"):
            yield numbered(batch, line)
            line += len(batch)
            advance(len(batch) / max(count, 1))


def _cells(place: int, kind: pl.DataType, is_repeated: bool) -> pl.Expr:
    cells = pl.nth(place).alias(str(place))
    if not isinstance(kind, pl.String | pl.Categorical | pl.Enum):
        return cells
    text = cells if kind == pl.String else cells.cast(pl.String)
    return text.cast(pl.Categorical(pl.Categories.random())) if is_repeated else text


def _content(file: File) -> Path | io.BytesIO:
    """These formats need to seek, so a member of a zip file is unpacked in memory."""
    if file.path.suffix.lower() != ".zip":
        return file.path
    with file.open() as stream:
        return io.BytesIO(stream.read())


@contextmanager
def _failing_as(name: str, *faults: type[BaseException]) -> Iterator[None]:
    """A library's own message may quote a cell."""
    try:
        yield
    except faults:
        raise InputError(f"{name} is damaged, or is not what its name says.") from None
