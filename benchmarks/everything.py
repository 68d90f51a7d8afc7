"""Each feature through Python, the command line and the browser, at three sizes and in awkward shapes.

python -m benchmarks.everything [tiny|usual|tenfold|start ...] [FEATURE ...]
"""

import os
import shutil
import sys
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

import rxlens
from benchmarks.awkward import write_plan
from benchmarks.claims import ERAS, SORTED, duckdb_job, in_turns
from benchmarks.measuring import run_rxlens, served_page, side_by_side
from benchmarks.screening import TUNED_SQL

# Patients; and hospitals and codes.
SIZES = {"tiny": (100, 2, 20), "usual": (20_000, 30, 300), "tenfold": (200_000, 100, 900)}
MONTHLY = {"period_length": "month"}
# The inputs, the settings, and the pages to open in turn: a list, and one thing in it.
FEATURES = {
    "load": (["plan"], {}, []),
    "prescribers": (["dataset"], MONTHLY, ["", "prescribers/1"]),
    "screen": (["dataset"], {}, ["", "prescriptions/1"]),
    "episodes": (["dataset"], {}, ["", "patients/1"]),
    "adherence": (["dataset"], {}, [""]),
    "outcomes": (["dataset"], {}, [""]),
    "rules": (["dataset"], {}, ["", "variables"]),
    "train": (["dataset", "labels.csv"], {}, [""]),
    "rates": (["prices"], {}, ["", "rates/1"]),
    "run": (["plan", "prices"], {}, ["", "prescribers/0", "patients/1", "drugs/0"]),
}


def prepare(folder, patients, hospitals, codes):
    write_plan(folder / "plan", patients)
    rxlens.simulate(folder / "prices", kind="prices", hospitals=hospitals, codes=codes, seed=77)
    loaded = rxlens.load(folder / "plan", out=folder / "dataset")
    pairs = rxlens.episodes(folder / "dataset").pairs.select(
        "claim_1", "claim_2", combine=pl.col("p_combine") > 0.5
    )
    some = pairs.head(1_000_000).unique(["claim_1", "claim_2"], maintain_order=True).collect()
    some.sample(min(len(some), 1_000), seed=0).write_csv(folder / "labels.csv")
    people = loaded.patients.select("patient_id", "sex", age=2024 - pl.col("birth_date").dt.year())
    loaded.fills.join(people, on="patient_id").select(
        "fill_date",
        "drug",
        "sex",
        "age",
        pl.col("days_supply").cast(pl.Int32),
        prescription_id=pl.struct("patient_id", "prescriber_id", "fill_date").hash(),
        patient="patient_id",
        product="drug",
    ).sink_parquet(folder / "fills.parquet")
    return loaded.record["contents"]["counts"]["fills"]


def peer_of(feature, folder):
    """DuckDB on two threads. But for loading, it is handed clean fills in just the columns that it needs."""
    query = {"load": SORTED, "screen": TUNED_SQL, "episodes": ERAS, "adherence": ERAS}.get(feature)
    source = folder / ("plan/claims.csv" if feature == "load" else "fills.parquet")
    return [duckdb_job(query, 2, source=source, out=folder / "peer.parquet")] if query else []


def command_of(feature, folder):
    names, settings, _ = FEATURES[feature]
    options = [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]
    shutil.rmtree(folder / "out", ignore_errors=True)
    return run_rxlens(feature, *(folder / name for name in names), "--out", folder / "out", *options)


def slowest_page(folder, addresses):
    """The first time that each is opened, until it is drawn."""
    seconds = []
    with served_page("serve", folder, opened=False) as (page, link):
        for address in addresses:
            start = time.perf_counter()
            assert page.goto(link.replace("/?", f"/{address}?")).ok
            page.evaluate("typeof figuresDrawn === 'undefined' || figuresDrawn.then(() => null)")
            seconds.append(time.perf_counter() - start)
    return f"{max(seconds):.1f} s"


def measure(feature, folder, size):
    """At the largest size the start-up is lost in the total, so Python is not timed apart."""
    rounds = 3 if size == "tiny" else 1
    names, settings, addresses = FEATURES[feature]
    call = partial(
        getattr(rxlens, feature), [folder / name for name in names], out=folder / "python", **settings
    )
    in_python = "" if size == "tenfold" else f"{side_by_side(call, rounds=rounds)[0]:.1f} s"
    shutil.rmtree(folder / "python", ignore_errors=True)
    ours, *peers = in_turns(partial(command_of, feature, folder), *peer_of(feature, folder), rounds=rounds)
    usages = [f"{usage.seconds:.1f} s, {usage.peak_gb:.1f} GB" for usage in (ours, *peers)]
    pages = slowest_page(folder / "out", addresses) if addresses else ""
    print(f"| `{feature}` | {in_python} | {usages[0]} | {pages} | {''.join(usages[1:])} |", flush=True)


def start(folder, features):
    """`--help`, and what compiling adds to the first use of each command."""
    print(f"--help: {side_by_side(partial(run_rxlens, '--help'), rounds=9)[0]:.2f} s")
    for feature in features:
        os.environ["NUMBA_CACHE_DIR"] = str(folder / f"compiled-{feature}")
        first, later = (command_of(feature, folder).seconds for _ in range(2))
        print(f"{feature}: {first:.1f} s the first time, and then {later:.1f} s", flush=True)
    del os.environ["NUMBA_CACHE_DIR"]


if __name__ == "__main__":
    chosen = [name for name in FEATURES if name in sys.argv] or list(FEATURES)
    for part in [name for name in sys.argv[1:] if name not in FEATURES] or [*SIZES, "start"]:
        with TemporaryDirectory() as temporary:
            fills = prepare(Path(temporary), *SIZES.get(part, SIZES["tiny"]))
            if part == "start":
                start(Path(temporary), chosen)
                continue
            print(f"{part}, {fills:,} fills\n| Feature | Python | Command | Slowest page | DuckDB |")
            for name in chosen:
                measure(name, Path(temporary), part)
