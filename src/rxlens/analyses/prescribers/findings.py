"""The run in a few lines, for the terminal and the head of the report. Counts only, and no names."""

from typing import Any

import polars as pl

from rxlens.analyses.prescribers.documents import Documents
from rxlens.analyses.prescribers.groups import Groups
from rxlens.analyses.prescribers.names import criterion_title
from rxlens.analyses.prescribers.ranking import Ranker
from rxlens.analyses.prescribers.settings import PrescriberSettings
from rxlens.claims import Intake
from rxlens.results.report import counted

RANKINGS = {
    "evidence": "the evidence against peers",
    "joint": "the joint frontier",
    "linear": "the linear frontier",
    "rectangle": "the rectangle",
    "index": "the weighted index",
}
MOST_REASONS = 4
STABLE = 0.75


def findings(
    leads: pl.DataFrame,
    ranker: Ranker,
    groups: Groups,
    documents: Documents,
    intake: Intake,
    settings: PrescriberSettings,
) -> list[str]:
    chosen, unranked = leads.filter("is_lead"), leads["rank"].null_count()
    lines = [
        f"{counted(len(chosen), 'lead')} among {counted(len(leads), 'prescriber')} in "
        f"{counted(len(ranker.periods), 'period')}, ranked by {RANKINGS[settings.ranking]}."
    ]
    if settings.ranking == "evidence" and chosen["criterion"].count():
        kinds = chosen["criterion"].drop_nulls().value_counts()
        commonest = kinds.sort("count", "criterion", descending=[True, False]).head(MOST_REASONS)
        listed = (f"{criterion_title(name).lower()} ({count:,})" for name, count in commonest.iter_rows())
        lines.append(f"Commonest first reasons: {', '.join(listed)}.")
    if chosen["stability"].count():
        stable = (chosen["stability"] >= STABLE).sum()
        lines.append(f"{stable:,} of them remain leads in at least {STABLE:.0%} of the reruns.")
    if unranked:
        causes = leads.filter(pl.col("rank").is_null())["reason"].str.extract(r": ([^(.]*\w)")
        counts = causes.value_counts(name="count").sort("count", "reason", descending=True)
        listed = (f"{count:,} for {cause}" for cause, count in counts.iter_rows())
        lines.append(f"Not assessed: {', '.join(listed)}.")
    return lines + _not_checked(ranker, documents) + _about_model(groups) + intake.summary()


def _not_checked(ranker: Ranker, documents: Documents) -> list[str]:
    needs = {
        "price": "prices (no costs, or too few prescribers share a product)",
        "foreign_drugs": "other specialties' drugs (too few specialties)",
        "change": "change over time (one period)",
    }
    missing = [why for name, why in needs.items() if name not in ranker.criteria]
    lines = [f"Not checked: {', '.join(missing)}."] if missing else []
    if documents.risk_imputed:
        lines.append(f"A risk score was imputed for {counted(documents.risk_imputed, 'prescriber-period')}.")
    return lines


def _about_model(groups: Groups) -> list[str]:
    if groups.fit and not groups.fit.converged:
        return [f"The drug groups were still changing after {len(groups.fit.bounds)} iterations."]
    if not (unseen := groups.unseen):
        return []
    lines = []
    if unseen.words:
        lines.append(
            f"The stored model has not seen {counted(unseen.words, 'drug')} "
            f"({unseen.word_count_share:.1%} of claims); the mix of groups leaves them out."
        )
    if unseen.levels:
        lines.append(f"For {counted(len(unseen.levels), 'new period')} it used its nearest earlier one.")
    for name, count in unseen.covariates.items():
        if count:
            lines.append(
                f"It gave the average effect of {name.replace('_', ' ')} to "
                f"{counted(count, 'prescriber-period')} with a new or missing one."
            )
    return lines


def describe_model(groups: Groups, documents: Documents) -> dict[str, Any]:
    described: dict[str, Any] = {
        "groups": groups.model.topics,
        "drugs": len(groups.model.vocabulary),
        "prevalence_covariates": [term.name for term in groups.model.terms],
        "documents": len(documents),
        "risk_scores_imputed": documents.risk_imputed,
    }
    if fit := groups.fit:
        described |= {
            "fitted_documents": groups.fitted_documents,
            "iterations": len(fit.bounds),
            "converged": fit.converged,
            "bound": fit.bounds[-1],
        }
    return described
