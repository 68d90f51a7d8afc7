"""What each product counts as, and the morphine milligram equivalents (MME) in a unit of it."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from rxlens.analyses.screening.audit.lists import lists
from rxlens.analyses.screening.audit.settings import AuditSettings
from rxlens.claims.dataset import Dataset
from rxlens.claims.drug_types import drug_types
from rxlens.claims.drugs.descriptions import descriptions
from rxlens.claims.drugs.ingredients import named_route
from rxlens.claims.drugs.resolving import Drug
from rxlens.claims.drugs.strengths import column_amounts
from rxlens.errors import InputError
from rxlens.kernels import Flags, Floats, Integers

MCG_IN_A_MG = 1000
# No patch gives more an hour, so a greater strength is its whole content.
STRONGEST_PATCH_MG = 0.1
# For pain, buprenorphine comes in micrograms.
STRONGEST_BUPRENORPHINE_FOR_PAIN_MG = 0.9
_WORD = re.compile(r"[^\W\d_]+")


@dataclass(frozen=True)
class Products:
    """By product. What is unknown is NaN."""

    same: Integers  # Shared by the spellings of one drug at one strength.
    is_controlled: Flags
    is_opioid: Flags
    is_benzodiazepine: Flags
    package_days: Floats
    unit_mme: Floats  # In a tablet or a millilitre, or in a day of a patch.
    mg_mme: Floats  # In a milligram, where a claim's own daily dose can only be of the opioid.
    patch_days: Floats


class _Potency(NamedTuple):
    unit_mme: float = math.nan
    mg_mme: float = math.nan
    patch_days: float = math.nan


def products_of(dataset: Dataset, drugs: Sequence[Drug], settings: AuditSettings) -> Products:
    words = [set(_WORD.findall(" ".join(drug.ingredients).lower())) for drug in drugs]
    factors = _overridden("factors", settings.mme_factor, "--mme-factor", set().union(*words))
    patch_days = _overridden("patch_days", settings.patch_days, "--patch-days", set())

    def has(names: Sequence[str]) -> Flags:
        listed = set(names)
        return np.array([not listed.isdisjoint(own) for own in words], bool)

    is_benzodiazepine = has(lists()["benzodiazepines"].split())
    is_listed = is_benzodiazepine | has([*lists()["controlled"].split(), *lists()["factors"]])
    texts = _texts(dataset, drugs, np.flatnonzero(has(list(factors))))
    names = pl.DataFrame(
        {"drug": [drug.generic_name for drug in drugs], "brand": texts, "bnf_code": None},
        dict.fromkeys(("drug", "brand", "bnf_code"), pl.String),
    )
    given = [table.rows.collect() for table in dataset.side("drugs")]
    types, spared = drug_types(names, given, {}, count_addiction_treatment=False)
    is_opioid, is_spared, is_long_acting = (
        flags.to_numpy(writable=True) for flags in (types["opioid"], spared, types["long_acting_opioid"])
    )
    is_controlled = is_listed | is_opioid

    potencies = np.full((len(drugs), len(_Potency._fields)), np.nan)
    for product in np.flatnonzero(is_opioid).tolist():
        drug, text = drugs[product], texts[product]
        form = _form(drug, text, is_long_acting[product])
        is_spared[product] = form != "patch" and _treats_addiction(drug)
        # As in the published measures, what is injected does not count.
        is_opioid[product] = form != "injected" and not is_spared[product]
        potencies[product] = _potency(drug, text, form, factors, patch_days)

    # An opioid's slow and quick forms are often taken together, at the same strength.
    kinds: dict[object, int] = {}
    same = [
        kinds.setdefault((*((part.ingredient, part.strength) for part in drug.components), slow), len(kinds))
        for drug, slow in zip(drugs, is_long_acting, strict=True)
    ]
    return Products(
        np.array(same, np.int64),
        is_controlled & ~is_spared,
        is_opioid,
        is_benzodiazepine,
        np.array([drug.days_per_package for drug in drugs], float),
        *potencies.T,
    )


def _overridden(table: str, given: Mapping[str, float], option: str, others: set[str]) -> dict[str, float]:
    shipped, given = lists()[table], {name.lower(): value for name, value in given.items()}
    if unknown := sorted(set(given) - set(shipped) - others):
        also = ", or any ingredient in the claims" if others else ""
        raise InputError(f'{option} knows no "{unknown[0]}". It knows: {", ".join(shipped)}{also}.')
    return shipped | given


def _texts(dataset: Dataset, drugs: Sequence[Drug], opioids: Integers) -> list[str]:
    """Each product's name and strength. An opioid's code may also lead to its route and its unit."""
    products = dataset.products
    said = [[drug.name, strength] for drug, strength in zip(drugs, products["strength"], strict=True)]
    if dataset.side("drugs") or dataset.side("concepts"):
        for place, found in descriptions(dataset, products[opioids]).items():
            rows = [each.row for each in found if each.by_code]
            said[opioids[place]] += [
                row[name] for row in rows for name in ("drug", "route", "strength", "strength_unit")
            ]
    return [" ".join(filter(None, parts)).lower() for parts in said]


def _form(drug: Drug, text: str, is_long_acting: bool) -> str | None:
    words = set(_WORD.findall(text))
    route = named_route(words, ())
    named = {form for form, listed in lists()["forms"].items() if not words.isdisjoint(listed.split())}
    if route == "injected" or ("injected" in named and route != "oral"):
        return "injected"
    if route == "transdermal" or any(amount.is_rate for amount in column_amounts(text)):
        return "patch"
    if route == "nasal" or "nasal" in named:
        return "nasal"
    if "spray" in named:
        return "spray"
    if drug.ingredients == ("fentanyl",):
        if "ml" in words:
            return "injected"
        if is_long_acting and (drug.components[0].strength or 0) <= STRONGEST_PATCH_MG:
            return "patch"
    # In "solution 5 mg", the milligrams may be in 1 mL or in 5.
    return "liquid of unknown volume" if "liquid" in named and words.isdisjoint(("ml", "tsp")) else None


def _treats_addiction(drug: Drug) -> bool:
    return any(
        part.ingredient == "buprenorphine" and (part.strength or 0) > STRONGEST_BUPRENORPHINE_FOR_PAIN_MG
        for part in drug.components
    )


def _potency(
    drug: Drug, text: str, form: str | None, factors: Mapping[str, float], patch_days: Mapping[str, float]
) -> _Potency:
    found = [
        (name, part.strength or math.nan)
        for part in drug.components
        for name in _WORD.findall(part.ingredient.lower())
        if name in factors
    ]
    if len(found) != 1:
        return _Potency()
    ((name, strength),) = found
    factor = factors.get(f"{name}-{form}", math.nan if form == "patch" else factors[name])
    if factor == 0:
        return _Potency(0)
    if form == "patch":
        rates = (each.value / each.per for each in column_amounts(text) if each.is_rate and each.per)
        rate = next(rates, strength)
        if not (name in patch_days and rate <= STRONGEST_PATCH_MG):
            return _Potency()
        return _Potency(rate * MCG_IN_A_MG * factor, patch_days=patch_days[name])
    factor *= MCG_IN_A_MG if name == "fentanyl" else 1
    return _Potency(
        math.nan if form == "liquid of unknown volume" else strength * factor,
        factor if len(drug.components) == 1 else math.nan,
    )
