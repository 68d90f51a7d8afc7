"""Patients whom the opioid measures are not meant for: by diagnosis, by a yes or no column, or by a list."""

import re
from dataclasses import dataclass

import polars as pl
import pyarrow.parquet as pq

from rxlens.analyses.screening.audit.lists import lists
from rxlens.analyses.screening.audit.settings import AuditSettings
from rxlens.claims.dataset import Bucket, Dataset
from rxlens.claims.schemas import PATIENTS
from rxlens.errors import InputError
from rxlens.reading import Layout, Schema, open_tables
from rxlens.reading.layouts import key
from rxlens.reading.values import flag
from rxlens.settings import Settings

LISTED = "listed"
_IDS = Schema("patients to exclude", {"patient_id": "key"}, needs=[["patient_id"]], aliases=PATIENTS.aliases)


@dataclass(frozen=True)
class Exclusions:
    """Each with what it excludes for."""

    diagnoses: pl.Series  # By place in the dataset's names; null for the others.
    columns: dict[str, str]
    ids: pl.Series

    def of(self, bucket: Bucket, fills: pl.DataFrame) -> pl.DataFrame:
        """Each patient's `patient_id`, and what they are `excluded_for`, if anything."""
        people = bucket.read("patients", dict.fromkeys(["patient_id", *self.columns], pl.String))
        diagnosed = pl.Series(dtype=pl.String).clear(len(people))
        if self.diagnoses.count():
            found = fills.select("patient", "diagnosis").filter(
                self.diagnoses.is_not_null().gather(fills["diagnosis"])
            )
            found = (
                found.with_columns(cause=self.diagnoses.gather(found["diagnosis"])).group_by("patient").min()
            )
            diagnosed = diagnosed.scatter(found["patient"], found["cause"])
        stated = (
            pl.when(flag(pl.col(name).cast(pl.String).str.strip_chars())).then(pl.lit(cause))
            for name, cause in self.columns.items()
        )
        listed = pl.when(pl.col("patient_id").is_in(self.ids.implode())).then(pl.lit(LISTED))
        return people.select("patient_id", excluded_for=pl.coalesce(diagnosed, *stated, listed))


def exclusions_of(dataset: Dataset, settings: AuditSettings) -> Exclusions:
    names = dataset.names if "diagnosis" in dataset.contents["columns"] else pl.Series(dtype=pl.String)
    return Exclusions(_diagnoses(names, settings), _columns(dataset, settings), _ids(settings))


def _diagnoses(names: pl.Series, settings: AuditSettings) -> pl.Series:
    """A cell may hold several codes. Only whole ones count, since a SNOMED code may begin like an ICD-9."""
    text = pl.col("name").str.to_lowercase().str.replace_all(".", "", literal=True)

    def has_code(pattern: str) -> pl.Expr:
        return text.str.contains(rf"(^|[,;|/] ?|\d )({pattern})\b")

    # "Non-cancer pain" and "history of cancer" count for nothing, but "cancer; history of falls" does.
    affirmed = text.str.replace_all(rf"[^;|]*({lists()['not_exclusions']['words']})[^;|]*", "")
    causes = []
    for cause, marks in lists()["exclusions"].items():
        is_met = affirmed.str.contains(marks["words"])
        causes.append(pl.when(is_met | ("codes" in marks and has_code(marks["codes"]))).then(pl.lit(cause)))
    for start in filter(None, (code.strip().lower().replace(".", "") for code in settings.exclude_diagnosis)):
        causes.append(pl.when(has_code(rf"{pl.escape_regex(start)}\w*")).then(pl.lit(LISTED)))
    return names.to_frame("name").select(pl.coalesce(causes)).to_series()


def _columns(dataset: Dataset, settings: AuditSettings) -> dict[str, str]:
    there = {key(name): name for name in pq.read_schema(dataset.buckets[0].path("patients")).names}
    found = {
        name: cause
        for cause, marks in lists()["exclusions"].items()
        for plain, name in sorted(there.items())
        if re.fullmatch(rf"(is|has|in|on)?{marks['column']}(dx|flag|ind|indicator|yn)?", plain)
    }
    for header in settings.exclude_column:
        if key(header) not in there:
            raise InputError(f"--exclude-column {header}: no table of patients has that header.")
        found.setdefault(there[key(header)], LISTED)
    return found


def _ids(settings: AuditSettings) -> pl.Series:
    ids = [pl.Series(dtype=pl.String)]
    if settings.exclude_patients:
        # The list may call its column as the claims do, or as we do.
        headers = {name: own for name, own in settings.column.items() if name in _IDS.columns}
        layout = Layout(_IDS.name, _IDS, headers)
        for table in open_tables(settings.exclude_patients, [layout], Settings(threads=settings.threads)):
            ids += [batch["patient_id"].cast(pl.String) for batch in table.batches()]
    return pl.concat(ids).drop_nulls().unique()
