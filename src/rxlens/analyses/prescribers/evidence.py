"""Each finding in an auditor's words: the drugs behind it, observed against expected, and money."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from rxlens.analyses.prescribers import criteria as kinds
from rxlens.analyses.prescribers.assessment import Assessment, Findings
from rxlens.analyses.prescribers.criteria import Criterion
from rxlens.analyses.prescribers.documents import Documents
from rxlens.analyses.prescribers.names import criterion_title
from rxlens.analyses.prescribers.scoring import WORTH_TELLING
from rxlens.claims.totals import exact_sum
from rxlens.kernels import Floats, Integers, blocks, sum_by
from rxlens.results.disclosure import SMALLEST_CELL, coarse, is_small

MOST_DRUGS_NAMED = 3
LEAST_SHARE_OF_TOP_DRUG = 0.15
BLOCK = 50_000
# These quote all the claims of their kind. The others quote those of the drugs that they name.
WHOLE_PARTS = kinds.DrugType | kinds.DearBrands

EVIDENCE = pl.Schema(
    {
        "prescriber_id": pl.String,
        "period": pl.String,
        "criterion": pl.String,
        "strength": pl.Float64,
        "observed": pl.Float64,
        "expected": pl.Float64,
        "at_stake": pl.Float64,
        "top_drug": pl.String,
        "text": pl.String,
    }
)


def evidence_table(criteria: Mapping[str, Criterion], assessment: Assessment) -> pl.DataFrame:
    tables = [pl.DataFrame(schema=EVIDENCE)]
    for name, criterion in criteria.items():
        findings = assessment.findings[name]
        told = np.flatnonzero(findings.strength >= WORTH_TELLING)
        for block in blocks(len(told), BLOCK):
            facts = _facts(criterion, findings, told[block], assessment.usual_shares)
            table = facts.with_columns(criterion=pl.lit(name), text=_sentence(name, criterion))
            tables.append(table.select(EVIDENCE.names()).cast(EVIDENCE))
    return pl.concat(tables).sort("prescriber_id", "period", "criterion")


def _facts(criterion: Criterion, findings: Findings, rows: Integers, usual_shares: Floats) -> pl.DataFrame:
    documents = criterion.documents
    corpus = documents.corpus
    cells = corpus.cells_of(rows)
    owner = np.repeat(np.arange(len(rows)), corpus.lengths[rows])
    columns = findings.column[rows][owner]
    expected = criterion.expected_shares(usual_shares)[cells] * documents.claims[rows][owner]
    fractions = criterion.fractions(cells, columns)
    by_cell = pl.DataFrame(
        {
            "owner": owner,
            "word": corpus.words[cells],
            "claims": corpus.counts[cells],
            "patients": documents.cell_patients[cells],
            "expected": expected,
            "cost": documents.cell_cost[cells],
            "excess": criterion.cell_excess(cells, columns, expected),
        },
        nan_to_null=True,
    )
    facts = (
        documents.table[rows]
        .select("prescriber_id", "period", "has_small_cell")
        .with_columns(
            owner=np.arange(len(rows)), strength=findings.strength[rows], column=findings.column[rows]
        )
        .join(_drugs_behind(by_cell, documents), on="owner", how="left", maintain_order="left")
    )
    if isinstance(criterion, kinds.Price):
        cost, usual_cost = criterion.prices.cost[rows], criterion.prices.expected[rows]
        return facts.with_columns(observed=cost, expected=usual_cost, at_stake=cost - usual_cost)
    if isinstance(criterion, WHOLE_PARTS):
        observed = criterion.part.claims[rows]
        usual = kinds.share_of(findings.usual[rows]) * documents.claims[rows]
        cost = sum_by(owner, fractions * np.nan_to_num(documents.cell_cost[cells]))
        at_stake = pl.Series(cost * (1 - usual / observed)).replace(0, None)
        return facts.with_columns(observed=observed, expected=usual, at_stake=at_stake)
    return facts


def _drugs_behind(by_cell: pl.DataFrame, documents: Documents) -> pl.DataFrame:
    """The few drugs that add most to each finding. None if it rests mostly on small cells."""
    excess, small = pl.col("excess"), is_small(pl.min_horizontal("patients", "claims"))
    named = (
        by_cell.filter(excess > 0)
        .filter(~small, (exact_sum(excess * small) <= exact_sum(excess) / 2).over("owner"))
        .sort("owner", excess, "word", descending=[False, True, False])
        .filter(
            pl.int_range(pl.len()).over("owner") < MOST_DRUGS_NAMED,
            excess >= LEAST_SHARE_OF_TOP_DRUG * excess.first().over("owner"),
        )
    )
    names = pl.Series(documents.corpus.vocabulary).str.to_lowercase()[named["word"]]

    return (
        named.with_columns(drug=names)
        .group_by("owner")
        .agg(
            drugs=pl.col("drug").str.join(", "),
            top_drug=pl.col("drug").first(),
            observed=pl.col("claims").sum(),
            expected=exact_sum(pl.col("expected")),
            at_stake=exact_sum(pl.col("cost") * (1 - pl.col("expected") / pl.col("claims"))),
        )
    )


def _sentence(name: str, criterion: Criterion) -> pl.Expr:
    """The report prints these, so they give no small count, nor one that a subtraction would."""
    documents = criterion.documents
    observed, expected = pl.col("observed"), pl.col("expected")

    def money(amount: pl.Expr) -> pl.Expr:
        return pl.lit(documents.currency) + grouped(amount.round_sig_figs(3))

    title = pl.lit(criterion_title(name))
    if isinstance(criterion, kinds.ForeignDrugs):
        typical = [documents.specialty.levels[code] for code in criterion.specialties]
        title = pl.format("Drugs typical of {}", pl.lit(pl.Series(typical)).gather("column"))
    if len(documents.period.levels) > 1:
        title = pl.format("{} in {}", title, "period")

    if isinstance(criterion, kinds.Price):
        comparison = pl.format("{} where peers' prices give {}", money(observed), money(expected))
    else:
        rough = pl.format("about {}", grouped(coarse(observed)))
        claims = pl.when("has_small_cell").then(rough).otherwise(grouped(observed))
        comparison = pl.format("{} claims where {}", claims, _expectation(criterion))
    at_stake = pl.format("; about {} at stake", money(pl.when(pl.col("at_stake") >= 1).then("at_stake")))
    told = pl.concat_str(pl.format("{} ({})", comparison, "drugs"), at_stake, ignore_nulls=True)
    hidden = pl.lit("the drugs and amounts are withheld, as they rest on few patients")
    return pl.format("{}: {}.", title, pl.when(pl.col("drugs").is_null()).then(hidden).otherwise(told))


def _expectation(criterion: Criterion) -> pl.Expr:
    expected = pl.col("expected")
    if isinstance(criterion, kinds.Change):  # This one is a real count, of the period before.
        rough = pl.format("about {}", grouped(coarse(expected)))
        few = pl.when(expected < SMALLEST_CELL).then(pl.lit("few or none")).otherwise(rough)
        return pl.format("their own past suggests {}", few)
    usual = pl.when(expected < 0.5).then(pl.lit("almost none")).otherwise(grouped(expected))
    return pl.format(
        "{} would have {}", pl.lit("a typical peer" if isinstance(criterion, WHOLE_PARTS) else "peers"), usual
    )


def grouped(amount: pl.Expr) -> pl.Expr:
    """A whole number with commas between its thousands."""
    backwards = amount.round().cast(pl.Int64).cast(pl.String).str.reverse()
    return backwards.str.replace_all(r"(\d{3})", "$1,").str.strip_chars_end(",").str.reverse()
