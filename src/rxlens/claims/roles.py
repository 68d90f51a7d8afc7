"""A file of totals whose columns we do not know must not pass for a lesser table, and be lost."""

from collections.abc import Sequence

import polars as pl

from rxlens.claims.schemas import DRUGS, PRESCRIBERS, TOTALS
from rxlens.errors import InputError
from rxlens.reading import Table
from rxlens.reading.layouts import no_header

# Without one of these, a table would add nothing.
TELLING_COLUMNS = {
    TOTALS.name: set(TOTALS.needs),
    PRESCRIBERS.name: set(PRESCRIBERS.columns) - {"prescriber_id", "period", "claims", "cost"},
    DRUGS.name: set(DRUGS.columns) - {"drug", "brand"},
}
MOST_ROWS_FOR_A_PRESCRIBER = 1.5


def check_roles(tables: Sequence[Table]) -> None:
    has_totals = any(table.layout.schema is TOTALS for table in tables)
    for table in tables:
        if not (has_totals and TELLING_COLUMNS[table.layout.schema.name] & set(table.header.positions)):
            raise _not_totals(table)


def check_one_row_each(table: Table, prescribers: pl.DataFrame) -> None:
    if len(prescribers) > MOST_ROWS_FOR_A_PRESCRIBER * prescribers.n_unique(["prescriber_id", "period"]):
        raise _not_totals(table)


def _not_totals(table: Table) -> InputError:
    missing = [column for column in TOTALS.needs if column not in table.header.positions]
    return InputError(no_header(table.name, TOTALS, missing))
