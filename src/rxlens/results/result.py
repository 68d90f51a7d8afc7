"""A result in memory, and its folder."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import polars as pl

from rxlens import progress
from rxlens.errors import InputError
from rxlens.results.exports import WRITERS, export_tables
from rxlens.results.figures import Figure
from rxlens.results.report import Report
from rxlens.storage import OwnedFolder, writing
from rxlens.storage.formats import MANIFEST, RESULT_FORMAT
from rxlens.storage.parquet import join_parts, joined_in_private

ReportBuilder = Callable[[Mapping[str, pl.LazyFrame], Mapping[str, Any]], Report]

REPORT_FILE = "report.html"


def result_folder(path: str | os.PathLike[str]) -> OwnedFolder:
    return OwnedFolder(path, MANIFEST, RESULT_FORMAT)


def stored_tables(folder: OwnedFolder, record: Mapping[str, Any]) -> dict[str, pl.LazyFrame]:
    tables = {}
    for name in record["tables"]:
        path = folder.path / f"{name}.parquet"
        tables[name] = pl.scan_parquet(path, glob=False)
        try:
            tables[name].collect_schema()
        except (OSError, pl.exceptions.PolarsError):
            raise InputError(f"{path} is missing or damaged. Run the analysis again.") from None
    return tables


@dataclass(frozen=True, repr=False)
class Result:
    """Each table is a Polars LazyFrame, and an attribute too: `result.leads.collect()`."""

    tables: Mapping[str, pl.LazyFrame]
    record: Mapping[str, Any]  # What run.json holds.
    build_report: Callable[[], Report]
    # Files that are not tables, such as a model: each one's name, and how to write it.
    attachments: Mapping[str, Callable[[Path], object]] = field(default_factory=dict)
    # Those of `tables` that still lie in parts in a scratch folder. Saving or settling uses them up.
    parts: Mapping[str, Sequence[Path]] = field(default_factory=dict)
    # Of a whole run: each analysis's result, which is saved in a folder of its name.
    analyses: Mapping[str, "Result"] = field(default_factory=dict)
    folder: Path | None = None  # Where it was opened from.

    @classmethod
    def of_parts(
        cls,
        parts: Mapping[str, Sequence[Path]],
        others: Mapping[str, pl.DataFrame],
        record: Mapping[str, Any],
        build_report: ReportBuilder,
        *,
        about_patients: bool = True,
    ) -> "Result":
        """From large tables in parts, and small ones in memory, on which alone the report rests."""
        small = {name: table.lazy() for name, table in others.items()}
        tables = {name: pl.scan_parquet(list(paths), glob=False) for name, paths in parts.items()} | small
        record = {**record, "about_patients": about_patients}
        return cls(tables, record, partial(build_report, small, record), parts=parts)

    def settled(self) -> "Result":
        """A result that outlives the scratch folder."""
        joined = {name: joined_in_private(paths) for name, paths in self.parts.items()}
        analyses = {name: result.settled() for name, result in self.analyses.items()}
        return replace(self, tables={**self.tables, **joined}, parts={}, analyses=analyses)

    def __getattr__(self, name: str) -> pl.LazyFrame:
        tables: Mapping[str, pl.LazyFrame] = vars(self).get("tables", {})
        if name not in tables:
            if name in vars(self).get("analyses", ()):
                raise AttributeError(f'"{name}" is an analysis. Its result is .analyses["{name}"].')
            raise AttributeError(f'There is no table "{name}". There are: {", ".join(tables)}.')
        return tables[name]

    def __repr__(self) -> str:
        return "\n".join([*self.findings, f"Tables: {', '.join(self.tables)}"])

    @property
    def findings(self) -> list[str]:
        """A few lines for the terminal. They hold counts, and no names."""
        return list(self.record["findings"])

    @cached_property
    def report(self) -> Report:
        return self.build_report()

    @property
    def figures(self) -> dict[str, Figure]:
        sections = self.report.sections
        return {figure.name: figure for section in sections for figure in section.figures}

    def save(self, out: str | os.PathLike[str], export: Sequence[str] | None = None) -> Path:
        """Write the result's folder, whole or not at all, and return the report's path.

        `export` adds copies as "csv" or "xlsx"; without it, the run's own setting applies.
        """
        formats = self.record["settings"]["export"] if export is None else export
        formats = [formats] if isinstance(formats, str) else list(dict.fromkeys(formats))
        if not set(formats) <= set(WRITERS):
            raise InputError(f"export takes any of: {', '.join(WRITERS)}.")
        shareable = [REPORT_FILE] if self.record.get("about_patients") else None
        with writing(out):
            result_folder(out).replace(partial(self._write, formats, export), shareable=shareable)
        return Path(out) / REPORT_FILE

    def _write(self, formats: Sequence[str], export: Sequence[str] | None, folder: Path) -> dict[str, Any]:
        rows = {}
        for name, result in self.analyses.items():
            result.save(folder / name, export)
        with progress.step(f"Writing the tables of {self.record['analysis']}", len(self.tables)) as advance:
            for name, table in self.tables.items():
                path = folder / f"{name}.parquet"
                if name in self.parts:
                    with path.open("wb") as file:
                        join_parts(self.parts[name], file)
                else:
                    table.sink_parquet(path, compression_level=1)
                written = pl.scan_parquet(path, glob=False)
                rows[name] = written.select(pl.len()).collect().item()
                export_tables({name: written}, folder, formats)
                advance(1)
        for name, write in self.attachments.items():
            write(folder / name)
        with progress.step("Drawing its report"):
            (folder / REPORT_FILE).write_text(self.report.html(), encoding="utf-8")
        return {**self.record, "tables": rows}
