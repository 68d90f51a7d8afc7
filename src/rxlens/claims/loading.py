"""From the user's files to `Totals`."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from rxlens import progress
from rxlens.claims import periods
from rxlens.claims.documents import described, documents_of
from rxlens.claims.drug_types import drug_types
from rxlens.claims.gathering import NOT_SELECTED, Gatherer, is_one_of, with_all_columns
from rxlens.claims.intake import Intake
from rxlens.claims.products import products_of
from rxlens.claims.repeats import net_repeats
from rxlens.claims.roles import check_has_totals, check_is_not_totals
from rxlens.claims.schemas import PRESCRIBERS, TOTALS, layouts
from rxlens.claims.totals import Rows, Totals
from rxlens.errors import InputError
from rxlens.reading import Inputs, Table, open_tables
from rxlens.settings import Settings
from rxlens.storage import sha256

UNMATCHED = "of a prescribers table that match no totals"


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
    check_has_totals(tables)
    file_periods = periods.periods_of_files(tables, selection.period)
    gatherer = Gatherer({"state": selection.state, "specialty": selection.specialty})
    with ThreadPoolExecutor(1) as hasher:
        hashing = {path: hasher.submit(sha256, path) for path in {t.path for t in tables} if path}
        prescribers, drugs = _read(tables, file_periods, gatherer)
    hashes = [hashing[table.path].result() if table.path else None for table in tables]
    _check_rows_left(sum(map(len, gatherer.rows)), gatherer, tables)

    with progress.step("Adding up by prescriber and drug"):
        who = pl.concat(gatherer.who)
        documents, document_of = documents_of(*_with_periods(who, selection.period_length))
        documents, gatherer.set_aside[UNMATCHED] = described(documents, prescribers)
        products, product_of = products_of(pl.concat(gatherer.what))
        rows = Rows.drain(gatherer.rows)
        rows.product = product_of[rows.product]
        rows.keep(
            np.argsort(
                document_of[rows.document].astype(np.int64) * len(products) + rows.product, stable=True
            )
        )
        entries, rows.document = rows.document, document_of[rows.document]
        netted = net_repeats(rows, entries, who, tables)
        documents = _selected(documents, rows, gatherer)
        rows.merge_repeats()

    types, spared = drug_types(
        products, drugs, selection.drug_type, count_addiction_treatment=selection.count_addiction_treatment
    )
    currency = "£" if products["bnf_code"].is_not_null().any() else "$"
    totals = Totals(documents, products, types, spared.to_numpy(), rows, currency)
    return totals, Intake.of(tables, hashes, netted, gatherer.set_aside)


def _read(
    tables: Sequence[Table], file_periods: Sequence[str | None], gatherer: Gatherer
) -> tuple[list[pl.DataFrame], list[pl.DataFrame]]:
    """Totals go to the gatherer. Returns the batches of the prescribers tables and of the drugs tables."""
    prescribers, drugs = [], []
    for index, (table, period) in enumerate(zip(tables, file_periods, strict=True)):
        for batch in table.batches():
            if table.layout.schema is TOTALS:
                gatherer.add(batch, index, period)
                continue
            check_is_not_totals(table, batch)
            if table.layout.schema is PRESCRIBERS:
                prescribers.append(with_all_columns(batch, PRESCRIBERS, period).select(*PRESCRIBERS.columns))
            else:
                drugs.append(batch)
    return prescribers, drugs


def _selected(documents: pl.DataFrame, rows: Rows, gatherer: Gatherer) -> pl.DataFrame:
    """Finish the filters, now that the prescribers tables have filled the blanks."""
    for column, names in gatherer.wanted.items():
        if absent := [name for name in names if not is_one_of(documents[column], [name]).any()]:
            raise InputError(f'--{column} "{absent[0]}" matches no row. For several, repeat the option.')
        chosen = is_one_of(documents[column], names).fill_null(False).to_numpy()
        gatherer.set_aside[NOT_SELECTED] += int((~chosen)[rows.document].sum())
        documents = documents.filter(chosen)
        rows.keep_documents(chosen)
    return documents


def _with_periods(who: pl.DataFrame, length: str | None) -> tuple[pl.DataFrame, tuple[str, ...]]:
    labels = {label: periods.rolled_up(label, length) for label in who["period"].unique()}
    period = pl.col("period").replace_strict(labels, return_dtype=pl.Categorical)
    return who.with_columns(period), periods.in_order(labels.values())


def _check_rows_left(left: int, gatherer: Gatherer, tables: Sequence[Table]) -> None:
    totals = [table for table in tables if table.layout.schema is TOTALS]
    names, read = ", ".join(table.name for table in totals), sum(table.rows_read for table in totals)
    if not read:
        raise InputError(f"{names}: there are no rows under the header.")
    causes = "; ".join(f"{count:,} {why}" for why, count in (+gatherer.set_aside).items())
    if not left:
        hint = " Check --state and --specialty; for several, repeat the option." if gatherer.wanted else ""
        raise InputError(f"0 of {read:,} rows are left to analyse. Set aside: {causes}.{hint}")
    if gatherer.unnamed > left:
        raise InputError(
            f"{names}: most rows lack a prescriber, a drug or a period ({causes}). "
            "If a pivot table left repeated labels blank, fill them in."
        )
