"""Time and memory from a state to a nation: through Python, the command line and the browser."""

from functools import partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

import rxlens
from benchmarks.measuring import run_rxlens, served_page, side_by_side
from benchmarks.planting import REAL_FILE
from benchmarks.simulated import NATIONAL_YEAR, PAPER_SIZE, write_cms_files
from rxlens.claims import Selection, load_totals
from rxlens.engine import Threads
from rxlens.settings import Settings

SIZES = {
    "The paper's size": PAPER_SIZE,
    "Ten times that": PAPER_SIZE | {"prescribers": 10 * PAPER_SIZE["prescribers"]},
    "A national year": NATIONAL_YEAR,
}


def measure(name, files, out, rounds):
    peaks = []
    (seconds,) = side_by_side(
        lambda: peaks.append(run_rxlens("prescribers", files, "--out", out).peak_gb), rounds=rounds
    )
    result = rxlens.open_result(out)
    size = f"{result.record['rows']['read']:,} rows, {result.record['tables']['leads']:,} prescribers"
    pages = " | ".join(f"{seconds:.2f} s" for seconds in page_seconds(out))
    print(f"| {name} | {size} | {seconds:.1f} s | {max(peaks):.1f} GB | {pages} |", flush=True)


def page_seconds(out):
    """From a slider's move, a filter or a click until the page is drawn."""
    with served_page("serve", out) as (page, address):
        other, steps = page.context.new_page(), count(1)

        def after(change):
            change(next(steps))
            page.wait_for_function("() => !loading", polling=5)

        def prescriber():
            other.goto(f"{address}prescribers/{next(steps) * 40}")
            other.evaluate("figuresDrawn.then(() => null)")

        return side_by_side(
            partial(after, lambda n: page.locator("[name='weight.price']").fill(str(n / 10))),
            partial(after, lambda n: page.select_option("[name=specialty]", index=n % 2 and n)),
            prescriber,
        )


def reading(files):
    """DuckDB only parses and adds up; it checks nothing and hashes nothing."""
    (path,) = files.glob("*NPIBN.csv")
    query = f"""
        CREATE OR REPLACE TABLE totals AS
        SELECT Prscrbr_NPI, Prscrbr_Type, Gnrc_Name, Brnd_Name,
               sum(Tot_Clms), sum(Tot_Drug_Cst), sum(Tot_30day_Fills)
        FROM '{path}' GROUP BY ALL ORDER BY 1, 3, 4"""
    load = partial(load_totals, path, Settings(), Selection(), Threads(), files)
    ours, theirs = side_by_side(load, lambda: duckdb.connect().sql(query), rounds=1)
    print(f"Reading the national file: {ours:.0f} s; DuckDB {theirs:.0f} s")


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        rxlens.prescribers(REAL_FILE, out=folder / "out")  # Compiles.
        in_python = partial(rxlens.prescribers, REAL_FILE, out=folder / "out")
        seconds = side_by_side(in_python, partial(run_rxlens, "--help"))
        print("The real file from Python: {:.1f} s. --help: {:.2f} s".format(*seconds))
        print("| Input | Size | Command | Peak memory | Move a weight | Filter | Open a prescriber |")
        measure("Real file", REAL_FILE, folder / "out", rounds=3)
        for name, size in SIZES.items():
            write_cms_files(folder / name, **size)
            measure(name, folder / name, folder / "out", rounds=1)
        reading(folder / "A national year")
