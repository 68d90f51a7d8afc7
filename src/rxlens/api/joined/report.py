"""A whole run's report: what a director wants to know, and then each analysis's own report."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from rxlens.analyses.overview.figures import AMOUNT_TITLES, rests_on, spending
from rxlens.analyses.prescribers.report import NOT_AN_ACCUSATION, TOO_FEW_FOR_A_REASON
from rxlens.api.joined.signals import SIGNALS
from rxlens.results import Listing, Mention, Report, Result, Section
from rxlens.results.disclosure import SMALLEST_CELL
from rxlens.results.report import footer, rough, shown

QUESTIONS = {
    "prescribers": "Which prescribers should be looked at first?",
    "screen": "Which prescriptions and patients?",
    "episodes": "What did patients take, and when did it change?",
    "adherence": "Did they have their drugs at hand?",
    "outcomes": "Who stays on which drug?",
    "rules": "Which clinical profiles lead to which drugs?",
    "rates": "Which posted prices can be trusted?",
}
MOST_PRESCRIBERS = 10


def build_report(
    tables: Mapping[str, pl.LazyFrame], record: Mapping[str, Any], analyses: Mapping[str, Result] = {}
) -> Report:
    chapters = {name: result.report for name, result in analyses.items()}
    facts = _facts(tables, record)
    for chapter in chapters.values():
        facts |= chapter.facts
    answers = [
        [
            Mention(question, "analysis", name) if name in chapters else question,
            chapters[name].headline if name in chapters else f"Not run. {record['skipped'][name]}",
        ]
        for name, question in QUESTIONS.items()
    ]
    sections = [
        Section("What was found", listing=Listing(["Question", "Answer"], answers), name="answers"),
        *([_first_prescribers(tables["prescriber_findings"])] if "prescriber_findings" in tables else []),
        *_spending(tables, record),
        *_planted(record),
        Section("The data", record["input_summary"]),
    ]
    summary = [record["simulated"]["summary"]] if "simulated" in record else []
    return Report("Findings", summary, sections, footer(record), facts=facts, chapters=chapters)


def _facts(tables: Mapping[str, pl.LazyFrame], record: Mapping[str, Any]) -> dict[str, str]:
    if "totals" not in tables:
        return {}
    totals = tables["totals"].collect()
    total = totals.row(0, named=True)
    if rests_on(totals, "fills").item() < SMALLEST_CELL:
        return {}
    facts = {"Patients": shown(total["patients"])} if total["patients"] else {}
    facts["Fills"] = shown(total["fills"])
    if rests_on(totals, "cost").item() >= SMALLEST_CELL:
        title = AMOUNT_TITLES[record["amount"]]
        facts[title + ", where known" * (total["priced_fills"] < total["fills"])] = rough(total["cost"], "$")
    return facts


def _first_prescribers(findings: pl.LazyFrame) -> Section:
    pointed = findings.filter(pl.col("signals") > 0).collect()
    if not len(pointed):
        return Section(
            "Where to look first", ["No prescriber stands out. That clears nobody who was not checked."]
        )
    signals = {name: title for name, title in SIGNALS.items() if pointed[name].count()}
    rows = [
        [
            Mention(
                "\n".join(filter(None, [row["prescriber_id"], row["name"]])),
                "prescriber",
                row["prescriber_id"],
            ),
            row["specialty"] or "–",
            *(_verdict(row, name) for name in signals),
            _why(row),
        ]
        for row in pointed.head(MOST_PRESCRIBERS).iter_rows(named=True)
    ]
    several = (pointed["signals"] > 1).sum()
    note = f"{len(pointed):,} prescribers stand out" + f", {several:,} of them in more than one way" * (
        len(signals) > 1
    )
    return Section(
        "Where to look first",
        [f"{note}. {NOT_AN_ACCUSATION}"],
        listing=Listing(["Prescriber", "Specialty", *signals.values(), "Why"], rows),
        name="first",
    )


def _verdict(row: Mapping[str, Any], signal: str) -> str:
    if row[signal] is None:
        return "not checked"
    return "no" if not row[signal] else f"rank {row['rank']:,}" if signal == "is_lead" else "yes"


def _why(row: Mapping[str, Any]) -> str:
    """A billing reason's figures may rest on few patients, so it stays on the prescriber's page."""
    if not row["is_lead"]:
        return "See the screening."
    return row["reason"] if row["rests_on"] >= SMALLEST_CELL else TOO_FEW_FOR_A_REASON


def _spending(tables: Mapping[str, pl.LazyFrame], record: Mapping[str, Any]) -> list[Section]:
    if "class_totals" not in tables:
        return []
    figures = spending(tables["class_totals"].collect(), tables["month_totals"].collect(), record["amount"])
    return [
        Section("Where the money goes" if record["amount"] else "What was filled", figures=figures)
    ] * bool(figures)


def _planted(record: Mapping[str, Any]) -> list[Section]:
    if "simulated" not in record:
        return []
    rows = [[kind, shown(planted), shown(found)] for kind, planted, found in record["simulated"]["planted"]]
    listing = Listing(["Problem", "Planted", "Found"], rows, ["Planted", "Found"])
    return [Section("What was planted", listing=listing)]
