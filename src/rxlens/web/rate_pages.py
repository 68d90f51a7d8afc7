"""The rate explorer: the rates with their candidates, and the codes with their distributions."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any
from urllib.parse import urlencode

import polars as pl
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from rxlens.analyses.rates.choosing import DECISIONS
from rxlens.analyses.rates.figures import code_name, distribution
from rxlens.analyses.rates.files.sink import CODE, HOSPITAL, PAYER
from rxlens.analyses.rates.report import listing, method
from rxlens.analyses.rates.settings import RateSettings
from rxlens.analyses.rates.summaries import AGREED_RATES
from rxlens.results import Result, Section
from rxlens.web.frame import render
from rxlens.web.site import content_of
from rxlens.web.worklist import EVERY, Column, Worklist, filled

MOST_OFFERED, MOST_CANDIDATES = 300, 500
MONEY = ",.2f"
FACTS = (
    Column("rate", "Rate", MONEY),
    Column("billing_unit", "For"),
    Column("source", "From"),
    Column("score", "Score", "d"),
    Column("likelihood", "Likelihood", ".2f"),
    Column("expected", "Usual rate", MONEY),
    Column("benchmark", "Benchmark", MONEY),
    Column("benchmark_source", "By"),
    Column("match_level", "Matched by"),
    Column("days_apart", "Days between the files", ",d"),
)


def _code_page(row: Mapping[str, Any]) -> str:
    return "/code?" + urlencode({name: row[name] or "" for name in CODE})


def _rates_of(row: Mapping[str, Any], *names: str) -> str:
    return "/rates?" + urlencode({name: row[name] for name in names if row[name]})


class Explorer:
    """A rate's key is its row in the canonical table."""

    def __init__(self, result: Result) -> None:
        self.result, self.settings = result, RateSettings.gather(**result.record["settings"])
        self.count, self.histograms = result.record["tables"]["canonical"], result.histograms.collect()
        self.worklists = {"codes": _codes(result)}
        if self.count:
            self.worklists = {"rates": _rates(result), **self.worklists, "unmatched": _unmatched(result)}


def rate_page(request: Request) -> Response:
    explorer = content_of(request, Explorer)
    if (key := request.path_params["key"]) >= explorer.count:
        raise HTTPException(404, "There is no such rate.")
    rate = explorer.result.canonical.slice(key, 1).collect().row(0, named=True)
    candidates = explorer.result.candidates.filter(key=key).sort(
        "source", "chosen", "rate", descending=[False, True, False], nulls_last=True
    )
    histogram = _of_code(explorer.histograms, rate)
    marks = {"chosen": rate["rate"], "benchmark": rate["benchmark"]}
    return render(
        request,
        "rate.html",
        rate=rate,
        name=code_name(rate),
        code_page=_code_page(rate),
        facts=[column for column in FACTS if rate[column.name] is not None],
        candidates=candidates.head(MOST_CANDIDATES).collect().to_dicts(),
        figures=[distribution("distribution", histogram, marks)] if len(histogram) else [],
        method=Section("Method", method(explorer.settings)),
    )


def code_page(request: Request) -> Response:
    explorer = content_of(request, Explorer)
    code = {name: request.query_params.get(name) or None for name in CODE}
    if not len(histogram := _of_code(explorer.histograms, code)):
        raise HTTPException(404, "That code has no price in dollars.")
    posted, validated = (
        _of_code(explorer.result.tables[name].collect(), code)
        for name in ("posted_distributions", "distributions")
    )
    marks = {"p05": "5%", "p25": "25%", "median": "Median", "p75": "75%", "p95": "95%"}
    described = {
        "modifiers": "Modifiers",
        "tier": "Hospitals",
        "providers": "Providers",
        "median": "Median",
        "deviation": "Deviation of logs",
    }
    described |= {
        "skewness": "Skewness",
        "kurtosis": "Kurtosis",
        "status": "As published",
        "second_mode": "Second mode, times the first",
    }
    forms = dict.fromkeys(("deviation", "skewness", "kurtosis", "second_mode", *marks), MONEY)
    listings = [
        listing(posted, {"source": "Prices", "billing_class": "Class", "prices": "Number", **marks}, **forms)
    ]
    listings += [listing(validated.with_columns(pl.col("median").exp()), described, **forms)] * bool(
        len(validated)
    )
    return render(
        request,
        "code.html",
        name=code_name(code),
        rates=_rates_of(code, *CODE) if explorer.count else None,
        figures=[replace(distribution("distribution", histogram), title="", height=380, is_wide=True)],
        listings=listings,
    )


