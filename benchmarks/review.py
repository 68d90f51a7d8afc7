"""CART beside rpart, and the review app's answer to a key on a large dataset."""

import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory

from benchmarks.claims import fresh, simulate
from benchmarks.measuring import served_page, side_by_side
from benchmarks.tree_data import labelled_table
from rxlens.trees import TreeClassifier

RPART = """
library(rpart); table <- read.csv(commandArgs(TRUE)[1], na.strings = "", stringsAsFactors = TRUE)
control <- rpart.control(minsplit = 100, minbucket = 50, maxdepth = 10, maxsurrogate = 5, cp = 0, xval = 10)
cat(system.time(rpart(factor(y) ~ ., table, control = control))[["elapsed"]])
"""
# From the key until the frame after the next pair is in the page.
PRESS = """key => new Promise(done => {
  const start = performance.now();
  new MutationObserver((_, observer) => {
    observer.disconnect();
    requestAnimationFrame(() => setTimeout(() => done(performance.now() - start)));
  }).observe(document.getElementById("screen"), { childList: true });
  document.dispatchEvent(new KeyboardEvent("keydown", { key }));
})"""


def against_rpart(folder):
    table = labelled_table(11_654, 35, seed=7)
    table.write_csv(folder / "table.csv")
    fit, theirs = partial(TreeClassifier().fit, table.drop("y"), table["y"]), []
    fit()  # Compiles.
    ours, _ = side_by_side(
        fit,
        lambda: theirs.append(float(subprocess.check_output(["Rscript", "-e", RPART, folder / "table.csv"]))),
    )
    print(f"CART {ours:.2f} s; rpart {median(theirs):.2f} s; {median(theirs) / ours:.1f}x")


def next_pair(dataset, folder):
    start = time.perf_counter()
    with served_page("review", dataset, "--labels", folder / "labels.db") as (page, address):
        print(f"Ready in {time.perf_counter() - start:.1f} s")
        page.fill("[name=name]", "benchmark")
        page.fill("[name=password]", "benchmark")
        page.keyboard.press("Enter")
        page.wait_for_selector("#screen")
        times = []
        for number in range(300):
            times.append(page.evaluate(PRESS, "yn"[number % 3 == 0]))
            page.wait_for_timeout(100)
        print(
            f"Next pair: median {median(times):.0f} ms, 95% {quantiles(times, n=20)[-1]:.0f} ms, most "
            f"{max(times):.0f} ms"
        )
        (seconds,) = side_by_side(partial(page.request.post, f"{address}retrain"), rounds=3)
        print(f"Retraining on 300 labels: {seconds:.1f} s")


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        against_rpart(folder)
        if not sys.argv[1:]:
            fresh("load", simulate(folder, 10), folder / "dataset", 2)
        next_pair(sys.argv[1] if sys.argv[1:] else folder / "dataset", folder)
