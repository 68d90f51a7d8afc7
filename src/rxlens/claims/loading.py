"""From the user's files to `Totals`."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from rxlens import progress
from rxlens.claims import periods
from rxlens.claims.documents import documents_of
from rxlens.claims.drug_types import drug_types
from rxlens.claims.gathering import NOT_SELECTED, Gatherer, is_one_of, with_all_columns
from rxlens.claims.intake import Intake
from rxlens.claims.products import products_of
from rxlens.claims.repeats import check_no_copies, net_repeats
from rxlens.claims.roles import check_one_row_each, check_roles
from rxlens.claims.schemas import PRESCRIBERS, TOTALS, layouts
from rxlens.claims.totals import Rows, Totals
from rxlens.errors import InputError
from rxlens.reading import Inputs, Table, open_tables
from rxlens.settings import Settings
from rxlens.storage import sha256


@dataclass(frozen=True)
class Selection:
    """Which rows to load, and how to label them. The analysis's settings describe each field."""

    period: Mapping[str, str] = field(default_factory=dict)
    period_length: str | None = None
    state: Sequence[str] = ()
    specialty: Sequence[str] = ()
    drug_type: Mapping[str, str] = field(default_factory=dict)
    count_addiction_treatment: bool = False


def load_totals(inputs: Inputs, settings: Settings, selection: Selection) -> tuple[Totals, Intake]:
    tables = open_tables(inputs, layouts(), settings)
    check_roles(tables)
    file_periods = _file_periods(tables, selection.period)
    wanted = {"state": selection.state, "specialty": selection.specialty}

    gatherer = Gatherer(wanted)
    prescribers, drugs = [], []
    with ThreadPoolExecutor(1) as hasher:
        hashing = {path: hasher.submit(sha256, path) for path in {t.path for t in tables} if path}
        for index, (table, period) in enumerate(zip(tables, file_periods, strict=True)):
            for batch in table.batches():
                if table.layout.schema is TOTALS:
                    gatherer.add(batch, index, period)
                elif table.layout.schema is PRESCRIBERS:
                    complete = with_all_columns(batch, PRESCRIBERS, period)
                    check_one_row_each(table, complete)
                    prescribers.append(complete.select(*PRESCRIBERS.columns))
                else:
                    drugs.append(batch)
    hashes = [hashing[table.path].result() if table.path else None for table in tables]
    check_no_copies(tables, hashes, file_periods)
    _check_rows_left(sum(map(len, gatherer.rows)), gatherer, tables)

    with progress.step("Adding up by prescriber and drug"):
        who, labels = _with_periods(pl.concat(gatherer.who), selection.period_length)
        documents, document_of = documents_of(who, labels, pl.concat(prescribers) if prescribers else None)
        products, product_of = products_of(pl.concat(gatherer.what))
        rows = Rows.drain(gatherer.rows)
        sources = who["table"].cast(pl.Int16).to_numpy()[rows.document]
        rows.document, rows.product = document_of[rows.document], product_of[rows.product]

        order = np.argsort(rows.document.astype(np.int64) * len(products) + rows.product, stable=True)
        rows.keep(order)
        undated = labels == (periods.UNDATED,)
        netted = net_repeats(rows, sources[order], tables, undated=undated)
        for column, names in wanted.items():
            if names:
                chosen = is_one_of(documents[column], names).fill_null(False).to_numpy()
                gatherer.set_aside[NOT_SELECTED] += int((~chosen)[rows.document].sum())
                documents = documents.filter(chosen)
                rows.keep_documents(chosen)
        _check_rows_left(len(rows), gatherer, tables)
        rows.merge_repeats()

    types, spared = drug_types(
        products, drugs, selection.drug_type, count_addiction_treatment=selection.count_addiction_treatment
    )
    currency = "£" if products["bnf_code"].is_not_null().any() else "$"
    totals = Totals(documents, products, types, spared.to_numpy(), rows, currency)
    return totals, Intake.of(tables, hashes, netted, gatherer.set_aside)


def _file_periods(tables: Sequence[Table], given: Mapping[str, str]) -> list[str | None]:
    """The period of each table that has no column for it."""
    for name in given:
        if not any(periods.names_file(name, table) for table in tables):
            raise InputError(f'--period takes FILE=PERIOD, and no input is named "{name}".')
    found = [
        None if "period" in table.header.positions else periods.period_of_file(table, given)
        for table in tables
    ]
    totals = [index for index, table in enumerate(tables) if table.layout.schema is TOTALS]
    undated = [i for i in totals if not found[i] and "period" not in tables[i].header.positions]
    if undated and undated != totals:
        name = tables[undated[0]].name
        raise InputError(
            f"{name} has no period column, and its name holds no year. "
            f'Give its period, as in --period "{name}=2016".'
        )
    return [periods.UNDATED if index in undated else period for index, period in enumerate(found)]


def _with_periods(who: pl.DataFrame, length: str | None) -> tuple[pl.DataFrame, tuple[str, ...]]:
    labels = {label: periods.rolled_up(label, length) for label in who["period"].unique()}
    period = pl.col("period").replace_strict(labels, return_dtype=pl.Categorical)
    return who.with_columns(period), periods.in_order(labels.values())


def _check_rows_left(left: int, gatherer: Gatherer, tables: Sequence[Table]) -> None:
    if left:
        return
    read = sum(table.rows_read for table in tables if table.layout.schema is TOTALS)
    if not read:
        names = ", ".join(table.name for table in tables if table.layout.schema is TOTALS)
        raise InputError(f"{names}: there are no rows under the header.")
    causes = "; ".join(f"{count:,} {why}" for why, count in (+gatherer.set_aside).items())
    raise InputError(f"0 of {read:,} rows are left to analyse. Set aside: {causes}.")
