"""`rxlens train`: claims and labels in, a model out."""

from functools import partial
from pathlib import Path

import polars as pl

from rxlens import progress
from rxlens.analyses.episodes.learning import assessment
from rxlens.analyses.episodes.learning.examples import Examples, examples_of, labels_in
from rxlens.analyses.episodes.learning.fitting import FEWEST_LABELS, edited_trees, fit_model, predictors
from rxlens.analyses.episodes.learning.model import KINDS, MODEL_FILE, SQL_FILE
from rxlens.analyses.episodes.learning.report import build_report
from rxlens.analyses.episodes.learning.sampling import sample_of
from rxlens.analyses.episodes.learning.settings import TrainSettings
from rxlens.analyses.episodes.learning.wording import leaves_table
from rxlens.claims.dataset import open_claims
from rxlens.claims.intake import by_cause
from rxlens.engine import Engine
from rxlens.errors import InputError
from rxlens.labels import LabelStore, agreement, is_label_store
from rxlens.reading import Inputs
from rxlens.reading.sources import flattened
from rxlens.results import Result
from rxlens.results.record import run_record
from rxlens.supply.study import NEEDS, study_of

ANALYSIS = "train"


def analyse(inputs: Inputs, settings: TrainSettings, engine: Engine, work: Path) -> Result:
    predictors(settings)  # A slip in them should not have to wait for the reading.
    named = flattened(inputs)
    stores = [LabelStore(item) for item in named if is_label_store(item)]
    dataset = open_claims([item for item in named if not is_label_store(item)], NEEDS, settings, engine, work)
    decisions = pl.concat([*(store.decisions() for store in stores), labels_in(dataset.side("labels"))])
    if not len(decisions):
        raise InputError(
            "There are no labels. Name a label store, or a table with claim_1, claim_2 and combine."
        )
    study, account = study_of(dataset, settings, work)
    sample = sample_of(dataset, study, decisions, 0, settings, engine)
    intake, examples = account.intake(sample.set_aside), examples_of(decisions, sample.pairs)
    by_kind = [examples.of_kind(same) for same in range(len(KINDS))]
    if max(map(len, by_kind)) < FEWEST_LABELS:
        raise InputError(
            f"{_about(examples, len(decisions))}\nA tree needs {FEWEST_LABELS} labelled pairs of its kind."
        )

    edited = (
        {} if settings.ignore_edits else {k: t for store in stores for k, t in edited_trees(store).items()}
    )
    with progress.step("Fitting the trees"):
        model = fit_model(examples, settings, edited)
        curve = assessment.learning_curve(examples, settings)
    leaves = (
        leaves_table(model.trees[kind], pairs, bool(same)).select(pl.lit(kind).alias("kind"), pl.all())
        for same, (kind, pairs) in enumerate(zip(KINDS, by_kind, strict=True))
    )
    tables = {
        "leaves": pl.concat(leaves),
        "learning_curve": curve,
        "reviewers": agreement.reviewers(examples.decisions),
        "agreement": agreement.agreement(examples.decisions, "pair"),
        "rejected": intake.rejected,
    }
    if not settings.skip_comparison:
        tables["comparison"] = assessment.comparison(examples, settings)
        tables["contrasts"] = assessment.contrasts(tables["comparison"])

    latest = curve.drop_nulls("c").unique("kind", keep="last", maintain_order=True)
    findings = [
        f"Trees: {model.description}.",
        *(
            f"On held-out patients, c is {c:.3f} for pairs of {kind}"
            + (", before the edits, which cannot be held out." if kind in edited else ".")
            for kind, _, c in latest.iter_rows()
        ),
        _about(examples, len(decisions)),
    ]
    record = run_record(ANALYSIS, settings, intake) | {
        "about_patients": True,
        "labelled_patients": examples.pairs["patient_id"].n_unique(),
        "findings": findings + intake.summary(),
    }
    lazy = {name: table.lazy() for name, table in tables.items()}
    texts = {MODEL_FILE: model.dumps(), SQL_FILE: model.sql()}
    attachments = {
        name: partial(Path.write_text, data=text, encoding="utf-8") for name, text in texts.items()
    }
    return Result(lazy, record, partial(build_report, lazy, record), attachments)


def _about(examples: Examples, labels: int) -> str:
    left_out = by_cause(examples.left_out)
    return (
        f"{labels:,} labels give {len(examples.pairs):,} labelled pairs."
        + f" Left out: {left_out}." * bool(left_out)
    )
