"""A whole run's own lists, and each drug's page."""

import polars as pl
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from rxlens.analyses.prescribers.report import NOT_AN_ACCUSATION
from rxlens.api.joined.drug import account_of
from rxlens.api.joined.signals import SIGNALS
from rxlens.results import Result
from rxlens.web.frame import findings_of, render
from rxlens.web.worklist import EVERY, Column, Worklist, filled


class Lists:
    def __init__(self, result: Result) -> None:
        makers = {"prescriber_findings": _prescribers, "drug_totals": _drugs}
        made = (
            make(result.tables[name].with_row_index("key").collect().lazy())
            for name, make in makers.items()
            if name in result.tables
        )
        self.worklists = {worklist.name: worklist for worklist in made}


def drug_page(request: Request) -> Response:
    findings = findings_of(request)
    if (key := request.path_params["key"]) >= len(findings.drugs):
        raise HTTPException(404, "There is no such drug.")
    return render(
        request, "report_page.html", report=account_of(findings, findings.drugs.row(key, named=True))
    )


def _prescribers(rows: pl.LazyFrame) -> Worklist:
    columns = [
        Column("prescriber_id", "Prescriber", link="/prescribers/{key}".format_map),
        Column("name", "Name"),
        Column("specialty", "Specialty"),
        Column("signals", "Signals", "d"),
        *(Column(name, title) for name, title in SIGNALS.items()),
        Column("rank", "Rank", ",d"),
        Column("at_stake", "At stake", ",.0f"),
        Column("flagged_prescriptions", "Flagged prescriptions", ",d"),
        Column("opioid_flagged_patients", "Patients with an opioid flag", ",d"),
        Column("reason", "Why a lead"),
    ]
    rows = rows.with_columns(pl.when("is_lead").then("reason"))
    views = {"Standing out": pl.col("signals") > 0, "In more than one way": pl.col("signals") > 1} | EVERY
    offered = {"specialty": rows.collect()["specialty"].drop_nulls().unique().sort().to_list()}
    note = f"{NOT_AN_ACCUSATION} A dash was not checked."
    searched = ["prescriber_id", "name", "reason"]
    return Worklist("prescribers", note, rows, filled(rows, columns), views, "-signals", searched, offered)


def _drugs(rows: pl.LazyFrame) -> Worklist:
    rows = rows.with_columns(pl.col("patients").replace(0, None))
    columns = filled(
        rows,
        [
            Column("drug", "Drug", link="/drugs/{key}".format_map),
            Column("drug_class", "Class"),
            Column("patients", "Patients", ",d"),
            Column("fills", "Fills", ",d"),
            Column("cost", "Cost", ",.0f"),
        ],
    )
    note = "Open a drug for its use, its rules and its posted rates."
    searched = [column.name for column in columns if not column.form]
    return Worklist("drugs", note, rows, columns, EVERY, f"-{columns[-1].name}", searched)
