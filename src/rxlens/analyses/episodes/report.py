"""The report: classes, and for some of them the regimens, switches and paths."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from rxlens.analyses.episodes.flows import flow_figure
from rxlens.analyses.episodes.settings import EpisodeSettings
from rxlens.analyses.episodes.summaries import CHANGES
from rxlens.results import Figure, Listing, Report, Section
from rxlens.results.disclosure import SMALLEST_CELL, TOO_FEW, releasable_share
from rxlens.results.figures import bars, named_rows
from rxlens.results.report import footer, shown
from rxlens.supply.overlap import MOST_LATER_PARTNERS

MOST_CLASSES_LISTED = 40
MOST_CLASSES_DRAWN = 8
MOST_BARS = 8
LONGEST_REGIMEN = 44


def findings(counts: Mapping[str, int], classes: pl.DataFrame, rule: str) -> list[str]:
    lines = [
        f"{counts['episodes']:,} episodes and {counts['treatments']:,} treatments, of {counts['patients']:,} "
        f"patients in {len(classes):,} classes. {counts['censored']:,} episodes are censored.",
        f"{counts['combined']:,} of {counts['pairs']:,} pairs of overlapping fills combine ({rule}).",
    ]
    if counts["crowded"]:
        lines.append(
            f"{counts['crowded']:,} fills overlap over {MOST_LATER_PARTNERS} later ones, the limit, and are "
            "paired with those only. Several people may share one id."
        )
    return lines


def build_report(tables: Mapping[str, pl.LazyFrame], record: Mapping[str, Any]) -> Report:
    settings = EpisodeSettings.gather(**record["settings"])
    classes = tables["class_summary"].collect().sort("patients", "drug_class", descending=[True, False])
    large = classes.filter(pl.col("patients") >= SMALLEST_CELL)
    summary, headline, sections = [TOO_FEW], TOO_FEW, []
    if len(large):
        summary = [
            f"What {record['counts']['patients']:,} patients took, and when it changed.",
            *record["input_summary"],
        ]
        sections.append(_classes(large.head(MOST_CLASSES_LISTED), len(classes)))
        # The paths are richest where most patients change drugs.
        varied = large.sort(pl.col("with_switch") + pl.col("with_add"), descending=True, maintain_order=True)
        first = varied.row(0, named=True)
        switched, added = (
            releasable_share(first[f"with_{name}"], first["patients"]) for name in ("switch", "add")
        )
        headline = (
            f"Treatment changes most among the {first['patients']:,} patients on {first['drug_class']}. "
            f"Switched a drug: {switched}. Added one: {added}."
        )
        drawn = varied["drug_class"].head(MOST_CLASSES_DRAWN)
        sections += [_one_class(tables, name, number) for number, name in enumerate(drawn, start=1)]
    sections.append(_method(settings, record["rule"]))
    return Report("Treatments and episodes", summary, sections, footer(record), headline)


def _classes(listed: pl.DataFrame, all_classes: int) -> Section:
    rows = [
        [
            row["drug_class"],
            shown(row["patients"]),
            shown(row["episodes"] / row["patients"], ".1f"),
            shown(row["covered_days"] / row["patients"]),
            *(releasable_share(row[f"with_{name}"], row["patients"]) for name in CHANGES),
        ]
        for row in listed.iter_rows(named=True)
    ]
    columns = ["Class", "Patients", "Episodes each", "Days covered each"]
    columns += [name.replace("_", " ").capitalize() for name in CHANGES]
    notes = [
        "The last five columns are the share of patients with at least one such event. A share is withheld "
        "where 1 to 10 patients had the event, or did not."
    ]
    if all_classes > len(listed):
        notes.append(
            f"These are the largest {len(listed)} of {all_classes:,} classes. The class_summary table has "
            "all."
        )
    return Section("Classes", notes, listing=Listing(columns, rows, columns[1:]))


def _one_class(tables: Mapping[str, pl.LazyFrame], name: str, number: int) -> Section:
    def largest(table: str, label: pl.Expr, title: str) -> list[Figure]:
        rows = tables[table].filter(pl.col("patients") >= SMALLEST_CELL, drug_class=name).head(MOST_BARS)
        names, patients = rows.select(label, "patients").collect()
        layout = {"yaxis": named_rows(list(names), LONGEST_REGIMEN)}
        height = 70 + 24 * MOST_BARS
        drawn = [bars(list(names), patients)]
        return [Figure(f"{table}_{number}", title, drawn, x="Patients", layout=layout, height=height)] * bool(
            len(names)
        )

    figures = [
        *largest("regimens", pl.col("regimen"), "Commonest regimens, at any time"),
        *largest("switches", pl.format("{} → {}", "from_drug", "to_drug"), "Commonest switches"),
        flow_figure(tables["paths"].filter(drug_class=name).collect(), f"paths_{number}"),
    ]
    return Section(name[:1].upper() + name[1:], figures=figures)


def _method(settings: EpisodeSettings, rule: str) -> Section:
    winner = "the newer takes over" if settings.newer_takes_over else "the one that ends last has the days"
    leftover = "is carried forward" if settings.carries_leftover else "is dropped"
    steps = [
        ("Fills", f"Reversals netted; grouped by patient and {settings.class_level}"),
        ("Pairs", f"Which overlapping fills are taken together: {rule}"),
        ("Windows", f"Of two that are not, {winner}; leftover supply {leftover}"),
        ("Treatments", f"Equal regimens merge across gaps of up to {settings.merging_days} days"),
        ("Episodes", f"A gap of over {settings.max_gap_days} days ends one"),
    ]
    note = "Claims show what was dispensed, not what was taken. Groups of 1 to 10 patients are not shown."
    return Section("How the episodes were built", [note], steps=steps)
