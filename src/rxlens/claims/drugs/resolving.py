"""From each product as the claims spell it to its ingredients, their strengths and their classes."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from itertools import zip_longest
from typing import Any

import polars as pl

from rxlens.claims.dataset import Dataset
from rxlens.claims.drug_types import drug_types
from rxlens.claims.drugs.descriptions import OMOP, Description, descriptions
from rxlens.claims.drugs.ingredients import ingredients
from rxlens.claims.drugs.names import Component, components
from rxlens.claims.spelling import commonest

BUILT_IN, CLAIMS = "the built-in reference", "the claims"
# ATC levels 4 and 3: a chemical and a pharmacological subgroup.
ATC_GROUPS = (5, 4)

_components = lru_cache(maxsize=50_000)(components)


@dataclass(frozen=True)
class Drug:
    """A resolved product. One that names nothing has no components."""

    components: tuple[Component, ...]
    name: str | None
    source: str | None  # What gave it a class, if anything did.
    days_per_package: float | None = None
    unit_price: float | None = None

    @property
    def ingredients(self) -> tuple[str, ...]:
        return tuple(part.ingredient for part in self.components)

    @property
    def generic_name(self) -> str:
        """The same for every brand, strength and form, so that analyses' tables join on it."""
        return "/".join(self.ingredients)


def resolve(dataset: Dataset) -> list[Drug]:
    """In the order of the dataset's products."""
    products = _named_by_others(dataset.products)
    said = descriptions(dataset, products)
    drugs = [
        _drug(product, said.get(code, [])) for code, product in enumerate(products.iter_rows(named=True))
    ]
    return _one_spelling(_with_classes_of_others(drugs, products["fills"]))


def drugs_table(dataset: Dataset, drugs: Sequence[Drug]) -> pl.DataFrame:
    """A row for each ingredient of each product."""
    rows = [
        (code, drug.name, drug.source, part.ingredient, part.strength, part.drug_class, part.atc)
        for code, drug in enumerate(drugs)
        for part in drug.components
    ]
    texts = dict.fromkeys(("name", "resolved_by", "ingredient"), str)
    schema = {"product": pl.UInt32, **texts, "unit_strength": float, "drug_class": str, "atc": str}
    resolved = pl.DataFrame(rows, schema, orient="row")
    names = resolved.select(drug="ingredient", brand="name", bnf_code=pl.lit(None, pl.String))
    given = [table.rows.collect() for table in dataset.side("drugs")]
    types, _ = drug_types(names, given, {}, count_addiction_treatment=True)
    as_given = dataset.products.drop("drug_class")[resolved["product"]]
    return as_given.hstack(resolved.drop("product")).hstack(types.select(pl.all().name.prefix("is_")))


def resolution(dataset: Dataset, drugs: Sequence[Drug]) -> str:
    """How much was resolved, and by what."""
    fills: Counter[str | None] = Counter()
    for drug, count in zip(drugs, dataset.products["fills"], strict=True):
        fills[drug.source] += count
    total, unknown = max(fills.total(), 1), fills.pop(None, 0)
    sources = "; ".join(f"{count / total:.1%} by {source}" for source, count in fills.most_common() if count)
    said = f"Drugs: {1 - unknown / total:.1%} of fills have a known class" + (
        f" ({sources})." if sources else "."
    )
    if not unknown:
        return said
    own = len({drug.ingredients for drug in drugs if drug.components and not drug.source})
    said += f" {own:,} drugs have none, so each is a class of its own."
    if any(drug.components and not drug.name for drug in drugs):
        said += " Add a drugs table, the FDA's product.txt or OMOP's concept table to name the codes."
    return said


def _named_by_others(products: pl.DataFrame) -> pl.DataFrame:
    """Where the claims name an NDC on some rows only, the name holds for the rest."""
    names = commonest(products.drop_nulls("ndc").rename({"fills": "claims"}), ["ndc"], "drug")
    joined = products.join(names, on="ndc", how="left", maintain_order="left")
    return joined.with_columns(drug=pl.coalesce("drug", "drug_right")).drop("drug_right")


def _drug(product: dict[str, Any], said: Sequence[Description]) -> Drug:
    def first(column: str) -> Any:
        for each in said:
            if each.row[column] is not None:
                return each.row[column]
        return None

    readings = list(_readings(product, said))
    if not readings:
        code = product["ndc"] or product["concept_id"]
        label = f"{'NDC' if product['ndc'] else 'concept'} {code}"
        strength = _components("unnamed", product["strength"])[0].strength
        readings = [(BUILT_IN, (Component(label, strength, None, None),) if code else ())]
    reader, parts = next((each for each in readings if _is_known(each[1])), readings[0])
    source = reader if _is_known(parts) else None

    if (atc := first("atc")) and (len(parts) == 1 or not source):
        atc = atc.upper()
        source = source or next(each.source for each in said if each.row["atc"])
        parts = tuple(replace(part, atc=atc, drug_class=part.drug_class or _class_of(atc)) for part in parts)
    if named := product["drug_class"] or first("drug_class"):
        source = (
            CLAIMS if product["drug_class"] else next(each.source for each in said if each.row["drug_class"])
        )
        parts = tuple(replace(part, drug_class=named) for part in parts)
    name = product["drug"] or first("drug") or first("ingredient")
    spelt = tuple(
        Component(_as_spelt(p.ingredient, name or ""), p.strength, p.drug_class, p.atc) for p in parts
    )
    return Drug(spelt, name, source, first("days_per_package"), first("unit_price"))


