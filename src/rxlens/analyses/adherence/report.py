"""The report: adherence by class, how it is spread, and how it moves from window to window."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from rxlens.analyses.adherence.settings import AdherenceSettings
from rxlens.results import Figure, Listing, Report, Section
from rxlens.results.disclosure import SMALLEST_CELL, TOO_FEW, releasable_share, withheld
from rxlens.results.figures import ACCENT, line
from rxlens.results.report import footer, shown

BANDS = 10
MOST_CLASSES_LISTED = 40
MOST_CLASSES_DRAWN = 6
CLASSES_IN_THE_HEADLINE = 4


def findings(counts: Mapping[str, int], summary: pl.DataFrame, settings: AdherenceSettings) -> list[str]:
    lines = [
        f"{counts['windows']:,} windows of {counts['patients']:,} patients: {_window_in_words(settings)}."
    ]
    counted = int(summary["patients"].sum())
    if (summary["patients"] >= SMALLEST_CELL).any():
        mean = float((summary["mean_pdc"] * summary["patients"]).sum()) / counted
        adherent = int(summary["adherent"].sum()) / counted
        lines.append(
            f"{counted:,} are counted. Their mean PDC is {mean:.2f}, and {adherent:.0%} "
            f"reach {settings.threshold:.2f}."
        )
    else:
        lines.append(f"{counted:,} are counted, too few for a summary. The adherence table has them.")
    if counts["unobserved"]:
        lines.append(
            f"{counts['unobserved']:,} patients' classes have no row: the patient was not observed in the "
            "window, or first filled after it."
        )
    return lines


def build_report(tables: Mapping[str, pl.LazyFrame], record: Mapping[str, Any]) -> Report:
    settings = AdherenceSettings.gather(**record["settings"])
    summary = tables["class_summary"].filter(pl.col("patients") >= SMALLEST_CELL).collect()
    if not len(summary):
        return Report("Adherence", [TOO_FEW], [_method(settings)], footer(record))
    # One window for each patient, so that a count of windows is a count of people.
    by_year = settings.window_kind == "year"
    window = summary.select(pl.col("window").max() if by_year else pl.col("window").min()).item()
    classes = summary.filter(window=window).sort("patients", "drug_class", descending=[True, False])
    which = f" in {window}" if by_year else " in the first window" * (summary["window"].n_unique() > 1)
    largest = classes["drug_class"].head(MOST_CLASSES_DRAWN)
    bands = tables["pdc_bands"].filter(window=window).collect()
    sections = [
        _classes(classes, which, settings),
        Section(
            f"How PDC is spread{which}",
            ["A band without a bar is empty, or is withheld."],
            figures=[
                _spread(bands.filter(drug_class=name), n, settings.threshold)
                for n, name in enumerate(largest, start=1)
            ],
        ),
    ]
    if summary["window"].n_unique() > 1:
        sections.append(Section("From window to window", figures=[_trend(summary, largest, by_year)]))
    lead = f"How much of the time patients had their drugs at hand: {_window_in_words(settings)}."
    # By days of supply, since adherence means little for drugs that many take for a week.
    most_used = classes.sort(pl.col("patients") * pl.col("mean_mpr"), descending=True, maintain_order=True)
    shares = ", ".join(
        f"{row['drug_class']} {releasable_share(row['adherent'], row['patients'])}"
        for row in most_used.head(CLASSES_IN_THE_HEADLINE).to_dicts()
    )
    headline = (
        f"Patients with a PDC of {settings.threshold:.2f} or more{which}, in the most used classes: {shares}."
    )
    sections.append(_method(settings))
    return Report("Adherence", [lead, *record["input_summary"]], sections, footer(record), headline)


def _classes(classes: pl.DataFrame, which: str, settings: AdherenceSettings) -> Section:
    rows = [
        [
            row["drug_class"],
            shown(row["patients"]),
            shown(row["mean_pdc"], ".2f"),
            shown(row["mean_mpr"], ".2f"),
            releasable_share(row["adherent"], row["patients"]),
        ]
        for row in classes.head(MOST_CLASSES_LISTED).iter_rows(named=True)
    ]
    columns = ["Class", "Patients", "Mean PDC", "Mean MPR", f"PDC of {settings.threshold:.2f} or more"]
    note = (
        f"The largest classes, of those with {SMALLEST_CELL} patients or more. Adherence means little for "
        "drugs "
        "that are taken in short courses or as needed, such as antibiotics."
    )
    return Section(f"Classes{which}", [note], listing=Listing(columns, rows, columns[1:]))


def _spread(bands: pl.DataFrame, number: int, threshold: float) -> Figure:
    """The listing gives the totals on each side of the threshold, so each side must keep its own secrets."""
    name, x, y = bands["drug_class"][0], [], []
    for side in bands.with_columns(side=pl.col("pdc_from") >= threshold).partition_by("side"):
        is_hidden = pl.Series(withheld(side["patients"].to_list()))
        x += (side["pdc_from"].filter(~is_hidden) + 0.5 / BANDS).round(3).to_list()
        y += side["patients"].filter(~is_hidden).to_list()
    trace = {
        "type": "bar",
        "x": x,
        "y": y,
        "width": 0.9 / BANDS,
        "marker": {"color": ACCENT},
        "hoverinfo": "y",
    }
    layout = {"xaxis": {"range": [0, 1], "dtick": 0.2}}
    return Figure(
        f"spread_{number}", name[:1].upper() + name[1:], [trace], "PDC", "Patients", layout, height=220
    )


def _trend(summary: pl.DataFrame, classes: pl.Series, by_year: bool) -> Figure:
    by_class = ((name, summary.filter(drug_class=name)) for name in classes)
    traces = [line(rows["window"].to_list(), rows["mean_pdc"], name) for name, rows in by_class]
    layout = {"yaxis": {"range": [0, 1]}, "xaxis": {"type": "category"}}
    return Figure("trend", "Mean PDC", traces, "Year" if by_year else "Window", "PDC", layout, height=400)


def _window_in_words(settings: AdherenceSettings) -> str:
    first = "the first fill" + f" plus {settings.window_offset} days" * bool(settings.window_offset)
    kind = {
        "first-fill": f"{settings.window_days} days from {first}",
        "sliding": f"{settings.window_days} days at a time, every {settings.window_step} days from {first}",
        "calendar": "one calendar window",
        "year": "each calendar year",
        "episode": "each episode",
    }[settings.window_kind]
    edges = (f" {word} {day}" for word, day in (("from", settings.from_), ("to", settings.to)) if day)
    return kind + "".join(edges) + ", as in the Star ratings" * settings.is_star


def _method(settings: AdherenceSettings) -> Section:
    shifted = "waits until its ingredient runs out" if settings.early_refills == "shift" else "is not shifted"
    steps = [
        ("Fills", f"Reversals netted; grouped by patient and {settings.class_level}"),
        ("Window", "From the first fill at the earliest, to disenrollment or death at the latest"),
        ("PDC", f"Days with any drug of the class at hand. An early refill {shifted}"),
        ("MPR", "Days supplied within the window, over its days; not capped"),
    ]
    note = "Claims show what was dispensed, not what was taken. Groups of 1 to 10 patients are withheld."
    return Section(
        "How adherence was measured",
        [note + " Days in hospital are removed." * settings.removes_stays],
        steps=steps,
    )
