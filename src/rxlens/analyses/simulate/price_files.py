"""Simulated contracts as files in CMS's formats: hospitals' tall CSV, wide CSV and JSON, and payers' JSON."""

import csv
import gzip
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from rxlens.analyses.simulate.contracts import MG_IN_A_VIAL, contracts
from rxlens.analyses.simulate.settings import PlanSettings

TRUTH = [
    "provider",
    "payer",
    "plan",
    "code",
    "code_type",
    "true_rate",
    "hospital_rate",
    "payer_rate",
    "wrong_side",
]
OF_AN_ITEM = [
    "description",
    "code|1",
    "code|1|type",
    "setting",
    "drug_unit_of_measurement",
    "drug_type_of_measurement",
    "standard_charge|gross",
]
OF_A_PLAN = {
    "negotiated_dollar": "standard_charge_dollar",
    "negotiated_percentage": "standard_charge_percentage",
    "methodology": "methodology",
}
SETTING = pl.when(code_type="MS-DRG").then(pl.lit("inpatient")).otherwise(pl.lit("outpatient"))


def write_price_files(settings: PlanSettings, folder: Path) -> dict[str, int]:
    """Into an empty `folder`. Returns the prices or rows of each file."""
    rates, day, rows = contracts(settings), f"{settings.first_year}-01-01", {}
    for own in rates.drop_nulls("hospital_rate").partition_by("hospital"):
        first = own.row(0, named=True)
        header = {
            "hospital_name": first["provider"],
            "last_updated_on": day,
            "version": "3.0.0",
            "type_2_npi": first["npi"],
        }
        suffix, write = (("csv", _tall), ("csv", _wide), ("json", _hospital_json))[first["hospital"] % 3]
        name = f"{first['ein']}_simulated-hospital-{first['hospital']}_standardcharges.{suffix}"
        write(folder / name, header, _as_hospitals_post(own))
        rows[name] = len(own)
    for number, own in enumerate(
        rates.drop_nulls("payer_rate").sort("payer", maintain_order=True).partition_by("payer")
    ):
        name = f"{day}_{own['payer'][0].split()[0].lower()}_in-network-rates.json.gz"
        with gzip.GzipFile(folder / name, "wb", compresslevel=1, mtime=0) as file:
            file.writelines(text.encode() for text in _payer_json(own, day, has_references=number != 1))
        rows[name] = len(own)

    is_drug, is_stay = pl.col("code_type") == "HCPCS", pl.col("code_type") == "MS-DRG"
    benchmarks = rates.unique("code", keep="first", maintain_order=True).select(
        "code",
        "code_type",
        "benchmark",
        pl.when(is_stay).then("length_of_stay"),
        dosage=pl.when(is_drug).then(pl.lit("1 MG")),
    )
    benchmarks.write_csv(folder / "benchmarks.csv")
    (folder / "truth").mkdir()
    rates.select(TRUTH).write_parquet(folder / "truth" / "rates.parquet")
    return rows | {"benchmarks.csv": len(benchmarks), "truth/rates.parquet": len(rates)}


def _as_hospitals_post(rates: pl.DataFrame) -> pl.DataFrame:
    rate, is_vial = pl.col("hospital_rate"), pl.col("form") == "vial"
    amount = pl.when(is_vial).then(MG_IN_A_VIAL).otherwise(1)
    of_an_item = [
        pl.col("description"),
        pl.col("code"),
        pl.col("code_type"),
        SETTING,
        pl.when(is_vial).then(MG_IN_A_VIAL),
        pl.when(is_vial).then(pl.lit("ME")),
        pl.col("gross") * amount,
    ]
    dollars = (
        pl.when(form="per diem")
        .then(rate / pl.col("length_of_stay"))
        .when(pl.col("form") != "percent")
        .then(rate * amount)
    )
    return rates.select(
        *(column.alias(name) for name, column in zip(OF_AN_ITEM, of_an_item, strict=True)),
        payer_name="as_hospitals_spell_it",
        plan_name="plan",
        negotiated_dollar=dollars.round(2),
        negotiated_percentage=pl.when(form="percent").then((100 * rate / pl.col("gross")).round(3)),
        methodology=pl.col("form").replace_strict(
            {"percent": "percent of total billed charges", "per diem": "per diem"}, default="fee schedule"
        ),
    )


