"""All that was found of one prescriber. Their page and their case file both show it."""

import polars as pl

from rxlens.analyses.prescribers.profile import Profile
from rxlens.analyses.screening.report import CAUTION
from rxlens.api.joined.findings import (
    MOST_ROWS_LISTED,
    OPIOID_MEASURES,
    Findings,
    Row,
    cut_short,
    flags_listing,
    mention,
    opioid_verdict,
)
from rxlens.results import Listing, Mention, Report, Section
from rxlens.results.report import counted, footer, shown

# Beside all those who are flagged.
MOST_OTHER_PATIENTS = 10


def profile_as_run(findings: Findings, prescriber_id: str, period: str | None = None) -> Profile | None:
    if not (view := findings.view):
        return None
    everyone = findings.leads
    own = everyone.filter(prescriber_id=prescriber_id)
    return Profile(view, own.row(0, named=True), everyone, view.settings, period) if len(own) else None


def account_of(findings: Findings, who: Row, profile: Profile | None) -> Report:
    """`who` is their row of the findings' prescribers."""
    facts = profile.facts if profile else {}
    if who["flagged_prescriptions"] is not None:
        facts["Flagged prescriptions"] = shown(who["flagged_prescriptions"])
    sections = [
        *([profile.reasons()] if profile else []),
        *_screening(findings, who),
        *_opioid_patients(findings, who["prescriber_id"]),
        *(profile.sections() if profile else []),
    ]
    title = " ".join(filter(None, [who["prescriber_id"], who["name"]]))
    about = ", ".join(filter(None, [who["specialty"], profile.lead["state"] if profile else None]))
    return Report(title, [about], sections, footer(findings.result.record), facts=facts)


def _screening(findings: Findings, who: Row) -> list[Section]:
    if findings.flags is None or who["flagged_prescriptions"] is None:
        return []
    own = findings.rows("prescribers", "screen", prescriber_id=who["prescriber_id"]).row(0, named=True)
    unit = "patient" if findings.analyses["screen"].record["has_patients"] else "prescription"
    flags = findings.flags.filter(prescriber_id=who["prescriber_id"]).sort(-pl.col("score"), "key").collect()
    notes = [
        f"{own['flagged']:,} of their {counted(own['prescriptions'], 'prescription')} are flagged. "
        f"That is {own['flagged_patients']:,} of {counted(own['patients'], unit)}, against "
        f"{shown(own['expected_patients'], ',.1f')} at their peers' rate"
        + (", which stands out." if own["stands_out"] else "."),
        *[f"{len(flags) - own['flagged']:,} more hold a listed pair of drugs."]
        * (len(flags) > own["flagged"]),
        CAUTION,
        *cut_short(len(flags)),
    ]
    if len(flags) > MOST_ROWS_LISTED:
        notes[-1] = Mention(notes[-1], "flags", who["prescriber_id"])
    listing = flags_listing(flags, "patient") if len(flags) else None
    billing = {
        True: f"Far above their peers: {who['billing_reason']}.",
        False: "Their billing is like their peers'.",
        None: "Not checked: that takes patients' ids, and enough patients, fills and peers.",
    }
    return [
        Section("Billing", [billing[who["bills_above_peers"]]], name="billing"),
        Section("Flagged prescriptions", notes, listing=listing, name="flags"),
    ]


def _opioid_patients(findings: Findings, prescriber_id: str) -> list[Section]:
    title = "Their patients' opioid measures"
    seen, measures = findings.table("patient_prescribers"), findings.table("patient_measures", "screen")
    if seen is None or measures is None:
        return []
    theirs = seen.filter(prescriber_id=prescriber_id).select("patient_id", own_fills="opioid_fills").collect()
    is_theirs = pl.col("own_fills") > 0
    rows = (
        measures.join(theirs.lazy(), on="patient_id")
        .filter(pl.col("flagged") | is_theirs)
        .sort(
            ~pl.col("flagged"),
            ~is_theirs,
            -pl.col("mme_per_covered_day"),
            "patient_id",
            nulls_last=True,
        )
        .collect()
    )
    flagged = int(rows["flagged"].sum())
    listed = rows.head(min(flagged + MOST_OTHER_PATIENTS, MOST_ROWS_LISTED))
    notes = [
        f"They wrote opioids for {len(theirs.filter(is_theirs)):,} of {counted(len(theirs), 'patient')}. "
        f"Flagged: {flagged:,}, of whom {len(rows.filter('flagged', is_theirs)):,} had an opioid from them. "
        "A patient's measures count every prescriber's fills. A dash was not checked.",
        *cut_short(len(rows), len(listed)),
    ]
    cells = [
        [
            mention("patient", row["patient_id"]),
            shown(row["own_fills"]),
            *(shown(row[name]) for name in OPIOID_MEASURES),
            opioid_verdict(row),
        ]
        for row in listed.iter_rows(named=True)
    ]
    numbers = ["Opioid fills from them", *OPIOID_MEASURES.values()]
    listing = Listing(["Patient", *numbers, "Finding"], cells, numbers) if cells else None
    return [Section(title, notes, listing=listing, name="opioids")]
