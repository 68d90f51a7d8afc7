"""One prescriber: their reasons, their curves by period, and their drugs against peers."""

from collections.abc import Mapping
from typing import Any

import polars as pl
from starlette.requests import Request
from starlette.responses import Response

from rxlens.analyses.prescribers import prescriber_figures
from rxlens.analyses.prescribers.names import criterion_title
from rxlens.analyses.prescribers.ranking import STRENGTH
from rxlens.analyses.prescribers.report import NOT_AN_ACCUSATION
from rxlens.analyses.prescribers.view import View
from rxlens.results import Listing, Section
from rxlens.results.report import shown
from rxlens.web.controls import ranking_of
from rxlens.web.site import render

MOST_GROUPS = 6


def page(request: Request) -> Response:
    ranking = ranking_of(request)
    view, lead = ranking.view, ranking.one(request.path_params["key"])
    periods = view.ranker.by_period.filter(prescriber_id=lead["prescriber_id"])
    evidence = view.evidence.filter(prescriber_id=lead["prescriber_id"]).sort("strength", descending=True)
    telling = evidence.filter(pl.col("criterion").eq_missing(lead["criterion"]))["period"]
    period = request.query_params.get("period")
    if period not in periods["period"].to_list():
        period = telling[0] if len(telling) else periods["period"][-1]
    assert period is not None

    drugs = view.of_prescriber("prescriber_drugs", lead["prescriber_id"]).filter(period=period)
    curves = [prescriber_figures.curves(view, periods, "share", "curves", "Claims")]
    if periods["gini_cost"].count():
        curves.append(prescriber_figures.curves(view, periods, "cost_share", "cost_curves", "Costs"))
    note = "The further a curve sags, the less the mix of drug groups is like the specialty's."
    return render(
        request,
        "prescriber.html",
        lead=lead,
        facts=_facts(lead, view),
        caution=NOT_AN_ACCUSATION,
        findings=[(shown(s, ".1f"), text) for s, text in evidence.select("strength", "text").iter_rows()],
        curves=Section("Concentration curves", [note], figures=curves),
        by_period=Section("Period by period", listing=_by_period(periods, view)),
        period=period,
        links={p: f"?{request.url.include_query_params(period=p).query}#drugs" for p in periods["period"]},
        drug_figure=prescriber_figures.drugs_against_peers(drugs, period),
        drugs=_drugs(drugs, view),
        groups=_groups(periods.filter(period=period).row(0, named=True), view),
        address=request.url.remove_query_params("period").query,
    )


def _facts(lead: Mapping[str, Any], view: View) -> dict[str, str]:
    steady = "–"
    if lead["stability"] is not None:
        steady = f"{lead['stability']:.0%}, ranks {lead['best_rank']:,}–{lead['worst_rank']:,}"
    return {
        "Rank": shown(lead["rank"]) + (", a lead" if lead["is_lead"] else ""),
        "Score": shown(lead["score"], ".2f"),
        "A lead in reruns": steady,
        "Claims": shown(lead["claims"]),
        "Cost": shown(lead["cost"], prefix=view.currency),
        "At stake": shown(lead["at_stake"], prefix=view.currency),
    }


def _by_period(periods: pl.DataFrame, view: View) -> Listing:
    def row(title: str, column: str, form: str, prefix: str = "") -> list[str]:
        return [title, *(shown(value, form, prefix) for value in periods[column])]

    strengths = [
        [
            f"Strength: {criterion_title(name).lower()}",
            *("not checked" if value is None else f"{value:.1f}" for value in periods[STRENGTH + name]),
        ]
        for name in view.ranker.criteria
    ]
    rows = [
        row("Claims", "claims", ",.0f"),
        row("Cost", "cost", ",.0f", view.currency),
        row("Risk score", "risk_score", ".2f"),
        row("Peers compared with", "peers", ".0f"),
        row("Pattern Gini", "gini_pattern", ".3f"),
        row("Cost Gini", "gini_cost", ".3f"),
        row("Opioid score", "opioid_score", ".3f"),
        *strengths,
    ]
    return Listing(["", *periods["period"]], rows, set(periods["period"]))


def _drugs(drugs: pl.DataFrame, view: View) -> Listing:
    excess = pl.col("claims") - pl.col("expected_claims").fill_null(0)
    rows = [
        [
            drug["drug"],
            shown(drug["claims"]),
            shown(drug["expected_claims"]),
            shown(drug["cost"], prefix=view.currency),
            shown(drug["expected_cost"], prefix=view.currency),
        ]
        for drug in drugs.sort(excess, "drug", descending=[True, False]).iter_rows(named=True)
    ]
    columns = ("Drug, by excess over peers", "Claims", "Peers would have", "Cost", "At peers' prices")
    return Listing(columns, rows, columns[1:])


def _groups(period: Mapping[str, Any], view: View) -> list[tuple[int, str, str, str]]:
    own = view.of_prescriber("mix", period["prescriber_id"]).filter(period=period["period"])
    peers = view.benchmark(period["specialty"], period["period"])
    top = own.join(peers, on="group").sort("share", descending=True).head(MOST_GROUPS)
    return [
        (group, view.group_names[group], f"{share:.0%}", f"{usual:.0%}")
        for group, share, usual in top.select("group", "share", "share_right").iter_rows()
    ]
