"""Converting one table's cells by its schema, and saying why a cell cannot be converted."""

from collections.abc import Callable, Mapping, Sequence

import polars as pl

from rxlens.reading import dates, numbers, periods, values
from rxlens.reading.cells import LINE
from rxlens.reading.conventions import Convention
from rxlens.reading.layouts import Header
from rxlens.reading.schemas import Kind
from rxlens.settings import Settings

NUMBER_READERS = {
    "number": numbers.number,
    "amount": numbers.number,
    "measure": numbers.number,
    "count": numbers.count,
    "headcount": numbers.headcount,
}
DATE_READERS = {"date": dates.day, "period": periods.period}
MOST_REMEMBERED_DATES = 200_000
_ROUNDED = "an identifier that a spreadsheet rounded to exponent form"
PROBLEMS: dict[Kind, str] = {
    "id": _ROUNDED,
    "key": _ROUNDED,
    "text": "not text",
    "label": "not text",
    "note": "not text",
    "count": "not a whole number from 0 up",
    "headcount": "not a whole number from 0 up",
    "number": "not a number from 0 up",
    "amount": "not a number",
    "measure": "neither a number nor text",
    "flag": "not yes or no",
    "period": "not a year, quarter, month or date",
    "date": "not a date in a known spelling (--date-format names another)",
}


class Converter:
    """Keys and notes come out as text, other names as categories, and all numbers as floats."""

    def __init__(self, name: str, header: Header, settings: Settings) -> None:
        self._name, self._header, self._settings = name, header, settings
        self.kinds = header.kinds
        self._choices = {**header.layout.schema.choices, **header.layout.choices}
        self._has_seen_all = False
        self._memos: dict[str, _Memo] = {}
        self._marks = {
            column: Convention(NUMBER_READERS[kind], numbers.MARKS, "[.,]")
            for column, kind in self.kinds.items()
            if kind in NUMBER_READERS and not settings.decimal
        }
        self._orders = {
            column: Convention(DATE_READERS[kind], dates.ORDERS, r"(?-u)(^|\s)\d\d?[-/._ ]\d\d?[-/._ ]\d\d")
            for column, kind in self.kinds.items()
            if kind in DATE_READERS and not settings.date_format
        }

    def observe(self, cells: pl.DataFrame) -> None:
        for column, convention in (self._marks | self._orders).items():
            convention.observe(cells[column], cells[LINE])

    def observed_all(self) -> None:
        """No value is left to settle anything, so what is known of the layout may."""
        self._has_seen_all = True

    def doubts(self) -> list[str]:
        """What the cells so far leave open."""
        open_marks = {} if self._shared(self._marks, self._header.layout.decimal) else self._marks
        open_orders = {} if self._shared(self._orders, self._header.layout.date_order) else self._orders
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
                    open_orders,
                    "dates that may put the month or the day first",
                    "--date-format %m/%d/%Y or --date-format %d/%m/%Y",
                ),
            )
            for column, convention in conventions.items()
            if convention.first_doubt and not convention.choice
        ]

    def _shared(self, conventions: Mapping[str, Convention], of_layout: str | None) -> str | None:
        """One program wrote the whole file, so columns that agree speak for the others."""
        chosen = {convention.choice for convention in conventions.values()} - {None}
        return chosen.pop() if len(chosen) == 1 else of_layout if self._has_seen_all else None

    def _settled(
        self, column: str, conventions: Mapping[str, Convention], of_layout: str | None
    ) -> str | None:
        return conventions[column].choice or self._shared(conventions, of_layout)

    def problem(self, column: str) -> str:
        if self.kinds[column] == "choice":
            return f"not a known word for {' or '.join(self._choices[column])}"
        return PROBLEMS[self.kinds[column]]

    def convert(self, column: str, cells: pl.Series) -> tuple[pl.Series, pl.Series]:
        """The values, and which cells are neither blank nor readable."""
        kind = self.kinds[column]
        if kind == "measure":
            return self._measures(column, cells), _none_of(cells)
        if kind in NUMBER_READERS:
            return self._numbers(column, cells)
        if cells.dtype.is_decimal():  # As databases hand over whole numbers.
            cells = cells.cast(pl.String).str.replace(r"\.0+$", "")
        if cells.dtype.is_float():
            cells = cells.fill_nan(None)
        if kind in DATE_READERS:
            return self._dates(column, cells)
        if kind in ("key", "note"):
            text = cells.cast(pl.String)
            if cells.dtype.is_integer():
                return text, _none_of(cells)
            odd = text.str.len_bytes() <= values.LONGEST_BLANK
            odd |= values.matching(text, values.NOT_PLAIN, joint="")
            return _mended(text, text, odd.fill_null(False), _Memo(self._text_reader(column), pl.String))
        if column not in self._memos:
            dtype = pl.Boolean if kind == "flag" else pl.Categorical
            self._memos[column] = _Memo(
                self._text_reader(column), dtype, [""] if kind == "label" else values.BLANKS
            )
        return self._memos[column](cells)

    def _text_reader(self, column: str) -> Callable[[pl.Expr], pl.Expr]:
        if self.kinds[column] == "choice":
            return lambda text: values.choice(text, self._choices[column])
        if pattern := self._header.layout.extract.get(column):
            return lambda text: text.str.extract(pattern).fill_null(text)
        readers = {"id": values.identifier, "key": values.identifier, "flag": values.flag}
        return readers.get(self.kinds[column], lambda text: text)

    def _dates(self, column: str, cells: pl.Series) -> tuple[pl.Series, pl.Series]:
        kind, of_layout = self.kinds[column], self._header.layout.date_order
        order = (
            self._settings.date_format or self._settled(column, self._orders, of_layout) or dates.ORDERS[0]
        )
        if cells.dtype == pl.Datetime:
            cells = cells.dt.date()
        if kind == "date" and cells.dtype == pl.Date:
            value, bad = cells, _none_of(cells)
        else:
            # Times of day would make every cell new to the memo.
            memo = self._memos.get(f"{column} {order}")
            if memo is None or len(memo) > MOST_REMEMBERED_DATES:
                dtype = pl.Date if kind == "date" else pl.Categorical
                memo = _Memo(lambda text: DATE_READERS[kind](text, order), dtype)
            self._memos[f"{column} {order}"] = memo
            value, bad = memo(cells)
        return pl.select(dates.real(pl.lit(value))).to_series() if kind == "date" else value, bad

    def _measures(self, column: str, cells: pl.Series) -> pl.Series:
        number, is_text = self._numbers(column, cells)
        text, _ = _mended(
            pl.Series(dtype=pl.String).clear(len(cells)), cells, is_text, _Memo(lambda text: text, pl.String)
        )
        return pl.DataFrame({"number": number.set(is_text, None), "text": text}).to_struct(column)

    def _numbers(self, column: str, cells: pl.Series) -> tuple[pl.Series, pl.Series]:
        kind = self.kinds[column]
        of_layout = self._header.layout.decimal
        mark = self._settings.decimal or self._settled(column, self._marks, of_layout) or "point"
        if cells.dtype.is_numeric():
            value, unreadable = cells.cast(pl.Float64).fill_nan(None), _none_of(cells)
        else:
            # Nearly all cells are plain numbers, which need none of the patterns.
            cells = cells.cast(pl.String)
            value = cells.cast(pl.Float64, strict=False)
            odd = value.is_nan().fill_null(True) & cells.is_not_null()
            if mark == "comma":
                odd |= cells.str.contains(".", literal=True)
            read = _Memo(lambda text: NUMBER_READERS[kind](text, mark), pl.Float64)
            value, unreadable = _mended(value, cells, odd, read)
        wrong = ~value.is_between(-numbers.LARGEST if kind in ("amount", "measure") else 0, numbers.LARGEST)
        if kind in ("count", "headcount"):
            wrong |= value != value.round()
        return value, unreadable | wrong.fill_null(False)


