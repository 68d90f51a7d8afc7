"""Opening a saved result."""

import os
import shutil
from functools import partial

from rxlens.analyses.prescribers.groups import MODEL_FILE
from rxlens.analyses.prescribers.report import build_report
from rxlens.results import Result, result_folder, stored_tables


def open_result(folder: str | os.PathLike[str]) -> Result:
    """The result that was saved in `folder`. Its tables are read only when they are collected."""
    stored = result_folder(folder)
    record = stored.read_manifest()
    tables = stored_tables(stored, record)
    attachments = {MODEL_FILE: partial(shutil.copyfile, stored.path / MODEL_FILE)}
    return Result(tables, record, partial(build_report, tables, record), attachments)
