"""Timing on a machine whose speed wanders."""

import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from statistics import median
from typing import NamedTuple

from playwright.sync_api import sync_playwright


def side_by_side(*jobs, rounds=5):
    """The median seconds of each job. They take turns, so that all meet the same conditions."""
    seconds = [[] for _ in jobs]
    for _ in range(rounds):
        for job, times in zip(jobs, seconds, strict=True):
            start = time.perf_counter()
            job()
            times.append(time.perf_counter() - start)
    return [median(times) for times in seconds]


class Usage(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_gb: float

    def __str__(self):
        return f"{self.seconds:.1f} s ({self.cpu_seconds:.1f} of CPU), {self.peak_gb:.2f} GB"


# A child starts out with its parent's peak memory as its own, so a small process stands between.
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
print(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak)
"""


def run_process(*command):
    return Usage(
        *map(float, subprocess.check_output([sys.executable, "-c", _MEASURE, *map(str, command)]).split())
    )


def run_rxlens(*arguments):
    return run_process(sys.executable, "-m", "rxlens", *arguments)


@contextmanager
def served_page(*arguments, opened=True):
    """A page of headless Chromium that has opened what the command serves, and the server's address.

    If it is not to be `opened`, the address has its token.
    """
    command = [sys.executable, "-m", "rxlens", *arguments]
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server,
        sync_playwright() as playwright,
    ):
        try:
            link = server.stdout.readline().split()[1]
            page = (
                playwright.chromium.launch(executable_path=shutil.which("chromium")).new_context().new_page()
            )
            if opened:
                page.goto(link)
            yield page, link.partition("?")[0] if opened else link
        finally:
            server.terminate()