def _none_of(cells: pl.Series) -> pl.Series:
    return pl.Series([False]).new_from_index(0, len(cells))


def _mended(value: pl.Series, cells: pl.Series, odd: pl.Series, read: "_Memo") -> tuple[pl.Series, pl.Series]:
    """`value` from a quick reading, with the odd cells read properly; and which cannot be read."""
    if not len(places := odd.arg_true()):
        return value, _none_of(cells)
    mended, bad = read(cells[places])
    return value.clone().scatter(places, mended), _none_of(cells).scatter(places, bad)


class _Memo:
    """Columns repeat themselves, so each different cell is read only once."""

    def __init__(
        self,
        read: Callable[[pl.Expr], pl.Expr],
        dtype: type[pl.DataType],
        blanks: Sequence[str] = values.BLANKS,
    ) -> None:
        self._read, self._dtype, self._blanks = read, dtype, blanks
        self._codes = pl.Series(dtype=pl.Categorical(pl.Categories.random()))
        self._by_code = pl.DataFrame(schema={"value": dtype, "bad": pl.Boolean})

    def __len__(self) -> int:
        return len(self._by_code)

    def __call__(self, cells: pl.Series) -> tuple[pl.Series, pl.Series]:
        if isinstance(cells.dtype, pl.Categorical) and not len(self):
            self._codes = cells.clear()
        coded = cells if cells.dtype == self._codes.dtype else cells.cast(pl.String).cast(self._codes.dtype)
        codes = coded.to_physical()
        if codes.count() and (count := int(codes.max()) + 1) > len(self):  # type: ignore[arg-type]
            new = (
                pl.int_range(len(self), count, dtype=pl.UInt32, eager=True)
                .cat.to(coded.dtype)
                .cast(pl.String)
            )
            text, value = pl.col("text"), pl.col("value")
            found = (
                pl.LazyFrame({"text": new})
                .select(text=values.tidy(text, self._blanks))
                .with_columns(value=self._read(text))
                .select(value.cast(self._dtype), bad=text.is_not_null() & value.is_null())
                .collect(engine="in-memory")
            )
            self._by_code = pl.concat([self._by_code, found], rechunk=True)
        known, bad = self._by_code.get_columns()
        return known.gather(codes), bad.gather(codes).fill_null(False) if bad.any() else _none_of(cells)
