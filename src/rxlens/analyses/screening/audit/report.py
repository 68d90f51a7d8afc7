"""The audit in words: lines for the terminal, and sections of the report that show no patient."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import polars as pl

from rxlens.analyses.screening.audit.checks import OF_PATIENTS, ROLES, TITLES
from rxlens.analyses.screening.audit.fences import MEASURES
from rxlens.analyses.screening.audit.opioids import DEFINITIONS
from rxlens.analyses.screening.audit.settings import AuditSettings
from rxlens.results import Listing, Section
from rxlens.results.disclosure import SMALLEST_CELL, WITHHELD, withheld
from rxlens.results.report import shown

MOST_LISTED = 25
NOT_CHECKED = "not checked"
_GAPS = {
    "fills_without_mme": "opioid fills have no MME, for lack of a strength, quantity, date, supply or factor",
    "unnamed_fills": "fills name no known ingredient, so any opioids among them are missed",
    "fills_without_patient": "fills have no patient_id, and are left out of the opioid and billing measures",
    "unmatched_exclusions": "ids in --exclude-patients are those of no patient",
}


def findings(tables: Mapping[str, pl.DataFrame], record: Mapping[str, Any]) -> list[str]:
    """Exact counts, small ones too, so they are not for the report."""
    counts, lines = record["counts"], []
    if checked := [measure for measure in OF_PATIENTS if measure not in record["not_checked"]]:
        flagged = dict(tables["measure_summary"].select("measure", "flagged").iter_rows())
        each = ", ".join(f"{flagged[measure]:,} for {TITLES[measure]}" for measure in checked)
        lines.append(
            f"Of {counts['patients']:,} patients with opioids or early refills, {counts['excluded']:,} are "
            f"excluded and {counts['flagged']:,} are flagged: {each}."
        )
    for role, plural in ROLES.items():
        if (rows := tables.get(f"{role}_billing")) is not None:
            lines.append(_compared(rows, plural))
    return lines + _gaps(record) + _not_checked(record)


def headline(tables: Mapping[str, pl.LazyFrame], audit: Mapping[str, Any]) -> list[str]:
    """Only counts that the report's own table shows."""
    each = [
        f"{counts[0]:,} for {TITLES[measure]}"
        for measure, *counts in (tables["measure_summary"].collect().rows() if audit["counts"] else ())
        if counts[0] and not withheld(counts)[0]
    ]
    return [f"Patients to review: {', '.join(each)}."] * bool(each) + _not_checked(audit)


def sections(tables: Mapping[str, pl.LazyFrame], record: Mapping[str, Any]) -> list[Section]:
    audit, ours = record["audit"], {field.name for field in fields(AuditSettings)}
    settings = AuditSettings.gather(**{name: v for name, v in record["settings"].items() if name in ours})
    found = []
    if any(measure not in audit["not_checked"] for measure in OF_PATIENTS):
        found.append(_patients(tables["measure_summary"].collect(), audit, settings))
    for role in ROLES:
        if f"{role}_billing" not in audit["not_checked"]:
            found.append(_providers(role, tables[f"{role}_billing"].collect(), audit, settings))
    if gaps := _not_checked(audit) + _gaps(audit, counted=False):
        found.append(Section("What the opioid and billing measures could not check", gaps))
    return found


def _gaps(audit: Mapping[str, Any], *, counted: bool = True) -> list[str]:
    """The report gives no count, since it may rest on few patients."""
    gaps = ((audit["counts"].get(name), words) for name, words in _GAPS.items())
    return [f"{f'{count:,}' if counted else 'Some'} {words}." for count, words in gaps if count]


def _not_checked(audit: Mapping[str, Any]) -> list[str]:
    if not audit["counts"]:
        return ["Not checked: the opioid and billing measures, which need patient_id."]
    by_need: dict[str, list[str]] = {}
    for measure, columns in audit["not_checked"].items():
        by_need.setdefault(", ".join(columns), []).append(TITLES[measure])
    return [f"Not checked without {need}: {', '.join(titles)}." for need, titles in by_need.items()]


def _compared(rows: pl.DataFrame, plural: str) -> str:
    checked = int(rows["checked"].sum())
    said = f"{rows['flagged'].sum():,} of {checked:,} {plural} bill far above their peers."
    if checked == len(rows):
        return said
    rest = f"{len(rows) - checked:,} {'more' if checked else plural} have too few patients, fills or peers"
    return f"{said} " * bool(checked) + f"{rest} for their billing to be checked."


