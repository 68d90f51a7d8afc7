"""The data-quality summary of a loaded dataset."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from rxlens.claims.dataset import Dataset
from rxlens.claims.drugs.resolving import drugs_table, resolution, resolve
from rxlens.results.disclosure import SMALLEST_CELL, releasable_share
from rxlens.results.report import Listing, Report, Section, counted, footer, shown


def describe(dataset: Dataset) -> tuple[dict[str, pl.DataFrame], dict[str, Any]]:
    """Tables, and what to add to the record."""
    counts, drugs = dataset.contents["counts"], resolve(dataset)
    lines = dataset.intake.summary()
    if counts["fills"]:
        lines.append(resolution(dataset, drugs))
    if twins := counts.get("twins"):
        lines.append(
            f"{twins:,} rows have no claim id and equal another row. They are not netted as repeats."
        )
    if unusable := counts.get("odd supplies"):
        lines.append(
            f"{unusable:,} fills have a days_supply of 0 or over 365, which analyses of supply set aside."
        )
    first = f"{counted(counts['fills'], 'fill')} of {counted(counts['patients'], 'patient')}."
    tables = {"drugs": drugs_table(dataset, drugs), "rejected": dataset.intake.rejected}
    return tables, {"input_summary": lines, "findings": [first] * bool(counts["fills"]) + lines}


def build_report(tables: Mapping[str, pl.LazyFrame], record: Mapping[str, Any]) -> Report:
    contents = record["contents"]
    fills, patients = contents["counts"]["fills"], contents["counts"]["patients"]
    summary = list(record["input_summary"])
    sections = [_files(record), *_problems(tables["rejected"])]
    if (patients or fills) >= SMALLEST_CELL:
        months = [day[:7] for day in (contents["first_fill"], contents["last_fill"]) if day]
        summary.insert(0, record["findings"][0] + f" They run from {' to '.join(months)}." * bool(months))
        blanks = [[name, releasable_share(count, fills)] for name, count in contents["blanks"].items()]
        note = "A blank is never zero. An analysis that needs the value sets the fill aside, and says so."
        sections.append(
            Section(
                "Blanks",
                [note],
                listing=Listing(["Column", "Fills without it"], blanks, ["Fills without it"]),
            )
        )
    return Report("Data quality", summary, sections, footer(record))


def _files(record: Mapping[str, Any]) -> Section:
    rows = [
        [file["name"], file["table"], file["layout"], shown(file["rows_read"]), shown(file["rows_rejected"])]
        for file in record["inputs"]
    ]
    return Section(
        "Files", listing=Listing(["File", "Table", "Layout", "Rows", "Rejected"], rows, ["Rows", "Rejected"])
    )


def _problems(rejected: pl.LazyFrame) -> list[Section]:
    causes = (
        rejected.group_by("file", "column", "problem")
        .agg(pl.len(), pl.col("line").min())
        .sort(pl.all())
        .collect()
    )
    rows = [
        [file, column or "", problem, shown(count), shown(line)]
        for file, column, problem, count, line in causes.rows()
    ]
    columns = ["File", "Column", "Problem", "Rows", "First line"]
    return [Section("Rejected rows", listing=Listing(columns, rows, columns[3:]))] * bool(rows)
