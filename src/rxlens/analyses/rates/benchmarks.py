"""Each code's benchmark, its billing unit if it is a drug, and its length of stay."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from rxlens.analyses.rates import codes
from rxlens.analyses.rates.files.layouts import ADDENDUM_B, ASP, CROSSWALK
from rxlens.analyses.rates.files.sink import CODE
from rxlens.claims.ndc import billing_form
from rxlens.reading import Layout

OWN, BASELINE = "your table", "the extract's baseline"
TRUSTED = pl.Enum([OWN, ASP, ADDENDUM_B, BASELINE])
# Addendum B's status indicators for drugs that are paid apart.
DRUG_STATUSES = ("G", "K")
_GIVEN = pl.Schema(
    {
        **dict.fromkeys((*CODE, "dosage", "si", "source"), pl.String),
        **dict.fromkeys(("benchmark", "length_of_stay"), pl.Float64),
    }
)
_PACKAGES = pl.Schema(
    {
        **dict.fromkeys(("code", "ndc", "dosage"), pl.String),
        **dict.fromkeys(("in_a_ml", "in_a_package"), pl.Float64),
    }
)


@dataclass(frozen=True)
class Benchmarks:
    by_code: pl.DataFrame  # `benchmark`, `benchmark_source`, `length_of_stay`, `dosage` and `is_drug`
    # Billing units `in_a_ml` and `in_a_package`, and the mL `in_a_size`, by `code` and `ndc`. A null NDC
    # has what all of a code's
    # agree on.
    packages: pl.DataFrame


def benchmarks_of(tables: Sequence[tuple[Layout, pl.DataFrame]], baselines: pl.DataFrame) -> Benchmarks:
    """Of several benchmarks for a code, the median of the most trusted source's counts."""
    given, listed = [_GIVEN.to_frame()], [_PACKAGES.to_frame()]
    for layout, rows in tables:
        rows = rows.cast({pl.Categorical: pl.String})
        if layout.schema == CROSSWALK:
            size, units = (pl.col(name).struct["number"] for name in ("pkg_size", "billunits"))
            ndc = billing_form(pl.col("ndc"))
            listed.append(
                rows.select("code", ndc.alias("ndc"), "^dosage$", in_a_ml=units / size, in_a_package=units)
            )
        else:
            rows = rows.filter(pl.col("modifiers").is_null()) if "modifiers" in rows else rows
            given.append(rows.with_columns(source=pl.lit(layout.name if layout.marks else OWN)))
    packages = pl.concat(listed, how="diagonal").filter(pl.col("in_a_ml").is_finite(), pl.col("in_a_ml") > 0)
    given += [baselines.with_columns(source=pl.lit(BASELINE)), packages.select("code", "dosage").unique()]

    is_short = pl.col("code").str.contains(r"^\d{1,3}$")
    rows = pl.concat(given, how="diagonal").with_columns(
        pl.col("code_type").fill_null(pl.when(is_short).then(pl.lit("MS-DRG")))
    )
    rows = codes.standardised(rows).with_columns(
        pl.when(pl.col("benchmark", "length_of_stay") > 0)
        .then(pl.col("benchmark", "length_of_stay"))
        .name.keep()
    )
    trust = pl.when(pl.col("benchmark").is_not_null()).then(pl.col("source").cast(TRUSTED).to_physical())
    by_code = (
        rows.with_columns(trust=trust)
        .group_by(CODE)
        .agg(
            pl.col("benchmark").filter(pl.col("trust") == pl.col("trust").min()).median(),
            pl.col("length_of_stay").median(),
            pl.col("dosage").str.to_uppercase().min(),
            benchmark_source=pl.col("source").filter(pl.col("trust") == pl.col("trust").min()).first(),
            is_drug=(pl.col("dosage").is_not_null() | pl.col("si").is_in(DRUG_STATUSES)).any(),
        )
    )
    amounts = pl.col("in_a_ml", "in_a_package").round_sig_figs(6)
    agreed = pl.when(amounts.n_unique() == 1).then(amounts.first()).name.keep()
    by_ndc, by_any = (
        packages.group_by(keys).agg(agreed, in_a_size=(pl.col("in_a_package") / pl.col("in_a_ml")).max())
        for keys in (["code", "ndc"], ["code"])
    )
    return Benchmarks(by_code, pl.concat([by_ndc.drop_nulls("ndc"), by_any], how="diagonal"))
