"""What every page has around its own content: the navigation, a caution, and links to other pages."""

from collections.abc import Mapping
from functools import partial
from typing import Any
from urllib.parse import parse_qsl, urlencode

from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from rxlens.api.joined.findings import Findings
from rxlens.results import Result
from rxlens.results.report import templates
from rxlens.web.site import PLACES, analysis_of, base_of, content_of, is_whole_run

NAVIGATION = {
    "prescribers": {"Leads": "/", "Drug groups": "/groups", "Report": "/report"},
    "episodes": {"Patients": "/", "Report": "/report"},
    "outcomes": {"Visualiser": "/", "Report": "/report"},
    "rules": {"Profiles": "/", "Rules": "/rules", "Variables": "/variables", "Report": "/report"},
    "review": {"Review": "/", "Progress": "/progress", "Trees": "/trees/0", "Help": "/help"},
}
SHOWS_PATIENTS = "Confidential: these pages show individual patients"
CAUTIONS = {
    "prescribers": "Confidential: these pages name prescribers and show small counts",
    **dict.fromkeys(("run", "screen", "episodes", "rules", "review", "sample"), SHOWS_PATIENTS),
}
# The kinds of thing that a whole run has a page for, and where those lie.
JOINED = {"prescriber": "/prescribers", "patient": "/patients", "drug": "/drugs"}


def render(request: Request, template: str, *, status: int = 200, **context: Any) -> HTMLResponse:
    analysis = analysis_of(request)
    worklists = request.app.state.worklists.get(analysis)
    navigation = NAVIGATION.get(analysis, {})
    if worklists and not navigation and analysis != "run":
        navigation = {name.capitalize(): f"/{name}" for name in worklists(request)} | {"Report": "/report"}
    frame = {
        "base": base_of(request, analysis),
        "places": _places(request) if is_whole_run(request) else {},
        "place": "/" + request.url.path.split("/")[1],
        "navigation": navigation,
        "confidential": CAUTIONS.get(request.app.state.analysis, ""),
        "address": "",
        "link": partial(link, request),
    }
    return HTMLResponse(templates(__package__).get_template(template).render(frame | context), status)


def _places(request: Request) -> Mapping[str, str]:
    result: Result = request.app.state.site.result
    own = {"Prescribers": "prescriber_findings", "Patients": "people", "Drugs": "drug_totals"}
    return {
        "Findings": "/",
        **{title: f"/{title.lower()}" for title, table in own.items() if table in result.tables},
        **{PLACES[analysis].capitalize(): f"/{PLACES[analysis]}/" for analysis in result.analyses},
    }


def link(request: Request, kind: str, key: Any) -> str | None:
    """The address of something that a page mentions, if it has one here."""
    if kind in JOINED:
        row = findings_of(request).key_of(kind, key) if is_whole_run(request) else None
        return None if row is None else f"{JOINED[kind]}/{row}"
    match kind:
        case "analysis":
            return f"/{PLACES[key]}/"
        case "group":
            return base_of(request, "prescribers") + f"/groups/{key}"
        case "flag":
            return base_of(request, "screen") + f"/prescriptions/{key}"
        case "flags":
            return (
                base_of(request, "screen") + f"/prescriptions?view=Either&{urlencode({'prescriber_id': key})}"
            )
        case "rule":
            return base_of(request, "rules") + "/profiles/{}?rule={}".format(*key)
        case "code":
            return (
                base_of(request, "rates") + f"/code?{urlencode({n: part or '' for n, part in key.items()})}"
            )
    raise ValueError(kind)


def findings_of(request: Request) -> Findings:
    return content_of(request, Findings, request.app.state.analysis)


def report_page(request: Request) -> Response:
    return render(request, "report_page.html", report=content_of(request, _itself).report)


def _itself(result: Result) -> Result:
    return result


def download(content: bytes, name: str, kind: str) -> Response:
    return Response(
        content, media_type=kind, headers={"Content-Disposition": f'attachment; filename="{name}"'}
    )


async def form_of(request: Request) -> dict[str, str]:
    return dict(parse_qsl((await request.body()).decode(errors="replace"), keep_blank_values=True))


def page_asked(request: Request, rows: int, rows_on_a_page: int) -> tuple[int, int]:
    """The page to show, and how many there are."""
    pages = max(-(-rows // rows_on_a_page), 1)
    asked = request.query_params.get("page", "1")
    return min(max(int(asked), 1), pages) if asked.isascii() and asked.isdigit() and len(
        asked
    ) < 10 else 1, pages
