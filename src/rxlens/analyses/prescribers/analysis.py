"""The analysis, step by step."""

from dataclasses import fields
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from rxlens import progress
from rxlens.analyses.prescribers import frontiers, tables
from rxlens.analyses.prescribers.assessment import assess
from rxlens.analyses.prescribers.criteria import gini_criteria, observed_criteria
from rxlens.analyses.prescribers.documents import Cells, Documents, documents_of
from rxlens.analyses.prescribers.evidence import evidence_table
from rxlens.analyses.prescribers.findings import describe_model, findings
from rxlens.analyses.prescribers.groups import MODEL_FILE, find_groups, load_model, save_model
from rxlens.analyses.prescribers.measures import measure
from rxlens.analyses.prescribers.names import is_taken
from rxlens.analyses.prescribers.opioid_filter import keep_opioid_specialties
from rxlens.analyses.prescribers.peers import Panel
from rxlens.analyses.prescribers.prices import Prices, compare_prices
from rxlens.analyses.prescribers.ranking import Ranker
from rxlens.analyses.prescribers.reasons import with_reasons
from rxlens.analyses.prescribers.report import build_report
from rxlens.analyses.prescribers.scoring import criterion_weights
from rxlens.analyses.prescribers.settings import PrescriberSettings
from rxlens.analyses.prescribers.specialties import Specialties
from rxlens.analyses.prescribers.stability import stability
from rxlens.analyses.prescribers.time_weights import period_weights
from rxlens.claims import Intake, Selection, load_totals
from rxlens.engine import Engine
from rxlens.errors import InputError
from rxlens.kernels import Workers
from rxlens.reading import Inputs
from rxlens.results import Result
from rxlens.results.record import run_record

ANALYSIS = "prescribers"


def analyse(inputs: Inputs, settings: PrescriberSettings, engine: Engine, work: Path) -> Result:
    stored = load_model(settings.model) if settings.model else None
    if stored and (settings.search_groups or settings.groups not in (None, stored.topics)):
        raise InputError(f"--model has {stored.topics} groups. Leave out --groups and --search-groups.")
    documents, prices, intake = _prepare(inputs, settings, engine, work)

    with Workers(settings.threads) as workers:
        with progress.step("Describing each specialty"):
            specialties = Specialties.of(documents)
            criteria = observed_criteria(documents, specialties, prices, settings.min_claims)
        # A slip in the settings should not have to wait for the fit.
        period_weights(documents.period.levels, settings)
        criterion_weights([*criteria, "pattern", "cost_pattern"], settings.weight)
        frontiers.check_measures(
            settings, ["gini_pattern", "gini_cost", *(f"{t}_score" for t in documents.types)]
        )

        groups = find_groups(documents, stored, settings, workers)
        with progress.step("Measuring concentration"):
            measures = measure(documents, groups.beta, groups.theta, workers)

        eligible = documents.claims >= settings.min_claims
        with progress.step("Comparing with peers", int(eligible.sum())) as advance:
            panel = Panel(documents, specialties, eligible, np.random.default_rng(settings.seed))
            everyone = np.arange(len(documents))
            criteria |= gini_criteria(
                documents, specialties, panel.rows, everyone, groups.theta, measures.cost_mix
            )
            assessment = assess(documents, everyone[eligible], criteria, panel, workers, advance)

        ranker = Ranker(tables.prescriber_periods(documents, measures, assessment, eligible))
        steadiness = stability(documents, specialties, criteria, groups, ranker, settings, workers)

    with progress.step("Giving reasons"):
        evidence = evidence_table(criteria, assessment)
        leads = ranker.leads(settings).hstack(steadiness)
        leads = tables.ordered_leads(with_reasons(leads, evidence.lazy(), ranker, settings))

    drugs = tables.drugs(documents)
    named: dict[str, pl.DataFrame | pl.LazyFrame] = {
        "leads": leads,
        "evidence": evidence,
        "prescriber_periods": ranker.by_period,
        "prescriber_drugs": tables.prescriber_drugs(documents, assessment.usual_shares, prices.cell_excess),
        "mix": tables.mix(documents, groups, measures),
        "specialty_mix": tables.specialty_mix(documents, measures),
        "groups": tables.group_drugs(documents, groups),
        "group_summary": tables.group_summary(documents, groups, measures, drugs),
        "drugs": drugs,
        "rejected": intake.rejected,
    }
    if groups.search:
        named["group_search"] = tables.group_search(groups)
    lazy = {name: table.lazy() for name, table in named.items()}
    record = run_record(ANALYSIS, settings, intake) | {
        "currency": documents.currency,
        "model": describe_model(groups, documents),
        "input_summary": intake.summary(),
        "findings": findings(leads, ranker, groups, documents, intake, settings),
    }
    attachments = {MODEL_FILE: partial(save_model, groups.model)}
    return Result(lazy, record, partial(build_report, lazy, record), attachments)


def _prepare(
    inputs: Inputs, settings: PrescriberSettings, engine: Engine, work: Path
) -> tuple[Documents, Prices, Intake]:
    """All that needs the rows by product, which take a gigabyte for a nation and go when it ends."""
    selection = Selection(**{field.name: getattr(settings, field.name) for field in fields(Selection)})
    totals, intake = load_totals(inputs, settings, selection, engine, work)
    if taken := list(filter(is_taken, totals.types.columns)):
        raise InputError(f'A drug type cannot be named "{min(taken)}". Choose another name.')
    if settings.opioid_specialties:
        before = len(totals.rows)
        totals = keep_opioid_specialties(totals, settings.opioid_specialties)
        intake = intake.counting(
            set_aside={"outside the specialties with most opioids": before - len(totals.rows)}
        )
    with progress.step("Comparing prices"):
        cells = Cells(totals)
        documents = documents_of(totals, cells)
        return documents, compare_prices(totals, cells, documents), intake
