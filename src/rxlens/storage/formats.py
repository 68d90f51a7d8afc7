"""Every stored file says what it is and in which version."""

import json
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rxlens.errors import InputError


@dataclass(frozen=True)
class Format:
    name: str
    version: int

    def dumps(self, content: Mapping[str, Any], indent: int | None = 2) -> str:
        stamp = {"format": self.name, "format_version": self.version}
        return json.dumps(stamp | dict(content), indent=indent, allow_nan=False, default=str) + "\n"

    def loads(self, text: str | bytes, path: Path) -> dict[str, Any]:
        try:
            content: dict[str, Any] = json.loads(text)
            name, version = content["format"], int(content["format_version"])
        except (ValueError, KeyError, TypeError):
            raise self.damaged(path) from None
        if name != self.name:
            raise self.damaged(path)
        if version > self.version:
            raise InputError(f"{path} was written by a later rxlens. Upgrade rxlens to open it.")
        return content

    def describes(self, path: Path) -> bool:
        """Whether `path` is a file in this format, of any version."""
        try:
            return bool(json.loads(path.read_bytes())["format"] == self.name)
        except (OSError, ValueError, KeyError, TypeError):
            return False

    def damaged(self, path: Path) -> InputError:
        return InputError(f"{path} is not an {self.name}, or it is damaged.")

    def write_arrays(self, path: Path, labels: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> None:
        """NumPy's npz, with the labels as JSON, so that opening it never runs code."""
        encoded = np.frombuffer(self.dumps(labels).encode(), np.uint8)
        np.savez(path, allow_pickle=False, labels=encoded, **arrays)

    def read_arrays(self, path: Path) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        try:
            with path.open("rb") as stream:
                arrays = dict(np.load(stream, allow_pickle=False))
            labels = arrays.pop("labels").tobytes()
        except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile):
            raise self.damaged(path) from None
        return self.loads(labels, path), arrays


# Ends the name of a file that is being written, or whose writer was killed.
UNFINISHED = ".unfinished"

# Folders that may be taken for one another. Each names its format in its manifest.
MANIFEST = "run.json"
RESULT_FORMAT = Format("rxlens result", 1)
DATASET_FORMAT = Format("rxlens dataset", 1)
SIMULATION_FORMAT = Format("rxlens simulation", 1)
