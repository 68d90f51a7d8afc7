"""The result's tables. The long ones are put together only as they are written."""

from dataclasses import asdict

import numpy as np
import polars as pl

from rxlens.analyses.prescribers.assessment import Assessment
from rxlens.analyses.prescribers.documents import NO_SPECIALTY, Documents
from rxlens.analyses.prescribers.groups import Groups
from rxlens.analyses.prescribers.measures import Measures
from rxlens.analyses.prescribers.ranking import STRENGTH, column
from rxlens.kernels import Flags, Floats, blocks, sum_by
from rxlens.results.disclosure import SMALLEST_CELL

DRUGS_IN_A_NAME = 3
LEAST_PROBABILITY_IN_A_NAME = 0.02
BLOCK = 8_192
LEADS_FIRST = ["prescriber_id", "name", "specialty", "state", "rank", "is_lead", "score", "reason"]


def _grid(**axes: pl.Series) -> pl.DataFrame:
    """Every combination, in the order in which NumPy flattens an array with these axes."""
    places = np.indices([len(axis) for axis in axes.values()]).reshape(len(axes), -1)
    return pl.DataFrame({name: axis[at] for (name, axis), at in zip(axes.items(), places, strict=True)})


def _group_numbers(count: int) -> pl.Series:
    return pl.int_range(1, count + 1, dtype=pl.Int32, eager=True)


def prescriber_periods(
    documents: Documents, measures: Measures, assessment: Assessment, eligible: Flags
) -> pl.DataFrame:
    return documents.table.with_columns(
        peers=pl.when(pl.Series(eligible)).then(pl.Series(assessment.peers)),
        **{f"{name}_claims": part.claims.astype(np.int64) for name, part in documents.types.items()},
        **{name: column(values) for name, values in measures.by_document.items()},
        **{STRENGTH + name: column(found.strength) for name, found in assessment.findings.items()},
    )


def ordered_leads(leads: pl.DataFrame) -> pl.DataFrame:
    ordered = leads.sort("rank", nulls_last=True, maintain_order=True)
    return ordered.select(*LEADS_FIRST, pl.exclude(LEADS_FIRST))


def mix(documents: Documents, groups: Groups, measures: Measures) -> pl.LazyFrame:
    wide = documents.table.select("prescriber_id", "period").with_columns(
        share=pl.Series(groups.theta), cost_share=pl.Series(measures.cost_mix)
    )
    return pl.concat(
        wide[block]
        .lazy()
        .with_columns(group=pl.int_ranges(1, groups.model.topics + 1, dtype=pl.Int32))
        .explode("group", "share", "cost_share")
        .select("prescriber_id", "period", "group", "share", pl.col("cost_share").fill_nan(None))
        for block in blocks(len(wide), BLOCK)
    )


def prescriber_drugs(documents: Documents, usual_shares: Floats, cell_excess: Floats) -> pl.LazyFrame:
    corpus, keys = documents.corpus, documents.table
    cells = pl.LazyFrame(
        {
            "document": corpus.documents,
            "word": corpus.words,
            "claims": corpus.counts,
            "usual": usual_shares,
            "cost": documents.cell_cost,
            "excess": cell_excess,
        }
    )

    def of_document(name: str) -> pl.Expr:
        return pl.col("document").map_batches(keys[name].gather, keys[name].dtype, is_elementwise=True)

    return cells.select(
        prescriber_id=of_document("prescriber_id"),
        period=of_document("period"),
        drug=pl.col("word").map_batches(pl.Series(corpus.vocabulary).gather, pl.String, is_elementwise=True),
        claims=pl.col("claims").cast(pl.Int64),
        expected_claims=(pl.col("usual") * of_document("claims")).fill_nan(None).round(1),
        cost=pl.col("cost").fill_nan(None),
        expected_cost=(pl.col("cost") - pl.col("excess")).fill_nan(None).round(2),
    )


def group_drugs(documents: Documents, groups: Groups) -> pl.DataFrame:
    return _grid(
        group=_group_numbers(groups.model.topics),
        period=pl.Series(documents.period.levels),
        drug=pl.Series(documents.corpus.vocabulary),
    ).with_columns(probability=column(groups.beta.transpose(2, 0, 1)))


def drugs(documents: Documents) -> pl.DataFrame:
    corpus = documents.corpus
    claims = corpus.word_totals
    people = np.where(np.isnan(documents.cell_patients), corpus.counts, documents.cell_patients)
    return pl.DataFrame(
        {
            "drug": corpus.vocabulary,
            "claims": claims.astype(np.int64),
            "rests_on": corpus.word_sums(people).astype(np.int64),
            **{f"is_{name}": part.drugs(corpus) for name, part in documents.types.items()},
        }
    )


def group_summary(
    documents: Documents, groups: Groups, measures: Measures, by_drug: pl.DataFrame
) -> pl.DataFrame:
    """Each group's name, which is its top drugs, its share of claims, and its drug types."""
    periods = documents.period
    claims = np.array([sum_by(periods.codes, documents.claims * share) for share in groups.theta.T])
    shown = groups.beta.mean(axis=0) * (by_drug["rests_on"] >= SMALLEST_CELL).to_numpy()[:, None]
    names = []
    for probabilities in shown.T:
        top = np.argsort(-probabilities, stable=True)[:DRUGS_IN_A_NAME]
        least = min(LEAST_PROBABILITY_IN_A_NAME, probabilities.max())
        named = [by_drug["drug"][int(v)].lower() for v in top if probabilities[v] >= least > 0]
        names.append(", ".join(named) or "rare drugs")
    grid = _grid(group=_group_numbers(len(names)), period=pl.Series(periods.levels))
    return grid.with_columns(
        name=pl.Series(names)[grid["group"] - 1],
        share=column(claims / claims.sum(axis=0)),
        **{f"{name}_share": column(values.T) for name, values in measures.type_in_group.items()},
    )


def specialty_mix(documents: Documents, measures: Measures) -> pl.DataFrame:
    """The benchmarks of Eq. 1 to 4."""
    return (
        _grid(
            specialty=pl.Series(documents.specialty.levels).replace(NO_SPECIALTY, None),
            period=pl.Series(documents.period.levels),
            group=_group_numbers(measures.specialty_mix.shape[2]),
        )
        .with_columns(share=column(measures.specialty_mix), cost_share=column(measures.specialty_cost_mix))
        .drop_nulls("share")
    )


def group_search(groups: Groups) -> pl.DataFrame:
    table = pl.DataFrame([asdict(candidate) for candidate in groups.search]).fill_nan(None)
    return table.rename({"topics": "groups", "held_out_counts": "held_out_claims"})
