"""Reading strengths, and deciding which ingredient each belongs to."""

import math
import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import permutations
from typing import NamedTuple

from rxlens.claims.drugs.ingredients import ingredients, word_lists, words

# A percentage is 10 mg in a gram or a millilitre. Units and milliequivalents stand as they are.
_SCALES = {
    **dict.fromkeys(["mg", "mgs", "milligram", "milligrams"], 1.0),
    **dict.fromkeys(["mcg", "ug", "μg", "microgram", "micrograms"], 0.001),
    **dict.fromkeys(["g", "gm", "gram", "grams"], 1000.0),
    **dict.fromkeys(["u", "iu", "unt", "unit", "units", "meq", "mmol"], 1.0),
    "%": 10.0,
}
_HOURS = {"h": 1.0, "hr": 1.0, "hrs": 1.0, "hour": 1.0, "hours": 1.0, "day": 24.0}
# Creams are dispensed by the gram, and RxNorm gives them per milligram. A dose by body size is no strength.
_DISPENSED_UNITS = {
    **dict.fromkeys(["ml", "cc", "g", "gm", "gram", "act", "actuat", "actuation", "dose", "spray"], 1.0),
    "l": 1000.0,
    "tsp": 5.0,
    "mg": 0.001,
    "kg": math.nan,
    "m2": math.nan,
}
_MOST_REORDERED = 4

_NUMBER = r"(?:[1-9]\d{0,2}(?:,\d{3}){1,3}(?!\d)|\d{1,9}(?:[.,]\d{1,12})?|\.\d{1,12})"
_UNIT = rf"(?:{'|'.join(sorted(_SCALES, key=len, reverse=True))})(?!\w)"
_PER_UNIT = rf"(?:{'|'.join(sorted([*_HOURS, *_DISPENSED_UNITS], key=len, reverse=True))})(?!\w)"
# "10 mg/500 mg" and "400 u/1.25 g" are two amounts. "0.01 mg/mg", "50 mcg/1 g" and "5 mg/1" are one.
_PER = rf"(?: ?/ ?| per | in )(?:1 ?g(?!\w)|(?:{_NUMBER} ?(?!m?g))?{_PER_UNIT}|1(?![\w.,]| ?{_UNIT}))"
_AMOUNT = rf"{_NUMBER}(?: ?{_UNIT}(?:-{_UNIT}){{0,3}}(?:{_PER})?)?"
# One amount or a list of them, in lower-case text with single spaces. Every repeat is bounded.
STRENGTH = rf"{_AMOUNT}(?:(?:-| ?[/;] ?){_AMOUNT}){{0,7}}(?![\w%])"
# A volume, a duration or a number of puffs: "10 ml", "24 hr".
SIZE = rf"{_NUMBER}[ -]?(?:ml|cc|hrs?|hours?|days?|act|actuat|doses?)(?!\w)"

_IS_STRENGTH = re.compile(STRENGTH).fullmatch
_AMOUNT_PARTS = re.compile(rf"({_NUMBER})(?: ?({_UNIT}(?:-{_UNIT})*)({_PER})?)?")
_PER_PARTS = re.compile(rf"(?: ?/ ?| per | in )({_NUMBER})? ?(.*)")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}(,\d{3})+")
_IN_COLUMN = re.compile(rf"(?<![\w.,-]){STRENGTH}")


class Amount(NamedTuple):
    value: float  # In milligrams, if it is a mass.
    unit: str  # Empty for a bare number.
    per: float | None  # Dispensed units, or the hours of a rate.
    is_rate: bool
    is_alone: bool
    is_ordered: bool  # The FDA's lists, with semicolons, need not follow the order of the name.

    @property
    def may_be_tube_size(self) -> bool:
        return self.is_alone and self.per is None and _SCALES.get(self.unit) == _SCALES["g"]


@lru_cache(maxsize=4096)
def amounts(strength: str) -> tuple[Amount, ...]:
    """The amounts in `strength`, or none if it is no STRENGTH. In "5-325 mg" the last unit serves for all."""
    if not _IS_STRENGTH(strength):
        return ()
    found = _AMOUNT_PARTS.findall(strength)
    last_units = found[-1][1].split("-")
    if len(last_units) not in (1, len(found)):
        return (Amount(math.nan, last_units[0], None, is_rate=False, is_alone=False, is_ordered=True),)
    read = []
    for place, (number, unit, over) in enumerate(found):
        unit = last_units[place] if len(last_units) > 1 else unit.partition("-")[0] or last_units[0]
        per, per_unit = None, ""
        if parts := _PER_PARTS.match(over):
            per_unit = parts[2]
            per = _number(parts[1] or "1") * _HOURS.get(per_unit, _DISPENSED_UNITS.get(per_unit, 1.0))
        value = _number(number) * _SCALES.get(unit, 1.0)
        read.append(Amount(value, unit, per, per_unit in _HOURS, len(found) == 1, ";" not in strength))
    return tuple(read)