def _patients(summary: pl.DataFrame, audit: Mapping[str, Any], settings: AuditSettings) -> Section:
    window = f"within {settings.window_days} days"
    definition = DEFINITIONS[settings.mme_definition][1]
    rules = {
        "high_mme": f"{settings.high_mme:g} MME or more {definition}, with opioids "
        f"on {settings.min_opioid_days} days or more; or that daily dose on {settings.high_mme_days} days",
        "many_providers": f"{settings.many_prescribers} or more prescribers and {settings.many_pharmacies} "
        f"or more pharmacies {window}",
        "with_benzodiazepine": f"Both at hand on {settings.benzodiazepine_days} days or more",
        "many_early_refills": f"{settings.many_early_refills} or more {window}, each before "
        f"{settings.early_refill_share:.0%} of a controlled drug's last supply had passed",
    }
    rows = []
    for measure, *counts in summary.iter_rows():
        # Every row adds up to the same patients, so each must keep its own secrets.
        cells = [WITHHELD if hide else shown(n) for n, hide in zip(counts, withheld(counts), strict=True)]
        if measure in audit["not_checked"]:
            cells = ["–", "–", "all"]
        rows.append([TITLES[measure].capitalize(), rules[measure], *cells])

    excluded = audit["counts"]["excluded"]
    exclusions = (
        "Patients with cancer or sickle cell disease, in hospice or palliative care, or on your list are "
        f"excluded: {WITHHELD if withheld([excluded])[0] else shown(excluded)}."
        if audit["can_exclude"]
        else "Nobody could be excluded for cancer, hospice, palliative care or sickle cell disease. That "
        "takes diagnoses, such a column in a table of patients, or --exclude-patients."
    )
    lead = (
        "Of patients with an opioid, or an early refill of a controlled drug. MME are morphine milligram "
        "equivalents. A flag is a reason to review a patient's care. It shows no misuse, and is no reason "
        "to cut a dose."
    )
    columns = ["Measure", "Flagged at", "Flagged", "Not flagged", "Not checked"]
    return Section(
        "Opioids and early refills", [lead, exclusions], listing=Listing(columns, rows, columns[2:])
    )


def _providers(role: str, rows: pl.DataFrame, audit: Mapping[str, Any], settings: AuditSettings) -> Section:
    excess = pl.max_horizontal(pl.when(f"high_{n}").then(pl.col(n) / pl.col(f"{n}_fence")) for n in MEASURES)
    flagged = rows.filter("flagged").sort(excess, f"{role}_id", descending=[True, False])
    peers = (
        "of the same specialty" if "specialty" in rows and rows["specialty"].count() else "in these claims"
    )
    notes = [
        _compared(rows, ROLES[role]),
        f"The fence is the third quartile of the {ROLES[role]} {peers}, plus {settings.fence_iqrs:g} "
        "interquartile ranges. A provider must pass it even without their largest patient. Serving sicker "
        "patients, or dispensing specialty drugs, can explain a flag.",
    ]
    if not audit["has_rx_numbers"]:
        notes.append("Without rx_number, a repeat of a drug from the same providers counts as a refill.")
    if len(flagged) > MOST_LISTED:
        notes.append(f"These are the {MOST_LISTED} farthest beyond a fence. The table has them all.")
    columns = [role.capitalize(), "Peers", "Patients", "With an opioid flag", "What stands out"]
    listed = [_provider(role, row) for row in flagged.head(MOST_LISTED).iter_rows(named=True)]
    listing = Listing(columns, listed, columns[2:4]) if listed else None
    return Section(f"Billing of {ROLES[role]}", notes, listing=listing)


def _provider(role: str, row: Mapping[str, Any]) -> list[str]:
    patients, flagged = row["patients"], row["flagged_patients"]
    said = [
        f"{measure.shown(row[name]) if row[measure.rests_on] >= SMALLEST_CELL else f'({WITHHELD})'} "
        f"{measure.words}, against a fence of {measure.shown(row[f'{name}_fence'])}"
        for name, measure in MEASURES.items()
        if row[f"high_{name}"]
    ]
    if flagged is None:
        opioids = NOT_CHECKED
    else:
        opioids = WITHHELD if any(withheld([flagged, patients - flagged])) else shown(flagged)
    count = shown(patients) if patients >= SMALLEST_CELL else WITHHELD
    return [row[f"{role}_id"], row["peer_group"], count, opioids, "; ".join(said)]
