"""The built-in drug reference: ingredients, their other names, and their class by route and partner."""

import csv
import tomllib
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from types import MappingProxyType
from typing import Any

LOCAL_ROUTES = ("nasal", "ophthalmic", "oromucosal", "otic", "topical", "vaginal")


@dataclass(frozen=True)
class Ingredient:
    name: str
    drug_class: str | None
    atc: str | None


@dataclass(frozen=True)
class Product:
    """What a name stands for. The ingredients are in the order of the label's strengths."""

    ingredients: tuple[str, ...]
    route: str | None = None


@cache
def ingredients() -> Mapping[str, Ingredient]:
    """Each ingredient by name, with the class and ATC code of its main outpatient use."""
    return MappingProxyType(
        {
            row["ingredient"]: Ingredient(row["ingredient"], row["drug_class"], row["atc"] or None)
            for row in _rows("ingredients.csv")
        }
    )


def products() -> Iterator[tuple[str, Product]]:
    """Every generic name, synonym and brand, with what it stands for."""
    for row in _rows("ingredients.csv"):
        for name in filter(None, [row["ingredient"], *row["other_names"].split("|")]):
            yield name, Product((row["ingredient"],))
    for row in _rows("products.csv"):
        for name in row["names"].split("|"):
            yield name, Product(tuple(row["ingredients"].split("|")), row["route"] or None)


def as_used(name: str, route: str | None, partners: Collection[str]) -> Ingredient:
    """An ingredient given by `route` in a product of `partners`. An unknown one has no class."""
    main = ingredients().get(name)
    if main is None or main.drug_class is None:
        return Ingredient(name, None, None)
    for drug in (name, main.drug_class):
        uses = _uses().get(drug, {})
        for when, (drug_class, atc) in uses.items():
            if when.startswith("with ") and when[5:] in partners and when[5:] != name:
                return Ingredient(name, drug_class, atc or None) if drug_class else main
        if route in uses:
            drug_class, atc = uses[route]
            return Ingredient(name, drug_class, atc or None) if drug_class else main
    main_route, _, group = main.drug_class.partition(" ")
    if route not in LOCAL_ROUTES or route == main_route:
        return main
    return Ingredient(name, f"{route} {group if main_route in LOCAL_ROUTES else main.drug_class}", None)


def named_route(tokens: Iterable[str], of_brands: Iterable[str]) -> str | None:
    """The most specific route that the words of a name, or its brands, give."""
    by_word = _route_words()
    named = [by_word[token] for token in tokens if token in by_word]
    named += [(list(word_lists()["routes"]).index(route), route) for route in of_brands]
    return min(named)[1] if named else None


def unnamed_route(names: Collection[str], *, in_percent: bool) -> str | None:
    """The route that a product's ingredients, or a strength given as a percentage, give away."""
    if len(names) > 1:
        for route, pairs in word_lists()["pair_routes"].items():
            if any(first in names and second in names for first, second in pairs):
                return route
    if in_percent:
        for route, listed in word_lists()["percent_routes"].items():
            if any(name in names for name in listed.split()):
                return route
    return None


@cache
def word_lists() -> dict[str, Any]:
    return tomllib.loads(_text("words.toml"))


@cache
def words(*lists: str) -> frozenset[str]:
    """The entries of the named word lists, together."""
    chosen = [word_lists()[name] for name in lists]
    return frozenset(word for each in chosen for word in (each.split() if isinstance(each, str) else each))


@cache
def not_drugs() -> frozenset[str]:
    return words("metals", "salts", "forms").union(_route_words())


@cache
def _route_words() -> dict[str, tuple[int, str]]:
    """For each word, its route's rank and name."""
    routes = [*word_lists()["routes"].items(), *word_lists()["weak_routes"].items()]
    return {word: (rank, route) for rank, (route, listed) in enumerate(routes) for word in listed.split()}


@cache
def _uses() -> dict[str, dict[str, tuple[str, str]]]:
    uses: dict[str, dict[str, tuple[str, str]]] = {}
    for row in _rows("uses.csv"):
        for drug in row["drugs"].split("|"):
            for when in row["when"].split("|"):
                uses.setdefault(drug, {})[when] = (row["drug_class"], row["atc"])
    return uses


def _rows(file_name: str) -> Iterator[dict[str, str]]:
    return csv.DictReader(line for line in _text(file_name).splitlines() if not line.startswith("#"))


def _text(file_name: str) -> str:
    return (files(__package__) / file_name).read_text(encoding="utf-8")
