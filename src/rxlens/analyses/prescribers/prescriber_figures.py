"""Figures of single prescribers: the paper's Figures 6 and A1, and their drugs against peers."""

from collections.abc import Sequence

import polars as pl

from rxlens.analyses.prescribers.concentration import concentration_curve, gini
from rxlens.analyses.prescribers.frontier_figures import SYMBOLS
from rxlens.analyses.prescribers.group_figures import PERIOD_AXIS, SHARE_AXIS
from rxlens.analyses.prescribers.view import UNKNOWN_SPECIALTY, View
from rxlens.results.disclosure import is_small
from rxlens.results.figures import ALERT, MUTED, Figure, bars, boxes, line, named_rows, numbers

MOST_CURVES = 8
TOP_DRUGS = 15


def curves(view: View, periods: pl.DataFrame, column: str, name: str, title: str) -> Figure:
    """A concentration curve for each of one prescriber's `periods`, of claims or of costs."""
    mix = view.of_prescriber("mix", periods["prescriber_id"][0]).drop_nulls(column)
    even = {"mode": "lines", "line": {"color": MUTED, "dash": "dot"}, "hoverinfo": "skip"}
    traces = [line([0, 1], [0, 1], "Specialty", **even)]
    for period, specialty in periods.select("period", "specialty").tail(MOST_CURVES).iter_rows():
        own = mix.filter(period=period)[column].to_numpy()
        if len(own):
            benchmark = view.benchmark(specialty, period)[column].to_numpy()
            x, y = concentration_curve(own, benchmark)
            traces.append(line(numbers(x), y, f"{period}: {gini(own, benchmark):.2f}", mode="lines"))
    axis = {"range": [-0.02, 1.02], "tickformat": ".0%"}
    layout = {"xaxis": axis, "yaxis": axis}
    return Figure(name, title, traces, "Specialty's cumulative share", "Prescriber's", layout, height=380)


def drugs_against_peers(drugs: pl.DataFrame, period: str) -> Figure:
    top = drugs.sort("claims", "drug", descending=[True, False]).head(TOP_DRUGS)
    names = top["drug"].str.to_lowercase().to_list()
    traces = [
        bars(names, top["claims"], name="This prescriber", marker={"color": ALERT}),
        bars(names, top["expected_claims"], name="Peers, at this volume", marker={"color": MUTED}),
    ]
    title = f"Commonest drugs in {period}"
    return Figure("drugs", title, traces, "Claims", layout={"yaxis": named_rows(names)}, height=440)


def opioid_rates(view: View, marked: Sequence[str], specialty: str | None) -> list[Figure]:
    """Figure A1. Without a prescribers table there is only the claim rate, from the rows by drug."""
    rows = view.shown_periods.filter(pl.col("specialty").eq_missing(specialty))
    reported = rows["reported_opioid_claims"].count() > 0
    if reported:
        rates = {
            noun: (f"reported_opioid_{noun}", f"reported_{noun}")
            for noun in ("claims", "cost", "beneficiaries")
        }
    else:
        rates = {"claims": ("opioid_claims", "claims")}
    opioid_claims, claims = (pl.col(name) for name in rates["claims"])
    too_few = is_small(opioid_claims) | is_small(claims - opioid_claims)
    too_few |= is_small(pl.col("reported_opioid_beneficiaries"))

    figures = []
    for letter, (noun, (part, whole)) in zip("abc", rates.items(), strict=False):
        known = rows.filter(pl.col(whole) > 0).with_columns(rate=pl.col(part) / pl.col(whole))
        known = known.drop_nulls("rate").filter(
            ~too_few, ~is_small(pl.col(whole) - pl.col(part)) | (noun == "cost")
        )
        if not len(known):
            continue
        periods = [period for period in view.periods if period in known["period"]]
        traces = [boxes(periods, [known.filter(period=p)["rate"].to_numpy() for p in periods])]
        for who, symbol in zip(marked, SYMBOLS, strict=False):
            marker = {"color": ALERT, "size": 11, "symbol": symbol, "line": {"width": 2}}
            own = view.by_period(known.filter(prescriber_id=who), "rate")
            traces.append(line(view.periods, own, who, mode="markers", marker=marker))
        title = f"Figure A1{letter}. Opioid share of {noun}: {specialty or UNKNOWN_SPECIALTY}"
        layout = {"xaxis": PERIOD_AXIS, "yaxis": SHARE_AXIS, "showlegend": True}
        figures.append(Figure(f"opioid_{noun}_rate", title, traces, layout=layout))
    return figures
