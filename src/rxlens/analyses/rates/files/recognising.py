"""What each file is, told from its first keys or its header, before any is read."""

import os
from codecs import BOM_UTF8
from contextlib import closing
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from rxlens.analyses.rates.files.layouts import LAYOUTS
from rxlens.errors import InputError
from rxlens.reading import Inputs, sources
from rxlens.reading.cells import Cells
from rxlens.reading.decoding import text_blocks
from rxlens.reading.json_stream import pieces_of
from rxlens.reading.opening import open_cells
from rxlens.settings import Settings
from rxlens.storage.formats import MANIFEST, SIMULATION_FORMAT

HOSPITAL_JSON, PAYER_JSON = "a hospital's JSON", "a payer's in-network JSON"
REFERENCES = "a payer's provider reference, with no rates"
# By a key at the top. Version labels lie, so they are not looked at.
JSON_FILES = {
    "standard_charge_information": HOSPITAL_JSON,
    "in_network": PAYER_JSON,
    "provider_references": PAYER_JSON,
    "provider_groups": REFERENCES,
    "reporting_structure": "a payer's table of contents, with no rates",
    "out_of_network": "a payer's out-of-network allowed amounts, with no negotiated rates",
}
SUFFIXES = (".json", *sources.TABLE_SUFFIXES)
GLANCE_BYTES = 2**16


@dataclass(frozen=True)
class Recognised:
    documents: list[tuple[sources.File, str]]  # Each with what it is.
    tables: list[tuple[Cells, sources.File | sources.Frame]]


class OtherJsonError(InputError):
    """The file is sound JSON of some other kind."""


def recognise(inputs: Inputs, settings: Settings) -> Recognised:
    documents, others = [], []
    for source in find_files(inputs):
        if isinstance(source, sources.File) and (what := as_json(source)):
            documents.append((source, what))
        else:
            others.append(source)
    return Recognised(documents, open_cells(others, LAYOUTS, settings))


def find_files(inputs: Inputs) -> list[sources.File | sources.Frame]:
    found = sources.find_sources([_with_subfolders(item) for item in sources.flattened(inputs)], SUFFIXES)
    return [
        source
        for source in found
        if not (source.path and source.path.name == MANIFEST and SIMULATION_FORMAT.describes(source.path))
    ]


def _with_subfolders(item: Inputs) -> Inputs:
    """A folder that holds no price file stands for its folders, as in one for each payer."""
    if not (isinstance(item, str | os.PathLike) and (folder := Path(item).expanduser()).is_dir()):
        return item
    entries = sorted(entry for entry in folder.iterdir() if not entry.name.startswith("."))
    below = [entry for entry in entries if entry.is_dir() and not entry.is_symlink() and any(entry.iterdir())]
    has_files = any(
        entry.suffix.lower() in (*SUFFIXES, ".zip") and not sources.NOTE.search(entry.name)
        for entry in entries
    )
    return item if has_files or not below else [_with_subfolders(entry) for entry in below]


def as_json(file: sources.File) -> str | None:
    if file.suffix in sources.WORKBOOK_SUFFIXES + sources.PARQUET_SUFFIXES + sources.SAS_SUFFIXES:
        return None
    with closing(text_blocks(file, lambda _: None, size=GLANCE_BYTES, is_limited=False)) as blocks:  # type: ignore[type-var]
        start = (first := next(blocks)).removeprefix(BOM_UTF8).lstrip()[:1]
        if start == b"<":
            raise InputError(
                f"{file.name} is a web page, not a price file. The download may have been refused: try it "
                "again in a browser."
            )
        if start != b"{":
            if file.name.lower().removesuffix(".gz").endswith(".json"):
                raise InputError(
                    f"{file.name} {'does not begin as a JSON object does' if start else 'is empty'}."
                )
            return None
        for piece in pieces_of(file.name, chain([first], blocks), {key: {} for key in JSON_FILES}):
            if met := [what for key, what in JSON_FILES.items() if piece.has(key)]:
                return met[0]
    raise OtherJsonError(
        f"{file.name} is JSON, but no price file: it has neither standard_charge_information nor in_network."
    )
