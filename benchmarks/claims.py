"""Loading, episodes and adherence beside DuckDB and AdhereR, in CPU seconds of whole commands.

Pass a number of millions of claims to change the usual size, or `scale` for time and memory by size.
"""

import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import rxlens
from benchmarks.measuring import run_process, run_rxlens, served_page, side_by_side

CLAIMS_A_PATIENT = 30
ADHERER_CLAIMS = 50_000

# Plain drug eras: no carrying, doses, classes or checks, in one sort and one aggregation.
ERAS = """
COPY (
  WITH marked AS (
    SELECT patient, product, fill_date, fill_date + days_supply AS stop,
           max(fill_date + days_supply) OVER (
             PARTITION BY patient, product ORDER BY fill_date ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
           ) AS reach
    FROM '{source}'
  ), numbered AS (
    SELECT *, sum((reach IS NULL OR fill_date > reach + 30)::INT) OVER (
             PARTITION BY patient, product ORDER BY fill_date ROWS UNBOUNDED PRECEDING
           ) AS era
    FROM marked
  )
  SELECT patient, product, era, min(fill_date) AS start_date, max(stop) - 1 AS end_date, count(*) AS fills
  FROM numbered GROUP BY ALL
) TO '{out}'"""
SORTED = "COPY (FROM '{source}' ORDER BY patient_id, fill_date) TO '{out}'"


def duckdb_job(query, threads, **paths):
    script = (
        "import duckdb, sys; c = duckdb.connect(); c.sql(f'SET threads = {sys.argv[1]}'); c.sql(sys.argv[2])"
    )
    return partial(run_process, sys.executable, "-c", script, threads, query.format(**paths))


def in_turns(*jobs, rounds=3):
    """The median usage of each job."""
    usages = [[] for _ in jobs]
    for _ in range(rounds):
        for job, own in zip(jobs, usages, strict=True):
            own.append(job())
    return [own[0]._make(map(median, zip(*own, strict=True))) for own in usages]


def simulate(folder, millions):
    run_rxlens("simulate", "--out", folder / "plan", "--patients", round(millions * 1e6 / CLAIMS_A_PATIENT))
    return folder / "plan"


def against_peers(folder, millions):
    plan, dataset, out = simulate(folder, millions), folder / "dataset", folder / "peer.parquet"
    for threads in (1, 2):
        ours, theirs = in_turns(
            partial(fresh, "load", plan / "claims.csv", dataset, threads),
            duckdb_job(SORTED, threads, source=plan / "claims.csv", out=out),
        )
        print(
            f"Load on {threads} threads: {ours}; DuckDB {theirs}; {theirs.seconds / ours.seconds:.2f}x",
            flush=True,
        )

    fresh("load", plan, dataset, 2)
    fills = rxlens.open_result(dataset).fills
    texts = fills.select(
        "fill_date", pl.col("days_supply").cast(pl.Int32), patient="patient_id", product="drug"
    )
    texts.sink_parquet(folder / "texts.parquet")
    texts.with_columns(pl.col("patient", "product").rank("dense")).sink_parquet(folder / "codes.parquet")
    count = fills.select(pl.len()).collect().item()
    *ours, on_texts, on_codes = in_turns(
        partial(fresh, "episodes", dataset, folder / "episodes", 1),
        partial(fresh, "episodes", dataset, folder / "episodes", 1, "--all-features"),
        partial(fresh, "episodes", dataset, folder / "episodes", 1, "--rule", "fixed:7"),
        partial(fresh, "adherence", dataset, folder / "adherence", 1),
        *(duckdb_job(ERAS, 1, source=folder / f"{keys}.parquet", out=out) for keys in ("texts", "codes")),
    )
    adherer = adherer_speed(folder)
    print(f"{count:,} fills. AdhereR: {adherer:,.0f} a CPU second")
    names = "Episodes", "With all features", "By fixed:7", "Adherence", "SQL on text", "SQL on codes"
    for name, usage in zip(names, [*ours, on_texts, on_codes], strict=True):
        speed = count / usage.cpu_seconds
        ratios = (f"{peer.cpu_seconds / usage.cpu_seconds:.2f}x" for peer in (on_texts, on_codes))
        print(f"| {name} | {usage} | {speed:,.0f} | {speed / adherer:.0f}x | {' | '.join(ratios)} |")


def fresh(command, source, out, threads, *options):
    shutil.rmtree(out, ignore_errors=True)
    return run_rxlens(command, source, "--out", out, "--threads", threads, *options)


def adherer_speed(folder):
    fills = rxlens.open_result(folder / "episodes").fills.head(ADHERER_CLAIMS).collect()
    history = pl.struct("patient_id", "drug_class").rank("dense")
    fills.with_columns(pl.col("daily_dose").fill_null(1), history=history).write_csv(folder / "adherer.csv")
    script = Path(__file__).with_name("episodes_adherer.R")
    return len(fills) / float(subprocess.check_output(["Rscript", script, folder / "adherer.csv"]))


def by_size(folder):
    print("| Claims | Load | Episodes | Adherence | Patient list | Timeline |")
    for millions in (0.1, 1, 10, 100):
        plan = simulate(folder, millions)
        usages = [fresh("load", plan, folder / "dataset", 2)]
        rows = rxlens.open_result(folder / "dataset").record["inputs"][0]["rows_read"]
        shutil.rmtree(plan)
        usages += [
            fresh(command, folder / "dataset", folder / command, 2) for command in ("episodes", "adherence")
        ]
        cells = [f"{u.seconds:.1f} s, {u.peak_gb:.1f} GB" for u in usages] + page_times(folder / "episodes")
        print(f"| {rows:,} | {' | '.join(cells)} |", flush=True)


def page_times(result):
    with served_page("serve", result) as (page, address):
        keys = iter(range(0, 10_000, 97))

        def timeline():
            page.goto(f"{address}patients/{next(keys)}")
            page.evaluate("figuresDrawn.then(() => null)")

        return [f"{s:.1f} s" for s in side_by_side(partial(page.goto, f"{address}?order=fills"), timeline)]


def one_heavy_patient(folder):
    rng = np.random.default_rng(0)
    for years in (10, 1):
        rows = {
            "patient_id": ["1"] * 10_000,
            "fill_date": pl.Series(19_000 + rng.integers(365 * years, size=10_000)).cast(pl.Date),
            "drug": rng.choice(["sertraline 50 mg", "sertraline 100 mg", "trazodone 50 mg"], 10_000),
            "days_supply": rng.choice([30, 90], 10_000),
        }
        pl.DataFrame(rows).with_columns(quantity="days_supply").write_csv(folder / "heavy.csv")
        print(
            f"10,000 fills in {years} years: {fresh('episodes', folder / 'heavy.csv', folder / 'heavy', 2)}"
        )


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        small = simulate(folder, 0.1)
        for analysis in (rxlens.episodes, rxlens.adherence):
            analysis(small)  # Compiles.
            (seconds,) = side_by_side(partial(analysis, small, out=folder / analysis.__name__))
            print(f"{analysis.__name__} from Python, 100,000 claims in CSV: {seconds:.2f} s")
        if sys.argv[1:] == ["scale"]:
            one_heavy_patient(folder)
            by_size(folder)
        else:
            against_peers(folder, float(sys.argv[1]) if sys.argv[1:] else 10)
