"""A dataset on disk, whole or one bucket at a time."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from rxlens.claims.intake import Intake, by_cause
from rxlens.claims.schemas import CLAIMS
from rxlens.errors import InputError
from rxlens.kernels import Integers
from rxlens.storage import OwnedFolder
from rxlens.storage.formats import DATASET_FORMAT, MANIFEST

# A product is one spelling of these. It is resolved to ingredients and classes at each run.
PRODUCT = ("drug", "ndc", "concept_id", "strength", "drug_class")
# Stored as places in the sorted dictionary of names.
CODED = ("prescriber_id", "specialty", "pharmacy_id", "sex", "diagnosis")
# Before the name of a column that the user asked to keep, which is coded too.
KEPT = "kept_"
# Days count from 1970. Every real date lies between these, and any two are under DAY_BITS apart.
DAWN, DUSK, DAY_BITS = -50_000, 200_000, 18
# A longer supply is a slip of the keyboard, or a code for something else.
LONGEST_SUPPLY_DAYS = 365


def dataset_folder(path: str | os.PathLike[str]) -> OwnedFolder:
    return OwnedFolder(path, MANIFEST, DATASET_FORMAT)


def coded_among(columns: Iterable[str]) -> list[str]:
    return [name for name in columns if name in CODED or name.startswith(KEPT)]


def day_number(day: date) -> int:
    return min(max((day - date(1970, 1, 1)).days, DAWN), DUSK - 1)


def day_numbers(dates: pl.Series, blank: int) -> Integers:
    return dates.to_physical().fill_null(blank).to_numpy()


def dated(keys: Integers, days: Integers) -> Integers:
    """One number that sorts by key and then by day."""
    return (keys.astype("int64") << DAY_BITS) + (days - DAWN)


@dataclass(frozen=True)
class Bucket:
    """`patient`, in any of its tables, is a row number in its `patients`, which are sorted by id."""

    folder: Path
    number: int

    def path(self, table: str) -> Path:
        return self.folder / f"{table}-{self.number:04d}.parquet"

    def read(self, table: str, columns: Mapping[str, Any]) -> pl.DataFrame:
        """Columns by name and type. One that the input lacked is null, and such a table is empty."""
        if not self.path(table).exists():
            return pl.DataFrame(schema=columns)
        rows = pl.DataFrame(self._arrow(table, list(columns)))
        return pl.DataFrame(
            rows[name] if name in rows else pl.Series(name, dtype=kind).clear(len(rows))
            for name, kind in columns.items()
        )

    def texts(self, table: str, column: str) -> pa.Array:
        return self._arrow(table, [column]).column(0).combine_chunks().cast(pa.large_string())

    def _arrow(self, table: str, columns: list[str]) -> pa.Table:
        with pq.ParquetFile(self.path(table)) as file:
            return file.read(columns, use_threads=False)


@dataclass(frozen=True)
class SideTable:
    """A table that is not about patients, in our own columns."""

    name: str
    layout: str
    schema: str
    source: str | None  # The name of its file, which may hold its period.
    path: Path

    @property
    def rows(self) -> pl.LazyFrame:
        return pl.scan_parquet(self.path, glob=False)


@dataclass(frozen=True)
class Dataset:
    folder: Path
    contents: Mapping[str, Any]  # The manifest's account of the buckets.
    side_tables: Sequence[SideTable]
    intake: Intake

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> "Dataset":
        stored = dataset_folder(path)
        manifest = stored.read_manifest()
        for name in manifest["files"]:
            if name.endswith(".parquet") and not (stored.path / name).is_file():
                raise InputError(f"{path} has lost {name}. Load the claims again.")
        side = [
            SideTable(**entry | {"path": stored.path / entry["path"]}) for entry in manifest["side_tables"]
        ]
        rejected = pl.read_parquet(stored.path / "rejected.parquet", glob=False)
        intake = Intake(manifest["inputs"], manifest["netted"], manifest["set_aside"], rejected)
        return cls(stored.path, manifest["contents"], side, intake)

    @property
    def record(self) -> dict[str, Any]:
        """What the manifest needs for `open`."""
        side = [vars(table) | {"path": table.path.name} for table in self.side_tables]
        return {"contents": self.contents, "side_tables": side, **self.intake.record}

    @property
    def claims_files(self) -> list[dict[str, Any]]:
        return [file for file in self.intake.inputs if file["table"] == CLAIMS.name]

    @property
    def filled_columns(self) -> set[str]:
        """Those of the claims that hold any value."""
        fills = self.contents["counts"]["fills"]
        return {name for name, blanks in self.contents["blanks"].items() if blanks < fills}

    @property
    def buckets(self) -> list[Bucket]:
        return [Bucket(self.folder, number) for number in range(self.contents["buckets"])]

    @property
    def products(self) -> pl.DataFrame:
        """In the order of their codes, with the number of `fills` of each."""
        return pl.read_parquet(self.folder / "products.parquet", glob=False)

    @property
    def names(self) -> pl.Series:
        return pl.read_parquet(self.folder / "names.parquet", glob=False).to_series()

    def account_for(self, set_aside: Mapping[str, int]) -> Intake:
        """With the fills that an analysis set aside, which must not be all of them."""
        fills = self.contents["counts"]["fills"]
        if not self.intake.rows["read"]:
            raise InputError(f"{self.intake.inputs[0]['name']}: there are no rows under the header.")
        if not fills:
            raise InputError("\n".join(["No fills are left to analyse.", *self.intake.summary()]))
        if sum(set_aside.values()) == fills:
            raise InputError(f"0 of {fills:,} fills are left to analyse. Set aside: {by_cause(set_aside)}.")
        return self.intake.counting(set_aside=set_aside)

    def without_claims(self) -> "Dataset":
        return replace(self, contents={**self.contents, "columns": []})

    def side(self, schema: str) -> list[SideTable]:
        return [table for table in self.side_tables if table.schema == schema]

    def tables(self) -> dict[str, pl.LazyFrame]:
        """The patient tables with text in place of codes."""
        names, products = pl.lit(self.names), self.products
        given = [name for name in PRODUCT if name in self.contents["columns"]]
        coded = coded_among(self.contents["columns"])

        def decoded(bucket: Bucket, table: str) -> pl.LazyFrame:
            rows = pl.scan_parquet(bucket.path(table), glob=False)
            if table == "patients":
                return rows
            ids = pl.scan_parquet(bucket.path("patients"), glob=False).select("patient_id")
            rows = rows.join(ids.with_row_index("patient"), on="patient", how="left", maintain_order="left")
            if table == "fills":
                rows = rows.with_columns(
                    *(pl.lit(products[name]).gather(pl.col("product")).alias(name) for name in given),
                    *(names.gather(pl.col(name)).alias(name) for name in coded),
                ).drop("product")
            return rows.select("patient_id", pl.exclude("patient_id", "patient"))

        return {t: pl.concat(decoded(bucket, t) for bucket in self.buckets) for t in self.contents["tables"]}
