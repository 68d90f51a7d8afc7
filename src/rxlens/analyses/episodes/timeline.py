"""One patient's fills, and the treatments made from them. It is for served pages, never for the report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import cycle
from typing import Any

import polars as pl

from rxlens.results import Figure, Listing
from rxlens.results.figures import GRID, INK, MUTED, PALETTE, Trace, label, named_rows
from rxlens.results.report import shown

TABLES = ("fills", "episodes", "treatments", "treatment_drugs", "events")
# Overlapping fills of a drug take turns among this many lines.
MOST_LINES_FOR_A_DRUG = 4
MARGIN = timedelta(days=20)
DAY = timedelta(days=1)


@dataclass(frozen=True)
class ClassTimeline:
    name: str
    figure: Figure
    treatments: Listing
    fills: Listing


class Timelines:
    """A patient's key is their row in the patients table, whose counts say where their other rows lie."""

    def __init__(self, tables: Mapping[str, pl.LazyFrame]) -> None:
        self._tables = tables
        self.patients = tables["patients"].with_row_index("key").collect()
        self._ends = self.patients.select(pl.col(TABLES).cast(pl.Int64).cum_sum())

    def of(self, key: int, dates: Sequence[date] = ()) -> tuple[list[ClassTimeline], tuple[date, date]]:
        """The class with the most fills first, and the days drawn. Those take in `dates` too."""
        rows = {}
        for name in TABLES:
            count = self.patients[name][key]
            rows[name] = self._tables[name].slice(self._ends[name][key] - count, count).collect()
        first, last = (
            rows["fills"]
            .select(
                first=pl.col("fill_date").min(),
                last=(pl.col("fill_date") + pl.duration(days="days_supply")).max(),
            )
            .row(0)
        )
        days = days_around([first, last, *rows["episodes"]["end_date"], *dates])
        classes = (
            rows["fills"]["drug_class"].value_counts().sort("count", "drug_class", descending=[True, False])
        )
        return [
            _timeline(
                name, number, {table: held.filter(drug_class=name) for table, held in rows.items()}, days
            )
            for number, name in enumerate(classes["drug_class"], start=1)
        ], days


def days_around(dates: Sequence[date]) -> tuple[date, date]:
    return min(dates) - MARGIN, max(dates) + MARGIN


def dated_layout(days: tuple[date, date], y_axis: dict[str, Any]) -> dict[str, Any]:
    """Figures with the same `days` line up, one above another."""
    return {
        "yaxis": y_axis | {"automargin": False, "fixedrange": True},
        "xaxis": {"type": "date", "range": [day.isoformat() for day in days]},
        "margin": {"l": 180, "r": 10, "t": 24, "b": 10},
        "showlegend": False,
    }


def _timeline(
    name: str, number: int, rows: Mapping[str, pl.DataFrame], days: tuple[date, date]
) -> ClassTimeline:
    treatments = _described(rows)
    fills = rows["fills"].with_columns(
        start_date="fill_date",
        end_date=pl.col("fill_date") + pl.duration(days=pl.col("days_supply") - 1),
        text=pl.format("{}, {} days", _with_dose(), "days_supply"),
    )
    listed = [
        [
            shown(t["episode"]),
            shown(t["treatment"]),
            f"{t['start_date']}",
            f"{t['end_date']}",
            t["text"],
            t["events"] or "",
        ]
        for t in treatments.iter_rows(named=True)
    ]
    filled = [
        [f"{f['fill_date']}", f["drug"], shown(f["days_supply"]), shown(f["daily_dose"], "g"), f["claim_id"]]
        for f in fills.iter_rows(named=True)
    ]
    return ClassTimeline(
        name[:1].upper() + name[1:],
        _figure(f"timeline_{number}", fills, treatments, rows["episodes"], days),
        Listing(["Episode", "Treatment", "From", "To", "Regimen and daily dose", "Events"], listed),
        Listing(["Filled", "Drug", "Days", "Daily dose", "Claim"], filled, ["Days", "Daily dose"]),
    )


def _with_dose() -> pl.Expr:
    dose = pl.col("daily_dose").round_sig_figs(4).cast(pl.String).str.strip_suffix(".0")
    return pl.concat_str("drug", dose, separator=" ", ignore_nulls=True)


def _described(rows: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
    doses = rows["treatment_drugs"].group_by("treatment").agg(text=_with_dose().str.join(" + "))
    is_edge, is_censored = (
        pl.col("event").is_in(["start", "end"]),
        pl.col("detail").str.ends_with("(censored)"),
    )
    said = (
        pl.when(~is_edge)
        .then(pl.format("{}: {}", "event", "detail"))
        .when(is_censored)
        .then(pl.lit("censored"))
    )
    events = rows["events"].group_by("treatment").agg(events=said.otherwise("event").str.join("\n"))
    return (
        rows["treatments"]
        .join(doses, on="treatment")
        .join(events, on="treatment", how="left")
        .sort("treatment")
    )


def _figure(
    name: str, fills: pl.DataFrame, treatments: pl.DataFrame, episodes: pl.DataFrame, days: tuple[date, date]
) -> Figure:
    drugs = fills.partition_by("drug")
    colours = dict(zip([rows["drug"][0] for rows in drugs], cycle(PALETTE[:-1])))
    traces: list[Trace] = []
    names: list[str] = []
    for rows in drugs:
        lines = _lines(rows)
        traces.append(_bars(rows, [len(names) + line for line in lines], colours[rows["drug"][0]]))
        names += [rows["drug"][0], *[""] * max(lines)]
    for rows in treatments.partition_by("regimen"):
        traces.append(_bars(rows, [len(names) + 1] * len(rows), colours.get(rows["regimen"][0], INK)))
    ending = pl.when("censored").then(pl.lit("censored")).otherwise(pl.lit("stopped"))
    episodes = episodes.with_columns(text=pl.format("Episode {}, {}", "episode", ending))
    traces.append(_bars(episodes, [len(names) + 2] * len(episodes), MUTED))
    rule = {
        "type": "line",
        "xref": "paper",
        "x0": 0,
        "x1": 1,
        "y0": len(names),
        "y1": len(names),
        "line": {"color": GRID},
    }
    names += ["", "Treatments", "Episodes"]
    layout = dated_layout(days, named_rows(names, 26)) | {"barmode": "overlay", "shapes": [rule]}
    return Figure(name, "", traces, layout=layout, height=60 + 20 * len(names), is_wide=True)


def _lines(fills: pl.DataFrame) -> list[int]:
    """Each fill goes on the first line that is free, or else on the one that is free soonest."""
    taken_until: list[date] = []
    lines = []
    for start, end in fills.select("start_date", "end_date").iter_rows():
        line = next((n for n, until in enumerate(taken_until) if until < start), len(taken_until))
        if line == MOST_LINES_FOR_A_DRUG:
            line = taken_until.index(min(taken_until))
        taken_until[line : line + 1] = [end]
        lines.append(line)
    return lines


def _bars(rows: pl.DataFrame, lines: list[int], colour: str) -> Trace:
    spans = rows.select("start_date", "end_date", "text").rows()
    return {
        "type": "bar",
        "orientation": "h",
        "y": lines,
        "base": [start.isoformat() for start, _, _ in spans],
        "x": [(end + DAY - start) // timedelta(milliseconds=1) for start, end, _ in spans],
        "width": 0.75,
        "marker": {"color": colour, "line": {"color": "white", "width": 1}},
        "hovertext": [f"{label(text, 120)}<br>{start} to {end}" for start, end, text in spans],
        "hoverinfo": "text",
    }
