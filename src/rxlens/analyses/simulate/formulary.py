"""The simulated plan's drugs and specialties, stretched to any number of each."""

import tomllib
from dataclasses import dataclass
from importlib.resources import files

import numpy as np

from rxlens.kernels import Floats


@dataclass(frozen=True)
class Formulary:
    drugs: list[str]
    brands: list[str | None]
    prices: Floats  # Dollars per 30 days.
    fields: list[str]
    popularity: Floats  # [field, drug]; rows sum to 1
    specialties: list[str]
    specialty_shares: Floats
    typical_claims: Floats
    mixes: Floats  # [specialty, field]; rows sum to 1


def formulary(rng: np.random.Generator, *, drugs: int = 0, specialties: int = 0) -> Formulary:
    """Past the listed ones, drugs are rare inventions and specialties vary the listed ones."""
    listed = tomllib.loads((files(__package__) / "formulary.toml").read_text(encoding="utf-8"))
    fields = list(listed["fields"])
    members = [[entry.split(": ") for entry in listed["fields"][field]] for field in fields]
    known = len({entry[0] for field in members for entry in field})
    for number in range(known, drugs):
        price = str(rng.lognormal(4.2, 1.4))
        members[number % len(fields)].append([f"Simulated Drug {number + 1:05d}", price])

    entries = {entry[0]: entry for field in members for entry in field}
    position = {name: index for index, name in enumerate(entries)}
    popularity = np.zeros((len(fields), len(entries)))
    for row, field in zip(popularity, members, strict=True):
        row[[position[entry[0]] for entry in field]] = (np.arange(len(field)) + 1.5) ** -1.25

    names = list(listed["specialties"])
    count = max(specialties, len(names))
    parents = [listed["specialties"][names[index % len(names)]] for index in range(count)]
    invented = np.arange(count) >= len(names)
    mixes = np.array([[parent["mix"].get(field, 0.0) for field in fields] for parent in parents])
    mixes[invented] *= rng.lognormal(0, 0.8, mixes[invented].shape)
    shares = np.array([parent["share"] for parent in parents]) * np.where(invented, 0.02, 1)
    return Formulary(
        drugs=list(entries),
        brands=[entry[2] if len(entry) > 2 else None for entry in entries.values()],
        prices=np.array([float(entry[1]) for entry in entries.values()]),
        fields=fields,
        popularity=popularity / popularity.sum(axis=1, keepdims=True),
        specialties=names + [f"Simulated Specialty {n + 1:03d}" for n in range(len(names), count)],
        specialty_shares=shares / shares.sum(),
        typical_claims=np.array([parent["claims"] for parent in parents], float),
        mixes=mixes / mixes.sum(axis=1, keepdims=True),
    )
