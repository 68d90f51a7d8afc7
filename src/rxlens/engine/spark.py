"""The engine on Apache Spark. It uses only what Spark Connect offers.

Spark deals out the parts' numbers, and brings back their summaries. Rows go through a folder that the
driver and the workers share, so Spark never shuffles, caches or logs one.
"""

import math
import os
import pickle
import shutil
import sys
import time
import traceback
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from statistics import median
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from rxlens import progress
from rxlens.engine.mapping import Part, Summary
from rxlens.errors import InputError
from rxlens.version import VERSION

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

URL_STARTS = ("local", "spark://", "sc://", "k8s://", "yarn")
FIRST_PARTS_FOR_A_CORE, PARTS_FOR_A_CORE = 2, 32  # In a wave.
LEAST_SECONDS_IN_A_BUNDLE = 2  # Starting one of Spark's tasks takes a tenth of a second.
CONNECT_RETRIES = 5  # Some 20 seconds.
PIECE_BYTES = 8 * 2**20  # Spark Connect refuses a message of 128 MB.


@dataclass(frozen=True)
class Spark:
    session: "SparkSession"

    @classmethod
    def sharing(cls, session: "SparkSession", work: Path) -> "Spark":
        """Refuses, before any work, workers that lack this version of rxlens or the folder `work`."""
        version, folder = VERSION, str(work)

        # It must run where rxlens is missing, so it is sent whole and names nothing of ours.
        def probe(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            from importlib import metadata

            installed = [each.version for each in metadata.distributions(name="rxlens")]
            seen = {"installed": [version in installed], "shared": [os.access(folder, os.R_OK | os.W_OK)]}
            list(batches)
            yield pa.record_batch(seen)

        with progress.step("Waiting for Spark's workers"), _failing_plainly():
            cores = session.range(2**16).mapInArrow(probe, "installed boolean, shared boolean").collect()
        if not all(core.installed for core in cores):
            raise InputError(
                f"Spark's workers lack rxlens {VERSION}. Install it there, with the spark extra, in the "
                "Python that PYSPARK_PYTHON names."
            )
        if not all(core.shared for core in cores):
            raise InputError(
                f"Spark's workers cannot write in {work.parents[1]}. Put --out on a disk that they share, "
                "under the same path, and run them as your user."
            )
        return cls(session)

    def map(self, task: Callable[[Part], Summary], parts: Sequence[Part]) -> Iterator[Summary]:
        """In waves, so that the driver holds few summaries. Each wave's times show how to bundle the next."""
        cores = self._cores() if len(parts) > FIRST_PARTS_FOR_A_CORE else 1
        waiting, for_a_core, bundle = list(parts), FIRST_PARTS_FOR_A_CORE, 1
        while waiting:
            wave, waiting = waiting[: cores * for_a_core], waiting[cores * for_a_core :]
            seconds = []
            for summary, taken in self._wave(task, wave, max(len(wave) // bundle, min(cores, len(wave)))):
                seconds.append(taken)
                yield summary
            bundle = min(math.ceil(LEAST_SECONDS_IN_A_BUNDLE / max(median(seconds), 1e-3)), PARTS_FOR_A_CORE)
            for_a_core = PARTS_FOR_A_CORE

    def _wave(
        self, task: Callable[[Part], Summary], parts: Sequence[Part], bundles: int
    ) -> Iterator[tuple[Summary, float]]:
        import polars as pl

        work = partial(_work, pickle.dumps((task, parts, pl.Config.save(if_set=True))))
        with _failing_plainly():
            numbers = self.session.range(0, len(parts), 1, bundles)
            rows = numbers.mapInArrow(work, "part long, piece long, content binary").collect()
        for _, pieces in groupby(sorted(rows, key=itemgetter(0, 1)), itemgetter(0)):
            if isinstance(answer := pickle.loads(b"".join(piece.content for piece in pieces)), Exception):
                raise answer
            yield answer

    def _cores(self) -> int:
        """Workers come and go. Unless told, Spark makes a partition for each core that it has now."""
        with _failing_plainly():
            return self.session.range(2**16).selectExpr("spark_partition_id()").distinct().count()


def _work(packed: bytes, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """On a worker. A fault goes back as a value: Spark would log it, and a library's may quote a cell."""
    # Spark says here how many cores a task has. Polars reads its own variable when it is imported.
    os.environ.setdefault("POLARS_MAX_THREADS", os.environ.get("OMP_NUM_THREADS", "1"))
    import polars as pl

    task, parts, options = pickle.loads(packed)
    for number in (number for batch in batches for number in batch.column(0).to_pylist()):
        try:
            with pl.Config():
                pl.Config.load(options)
                start = time.perf_counter()
                content = pickle.dumps((task(parts[number]), time.perf_counter() - start))
        except (InputError, OSError, MemoryError) as fault:
            content = pickle.dumps(fault)
        except Exception:  # noqa: BLE001
            content = pickle.dumps(RuntimeError(traceback.format_exc()))
        for piece, start in enumerate(range(0, len(content), PIECE_BYTES)):
            row = {"part": [number], "piece": [piece], "content": [content[start : start + PIECE_BYTES]]}
            yield pa.record_batch(row)


def write_frame(frame: Any, folder: Path) -> list[Path]:
    """Have the workers write a DataFrame as Parquet. A timestamp keeps the day that the session shows."""
    names = [f"c{place}" for place in range(len(frame.columns))]  # Spark reads a dot in a name as a path.
    plain = frame.toDF(*names)
    casts = {"timestamp": "timestamp_ntz", "void": "string"}
    columns = [plain[name].cast(casts[kind]) if kind in casts else plain[name] for name, kind in plain.dtypes]
    with progress.step("Writing a DataFrame for the workers"), _failing_plainly("the DataFrame's own query"):
        plain.select(columns).write.parquet(f"file://{folder}")
    return sorted(folder.glob("part-*.parquet"))


@contextmanager
def session_at(url: str) -> Iterator["SparkSession"]:
    """It is stopped at the end, unless the program had it before."""
    if not url.startswith(URL_STARTS):
        raise InputError("--spark takes local[N], spark://HOST:PORT, sc://HOST:PORT, k8s://… or yarn.")
    try:
        with _failing_plainly():
            from pyspark.sql import SparkSession
            from pyspark.sql.connect.client.retries import DefaultPolicy
            from pyspark.sql.connect.session import SparkSession as Connected
    except ImportError:
        raise InputError('--spark needs the spark extra. In a clone, run: pip install ".[spark]"') from None
    is_connect, theirs = url.startswith("sc://"), SparkSession.getActiveSession()
    if not is_connect and not (os.environ.get("JAVA_HOME") or shutil.which("java")):
        raise InputError("--spark needs Java 17 or later, on the PATH or under JAVA_HOME.")
    if theirs and not is_connect:
        if theirs.conf.get("spark.master") != url:
            raise InputError("This program has another Spark session. Pass that one as spark=session.")
        yield theirs
        return
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    options: dict[str, Any] = {
        "spark.ui.enabled": False,
        "spark.ui.showConsoleProgress": False,
        "spark.log.level": "ERROR",
    }
    if url.startswith("local"):
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")  # Or its ports would be open to the network.
    with progress.step("Starting Spark"), _failing_plainly():
        session: Any = (
            Connected.builder.remote(url).create()
            if is_connect
            else SparkSession.builder.master(url).appName("rxlens").config(map=options).getOrCreate()
        )
    if is_connect:
        # It would try an address that does not answer for ten minutes.
        session.client.set_retry_policies([DefaultPolicy(max_retries=CONNECT_RETRIES)])
    try:
        yield session
    finally:
        session.stop()


@contextmanager
def _failing_plainly(suspect: str = "the URL, and that the cluster is up") -> Iterator[None]:
    """Spark's own message may quote a cell, or the token in a URL."""
    from py4j.protocol import Py4JError
    from pyspark.errors import PySparkException

    try:
        with warnings.catch_warnings():
            # It checks pandas' version even where only Arrow is used, as here.
            warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")
            yield
    except (PySparkException, Py4JError) as fault:
        kind = (isinstance(fault, PySparkException) and fault.getCondition()) or type(fault).__name__
        raise InputError(f"Spark failed ({kind}). Check {suspect}. Spark's logs say more.") from None
