"""The simulated plan's conditions, drugs and doses, read into tables that refer to one another by row."""

import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from importlib.resources import files
from statistics import median_low
from typing import Any

import numpy as np
import polars as pl

from rxlens.analyses.simulate.formulary import formulary
from rxlens.analyses.simulate.totals import BRAND_MARKUP

Entry = dict[str, Any]

ACTIONS = ("raise", "lower", "add", "drop", "switch", "stop")
MG_PER_UNIT = {"MG": 1, "MCG": 0.001, "MG/0.5ML": 1, "UNIT/ML": 0.0364}  # The last is insulin glargine's.
BRAND_SHARE = 0.025
PRICED_DAYS = 30
STRENGTH_ELASTICITY = 0.25  # A tablet twice as strong costs far less than two.
CONDITION_DEFAULTS = {"acute": False, "metabolic": False, "taper": False, "oldest": 200}
DRUG_DEFAULTS = {"first": 0, "added": 0, "start": 2, "target": 1, "lasts": 1, "unit": "MG", "days": []}


@dataclass(frozen=True)
class Catalog:
    conditions: list[Entry]
    measurements: dict[str, Entry]
    drugs: pl.DataFrame  # A row for each drug of each condition.
    strands: pl.DataFrame  # One strength of a drug, so many a day.
    ways: pl.DataFrame  # drug, level, way, strand: the one or two strands that make up a dose
    ingredients: pl.DataFrame  # strand, ingredient, daily_ng

    def of_conditions(self, key: str) -> np.ndarray:
        return np.array([condition[key] for condition in self.conditions])

    def of_drugs(self, column: str) -> np.ndarray:
        return self.drugs[column].to_numpy()

    def of_strands(self, column: str) -> np.ndarray:
        return self.strands[column].to_numpy()


@cache
def catalog() -> Catalog:
    listed = tomllib.loads((files(__package__) / "conditions.toml").read_text(encoding="utf-8"))
    conditions = [CONDITION_DEFAULTS | entry | {"name": name} for name, entry in listed["conditions"].items()]
    drugs = list(_drugs(conditions))
    strands: list[Entry] = []
    ways, ingredients = [], []
    for number, drug in enumerate(drugs):
        tablets = sorted({tablet for dose in drug["doses"] for way in dose for tablet in way})
        row = {tablet: len(strands) + index for index, tablet in enumerate(tablets)}
        for tablet in tablets:
            strands.append(_strand(drug, tablet) | {"drug": number, "twin": row[_twin(drug, tablet)]})
            ingredients += [(row[tablet], *ingredient) for ingredient in _daily_nanograms(drug, tablet)]
        for level, dose in enumerate(drug["doses"]):
            # A dose that is made up in one way only has that as its second way too.
            ways += [(number, level, way, row[tablet]) for way in (0, 1) for tablet in dose[way % len(dose)]]
    return Catalog(
        conditions=conditions,
        measurements=listed["measurements"],
        drugs=pl.DataFrame([drug["row"] for drug in drugs], infer_schema_length=None),
        strands=pl.DataFrame(strands, infer_schema_length=None),
        ways=pl.DataFrame(ways, ["drug", "level", "way", "strand"], orient="row"),
        ingredients=pl.DataFrame(ingredients, ["strand", "ingredient", "daily_ng"], orient="row"),
    )


def _drugs(conditions: list[Entry]) -> Iterator[Entry]:
    sold = formulary(np.random.default_rng(0))
    priced = {
        name: {"price": price, "brand": brand}
        for name, price, brand in zip(sold.drugs, sold.prices, sold.brands, strict=True)
    }
    for number, condition in enumerate(conditions):
        kinds: dict[str, int] = {}
        ingredients: dict[str, int] = {}
        for name, entry in condition["drugs"].items():
            bases = [part.split()[0].lower() for part in name.split("/")]
            drug = DRUG_DEFAULTS | {"ingredients": bases, "brand": None} | priced.get(name, {}) | entry
            drug["doses"] = [[_tablets(way) for way in dose.split(" | ")] for dose in drug["doses"]]
            drug["row"] = {
                "condition": number,
                "name": name,
                "brand": drug["brand"],
                "brand_share": float(drug.get("brand_share", BRAND_SHARE) if drug["brand"] else 0),
                "brand_markup": drug.get("brand_price", drug["price"] * BRAND_MARKUP) / drug["price"],
                "kinds": _bits(drug.get("kinds", [condition["therapy"]]), kinds),
                "ingredients": _bits(drug["ingredients"], ingredients),
                "levels": len(drug["doses"]),
                "start": min(drug["start"], len(drug["doses"])),
                "lasts": float(drug["lasts"]),
            } | {key: drug[key] for key in ("first", "added", "target", "days")}
            yield drug


def _bits(names: list[str], places: dict[str, int]) -> int:
    return sum(1 << places.setdefault(name, len(places)) for name in names)


def _tablets(way: str) -> list[tuple[str, float]]:
    """Each strength in "2x100+50", and how many of it a day."""
    parts = [part.rpartition("x") for part in way.split("+")]
    return [(strength, float(Fraction(count or 1))) for count, _, strength in parts]


def _twin(drug: Entry, tablet: tuple[str, float]) -> tuple[str, float]:
    """The same dose from another strength, if there is one."""
    for dose in drug["doses"]:
        if [tablet] in dose:
            return next((way[0] for way in dose if len(way) == 1 and way != [tablet]), tablet)
    return tablet


def _strand(drug: Entry, tablet: tuple[str, float]) -> Entry:
    strength, per_day = tablet
    usual_strength, usual_per_day = drug["doses"][(len(drug["doses"]) - 1) // 2][0][0]
    stronger = float(strength.split("-")[0]) / float(usual_strength.split("-")[0])
    priced_doses = usual_per_day * median_low(drug["days"] or [PRICED_DAYS])
    pack_doses, pack_quantity = drug.get("pack", (1, 1))
    return {
        "strength": f"{strength} {drug['unit']}",
        "quantity_a_day": per_day * pack_quantity / pack_doses,
        "pack_days": pack_doses / per_day if "pack" in drug else 1.0,
        "pack_quantity": float(pack_quantity),
        "unit_price": drug["price"]
        * stronger**STRENGTH_ELASTICITY
        / priced_doses
        * pack_doses
        / pack_quantity,
    }


def _daily_nanograms(drug: Entry, tablet: tuple[str, float]) -> list[tuple[str, int]]:
    """Whole numbers, so that doses add up and cancel exactly."""
    strength, per_day = tablet
    return [
        (name, round(float(amount) * per_day * MG_PER_UNIT[drug["unit"]] * 1e6))
        for name, amount in zip(drug["ingredients"], strength.split("-"), strict=True)
    ]
