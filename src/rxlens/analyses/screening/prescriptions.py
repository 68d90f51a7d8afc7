"""A bucket's fills as prescriptions: those of one id, or else a patient's from one prescriber on one day."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from rxlens.analyses.screening.variables import AGE, AGES, MEDICINE, SEX, SEXES, SPECIALTY, Variables
from rxlens.claims.dataset import Bucket
from rxlens.claims.dataset.people import age_on
from rxlens.claims.dataset.stored import DAWN, DUSK, dated, day_numbers
from rxlens.kernels import Flags, Integers, factorised, kernel, run_starts, stable_order
from rxlens.storage.parquet import appearing_whole

PROVIDERS = ("prescriber_id", "pharmacy_id")
BY_LINE = "line_"
# A patient grows older, but counts as one recipient of a medicine or a specialty, at the age they began.
FIRST_AGE = "(first age)"
# More than any one visit has. Only a shared or a blank-like id does, and its pairs would grow as the square.
MOST_MEDICINES_PAIRED = 100
_READ = {
    **dict.fromkeys(("patient", "product", SEX, SPECIALTY, *PROVIDERS), pl.UInt32),
    "prescription_id": pl.String,
    "fill_date": pl.Date,
    AGE: pl.Float64,
    "cost": pl.Float64,
}


@dataclass(frozen=True)
class Prescriptions:
    """A *line* is one medicine of a prescription. An *owner* is its patient, or without one itself.

    An owner's prescriptions stand together. Values are codes, and -1 where they are unknown.
    """

    heads: pl.DataFrame  # owner, medicines, sex, age, first age and specialty; and what only tables show.
    lines: pl.DataFrame  # medicine, first age, and the other categories.

    def __len__(self) -> int:
        return len(self.heads)

    def __getitem__(self, column: str) -> Integers:
        return self.heads[column].to_numpy()

    @cached_property
    def bounds(self) -> Integers:
        return np.concatenate([[0], np.cumsum(self["medicines"])])

    @cached_property
    def of_line(self) -> Integers:
        return np.repeat(np.arange(len(self)), self["medicines"])

    def by_line(self, variable: str) -> Integers:
        column = MEDICINE if variable == MEDICINE else BY_LINE + variable
        return self.lines[column].to_numpy() if column in self.lines else self[variable].take(self.of_line)

    @cached_property
    def pairs(self) -> tuple[Integers, Integers, Integers]:
        """The earlier and the later line of each pair, and the bounds of each prescription's pairs."""
        sizes = self["medicines"].astype(np.int64)
        bounds = np.concatenate([[0], np.cumsum(sizes * (sizes - 1) // 2 * (sizes <= MOST_MEDICINES_PAIRED))])
        first, second = np.empty((2, bounds[-1]), np.intp)
        _pair_up(self.bounds, bounds, first, second)
        return first, second, bounds

    def only(self, is_kept: Flags) -> "Prescriptions":
        return Prescriptions(self.heads.filter(is_kept), self.lines.filter(is_kept[self.of_line]))

    def save(self, stem: Path) -> None:
        for table, suffix in ((self.heads, ".heads"), (self.lines, ".lines")):
            with appearing_whole(stem.with_suffix(suffix)) as unfinished:
                table.write_ipc(unfinished)

    @classmethod
    def open(cls, stem: Path) -> "Prescriptions":
        return cls(*(pl.read_ipc(stem.with_suffix(suffix).read_bytes()) for suffix in (".heads", ".lines")))


def prescriptions_of(
    bucket: Bucket, medicine_of_product: Integers, variables: Variables
) -> tuple[Prescriptions, Counter[str]]:
    """Also counts the fills set aside. Where a prescription's fills disagree, the greatest value counts."""
    others = [name for name in variables.categories if name not in (SPECIALTY, *PROVIDERS)]
    fills = bucket.read(
        "fills", _READ | {variables.column_of(name) or "product": pl.UInt32 for name in others}
    )
    fills = fills.with_columns(medicine=medicine_of_product[fills["product"].to_numpy()])
    is_named = fills[MEDICINE] >= 0
    is_placed = fills["prescription_id"].is_not_null() | (
        fills["patient"].is_not_null() & fills["fill_date"].is_not_null()
    )
    set_aside = {
        "with a blank drug": int((~is_named).sum()),
        "with no prescription_id, nor a patient_id and a fill_date": int((is_named & ~is_placed).sum()),
    }
    fills = fills.filter(is_named & is_placed)

    number = _numbered(fills)
    medicine = fills[MEDICINE].to_numpy()
    order = stable_order(number * len(medicine_of_product) + medicine)
    number = number[order]
    starts, line_starts = run_starts(number), run_starts(number, medicine[order])
    first, line = order[starts], order[line_starts]

    def greatest(values: pl.Series) -> Integers:
        if not values.count():
            return np.full(len(first), -1, np.int32)
        found = np.full(len(first), -1, np.int32)
        _raise_to(found, number, order, _codes(values))
        return found

    patient = _codes(fills["patient"][first])
    people = bucket.read(
        "patients", {SEX: pl.String, "birth_date": pl.Date} | dict.fromkeys(others, pl.String)
    )
    people = people.extend(people.clear(1))[np.where(patient < 0, len(people) - 1, patient)]
    heads = fills.select("prescription_id", "fill_date")[first].with_columns(
        patient=patient,
        owner=np.where(patient < 0, -1 - np.arange(len(first), dtype=np.int32), patient),
        medicines=np.bincount(number[line_starts]).astype(np.int32),
        sex=_either(greatest(_looked_up(fills[SEX], variables.sex)), _places(people[SEX], pl.Series(SEXES))),
        **{name: greatest(fills[name]) for name in PROVIDERS},
    )
    age = _either(
        greatest(_plausible(fills[AGE])), _codes(_plausible(age_on(people["birth_date"], heads["fill_date"])))
    )
    specialty = _either(greatest(fills[SPECIALTY]), variables.specialty[heads["prescriber_id"].to_numpy()])
    heads = heads.with_columns(
        age=age, specialty=variables.first_spelling[specialty], cost=_costs(fills, order, number)
    )

    owner, of_line = heads["owner"].to_numpy(), number[line_starts]
    heads = heads.with_columns(pl.Series(FIRST_AGE, _first_ages(owner, heads[SPECIALTY].to_numpy(), age)))
    lines = {
        MEDICINE: medicine[line],
        BY_LINE + FIRST_AGE: _first_ages(owner[of_line], medicine[line], age[of_line]),
    }
    for name in others:
        column = variables.column_of(name)
        values = _codes(fills[column])[line] if column else _places(people[name], variables.names)[of_line]
        lines[BY_LINE + name] = variables.first_spelling[values]
    return Prescriptions(heads, pl.DataFrame(lines)), Counter(set_aside)


def _numbered(fills: pl.DataFrame) -> Integers:
    """Each fill's prescription, from 0 in the order of the fills, which is that of their owners."""
    ids = fills["prescription_id"]
    if not fills["patient"].count():
        return ids.rle_id().to_numpy().astype(np.int64)
    day, within = day_numbers(fills["fill_date"], DAWN), _codes(fills["prescriber_id"]) + 1
    if ids.count():
        named = ids.is_not_null().to_numpy()
        day = np.where(named, DUSK, day)
        within = np.where(named, ids.to_arrow().dictionary_encode().indices.fill_null(0), within)
    key = dated(_codes(fills["patient"]) + 1, day) * (int(within.max()) + 1) + within
    return factorised(key)[0].astype(np.int64)


def _codes(values: pl.Series) -> Integers:
    return values.cast(pl.Int32, wrap_numerical=True).fill_null(-1).to_numpy()


def _looked_up(codes: pl.Series, lookup: Integers) -> pl.Series:
    return pl.Series(lookup)[codes] if codes.count() else codes


def _places(texts: pl.Series, names: pl.Series) -> Integers:
    return _codes(texts.cast(pl.Enum(names), strict=False).to_physical() if texts.count() else texts)


def _either(codes: Integers, otherwise: Integers) -> Integers:
    return np.where(codes < 0, otherwise, codes)


def _plausible(ages: pl.Series) -> pl.Series:
    return pl.select(pl.when(ages.is_between(0, AGES, "left")).then(ages)).to_series()


def _costs(fills: pl.DataFrame, order: Integers, number: Integers) -> pl.Series:
    """Null if any fill's is."""
    if not fills["cost"].count():
        return pl.Series(dtype=pl.Float64).clear(int(number.max(initial=-1)) + 1)
    return pl.Series(np.bincount(number, (fills["cost"].to_numpy()[order] * 100).round()) / 100).fill_nan(
        None
    )


def _first_ages(owner: Integers, value: Integers, age: Integers) -> Integers:
    """The owner's age when they first had the value."""
    if owner.max(initial=-1) < 0:
        return age
    known = np.flatnonzero(age >= 0)
    use, firsts = factorised((owner[known].astype(np.int64) << 32) + value[known])
    first_age = age.copy()
    first_age[known] = age[known][firsts][use]
    return first_age


@kernel
def _raise_to(greatest: Integers, number: Integers, order: Integers, values: Integers) -> None:
    for place in range(len(order)):
        greatest[number[place]] = max(greatest[number[place]], values[order[place]])


@kernel
def _pair_up(lines: Integers, pairs: Integers, first: Integers, second: Integers) -> None:
    for prescription in range(len(lines) - 1):
        one = other = lines[prescription]
        for pair in range(pairs[prescription], pairs[prescription + 1]):
            other += 1
            if other == lines[prescription + 1]:
                one += 1
                other = one + 1
            first[pair], second[pair] = one, other