def _of_code(table: pl.DataFrame, code: Mapping[str, Any]) -> pl.DataFrame:
    return table.filter(pl.col(name).eq_missing(code[name]) for name in CODE)


def _rates(result: Result) -> Worklist:
    opened = "/rates/{key}".format_map
    columns = [
        Column("provider", "Provider"),
        Column("payer", "Payer"),
        Column("plan", "Plan"),
        Column("code", "Code", link=_code_page),
        Column("modifiers", "Modifiers"),
        Column("setting", "Setting"),
        Column("hospital_rate", "Hospital's", MONEY),
        Column("payer_rate", "Payer's", MONEY),
        Column("rate", "Rate", MONEY, opened),
        Column("score", "Score", "d"),
        Column("decision", "Why", link=opened),
    ]
    plans, made = result.plans.collect(), result.decisions.collect()["decision"]
    views = (
        EVERY
        | {name.capitalize(): pl.col("decision") == name for name in DECISIONS if name in made}
        | {"Close calls": pl.col("close")}
    )
    offered = {name: plans[name].drop_nulls().unique().sort().to_list() for name in ("provider", "payer")}
    filters: dict[str, list[str]] = {
        name: names * (len(names) <= MOST_OFFERED) for name, names in offered.items()
    } | {name: [] for name in ("plan", *CODE)}
    note = "Open a rate for all its candidates, or a code for its distribution."
    return Worklist(
        "rates",
        note,
        result.canonical,
        filled(result.canonical, columns),
        views,
        "-score",
        ["provider", "payer", "plan", "code"],
        filters,
    )


def _codes(result: Result) -> Worklist:
    titles = {HOSPITAL: "Hospitals'", PAYER: "Payers'", AGREED_RATES: "Validated"}
    largest = result.posted_distributions.sort("prices", "billing_class", descending=[True, False])
    rows = (
        largest.group_by(CODE)
        .agg(
            pl.col("prices").sum(),
            *(pl.col("prices").filter(source=source).sum().alias(source) for source in titles),
            *(pl.col("median").filter(source=source).first().alias(f"{source}_median") for source in titles),
        )
        .sort(CODE)
        .with_row_index("key")
        .collect()
    )
    columns = [
        Column("code", "Code", link=_code_page),
        Column("code_type", "Type"),
        Column("prices", "Prices", ",d"),
    ]
    for source, title in titles.items():
        columns += [Column(source, title, ",d"), Column(f"{source}_median", "Median", MONEY)] * bool(
            rows[source].sum()
        )
    note = "Prices in dollars, as posted. A median is of the commoner billing class, and at most 5% low."
    return Worklist("codes", note, rows.lazy(), columns, EVERY, "-prices", CODE)


def _unmatched(result: Result) -> Worklist:
    rows = result.unmatched.with_row_index("key").collect()
    columns = [
        Column("provider", "Provider"),
        Column("payer", "Payer"),
        Column("plan", "Plan"),
        Column("source", "Posted by"),
        Column("rates", "Rates", ",d", lambda row: _rates_of(row, "provider", "payer", "plan")),
        Column("why", "Why"),
    ]
    note = 'If two names are one payer or one plan, run again with --alias "NAME=OTHER NAME".'
    whys = {"why": rows["why"].unique().sort().to_list()}
    return Worklist(
        "unmatched", note, rows.lazy(), columns, EVERY, "-rates", ["provider", "payer", "plan"], whys
    )
