"""Reading every file: the hospitals' first, since a hospital's name may stand for its ids in the payers'."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import polars as pl

from rxlens.analyses.rates import codes
from rxlens.analyses.rates.files import tables
from rxlens.analyses.rates.files.hospital_json import HospitalReader
from rxlens.analyses.rates.files.json_files import read_json
from rxlens.analyses.rates.files.layouts import PRICES, WIDE_PRICES
from rxlens.analyses.rates.files.members import SHAPE, Members
from rxlens.analyses.rates.files.payer_json import PayerReader, reference_name
from rxlens.analyses.rates.files.recognising import HOSPITAL_JSON, PAYER_JSON, REFERENCES, recognise
from rxlens.analyses.rates.files.sink import PAYER, Filters, Sink
from rxlens.analyses.rates.files.wide import as_tall
from rxlens.analyses.rates.names import plain
from rxlens.analyses.rates.settings import RateSettings
from rxlens.engine import Engine, map_where_held
from rxlens.reading import Inputs, Table
from rxlens.reading.cells import Cells
from rxlens.reading.decoding import text_blocks
from rxlens.reading.json_stream import Unit, pieces_of
from rxlens.reading.sources import File
from rxlens.storage import hashing


@dataclass(frozen=True)
class Job:
    source: File | Cells
    path: Path | None
    what: str
    stem: Path = Path()  # Of its parts.

    def is_held(self) -> bool:
        return isinstance(self.source, Cells) and self.source.size is None


@dataclass(frozen=True)
class Read:
    sinks: Sequence[Sink]  # One for each file, prices or not.
    hashes: Sequence[str | None]
    hospitals: Mapping[
        str, set[str]
    ]  # Each one's ids. An id that the user named stands for one, if none has it.


def read_files(inputs: Inputs, settings: RateSettings, engine: Engine, work: Path) -> Read:
    found = recognise(inputs, settings)
    jobs = [Job(file, file.path, what) for file, what in found.documents]
    jobs += [Job(cells, source.path, _what(_tall(cells))) for cells, source in found.tables]
    jobs = [
        replace(job, stem=work / str(number))
        for number, job in enumerate(sorted(jobs, key=lambda job: job.source.name))
    ]
    ids = [each for text in settings.provider for each in codes.identifiers_in(text)]
    names = [plain(text) for text in settings.provider if not codes.identifiers_in(text)]
    filters = Filters(codes.wanted_codes(settings.code), ids, names)
    supplied = {
        reference_name(file.name): _members(file) for file, what in found.documents if what == REFERENCES
    }

    def read(filters: Filters, *, of_payers: bool) -> list[tuple[Job, Sink]]:
        chosen = [job for job in jobs if (job.what in (PAYER_JSON, _extract_of(PAYER))) == of_payers]
        task = partial(read_file, settings, filters, supplied)
        return list(zip(chosen, map_where_held(engine, task, chosen, Job.is_held), strict=True))

    with hashing(job.path for job in jobs) as hash_of:
        done = read(filters, of_payers=False)
        hospitals = _told_apart([sink for _, sink in done])
        theirs = set[str]().union(*hospitals.values())
        hospitals |= {each: {each} for each in ids if each not in theirs}
        done += read(
            replace(filters, ids=sorted({*ids, *theirs})) if filters.has_providers else filters,
            of_payers=True,
        )
        return Read(
            [sink for _, sink in done],
            [hash_of(job.path) for job, _ in done],
            hospitals,
        )


def read_file(settings: RateSettings, filters: Filters, supplied: Mapping[str, Members], job: Job) -> Sink:
    new_sink = partial(Sink, job.source.name, job.what, job.stem, filters)
    if isinstance(job.source, File):
        if job.what not in (HOSPITAL_JSON, PAYER_JSON):
            return new_sink()
        reader = HospitalReader() if job.what == HOSPITAL_JSON else PayerReader(filters, supplied)
        return read_json(job.source, reader, new_sink, settings.threads)
    cells = _tall(job.source)
    table, sink = Table(cells, job.path, settings), new_sink()
    if table.layout.schema == PRICES:
        tables.read_table(table, tables.header_of(cells), tables.source_of(cells), settings.date_format, sink)
    else:
        sink.benchmarks.append((table.layout, pl.concat(table.batches())))
        sink.counts["rows"] = table.rows_read
    sink.rejected = table.rejected
    return sink.closed()


def _tall(cells: Cells) -> Cells:
    return as_tall(cells) if cells.header.layout.schema == WIDE_PRICES else cells


def _what(cells: Cells) -> str:
    layout = cells.header.layout
    if layout.schema != PRICES:
        return "your benchmarks" if not layout.marks else layout.name
    source = tables.source_of(cells)
    if tables.header_of(cells):
        return f"a hospital's {'wide' if layout.numbered else 'tall'} table"
    return _extract_of(source)


def _extract_of(source: str | None) -> str:
    whose = f"{source}s'" if source else "hospitals' and payers'"
    return f"a flat extract of {whose} prices"


def _told_apart(sinks: Sequence[Sink]) -> dict[str, set[str]]:
    """Each hospital's ids. Files of one name are of one hospital, unless they have ids and share none."""
    namesakes: dict[str, list[set[str]]] = {}
    for name, own in (each for sink in sinks for each in sink.hospitals.items()):
        others = namesakes.setdefault(name, [])
        same = [ids for ids in others if ids & own]
        others[:] = [ids for ids in others if not ids & own] + [own.union(*same)] * bool(own)
    hospitals = {}
    for sink in sinks:
        for name, own in sink.hospitals.items():
            is_shared = len(namesakes[name]) > 1
            ids = next((ids for ids in namesakes[name] if ids & own or not is_shared), own)
            if is_shared and ids:
                sink.renamed[name] = f"{name} ({min(ids)})"
            hospitals[sink.renamed.get(name, name)] = ids
    return hospitals


def _members(file: File) -> Members:
    pieces = pieces_of(file.name, text_blocks(file, lambda _: None), {"provider_groups": Unit(SHAPE)})
    return Members.joined([Members.at(piece, "provider_groups") for piece in pieces])
