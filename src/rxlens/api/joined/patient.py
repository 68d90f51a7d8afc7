"""One patient's flags and measurements, drawn over the same days as their treatments."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

import polars as pl

from rxlens.analyses.episodes.timeline import dated_layout
from rxlens.api.joined.findings import (
    MOST_ROWS_LISTED,
    OPIOID_MEASURES,
    Findings,
    cut_short,
    flags_listing,
    mention,
    opioid_verdict,
)
from rxlens.results import Figure, Listing, Section
from rxlens.results.figures import ACCENT, ALERT, label, line, named_rows
from rxlens.results.report import shown

MOST_VARIABLES_DRAWN = 12
Days = tuple[date, date]


@dataclass(frozen=True)
class Patient:
    findings: Findings
    person: dict[str, Any]
    measurements: pl.DataFrame
    prescribers: pl.DataFrame
    flags: pl.DataFrame | None  # None if nothing was screened.

    @classmethod
    def at(cls, findings: Findings, key: int) -> "Patient":
        person, flags = findings.people.row(key, named=True), findings.flags
        return cls(
            findings,
            person,
            findings.of_patient("measurements", key).drop_nulls(["date", "variable"]),
            findings.of_patient("patient_prescribers", key),
            None
            if flags is None
            else flags.filter(patient_id=person["patient_id"]).sort("fill_date", "key").collect(),
        )

    @property
    def dates(self) -> list[date]:
        flagged = [] if self.flags is None else self.flags["fill_date"].drop_nulls().to_list()
        return [*self.measurements["date"], *flagged]

    @property
    def facts(self) -> dict[str, str]:
        known = {
            "Sex": self.person["sex"],
            "Born": self.person["birth_date"],
            "Died": self.person["death_date"],
        }
        return {name: str(value) for name, value in known.items() if value}

    def above_treatments(self, days: Days) -> list[Section]:
        return [*self._flags(days), *self._opioids(), *self._measurements(days)]

    def below_treatments(self) -> list[Section]:
        return [*self._adherence(), *self._prescribers()]

    def _flags(self, days: Days) -> list[Section]:
        if self.flags is None:
            return []
        if not len(self.flags):
            return [Section("Flags", ["No prescription of theirs is flagged."], name="flags")]
        dated = self.flags.drop_nulls("fill_date")
        marks = {
            "type": "scatter",
            "mode": "markers",
            "x": dated["fill_date"].cast(pl.String).to_list(),
            "y": [0] * len(dated),
            "marker": {"color": ALERT, "size": 11, "symbol": "diamond"},
            "hovertext": [label(text, 120) for text in dated["reason"].fill_null(dated["listed_pair"])],
            "hoverinfo": "text+x",
        }
        layout = dated_layout(days, named_rows(["Flagged"]))
        figures = [Figure("flag_dates", "", [marks], layout=layout, height=85, is_wide=True)] * bool(
            len(dated)
        )
        listing = flags_listing(self.flags, "prescriber")
        return [Section("Flags", cut_short(len(self.flags)), listing=listing, figures=figures, name="flags")]

    def _opioids(self) -> list[Section]:
        own = self.findings.rows("patient_measures", "screen", patient_id=self.person["patient_id"])
        titles = list(OPIOID_MEASURES.values())
        return [
            Section(
                "Opioids and early refills",
                [opioid_verdict(row)],
                listing=Listing(titles, [[shown(row[name]) for name in OPIOID_MEASURES]], titles),
                name="opioids",
            )
            for row in own.iter_rows(named=True)
        ]

    def _measurements(self, days: Days) -> list[Section]:
        if not len(rows := self.measurements):
            return []
        numbers = rows.drop_nulls("value").with_columns(
            name=pl.concat_str("variable", "unit", separator=", ", ignore_nulls=True)
        )
        by_name = sorted(numbers.partition_by("name"), key=lambda own: (-len(own), own["name"][0]))
        figures = [
            _measured(f"measured_{n}", own, days) for n, own in enumerate(by_name[:MOST_VARIABLES_DRAWN])
        ]
        rest = pl.concat(
            [
                rows.filter(pl.col("value").is_null()),
                *(own.drop("name") for own in by_name[MOST_VARIABLES_DRAWN:]),
            ]
        )
        cells = [
            [str(day), variable, " ".join(filter(None, [text or shown(value, "g"), unit]))]
            for day, variable, value, text, unit in rest.sort("date", "variable")
            .select("date", "variable", "value", "text_value", "unit")
            .head(MOST_ROWS_LISTED)
            .rows()
        ]
        listing = Listing(["Date", "Not drawn", "Value"], cells) if cells else None
        return [
            Section(
                "Measurements", cut_short(len(rest)), listing=listing, figures=figures, name="measurements"
            )
        ]

    def _adherence(self) -> list[Section]:
        own = self.findings.rows("adherence", "adherence", patient_id=self.person["patient_id"])
        cells = [
            [
                row["drug_class"],
                str(row["start_date"]),
                str(row["end_date"]),
                shown(row["pdc"], ".2f"),
                shown(row["mpr"], ".2f"),
            ]
            for row in own.iter_rows(named=True)
        ]
        return _listed("Adherence", ["Class", "From", "To", "PDC", "MPR"], cells)

    def _prescribers(self) -> list[Section]:
        own = self.prescribers.sort("fills", "prescriber_id", descending=[True, False]).head(MOST_ROWS_LISTED)
        cells = [
            [mention("prescriber", who), shown(fills), shown(opioids)]
            for _, who, fills, opioids in own.rows()
        ]
        return _listed("Prescribers", ["Prescriber", "Fills", "Opioid fills"], cells)


def _listed(title: str, columns: Sequence[str], cells: list[list[str]]) -> list[Section]:
    return [Section(title, listing=Listing(columns, cells, columns[-2:]), name=title.lower())] * bool(cells)


def _measured(name: str, rows: pl.DataFrame, days: Days) -> Figure:
    title = rows["name"][0]
    trace = line(
        rows["date"].cast(pl.String).to_list(), rows["value"], title, line={"color": ACCENT}, hoverinfo="x+y"
    )
    beside = {"text": label(title, 22), "xref": "paper", "yref": "paper", "x": 0, "y": 0.5, "xshift": -40}
    layout = dated_layout(days, {"nticks": 4}) | {
        "annotations": [beside | {"xanchor": "right", "showarrow": False}]
    }
    return Figure(name, "", [trace], layout=layout, height=115, is_wide=True)
