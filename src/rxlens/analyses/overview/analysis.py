"""One task for each bucket adds up its fills, and writes out what its patients' pages need."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from pathlib import Path

import numpy as np
import polars as pl

from rxlens.claims.dataset import Bucket, Dataset
from rxlens.claims.drugs.resolving import Drug, drugs_table, resolve
from rxlens.claims.totals import SCALE
from rxlens.engine import Engine, stream_step
from rxlens.storage.parquet import write_part

UNNAMED, UNCLASSED = "no drug named", "no known class"
# Each table of sums, and its keys. A count of patients cannot be added up from a finer table.
SUMS = {
    "totals": (),
    "month_totals": ("period",),
    "class_totals": ("drug_class",),
    "drug_totals": ("drug",),
    "drug_use": ("drug", "period"),
}
BY_PATIENT = ("people", "measurements", "patient_prescribers")
_PERSON = {"patient_id": pl.String, "sex": pl.String, "birth_date": pl.Date, "death_date": pl.Date}
_MEASURED = {
    "patient": pl.UInt32,
    "date": pl.Date,
    "variable": pl.String,
    "value": pl.Float64,
    **dict.fromkeys(("text_value", "unit"), pl.String),
}


@dataclass(frozen=True)
class Overview:
    tables: dict[str, pl.DataFrame]
    parts: dict[str, list[Path]]
    amount: str | None  # The claims' column that `cost` adds up.


@dataclass(frozen=True)
class Plan:
    products: pl.DataFrame  # The `drug`, `drug_class` and `is_opioid` of each.
    names: pl.Series
    amount: str
    work: Path


def overview_of(dataset: Dataset, engine: Engine, work: Path) -> Overview:
    drugs = resolve(dataset)
    ingredients = drugs_table(dataset, drugs)
    amount = next((name for name in ("cost", "plan_paid") if name in dataset.filled_columns), None)
    products = _products(drugs, set(ingredients.filter("is_opioid")["ingredient"]))
    plan = Plan(products, dataset.names, amount or "cost", work)
    sums = reduce(
        _added, stream_step("Describing use", engine, partial(describe_bucket, plan), dataset.buckets)
    )
    tables = {name: _finished(table, SUMS[name]) for name, table in sums.items()}
    classes = (
        products.cast({pl.Enum: pl.String})
        .with_columns(dataset.products["fills"])
        .sort("fills", "drug_class", descending=True)
    )
    tables["drug_totals"] = tables["drug_totals"].join(
        classes.unique("drug", keep="first").select("drug", "drug_class"), on="drug", maintain_order="left"
    )
    tables["drugs"] = ingredients.with_columns(
        _products([drug for drug in drugs for _ in drug.components], set())["drug"]
        .cast(pl.String)
        .alias("ingredients")
    )
    parts = {
        name: [Bucket(work, bucket.number).path(name) for bucket in dataset.buckets] for name in BY_PATIENT
    }
    return Overview(tables, parts, amount)


def describe_bucket(plan: Plan, bucket: Bucket) -> dict[str, pl.DataFrame]:
    codes = dict.fromkeys(("patient", "product", "prescriber_id"), pl.UInt32)
    fills = bucket.read("fills", codes | {"fill_date": pl.Date, plan.amount: pl.Float64})
    fills = fills.hstack(plan.products[fills["product"]]).with_columns(
        period=pl.col("fill_date").dt.truncate("1mo"),
        cost=(pl.col(plan.amount) * SCALE).round().cast(pl.Int64),
    )
    _write_patients(plan, bucket, fills)
    sums = {
        "fills": pl.len().cast(pl.Int64),
        "patients": pl.col("patient").drop_nulls().n_unique().cast(pl.Int64),
        "priced_fills": pl.col("cost").count().cast(pl.Int64),
        "priced_patients": pl.col("patient")
        .filter(pl.col("cost") != 0)
        .drop_nulls()
        .n_unique()
        .cast(pl.Int64),
        "cost": pl.col("cost").sum(),
    }
    return {
        name: fills.group_by(keys).agg(**sums) if keys else fills.select(**sums)
        for name, keys in SUMS.items()
    }


def _write_patients(plan: Plan, bucket: Bucket, fills: pl.DataFrame) -> None:
    """`people` counts each patient's rows in the two other tables, which are in the same order."""
    people = bucket.read("patients", _PERSON)
    people = people.with_columns(fills=np.bincount(fills["patient"].drop_nulls(), minlength=len(people)))
    prescribers = (
        fills.drop_nulls(["patient", "prescriber_id"])
        .group_by("patient", "prescriber_id")
        .agg(fills=pl.len(), opioid_fills=pl.col("is_opioid").sum())
        .sort("patient", "prescriber_id")
        .with_columns(pl.lit(plan.names).gather(pl.col("prescriber_id")).alias("prescriber_id"))
    )
    tables = {"measurements": bucket.read("measurements", _MEASURED), "patient_prescribers": prescribers}
    for name, rows in tables.items():
        ends = rows["patient"].search_sorted(
            pl.int_range(len(people) + 1, dtype=pl.UInt32, eager=True), "left"
        )
        people = people.with_columns(ends.diff(null_behavior="drop").alias(name))
        named = rows.select(people["patient_id"].gather(rows["patient"]), pl.exclude("patient"))
        write_part(Bucket(plan.work, bucket.number).path(name), named.to_arrow())
    write_part(Bucket(plan.work, bucket.number).path("people"), people.to_arrow())


def _products(drugs: Sequence[Drug], opioids: set[str]) -> pl.DataFrame:
    rows = [
        (
            drug.generic_name or UNNAMED,
            " + ".join(sorted({part.drug_class or UNCLASSED for part in drug.components})) or UNCLASSED,
            not opioids.isdisjoint(drug.ingredients),
        )
        for drug in drugs
    ]
    table = pl.DataFrame(
        rows, {"drug": pl.String, "drug_class": pl.String, "is_opioid": pl.Boolean}, orient="row"
    )
    return table.with_columns(
        column.cast(pl.Enum(column.unique().sort())) for column in table.select(pl.col(pl.String))
    )


def _added(one: Mapping[str, pl.DataFrame], other: Mapping[str, pl.DataFrame]) -> dict[str, pl.DataFrame]:
    both = {name: pl.concat([one[name], other[name]]) for name in SUMS}
    return {
        name: rows.group_by(SUMS[name]).sum() if SUMS[name] else rows.sum() for name, rows in both.items()
    }


def _finished(sums: pl.DataFrame, keys: Sequence[str]) -> pl.DataFrame:
    return (sums.sort(keys) if keys else sums).with_columns(
        pl.col(pl.Enum).cast(pl.String),
        pl.col(pl.Date).dt.strftime("%Y-%m"),
        cost=pl.when(pl.col("priced_fills") > 0).then(pl.col("cost") / SCALE),
    )
