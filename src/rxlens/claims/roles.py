"""A file of totals whose columns we do not know must not pass for a lesser table, and be lost."""

from collections.abc import Sequence

import polars as pl

from rxlens.claims.schemas import PRESCRIBERS, TOTALS
from rxlens.errors import InputError
from rxlens.reading import Table
from rxlens.reading.layouts import no_header

MOST_ROWS_FOR_A_KEY = 1.5


def check_has_totals(tables: Sequence[Table]) -> None:
    if not any(table.layout.schema is TOTALS for table in tables):
        raise _not_totals(tables[0])


def check_is_not_totals(table: Table, rows: pl.DataFrame) -> None:
    """Totals repeat each prescriber and each drug. A true table of either does not, or gives drug types."""
    keys = [key for key in ("prescriber_id", "period", "drug", "brand") if key in rows]
    gives_types = table.layout.schema is not PRESCRIBERS and rows.width > len(keys)
    if not gives_types and len(rows) > MOST_ROWS_FOR_A_KEY * rows.n_unique(keys):
        raise _not_totals(table)


def _not_totals(table: Table) -> InputError:
    return InputError(no_header(table.name, TOTALS, table.header.positions))
