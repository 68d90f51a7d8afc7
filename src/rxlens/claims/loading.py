"""From the user's files to `Totals`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import polars as pl

from rxlens import progress
from rxlens.claims import periods
from rxlens.claims.dataset import Dataset
from rxlens.claims.dataset.opening import as_dataset, check_claims, recognise, reopened
from rxlens.claims.documents import described, documents_of
from rxlens.claims.drug_types import drug_types
from rxlens.claims.drugs.resolving import resolution, resolve
from rxlens.claims.from_claims import totals_of
from rxlens.claims.gathering import NOT_SELECTED, Gatherer, is_one_of, with_all_columns
from rxlens.claims.intake import REPEATS, Intake, by_cause, taking_in
from rxlens.claims.products import products_of
from rxlens.claims.repeats import net_repeats
from rxlens.claims.roles import check_role, not_a_table_of
from rxlens.claims.schemas import CLAIMS, DRUGS, PRESCRIBERS, TOTALS, layouts
from rxlens.claims.totals import Rows, Totals
from rxlens.engine import Engine
from rxlens.errors import InputError
from rxlens.reading import Inputs, Table, open_clean
from rxlens.settings import Settings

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


def load_totals(
    inputs: Inputs, settings: Settings, selection: Selection, engine: Engine, work: Path
) -> tuple[Totals, Intake]:
    """`work` is a scratch folder, for claims that are loaded on the fly."""
    stored, tables = recognise(inputs, TOTALS, settings)
    has_claims = any(t.layout.schema == CLAIMS for t in tables) or any(d.contents["columns"] for d in stored)
    if not (has_claims or stored):
        return _from_tables(tables, selection)
    if has_claims:
        check_claims(stored, tables, ["prescriber_id"])
    dataset = as_dataset(stored, tables, settings, engine, work, names_claims=False)
    tables = [
        reopened(t, settings) for schema in (TOTALS, PRESCRIBERS, DRUGS) for t in dataset.side(schema.name)
    ]
    if has_claims:
        return _from_claims(dataset, tables, settings, selection, engine, work)
    totals, intake = _from_tables(tables, selection)
    return totals, dataset.intake.counting(netted=intake.netted, set_aside=intake.set_aside)


def _from_claims(
    dataset: Dataset,
    tables: Sequence[Table],
    settings: Settings,
    selection: Selection,
    engine: Engine,
    work: Path,
) -> tuple[Totals, Intake]:
    if given := dataset.side(TOTALS.name):
        raise InputError(f"{given[0].name} holds totals, which the claims may repeat. Leave one of them out.")
    drugs = resolve(dataset)
    totals, prescribers, set_aside = totals_of(dataset, drugs, selection.period_length, engine, work)
    if set_aside.total() == dataset.contents["counts"].get("fills", 0):
        raise InputError(f"No claims are left to analyse. Set aside: {by_cause(set_aside) or 'none'}.")
    made = [
        open_clean(f"the claims' {schema.name}", rows, layouts(schema)[0], None, settings)
        for schema, rows in ((TOTALS, totals), (PRESCRIBERS, prescribers))
    ]
    result, intake = _from_tables([*made, *tables], selection)
    for why, count in intake.set_aside.items():
        set_aside[why if why == UNMATCHED else f"of the claims' totals {why}"] = count
    return result, replace(dataset.intake.counting(set_aside=set_aside), notes=[resolution(dataset, drugs)])


def _from_tables(tables: Sequence[Table], selection: Selection) -> tuple[Totals, Intake]:
    if not any(table.layout.schema == TOTALS for table in tables):
        raise not_a_table_of(TOTALS, tables[0])
    file_periods = periods.periods_of_files(tables, selection.period)
    gatherer = Gatherer({"state": selection.state, "specialty": selection.specialty})
    with taking_in(tables) as intake_so_far:
        prescribers, drugs = _read(tables, file_periods, gatherer)
        intake = intake_so_far()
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
    return totals, intake.counting(netted={REPEATS: netted}, set_aside=gatherer.set_aside)


def _read(
    tables: Sequence[Table], file_periods: Sequence[str | None], gatherer: Gatherer
) -> tuple[list[pl.DataFrame], list[pl.DataFrame]]:
    """Totals go to the gatherer. Returns the batches of the prescribers tables and of the drugs tables."""
    prescribers, drugs = [], []
    for index, (table, period) in enumerate(zip(tables, file_periods, strict=True)):
        for batch in table.batches():
            if table.layout.schema == TOTALS:
                gatherer.add(batch, index, period)
            elif table.layout.schema == PRESCRIBERS:
                rows = with_all_columns(check_role(table, batch), PRESCRIBERS, period)
                prescribers.append(rows.select(*PRESCRIBERS.columns))
            elif table.layout.schema == DRUGS:
                drugs.append(check_role(table, batch))
            else:
                raise not_a_table_of(TOTALS, table)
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
    totals = [table for table in tables if table.layout.schema == TOTALS]
    names, read = ", ".join(table.name for table in totals), sum(table.rows_read for table in totals)
    if not read:
        raise InputError(f"{names}: there are no rows under the header.")
    causes = by_cause(gatherer.set_aside)
    if not left:
        hint = " Check --state and --specialty; for several, repeat the option." if gatherer.wanted else ""
        raise InputError(f"0 of {read:,} rows are left to analyse. Set aside: {causes}.{hint}")
    if gatherer.unnamed > left:
        raise InputError(
            f"{names}: most rows lack a prescriber, a drug or a period ({causes}). "
            "If a pivot table left repeated labels blank, fill them in."
        )
