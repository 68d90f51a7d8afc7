"""The drug groups, and each one over time."""

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from rxlens.analyses.prescribers import group_figures
from rxlens.analyses.prescribers.report import groups_listing
from rxlens.web.frame import render
from rxlens.web.lead_site import rankings_of


def all_groups(request: Request) -> Response:
    view = rankings_of(request).view
    figures = [group_figures.opioids_by_group(view)]
    return render(
        request, "groups.html", groups=groups_listing(view), figures=figures, address=request.url.query
    )


def one_group(request: Request) -> Response:
    view, group = rankings_of(request).view, request.path_params["group"]
    if group not in view.group_names:
        raise HTTPException(404, "There is no such group.")
    figures = [group_figures.top_drugs(view, group)]
    if len(view.periods) > 1:
        figures.append(group_figures.group_trend(view, group))
    figures += group_figures.group_by_specialty(view, group)
    return render(
        request, "group.html", group=group, names=view.group_names, figures=figures, address=request.url.query
    )
