"""The report: the leads first, then how they were found, with every figure of the paper."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from rxlens.analyses.prescribers import frontier_figures, group_figures, prescriber_figures
from rxlens.analyses.prescribers.view import View
from rxlens.claims.totals import exact_sum
from rxlens.results import Listing, Report, Section
from rxlens.results.disclosure import WITHHELD, coarse, is_small, withheld
from rxlens.results.report import footer, rough, shown

MOST_LEADS_LISTED = 100
MARKED = 3

LEAD_COLUMNS = ("Rank", "Prescriber", "Specialty", "Claims", "Score", "Stability", "Why")
LEAD_NUMBERS = {"Rank", "Claims", "Score", "Stability"}
TOO_FEW_FOR_A_REASON = "Rests on too few patients to show."
NOT_AN_ACCUSATION = (
    "A lead is a reason to look, not an accusation. A subspecialty or an unusual patient population "
    "often explains one."
)


def build_report(tables: Mapping[str, pl.LazyFrame], record: Mapping[str, Any]) -> Report:
    view = View(tables, record)
    leads = tables["leads"].collect()
    visible = leads.filter(~is_small(pl.col("rests_on")))
    points = frontier_figures.sample(visible)
    first = visible.filter("is_lead").head(MARKED)
    sections = [
        _leads(leads.filter("is_lead")),
        _frontiers(view, leads, points, first),
        Section(
            "How the measures are spread",
            [
                "A Gini is 0 for a prescriber whose mix of drug groups is the specialty's average, and "
                "near 1 for one with nothing in common with it. The opioid score counts only excess."
            ],
            figures=frontier_figures.distributions(visible),
        ),
        _over_time(view, visible, points, first),
        _opioid_rates(view, visible),
        *_groups(view),
        _data(view),
        _method(view),
    ]
    facts = {"Prescriber leads": shown(len(leads.filter("is_lead")))} if leads["rank"].count() else {}
    if at_stake := _at_stake(view.evidence, visible.filter("is_lead")):
        facts["At stake, where shown"] = rough(at_stake, view.currency)
    headline = " ".join(line for line in record["findings"][:2] if line not in record["input_summary"])
    return Report("Prescriber leads", record["findings"], sections, footer(record), headline, facts)


def _at_stake(evidence: pl.DataFrame, leads: pl.DataFrame) -> float:
    """Of the leads' first reasons, without the periods whose amounts are withheld."""
    first = evidence.join(leads, on=["prescriber_id", "criterion"], how="semi")
    return float(first.filter(~pl.col("text").str.contains(WITHHELD))["at_stake"].sum())


def lead_cells(lead: Mapping[str, Any]) -> list[str]:
    steady = shown(lead["stability"], ".0%")
    if lead["stability"] is not None:
        steady += f"\n{lead['best_rank']:,}–{lead['worst_rank']:,}"
    return [
        shown(lead["rank"]),
        "\n".join(filter(None, [lead["prescriber_id"], lead["name"]])),
        lead["specialty"] or "–",
        shown(lead["claims"]),
        shown(lead["score"], ".2f"),
        steady,
        lead["reason"],
    ]


def _releasable_cells(lead: Mapping[str, Any]) -> list[str]:
    rank, who, specialty, claims, *judgement = lead_cells(lead)
    if lead["is_hidden"]:
        return [rank, who, specialty, WITHHELD, WITHHELD, WITHHELD, TOO_FEW_FOR_A_REASON]
    if lead["has_small_cell"]:
        claims = f"about {shown(lead['rough_claims'])}"
    return [rank, who, specialty, claims, *judgement]


def _leads(leads: pl.DataFrame) -> Section:
    if not len(leads):
        return Section("Leads", ["There are no leads. That does not clear those who were not assessed."])
    listed = leads.head(MOST_LEADS_LISTED)
    marked = listed.with_columns(
        rough_claims=coarse(pl.col("claims")), is_hidden=is_small(pl.col("rests_on"))
    )
    rows = [_releasable_cells(lead) for lead in marked.iter_rows(named=True)]
    notes = [NOT_AN_ACCUSATION]
    if leads["stability"].count():
        notes.append(
            "Stability is the share of reruns, from other starts of the model and with other peers, in "
            "which the prescriber is still a lead. Under it is the range of their ranks."
        )
    if len(leads) > len(listed):
        notes.append(f"These are the first {len(listed)}. The leads table has all {len(leads):,}.")
    return Section("Leads", notes, listing=Listing(LEAD_COLUMNS, rows, LEAD_NUMBERS))


def _frontiers(view: View, leads: pl.DataFrame, points: pl.DataFrame, first: pl.DataFrame) -> Section:
    notes = [
        "Each point is a prescriber, and the first leads are marked in every plot. A line at 95% leaves "
        "5% of prescribers beyond it."
    ]
    if view.settings.ranking == "evidence":
        notes.append(
            "Small practices crowd the far corner, since few claims give a high Gini. The leads are "
            "ranked against peers of like volume, so many lie inside the lines."
        )
    if len(points) < len(leads):
        notes.append(f"{len(points):,} of {len(leads):,} prescribers are drawn; the lines rest on all.")
    figures = [
        *frontier_figures.frontier_figures(leads, points, first, view.settings, "Figure 7"),
        *frontier_figures.rectangle_figures(leads, points, first, view.settings, "Figure 8. "),
    ]
    return Section("Decision frontiers", notes, figures=figures)


