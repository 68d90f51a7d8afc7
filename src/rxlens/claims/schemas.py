"""The input tables, and the layouts in which publishers release them."""

import tomllib
from functools import cache
from importlib.resources import files

from rxlens.reading import Kind, Layout, Schema

TYPE_FLAGS = ("opioid", "long_acting_opioid", "antibiotic", "antipsychotic")

_WHO: dict[str, Kind] = {
    "prescriber_id": "id",
    "period": "period",
    "name": "text",
    "first_name": "text",
    "specialty": "text",
    "state": "text",
    "risk_score": "number",
    "claims": "count",
    "cost": "number",
    "beneficiaries": "headcount",
}

TOTALS = Schema(
    "totals",
    _WHO
    | {
        "drug": "text",
        "brand": "text",
        "bnf_code": "text",
        "fills_30day": "number",
        "days_supply": "number",
        "quantity": "number",
    },
    needs=("prescriber_id", "drug", "claims"),
)
PRESCRIBERS = Schema(
    "prescribers",
    _WHO | {"opioid_claims": "count", "opioid_cost": "number", "opioid_beneficiaries": "headcount"},
    needs=("prescriber_id",),
    never=("drug",),
)
_FLAGS: dict[str, Kind] = dict.fromkeys(TYPE_FLAGS, "flag")
DRUGS = Schema(
    "drugs",
    {"drug": "text", "brand": "text", "drug_type": "text", **_FLAGS},
    needs=("drug",),
    never=("prescriber_id",),
)
SCHEMAS = {schema.name: schema for schema in (TOTALS, PRESCRIBERS, DRUGS)}


@cache
def layouts() -> tuple[Layout, ...]:
    """Our own column names for each table, then one layout for each file in `layouts/`."""
    found = [Layout(f"own {name}", schema, {}) for name, schema in SCHEMAS.items()]
    for file in sorted((files(__package__) / "layouts").iterdir(), key=lambda file: file.name):
        declared = tomllib.loads(file.read_text(encoding="utf-8"))
        found.append(
            Layout(
                name=declared["name"],
                schema=SCHEMAS[declared["table"]],
                headers=declared["headers"],
                extract=declared.get("extract", {}),
                decimal=declared.get("decimal"),
                traits=frozenset(declared.get("traits", ())),
            )
        )
    return tuple(found)
