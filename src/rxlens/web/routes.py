"""Each analysis's pages by their addresses, and a whole run's."""

from collections.abc import Callable, Mapping
from typing import Any

from starlette.requests import Request
from starlette.routing import BaseRoute, Mount, Route

from rxlens.results import Result
from rxlens.web import (
    group_pages,
    lead_pages,
    outcome_pages,
    patient_pages,
    prescriber_page,
    rate_pages,
    rule_pages,
    run_pages,
    screen_pages,
    worklist,
)
from rxlens.web.frame import report_page
from rxlens.web.site import PLACES, content_of

_PATIENTS = [
    Route("/patients", patient_pages.patients_page),
    Route("/patients", patient_pages.find, methods=["POST"]),
    Route("/patients/{key:int}", patient_pages.timeline_page),
]
_CASE = Route("/cases/{key:int}", prescriber_page.case)
_REPORT = Route("/report", report_page)
# A worklist's address takes any name, so these come last.
_WORKLISTS = [
    Route("/", worklist.page),
    Route("/{name}.csv", worklist.export),
    Route("/{name}", worklist.page),
]

_OF_ANALYSES: dict[str, list[Route]] = {
    "prescribers": [
        Route("/", lead_pages.leads_page),
        Route("/leads", lead_pages.leads_fragment),
        Route("/leads.csv", lead_pages.leads_csv),
        Route("/prescribers/{key:int}", prescriber_page.ranked_page),
        Route("/prescribers/{key:int}/card", lead_pages.card),
        Route("/groups", group_pages.all_groups),
        Route("/groups/{group:int}", group_pages.one_group),
        _CASE,
    ],
    "screen": [Route("/prescriptions/{key:int}", screen_pages.flag_page), *_WORKLISTS],
    "episodes": [Route("/", patient_pages.patients_page), *_PATIENTS],
    "outcomes": [
        Route("/", outcome_pages.page),
        Route("/figure", outcome_pages.figure),
        Route("/figure.csv", outcome_pages.numbers),
    ],
    "rules": [
        Route("/variables", rule_pages.variables_page),
        Route("/profiles/{key:int}", rule_pages.profile_page),
        *_WORKLISTS,
    ],
    "rates": [
        Route("/code", rate_pages.code_page),
        Route("/rates/{key:int}", rate_pages.rate_page),
        *_WORKLISTS,
    ],
}


def routes_of(analysis: str) -> list[BaseRoute]:
    if analysis != "run":
        return [_REPORT, *_OF_ANALYSES.get(analysis, [Route("/", report_page)])]
    return [
        Route("/", report_page),
        Route("/prescribers/{key:int}", prescriber_page.page),
        Route("/drugs/{key:int}", run_pages.drug_page),
        _CASE,
        *_PATIENTS,
        *(Mount(f"/{place}", routes=routes_of(name)) for name, place in PLACES.items()),
        *_WORKLISTS,
    ]


def _worklists_of(make: Callable[[Result], Any]) -> Callable[[Request], Mapping[str, worklist.Worklist]]:
    return lambda request: content_of(request, make).worklists


WORKLISTS = {
    "screen": _worklists_of(screen_pages.Screening),
    "rules": _worklists_of(rule_pages.Browser),
    "rates": _worklists_of(rate_pages.Explorer),
    "run": _worklists_of(run_pages.Lists),
}
