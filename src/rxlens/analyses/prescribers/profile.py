"""One prescriber: their reasons, their place among the others, their curves and their drugs."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from rxlens.analyses.prescribers import frontier_figures, prescriber_figures
from rxlens.analyses.prescribers.names import criterion_title
from rxlens.analyses.prescribers.ranking import STRENGTH
from rxlens.analyses.prescribers.report import NOT_AN_ACCUSATION
from rxlens.analyses.prescribers.settings import PrescriberSettings
from rxlens.analyses.prescribers.view import View
from rxlens.results import Listing, Mention, Section
from rxlens.results.report import shown

MOST_GROUPS = 6


@dataclass(frozen=True)
class Profile:
    """`lead` is their row of `everyone`, with its reason. Both are as `settings` rank them."""

    view: View
    lead: Mapping[str, Any]
    everyone: pl.DataFrame
    settings: PrescriberSettings
    asked_period: str | None = None
    most_drugs: int = 10_000

    @property
    def periods(self) -> pl.DataFrame:
        return self.view.ranker.by_period.filter(prescriber_id=self.lead["prescriber_id"])

    @property
    def period(self) -> str:
        """The one asked for, or else that of their first reason, or else their last."""
        own = self.periods["period"].to_list()
        telling = self._evidence.filter(pl.col("criterion").eq_missing(self.lead["criterion"]))["period"]
        return next(each for each in (self.asked_period, *telling, own[-1]) if each in own)  # type: ignore[return-value]

    @property
    def _evidence(self) -> pl.DataFrame:
        own = self.view.evidence.filter(prescriber_id=self.lead["prescriber_id"])
        return own.sort("strength", descending=True, maintain_order=True)

    @property
    def facts(self) -> dict[str, str]:
        lead, steady = self.lead, "–"
        if lead["stability"] is not None:
            steady = f"{lead['stability']:.0%}, ranks {lead['best_rank']:,}–{lead['worst_rank']:,}"
        return {
            "Rank": shown(lead["rank"]) + (", a lead" if lead["is_lead"] else ""),
            "Score": shown(lead["score"], ".2f"),
            "A lead in reruns": steady,
            "Claims": shown(lead["claims"]),
            "Cost": shown(lead["cost"], prefix=self.view.currency),
            "At stake": shown(lead["at_stake"], prefix=self.view.currency),
        }

    def reasons(self) -> Section:
        rows = [
            [shown(strength, ".1f"), text]
            for strength, text in self._evidence.select("strength", "text").rows()
        ]
        listing = Listing(["Strength", "Finding"], rows, ["Strength"]) if len(rows) > 1 else None
        return Section(
            "Reasons", [self.lead["reason"] or "", NOT_AN_ACCUSATION], listing=listing, name="reasons"
        )

    def sections(self) -> list[Section]:
        view, periods, period = self.view, self.periods, self.period
        curves = [prescriber_figures.curves(view, periods, "share", "curves", "Claims")]
        if periods["gini_cost"].count():
            curves.append(prescriber_figures.curves(view, periods, "cost_share", "cost_curves", "Costs"))
        sagging = "The further a curve sags, the less the mix of drug groups is like the specialty's."
        drugs = view.of_prescriber("prescriber_drugs", self.lead["prescriber_id"]).filter(period=period)
        return [
            self._frontiers(),
            Section("Concentration curves", [sagging], figures=curves),
            Section(
                f"Drugs against peers in {period}",
                [f"Of their {len(drugs):,} drugs, the {self.most_drugs} most in excess are listed."]
                * (len(drugs) > self.most_drugs),
                listing=_drugs(drugs, view, self.most_drugs),
                figures=[prescriber_figures.drugs_against_peers(drugs, period)],
                name="drugs_against_peers",
            ),
            Section(
                f"Main drug groups in {period}",
                listing=_groups(periods.filter(period=period), view),
                name="groups",
            ),
            Section("Period by period", listing=_by_period(periods, view)),
        ]

    def _frontiers(self) -> Section:
        # A case file is about one prescriber, and names no other.
        others = frontier_figures.sample(self.everyone).with_columns(prescriber_id=pl.lit(""))
        own = self.everyone.filter(prescriber_id=self.lead["prescriber_id"])
        figures = frontier_figures.frontier_figures(self.everyone, others, own, self.settings)
        shape = "linear" if self.settings.ranking == "linear" else "joint"
        level, percentiles = self.lead[f"{shape}_level"], sorted(self.settings.percentiles)
        said = "Their place cannot be told, since a measure is unknown."
        if level is not None:
            where = f"beyond the {percentiles[level - 1]:g}%" if level else f"inside the {percentiles[0]:g}%"
            said = f"On the first two measures they are {where} {shape} frontier."
        return Section("Among all prescribers", [said], figures=figures[:2], name="frontiers")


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


def _drugs(drugs: pl.DataFrame, view: View, most: int) -> Listing:
    excess = pl.col("claims") - pl.col("expected_claims").fill_null(0)
    rows = [
        [
            Mention(drug["drug"], "drug"),
            shown(drug["claims"]),
            shown(drug["expected_claims"]),
            shown(drug["cost"], prefix=view.currency),
            shown(drug["expected_cost"], prefix=view.currency),
        ]
        for drug in drugs.sort(excess, "drug", descending=[True, False]).head(most).iter_rows(named=True)
    ]
    columns = ("Drug, by excess over peers", "Claims", "Peers would have", "Cost", "At peers' prices")
    return Listing(columns, rows, columns[1:])


def _groups(period: pl.DataFrame, view: View) -> Listing:
    who, when, specialty = period.select("prescriber_id", "period", "specialty").row(0)
    own = view.of_prescriber("mix", who).filter(period=when)
    top = (
        own.join(view.benchmark(specialty, when), on="group").sort("share", descending=True).head(MOST_GROUPS)
    )
    rows = [
        [Mention(f"{group}. {view.group_names[group]}", "group", group), f"{share:.0%}", f"{usual:.0%}"]
        for group, share, usual in top.select("group", "share", "share_right").iter_rows()
    ]
    columns = ["Group", "Share", "In the specialty"]
    return Listing(columns, rows, columns[1:])
