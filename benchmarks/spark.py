"""Spark against threads on the same cores, and the driver's memory as the claims grow.

python -m benchmarks.spark [PATIENTS ...]
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import rxlens

PATIENTS = (33_000, 330_000, 1_320_000)
# The prescribers' model is fitted on the driver, and so are the outcomes'. They grow with the prescribers and
# the cohort, which in a simulated plan grow with the claims.
SKIPPED = ["prescribers", "outcomes"]
_DRIVER = """
import re, sys, time
from contextlib import nullcontext
from pathlib import Path
import rxlens
from rxlens.engine.spark import session_at

def peak_gb(pid):
    return int(re.search(r"VmHWM:\\s*(\\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1e6

plan, out, url, *skipped = sys.argv[1:]
start = time.perf_counter()
with session_at(url) if url else nullcontext() as session:
    rxlens.run(plan, out=out, skip=skipped, spark=session)
    java = f", Java {peak_gb(session.sparkContext._gateway.proc.pid):.2f} GB" if url else ""
print(f"{time.perf_counter() - start:.0f} s, Python {peak_gb('self'):.2f} GB{java}")
"""


def main(sizes):
    for patients in sizes:
        with tempfile.TemporaryDirectory() as folder:
            plan = Path(folder, "plan")
            claims = rxlens.simulate(plan, patients=patients, format="parquet", seed=9)["claims.parquet"]
            for url in ("", "local[2]"):
                command = [sys.executable, "-c", _DRIVER, plan, Path(folder, "out"), url, *SKIPPED]
                said = subprocess.check_output(command, stderr=subprocess.DEVNULL, text=True)
                print(f"{claims:>12,} claims, {url or 'threads'}: {said.strip()}", flush=True)


if __name__ == "__main__":
    main(list(map(int, sys.argv[1:])) or PATIENTS)
