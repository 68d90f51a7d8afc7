"""Goes past each stated limit, under a cap on memory and time. Prints what was said of each, as JSON."""

import gzip
import json
import resource
import sys
import zipfile
from pathlib import Path

import numpy as np
import polars as pl

import rxlens

# Address space, much of which is never touched.
MOST_BYTES, MOST_CPU_SECONDS_EACH = 8 * 2**30, 60
HEADER = "patient_id,fill_date,drug,days_supply\n"
folder = Path(sys.argv[1])


def saved(name, *pieces):
    with gzip.open(folder / name, "wt", 1) if name.endswith(".gz") else (folder / name).open("w") as file:
        file.writelines(pieces)
    return folder / name


def packed(name, member, megabytes):
    with (
        zipfile.ZipFile(folder / name, "w", zipfile.ZIP_DEFLATED) as archive,
        archive.open(member, "w") as file,
    ):
        file.write(HEADER.encode())
        for _ in range(megabytes):
            file.write(b"\n" * 2**20)
    return folder / name


def numbered(prefix, count):
    return prefix + pl.Series(np.arange(count)).cast(pl.String)


def totals(count, **varied):
    usual = {"prescriber_id": numbered("p", count), "drug": "a", "claims": 20, "period": "2020"}
    return pl.DataFrame(usual | varied)


def fills(count, **varied):
    usual = {"patient_id": numbered("p", count), "fill_date": "2024-02-01", "drug": "a", "days_supply": 30}
    return pl.DataFrame(usual | varied)


def measured(patients, variables):
    people = pl.DataFrame({"patient_id": numbered("p", patients), "date": "2024-01-01", "value": "high"})
    return people.join(pl.DataFrame({"variable": numbered("v", variables)}), how="cross")


def load(*inputs):
    rxlens.load(*inputs, out=folder / "out")


CASES = {
    "columns": lambda: load(saved("a.csv", HEADER[:-1], ",x" * 20_000, "\n")),
    "a row's characters": lambda: load(saved("a.csv", HEADER, '1,2024-01-01,"', *["x" * 2**20] * 64)),
    "rows above the header": lambda: load(saved("a.csv", "A title\n" * 200, HEADER, "1,2024-01-01,a,30\n")),
    "a zip file's size": lambda: load(packed("a.zip", "a.csv", 100)),
    "a workbook's size": lambda: load(packed("a.xlsx", "xl/worksheets/sheet1.xml", 100)),
    "bad rows": lambda: load(fills(1_500_000, fill_date="soon")),
    "a number": lambda: load(fills(10, cost=1e12)),
    "dispenses": lambda: load(fills(10, dispenses=10**9, stop_date="2025-01-01")),
    "products": lambda: load(fills(1_000_001, drug=numbered("d", 1_000_001))),
    "drugs": lambda: rxlens.prescribers(totals(50_001, drug=numbered("d", 50_001))),
    "specialties": lambda: rxlens.prescribers(
        totals(2_002, drug=["a", "b"] * 1_001, specialty=[f"s{n // 2}" for n in range(2_002)])
    ),
    "periods": lambda: rxlens.prescribers(
        totals(241, period=[f"{2000 + n // 12}-{n % 12 + 1:02d}" for n in range(241)])
    ),
    "the topic model's size": lambda: rxlens.prescribers(
        totals(40_000, drug=numbered("d", 40_000), period=np.arange(40_000) % 50 + 1970)
    ),
    "variables": lambda: rxlens.rules(fills(1), measured(1, 5_001)),
    "rules": lambda: rxlens.rules(fills(30), measured(30, 60), method="paper"),
    "strata": lambda: rxlens.rules(
        fills(50), measured(50, 1), fills(50).select("patient_id", town="patient_id"), stratify_by="town"
    ),
    "nesting": lambda: rxlens.rates(saved("a.json", '{"in_network": [{"x": ', "[" * 10**7)),
    "one price's size": lambda: rxlens.rates(
        saved("a.json.gz", '{"in_network": [{"name": "', *["x" * 2**20] * 140, '"}]}')
    ),
}

resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))
for name, case in CASES.items():
    used = resource.getrusage(resource.RUSAGE_SELF)
    resource.setrlimit(resource.RLIMIT_CPU, (int(used.ru_utime + used.ru_stime) + MOST_CPU_SECONDS_EACH, -1))
    try:
        case()
        said = None
    except rxlens.InputError as fault:
        said = str(fault)
    print(json.dumps([name, said, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss]), flush=True)
