"""Loading claims once, for many analyses."""

from pathlib import Path
from typing import Any

from rxlens.api.engines import SparkLike, engine_for
from rxlens.api.opening import open_result
from rxlens.api.running import PathLike, documented, refuse_inputs_within
from rxlens.claims.dataset import build_dataset, dataset_folder
from rxlens.reading import Inputs
from rxlens.results import Result, quality
from rxlens.results.exports import export_tables
from rxlens.results.record import run_record
from rxlens.results.result import REPORT_FILE
from rxlens.settings import EngineSettings
from rxlens.storage import scratch_folder, writing


@documented(EngineSettings)
def load(
    *inputs: Inputs,
    out: PathLike,
    config: PathLike | None = None,
    spark: SparkLike | None = None,
    **settings: Any,
) -> Result:
    """Read, check and net claims once. The folder `out` is then accepted wherever files are."""
    asked = EngineSettings.gather(config, **settings)
    refuse_inputs_within(out, inputs)

    def write(folder: Path) -> dict[str, Any]:
        with (
            scratch_folder(beside=out) as work,
            engine_for(inputs, asked, spark, work) as (engine, named, chosen),
        ):
            dataset = build_dataset(named, chosen, engine, folder)
        tables, described = quality.describe(dataset)
        for name, table in tables.items():
            table.write_parquet(folder / f"{name}.parquet")
        record = run_record("load", chosen, dataset.intake) | dataset.record | described
        lazy = {name: table.lazy() for name, table in tables.items()}
        (folder / REPORT_FILE).write_text(quality.build_report(lazy, record).html(), encoding="utf-8")
        if chosen.export:
            export_tables(dataset.tables() | lazy, folder, chosen.export)
        return record | {"tables": {name: len(table) for name, table in tables.items()}}

    with writing(out):
        dataset_folder(out).replace(write, shareable=[REPORT_FILE])
    return open_result(out)
