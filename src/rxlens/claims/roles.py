"""A file of totals or claims whose columns we do not know must not pass for a lesser table, and be lost."""

import polars as pl

from rxlens.claims.schemas import CLAIMS, DRUGS, PATIENTS, PRESCRIBERS, TOTALS
from rxlens.errors import InputError
from rxlens.reading import Schema, Table
from rxlens.reading.schemas import no_header

MOST_ROWS_FOR_A_KEY = 1.5
# Each lesser table, its keys, and what a file that repeats them more likely is.
_KEYS = {
    PRESCRIBERS: (("prescriber_id", "period"), TOTALS),
    DRUGS: (("drug", "brand", "ndc"), TOTALS),
    PATIENTS: (("patient_id",), CLAIMS),
}


def check_role(table: Table, rows: pl.DataFrame) -> pl.DataFrame:
    """Returns `rows`, unless they repeat their keys as only totals and claims do."""
    if table.layout.schema not in _KEYS or table.layout.marks:
        return rows
    keys, likelier = _KEYS[table.layout.schema]
    found = [key for key in keys if key in rows]
    says_more = table.layout.schema is DRUGS and rows.width > len(found)
    if not says_more and len(rows) > MOST_ROWS_FOR_A_KEY * rows.n_unique(found):
        raise not_a_table_of(likelier, table)
    return rows


def not_a_table_of(schema: Schema, table: Table) -> InputError:
    return InputError(no_header(table.name, schema, table.header.positions))
