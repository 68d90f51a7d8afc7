"""Figures of the drug groups: the paper's Figures 2 and 3, and the search over their number."""

import polars as pl

from rxlens.analyses.prescribers.view import UNKNOWN_SPECIALTY, View
from rxlens.results.disclosure import is_small
from rxlens.results.figures import ALERT, Figure, bars, boxes, label, line, named_rows

TOP_DRUGS, LEAST_SHARE_OF_TOP_DRUG = 8, 0.01
SPECIALTIES_IN_BOXES, SPECIALTIES_IN_LINES = 12, 6
FEWEST_IN_A_BOX = 3
PERIOD_AXIS = {"type": "category"}
SHARE_AXIS = {"tickformat": ".0%", "rangemode": "tozero"}


def opioid_shares(view: View) -> pl.DataFrame:
    """Each group's expected opioid frequency, averaged over the periods, highest first."""
    shares = view.group_summary.group_by("group").agg(pl.col("opioid_share").mean().round(9))
    return shares.sort("opioid_share", "group", descending=[True, False])


def opioids_by_group(view: View, prefix: str = "") -> Figure:
    shares = opioid_shares(view).sort("group")
    trace = {
        "type": "bar",
        "x": shares["group"].to_list(),
        "y": shares["opioid_share"].to_list(),
        "hovertext": [label(view.group_names[group], 80) for group in shares["group"]],
        "marker": {"color": ALERT},
    }
    layout = {"yaxis": SHARE_AXIS, "xaxis": {"type": "category", "tickangle": 0}}
    title = f"{prefix}Expected opioid share of each drug group"
    return Figure("opioids_by_group", title, [trace], "Drug group", "Opioids", layout, height=380)


def top_drugs(view: View, group: int, prefix: str = "") -> Figure:
    shown = view.tables["drugs"].filter(~is_small(pl.col("rests_on")))
    rows = view.tables["groups"].filter(group=group).join(shown, on="drug", how="semi").collect()
    means = rows.group_by("drug").agg(pl.col("probability").mean().round(9))
    top = means.sort("probability", "drug", descending=[True, False]).head(TOP_DRUGS)
    top = top.filter(pl.col("probability") >= LEAST_SHARE_OF_TOP_DRUG * pl.col("probability").max())
    names, title = top["drug"].str.to_lowercase().to_list(), f"{prefix}Top drugs of group {group}"
    if len(view.periods) == 1:
        layout = {"xaxis": SHARE_AXIS, "yaxis": named_rows(names)}
        traces = [bars(names, top["probability"])]
        return Figure("top_drugs", title, traces, "Share of the group", "", layout, height=380)
    traces = [
        line(view.periods, view.by_period(rows.filter(drug=drug), "probability"), name)
        for drug, name in zip(top["drug"], names, strict=True)
    ]
    layout = {"xaxis": PERIOD_AXIS, "yaxis": SHARE_AXIS}
    return Figure("top_drugs", title, traces, "", "Share of the group", layout, height=380)


def group_by_specialty(view: View, group: int, prefixes: tuple[str, str] = ("", "")) -> list[Figure]:
    """Which specialties bill from a group, and how that moves over time."""
    shares = view.tables["mix"].filter(group=group).select("prescriber_id", "period", "share")
    specialty = pl.col("specialty").fill_null(UNKNOWN_SPECIALTY)
    who = view.shown_periods.lazy().select("prescriber_id", "period", specialty)
    rows = who.join(shares, on=["prescriber_id", "period"]).collect()
    top = (
        rows.group_by("specialty")
        .agg("share", mean=pl.col("share").mean().round(9))
        .filter(pl.col("share").list.len() >= FEWEST_IN_A_BOX)
        .sort("mean", "specialty", descending=[True, False])
        .head(SPECIALTIES_IN_BOXES)
    )
    if not len(top):
        return []
    names, axis_title = top["specialty"].to_list(), f"Share from group {group}"
    samples = [shares.to_numpy() for shares in top["share"]]
    figures = [
        Figure(
            "group_by_specialty",
            f"{prefixes[0]}Specialties that bill most from group {group}",
            [boxes(range(len(names)), samples, across=True)],
            axis_title,
            layout={"xaxis": SHARE_AXIS, "yaxis": named_rows(names)},
            height=380,
        )
    ]
    if len(view.periods) > 1:
        means = rows.group_by("specialty", "period").agg(pl.col("share").mean())
        traces = [
            line(view.periods, view.by_period(means.filter(specialty=name), "share"), name)
            for name in names[:SPECIALTIES_IN_LINES]
        ]
        title = f"{prefixes[1]}Their mean share over time"
        layout = {"xaxis": PERIOD_AXIS, "yaxis": SHARE_AXIS}
        figures.append(Figure("specialty_trends", title, traces, "", axis_title, layout, height=380))
    return figures


def group_trend(view: View, group: int) -> Figure:
    rows = view.group_summary.filter(group=group)
    traces = [line(view.periods, view.by_period(rows, "share"), "Share")]
    layout = {"xaxis": PERIOD_AXIS, "yaxis": SHARE_AXIS | {"tickformat": ".1%"}}
    return Figure("group_trend", f"Group {group}'s share of all claims", traces, layout=layout, height=380)


def search_figures(view: View) -> list[Figure]:
    tried = view.tables["group_search"].collect()
    sizes = tried["groups"].to_list()
    numbered = {"mode": "markers+text", "text": sizes, "textposition": "top center"}
    return [
        Figure(
            "search_tradeoff",
            "Coherence against held-out likelihood, by number of groups",
            [line(tried["coherence"].to_list(), tried["held_out_cells"], "Groups", **numbered)],
            "Semantic coherence",
            "Log likelihood of held-out drugs",
        ),
        Figure(
            "search_likelihood",
            "Held-out likelihood",
            [
                line(sizes, tried["held_out_cells"], "Whole drugs held out"),
                line(sizes, tried["held_out_claims"], "Half of claims held out"),
            ],
            "Drug groups",
            "Log likelihood per claim",
        ),
        Figure("search_exclusivity", "Exclusivity", [line(sizes, tried["exclusivity"], "")], "Drug groups"),
    ]
