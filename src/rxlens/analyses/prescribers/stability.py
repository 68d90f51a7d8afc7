"""How far each lead depends on chance: rank again, from other starts of the model and other peers."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from rxlens import progress, topics
from rxlens.analyses.prescribers import scoring
from rxlens.analyses.prescribers.assessment import assess
from rxlens.analyses.prescribers.criteria import Criterion, gini_criteria
from rxlens.analyses.prescribers.documents import Documents
from rxlens.analyses.prescribers.groups import Groups, fitting_sample
from rxlens.analyses.prescribers.measures import cost_mix
from rxlens.analyses.prescribers.peers import Panel
from rxlens.analyses.prescribers.ranking import Ranker, column
from rxlens.analyses.prescribers.settings import PrescriberSettings
from rxlens.analyses.prescribers.specialties import Specialties
from rxlens.kernels import Flags, Floats, Workers

PEERS_KEPT = 0.8
# A rerun only has to land on another solution, so it stops early, sees fewer documents, and has one β
# for all periods.
TOLERANCE, MOST_ITERATIONS, MOST_FIT_DOCUMENTS = 1e-4, 25, 2_000
# In large data only those who could plausibly become leads are ranked again.
CONTENDERS_PER_LEAD, FEWEST_CONTENDERS = 2, 2_000

STABILITY = pl.Schema({"stability": pl.Float64, "best_rank": pl.Int64, "worst_rank": pl.Int64})


def unmeasured(prescribers: int) -> pl.DataFrame:
    return pl.DataFrame(schema=STABILITY).clear(prescribers)


def stability(
    documents: Documents,
    specialties: Specialties,
    criteria: Mapping[str, Criterion],
    groups: Groups,
    ranker: Ranker,
    settings: PrescriberSettings,
    workers: Workers,
) -> pl.DataFrame:
    """For each prescriber, the share of reruns in which they are a lead, and their range of ranks."""
    strength = ranker.strength(settings)
    usual = scoring.usual_strength(strength, ranker.volume)
    rank, leads = scoring.ranks(strength - usual), scoring.lead_count(strength, settings.top)
    is_contender = rank <= max(CONTENDERS_PER_LEAD * leads, FEWEST_CONTENDERS)
    if settings.ranking != "evidence" or not settings.reruns or not is_contender.any():
        return unmeasured(len(rank))
    eligible = documents.claims >= settings.min_claims
    contenders = np.flatnonzero(eligible & is_contender[documents.prescriber])

    def rerun(number: int) -> tuple[Floats, Flags]:
        seed = (settings.seed, settings.starts + number)
        rng = np.random.default_rng(seed)
        panel = Panel(documents, specialties, eligible & (rng.random(len(documents)) < PEERS_KEPT), rng)
        rows = np.union1d(contenders, panel.rows)
        model = groups.model
        if groups.fit:
            sample = fitting_sample(replace(groups.corpus, content=None), MOST_FIT_DOCUMENTS, seed)
            model = topics.fit(
                sample,
                model.topics,
                workers,
                start="random",
                seed=seed,
                tolerance=TOLERANCE,
                most_iterations=MOST_ITERATIONS,
            ).model
        theta = model.theta(groups.corpus.take(rows), workers)
        costs = cost_mix(documents, rows, model.beta_for(groups.corpus))
        again = {**criteria, **gini_criteria(documents, specialties, panel.rows, rows, theta, costs)}
        findings = assess(documents, contenders, again, panel, workers).findings
        strengths = {name: found.strength for name, found in findings.items()}
        new_rank = scoring.ranks(ranker.strength(settings, strengths) - usual)
        return new_rank, (new_rank <= leads) & ranker.has_finding(settings, strengths)

    outcomes = []
    with progress.step("Checking how stable the leads are", settings.reruns) as advance:
        for number in range(settings.reruns):
            outcomes.append(rerun(number))
            advance(1)
    reranked, are_leads = zip(*outcomes, strict=True)
    found = (
        np.mean(are_leads, axis=0),
        np.fmin.reduce([rank, *reranked]),
        np.fmax.reduce([rank, *reranked]),
    )
    columns = (column(np.where(is_contender, values, np.nan)) for values in found)
    return pl.DataFrame(dict(zip(STABILITY, columns, strict=True))).cast(STABILITY)
