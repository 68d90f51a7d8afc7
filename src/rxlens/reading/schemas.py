"""What a table holds, whatever a file calls its columns."""

from collections.abc import Collection, Container, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import polars as pl

# An `id` repeats, as a prescriber's does; a `key` has too many values to remember, as a claim's has.
# An `amount` is a `number` that may be negative. A `note` is text that is kept as it is.
# A `label` is text that no word makes blank, since NA is sodium.
# A `measure` is an amount or else text, and comes out as a struct of `number` and `text`.
Kind = Literal[
    "id",
    "key",
    "text",
    "label",
    "note",
    "choice",
    "flag",
    "count",
    "headcount",
    "number",
    "amount",
    "measure",
    "period",
    "date",
]
REPEATED_KINDS = ("id", "text", "label", "choice", "flag")
NUMBER_KINDS = ("count", "headcount", "number", "amount")


@dataclass(frozen=True, eq=False)
class Rule:
    """A row for which `is_broken` holds is rejected."""

    column: str
    problem: str
    is_broken: pl.Expr


@dataclass(frozen=True, eq=False)
class Schema:
    """Two of one name are equal, as a worker's copy must be."""

    name: str
    columns: Mapping[str, Kind]
    # Each entry lists columns of which one will do.
    needs: Sequence[Sequence[str]]
    # A header with one of these belongs to another table, even if that one lacks a column.
    never: tuple[str, ...] = ()
    # Headers in common use, the likeliest first. One is taken where no layout has the column.
    aliases: Mapping[str, Sequence[str]] = field(default_factory=dict)
    # For each column of kind `choice`: its values, and their spellings in lower case.
    choices: Mapping[str, Mapping[str, Sequence[str]]] = field(default_factory=dict)
    rules: Sequence[Rule] = ()
    other_columns: Kind | None = None  # Without a kind, they are dropped.
    is_common: bool = False  # A file that nothing fits may well be one.

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Schema) and other.name == self.name

    def __hash__(self) -> int:
        return hash(self.name)

    def missing(self, found: Container[str]) -> list[Sequence[str]]:
        return [need for need in self.needs if not any(column in found for column in need)]

    def needed(self, found: Collection[str]) -> list[str]:
        """The column that meets each need."""
        return [next(column for column in need if column in found) for need in self.needs]


def lacking(source: str, missing: Sequence[Sequence[str]], why: str) -> str:
    """Names only our own columns: in a file without a header, the first row is someone's data."""
    options = " ".join(f"--column {need[0]}=HEADER" for need in missing)
    return (
        f"{source}: found no header for {_listed(missing)}. {why}\n"
        f"If the file has other names for them, pass {options}."
    )


def no_header(source: str, schema: Schema, found: Container[str]) -> str:
    return lacking(source, schema.missing(found), f"A table of {schema.name} needs {_listed(schema.needs)}.")


def if_of_another_kind(schemas: Sequence[Schema]) -> str:
    kinds = [
        f"\n  {each.name}: {', '.join(need[0] for need in each.needs)}" for each in schemas if each.is_common
    ]
    return "\nIf it is another kind of table, name these instead:" + "".join(kinds) if kinds else ""


def _listed(needs: Sequence[Sequence[str]]) -> str:
    return ", ".join(need[0] + (f" (or {' or '.join(need[1:])})" if need[1:] else "") for need in needs)
