"""One drug: its use, the rules that lead to it, and the rates posted for it."""

import polars as pl

from rxlens.analyses.overview.figures import AMOUNT_TITLES, over_time
from rxlens.analyses.rates.figures import code_name
from rxlens.analyses.rates.files.sink import CODE
from rxlens.analyses.rules.settings import RuleSettings
from rxlens.analyses.rules.wording import measures, profile_name, question
from rxlens.api.joined.findings import Findings, Row, cut_short, mention
from rxlens.results import Listing, Mention, Report, Section
from rxlens.results.report import footer, shown

MOST_PRESCRIBERS, MOST_RULES = 10, 25
MONEY = ",.2f"


def account_of(findings: Findings, drug: Row) -> Report:
    """`drug` is its row of the findings' drugs."""
    counts = {"Patients": drug["patients"] or None, "Fills": drug["fills"], _amount(findings): drug["cost"]}
    facts = {name: shown(count) for name, count in counts.items() if count is not None}
    sections = [
        _use(findings, drug),
        *_prescribers(findings, drug["drug"]),
        *_rules(findings, drug["drug"]),
        *_rates(findings, drug["drug"]),
    ]
    about = [drug.get("drug_class", "").capitalize()]
    return Report(drug["drug"].capitalize(), about, sections, footer(findings.result.record), facts=facts)


def _amount(findings: Findings) -> str:
    return AMOUNT_TITLES[findings.result.record["amount"] or "cost"]


def _use(findings: Findings, drug: Row) -> Section:
    use = findings.rows("drug_use", drug=drug["drug"]).drop_nulls("period")
    if len(use) < 2:
        return Section("Use", ["Its use over time takes more than one period."], name="use")
    # A period without it is a zero, which a line would otherwise pass over.
    periods = findings.result.drug_use.select("period").unique().sort("period").collect()
    between = periods.filter(pl.col("period").is_between(pl.lit(use["period"][0]), pl.lit(use["period"][-1])))
    titles = {"patients": "Patients"} if drug["patients"] else {"fills": "Fills"}
    if use["cost"].count():
        titles["cost"] = _amount(findings)
    use = between.join(use, on="period", how="left", maintain_order="left").with_columns(
        pl.when(pl.col("fills").is_null()).then(0).otherwise(name).alias(name) for name in titles
    )
    return Section(
        "Use", figures=[over_time(name, title, use, name) for name, title in titles.items()], name="use"
    )


def _prescribers(findings: Findings, drug: str) -> list[Section]:
    if (table := findings.table("prescriber_drugs", "prescribers")) is None:
        return []
    expected = pl.col("expected_claims")
    top = (
        table.filter(pl.col("drug").str.to_lowercase() == drug.lower())
        .group_by("prescriber_id")
        .agg(pl.col("claims").sum(), pl.when(expected.count() > 0).then(expected.sum()))
        .sort("claims", "prescriber_id", descending=[True, False])
        .head(MOST_PRESCRIBERS)
        .join(findings.prescribers.lazy(), on="prescriber_id", maintain_order="left")
        .collect()
    )
    rows = [
        [
            mention("prescriber", row["prescriber_id"]),
            row["specialty"] or "–",
            shown(row["claims"]),
            shown(row["expected_claims"]),
            shown(row["rank"]) + ", a lead" * bool(row["is_lead"]),
        ]
        for row in top.iter_rows(named=True)
    ]
    columns = ["Prescriber", "Specialty", "Claims", "Peers, in those periods", "Rank"]
    return [
        Section("Who prescribes most of it", listing=Listing(columns, rows, columns[2:]), name="prescribers")
    ] * bool(rows)


def _rules(findings: Findings, drug: str) -> list[Section]:
    if not (mined := findings.analyses.get("rules")):
        return []
    settings = RuleSettings.gather(**mined.record["settings"])
    keys = ["stratum", "antecedent"]
    own = (
        mined.rules.with_row_index("key")
        .filter(
            pl.col("consequent").is_in(mined.consequents.filter(drug=drug).collect()["consequent"].implode())
        )
        .join(mined.profiles.select(keys).with_row_index("profile"), on=keys)
        .sort("ec", "patients", "key", descending=[True, True, False], nulls_last=True)
        .collect()
    )
    if not len(own):
        return [Section("Rules", ["No rule leads to its class."], name="rules")]
    listed = [
        (rule, measures(rule, settings, mined.record["has_costs"]))
        for rule in own.head(MOST_RULES).to_dicts()
    ]
    rows = [
        [
            *[rule["stratum"]] * bool(settings.stratify_by),
            Mention(profile_name(rule), "rule", (rule["profile"], rule["key"])),
            rule["consequent"],
            shown(rule["patients"]),
            *cells.values(),
        ]
        for rule, cells in listed
    ]
    numbers = ["Patients", *listed[0][1]]
    columns = [*["Stratum"] * bool(settings.stratify_by), "Profile", "Leads to", *numbers]
    notes = [f"These lead to its class, and their costs are the whole class's. {question(settings)}"]
    return [
        Section(
            "Rules",
            notes + cut_short(len(own), MOST_RULES),
            listing=Listing(columns, rows, numbers),
            name="rules",
        )
    ]


def _rates(findings: Findings, drug: str) -> list[Section]:
    if "rates" not in findings.analyses:
        return []
    rows = [
        [
            Mention(code_name(row), "code", {name: row[name] for name in CODE}),
            row["description"] or "–",
            row["source"],
            shown(row["prices"]),
            *(shown(row[name], MONEY) for name in ("lowest", "median", "highest")),
            shown(row["canonical_median"], MONEY)
            + (f" for {row['billing_unit']}" if row["billing_unit"] else ""),
        ]
        for row in findings.rows("drug_rates", drug=drug).iter_rows(named=True)
    ]
    if not rows:
        return [Section("Posted rates", ["No posted price has its name or one of its NDCs."], name="rates")]
    note = (
        "A posted price may be for any amount, and for another form of the drug than the plan's. Canonical "
        "rates are for one billing unit, where that is known."
    )
    columns = [
        "Code",
        "Described as",
        "Posted by",
        "Prices",
        "Lowest",
        "Median",
        "Highest",
        "Canonical median",
    ]
    return [Section("Posted rates", [note], listing=Listing(columns, rows, columns[3:]), name="rates")]
