"""Opening a saved result, or a loaded dataset."""

import os
import shutil
from functools import partial
from importlib import import_module
from pathlib import Path

from rxlens.claims.dataset import Dataset, dataset_folder, is_dataset
from rxlens.errors import InputError
from rxlens.results import Result, quality, result_folder, stored_tables
from rxlens.storage.formats import MANIFEST, SIMULATION_FORMAT

REPORTS = {
    name: f"rxlens.analyses.{name}.report"
    for name in ("prescribers", "episodes", "adherence", "outcomes", "rules", "rates")
}
REPORTS |= {
    "run": "rxlens.api.joined.report",
    "train": "rxlens.analyses.episodes.learning.report",
    "screen": "rxlens.analyses.screening.report",
    "validate": "rxlens.analyses.screening.validation.report",
}


def open_result(folder: str | os.PathLike[str]) -> Result:
    """The result that was saved in `folder`. Its tables are read only when they are collected."""
    if SIMULATION_FORMAT.describes(Path(folder).expanduser() / MANIFEST):
        raise InputError(f"{folder} holds simulated input, not a result. Pass it to `rxlens run` first.")
    stored = dataset_folder(folder) if is_dataset(folder) else result_folder(folder)
    record = stored.read_manifest()
    tables = stored_tables(stored, record)
    if record["analysis"] == "load":
        tables, build_report = Dataset.open(folder).tables() | tables, quality.build_report
    else:
        build_report = import_module(REPORTS[record["analysis"]]).build_report
    models = (name for name in record["files"] if name.startswith("model."))
    attachments = {name: partial(shutil.copyfile, stored.path / name) for name in models}
    analyses = {name: open_result(stored.path / name) for name in record.get("analyses", ())}
    report = partial(build_report, tables, record, *[analyses] * bool(analyses))
    return Result(tables, record, report, attachments, analyses=analyses, folder=stored.path)
