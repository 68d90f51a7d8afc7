"""A document is a prescriber in a period, and its words are generic drugs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from rxlens.claims import Totals
from rxlens.claims.periods import in_order
from rxlens.claims.totals import exact_sums
from rxlens.errors import InputError
from rxlens.kernels import Flags, Floats, Integers, run_starts, sum_by
from rxlens.results.disclosure import SMALLEST_CELL
from rxlens.topics import Corpus, Factor

NO_SPECIALTY = ""
OPIOID_WEIGHT_IN_PRACTICE = 0.02


@dataclass(frozen=True)
class Part:
    """Some of everyone's claims, such as the opioids."""

    claims: Floats  # In each document, exactly.
    fractions: Floats  # Of each cell, roughly: enough to pick the drugs behind a lead.

    def drugs(self, corpus: Corpus) -> Flags:
        """The model knows only generics. One belongs to the part if most of its claims do."""
        inside = np.flatnonzero(self.fractions)
        claims = corpus.counts[inside] * self.fractions[inside]
        by_drug = sum_by(corpus.words[inside], claims, len(corpus.vocabulary))
        return by_drug > corpus.word_totals / 2


@dataclass(frozen=True)
class Documents:
    table: pl.DataFrame  # As in `Totals.documents`, with claims, cost and drugs.
    corpus: Corpus
    specialty: Factor
    period: Factor
    risk: Floats | None
    cell_cost: Floats
    cell_patients: Floats
    types: dict[str, Part]  # Opioids, antibiotics and so on.
    spared: Part  # Treatment of addiction.
    currency: str

    def __len__(self) -> int:
        return len(self.corpus)

    @property
    def risk_imputed(self) -> int:
        return 0 if self.risk is None else self.table["risk_score"].null_count()

    @cached_property
    def claims(self) -> Floats:
        return self.table["claims"].to_numpy().astype(float)

    @cached_property
    def prescriber(self) -> Integers:
        """A prescriber's documents are neighbours, in the order of their periods."""
        return self.table["prescriber_id"].rle_id().to_numpy().astype(np.int64)

    @cached_property
    def shares(self) -> Floats:
        """Each cell's share of its document's claims."""
        return self.corpus.counts / np.repeat(self.claims, self.corpus.lengths)

    @cached_property
    def judged_shares(self) -> Floats:
        """`shares` without the treatment of addiction, which must not make a lead."""
        return self.shares * (1 - self.spared.fractions) if self.spared.claims.any() else self.shares

    @cached_property
    def practice(self) -> Floats:
        """Square roots of shares that say what kind of practice a document is.

        Opioids barely count, or prescribing many would itself choose look-alikes who do so too.
        """
        weights = self.corpus.counts * (
            1 - (1 - OPIOID_WEIGHT_IN_PRACTICE) * self.types["opioid"].fractions.astype(np.float32)
        )
        weights /= np.repeat(self.corpus.document_sums(weights), self.corpus.lengths)
        return np.sqrt(weights, dtype=np.float32)


class Cells:
    """Adds rows, which are by product, up to cells, which are by generic drug."""

    def __init__(self, totals: Totals) -> None:
        self.rows = rows = totals.rows
        used = np.bincount(rows.product, minlength=len(totals.products)) > 0
        names = totals.products["drug"].filter(used)
        self.vocabulary = tuple(names.unique(maintain_order=True))
        self.drug_of_product = np.zeros(len(used), np.int32)
        self.drug_of_product[used] = names.rle_id().to_numpy()
        self.first_rows = run_starts(rows.document, self.drug_of_product[rows.product])
        self.counts = self.sums(rows.claims)

    def sums(self, per_row: Floats) -> Floats:
        return np.add.reduceat(per_row, self.first_rows)

    def part(self, is_in: Flags) -> Part:
        claims = self.rows.claims * is_in
        fractions = (self.sums(claims) / self.counts).astype(np.float16)
        return Part(sum_by(self.rows.document, claims), fractions)


def documents_of(totals: Totals, cells: Cells) -> Documents:
    if len(cells.vocabulary) < 2:
        raise InputError("The data hold only one drug, so there are no patterns to compare.")
    rows, table = totals.rows, totals.documents
    specialties = table["specialty"].fill_null(NO_SPECIALTY)
    specialty = _factor(specialties, tuple(sorted(specialties.unique(), key=str.lower)))
    period = _factor(table["period"], in_order(table["period"].unique()))
    risk = _imputed_risk(table)
    corpus = Corpus(
        starts=np.searchsorted(rows.document[cells.first_rows], np.arange(len(table) + 1)),
        words=cells.drug_of_product[rows.product[cells.first_rows]],
        counts=cells.counts,
        vocabulary=cells.vocabulary,
        prevalence={"specialty": specialty, "period": period}
        | ({} if risk is None else {"risk_score": risk}),
        content=period,
    )
    priced = cells.sums(rows.units) > 0
    cell_cost = exact_sums(rows.cost, cells.first_rows)
    patients = np.fmax.reduceat(rows.patients, cells.first_rows)
    firsts = corpus.starts[:-1]
    cost = np.where(np.logical_or.reduceat(priced, firsts), exact_sums(cell_cost, firsts), np.nan)
    table = table.with_columns(
        claims=np.add.reduceat(cells.counts, firsts).astype(np.int64),
        cost=pl.Series(cost, nan_to_null=True),
        drugs=corpus.lengths,
        has_small_cell=np.logical_or.reduceat(np.fmin(patients, cells.counts) < SMALLEST_CELL, firsts),
        rests_on=pl.coalesce(
            pl.col("reported_beneficiaries"), pl.Series(rests_on(cells.counts, patients, firsts))
        ).cast(pl.Int64),
    )
    types = {flags.name: cells.part(flags.to_numpy()[rows.product]) for flags in totals.types}
    spared = cells.part(totals.spared[rows.product])
    cell_cost[~priced] = np.nan
    return Documents(
        table, corpus, specialty, period, risk, cell_cost, patients, types, spared, totals.currency
    )


def rests_on(claims: Floats, patients: Floats, starts: Integers) -> Floats:
    """How many people stand behind each run of cells: patients where known, else claims.

    The same patients may take every drug, so their counts do not add up.
    """
    unknown = np.add.reduceat(claims * np.isnan(patients), starts)
    return np.fmax(np.fmax.reduceat(patients, starts), unknown)


def _factor(values: pl.Series, levels: tuple[str, ...]) -> Factor:
    return Factor(values.cast(pl.Enum(levels)).to_physical().to_numpy().astype(np.int32), levels)


def _imputed_risk(table: pl.DataFrame) -> Floats | None:
    """A missing risk score is the prescriber's own in other periods, else their specialty's."""
    risk = pl.col("risk_score")
    if table["risk_score"].is_null().all():
        return None
    medians = (risk.median().over("prescriber_id"), risk.median().over("specialty"), risk.median())
    return table.select(pl.coalesce(risk, *medians)).to_series().to_numpy()
