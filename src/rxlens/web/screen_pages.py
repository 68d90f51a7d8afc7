"""The worklists of a screening, and each flag's page. An address holds a row's number, never its id."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any
from urllib.parse import urlencode

import polars as pl
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from rxlens.analyses.screening.audit.checks import OF_PATIENTS, ROLES
from rxlens.analyses.screening.evidence import Evidence
from rxlens.analyses.screening.flags import IS_LISTED, flags_of
from rxlens.analyses.screening.model import Model
from rxlens.analyses.screening.report import CAUTION, check_title
from rxlens.results import Result
from rxlens.results.report import shown
from rxlens.web.frame import JOINED, render
from rxlens.web.site import content_of
from rxlens.web.worklist import EVERY, Column, Worklist, filled

MOST_OTHER_FLAGS = 20


def _flags_of(column: str, row: Mapping[str, Any]) -> str:
    return f"/prescriptions?{urlencode({column: row[column]})}"


def _kind(role: str) -> str | None:
    return role if role in JOINED else None


DESCRIBED = (
    Column("fill_date", "Date"),
    Column("patient_id", "Patient", kind="patient"),
    Column("sex", "Sex"),
    Column("age", "Age", "d"),
    Column("specialty", "Specialty"),
    *(
        Column(f"{role}_id", role.capitalize(), link=partial(_flags_of, f"{role}_id"), kind=_kind(role))
        for role in ROLES
    ),
    Column("cost", "Cost", ",.2f"),
)


class Screening:
    def __init__(self, result: Result) -> None:
        assert result.folder
        self.result, self.evidence = result, Evidence(Model.open(result.folder))
        self.count = result.record["tables"]["prescriptions"]
        self.worklists = {"prescriptions": _prescriptions(result)}
        for role, plural in ROLES.items():
            if plural in result.tables:
                self.worklists[plural] = _providers(result, role)
        if "patient_measures" in result.tables:
            self.worklists["patients"] = _patients(result)


def flag_page(request: Request) -> Response:
    screening = content_of(request, Screening)
    if (key := request.path_params["key"]) >= screening.count:
        raise HTTPException(404, "There is no such prescription.")
    row = screening.result.prescriptions.slice(key, 1).collect().row(0, named=True)
    others = screening.worklists["prescriptions"].rows.filter(
        pl.col("key") != key, patient_id=pl.lit(row["patient_id"], pl.String)
    )
    risks = {name.removeprefix("risk_"): risk for name, risk in row.items() if name.startswith("risk_")}
    return render(
        request,
        "flag.html",
        row=row,
        facts=[column for column in DESCRIBED if row[column.name] is not None],
        rarity=None
        if screening.result.record["settings"]["method"] == "paper"
        else shown(10 ** row["score"]),
        risks={
            check_title(name): "not checked" if risk is None else f"{risk:.3f}"
            for name, risk in risks.items()
        },
        sections=screening.evidence.sections(row),
        others=others.head(MOST_OTHER_FLAGS).collect().to_dicts(),
        caution=CAUTION,
    )


def _prescriptions(result: Result) -> Worklist:
    rows = flags_of(result)
    opened: Callable[[Mapping[str, Any]], str] = "/prescriptions/{key}".format_map
    columns = [
        Column("score", "Score", ".2f", opened),
        Column("reason", "Why", link=opened),
        Column("listed_pair", "Listed pair", link=opened),
        Column("medicines", "Medicines"),
        *DESCRIBED,
    ]
    views = {"Flagged": pl.col("flagged"), "With a listed pair": IS_LISTED, "Either": pl.lit(True)}
    if result.record["has_patients"]:
        is_first = pl.struct("patient_id", "check", pl.col("medicines").list.join("\n")).is_first_distinct()
        views = {
            "Flagged, without refills": pl.col("flagged") & (is_first | pl.col("patient_id").is_null())
        } | views
    return Worklist(
        "prescriptions",
        f"{CAUTION} Open a reason for its evidence.",
        rows,
        filled(rows, columns),
        views=views,
        order="-score",
        searched=["medicines", "reason", "prescriber_id", "pharmacy_id"],
        filters={
            "check": result.checks.filter(pl.col("flagged") > 0).collect()["check"].to_list(),
            "specialty": result.specialties.collect()["specialty"].drop_nulls().sort().to_list(),
            **{f"{role}_id": () for role in ROLES},
        },
    )


def _providers(result: Result, role: str) -> Worklist:
    name, rows = f"{role}_id", result.tables[ROLES[role]]
    views = EVERY | {"Standing out for flags": pl.col("stands_out")}
    if (billing := result.tables.get(f"{role}_billing")) is not None:
        said = (
            pl.when("flagged")
            .then("reason")
            .when("checked")
            .then(pl.lit("Like their peers"))
            .otherwise(pl.lit("Not checked"))
        )
        billing = billing.select(
            name, billing_flagged="flagged", billing=said, opioid_flagged_patients="flagged_patients"
        )
        rows = rows.join(billing, on=name, how="left", maintain_order="left")
        views["Billing far above peers"] = pl.col("billing_flagged")
    rows = rows.with_row_index("key").collect().lazy()
    unit = "Patients" if result.record["has_patients"] else "Prescriptions"
    columns = [
        Column(name, role.capitalize(), link=partial(_flags_of, name), kind=_kind(role)),
        Column("specialty", "Specialty"),
        Column("patients", unit, ",d"),
        Column("flagged_patients", "With a flag", ",d"),
        Column("expected_patients", "Expected", ",.1f"),
        Column("ratio", "Ratio", ".1f"),
        Column("q_value", "q", ".3f"),
        Column("stands_out", "Stands out"),
        Column("opioid_flagged_patients", "With an opioid flag", ",d"),
        Column("billing", "Billing"),
    ]
    note = "Flags against those expected for the volume, at the peers' rate. q is the false discovery rate."
    return Worklist(ROLES[role], note, rows, filled(rows, columns), views, "q_value", [name])


def _patients(result: Result) -> Worklist:
    rows = result.patient_measures.with_row_index("key")
    columns = [
        Column("patient_id", "Patient", kind="patient"),
        Column("reason", "Why"),
        Column("mme_per_covered_day", "MME a covered day", ",.0f"),
        Column("peak_mme", "MME on the peak day", ",.0f"),
        Column("most_prescribers", "Prescribers", "d"),
        Column("most_pharmacies", "Pharmacies", "d"),
        Column("benzodiazepine_days", "Days with a benzodiazepine", ",d"),
        Column("early_refills", "Early refills", ",d"),
        Column("excluded_for", "Excluded for"),
    ]
    views = {
        "Flagged": pl.col("flagged"),
        **{title.capitalize(): pl.col("flagged") & pl.col(name) for name, title in OF_PATIENTS.items()},
        "Excluded": pl.col("excluded"),
        "All with opioids or early refills": pl.lit(True),
    }
    note = "A flag is a reason to review a patient's care. It shows no misuse. A dash was not checked."
    return Worklist("patients", note, rows, columns, views, "-mme_per_covered_day", ["reason"])
