"""A folder that is replaced whole or not at all, and never at the cost of someone else's file."""

import json
import os
import shutil
from collections.abc import Callable, Container, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from rxlens.errors import InputError
from rxlens.storage.formats import UNFINISHED, Format
from rxlens.storage.hashes import sha256
from rxlens.storage.scratch import scratch_folder

# File browsers drop these into any folder that they show. They move along to the new one.
BROWSER_FILES = (".DS_Store", "Thumbs.db", "desktop.ini")


def _files(folder: Path) -> dict[str, Path]:
    """All but the subfolders themselves, by their names within `folder`."""
    found = (path for path in sorted(folder.rglob("*")) if path.is_symlink() or not path.is_dir())
    return {path.relative_to(folder).as_posix(): path for path in found}


def _listed(manifest: Path) -> dict[str, str]:
    """The files of any manifest of ours, with their hashes."""
    try:
        return dict(json.loads(manifest.read_bytes())["files"])
    except (OSError, ValueError, KeyError, TypeError):
        return {}


class OwnedFolder:
    """A folder with a manifest that lists the hash of every file that we wrote there."""

    def __init__(self, path: str | os.PathLike[str], manifest: str, format_: Format) -> None:
        self._shown = Path(path).expanduser()
        self.path = self._shown.resolve()
        self._manifest, self._format = manifest, format_
        # Beside the folder, so that a rename can swap the two.
        self._old = self.path.parent / f".{self.path.name}.rxlens.old"
        self._lock_file = self.path.parent / f".{self.path.name}.rxlens.lock"

    def read_manifest(self) -> dict[str, Any]:
        if self._old.exists():
            with self._lock():
                self._recover()
        path = self._shown / self._manifest
        if not path.is_file():
            raise InputError(f"{self._shown} holds no {self._format.name}: {path.name} is missing.")
        return self._format.loads(path.read_bytes(), path)

    def check_writable(self) -> None:
        """Refuse, before any work is done, a folder that `replace` would refuse."""
        if self.path == Path.cwd():
            raise InputError("The result replaces its whole folder. Name a new one inside this.")
        if f"{self.path.name}/{self._manifest}" in _listed(self.path.parent / self._manifest):
            raise InputError(
                f"{self._shown} is part of a whole run, which must stay as one. Name another folder."
            )
        nearest = next(parent for parent in self.path.parents if parent.exists())
        if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
            raise InputError(f"Cannot write {self._shown}: {nearest} is not a folder of yours.")
        if self.path.exists():
            with self._lock():  # Another run may be in the middle of a swap.
                self._check_owned()

    def replace(
        self, write: Callable[[Path], Mapping[str, Any]], *, shareable: Container[str] | None = None
    ) -> None:
        """`write` fills a staging folder and returns the manifest's content.

        With `shareable`, all files but those and the manifest are for their owner only.
        """
        self.check_writable()
        with scratch_folder(beside=self.path) as work:
            self._stage(work / "new", write, shareable)
            with self._lock():
                try:
                    self._recover()
                    self._check_owned()
                    self._swap(work)
                finally:
                    self._recover()

    @contextmanager
    def _lock(self) -> Iterator[None]:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self._lock_file):
            try:
                yield
            finally:
                # Whoever is waiting notices that the file has gone, and makes a new one.
                with suppress(OSError):
                    self._lock_file.unlink()

    def _check_owned(self) -> None:
        if not self.path.exists():
            return
        if not self.path.is_dir():
            raise InputError(f"{self._shown} is a file. Name a folder for the result.")
        ours: dict[str, str] = {}
        with suppress(InputError, OSError, KeyError):
            manifest = self.path / self._manifest
            listed = self._format.loads(manifest.read_bytes(), manifest)["files"]
            ours = listed | {self._manifest: sha256(manifest)}
        others = sorted(
            name
            for name, entry in _files(self.path).items()
            if entry.name not in BROWSER_FILES
            and not (name in ours and entry.is_file() and sha256(entry) == ours[name])
        )
        if others:
            more = f" and {len(others) - 3:,} more" if len(others) > 3 else ""
            raise InputError(
                f"{self._shown} holds files that rxlens did not write as an {self._format.name}, "
                "or that were changed since: "
                f"{', '.join(others[:3])}{more}. Move them, or name another folder."
            )

    def _stage(
        self, new: Path, write: Callable[[Path], Mapping[str, Any]], shareable: Container[str] | None
    ) -> None:
        new.mkdir()
        content = dict(write(new))
        for path in new.glob(f"*{UNFINISHED}"):
            path.unlink()
        written = _files(new)
        # A folder of ours within this one has hashed and guarded its own files.
        done = {
            f"{inner.parent.name}/{name}": digest
            for inner in new.glob(f"*/{self._manifest}")
            for name, digest in (_listed(inner) | {inner.name: sha256(inner)}).items()
        }
        content["files"] = {name: done.get(name) or sha256(path) for name, path in written.items()}
        for name, path in written.items():
            if shareable is not None and name not in shareable and name not in done:
                path.chmod(0o600)
        (new / self._manifest).write_text(self._format.dumps(content), encoding="utf-8")
        for path in _files(new).values():
            with path.open("rb+") as stream:
                os.fsync(stream.fileno())

    def _swap(self, work: Path) -> None:
        new = work / "new"
        if self.path.exists():
            shutil.copymode(self.path, new)
            for name in BROWSER_FILES:
                with suppress(FileNotFoundError):
                    shutil.copy2(self.path / name, new / name)
            self.path.rename(self._old)
        new.rename(self.path)
        if self._old.exists():
            self._old.rename(work / "old")

    def _recover(self) -> None:
        """Undo a swap that stopped halfway, and clear what is left of any earlier run."""
        if self._old.exists() and not self.path.exists():
            self._old.rename(self.path)
        shutil.rmtree(self._old, ignore_errors=True)
