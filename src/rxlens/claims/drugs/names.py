"""Reading a drug's name: its ingredients, and the strength and class of each."""

import re
import unicodedata
from dataclasses import dataclass, field
from functools import cache, lru_cache

from rxlens.claims.drugs import strengths
from rxlens.claims.drugs.ingredients import (
    LOCAL_ROUTES,
    Ingredient,
    Product,
    as_used,
    ingredients,
    named_route,
    not_drugs,
    products,
    unnamed_route,
    word_lists,
    words,
)
from rxlens.claims.drugs.strengths import Amount

_Named = list[tuple[list[str], list[Amount]]]

_SHORTEST_UNKNOWN = 6
# Hyphens also join makers and biosimilar suffixes (teva-, -adaz), and slashes join initials (u/d).
_SHORTEST_PARTNER = {"-": 5, ",": 5, "/": 2}
_NUMERIC = "0123456789."
_SEPARATORS = frozenset(["/", ";", "+", "&", "and", "with"])
_SUPPLY_CLASSES = ("injection supplies", "glucose testing supplies")

_TOKEN = re.compile(rf"(?=[\d.]){strengths.SIZE}|([^\W\d]\w*|{strengths.STRENGTH}|\w+|[-/;+&,])")
# RxNorm's [brand] and approval number, the NHS's "m/r" and "(200 d)", and capsules that are called gels.
_ASIDE = re.compile(
    r"\[[^\[\]]*\]|\b(?:a?nda\d{6}|[cemgs]/[cfr]|(?:liqui|liquid|soft)[ -]gels?)\b|\(\d{1,3} ?d\)"
)
_JOINED_STRENGTH = re.compile(r"(?<=[a-z]{3})(?=\d[\d./]{0,12} ?(?:mg|mcg|%))")
# Flavours, devices and instructions: in brackets, or after the underscore that ends an NHS name.
_REMARK = re.compile(r"\([^()]*\)|_(?=[^_]* )[^_]*$")
_WORD = re.compile(r"\w+")
_VACCINE = re.compile(r"\b(?:vac|vacc|vaccines?|toxoids?)\b")


@dataclass(frozen=True)
class Component:
    """`strength` is per tablet, millilitre, gram or puff: masses in mg, and other units as they stand."""

    ingredient: str
    strength: float | None
    drug_class: str | None
    atc: str | None


@dataclass(slots=True)
class _Part:
    """The stretch of a name between two separators."""

    after: str = ""
    known: list[str] = field(default_factory=list)
    other_words: list[str] = field(default_factory=list)
    amounts: list[Amount] = field(default_factory=list)
    route: str | None = None

    @property
    def own_words(self) -> list[str]:
        return [word for word in self.other_words if word not in not_drugs()]


def components(name: str, strength: str | None = None) -> tuple[Component, ...]:
    """One component for each ingredient in `name`, sorted; at least one for any text.

    `strength` is the text of a strength column, and wins over a strength in the name. An unknown drug has
    no class, and is named by what is left without strength, salt and form.
    """
    text, tokens, _, named, names = _read(name)
    column = strengths.column_amounts(_folded(strength)) if strength else ()
    route, used = _as_used(name, "%" in text or any(amount.unit == "%" for amount in column))
    found = strengths.from_list(names, column) if column else {}
    found = found or _strengths_in(named, names, tokens, route)
    return tuple(Component(each.name, found.get(each.name), each.drug_class, each.atc) for each in used)


# A name comes with one strength after another.
@lru_cache(maxsize=64)
def _read(name: str) -> tuple[str, list[str], list[_Part], _Named, list[str]]:
    text = _folded(name)
    tokens = _tokens(text)
    parts = _parts(tokens)
    if len(parts) > 1 and parts[0].known and parts[0].other_words[:1] != tokens[:1]:
        _drop_remarks(parts, name)
    named = _named(parts, is_vaccine=_VACCINE.search(text) is not None)
    names = dict.fromkeys([each for part_names, _ in named for each in part_names] or [text or "(no name)"])
    return text, tokens, parts, named, list(names)


