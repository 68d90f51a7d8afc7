"""Folders for work in progress, which may hold patients' data."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

PREFIX = ".rxlens-work-"
LOCK = "in-use"


@contextmanager
def scratch_folder(beside: str | os.PathLike[str] | None = None) -> Iterator[Path]:
    """A folder for its owner only, removed at the end or, if the run is killed, by the next run.

    It is made beside the output where there is one, since the system's folder may be held in memory.
    """
    parent = Path(beside).expanduser().resolve().parent if beside else Path(tempfile.gettempdir())
    parent.mkdir(parents=True, exist_ok=True)
    for other in parent.glob(f"{PREFIX}*/{LOCK}"):
        with suppress(Timeout, OSError), FileLock(other, timeout=0):
            if other.with_name("rows").exists():  # Or else its owner has yet to take the lock.
                shutil.rmtree(other.parent)
    with tempfile.TemporaryDirectory(prefix=PREFIX, dir=parent) as name, FileLock(Path(name, LOCK)):
        (rows := Path(name, "rows")).mkdir()
        yield rows
