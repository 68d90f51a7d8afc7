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

    def dumps(self, content: Mapping[str, Any]) -> str:
        stamp = {"format": self.name, "format_version": self.version}
        return json.dumps(stamp | dict(content), indent=2, allow_nan=False) + "\n"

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