@lru_cache(maxsize=64)
def _as_used(name: str, in_percent: bool) -> tuple[str | None, list[Ingredient]]:
    """The route, and each ingredient as it is classed by that route."""
    _, tokens, parts, _, names = _read(name)
    route = named_route(tokens, [part.route for part in parts if part.route])
    route = route or unnamed_route(names, in_percent=in_percent)
    return route, [as_used(each, route, names) for each in sorted(names)]


def _folded(text: str) -> str:
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("–", "-")
    return " ".join(text.lower().replace("_", " ").split())


def _tokens(text: str) -> list[str]:
    text = _ASIDE.sub(" ", text).replace(" w/o ", " without ").replace(" w/", " with ")
    text = _JOINED_STRENGTH.sub(" ", text.replace(" n/sp", " nasal sp"))
    return [token for token in _TOKEN.findall(text) if token]


def _parts(tokens: list[str]) -> list[_Part]:
    parts = [part := _Part()]
    is_list = "and" in tokens  # Elsewhere a comma only sets off a qualifier: "heparin, porcine".
    place = 0
    while place < len(tokens):
        token = tokens[place]
        product, place = _product_at(tokens, place)
        if product is None and not part.known and not part.other_words:
            product = _truncations().get(token)
        if product is not None:
            part.known += product.ingredients
            part.route = part.route or product.route
        elif token in _SEPARATORS or token == "-" or (token == "," and is_list):
            parts.append(part := _Part(after=token))
        elif token[0] in _NUMERIC and any(amount.unit for amount in strengths.amounts(token)):
            part.amounts += strengths.amounts(token)
        elif token != ",":
            part.other_words.append(token)
    return parts


def _product_at(tokens: list[str], start: int) -> tuple[Product | None, int]:
    """The longest known name that starts here, and the place after it or after the unknown token."""
    phrases, beginnings = _phrases()
    phrase, end = tokens[start], start + 1
    longest = phrases.get(phrase), end
    while phrase in beginnings and end < len(tokens):
        end += tokens[end] in "-," and end + 1 < len(tokens)
        phrase, end = f"{phrase} {tokens[end]}", end + 1
        if phrase in phrases:
            longest = phrases[phrase], end
    return longest


def _drop_remarks(parts: list[_Part], name: str) -> None:
    """What follows a known drug as a remark names no further drug, whatever separators it has."""
    stated = set(_WORD.findall(_folded(_REMARK.sub(" ", name))))
    for part in parts[1:]:
        part.other_words = [word for word in part.other_words if word in stated or _drug_like(word)]


def _named(parts: list[_Part], *, is_vaccine: bool) -> _Named:
    """The ingredients of each part, known or not, with the amounts that follow them."""
    if is_vaccine:  # Its antigens and preservatives are no drugs of their own.
        return [([" ".join(word for part in parts for word in part.own_words) or "vaccine"], [])]
    known = {name for part in parts for name in part.known}
    redundant = known & _supplies()
    if redundant and known <= {*redundant, "insulin"}:
        return [([min(redundant)], [])]
    if any(name.startswith("insulin ") for name in known):
        redundant.add("insulin")

    named: _Named = []
    for part in parts if known else _hyphens_rejoined(parts):
        # A prefix such as "depo-" stands before its hyphen.
        joint = part.after or (parts[1].after if len(parts) > 1 else "")
        names = _part_names(part, shortest=_SHORTEST_PARTNER.get(joint, 1) if known else 0)
        if names := [name for name in dict.fromkeys(names) if name not in redundant]:
            named.append((names, part.amounts))
        elif named:
            named[-1][1].extend(part.amounts)
        elif part.amounts:
            named.append(([], part.amounts))
    return named


