"""The rule browser: from the profiles to one's drugs, costs and example timelines."""

from typing import Any

import numpy as np
import polars as pl
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from rxlens.analyses.rules.examples import examples_of
from rxlens.analyses.rules.figures import by_bin, by_drug
from rxlens.analyses.rules.settings import RuleSettings
from rxlens.analyses.rules.wording import COSTS, amount, measures, method, profile_name, question
from rxlens.results import Listing, Result, Section
from rxlens.results.report import shown
from rxlens.web.frame import render
from rxlens.web.site import content_of
from rxlens.web.worklist import EVERY, Column, Worklist, filled

MOST_RELATED = 8


class Browser:
    """A profile's key is its row. Its rules stand together, in the same order."""

    def __init__(self, result: Result) -> None:
        self.result, self.settings = result, RuleSettings.gather(**result.record["settings"])
        self.has_costs = result.record["has_costs"]
        self.profiles = result.profiles.with_row_index("key").collect()
        self.levels, self.bins = result.levels.collect(), result.bins.collect()
        counts = self.profiles["rules"].to_numpy()
        self.rules = (
            result.rules.with_row_index("key")
            .collect()
            .with_columns(profile=np.arange(len(counts)).repeat(counts))
        )
        self.worklists = {"profiles": self._profiles(), "rules": self._rules()}

    def _profiles(self) -> Worklist:
        columns = [
            Column("antecedent", "Profile", link="/profiles/{key}".format_map),
            Column("patients", "Patients", ",d"),
            Column("rules", "Rules", ",d"),
            *(Column(name, title, ",.2f") for name, title in COSTS.items()),
        ]
        return self._worklist(
            "profiles", self.profiles, columns, "-tec" if self.has_costs else "-rules", ["antecedent"], {}
        )

    def _rules(self) -> Worklist:
        columns = [
            Column("antecedent", "Profile", link="/profiles/{profile}?rule={key}".format_map),
            Column("consequent", "Consequent"),
            Column("patients", "Patients", ",d"),
            Column("support", "Support", ".1%"),
            Column("confidence", "Confidence", ".1%"),
            Column("lift", "Lift", ".2f"),
            Column("q_value", "q", ".2g"),
            Column("acp", "ACP", ",.2f"),
            Column("ec", "EC", ",.2f"),
        ]
        offered = {"consequent": self.rules["consequent"].unique().sort().to_list()}
        order = "-ec" if self.has_costs else "-patients"
        return self._worklist("rules", self.rules, columns, order, ["antecedent", "consequent"], offered)

    def _worklist(
        self,
        name: str,
        rows: pl.DataFrame,
        columns: list[Column],
        order: str,
        searched: list[str],
        offered: dict[str, list[str]],
    ) -> Worklist:
        if self.settings.stratify_by:
            columns = [Column("stratum", "Stratum"), *columns]
            offered = {"stratum": self.profiles["stratum"].unique(maintain_order=True).to_list()} | offered
        note = f"{question(self.settings)} {' '.join(self.result.findings[:2])}"
        return Worklist(
            name, note, rows.lazy(), filled(rows.lazy(), columns), EVERY, order, searched, offered
        )

    def related(self, profile: dict[str, Any]) -> dict[str, list[dict[str, Any]]]:
        own, others = (
            pl.lit(profile["antecedent"]),
            self.profiles.filter(pl.col("key") != profile["key"], stratum=profile["stratum"]),
        )
        shared, length = (
            pl.col("antecedent").list.set_intersection(own).list.len(),
            pl.col("antecedent").list.len(),
        )
        nearest = others.with_columns(shared=shared, length=length).sort(
            (length - len(profile["antecedent"])).abs(), "key"
        )
        return {
            "Shorter": nearest.filter(shared=pl.col("length")).head(MOST_RELATED).to_dicts(),
            "Longer": nearest.filter(shared=len(profile["antecedent"])).head(MOST_RELATED).to_dicts(),
        }


def profile_page(request: Request) -> Response:
    browser = content_of(request, Browser)
    if (key := request.path_params["key"]) >= len(browser.profiles):
        raise HTTPException(404, "There is no such profile.")
    profile, rules = browser.profiles.row(key, named=True), browser.rules.filter(profile=key)
    listed = [
        rule | {"cells": measures(rule, browser.settings, browser.has_costs)} for rule in rules.to_dicts()
    ]
    chosen = next(
        (rule for rule in listed if str(rule["key"]) == request.query_params.get("rule")), listed[0]
    )
    facts = {"Stratum": profile["stratum"]} if browser.settings.stratify_by else {}
    facts["Patients"] = shown(profile["patients"])
    facts |= {title: amount(profile, name) for name, title in COSTS.items() if profile[name] is not None}
    if profile["observed"] is not None:
        facts["Days of its windows observed"] = f"{profile['observed']:.0%}"
    return render(
        request,
        "profile.html",
        profile=profile,
        name_of=profile_name,
        amount=amount,
        facts=facts,
        rules=listed,
        chosen=chosen,
        figures=[by_drug(rules, profile["total_cost"])] if profile["tec"] is not None else [],
        examples=examples_of(browser.result.events, chosen, browser.settings),
        related=browser.related(profile),
        method=Section("Method", method(browser.settings, browser.has_costs)),
    )


def variables_page(request: Request) -> Response:
    browser = content_of(request, Browser)
    variables = browser.levels["variable"].unique(maintain_order=True).to_list()
    chosen = (
        asked if (asked := request.query_params.get("variable")) in variables else next(iter(variables), "")
    )
    levels = browser.levels.filter(variable=chosen)
    costs = {title: name for name, title in COSTS.items() if levels[name].count()}
    columns = ["Stratum", "Bin", "Patients", "Rules at the thresholds", *costs]
    rows = [
        [
            row["stratum"],
            row["bin"],
            shown(row["patients"]),
            shown(row["published_rules"]),
            *(amount(row, name) for name in costs.values()),
        ]
        for row in levels.iter_rows(named=True)
    ]
    figures = [
        by_bin(name, levels, browser.bins, browser.settings, name)
        for name in costs.values()
        if name != "total_cost"
    ]
    return render(
        request,
        "variables.html",
        variables=variables,
        chosen=chosen,
        figures=figures,
        listing=Listing(columns, rows, columns[2:]),
    )
