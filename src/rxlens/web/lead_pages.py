"""The leads: a list and linked plots that follow the controls, and the list as a file."""

import io
from typing import Any

import polars as pl
from starlette.requests import Request
from starlette.responses import Response

from rxlens.analyses.prescribers import frontier_figures
from rxlens.analyses.prescribers.report import LEAD_COLUMNS, LEAD_NUMBERS, NOT_AN_ACCUSATION, lead_cells
from rxlens.analyses.prescribers.tables import ordered_leads
from rxlens.results import Figure
from rxlens.results.exports import write_csv
from rxlens.web.controls import controls, ranking_of
from rxlens.web.frame import download, page_asked, render
from rxlens.web.lead_site import Ranking

PAGE_ROWS = 25


def leads_page(request: Request) -> Response:
    ranking = ranking_of(request)
    return render(
        request,
        "leads.html",
        controls=controls(ranking),
        specialties=ranking.view.specialties,
        query=request.query_params,
        caution=NOT_AN_ACCUSATION,
        **_leads_context(request, ranking),
    )


def leads_fragment(request: Request) -> Response:
    return render(request, "lead_list.html", **_leads_context(request, ranking_of(request)))


def leads_csv(request: Request) -> Response:
    ranking = ranking_of(request)
    _, listed = _chosen(request, ranking)
    file = io.BytesIO()
    write_csv(ordered_leads(ranking.explained(listed).drop("key")).lazy(), file)
    return download(file.getvalue(), "leads.csv", "text/csv")


def card(request: Request) -> Response:
    """The prescriber picked in a plot. It carries their measures, so that every plot can mark them."""
    ranking = ranking_of(request)
    lead = ranking.one(request.path_params["key"])
    names = [*ranking.view.ranker.measure_names, "gini_pattern_spread"]
    measures = {name: lead[name] for name in names}
    return render(request, "card.html", lead=lead, measures=measures, address=request.url.query)


def _chosen(request: Request, ranking: Ranking) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Those of the chosen specialty, and among them those to list: the leads, or whoever is sought."""
    query, everyone = request.query_params, ranking.by_key
    if specialty := query.get("specialty"):
        everyone = everyone.filter(specialty=specialty)
    if sought := query.get("search", "").strip():
        matches = pl.col("prescriber_id", "name").str.contains(f"(?i){pl.escape_regex(sought[:200])}")
        return everyone, everyone.filter(pl.any_horizontal(matches))
    return everyone, everyone if query.get("show") == "all" else everyone.filter("is_lead")


def _leads_context(request: Request, ranking: Ranking) -> dict[str, Any]:
    everyone, listed = _chosen(request, ranking)
    page, pages = page_asked(request, len(listed), PAGE_ROWS)
    order = listed.select(pl.arg_sort_by("rank", "key", nulls_last=True)).to_series()
    rows = ranking.explained(listed[order.slice((page - 1) * PAGE_ROWS, PAGE_ROWS)])
    return {
        "leads": int(everyone["is_lead"].sum()),
        "prescribers": len(everyone),
        "listed": len(listed),
        "columns": LEAD_COLUMNS,
        "numeric": LEAD_NUMBERS,
        "rows": [(lead["key"], lead_cells(lead)) for lead in rows.iter_rows(named=True)],
        "page": page,
        "pages": pages,
        "figures": _figures(ranking, everyone) if len(everyone) else [],
        "address": request.url.query,
    }


def _figures(ranking: Ranking, chosen: pl.DataFrame) -> list[Figure]:
    points, nobody, settings = frontier_figures.sample(chosen), chosen.clear(), ranking.settings
    figures = frontier_figures.frontier_figures(ranking.by_key, points, nobody, settings)
    if settings.ranking == "rectangle":
        figures[:1] = frontier_figures.rectangle_figures(ranking.by_key, points, nobody, settings)
    if len(ranking.view.periods) > 1:
        figures.append(frontier_figures.spread_figure(points, nobody))
    return figures
