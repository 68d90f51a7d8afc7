"""Choosing the engine, and handing it Spark DataFrames."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import polars as pl

from rxlens.engine import Engine, Threads
from rxlens.engine.spark import Spark, session_at, write_frame
from rxlens.errors import InputError
from rxlens.reading import Inputs
from rxlens.reading.sources import Frame, flattened
from rxlens.settings import EngineSettings

SparkLike: TypeAlias = Any  # A SparkSession, or a URL.
Chosen = TypeVar("Chosen", bound=EngineSettings)


@contextmanager
def engine_for(
    inputs: Inputs, settings: Chosen, spark: SparkLike | None, work: Path
) -> Iterator[tuple[Engine, list[Any], Chosen]]:
    """Also the inputs as it can read them, and the settings without the URL, which may hold a token."""
    named, chosen = flattened(inputs), replace(settings, spark=None)
    target = spark or settings.spark or next((item.sparkSession for item in named if _is_frame(item)), None)
    if target is None:
        yield Threads(settings.threads), named, chosen
        return
    if not (isinstance(target, str) or _is_of_spark(target, "SparkSession")):
        raise InputError("spark takes a SparkSession or a URL.")
    with session_at(target) if isinstance(target, str) else nullcontext(target) as session:
        engine = Spark.sharing(session, work)
        named = [
            _written(item, n, work) if _is_frame(item) else item for n, item in enumerate(named, start=1)
        ]
        yield engine, named, chosen


def _written(frame: Any, number: int, work: Path) -> Frame:
    name = f"DataFrame {number}"
    if len(set(frame.columns)) < len(frame.columns):
        raise InputError(f"{name} has two columns of one name. Drop one.")
    rows = pl.scan_parquet(write_frame(frame, work / f"frame-{number}"), glob=False)
    return Frame(
        name, rows.rename(dict(zip(rows.collect_schema(), frame.columns, strict=True))), is_scan=True
    )


def _is_frame(item: object) -> bool:
    return _is_of_spark(item, "DataFrame")


def _is_of_spark(item: object, kind: str) -> bool:
    """Told without importing PySpark, which may be absent."""
    return any(
        each.__name__ == kind and each.__module__.startswith("pyspark.sql") for each in type(item).__mro__
    )