def _readings(
    product: dict[str, Any], said: Sequence[Description]
) -> Iterable[tuple[str, tuple[Component, ...]]]:
    """Ways to read a product, the most trusted first: a table's ingredients, its own name, a table's name."""
    own_strength = product["strength"]
    by_source: dict[tuple[str, bool], list[dict[str, Any]]] = {}
    for each in said:
        by_source.setdefault((each.source, each.by_code), []).append(each.row)
    listed = [
        (source, parts)
        for (source, _), rows in by_source.items()
        if (parts := _listed(rows, own_strength, product["drug"]))
    ]
    # OMOP's strengths may come without their units, and its names never do.
    yield from (reading for reading in listed if reading[0] != OMOP)
    if product["drug"]:
        strengths = {each.row["strength"] for each in said} - {None}
        yield (
            BUILT_IN,
            _components(product["drug"], own_strength or (strengths.pop() if len(strengths) == 1 else None)),
        )
    for each in said:
        if each.by_code and each.row["drug"]:
            yield each.source, _components(each.row["drug"], own_strength or _strength(each.row))
    yield from listed


def _listed(
    rows: Sequence[dict[str, Any]], own_strength: str | None, own_name: str | None
) -> tuple[Component, ...]:
    """The ingredients that one table lists for a product, in one row or in a row each."""
    rows = [row for row in rows if row["ingredient"]]
    if not rows:
        return ()
    if own_strength and len({row["ingredient"] for row in rows}) == 1:
        return _components(f"{rows[0]['ingredient']} {rows[0]['route'] or ''}", own_strength)
    found: dict[str, Component] = {}
    for row in rows:
        names, amounts, units = (
            (row[column] or "").split(";") for column in ("ingredient", "strength", "strength_unit")
        )
        if len(names) != len(amounts):
            names, amounts, units = [row["ingredient"]], [row["strength"]], [row["strength_unit"]]
        for name, amount, unit in zip_longest(names, amounts, units[: len(names)]):
            strength = _strength({"strength": amount, "strength_unit": unit})
            for part in _components(f"{name} {row['route'] or ''}", strength):
                is_in_doubt = found.get(part.ingredient, part).strength != part.strength
                found[part.ingredient] = replace(part, strength=None) if is_in_doubt else part
    # The table may name the ingredient, and the claim its strength.
    in_name = _components(own_name, own_strength) if own_name else ()
    stated = {part.ingredient: part.strength for part in in_name}
    if len(found) == len(in_name) == 1:
        stated = dict.fromkeys(found, in_name[0].strength)
    return tuple(
        replace(part, strength=stated.get(name) or part.strength) for name, part in sorted(found.items())
    )


def _strength(row: dict[str, Any]) -> str | None:
    return f"{row['strength']} {row['strength_unit'] or ''}".strip() if row["strength"] else None


def _is_known(parts: Sequence[Component]) -> bool:
    return bool(parts) and all(part.drug_class for part in parts)


@cache
def _class_of(atc: str) -> str:
    """The class of the reference's drugs that are nearest in the ATC tree."""
    for length in ATC_GROUPS:
        near = Counter(
            each.drug_class for each in ingredients().values() if (each.atc or "")[:length] == atc[:length]
        )
        if near:
            return str(near.most_common(1)[0][0])
    return f"ATC {atc[: ATC_GROUPS[-1]]}"


def _as_spelt(ingredient: str, name: str) -> str:
    """A drug that the reference does not know keeps the user's capitals."""
    if ingredient in ingredients():
        return ingredient
    if name.lower() == ingredient:  # As for every bare code. A pattern for each is slow to compile.
        return name
    match = re.search(rf"(?<!\w){re.escape(ingredient)}(?!\w)", name, re.I)
    return match[0] if match else ingredient


def _with_classes_of_others(drugs: Sequence[Drug], fills: pl.Series) -> list[Drug]:
    """Where the claims give a drug's class on some rows only, it holds for the rest."""
    keys = [drug.generic_name.lower() for drug in drugs]
    given = [
        drug.components[0].drug_class if drug.source == CLAIMS and drug.components else None for drug in drugs
    ]
    rows = pl.DataFrame(
        {"key": keys, "given": given, "claims": fills},
        schema_overrides={"key": pl.String, "given": pl.String},
    )
    classes = dict(commonest(rows, ["key"], "given").iter_rows())
    return [
        replace(
            drug,
            source=CLAIMS,
            components=tuple(replace(p, drug_class=classes[key]) for p in drug.components),
        )
        if key in classes and drug.source != CLAIMS
        else drug
        for key, drug in zip(keys, drugs, strict=True)
    ]


def _one_spelling(drugs: Sequence[Drug]) -> list[Drug]:
    """Of each ingredient and class, whatever the letter case in which tables give it."""
    spelt = {
        text
        for drug in drugs
        for part in drug.components
        for text in (part.ingredient, part.drug_class)
        if text
    }
    first = {text.lower(): text for text in sorted(spelt, reverse=True)}
    if len(first) == len(spelt):
        return list(drugs)

    def respelt(part: Component) -> Component:
        drug_class = part.drug_class and first[part.drug_class.lower()]
        return replace(part, ingredient=first[part.ingredient.lower()], drug_class=drug_class)

    return [replace(drug, components=tuple(map(respelt, drug.components))) for drug in drugs]
