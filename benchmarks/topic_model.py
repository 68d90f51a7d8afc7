"""The fit against R's stm, on the same training data and one thread each. Needs `Rscript` and stm."""

import os
import subprocess
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from benchmarks.measuring import run_rxlens, side_by_side
from benchmarks.planting import REAL_FILE
from benchmarks.simulated import PAPER_SIZE, write_cms_files
from rxlens import topics
from rxlens.analyses.prescribers.documents import Cells, documents_of
from rxlens.claims import Selection, load_totals
from rxlens.kernels import Workers
from rxlens.settings import Settings
from rxlens.topics.selection import HELD_OUT_DOCUMENTS, held_out_likelihood, hold_out_counts

GROUPS = 30


def corpus_of(files):
    totals, _ = load_totals(files, Settings(), Selection())
    return documents_of(totals, Cells(totals)).corpus


def fit_here(corpus, threads):
    with Workers(threads) as workers:
        fit = topics.fit(corpus, GROUPS, workers)
        return fit.model.beta, fit.model.theta(corpus, workers), len(fit.bounds)


def fit_in_r(corpus, folder):
    cells = {"document": corpus.documents, "word": corpus.words + 1, "count": corpus.counts.astype(int)}
    pl.DataFrame(cells).write_csv(folder / "cells.csv")
    covariates = {
        name: [f"level{code:04d}" for code in values.codes] if isinstance(values, topics.Factor) else values
        for name, values in corpus.prevalence.items()
    }
    varying = (column for column in pl.DataFrame(covariates) if column.n_unique() > 1)
    pl.DataFrame(list(varying)).write_csv(folder / "covariates.csv")
    command = ["Rscript", Path(__file__).with_name("fit_stm.R"), folder, str(GROUPS)]
    subprocess.run(command, check=True, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"})
    seconds, iterations = map(float, (folder / "timing.txt").read_text().split())
    beta = np.fromfile(folder / "beta.bin").reshape(corpus.level_count, -1, GROUPS)
    return beta, np.fromfile(folder / "theta.bin").reshape(-1, GROUPS), iterations, seconds


def compare(name, corpus, splits, folder):
    """Prints the means over the splits, and returns R's mean seconds."""
    rows = []
    for seed in splits:
        rng = np.random.default_rng(seed)
        split = hold_out_counts(corpus, rng.random(len(corpus)) < HELD_OUT_DOCUMENTS, rng)
        *theirs, r_iterations, r_seconds = fit_in_r(split.train, folder)
        *ours, iterations = fit_here(split.train, 1)
        one, two = side_by_side(*(partial(fit_here, split.train, threads) for threads in (1, 2)))
        fits = [held_out_likelihood(*model, split.test) for model in (theirs, ours)]
        rows.append([r_seconds, r_iterations, fits[0], one, iterations, fits[1], two])
        print(f"  {name}, split {seed}:", np.round(rows[-1], 3).tolist(), flush=True)
    r_seconds, r_iterations, r_fit, one, iterations, fit, two = np.mean(rows, axis=0)
    print(
        f"| {name} | {r_seconds:.1f} s, {r_iterations:.0f} iterations | {r_fit:.3f} "
        f"| {one:.2f} s, {iterations:.0f} iterations | {fit:.3f} "
        f"| {r_seconds / one:.0f}× | {one / two:.2f}× |"
    )
    return r_seconds


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        write_cms_files(folder / "paper", **PAPER_SIZE)
        print("| Corpus | R | Held-out | rxlens | Held-out | Speed | Two threads |")
        compare("Real file", corpus_of(REAL_FILE), range(100, 104), folder)
        r_seconds = compare("The paper's size", corpus_of(folder / "paper"), range(100, 102), folder)
        arguments = (
            "prescribers",
            folder / "paper",
            "--out",
            folder / "out",
            "--method",
            "paper",
            "--threads",
            1,
        )
        (whole,) = side_by_side(partial(run_rxlens, *arguments), rounds=3)
        print(f"The whole --method paper command: {whole:.1f} s, {r_seconds / whole:.0f}× R's fit")