def _over_time(view: View, visible: pl.DataFrame, points: pl.DataFrame, first: pl.DataFrame) -> Section:
    notes = [
        "A concentration curve sets a prescriber's mix of drug groups against the specialty's. The "
        "further it sags, the higher the Gini, which the legend gives."
    ]
    always_seen = (
        view.shown_periods.group_by("prescriber_id").len().filter(pl.col("len") == pl.col("len").max())
    )
    varying = (
        visible.drop_nulls("gini_pattern_spread")
        .filter(pl.col("prescriber_id").is_in(always_seen["prescriber_id"].implode()))
        .sort("gini_pattern_spread", descending=True, maintain_order=True)
    )
    figures, marked = [], first if len(first) else visible.head(MARKED)
    if len(varying):
        marked = varying.head(MARKED)
        figures.append(frontier_figures.spread_figure(points, marked, "Figure 5. "))
        notes.append("The curves are of those whose Gini varies most, among the longest observed.")
    else:
        notes.append("Figure 5, the spread of each Gini over time, needs more than one period.")
    for letter, who in zip("abc", marked["prescriber_id"], strict=False):
        periods = view.shown_periods.filter(prescriber_id=who)
        title = f"Figure 6{letter}. Concentration curves of {who}"
        figures.append(prescriber_figures.curves(view, periods, "share", f"curves_{letter}", title))
    return Section("Concentration curves", notes, figures=figures)


def _opioid_rates(view: View, visible: pl.DataFrame) -> Section:
    by_opioids = visible.sort(
        "is_lead", "opioid_score", descending=True, nulls_last=True, maintain_order=True
    )
    specialty = by_opioids["specialty"].first()
    colleagues = by_opioids.filter("is_lead", pl.col("specialty").eq_missing(specialty))
    marked = colleagues["prescriber_id"].head(MARKED).to_list()
    notes = [
        "Plain opioid rates, as a check on the model: the leads with the highest opioid scores in one "
        "specialty, among their colleagues. Boxes span the quartiles, and whiskers the 5th to the 95th "
        "percentile. Rates that rest on 1 to 10 patients or claims are withheld."
    ]
    if not view.shown_periods["reported_opioid_claims"].count():
        notes.append("Add CMS's file by provider to see the rates by cost and by beneficiary too.")
    figures = prescriber_figures.opioid_rates(view, marked, None if specialty is None else str(specialty))
    return Section("Opioid rates within a specialty", notes, figures=figures)


def groups_listing(view: View) -> Listing:
    means = view.group_summary.group_by("group").agg(pl.col("share", "opioid_share").mean()).sort("group")
    rows = [
        [str(group), view.group_names[group], shown(share, ".1%"), shown(opioids, ".0%")]
        for group, share, opioids in means.iter_rows()
    ]
    return Listing(("Group", "Top drugs", "Share of claims", "Opioids"), rows, {"Share of claims", "Opioids"})


def _groups(view: View) -> list[Section]:
    group = group_figures.opioid_shares(view)["group"][0]
    notes = [
        "A drug group is a set of drugs that tend to be prescribed by the same people, and is named "
        f"after its top drugs. Group {group} holds the most opioids: {view.group_names[group]}."
    ]
    if len(view.periods) == 1:
        notes.append("Figure 3b, each specialty's trend, needs more than one period.")
    figures = [
        group_figures.opioids_by_group(view, "Figure 2a. "),
        group_figures.top_drugs(view, group, "Figure 2b. "),
        *group_figures.group_by_specialty(view, group, ("Figure 3a. ", "Figure 3b. ")),
    ]
    sections = [
        Section("Drug groups", notes, figures=figures),
        Section("All groups", listing=groups_listing(view)),
    ]
    if "group_search" in view.tables:
        note = (
            "Higher is better on every measure. Holding out half of the claims flatters large models, "
            "since the drug itself stays in training, so the choice rests on whole drugs held out."
        )
        sections.append(Section("The number of groups", [note], figures=group_figures.search_figures(view)))
    return sections


def _data(view: View) -> Section:
    summary = view.ranker.by_period.group_by("period").agg(
        prescribers=pl.len(),
        claims=pl.col("claims").sum(),
        cost=exact_sum(pl.col("cost")),
        drugs=pl.col("drugs").mean(),
        risk=pl.col("risk_score").mean(),
        rests_on=pl.col("rests_on").sum(),
    )
    ordered = summary.sort(pl.col("period").cast(pl.Enum(view.periods)))
    rows = []
    for row, is_hidden in zip(
        ordered.iter_rows(named=True), withheld(ordered["rests_on"].to_list()), strict=True
    ):
        cells = [
            shown(row["claims"]),
            shown(row["cost"], prefix=view.currency),
            shown(row["drugs"], ".1f"),
            shown(row["risk"], ".3f"),
        ]
        rows.append([row["period"], shown(row["prescribers"]), *([WITHHELD] * 4 if is_hidden else cells)])
    columns = ("Period", "Prescribers", "Claims", "Cost", "Drugs per prescriber", "Mean risk score")
    return Section("Table 1. The data", listing=Listing(columns, rows, columns[1:]))


def _method(view: View) -> Section:
    model, settings = view.record["model"], view.settings
    covariates = ", ".join(model["prevalence_covariates"]).replace("_", " ") or "no covariates"
    by_peers = "Each measure, price and drug type against peers of like specialty, volume and risk"
    steps = [
        ("Totals", f"{model['documents']:,} prescriber-periods and {model['drugs']:,} drugs"),
        ("Drug groups", f"{model['groups']} groups from a structural topic model, with {covariates}"),
        ("Measures", "Pattern Gini, cost Gini and one-sided scores against the specialty"),
        (
            "Time",
            "Periods weighed " + ("as given" if settings.time_weight or settings.decay < 1 else "equally"),
        ),
        ("Ranking", by_peers if settings.ranking == "evidence" else f"By the {settings.ranking} rule"),
    ]
    return Section("Figure 1. How the leads were found", steps=steps)
