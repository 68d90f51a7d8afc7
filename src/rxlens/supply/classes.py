"""Each product as one item in each class that it belongs to, in arrays for the kernels."""

import difflib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
import pyarrow as pa

from rxlens.claims.dataset import Bucket
from rxlens.claims.drugs.names import Component
from rxlens.claims.drugs.resolving import ATC_GROUPS, Drug
from rxlens.errors import InputError
from rxlens.kernels import Flags, Floats, Integers, bounds_of
from rxlens.storage.columns import texts
from rxlens.supply.settings import Level

STAR_CLASSES = {"C10AA": "statins", "C09": "RAS antagonists", "A10B": "non-insulin diabetes drugs"}
SPLIT_BY_STARS = ("lipid-lowering drugs", "antihypertensives", "diabetes drugs")
ATC_LETTERS = (1, 3, 4, 5, 7)  # At each level.
ATC_CODE = r"[ABCDGHJLMNPRSV]\d\d[A-Z]([A-Z](\d\d)?)?"


@dataclass(frozen=True)
class Catalog:
    """An item's *drug* is its ingredients in the item's class, such as hydrochlorothiazide/lisinopril.

    Every list of names is sorted, and codes are places in it.
    """

    classes: list[str]
    drugs: list[str]
    ingredients: list[str]

    product_items: Integers  # Bounds.
    product_is_named: Flags
    product_is_simple: Flags  # It has one ingredient, so a claim's own daily dose can only be of that.
    product_package_days: Floats
    item_class: Integers
    item_drug: Integers
    item_parts: Integers  # Bounds.
    part_ingredient: Integers
    part_strength: Floats  # NaN if unknown.

    @cached_property
    def texts(self) -> list[pa.Array]:
        """The classes, drugs and ingredients as Arrow holds them."""
        return list(map(texts, (self.classes, self.drugs, self.ingredients)))

    def supplies(self, bucket: Bucket, product: Integers, stated: Floats) -> Floats:
        """The days of each of a bucket's fills: as stated, or else those of its packages."""
        if np.isnan(self.product_package_days).all():
            return stated
        packages = bucket.read("fills", {"quantity": pl.Float64}).to_series().to_numpy()
        return np.where(np.isnan(stated), packages * self.product_package_days[product], stated)


def catalog_of(drugs: Sequence[Drug], level: Level, wanted: Sequence[str]) -> Catalog:
    items: dict[tuple[int, str], list[Component]] = {}
    for product, drug in enumerate(drugs):
        for part in drug.components:
            items.setdefault((product, _class_at(level, part)), []).append(part)
    if wanted:
        chosen = _chosen({name for _, name in items}, wanted)
        items = {key: parts for key, parts in items.items() if key[1] in chosen}
    parts = [part for members in items.values() for part in members]
    classes, item_class = _coded([name for _, name in items])
    names, item_drug = _coded(["/".join(part.ingredient for part in members) for members in items.values()])
    ingredients, part_ingredient = _coded([part.ingredient for part in parts])
    return Catalog(
        classes=classes,
        drugs=names,
        ingredients=ingredients,
        product_items=bounds_of(np.array([product for product, _ in items], int), len(drugs)),
        product_is_named=np.array([bool(drug.components) for drug in drugs], bool),
        product_is_simple=np.array([len(drug.components) == 1 for drug in drugs], bool),
        product_package_days=np.array([drug.days_per_package for drug in drugs], float),
        item_class=item_class,
        item_drug=item_drug,
        item_parts=np.cumsum([0, *map(len, items.values())]),
        part_ingredient=part_ingredient,
        part_strength=np.array([part.strength for part in parts], float),
    )


def _written_as_atc(part: Component) -> str | None:
    """The code, where the claims give one as the drug or its class."""
    texts = (text.upper() for text in (part.drug_class, part.ingredient) if text)
    return next((text for text in texts if re.fullmatch(ATC_CODE, text)), None)


def _class_at(level: Level, part: Component) -> str:
    if level == "all":
        return "all drugs"
    if level.startswith("atc") and (code := _written_as_atc(part) or part.atc):
        return code[: ATC_LETTERS[int(level[-1]) - 1]]
    if level == "ingredient" or not part.drug_class:
        return part.ingredient
    atc = part.atc or ""
    rest = "other " * (part.drug_class in SPLIT_BY_STARS) + part.drug_class
    if level == "subclass" and atc:
        return f"{part.drug_class} {atc[: ATC_GROUPS[0]]}"
    if level == "star":
        return next((name for start, name in STAR_CLASSES.items() if atc.startswith(start)), rest)
    return part.drug_class


def _chosen(classes: set[str], wanted: Sequence[str]) -> set[str]:
    by_key = {name.lower(): name for name in classes}
    for name in wanted:
        if name.lower() not in by_key:
            near = difflib.get_close_matches(name.lower(), by_key, n=1)
            hint = (
                f'Did you mean "{by_key[near[0]]}"?'
                if near
                else "`rxlens load` lists them in its drugs table."
            )
            raise InputError(f'--drug-class "{name}" is the class of no fill. {hint}')
    return {by_key[name.lower()] for name in wanted}


def _coded(names: Sequence[str]) -> tuple[list[str], Integers]:
    distinct = sorted(set(names), key=lambda name: (name.lower(), name))
    places = {name: place for place, name in enumerate(distinct)}
    return distinct, np.array([places[name] for name in names], np.int32)
