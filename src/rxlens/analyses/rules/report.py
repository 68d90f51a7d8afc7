"""The report: the costliest profiles of each stratum, their rules, and each variable's costs by bin."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from rxlens.analyses.rules.figures import by_bin
from rxlens.analyses.rules.settings import RuleSettings
from rxlens.analyses.rules.wording import COSTS, amount, measures, method, profile_name, question
from rxlens.results import Listing, Report, Section
from rxlens.results.disclosure import SMALLEST_CELL, TOO_FEW, WITHHELD, releasable_share, withheld
from rxlens.results.report import counted, footer, shown

TITLE = "Profiles and their drug costs"
MOST_PROFILES, MOST_RULES, MOST_VARIABLES, MOST_BINS = 10, 25, 24, 12
IS_LARGE = pl.col("patients") >= SMALLEST_CELL


def build_report(tables: Mapping[str, pl.LazyFrame], record: Mapping[str, Any]) -> Report:
    settings, has_costs = RuleSettings.gather(**record["settings"]), record["has_costs"]
    strata, how = tables["strata"].collect(), Section("Method", method(settings, has_costs))
    strata = strata.with_columns(is_hidden=pl.Series(withheld(strata["patients"].to_list())))
    if not len(named := strata.filter(IS_LARGE)):
        return Report(TITLE, [TOO_FEW], [how], footer(record))
    rules = tables["rules"].filter(IS_LARGE)
    sections = [_strata(named)] * (len(strata) > 1)
    for name in named["stratum"]:
        suffix = f": {settings.stratify_by} {name}" * bool(settings.stratify_by)
        sections += _profiles(
            tables["profiles"].filter(stratum=name), rules.filter(stratum=name), suffix, settings, has_costs
        )
    if has_costs:
        sections.append(_figures(tables, settings))
    sections += _bins(tables["bins"].collect())
    summary = [question(settings), *record["findings"][:2], *record["input_summary"]]
    return Report(TITLE, summary, [*sections, how], footer(record), _headline(rules.collect()))


def _headline(rules: pl.DataFrame) -> str:
    if not len(rules):
        return "No rule was found."
    first = rules.sort("ec", "patients", descending=True, nulls_last=True, maintain_order=True).row(
        0, named=True
    )
    cost = f", at an expected {shown(first['ec'])} for each patient with the profile" * (
        first["ec"] is not None
    )
    return (
        f"{counted(len(rules), 'rule')}. The {'costliest' if cost else 'commonest'}: "
        f"{' and '.join(profile_name(first).splitlines())} goes with {first['consequent']}{cost}."
    )


def _strata(strata: pl.DataFrame) -> Section:
    rows = [
        [
            row["stratum"],
            WITHHELD if row["is_hidden"] else shown(row["patients"]),
            shown(row["published_rules"]),
            shown(row["rules"]),
        ]
        for row in strata.iter_rows(named=True)
    ]
    columns = ["Stratum", "Patients", "Rules at the thresholds", "Rules kept"]
    return Section("Strata", listing=Listing(columns, rows, columns[1:]))


def _profiles(
    profiles: pl.LazyFrame, rules: pl.LazyFrame, suffix: str, settings: RuleSettings, has_costs: bool
) -> list[Section]:
    """A profile is shown if one of its rules may be, so that its cost rests on enough patients."""
    firsts = rules.filter(pl.col("ec").is_not_null() | (not has_costs)).unique(
        "antecedent", keep="first", maintain_order=True
    )
    firsts = firsts.head(MOST_PROFILES).select("antecedent", "consequent")
    top = firsts.join(profiles, on="antecedent", maintain_order="left").collect().to_dicts()
    if not top:
        return [
            Section(f"Profiles{suffix}", [f"No rule is kept that rests on {SMALLEST_CELL} patients or more."])
        ]
    costs = {title: name for name, title in COSTS.items() if any(row[name] is not None for row in top)}
    columns = [
        "Profile",
        "Patients",
        "Rules",
        *costs,
        "Costliest consequent" if has_costs else "Commonest consequent",
    ]
    rows = [
        [
            profile_name(row),
            shown(row["patients"]),
            shown(row["rules"]),
            *(amount(row, name) for name in costs.values()),
            row["consequent"],
        ]
        for row in top
    ]
    order = ("ec" if has_costs else "patients") if settings.is_published else "strength"
    strongest = rules.with_columns(strength=-pl.col("q_value")).sort(
        order, descending=True, nulls_last=True, maintain_order=True
    )
    listed = [
        {
            "Profile": profile_name(row),
            "Consequent": row["consequent"],
            "Patients with the profile": shown(row["antecedent_patients"]),
        }
        | measures(row, settings, has_costs)
        | {"Confidence": releasable_share(row["patients"], row["antecedent_patients"])}
        for row in strongest.head(MOST_RULES).collect().iter_rows(named=True)
    ]
    for row in listed:
        if row["Confidence"] == WITHHELD and has_costs:
            row["ACP"] = WITHHELD  # EC over ACP would give it away.
    which = ("costliest" if has_costs else "commonest") if settings.is_published else "surest"
    return [
        Section(
            f"{'The costliest profiles' if has_costs else 'The profiles with the most rules'}{suffix}",
            listing=Listing(columns, rows, columns[1:-1]),
        ),
        Section(
            f"The {which} rules{suffix}",
            listing=Listing(list(listed[0]), [list(row.values()) for row in listed], list(listed[0])[2:]),
        ),
    ]


def _figures(tables: Mapping[str, pl.LazyFrame], settings: RuleSettings) -> Section:
    levels = tables["levels"].filter(pl.col("paying_patients") >= SMALLEST_CELL).collect()
    variables = (
        levels.group_by("variable")
        .agg(pl.col("patients").sum())
        .sort("patients", "variable", descending=[True, False])
    )
    drawn = variables["variable"].head(MOST_VARIABLES).sort()
    bins = tables["bins"].collect()
    figures = [
        by_bin(f"variable_{n}", levels.filter(variable=name), bins, settings)
        for n, name in enumerate(drawn, start=1)
    ]
    notes = [
        "Bars are 95% intervals. A bin under the support, or with 10 paying patients or fewer, is not drawn."
    ]
    notes += ["`rxlens serve` draws the other variables."] * (len(variables) > MOST_VARIABLES)
    return Section("Costs by the level of each variable", notes, figures=figures)


def _bins(bins: pl.DataFrame) -> Sequence[Section]:
    rows = []
    for part in bins.partition_by("variable"):
        is_text = part["source"][0] == "its values"
        # Where each patient has one measurement, the bins add up to the patients.
        part = part.with_columns(is_hidden=pl.Series(withheld(part["patients"].to_list())))
        # A rare text might identify someone.
        named = part.filter(IS_LARGE) if is_text else part
        cells = [
            f"{name} ({WITHHELD if is_hidden else shown(count)})"
            for name, count, is_hidden in named["bin", "patients", "is_hidden"].rows()
        ]
        cells = cells[:MOST_BINS] + ["others"] * (min(len(named), MOST_BINS) < len(part))
        if len(part.filter(IS_LARGE)):
            rows.append([part["variable"][0], part["unit"][0] or "", "; ".join(cells), part["source"][0]])
    note = "A bin holds its lower limit and not its upper. Patients whose values changed are in several."
    return [
        Section("Bins", [note], listing=Listing(["Variable", "Unit", "Bins (patients)", "Cut-points"], rows))
    ] * bool(rows)
