"""Flags added up: by threshold, size, specialty, prescriber and pharmacy, and for the listed pairs."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from rxlens.analyses.screening.cells import Cells, tally
from rxlens.analyses.screening.prescriptions import PROVIDERS, Prescriptions
from rxlens.analyses.screening.variables import SPECIALTY
from rxlens.kernels import Flags, Floats, Integers, run_starts
from rxlens.stats.discoveries import step_up

PAPER_THRESHOLDS = (0.8, 0.85, 0.9, 0.95)
ANY_MATRIX = "any"
LARGEST_SIZE = 8
# A provider stands out with this many times the expected flags, at this false discovery rate.
LEAST_RATIO, MOST_FALSE_DISCOVERIES = 2.0, 0.05
PRIOR_PATIENTS = 10  # Added to each specialty's, at everyone's rate.
PRACTICES = "prescribers by specialty"
# What is counted of each group, in the order of a tally's columns.
KINDS = ("prescriptions", "flagged", "published_flagged")


def thresholds_of(chosen: float) -> list[float]:
    return sorted({*PAPER_THRESHOLDS, chosen})


def tally_groups(
    prescriptions: Prescriptions, marks: Sequence[Flags], check: Integers, listed: tuple[Integers, Integers]
) -> dict[str, Cells]:
    """`marks` are the kinds after the first."""
    owner, specialty = prescriptions["owner"], prescriptions[SPECIALTY] + 1
    zeros, (with_pair, pair) = np.zeros_like(owner), listed
    groups = {
        "total": (zeros, zeros),
        "check": (check, zeros),
        "size": (np.minimum(prescriptions["medicines"], LARGEST_SIZE), zeros),
        SPECIALTY: (specialty, zeros),
        **{name: (prescriptions[name], zeros) for name in PROVIDERS if (prescriptions[name] >= 0).any()},
    }
    tallies = {PRACTICES: tally(prescriptions[PROVIDERS[0]], specialty, owner)}
    for kind, mark in zip(KINDS, (zeros == 0, *marks), strict=True):
        kept, is_kept = slice(None) if kind == KINDS[0] else np.flatnonzero(mark), mark[with_pair]
        owners = owner[kept]
        tallies |= {
            f"{name} {kind}": tally(row[kept], column[kept], owners) for name, (row, column) in groups.items()
        }
        tallies[f"listed {kind}"] = tally(pair[is_kept], 0 * pair[is_kept], owner[with_pair[is_kept]])
    return tallies


def tally_risks(owner: Integers, risks: Mapping[str, Floats], thresholds: Sequence[float]) -> Cells:
    """Rows are the matrices. Columns are the thresholds, and last those not checked."""
    starts, rows = run_starts(owner), []
    for row, risk in enumerate(risks.values()):
        # By prescription and by owner. Any owner of an unchecked prescription has NaN in the second.
        highest, unchecked = [risk] * 2, [risk] * 2
        if len(starts) < len(owner):
            highest[1], unchecked[1] = np.fmax.reduceat(risk, starts), np.maximum.reduceat(risk, starts)
        marks = [
            *([each >= threshold for each in highest] for threshold in thresholds),
            map(np.isnan, unchecked),
        ]
        rows += [(row, column, *map(np.count_nonzero, both)) for column, both in enumerate(marks)]
    return Cells._make(np.array(rows).T)


def thresholds_table(cells: Cells, matrices: Sequence[str], thresholds: Sequence[float]) -> pl.DataFrame:
    counted = pl.DataFrame(cells._asdict()).with_columns(matrix=pl.Series(matrices)[cells.row])
    unchecked = counted.filter(column=len(thresholds)).select(
        "matrix", not_checked="prescriptions", not_checked_patients="recipients"
    )
    return (
        counted.filter(pl.col("column") < len(thresholds))
        .select(
            "matrix",
            threshold=pl.lit(pl.Series(thresholds)).gather("column"),
            flagged="prescriptions",
            flagged_patients="recipients",
        )
        .join(unchecked, on="matrix", maintain_order="left")
    )


def counted(totals: Mapping[str, Cells], name: str) -> pl.DataFrame:
    """By `row` and `column`: each kind's prescriptions, and the patients that they rest on."""
    table = None
    for kind in KINDS:
        patients = "patients" if kind == KINDS[0] else f"{kind}_patients"
        rows = pl.DataFrame(totals[f"{name} {kind}"]._asdict()).rename(
            {"prescriptions": kind, "recipients": patients}
        )
        table = (
            rows
            if table is None
            else table.join(rows, on=["row", "column"], how="left", maintain_order="left")
        )
    assert table is not None
    return table.fill_null(0)


def named(table: pl.DataFrame, column: str, names: pl.Series) -> pl.DataFrame:
    return table.select(names[table["row"]].alias(column), pl.exclude("row", "column"))


def specialties_table(totals: Mapping[str, Cells], names: pl.Series) -> pl.DataFrame:
    """The paper's Table 5."""
    table = named(counted(totals, SPECIALTY), SPECIALTY, _or_unknown(names))
    shares = {
        "share": pl.col("prescriptions") / pl.sum("prescriptions"),
        "flagged_share": pl.col("flagged") / pl.col("prescriptions"),
    }
    return table.with_columns(**shares).sort("prescriptions", SPECIALTY, descending=[True, False])


def providers_table(totals: Mapping[str, Cells], provider: str, names: pl.Series) -> pl.DataFrame:
    """Patients are compared, not prescriptions, since one flagged patient's refills are all flagged.

    The expected number is that at the rate of other pharmacies, or of others in a prescriber's commonest
    specialty. That rate is itself uncertain, so a provider with few peers hardly stands out.
    """
    from scipy.special import betainc

    table = counted(totals, provider)
    if provider == PROVIDERS[0]:
        practices = pl.DataFrame(totals[PRACTICES]._asdict()).sort("row", "prescriptions", "column")
        commonest = practices.unique("row", keep="last", maintain_order=True)["column"]
        table = table.with_columns(commonest).insert_column(0, _or_unknown(names)[commonest].alias(SPECIALTY))
    seen, flagged = pl.col("patients"), pl.col("flagged_patients")
    overall = (flagged.sum() - flagged + 0.5) / (seen.sum() - seen + 1)
    of_peers = flagged.sum().over("column") - flagged + PRIOR_PATIENTS * overall
    rate = of_peers / (seen.sum().over("column") - seen + PRIOR_PATIENTS)
    count, expected, peers = table.select(flagged, seen * rate, peers=of_peers).to_numpy().T
    p = pl.col("p_value")
    return (
        named(table, provider, names)
        .with_columns(
            flagged_share=pl.col("flagged") / pl.col("prescriptions"),
            expected_patients=expected,
            # With one more of each, so that a single flag among a few patients makes no great ratio.
            ratio=(count + 1) / (expected + 1),
            p_value=np.where(
                count > 0, betainc(np.maximum(count, 1), peers, expected / (expected + peers)), 1.0
            ),
        )
        .sort(p, "ratio", provider, descending=[False, True, False])
        .with_columns(
            q_value=p.map_batches(lambda own: pl.Series(step_up(own.to_numpy() * len(own))), pl.Float64)
        )
        .with_columns(
            stands_out=(pl.col("q_value") <= MOST_FALSE_DISCOVERIES) & (pl.col("ratio") >= LEAST_RATIO)
        )
    )


def _or_unknown(names: pl.Series) -> pl.Series:
    """For specialties, whose codes are tallied one higher so that the unknown one counts too."""
    return pl.concat([names.clear(1), names])
