"""Converting one table's cells by its schema, and saying why a cell cannot be converted."""

from collections.abc import Callable

import polars as pl

from rxlens.reading import numbers, periods, values
from rxlens.reading.cells import LINE
from rxlens.reading.conventions import Convention
from rxlens.reading.layouts import Header, Kind
from rxlens.settings import Settings

NUMBER_READERS = {"number": numbers.number, "count": numbers.count, "headcount": numbers.headcount}
PROBLEMS: dict[Kind, str] = {
    "id": "an identifier that a spreadsheet rounded to exponent form",
    "text": "not text",
    "count": "not a whole number from 0 up",
    "headcount": "not a whole number from 0 up",
    "number": "not a number from 0 up",
    "flag": "not yes or no",
    "period": "not a year, quarter, month or date",
}


class Converter:
    """Names and identifiers come out as categories, numbers and counts as floats."""

    def __init__(self, name: str, header: Header, settings: Settings) -> None:
        self._name, self._header, self._settings = name, header, settings
        self.kinds = {column: header.layout.schema.columns[column] for column in header.positions}
        self._memos: dict[str, _Memo] = {}
        self._marks = {
            column: Convention(NUMBER_READERS[kind], numbers.MARKS, "[.,]")
            for column, kind in self.kinds.items()
            if kind in NUMBER_READERS and not settings.decimal
        }
        self._orders = {
            column: Convention(periods.period, periods.ORDERS, r"^\s*\d\d?\D\d\d?\D\d\d")
            for column, kind in self.kinds.items()
            if kind == "period" and not settings.date_format
        }

    def observe(self, cells: pl.DataFrame) -> None:
        for column, convention in (self._marks | self._orders).items():
            convention.observe(cells[column], cells[LINE])

    def doubts(self, *, at_end: bool = False) -> list[str]:
        """What the cells so far leave open."""
        mark = self._file_mark() or (self._header.layout.decimal if at_end else None)
        open_marks = {} if mark else self._marks
        return [
            f'{self._name}: column "{self._header.name_of(column)}" has {what} '
            f"(first on line {convention.first_doubt:,}).\nPass {fix}."
            for conventions, what, fix in (
                (
                    open_marks,
                    "numbers whose mark may be for decimals or for thousands",
                    "--decimal point or --decimal comma",
                ),
                (
                    self._orders,
                    "dates that may put the month or the day first",
                    "--date-format %m/%d/%Y or --date-format %d/%m/%Y",
                ),
            )
            for column, convention in conventions.items()
            if convention.first_doubt and not convention.choice
        ]

    def _file_mark(self) -> str | None:
        """One program wrote the whole file, so columns that agree speak for the others."""
        chosen = {convention.choice for convention in self._marks.values()} - {None}
        return chosen.pop() if len(chosen) == 1 else None

    def convert(self, column: str, cells: pl.Series) -> tuple[pl.Series, pl.Series]:
        """The values, and which cells are neither blank nor readable."""
        kind = self.kinds[column]
        if kind in NUMBER_READERS:
            return self._numbers(column, cells)
        if cells.dtype.is_float():
            cells = cells.fill_nan(None)
        if column not in self._memos or kind == "period":  # A later row may settle a date order.
            self._memos[column] = _Memo(
                self._text_reader(column), pl.Boolean if kind == "flag" else pl.Categorical
            )
        return self._memos[column](cells)

    def _text_reader(self, column: str) -> Callable[[pl.Expr], pl.Expr]:
        kind = self.kinds[column]
        if kind == "period":
            settled = self._orders[column].choice if column in self._orders else None
            order = self._settings.date_format or settled or periods.ORDERS[0]
            return lambda text: periods.period(text, order)
        if pattern := self._header.layout.extract.get(column):
            return lambda text: text.str.extract(pattern).fill_null(text)
        readers = {"id": values.identifier, "flag": values.flag}
        return readers.get(kind, lambda text: text)

    def _numbers(self, column: str, cells: pl.Series) -> tuple[pl.Series, pl.Series]:
        kind = self.kinds[column]
        own = self._marks[column].choice if column in self._marks else None
        mark = self._settings.decimal or own or self._file_mark() or "point"
        unreadable = pl.repeat(False, len(cells), eager=True)
        if cells.dtype.is_numeric():
            value = cells.cast(pl.Float64).fill_nan(None)
        else:
            # Nearly all cells are plain numbers, which need none of the patterns.
            cells = cells.cast(pl.String)
            value = cells.cast(pl.Float64, strict=False).fill_nan(None)
            odd = value.is_null() & (cells.str.len_bytes() > 0)
            if mark == "comma":
                odd |= cells.str.contains(".", literal=True)
            if len(places := odd.arg_true()):
                read, bad = _Memo(lambda text: NUMBER_READERS[kind](text, mark), pl.Float64)(cells[places])
                value, unreadable = value.scatter(places, read), unreadable.scatter(places, bad)
        wrong = (value < 0) | (value > numbers.LARGEST)
        if kind != "number":
            wrong |= value != value.round()
        return value, unreadable | wrong.fill_null(False)


class _Memo:
    """Columns repeat themselves, so each different cell is read only once."""

    def __init__(self, read: Callable[[pl.Expr], pl.Expr], dtype: type[pl.DataType]) -> None:
        self._read, self._dtype = read, dtype
        self._codes = pl.Series(dtype=pl.Categorical(pl.Categories.random()))
        self._by_code = pl.DataFrame(schema={"value": dtype, "bad": pl.Boolean})

    def __call__(self, cells: pl.Series) -> tuple[pl.Series, pl.Series]:
        coded = cells.cast(pl.String).cast(self._codes.dtype)
        codes = coded.to_physical()
        if len(new := coded.filter(codes >= len(self._by_code)).unique()):
            text, value = pl.col("text"), pl.col("value")
            found = (
                pl.LazyFrame({"text": new[new.to_physical().arg_sort()].cast(pl.String)})
                .select(text=values.tidy(text))
                .with_columns(value=self._read(text))
                .select(value.cast(self._dtype), bad=text.is_not_null() & value.is_null())
                .collect(engine="in-memory")
            )
            self._by_code = pl.concat([self._by_code, found], rechunk=True)
        return self._by_code["value"].gather(codes), self._by_code["bad"].gather(codes).fill_null(False)
