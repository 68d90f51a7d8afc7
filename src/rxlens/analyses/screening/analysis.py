"""The analysis: count, weigh and flag each bucket, and add up what the passes return."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from rxlens.analyses.screening import passes, rollups
from rxlens.analyses.screening.audit.analysis import audit
from rxlens.analyses.screening.batch import indexes_of
from rxlens.analyses.screening.cells import Cells, Sums
from rxlens.analyses.screening.checking import Checker
from rxlens.analyses.screening.counts import Counts, places
from rxlens.analyses.screening.listed_pairs import ListedPairs, PairList, given_pairs
from rxlens.analyses.screening.medicines import medicines_of
from rxlens.analyses.screening.model import MODEL_FILE, STEPS, Model, Scale
from rxlens.analyses.screening.odds import Scorer
from rxlens.analyses.screening.prescriptions import PROVIDERS
from rxlens.analyses.screening.reasons import RARITY, Reasons
from rxlens.analyses.screening.report import build_report, findings
from rxlens.analyses.screening.risks import Risks
from rxlens.analyses.screening.settings import ScreenSettings
from rxlens.analyses.screening.validation import sampling
from rxlens.analyses.screening.variables import MEDICINE, PUBLISHED, USUAL_CATEGORIES, variables_of
from rxlens.claims import Intake
from rxlens.claims.dataset import Dataset, open_claims
from rxlens.claims.dataset.stored import CODED
from rxlens.claims.drugs.resolving import drugs_table, resolve
from rxlens.claims.schemas import DRUG_PAIRS
from rxlens.engine import Engine, stream_step
from rxlens.errors import InputError
from rxlens.reading import Inputs
from rxlens.reading.schemas import lacking
from rxlens.results import Result
from rxlens.results.record import run_record

ANALYSIS = "screen"


def analyse(inputs: Inputs, settings: ScreenSettings, engine: Engine, work: Path) -> Result:
    stored = Model.open(settings.model) if settings.model else None
    asked, usual = settings.categories, _usual_categories(settings, stored)
    if stored:
        stored.check_use(settings)
        settings = replace(settings, medicine=stored.medicine)
    keep = columns_to_keep(settings)
    dataset = open_claims(inputs, (), replace(settings, keep=keep), engine, work, names_claims=False)
    _check_columns(dataset)
    drugs = resolve(dataset)
    medicines = medicines_of(dataset.products, drugs, as_given=settings.medicine == "given")
    source = passes.Source(medicines, variables_of(dataset, asked, usual), work)

    model, intake = _count(source, dataset, stored, settings, engine)
    pairs = [*(stored.pairs if stored else ()), *given_pairs(dataset.side(DRUG_PAIRS.name))]
    model = replace(model, pairs=list(dict.fromkeys(map(tuple, pairs))))
    coding, scoring, nearly_from = _coding(source, model.counts), None, np.inf
    if not settings.is_paper:
        is_known = all(file["sha256"] in model.sources for file in dataset.claims_files)
        scorer = Scorer(model.counts, own=int(settings.counts_the_files or is_known))
        histograms = stream_step(
            "Scoring", engine, partial(passes.weigh_bucket, coding, scorer), dataset.buckets
        )
        histogram = sum(histograms, stored.histogram if stored else np.zeros(STEPS, np.int64))
        model = replace(model, histogram=histogram) if settings.counts_the_files else model
        scoring = Reasons(scorer), Scale(model.histogram)
        nearly_from = scoring[1].cut_off(settings.budget * sampling.NEARLY_WITHIN_BUDGETS)
    checker = Checker.of(Risks(model.counts), settings, scoring)
    plan = passes.Flagging(
        coding,
        checker,
        checks=[*PUBLISHED, *source.variables.categories, RARITY],
        listed=ListedPairs(PairList(model.pairs), medicines),
        nearly_from=nearly_from,
        settings=settings,
    )
    tables = _flag(plan, dataset, engine)

    audited = audit(dataset, drugs, settings, engine, work)
    tables |= audited.tables | {"drugs": drugs_table(dataset, drugs), "rejected": intake.rejected}
    is_new = coding.codes[MEDICINE] == len(model.counts.vocabularies[MEDICINE])
    record = run_record(ANALYSIS, settings, intake) | {
        "cut_off": checker.cut_off if np.isfinite(checker.cut_off) else None,
        "has_patients": bool(dataset.contents["counts"]["patients"]),
        "new_medicines": int(is_new.sum()) if stored else 0,
        "lacking_categories": sorted(set(model.counts.categories) - set(source.variables.categories)),
        "audit": audited.record,
        "input_summary": intake.summary(),
    }
    record["findings"] = [*findings(tables, record), *audited.findings, *intake.summary()]
    parts = {passes.TABLE: [source.part(bucket) for bucket in dataset.buckets], **audited.parts}
    return replace(Result.of_parts(parts, tables, record, build_report), attachments={MODEL_FILE: model.save})


def columns_to_keep(settings: ScreenSettings) -> tuple[str, ...]:
    """Those that loading would otherwise drop from the claims."""
    usual = _usual_categories(settings, Model.open(settings.model) if settings.model else None)
    return tuple(name for name in (*settings.categories, *usual) if name not in CODED)


def _usual_categories(settings: ScreenSettings, stored: Model | None) -> tuple[str, ...]:
    return tuple(stored.counts.categories) if stored else USUAL_CATEGORIES * (not settings.is_paper)


def _check_columns(dataset: Dataset) -> None:
    columns = dataset.contents["columns"]
    if "prescription_id" not in columns and (
        missing := [[n] for n in ("patient_id", "fill_date") if n not in columns]
    ):
        name = dataset.claims_files[0]["name"]
        raise InputError(
            lacking(name, missing, "Screening needs prescription_id, or else patient_id and fill_date.")
        )


def _count(
    source: passes.Source, dataset: Dataset, stored: Model | None, settings: ScreenSettings, engine: Engine
) -> tuple[Model, Intake]:
    """The model to check against. One that takes in these files has no histogram yet."""
    files = [file for file in dataset.claims_files if file["sha256"]]
    again = [file["name"] for file in files if stored and file["sha256"] in stored.sources]
    if again and settings.update:
        raise InputError(
            f"{again[0]} is in the model already, and would count twice. Leave it or --update out."
        )
    sums, set_aside = Sums(), Counter[str]()
    task = partial(passes.count_bucket, source, settings.counts_the_files)
    for aside, matrices in stream_step("Counting", engine, task, dataset.buckets):
        set_aside += aside
        sums.add(matrices)
    intake = dataset.account_for(set_aside)
    if stored and not settings.update:
        return stored, intake

    names = source.variables.names
    vocabulary = pl.DataFrame({"key": names.str.to_lowercase(), "name": names})
    vocabularies = {MEDICINE: source.medicines.table} | dict.fromkeys(source.variables.categories, vocabulary)
    counts = Counts.joined([*([stored.counts] if stored else []), Counts(vocabularies, sums.totals())])
    sources = [file["sha256"] for file in files]
    model = Model(counts, np.zeros(0, np.int64), source.medicines.spellings, settings.medicine, sources)
    if stored:
        spellings = {**model.spellings, **stored.spellings}
        model = replace(model, spellings=spellings, sources=[*stored.sources, *sources])
    return model, intake


def _coding(source: passes.Source, counts: Counts) -> passes.Coding:
    keys = dict.fromkeys(source.variables.categories, source.variables.names.str.to_lowercase())
    keys[MEDICINE] = source.medicines.table["key"]
    codes = {name: places(own, counts.vocabularies[name]["key"]) for name, own in keys.items()}
    return passes.Coding(source, codes, indexes_of(counts))


def _flag(plan: passes.Flagging, dataset: Dataset, engine: Engine) -> dict[str, pl.DataFrame]:
    """Returns the small tables."""
    sums, size = Sums(), plan.settings.sample_size
    drawn: list[pl.DataFrame] = []
    for tallies, candidates in stream_step(
        "Flagging", engine, partial(passes.flag_bucket, plan), dataset.buckets
    ):
        sums.add(tallies)
        drawn = [sampling.shortlist([*drawn, candidates], size)]
    totals = sums.totals()
    sizes = np.bincount(totals["strata"].row, totals["strata"].prescriptions, len(sampling.STRATA)).astype(
        int
    )
    sample, strata = sampling.draw(drawn[0], sizes, size)
    return _rollups(plan, totals) | {"risks": plan.checker.risks.table(), "sample": sample, "strata": strata}


def _rollups(plan: passes.Flagging, totals: Mapping[str, Cells]) -> dict[str, pl.DataFrame]:
    variables = plan.coding.source.variables
    matrices: Sequence[str] = [*PUBLISHED, *variables.categories, rollups.ANY_MATRIX]
    listed = plan.listed.table.with_row_index("row").cast({"row": pl.Int64})
    listed = listed.join(rollups.counted(totals, "listed"), on="row", how="left", maintain_order="left")
    providers = zip(("prescribers", "pharmacies"), PROVIDERS, strict=True)
    return {
        "summary": rollups.counted(totals, "total").drop("row", "column"),
        "checks": rollups.named(rollups.counted(totals, "check"), "check", pl.Series(plan.checks)).select(
            "check", "flagged", "flagged_patients"
        ),
        "sizes": rollups.counted(totals, "size").drop("column").rename({"row": "medicines"}),
        "thresholds": rollups.thresholds_table(
            totals["risks"], matrices, rollups.thresholds_of(plan.settings.threshold)
        ),
        "listed_pairs": listed.drop("row", "column").fill_null(0),
        "specialties": rollups.specialties_table(totals, variables.names),
        **{
            table: rollups.providers_table(totals, provider, variables.names)
            for table, provider in providers
            if f"{provider} prescriptions" in totals
        },
    }
