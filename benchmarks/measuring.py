"""Timing on a machine whose speed wanders."""

import os
import subprocess
import sys
import time
from statistics import median


def side_by_side(*jobs, rounds=5):
    """The median seconds of each job. They take turns, so that all meet the same conditions."""
    seconds = [[] for _ in jobs]
    for _ in range(rounds):
        for job, times in zip(jobs, seconds, strict=True):
            start = time.perf_counter()
            job()
            times.append(time.perf_counter() - start)
    return [median(times) for times in seconds]


def run_rxlens(*arguments):
    """Run the command, and return its peak memory in GB."""
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen([sys.executable, "-m", "rxlens", *map(str, arguments)], **quiet)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
