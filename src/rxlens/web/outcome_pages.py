"""The outcomes visualiser. Its address holds the whole view: `group=sex&filter.age=under+30&limit=180`."""

import io
from dataclasses import replace
from typing import Any

from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from rxlens.analyses.outcomes.names import COSTS, GROUP, TIMES, title_of
from rxlens.analyses.outcomes.visualiser import Drawing, View, Visualiser
from rxlens.results import Result
from rxlens.results.exports import write_csv
from rxlens.results.figures import label
from rxlens.web.frame import download, render
from rxlens.web.site import content_of

FILTER = "filter."
TITLE_PIXELS, MORE_PIXELS = 40, 160


def visualiser_of(result: Result) -> Visualiser:
    visualiser = Visualiser(result.tables, result.record)
    visualiser.prepare()
    return visualiser


def page(request: Request) -> Response:
    visualiser, (view, filters) = content_of(request, visualiser_of), _asked(request)
    kinds = {
        name: "time" if name in TIMES else "cost" if name in COSTS else "share"
        for name in visualiser.outcomes
    }
    return render(
        request,
        "visualiser.html",
        visualiser=visualiser,
        view=view,
        filters=filters,
        kinds=kinds,
        title_of=title_of,
    )


def figure(request: Request) -> Response:
    """The title is drawn in it, so that a saved picture has it too."""
    drawing = _drawing(request)
    drawn = drawing.figure
    heading = {
        "text": label(drawn.title, len(drawn.title)),
        "x": 0.01,
        "y": 1,
        "yanchor": "top",
        "pad": {"t": 12},
    }
    layout: dict[str, Any] = {
        "title": heading,
        "margin": {"l": 10, "r": 10, "t": TITLE_PIXELS, "b": 10},
        "legend": {"x": 1.02, "y": 1},
    }
    specification = replace(
        drawn, layout=drawn.layout | layout, height=drawn.height + MORE_PIXELS
    ).specification
    said = f"{drawing.withheld} of the groups have 10 patients or fewer, and are withheld." * bool(
        drawing.withheld
    )
    return JSONResponse(specification | {"note": said or "No patient matches." * (not drawn.traces)})


def numbers(request: Request) -> Response:
    write_csv(_drawing(request).numbers.lazy(), file := io.BytesIO())
    return download(file.getvalue(), "figure.csv", "text/csv")


def _drawing(request: Request) -> Drawing:
    return content_of(request, visualiser_of).draw(*_asked(request))


def _asked(request: Request) -> tuple[View, dict[str, list[str]]]:
    query = request.query_params
    if not query:
        return View(group=(GROUP,), limit=content_of(request, visualiser_of).follow_up_days), {}
    filters = {name.removeprefix(FILTER): query.getlist(name) for name in query if name.startswith(FILTER)}
    given: dict[str, Any] = {
        name: value for name, value in query.items() if value and not name.startswith(FILTER)
    }
    return View.gather(**given | {"group": query.getlist("group")}), filters
