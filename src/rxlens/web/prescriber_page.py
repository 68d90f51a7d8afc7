"""One prescriber's page, and their case file."""

from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from rxlens.analyses.prescribers.profile import Profile
from rxlens.api.cases import case_file
from rxlens.api.joined.prescriber import account_of, profile_as_run
from rxlens.web.controls import ranking_of
from rxlens.web.frame import download, findings_of, render


def ranked_page(request: Request) -> Response:
    """From the list of leads, and ranked as the controls there are set."""
    ranking, findings = ranking_of(request), findings_of(request)
    lead = ranking.one(request.path_params["key"])
    profile = Profile(
        ranking.view, lead, ranking.by_key, ranking.settings, request.query_params.get("period")
    )
    key = findings.key_of("prescriber", lead["prescriber_id"])
    assert key is not None
    return _page(request, key, profile)


def page(request: Request) -> Response:
    key = _key(request)
    who = findings_of(request).prescribers["prescriber_id"][key]
    return _page(request, key, profile_as_run(findings_of(request), who, request.query_params.get("period")))


def case(request: Request) -> Response:
    key = _key(request)
    return download(case_file(findings_of(request), key).encode(), f"case-{key}.html", "text/html")


def _key(request: Request) -> int:
    if (key := request.path_params["key"]) >= len(findings_of(request).prescribers):
        raise HTTPException(404, "There is no such prescriber.")
    return key


def _page(request: Request, key: int, profile: Profile | None) -> Response:
    findings = findings_of(request)
    periods: Any = profile.periods["period"] if profile else ()
    return render(
        request,
        "prescriber.html",
        report=account_of(findings, findings.prescribers.row(key, named=True), profile),
        case=f"/cases/{key}",
        period=profile and profile.period,
        links={
            p: f"?{request.url.include_query_params(period=p).query}#drugs_against_peers" for p in periods
        },
        address=request.url.remove_query_params("period").query,
    )
