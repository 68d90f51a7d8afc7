"""Periods: from a file's name where it has no such column, rolled up, and in order."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import PurePath

import polars as pl

from rxlens.claims.schemas import TOTALS
from rxlens.errors import InputError
from rxlens.reading import Table
from rxlens.reading.dates import ORDERS
from rxlens.reading.periods import period

UNDATED = "all"
MOST_PERIODS = 240
FIRST_PART_D_YEAR = 13

_MONTHS = (
    *("JAN(UARY)?", "FEB(RUARY)?", "MAR(CH)?", "APR(IL)?", "MAY", "JUNE?", "JULY?", "AUG(UST)?"),
    *("SEP(T|TEMBER)?", "OCT(OBER)?", "NOV(EMBER)?", "DEC(EMBER)?"),
)
_LENGTHS = {"year": r"\d{4}", "quarter": r"\d{4}-Q\d", "month": r"\d{4}-\d\d", "number": r"\d{1,3}"}


def periods_of_files(tables: Sequence[Table], given: Mapping[str, str]) -> list[str | None]:
    """The period of each table that has no column for it."""
    has_column = ["period" in table.header.positions for table in tables]
    for name in given:
        if not any(
            _names_file(name, table) and not has for table, has in zip(tables, has_column, strict=True)
        ):
            raise InputError(
                f'--period takes FILE=PERIOD, and no input without a period column is named "{name}".'
            )
    found = [
        None if has else _period_of_file(table, given) for table, has in zip(tables, has_column, strict=True)
    ]
    totals = [index for index, table in enumerate(tables) if table.layout.schema == TOTALS]
    undated = [index for index in totals if not (found[index] or has_column[index])]
    if undated and undated != totals:
        name = tables[undated[0]].name
        raise InputError(
            f"{name} has no period column, and its name holds no year. "
            f'Give its period, as in --period "{name}=2016".'
        )
    return [UNDATED if index in undated else period for index, period in enumerate(found)]


def _period_of_file(table: Table, given: Mapping[str, str]) -> str | None:
    """The period that the user gave for the file, or else the one in its name."""
    for name, text in given.items():
        if _names_file(name, table):
            if parsed := pl.select(period(pl.lit(text), ORDERS[0])).item():
                return str(parsed)
            raise InputError("--period takes FILE=PERIOD, with a period such as 2016 or 2016-09.")
    if table.file_name is None:
        return None
    two_digits = "two-digit year in name" in table.layout.traits
    # A sheet or a member of a zip file first, then the file that holds it.
    inside = PurePath(table.name.rpartition(table.file_name)[2]).name
    return _period_in(inside, two_digits) or _period_in(table.file_name, two_digits)


def _names_file(name: str, table: Table) -> bool:
    own = name == table.file_name or (table.path is not None and table.path.match(name))
    return own or name in (table.name, PurePath(table.name).name)


def _period_in(name: str, two_digits: bool) -> str | None:
    # A whole date is the day of the download, not the period of the data.
    stem = re.sub(r"\d{4}[-_.]?\d\d[-_.]?\d\d|\d\d[-_.]\d\d[-_.]\d{4}", "", name.upper())
    if match := re.search(r"(?<![A-Z])DY(?:20)?(\d\d)(?!\d)", stem):
        return f"20{match[1]}"
    stem = re.sub(r"(FY ?20\d\d)[-_]\d\d(\d\d)?", r"\1", stem)  # A financial year goes by its start.
    spelt = re.findall(r"(?<!\d)(20[0-4]\d)(?:[-_ ]?(0[1-9]|1[0-2]))?(?!\d)", stem)
    if len(spelt) == 1:
        year, month = spelt[0]
        named = [
            f"{n:02d}" for n, form in enumerate(_MONTHS, 1) if re.search(f"(?<![A-Z]){form}(?![A-Z])", stem)
        ]
        parts = [month] if month else named + re.findall(r"(?<![A-Z])Q[1-4](?!\d)", stem)
        return f"{year}-{parts[0]}" if len(parts) == 1 else str(year)
    match = re.search(r"_(\d\d)(?: ?\(\d+\))?(?:\.\w+)*$", stem)
    if two_digits and not spelt and match and FIRST_PART_D_YEAR <= int(match[1]) < 50:
        return f"20{match[1]}"
    return None


def rolled_up(label: str, length: str | None) -> str:
    own = _length(label)
    if length is None or own in (length, None):
        return label
    if length == "year" and own in ("quarter", "month"):
        return label[:4]
    if length == "quarter" and own == "month":
        return f"{label[:4]}-Q{(int(label[5:]) + 2) // 3}"
    raise InputError(f"--period-length {length}: the data's periods cannot be split into {length}s.")


def in_order(labels: Iterable[str]) -> tuple[str, ...]:
    ordered = tuple(sorted(set(labels), key=lambda label: label.zfill(3)))
    if len(lengths := {str(_length(label)) for label in ordered}) > 1:
        raise InputError(
            f"The periods differ in length ({' and '.join(sorted(lengths))}). "
            "Pass --period-length with the longest."
        )
    if len(ordered) > MOST_PERIODS:
        raise InputError(
            f"The data have {len(ordered):,} periods, and the limit is {MOST_PERIODS}. "
            "Check the period column, or pass --period-length year."
        )
    return ordered


def _length(label: str) -> str | None:
    return next((name for name, form in _LENGTHS.items() if re.fullmatch(form, label)), None)
