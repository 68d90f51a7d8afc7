"""Drug groups: the topic model, fitted to these data or taken from an earlier result."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from rxlens import progress, topics
from rxlens.analyses.prescribers.documents import Documents
from rxlens.analyses.prescribers.settings import PrescriberSettings
from rxlens.errors import InputError
from rxlens.kernels import Floats, Integers, Workers, sum_by
from rxlens.storage import Format
from rxlens.topics import Corpus, Factor, TopicModel

MODEL_FILE = "model.npz"
MODEL_FORMAT = Format("rxlens topic model", 1)

USUAL_GROUPS = 30
DOCUMENTS_FOR_A_GROUP = 8
DRUGS_FOR_A_GROUP = 2
SEARCHED_GROUPS = range(5, 61, 5)
# A sample keeps this many documents of each drug and each specialty, however rare.
FEWEST_IN_SAMPLE = 5


@dataclass(frozen=True)
class Groups:
    model: TopicModel
    corpus: Corpus  # The documents' own, with names as the model knows them.
    beta: Floats  # [period, drug, group], in the documents' periods and drugs
    theta: Floats  # [document, group]
    fit: topics.Fit | None = None  # None if the model was stored.
    fitted_documents: int = 0
    search: list[topics.Candidate] = field(default_factory=list)
    unseen: topics.Unseen | None = None


def find_groups(
    documents: Documents, stored: TopicModel | None, settings: PrescriberSettings, workers: Workers
) -> Groups:
    corpus = _case_folded(documents.corpus)
    if stored:
        _, unseen = stored.align(corpus)
        if unseen.word_count_share > 0.5:
            raise InputError(
                f"--model: {unseen.word_count_share:.0%} of the claims are for drugs that the stored "
                "model has never seen. Leave --model out to fit these data."
            )
        return replace(_scored(stored, corpus, workers), unseen=unseen)

    sample = fitting_sample(corpus, settings.fit_documents, settings.seed)
    start = settings.start or ("lda" if settings.method == "paper" else "spectral")
    most = min(len(corpus) // DOCUMENTS_FOR_A_GROUP, len(corpus.vocabulary) // DRUGS_FOR_A_GROUP)
    count, search = settings.groups or max(min(USUAL_GROUPS, most), 2), []
    if count > len(corpus.vocabulary):
        raise InputError(f"--groups {count} is more than the {len(corpus.vocabulary)} drugs in the data.")
    if settings.search_groups:
        sizes = [size for size in SEARCHED_GROUPS if size <= most] or [2]
        with progress.step("Comparing numbers of drug groups", len(sizes)) as advance:
            search = topics.search(sample, sizes, workers, start=start, seed=settings.seed, advance=advance)
        count = settings.groups or max(search, key=lambda tried: tried.held_out_cells).topics

    with progress.step(f"Fitting {count} drug groups") as advance:
        fits = (
            topics.fit(
                sample,
                count,
                workers,
                start="random" if attempt else start,
                seed=(settings.seed, attempt),
                advance=advance,
            )
            for attempt in range(settings.starts)
        )
        best = max(fits, key=lambda fit: fit.bounds[-1])
    scored = _scored(best.model, corpus, workers)
    return replace(scored, fit=best, fitted_documents=len(sample), search=search)


def _scored(model: TopicModel, corpus: Corpus, workers: Workers) -> Groups:
    with progress.step("Finding each prescriber's mix of groups", len(corpus)) as advance:
        return Groups(model, corpus, model.beta_for(corpus), model.theta(corpus, workers, advance))


def _case_folded(corpus: Corpus) -> Corpus:
    """CMS's releases differ in letter case, and a stored model must serve them all."""

    def fold(names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(name.lower() for name in names)

    specialty = corpus.prevalence["specialty"]
    assert isinstance(specialty, Factor)
    prevalence = {**corpus.prevalence, "specialty": Factor(specialty.codes, fold(specialty.levels))}
    return replace(corpus, vocabulary=fold(corpus.vocabulary), prevalence=prevalence)


def fitting_sample(corpus: Corpus, size: int, seed: int | tuple[int, ...]) -> Corpus:
    """About `size` documents at random, and a few more wherever something rare would be missed."""
    if len(corpus) <= size:
        return corpus
    draws = np.random.default_rng(seed).random(len(corpus))
    chosen = draws < size / len(corpus)

    def add_for_rare(owners: Integers, codes: Integers) -> None:
        rare = (sum_by(codes, chosen[owners]) < FEWEST_IN_SAMPLE)[codes]
        owners, codes = owners[rare], codes[rare]
        order = np.lexsort((draws[owners], codes))
        place = np.arange(len(order)) - np.searchsorted(codes[order], codes[order])
        # A long tail would take in every document. Each code's first ones come before any's later ones.
        wanted = np.flatnonzero(place < FEWEST_IN_SAMPLE)
        chosen[owners[order[wanted[np.argsort(place[wanted], stable=True)[:size]]]]] = True

    add_for_rare(corpus.documents, corpus.words)
    for covariate in corpus.prevalence.values():
        if isinstance(covariate, Factor):
            add_for_rare(np.arange(len(corpus)), covariate.codes)
    return corpus.take(np.flatnonzero(chosen))


def save_model(model: TopicModel, path: Path) -> None:
    MODEL_FORMAT.write_arrays(path, *model.to_parts())


def load_model(location: str) -> TopicModel:
    path = Path(location).expanduser()
    if path.is_dir():
        path /= MODEL_FILE
    if not path.is_file():
        raise InputError(f"--model: {path} does not exist. Name the folder of an earlier result.")
    labels, arrays = MODEL_FORMAT.read_arrays(path)
    try:
        return TopicModel.from_parts(labels, arrays)
    except (ValueError, KeyError, TypeError):
        raise MODEL_FORMAT.damaged(path) from None
