"""The report: what was flagged and by whom, and the paper's tables. It names no patient."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from rxlens.analyses.screening import rollups
from rxlens.analyses.screening.audit import report as audit
from rxlens.analyses.screening.settings import ScreenSettings
from rxlens.analyses.screening.variables import MEDICINE
from rxlens.results import Figure, Listing, Report, Section
from rxlens.results.disclosure import SMALLEST_CELL, TOO_FEW, WITHHELD, withheld
from rxlens.results.figures import ACCENT, MUTED, bars, line, named_rows
from rxlens.results.report import footer, shown

TITLE = "Screened prescriptions"
CAUTION = "A flag says that a prescription is unusual. It is a reason to look, never an accusation."
MOST_LISTED = 25
PROVIDER_TABLES = {"prescribers": "prescriber_id", "pharmacies": "pharmacy_id"}
CHECK_TITLES = {
    MEDICINE: "medicines together",
    "rarity": "rare medicine",
    rollups.ANY_MATRIX: "any that flags",
}


def check_title(check: str) -> str:
    return CHECK_TITLES.get(check, check.replace("_", " ")).capitalize()


def findings(tables: Mapping[str, pl.DataFrame], record: Mapping[str, Any]) -> list[str]:
    total, settings = tables["summary"].row(0, named=True), ScreenSettings.gather(**record["settings"])
    count, flagged = total["prescriptions"], total["flagged"]
    lines = [
        f"{flagged:,} of {count:,} prescriptions are flagged ({flagged / count:.2%}), {_rule(settings)}."
    ]
    if not settings.is_paper:
        lines.append(f"The published method would flag {total['published_flagged'] / count:.1%}.")
    unchecked = tables["thresholds"].filter(pl.col("not_checked") > 0).unique("matrix", maintain_order=True)
    unchecked = unchecked.filter(pl.col("matrix") != rollups.ANY_MATRIX)
    if each := [f"{row['matrix']} in {row['not_checked']:,}" for row in unchecked.to_dicts()]:
        lines.append(f"Not checked: {', '.join(each)}.")
    if listed := tables["listed_pairs"]["prescriptions"].sum():
        lines.append(f"Listed pairs of drugs occur {listed:,} times.")
    for name in PROVIDER_TABLES:
        if name in tables:
            stands_out = tables[name]["stands_out"]
            lines.append(f"{stands_out.sum():,} of {len(stands_out):,} {name} stand out for their flags.")
    return lines + _about_the_model(record)


def build_report(tables: Mapping[str, pl.LazyFrame], record: Mapping[str, Any]) -> Report:
    settings = ScreenSettings.gather(**record["settings"])
    total = tables["summary"].collect().row(0, named=True)
    if total["patients"] < SMALLEST_CELL:
        return Report(TITLE, [TOO_FEW], [_method(settings, record)], footer(record))
    (flagged,), (share,) = _flags([total])
    lead = f"Flagged: {flagged} of {total['prescriptions']:,} prescriptions ({share}), {_rule(settings)}."
    sections = [
        _overview(tables["checks"].collect(), tables["sizes"].collect(), settings),
        *(_providers(name, tables[name].collect(), record) for name in PROVIDER_TABLES if name in tables),
        *_specialties(tables["specialties"].collect()),
        _listed_pairs(tables["listed_pairs"].collect()),
        *audit.sections(tables, record),
        _thresholds(tables["thresholds"].collect(), total),
        _method(settings, record),
    ]
    summary = [lead, CAUTION, *_about_the_model(record), *record["input_summary"]]
    headline = " ".join([lead, *audit.headline(tables, record["audit"])])
    return Report(TITLE, summary, sections, footer(record), headline, {"Flagged prescriptions": flagged})


def _rule(settings: ScreenSettings) -> str:
    if settings.is_paper:
        return f"for a published risk of {settings.threshold:g} or more"
    budget = f"a budget of {100 * settings.budget:g}%"
    return f"by the stored model's cut-off for {budget}" if settings.model else f"within {budget}"


def _about_the_model(record: Mapping[str, Any]) -> list[str]:
    new, lacking = record["new_medicines"], ", ".join(record["lacking_categories"])
    notes = {
        f"{new:,} medicines are new to the model, and count as rare. --update adds them.": new,
        f"Not checked, as the model has it and these files do not: {lacking}.": lacking,
    }
    return [note for note, applies in notes.items() if applies]


def _hidden(rows: Sequence[Mapping[str, Any]], kind: str) -> list[bool]:
    """Of rows that add up to a known total: which must not show their `kind` of flags."""
    flagged = [row[f"{kind}_patients"] for row in rows]
    rest = [min(row["patients"], row["prescriptions"] - row[kind]) for row in rows]
    every = [row["patients"] for row in rows]
    return [any(each) for each in zip(*map(withheld, (flagged, rest, every)), strict=True)]


def _flags(rows: Sequence[Mapping[str, Any]], kind: str = "flagged") -> tuple[list[str], list[str]]:
    """Counts and shares."""
    marked = list(zip(rows, _hidden(rows, kind), strict=True))
    return (
        [WITHHELD if hide else shown(row[kind]) for row, hide in marked],
        [WITHHELD if hide else f"{row[kind] / max(row['prescriptions'], 1):.2%}" for row, hide in marked],
    )


def _overview(checks: pl.DataFrame, sizes: pl.DataFrame, settings: ScreenSettings) -> Section:
    checks = checks.filter(~pl.Series(withheld(checks["flagged_patients"].to_list()), dtype=pl.Boolean))
    checks = checks.sort("flagged", "check", descending=[True, False])
    titles, rows = list(map(check_title, checks["check"])), sizes.to_dicts()
    methods = {"flagged": ("Flagged", ACCENT), "published_flagged": ("By the published method", MUTED)}
    traces = [
        line(
            sizes["medicines"].to_list(),
            (
                None if hide else row[kind] / row["prescriptions"]
                for row, hide in zip(rows, _hidden(rows, kind), strict=True)
            ),
            name,
            line={"color": colour},
        )
        for kind, (name, colour) in list(methods.items())[: 1 if settings.is_paper else 2]
    ]
    axes = {"yaxis": {"tickformat": ".0%", "rangemode": "tozero"}, "xaxis": {"dtick": 1}}
    across = f"Medicines ({rollups.LARGEST_SIZE} means that or more)"
    figures = [
        Figure(
            "checks",
            "Flags by their first finding",
            [bars(titles, checks["flagged"])],
            "Prescriptions",
            layout={"yaxis": named_rows(titles)},
        ),
        Figure("sizes", "Share flagged, by the number of medicines", traces, across, layout=axes),
    ]
    return Section("What was flagged", ["A missing bar or point is withheld."], figures=figures[not titles :])


def _providers(name: str, table: pl.DataFrame, record: Mapping[str, Any]) -> Section:
    column, unit = PROVIDER_TABLES[name], "patients" if record["has_patients"] else "prescriptions"
    notes = [
        f"{table['stands_out'].sum():,} of {len(table):,} stand out. They have {rollups.LEAST_RATIO:g} times "
        f"the flagged {unit} expected at their peers' rate, or more, at a false discovery rate of "
        f"{rollups.MOST_FALSE_DISCOVERIES:.0%}. So may a practice that is merely unusual."
    ]
    rows = []
    for row in table.filter("stands_out").head(MOST_LISTED).to_dicts():
        is_hidden = any(withheld([row["flagged_patients"], row["patients"] - row["flagged_patients"]]))
        numbers = [
            shown(row["flagged_patients"]),
            shown(row["expected_patients"], ",.1f"),
            shown(row["ratio"], ".1f"),
        ]
        patients = shown(row["patients"]) if row["patients"] >= SMALLEST_CELL else WITHHELD
        rows.append(
            [
                row[column],
                *[row.get("specialty") or ""] * ("specialty" in row),
                patients,
                *([WITHHELD] * 3 if is_hidden else numbers),
            ]
        )
    numeric = [unit.capitalize(), "Flagged", "Expected", "Ratio"]
    columns = [column.removesuffix("_id").capitalize(), *["Specialty"] * ("specialty" in table), *numeric]
    return Section(f"Flags of {name}", notes, listing=Listing(columns, rows, numeric) if rows else None)


def _specialties(table: pl.DataFrame) -> list[Section]:
    if not table["specialty"].count():
        return []
    rows = table.to_dicts()
    counts, shares = _flags(rows)
    listed = [
        [
            row["specialty"] or "Unknown",
            *((WITHHELD,) * 2 if hide else (shown(row["prescriptions"]), f"{row['share']:.1%}")),
            *flags,
        ]
        for row, hide, *flags in zip(rows, withheld(table["patients"].to_list()), counts, shares, strict=True)
    ]
    columns = ["Specialty", "Prescriptions", "Of all", "Flagged", "Of the specialty's"]
    notes = [f"The {2 * MOST_LISTED} largest. The specialties table has them all."] * (
        len(rows) > 2 * MOST_LISTED
    )
    return [Section("Specialties", notes, listing=Listing(columns, listed[: 2 * MOST_LISTED], columns[1:]))]


def _listed_pairs(table: pl.DataFrame) -> Section:
    table = table.sort("prescriptions", descending=True, maintain_order=True)
    rows = []
    for row in table.head(MOST_LISTED).to_dicts():
        count = WITHHELD if withheld([row["patients"]])[0] else shown(row["prescriptions"])
        shares = [_flags([row], kind)[1][0] if row["prescriptions"] else "–" for kind in rollups.KINDS[1:]]
        rows.append(
            [
                row["drug_1"],
                row["drug_2"],
                row["problem"],
                count if row["both_occur"] else "not both in the data",
                *shares,
            ]
        )
    columns = ["Drug", "With", "Problem", "Prescriptions", "Flagged", "By the published method"]
    note = (
        "Pairs that should not be prescribed together. They are marked whatever their score, and take none "
        "of the budget. A common mistake is not unusual, so only a list can find it."
    )
    more = [f"These are the {MOST_LISTED} commonest of {len(table):,}."] * (len(table) > MOST_LISTED)
    return Section("Listed pairs", [note, *more], listing=Listing(columns, rows, columns[3:]))


def _thresholds(table: pl.DataFrame, total: Mapping[str, Any]) -> Section:
    rows = []
    for (matrix,), own in table.group_by("matrix", maintain_order=True):
        cells, last = [], dict[str, Any]()
        for row in own.to_dicts():
            # Thresholds nest, so two that are shown must not differ by the prescriptions of a few.
            is_near = (
                last
                and last["flagged"] > row["flagged"]
                and last["flagged_patients"] - row["flagged_patients"] < SMALLEST_CELL
            )
            cells.append(([WITHHELD], [WITHHELD]) if is_near else _flags([{**total, **row}]))
            last = last if cells[-1][0] == [WITHHELD] else row
        (unchecked,), _ = _flags([{**total, **own.row(0, named=True)}], "not_checked")
        said = (count if count == WITHHELD else f"{count}\n{share}" for (count,), (share,) in cells)
        rows.append([check_title(matrix), *said, unchecked])
    columns = [
        "Matrix",
        *(f"{value:.2f} or more" for value in table["threshold"].unique().sort()),
        "Not checked",
    ]
    note = (
        "Prescriptions by their largest risk in each matrix, and as a share of all. One medicine alone has "
        "no pair, and a risk of 0."
    )
    return Section("The published risks", [note], listing=Listing(columns, rows, columns[1:]))


def _method(settings: ScreenSettings, record: Mapping[str, Any]) -> Section:
    steps = [
        ("Prescriptions", "Fills with one id, or a patient's from one prescriber on one day"),
        ("Counts", "How often each medicine goes with each other one, and with each sex, age and category"),
        ("Risks", "Each count against the largest for its medicine")
        if settings.is_paper
        else ("Score", "The odds of a wrong sex, a wrong age or a stray medicine, judged by other patients"),
        ("Flags", _rule(settings).capitalize()),
    ]
    whom = "patients" if record["has_patients"] else "prescriptions"
    return Section(
        "How prescriptions were screened", [f"Counts that rest on 1 to 10 {whom} are withheld."], steps=steps
    )
