"""The report: `cohort`, `times`, `costs` and `methods`, in that order. `study` says what may be shown."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from rxlens.analyses.outcomes.names import EVERYONE, GROUP
from rxlens.analyses.outcomes.report import cohort, costs, times
from rxlens.analyses.outcomes.report.methods import methods, not_fitted
from rxlens.analyses.outcomes.report.study import Study
from rxlens.results import Report
from rxlens.results.disclosure import TOO_FEW
from rxlens.results.report import footer

CAUTION = (
    "Patients were not assigned at random. What the claims do not show, such as severity, may explain any "
    "difference. Figures that rest on 1 to 10 patients are withheld."
)


def findings(tables: Mapping[str, pl.DataFrame]) -> list[str]:
    groups, (everyone, *_, kept) = tables["groups"].filter(stratum=EVERYONE), tables["attrition"]["patients"]
    lines = [f"{kept:,} of {everyone:,} patients have a key episode. Groups by first drug: {len(groups)}."]
    ratios = tables["cox"].filter(stratum=EVERYONE, outcome="discontinuation", variable=GROUP)
    if len(ratios):
        sooner, later = (ratios["lower"] > 1).sum(), (ratios["upper"] < 1).sum()
        lines.append(
            f"Of {len(ratios)} against the reference, {sooner} stop sooner and {later} later, at 95% "
            "confidence."
        )
    failed = tables["model_notes"].filter(~pl.col("fitted"), pl.col("model") != "crude_cox")
    for why in failed.filter(stratum=EVERYONE, outcome="discontinuation")["note"]:
        lines.append(f"Discontinuation could not be compared. {why}")
    if len(failed):
        lines.append(f"Models not fitted: {len(failed)}. The report and the model_notes table say why.")
    return lines


def build_report(tables: Mapping[str, pl.LazyFrame], record: Mapping[str, Any]) -> Report:
    study = Study(tables, record)
    if not study.shown[EVERYONE]:
        return Report("Outcomes", [TOO_FEW], [], footer(record))
    sections = [
        *cohort.sections(study),
        *times.sections(study),
        *costs.sections(study),
        *not_fitted(study),
        methods(study),
    ]
    lead = "Who starts on which drug, how long they stay on it, and at what cost, by intent to treat."
    summary = [lead, CAUTION, *record["input_summary"]]
    return Report(f"Outcomes of {study.drug_class}", summary, sections, footer(record), _headline(study))


def _headline(study: Study) -> str:
    ratios = study.estimates("cox", stratum=EVERYONE, outcome="discontinuation", variable=GROUP)
    if not len(ratios):
        return f"New users of {study.drug_class} were followed, but their first drugs could not be compared."
    sooner, later = (
        ", ".join(ratios.filter(is_clear)["level"]) for is_clear in (pl.col("lower") > 1, pl.col("upper") < 1)
    )
    found = [
        f"those on {names} stop {when}" for names, when in ((sooner, "sooner"), (later, "later")) if names
    ]
    return (
        f"Among new users of {study.drug_class}, against those who start on {study.reference}, "
        f"{', and '.join(found) or 'no group clearly stops sooner or later'}."
    )
