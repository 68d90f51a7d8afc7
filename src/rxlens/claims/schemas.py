"""The input tables, and the layouts in which publishers release them."""

import tomllib
from functools import cache
from importlib.resources import files

import polars as pl

from rxlens.reading import Kind, Layout, Rule, Schema
from rxlens.reading.values import NO, YES

TYPE_FLAGS = ("opioid", "long_acting_opioid", "antibiotic", "antipsychotic")
# A daily dispensing for 27 years.
MOST_DISPENSES = 10_000

_WORDS = tomllib.loads((files(__package__) / "words.toml").read_text(encoding="utf-8"))
_ALIASES = _WORDS["aliases"]
_SEXES = {"sex": _WORDS["sex"]}
_OF_A_CLAIM = ("drug", "ndc", "fill_date", "days_supply", "claim_id", "claim_1")


def _in_order(first: str, last: str) -> Rule:
    return Rule(last, f"before the {first.replace('_', ' ')}", pl.col(last) < pl.col(first))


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
    needs=[["prescriber_id"], ["drug"], ["claims"]],
    never=("patient_id",),
    is_common=True,
)
PRESCRIBERS = Schema(
    "prescribers",
    _WHO | {"opioid_claims": "count", "opioid_cost": "number", "opioid_beneficiaries": "headcount"},
    needs=[["prescriber_id"]],
    never=("drug", "ndc", "patient_id"),
)

CLAIMS = Schema(
    "claims",
    {
        "claim_id": "key",
        "claim_line": "id",
        "patient_id": "key",
        "fill_date": "date",
        "drug": "text",
        "ndc": "id",
        "concept_id": "id",
        "strength": "text",
        "strength_unit": "text",
        "drug_class": "text",
        "days_supply": "amount",
        "quantity": "amount",
        "daily_dose": "amount",
        "cost": "amount",
        "plan_paid": "amount",
        "prescription_id": "key",
        "rx_number": "key",
        "prescriber_id": "id",
        "specialty": "text",
        "pharmacy_id": "id",
        "sex": "choice",
        "age": "number",
        "diagnosis": "text",
        "status": "choice",
        "is_final": "choice",
        "dispenses": "count",
        "stop_date": "date",
    },
    needs=[["drug", "ndc", "concept_id"], ["patient_id", "prescription_id", "fill_date", "rx_number"]],
    never=("claims", "claim_1"),
    aliases=_ALIASES,
    choices=_SEXES | {"status": _WORDS["status"], "is_final": {"yes": YES, "no": NO}},
    rules=[Rule("dispenses", f"over {MOST_DISPENSES:,}, the limit", pl.col("dispenses") > MOST_DISPENSES)],
    is_common=True,
)

_PERSON: dict[str, Kind] = {"patient_id": "key", "sex": "choice", "birth_date": "date", "death_date": "date"}
PATIENTS = Schema(
    "patients",
    _PERSON
    | {
        "birth_year": "count",
        "birth_month": "count",
        "birth_day": "count",
        "age": "number",
        "risk_score": "number",
    },
    needs=[["patient_id"]],
    never=_OF_A_CLAIM,
    aliases=_ALIASES,
    choices=_SEXES,
    other_columns="note",
    is_common=True,
)
ENROLLMENT = Schema(
    "enrollment",
    _PERSON | {"start_date": "date", "end_date": "date"},
    needs=[["patient_id"], ["start_date"], ["end_date"]],
    never=_OF_A_CLAIM,
    aliases=_ALIASES,
    choices=_SEXES,
    rules=[_in_order("start_date", "end_date")],
    is_common=True,
    other_columns="note",
)
STAYS = Schema(
    "stays",
    {"patient_id": "key", "admit_date": "date", "discharge_date": "date"},
    needs=[["patient_id"], ["admit_date"], ["discharge_date"]],
    aliases=_ALIASES,
    rules=[_in_order("admit_date", "discharge_date")],
    is_common=True,
)
MEASUREMENTS = Schema(
    "measurements",
    {"patient_id": "key", "date": "date", "variable": "label", "value": "measure", "unit": "text"},
    needs=[["patient_id"], ["date"], ["variable"], ["value"]],
    is_common=True,
    never=_OF_A_CLAIM,
    aliases=_ALIASES,
)
# A column for each variable.
WIDE_MEASUREMENTS = Schema(
    "wide measurements",
    _PERSON | {"date": "date"},
    needs=[["patient_id"], ["date"]],
    never=(*_OF_A_CLAIM, "variable", "value", "quantity", "cost", "plan_paid", "pharmacy_id"),
    aliases=_ALIASES,
    choices=_SEXES,
    other_columns="measure",
)