@lru_cache(maxsize=4096)
def column_amounts(text: str) -> tuple[Amount, ...]:
    """The amounts in a strength column. Bare numbers count only if they are all that it holds."""
    found = _IN_COLUMN.findall(text)
    if found == [text]:
        return amounts(text)
    return tuple(amount for each in found if amounts(each)[0].unit for amount in amounts(each))


def from_list(names: Sequence[str], listed: Sequence[Amount]) -> dict[str, float]:
    """Strengths by ingredient, from amounts that are written apart from the names. Empty if in doubt."""
    if len(names) == 1:
        return _of_one(names[0], listed)
    if len(listed) != len(names) or (ordered := _in_order_of(names, _sharing_volume(listed))) is None:
        return {}
    return _per_unit(names, ordered)


def from_neighbours(written: Sequence[tuple[str, Amount]]) -> dict[str, float]:
    """Strengths by ingredient, where each amount follows its own: "A 325 MG / B 5 MG"."""
    by_name: dict[str, list[float]] = {}
    for (name, _), amount in zip(written, _sharing_volume([amount for _, amount in written]), strict=True):
        by_name.setdefault(name, []).append(_per_unit([name], [amount]).get(name, math.nan))
    totals = {
        name: sum(values) if name in words("summed_salts") else values[0]
        for name, values in by_name.items()
        if name in words("summed_salts") or len(set(values)) == 1
    }
    return {name: total for name, total in totals.items() if total > 0}


def from_bare_numbers(names: Sequence[str], listed: Sequence[Amount]) -> dict[str, float]:
    """Numbers without a unit in a name count only where they can hardly be anything but milligrams."""
    for name in names:
        known = ingredients().get(name)
        if known is None or not words("not_milligrams").isdisjoint((name, known.drug_class)):
            return {}
    strengths = from_list(names, listed)
    usual = word_lists()["usual_strengths"]
    if len(names) > 1 and not any(value in usual.get(name, ()) for name, value in strengths.items()):
        return {}
    return strengths


def _of_one(name: str, listed: Sequence[Amount]) -> dict[str, float]:
    """A strength may be stated twice, as in "2.5 mg/3 mL (0.083%)", but the two must agree."""
    values = [_per_unit([name], [amount]).get(name, math.nan) for amount in listed]
    if values and all(math.isclose(value, values[0], rel_tol=0.02) for value in values):
        return {name: values[0]}
    return {}


def _sharing_volume(listed: Sequence[Amount]) -> Sequence[Amount]:
    """In "7.5 mg-325 mg/15 mL" the volume holds both."""
    if not listed or (last := listed[-1]).per is None:
        return listed
    return [
        each._replace(per=last.per, is_rate=last.is_rate) if each.per is None and each.unit != "%" else each
        for each in listed
    ]


def _in_order_of(names: Sequence[str], listed: Sequence[Amount]) -> Sequence[Amount] | None:
    """The written order, unless the strengths that these ingredients are made in show another."""
    usual = [word_lists()["usual_strengths"].get(name, ()) for name in names]

    def fits(order: Sequence[Amount]) -> int:
        return sum(round(amount.value, 6) in made for amount, made in zip(order, usual, strict=True))

    orders = set(permutations(listed)) if len(names) <= _MOST_REORDERED else {tuple(listed)}
    scores = {order: fits(order) for order in orders}
    best = [order for order, score in scores.items() if score == max(scores.values())]
    if tuple(listed) in best and (listed[0].is_ordered or list(names) == sorted(names)):
        return listed
    all_fit = 0 < scores[best[0]] == sum(map(bool, usual))
    return best[0] if len(best) == 1 and all_fit and len(names) <= _MOST_REORDERED else None


def _per_unit(names: Sequence[str], listed: Sequence[Amount]) -> dict[str, float]:
    strengths = {}
    for name, amount in zip(names, listed, strict=True):
        per = 1.0 if amount.per is None else amount.per
        if amount.value > 0 and per > 0 and (not amount.is_rate or name in words("patch_drugs")):
            strengths[name] = float(f"{amount.value / per:.12g}")  # So that 50 mcg equals 0.05 mg.
    return strengths


def _number(text: str) -> float:
    """The comma groups thousands in "50,000", and is a decimal point in "0,5" and "0,125"."""
    return float(text.replace(",", "" if _THOUSANDS.fullmatch(text) else "."))