def _part_names(part: _Part, *, shortest: int) -> list[str]:
    """Beside a known drug, a part names a drug only with a word of `shortest` letters; 0 takes any."""
    own = part.own_words
    if part.known:
        return part.known + [word for word in own if _drug_like(word)]
    metal = word_lists()["metals"].get(part.other_words[0]) if part.other_words else None
    if metal and not (part.after in ("-", ",") and metal in ("potassium", "sodium")):
        rest = [word for word in own if word.isalpha() and word not in words("fillers")]
        if not rest and metal not in ingredients():
            rest = [word for word in part.other_words if word in words("salts")]
        return [" ".join([metal, *rest])]
    if shortest:
        own = [word for word in own if word not in words("fillers") and word[0].isalpha()]
    return [" ".join(own)] if own and max(map(len, own)) >= shortest else []


def _hyphens_rejoined(parts: list[_Part]) -> list[_Part]:
    """Two unknown drugs are in "foozapine-barzepam", but one in "drug-1" and in "co-foozapine"."""
    joined = parts[:1]
    for part in parts[1:]:
        sides = joined[-1].other_words[:1] + part.other_words[:1]
        if part.after != "-" or all(side.isalpha() and len(side) >= _SHORTEST_UNKNOWN for side in sides):
            joined.append(part)
        else:
            joined[-1].other_words += part.other_words
            joined[-1].amounts += part.amounts
    return joined


def _strengths_in(named: _Named, names: list[str], tokens: list[str], route: str | None) -> dict[str, float]:
    if len(named) > 1 and named[0][1] and all(len(part) == 1 and len(found) <= 1 for part, found in named):
        return strengths.from_neighbours([(part[0], found[0]) for part, found in named if found])
    is_local = route in LOCAL_ROUTES
    listed = [amount for _, found in named for amount in found]
    if listed:
        return strengths.from_list(names, [a for a in listed if not (is_local and a.may_be_tube_size)])
    numbers = [place for place, token in enumerate(tokens) if token[0] in _NUMERIC]
    if len(numbers) != 1 or is_local or route in ("inhaled", "transdermal"):
        return {}
    before, number, after = tokens[: numbers[0]], tokens[numbers[0]], tokens[numbers[0] + 1 :]
    # A lone number after a brand may be part of the brand: Humalog 75, Tylenol 8.
    is_generic = len(names) > 1 or names[0] in before
    if is_generic and all(word in not_drugs() and word not in words("counts") for word in after):
        return strengths.from_bare_numbers(names, strengths.amounts(number))
    return {}


@cache
def _phrases() -> tuple[dict[str, Product], frozenset[str]]:
    """Known names by their words, and the beginnings of those of several words."""
    phrases = {" ".join(t for t in _tokens(name) if t != "-"): product for name, product in products()}
    for metal in words("metals"):  # A metal may be a salt, which only its place in the name shows.
        phrases.pop(metal, None)
    beginnings = (phrase[: space.start()] for phrase in phrases for space in re.finditer(" ", phrase))
    return phrases, frozenset(beginnings)


@cache
def _truncations() -> dict[str, Product]:
    """The beginnings that fit one ingredient only. "Acetyl" and "pseudo" begin many drugs not listed here."""
    fitting: dict[str, list[str]] = {}
    for name in filter(str.isalpha, ingredients()):
        for length in range(_SHORTEST_UNKNOWN, len(name)):
            fitting.setdefault(name[:length], []).append(name)
    return {
        start: Product((names[0],))
        for start, names in fitting.items()
        if len(names) == 1
        and start not in not_drugs()
        and (len(start) > 7 or not start.endswith(("yl", "o")))
    }


@cache
def _supplies() -> frozenset[str]:
    return frozenset(name for name, each in ingredients().items() if each.drug_class in _SUPPLY_CLASSES)


@cache
def _stems() -> tuple[str, ...]:
    return tuple(words("stems"))


def _drug_like(word: str) -> bool:
    return len(word) > _SHORTEST_UNKNOWN and word.endswith(_stems())
