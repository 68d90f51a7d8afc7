"""From whatever the user named to a dataset: one that they stored, or one made on the fly."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from rxlens.claims.dataset.building import build, store_side_table
from rxlens.claims.dataset.identity import as_given
from rxlens.claims.dataset.stored import KEPT, Dataset, SideTable
from rxlens.claims.intake import taking_in
from rxlens.claims.schemas import BY_PATIENT, CLAIMS, SCHEMAS, TOTALS, WIDE_MEASUREMENTS, layouts
from rxlens.engine import Engine
from rxlens.errors import InputError
from rxlens.reading import Inputs, Layout, Schema, Table, open_clean, open_tables
from rxlens.reading.schemas import lacking, no_header
from rxlens.reading.sources import flattened
from rxlens.settings import Settings, column_name
from rxlens.storage.formats import DATASET_FORMAT, MANIFEST, RESULT_FORMAT, Format


def recognise(
    inputs: Inputs, wanted: Schema, settings: Settings, *, wide: bool = False
) -> tuple[list[Dataset], list[Table]]:
    """The stored datasets among `inputs`, and the tables in all the rest.

    Almost any file with a patient and a date could be `wide` measurements, so only their users may take it
    so.
    """
    named = flattened(inputs)
    if len(named) == 1 and isinstance(named[0], Dataset):
        return named, []
    refuse_results(named)
    folders = {Path(item).expanduser().resolve() for item in named if is_dataset(item)}
    others = [item for item in named if not is_dataset(item)]
    kept = {KEPT + column_name(header): header for header in settings.keep}
    known = [replace(each, kept=kept) if each.schema == CLAIMS else each for each in layouts(wanted)]
    known = [each for each in known if wide or each.schema != WIDE_MEASUREMENTS]
    tables = open_tables(others, known, settings) if others or not folders else []
    if settings.column and not tables:
        raise InputError("--column is for files. A loaded dataset has its columns already.")
    return [Dataset.open(folder) for folder in sorted(folders)], tables


def refuse_results(named: Sequence[object]) -> None:
    for item in filter(is_result, named):
        raise InputError(f"{item} holds a result. Name the claims that it came from, or one of its tables.")


def build_dataset(inputs: Inputs, settings: Settings, engine: Engine, folder: Path) -> Dataset:
    tables = _with_stored(*recognise(inputs, CLAIMS, settings, wide=True), settings)
    if not any(table.layout.schema in (CLAIMS, TOTALS) for table in tables):
        raise InputError(no_header(tables[0].name, CLAIMS, tables[0].header.positions))
    for header in settings.keep:
        if not any(KEPT + column_name(header) in table.header.positions for table in tables):
            raise InputError(f"--keep {header}: no file of claims has that header.")
    return build(tables, folder, engine)


def open_claims(
    inputs: Inputs,
    needs: Sequence[str],
    settings: Settings,
    engine: Engine,
    work: Path,
    *,
    names_claims: bool = True,
    wide: bool = False,
) -> Dataset:
    stored, tables = recognise(inputs, CLAIMS, settings, wide=wide)
    check_claims(stored, tables, needs)
    return as_dataset(stored, tables, settings, engine, work, names_claims=names_claims)


def check_claims(stored: Sequence[Dataset], tables: Sequence[Table], needs: Sequence[str]) -> None:
    """Refuse claims that lack a column which the analysis `needs`, before any is read."""
    claims = [(d.claims_files[0]["name"], d.contents["columns"]) for d in stored if d.contents["columns"]]
    claims += [(t.name, list(t.header.positions)) for t in tables if t.layout.schema == CLAIMS]
    if not claims:
        name, found = (tables[0].name, tables[0].header.positions) if tables else (stored[0].folder.name, {})
        raise InputError(no_header(name, CLAIMS, found))
    described = [t.header.positions for t in tables] + [
        s.rows.collect_schema() for d in stored for s in d.side_tables
    ]
    has_packages = any("days_per_package" in columns for columns in described)
    for name, columns in claims:
        has_supply = "dispenses" in columns or (has_packages and "quantity" in columns)
        if missing := [[n] for n in needs if n not in columns and not (n == "days_supply" and has_supply)]:
            raise InputError(lacking(name, missing, f"This analysis needs {', '.join(needs)}."))


def as_dataset(
    stored: Sequence[Dataset],
    tables: Sequence[Table],
    settings: Settings,
    engine: Engine,
    work: Path,
    *,
    names_claims: bool,
) -> Dataset:
    """A stored dataset is used as it lies, unless more rows about patients come with it."""
    (folder := work / "dataset").mkdir()
    if len(stored) != 1 or any(table.layout.schema in BY_PATIENT for table in tables):
        return build(_with_stored(stored, tables, settings), folder, engine, names_claims=names_claims)
    (dataset,) = stored
    if not tables:
        return dataset
    with taking_in(tables) as intake:
        side = [store_side_table(table, folder / f"table-{n}.parquet") for n, table in enumerate(tables)]
        return replace(dataset, side_tables=[*side, *dataset.side_tables], intake=dataset.intake + intake())


def reopened(table: SideTable, settings: Settings) -> Table:
    layout = next((each for each in layouts() if each.name == table.layout), _own(table.schema))
    return open_clean(table.name, table.rows, layout, table.source, settings)


def _with_stored(stored: Sequence[Dataset], tables: Sequence[Table], settings: Settings) -> list[Table]:
    return [*(table for dataset in stored for table in _tables_of(dataset, settings)), *tables]


def _tables_of(dataset: Dataset, settings: Settings) -> list[Table]:
    held = dataset.tables()
    if dataset.contents["columns"]:
        held["fills"] = held["fills"].with_columns(as_given(pl.col("claim_id")))
    tables = [
        open_clean(
            f"{dataset.folder.name}/{name}", rows, _own("claims" if name == "fills" else name), None, settings
        )
        for name, rows in held.items()
        if dataset.contents["columns"]
    ]
    return tables + [reopened(table, settings) for table in dataset.side_tables]


def _own(schema: str) -> Layout:
    return layouts(SCHEMAS[schema])[0]


def is_dataset(item: object) -> bool:
    return _holds(DATASET_FORMAT, item)


def is_result(item: object) -> bool:
    return _holds(RESULT_FORMAT, item)


def _holds(stored: Format, item: object) -> bool:
    return isinstance(item, str | os.PathLike) and stored.describes(Path(item).expanduser() / MANIFEST)
