"""The patients, and each one's timeline. No address holds a patient's id."""

import polars as pl
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from rxlens.analyses.episodes.timeline import Timelines
from rxlens.web.site import content_of, form_of, page_asked, render

PAGE_ROWS = 25
COUNTS = ("classes", "fills", "episodes", "treatments", "switches")


def patients_page(request: Request, fault: str = "") -> Response:
    timelines: Timelines = content_of(request)
    order = request.query_params.get("order")
    page, pages = page_asked(request, len(timelines.patients), PAGE_ROWS)
    by, descending = ([order, "key"], [True, False]) if order in COUNTS else (["patient_id"], [False])
    rows = timelines.patients.lazy().sort(by, descending=descending).slice((page - 1) * PAGE_ROWS, PAGE_ROWS)
    return render(
        request,
        "patients.html",
        status=404 if fault else 200,
        fault=fault,
        patients=len(timelines.patients),
        counts=COUNTS,
        rows=rows.collect().to_dicts(),
        order=order if order in COUNTS else "",
        page=page,
        pages=pages,
    )


async def find(request: Request) -> Response:
    """The id comes in the body, so that it stays out of the browser's history."""
    timelines: Timelines = content_of(request)
    sought = (await form_of(request)).get("patient_id", "").strip()
    for match in (pl.col("patient_id") == sought, pl.col("patient_id").str.to_lowercase() == sought.lower()):
        if len(found := timelines.patients.filter(match)):
            return RedirectResponse(f"/patients/{found['key'][0]}", 303)
    return patients_page(request, "No patient with that id has a fill in this result.")


def timeline_page(request: Request) -> Response:
    timelines: Timelines = content_of(request)
    if (key := request.path_params["key"]) >= len(timelines.patients):
        raise HTTPException(404, "There is no such patient.")
    patient = timelines.patients.row(key, named=True)
    last = len(timelines.patients) - 1
    return render(
        request, "patient.html", patient=patient, counts=COUNTS, classes=timelines.of(key), last=last
    )
