"""A file of totals or claims whose columns we do not know must not pass for a lesser table, and be lost."""

import re

import polars as pl

from rxlens.claims.schemas import CLAIMS, DRUGS, ENROLLMENT, PATIENTS, PRESCRIBERS, TOTALS, TYPE_FLAGS
from rxlens.errors import InputError
from rxlens.reading import Schema, Table
from rxlens.reading.schemas import no_header

MOST_ROWS_FOR_A_KEY = 1.5
# Each lesser table, its keys, and what a file that repeats them more likely is.
_KEYS = {
    PRESCRIBERS: (("prescriber_id", "period"), TOTALS),
    DRUGS: (tuple(DRUGS.columns), CLAIMS),
    PATIENTS: (("patient_id",), CLAIMS),
}
_SPAN_ENDS = (r"start|begin|from|(^|_)eff", r"(^|_)(end|term|to($|_))|thru|through|stop|until")


def check_role(table: Table, rows: pl.DataFrame) -> pl.DataFrame:
    """Returns `rows`, unless they repeat their keys as only totals and claims do, or look like spans."""
    schema = table.layout.schema
    if schema not in _KEYS or table.layout.marks or not set(TYPE_FLAGS).isdisjoint(rows.columns):
        return rows
    others = [name for name in rows.columns if name not in schema.columns]
    if all(any(re.search(end, name) for name in others) for end in _SPAN_ENDS):
        raise not_a_table_of(ENROLLMENT, table)
    keys, likelier = _KEYS[schema]
    if len(rows) > MOST_ROWS_FOR_A_KEY * rows.n_unique([key for key in keys if key in rows]):
        raise not_a_table_of(likelier, table)
    return rows


def not_a_table_of(schema: Schema, table: Table) -> InputError:
    return InputError(no_header(table.name, schema, table.header.positions))
