"""Folders for work in progress, which may hold patients' data."""

import os
import secrets
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from rxlens.errors import InputError

PREFIX = ".rxlens-work-"
LOCK = "in-use"
# Its input ends only when we do. A task on another machine may write for a moment longer.
_JANITOR = """
import os, sys
sys.stdin.read()
import shutil, time
for _ in range(20):
    shutil.rmtree(sys.argv[1], ignore_errors=True)
    if not os.path.exists(sys.argv[1]):
        break
    time.sleep(0.5)
"""


@contextmanager
def scratch_folder(beside: str | os.PathLike[str] | None = None) -> Iterator[Path]:
    """A folder for its owner only. It goes when the block ends, or when this process is killed.

    It is made beside the output where there is one, since the system's folder may be held in memory.
    """
    parent = Path(beside).expanduser().resolve().parent if beside else Path(tempfile.gettempdir())
    folder = parent / f"{PREFIX}{secrets.token_hex(6)}"
    is_within_another = any(name.startswith(PREFIX) for name in parent.parts)
    with nullcontext() if is_within_another else _removed_if_we_die(folder):
        try:
            _make(folder)
            with FileLock(folder / LOCK):
                (rows := folder / "rows").mkdir()
                yield rows
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def _make(folder: Path) -> None:
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        _clear_abandoned(folder.parent)
        folder.mkdir(mode=0o700)
    except OSError as fault:
        raise InputError(f"Cannot write in {folder.parent} ({fault.strerror}).") from None


def _clear_abandoned(parent: Path) -> None:
    """What a power cut left."""
    for other in parent.glob(f"{PREFIX}*/{LOCK}"):
        with suppress(Timeout, OSError), FileLock(other, timeout=0):
            if other.with_name("rows").exists():  # Or else its owner has yet to take the lock.
                shutil.rmtree(other.parent)


@contextmanager
def _removed_if_we_die(folder: Path) -> Iterator[None]:
    """A killed process cannot tidy up, so another one waits to. Signals to our group do not reach it."""
    with subprocess.Popen(
        [sys.executable, "-I", "-S", "-c", _JANITOR, folder],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as janitor:
        try:
            yield
        finally:
            if not folder.exists():
                janitor.kill()