def _tall(path: Path, header: dict[str, Any], rows: pl.DataFrame) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([header, header.values()])
    with path.open("ab") as binary:
        rows.rename({name: f"standard_charge|{name}" for name in OF_A_PLAN}, strict=False).write_csv(binary)


def _wide(path: Path, header: dict[str, Any], rows: pl.DataFrame) -> None:
    wide = rows.select(OF_AN_ITEM).unique(maintain_order=True)
    for (payer, plan), own in rows.partition_by("payer_name", "plan_name", as_dict=True).items():
        columns = (pl.col(name).alias(f"standard_charge|{payer}|{plan}|{name}") for name in OF_A_PLAN)
        wide = wide.join(own.select("code|1", *columns), on="code|1", how="left", maintain_order="left")
    _tall(path, header, wide)


def _hospital_json(path: Path, header: dict[str, Any], rows: pl.DataFrame) -> None:
    entry = pl.struct(
        "payer_name", "plan_name", *(pl.col(name).alias(key) for name, key in OF_A_PLAN.items())
    )
    items = [
        {
            "description": description,
            "code_information": [{"code": code, "type": kind}],
            **({"drug_information": {"unit": quantity, "type": unit}} if unit else {}),
            "standard_charges": [
                {
                    "setting": setting,
                    "gross_charge": gross,
                    "payers_information": [
                        {key: value for key, value in each.items() if value} for each in entries
                    ],
                }
            ],
        }
        for description, code, kind, setting, quantity, unit, gross, entries in rows.group_by(
            OF_AN_ITEM, maintain_order=True
        )
        .agg(entry)
        .rows()
    ]
    document = header | {"type_2_npi": [str(header["type_2_npi"])], "standard_charge_information": items}
    path.write_text(json.dumps(document), encoding="utf-8")


def _payer_json(rates: pl.DataFrame, day: str, *, has_references: bool) -> Iterator[str]:
    """Version 2 has provider references, and version 1 writes the providers out under each rate."""
    members = pl.concat_list(
        pl.struct(npi=pl.concat_list("npi"), tin=pl.struct(type=pl.lit("ein"), value="ein"))
    )
    header: dict[str, Any] = {
        "reporting_entity_name": rates["payer"][0],
        "reporting_entity_type": "health insurance issuer",
        "last_updated_on": day,
    }
    if has_references:
        references = (
            rates.unique("hospital")
            .sort("hospital")
            .select(
                provider_group_id="hospital", network_name=pl.concat_list("plan"), provider_groups=members
            )
        )
        header |= {"version": "2.0.0", "provider_references": references.to_dicts()}
    else:
        header |= {"version": "1.3.1", "plan_name": rates["plan"][0]}
    price = pl.struct(
        *[SETTING.alias("setting")] * has_references,
        negotiated_type=pl.lit("negotiated"),
        negotiated_rate="payer_rate",
        expiration_date=pl.lit("9999-12-31"),
        billing_class=pl.lit("institutional"),
    )
    who = (
        pl.concat_list("hospital").alias("provider_references")
        if has_references
        else members.alias("provider_groups")
    )
    items = (
        rates.with_columns(negotiated_rates=pl.struct(who, negotiated_prices=pl.concat_list(price)))
        .group_by(billing_code_type="code_type", billing_code="code", name="description", maintain_order=True)
        .agg("negotiated_rates")
        .select(
            pl.struct(
                pl.lit("ffs").alias("negotiation_arrangement"),
                pl.all(),
            ).struct.json_encode()
        )
    )
    yield json.dumps(header).removesuffix("}") + ', "in_network": [\n'
    yield ",\n".join(items.to_series())
    yield "\n]}\n"
