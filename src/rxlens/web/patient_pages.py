"""The patients, and each one's timeline. No address holds a patient's id."""

from collections.abc import Sequence
from datetime import date
from typing import Any

import polars as pl
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from rxlens.analyses.episodes.timeline import Timelines, days_around
from rxlens.api.joined.findings import Index
from rxlens.api.joined.patient import Patient
from rxlens.results import Result
from rxlens.web.frame import findings_of, form_of, page_asked, render
from rxlens.web.site import analysis_of, base_of, content_of, is_whole_run

PAGE_ROWS = 25
OF_TREATMENTS = ("classes", "fills", "episodes", "treatments", "switches")
OF_A_RUN = ("fills", "prescribers", "measurements")


class Roll:
    """The patients of a whole run, or of the episodes. A key is a row."""

    def __init__(self, result: Result) -> None:
        if result.record["analysis"] == "episodes":
            self.timelines = Timelines(result.tables)
            self.patients, self.counts = self.timelines.patients, list(OF_TREATMENTS)
        elif "people" in result.tables:
            people = result.people.with_row_index("key").rename({"patient_prescribers": "prescribers"})
            self.patients, self.counts = people.collect(), list(OF_A_RUN)
        else:
            raise HTTPException(404, "This run has no patients.")


def patients_page(request: Request, fault: str = "") -> Response:
    roll, order = content_of(request, Roll), request.query_params.get("order")
    page, pages = page_asked(request, len(roll.patients), PAGE_ROWS)
    by, descending = ([order, "key"], [True, False]) if order in roll.counts else (["patient_id"], [False])
    rows = roll.patients.lazy().sort(by, descending=descending).slice((page - 1) * PAGE_ROWS, PAGE_ROWS)
    return render(
        request,
        "patients.html",
        status=404 if fault else 200,
        fault=fault,
        here=base_of(request, analysis_of(request)) + "/patients",
        patients=len(roll.patients),
        counts=roll.counts,
        rows=rows.collect().to_dicts(),
        order=order if order in roll.counts else "",
        page=page,
        pages=pages,
    )


async def find(request: Request) -> Response:
    """The id comes in the body, so that it stays out of the browser's history."""
    sought = (await form_of(request)).get("patient_id", "").strip()
    for match in (pl.col("patient_id") == sought, pl.col("patient_id").str.to_lowercase() == sought.lower()):
        if len(found := content_of(request, Roll).patients.filter(match)):
            return RedirectResponse(
                f"{base_of(request, analysis_of(request))}/patients/{found['key'][0]}", 303
            )
    return patients_page(request, "No patient with that id has a fill in this result.")


def timeline_page(request: Request) -> Response:
    patients = content_of(request, Roll).patients
    if (key := request.path_params["key"]) >= len(patients):
        raise HTTPException(404, "There is no such patient.")
    patient_id = patients["patient_id"][key]
    context = _joined(request, patient_id) if is_whole_run(request) else _treated(request, key, ())
    return render(request, "patient.html", patient_id=patient_id, key=key, last=len(patients) - 1, **context)


def _treated(request: Request, key: int, dates: Sequence[date]) -> dict[str, Any]:
    roll = content_of(request, Roll, "episodes")
    classes, days = roll.timelines.of(key, dates)
    facts = {name.capitalize(): f"{roll.patients[name][key]:,}" for name in roll.counts}
    return {"facts": facts, "classes": classes, "days": days, "above": (), "below": ()}


def _joined(request: Request, patient_id: str) -> dict[str, Any]:
    findings = findings_of(request)
    key = findings.key_of("patient", patient_id)
    assert key is not None
    patient = Patient.at(findings, key)
    treated = (
        content_of(request, _treated_index, "episodes").row_of(patient_id)
        if "episodes" in findings.analyses
        else None
    )
    if treated is None:
        context: dict[str, Any] = {
            "facts": {},
            "classes": (),
            "days": days_around(patient.dates or [date.today()]),
        }
    else:
        context = _treated(request, treated, patient.dates)
    return context | {
        "facts": patient.facts | context["facts"],
        "above": patient.above_treatments(context["days"]),
        "below": patient.below_treatments(),
    }


def _treated_index(result: Result) -> Index:
    return Index(result.patients.select("patient_id").collect().to_series())
