"""From what the user named (files, folders, globs, data frames) to things that hold one table."""

import glob
import os
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import GeneratorType
from typing import IO, Any, TypeAlias

import polars as pl
from isal import igzip

from rxlens.errors import InputError
from rxlens.reading.limits import unpacked_limit

# A path, a Polars, pandas or Arrow table, or a list of them.
Inputs: TypeAlias = Any

TEXT_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".psv", ".dat", ".gz")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET_SUFFIXES = (".parquet", ".pq")
SAS_SUFFIXES = (".sas7bdat", ".xpt")
TABLE_SUFFIXES = TEXT_SUFFIXES + WORKBOOK_SUFFIXES + PARQUET_SUFFIXES + SAS_SUFFIXES
# Folders and archives come with notes. Any other file that cannot be read is a table gone wrong.
NOTE = re.compile(r"read.?me|licen[cs]e|notes?\b|methodolog|dictionary|disclaimer", re.IGNORECASE)


@dataclass(frozen=True)
class File:
    """A file on disk, or a member of a zip file."""

    name: str
    path: Path
    open: Callable[[], Any]  # A context manager that gives the unpacked bytes.
    suffix: str
    size: int | None  # Unpacked, if known.
    may_be_a_note: bool


@dataclass(frozen=True)
class Frame:
    name: str
    rows: pl.LazyFrame
    is_scan: bool = False  # Of Parquet files, so that other processes can read it.
    path: None = None


def find_sources(inputs: Inputs, suffixes: tuple[str, ...] = TABLE_SUFFIXES) -> list[File | Frame]:
    """A file that is named twice, say once by a glob, is read once.

    `suffixes` choose within folders and archives.
    """
    paths: dict[Path, tuple[Path, bool]] = {}
    frames: list[Frame] = []
    files: list[File] = []
    for item in flattened(inputs):
        if isinstance(item, str | os.PathLike):
            for path, in_folder in _expand(Path(item).expanduser(), suffixes):
                paths.setdefault(path.resolve(), (path, in_folder))
        elif isinstance(item, File):
            files.append(item)
        elif isinstance(item, Frame):
            frames.append(item)
        else:
            frames.append(Frame(f"table {len(frames) + 1}", _lazy(item)))
    if not (paths or files or frames):
        raise InputError("Name at least one file.")
    names = [path.name for path, _ in paths.values()]
    for path, in_folder in paths.values():
        name = path.name if names.count(path.name) == 1 else str(path)
        files += _files(name, path.absolute(), in_folder, suffixes)  # A worker has another current folder.
    return [*sorted(files, key=lambda file: file.name), *frames]


def flattened(inputs: Inputs) -> list[Any]:
    if isinstance(inputs, list | tuple | set | GeneratorType | map):
        return [item for nested in inputs for item in flattened(nested)]
    return [inputs]


def _expand(path: Path, suffixes: tuple[str, ...]) -> list[tuple[Path, bool]]:
    if path.is_file():
        return [(path, False)]
    if path.is_dir():
        found = [entry for entry in path.iterdir() if _is_table(entry.name, *suffixes, ".zip")]
        if not (found := [entry for entry in found if entry.is_file()]):
            raise InputError(f"{path} holds no table files ({', '.join(suffixes)}, .zip).")
        return [(entry, True) for entry in found]
    if path.exists():
        raise InputError(f"{path} is not an ordinary file. Save its content to one first.")
    if not (matches := glob.glob(str(path), recursive=True)):  # noqa: PTH207
        raise InputError(f"{path}: no such file or folder.")
    return [entry for match in matches for entry in _expand(Path(match), suffixes)]


def _is_table(name: str, *suffixes: str) -> bool:
    """Not the hidden files and lock files that macOS and Excel leave beside a table."""
    path = Path(name)
    is_litter = path.name.startswith((".", "~$"))
    return path.suffix.lower() in suffixes and not is_litter


def _files(name: str, path: Path, in_folder: bool, suffixes: tuple[str, ...]) -> Iterable[File]:
    suffix = path.suffix.lower()
    if suffix == ".gz":
        return [File(name, path, partial(igzip.open, path), suffix, None, False)]
    if suffix != ".zip":
        is_note = in_folder and bool(NOTE.search(path.name))
        return [File(name, path, partial(path.open, "rb"), suffix, path.stat().st_size, is_note)]
    members = [m for m in zip_members(name, path) if _is_table(m.filename, *suffixes) and not m.is_dir()]
    if not members:
        raise InputError(f"{name} holds no table files.")
    if any(member.filename.lower().endswith(".gz") for member in members):
        raise InputError(f"{name} holds packed files. Unzip it first.")
    return [
        File(
            f"{name}/{member.filename}",
            path,
            partial(_open_member, path, member),
            Path(member.filename).suffix.lower(),
            member.file_size,
            bool(NOTE.search(member.filename)),
        )
        for member in members
    ]


def zip_members(name: str, archive: Path | IO[bytes]) -> list[zipfile.ZipInfo]:
    try:
        with zipfile.ZipFile(archive) as opened:
            members = opened.infolist()
    except zipfile.BadZipFile:
        raise InputError(f"{name} is cut off, or is not what its name says.") from None
    if any(member.flag_bits & 1 for member in members):
        raise InputError(f"{name} is protected by a password. Unpack it first.")
    check_unpacked(name, sum(m.file_size for m in members), sum(m.compress_size for m in members))
    return members


def check_unpacked(name: str, unpacked: int, packed: int) -> None:
    if unpacked > (limit := unpacked_limit(packed)):
        raise InputError(
            f"{name} unpacks to over {limit // 2**20:,} MB, the limit for a file of its size. "
            "If it is sound, unpack it first."
        )


@contextmanager
def _open_member(path: Path, member: zipfile.ZipInfo) -> Iterator[IO[bytes]]:
    with zipfile.ZipFile(path) as archive, archive.open(member) as stream:
        yield stream


def _lazy(table: Any) -> pl.LazyFrame:
    if isinstance(table, pl.DataFrame | pl.LazyFrame):
        return table.lazy()
    if hasattr(table, "iloc"):
        # pandas allows a column to mix text and numbers, which Arrow refuses with a value quoted.
        mixed = {name: "string" for name, kind in table.dtypes.items() if kind == "object"}
        named_index = any(name is not None for name in table.index.names)
        return pl.from_pandas(table.astype(mixed), include_index=named_index).lazy()
    if hasattr(table, "__arrow_c_stream__"):
        return pl.DataFrame(table).lazy()
    raise InputError(f"Cannot read a {type(table).__name__}. Pass paths or data frames.")
