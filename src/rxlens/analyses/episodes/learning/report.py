"""The report on a model: its rules, its learning curve, the comparison of methods, and the reviewers."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from rxlens.results import Figure, Listing, Report, Section
from rxlens.results.disclosure import SMALLEST_CELL, TOO_FEW, WITHHELD, withheld
from rxlens.results.figures import line
from rxlens.results.report import footer, shown

TITLE = "Trees that judge pairs"
MOST_LEAVES_LISTED = 25


def build_report(tables: Mapping[str, pl.LazyFrame], record: Mapping[str, Any]) -> Report:
    if record["labelled_patients"] < SMALLEST_CELL:
        return Report(TITLE, [TOO_FEW], [], footer(record))
    held = {name: table.collect() for name, table in tables.items() if name != "rejected"}
    sections = [curve_section(held["learning_curve"])]
    if "comparison" in held and len(held["comparison"]):
        sections += [_comparison(held["comparison"]), _contrasts(held["contrasts"])]
    sections += [
        _leaves(kind, rows) for (kind,), rows in held["leaves"].group_by("kind", maintain_order=True)
    ]
    sections += reviewer_sections(held["reviewers"], held["agreement"])
    return Report(TITLE, record["findings"], sections, footer(record))


def curve_section(curve: pl.DataFrame) -> Section:
    note = (
        "The c-statistic is the chance that a pair which combines gets a higher probability than one "
        "which does "
        "not. It is measured on patients held out from the fit, and only on pairs that were chosen at "
        "random. "
        "While it still rises, more labels will help. It describes trees as fitted, without any edits."
    )
    known = curve.drop_nulls("c").group_by("kind", maintain_order=True)
    if not (traces := [line(rows["labels"].to_list(), rows["c"], kind) for (kind,), rows in known]):
        return Section(
            "Learning curve", ["There are too few randomly chosen labels, with both answers, to draw it."]
        )
    layout = {"xaxis": {"rangemode": "tozero"}, "showlegend": True}
    return Section(
        "Learning curve",
        [note],
        figures=[Figure("curve", "Held-out c-statistic", traces, "Labelled pairs", "c", layout)],
    )


def reviewer_sections(reviewers: pl.DataFrame, agreement: pl.DataFrame) -> list[Section]:
    columns = ["Reviewer", "Decisions", "Yes", "Skipped", "Median seconds"]
    rows = [
        [name, *map(shown, counts), shown(seconds, ".1f")] for name, *counts, seconds in reviewers.iter_rows()
    ]
    between = ["Reviewers", "Pairs that both judged", "Agreement", "Cohen's kappa"]
    pairs = [
        [f"{a} and {b}", shown(n), shown(same, ".0%"), shown(k, ".2f")]
        for a, b, n, same, k in agreement.iter_rows()
    ]
    return [
        Section("Reviewers", listing=Listing(columns, rows, columns[1:])),
        Section("Agreement", listing=Listing(between, pairs, between[1:]))
        if pairs
        else Section("Agreement", ["No pair has been judged by two reviewers."]),
    ]


def _comparison(folds: pl.DataFrame) -> Section:
    note = (
        "The c-statistic in ten folds that keep each patient together. After CART or QUEST, f is every "
        "feature, p "
        "is all but the better match, i is the days between the fills alone, and s is those days and the "
        "better "
        "match. FixedN combines fills at most N days apart."
    )
    c, figures = pl.col("c"), []
    spread = folds.group_by("kind", "method", maintain_order=True).agg(
        median=c.median(), least=c.min(), most=c.max(), folds=c.count()
    )
    for number, ((kind,), own) in enumerate(
        folds.drop_nulls("c").group_by("kind", maintain_order=True), start=1
    ):
        trace = line(own["method"].to_list(), own["c"], "Fold", mode="markers", opacity=0.45)
        medians = spread.filter(kind=kind)
        middle = line(
            medians["method"].to_list(),
            medians["median"],
            "Median",
            mode="markers",
            marker={"symbol": "line-ew-open", "size": 22, "line": {"width": 3}},
        )
        figures.append(Figure(f"folds_{number}", f"Pairs of {kind}", [trace, middle], y="c"))
    columns = ["Pairs of", "Method", "Median", "Least", "Most", "Folds with both answers"]
    rows = [
        [kind, method, *(shown(v, ".3f") for v in values), shown(n)]
        for kind, method, *values, n in spread.iter_rows()
    ]
    return Section("Methods compared", [note], listing=Listing(columns, rows, columns[2:]), figures=figures)


def _contrasts(tests: pl.DataFrame) -> Section:
    columns = ["Pairs of", "Comparison", "Median difference in c", "p"]
    rows = [
        [kind, f"{a} against {b}", shown(gap, "+.3f"), shown(p, ".4f")]
        for kind, a, b, gap, p in tests.iter_rows()
    ]
    note = (
        "Wilcoxon's signed-rank test over the folds. Folds share training data, so take p as a rough guide."
    )
    return Section("Formal comparisons", [note], listing=Listing(columns, rows, columns[2:]))


def _leaves(kind: str, leaves: pl.DataFrame) -> Section:
    def cells(leaf: Mapping[str, Any]) -> list[str]:
        if leaf["is_hidden"]:
            return ["A rule that rests on too few patients to show, or would give one away", *[WITHHELD] * 4]
        sureness = [shown(leaf["decisiveness"], ".0%"), shown(leaf["disagreements"])]
        verdict = "Combine" if leaf["p_combine"] >= 0.5 else "Do not"
        is_small = 0 < leaf["disagreements"] < SMALLEST_CELL
        return [
            leaf["rule"].replace("; ", "\n"),
            verdict,
            shown(leaf["pairs"]),
            *([WITHHELD] * 2 if is_small else sureness),
        ]

    columns = ["Rule", "Verdict", "Labelled pairs", "Decisiveness", "Disagreements"]
    note = (
        f"The least decisive of its {len(leaves):,} leaves first. A better feature would help most there. "
        "The leaves table has the numbers that are withheld here."
    )
    marked = leaves.with_columns(is_hidden=pl.Series(withheld(leaves["patients"].to_list())))
    rows = [cells(leaf) for leaf in marked.head(MOST_LEAVES_LISTED).iter_rows(named=True)]
    return Section(f"The tree for pairs of {kind}", [note], listing=Listing(columns, rows, columns[2:]))