_FLAGS: dict[str, Kind] = dict.fromkeys(TYPE_FLAGS, "flag")
DRUGS = Schema(
    "drugs",
    {
        "drug": "text",
        "ndc": "id",
        "brand": "text",
        "ingredient": "text",
        "strength": "text",
        "strength_unit": "text",
        "route": "text",
        "drug_class": "text",
        "atc": "text",
        "days_per_package": "number",
        "unit_price": "number",
        "drug_type": "text",
        **_FLAGS,
    },
    needs=[["drug", "ndc", "ingredient"]],
    never=("prescriber_id", "patient_id", "prescription_id", "rx_number", "fill_date", "claim_id", "claim_1"),
    aliases=_ALIASES,
)
CONCEPTS = Schema(
    "concepts",
    {"concept_id": "key", "concept_name": "note", "vocabulary_id": "text", "concept_code": "note"},
    needs=[["concept_id"], ["concept_name"], ["vocabulary_id"], ["concept_code"]],
)
CONCEPT_STRENGTHS = Schema(
    "concept strengths",
    {"drug_concept_id": "key", "ingredient_concept_id": "key", "amount_value": "number"},
    needs=[["drug_concept_id"], ["ingredient_concept_id"]],
)
LABELS = Schema(
    "labels",
    {
        **dict.fromkeys(("claim_1", "claim_2", "patient_id", "reviewer"), "key"),
        "combine": "choice",
        **dict.fromkeys(("selection", "decided_at"), "note"),
        "seconds": "number",
    },
    needs=[["claim_1"], ["claim_2"], ["combine"]],
    choices={"combine": {"yes": YES, "no": NO, "skip": ["-1", "-1.0", "s"]}},
)
DRUG_PAIRS = Schema(
    "drug pairs",
    {"drug_1": "text", "drug_2": "text", "problem": "text"},
    needs=[["drug_1"], ["drug_2"]],
    never=("claim_1", "patient_id", "prescription_id"),
    aliases={
        **{f"drug_{n}": [f"drug_{c}", f"medicine_{c}", f"medicine_{n}"] for n, c in ((1, "a"), (2, "b"))},
        "problem": ["status", "kind", "type", "reason"],
    },
)
VERDICT_SHEET = Schema(
    "verdicts",
    {"case": "key", "suspect": "choice", "reviewer": "key"},
    needs=[["case"], ["suspect"]],
    choices={"suspect": {"yes": YES, "no": NO, "skip": ["s", "?", "unsure"]}},
)

BY_PATIENT = (CLAIMS, PATIENTS, ENROLLMENT, STAYS, MEASUREMENTS, WIDE_MEASUREMENTS)
_OTHERS = (CONCEPTS, CONCEPT_STRENGTHS, LABELS, DRUG_PAIRS)
SCHEMAS = {s.name: s for s in (TOTALS, PRESCRIBERS, DRUGS, *BY_PATIENT, *_OTHERS)}


@cache
def layouts(wanted: Schema = TOTALS) -> tuple[Layout, ...]:
    """Our own column names for each table, the wanted one first; then each file in `layouts/`."""
    found = [
        Layout(f"own {schema.name}", schema, {}) for schema in dict.fromkeys((wanted, *SCHEMAS.values()))
    ]
    for file in sorted((files(__package__) / "layouts").iterdir(), key=lambda file: file.name):
        declared = tomllib.loads(file.read_text(encoding="utf-8"))
        schema, traits = SCHEMAS[declared.pop("table")], frozenset(declared.pop("traits", ()))
        found.append(Layout(schema=schema, traits=traits, headers=declared.pop("headers", {}), **declared))
    return tuple(found)
