"""Recognising a table by its header."""

import re
import unicodedata
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from rxlens.errors import InputError
from rxlens.reading.limits import MOST_COLUMNS

Kind = Literal["id", "text", "count", "headcount", "number", "flag", "period"]

NUMBER_KINDS = ("count", "headcount", "number")
FEWEST_PUBLISHED_HEADERS = 3


class NoHeaderError(InputError):
    """No row names the columns of any table."""


@dataclass(frozen=True)
class Schema:
    name: str
    columns: Mapping[str, Kind]
    needs: tuple[str, ...]
    # A header with one of these belongs to another table, even if that one lacks a column.
    never: tuple[str, ...] = ()

    def missing(self, found: Container[str]) -> list[str]:
        return [column for column in self.needs if column not in found]


@dataclass(frozen=True)
class Layout:
    """One publisher's names for a table's columns. The schema's own names are accepted too."""

    name: str
    schema: Schema
    # Where a file has several of a column's headers, the first that is not blank counts.
    headers: Mapping[str, Sequence[str]]
    # A pattern whose first group is the part of the cell to keep.
    extract: Mapping[str, str] = field(default_factory=dict)
    decimal: Literal["point", "comma"] | None = None
    traits: frozenset[str] = frozenset()
    # The user's headers, which replace ours in the files that have them.
    given: Mapping[str, str] = field(default_factory=dict)

    def published(self, keys: Sequence[str]) -> bool:
        """Whether a header is truly the publisher's, and does not just share a name such as "year"."""
        present = [c for c, names in self.headers.items() if any(key(name) in keys for name in names)]
        return len(present) >= FEWEST_PUBLISHED_HEADERS and set(self.schema.needs) <= set(present)

    def borrowed(self) -> "Layout":
        """These names, without what is known of the publisher's files."""
        return replace(self, name=f"own {self.schema.name}", decimal=None, traits=frozenset())

    def positions(self, keys: Sequence[str]) -> dict[str, list[int]]:
        """Where each column stands in a header whose names have been through `key`."""
        named = {column: key(header) for column, header in self.given.items()}
        found = {}
        for column in (*self.schema.columns, *self.schema.never):
            if named.get(column) in keys:
                wanted = [named[column]]
            else:
                known = dict.fromkeys(map(key, (*self.headers.get(column, ()), column)))
                wanted = [name for name in known if name not in named.values()]
            if places := [i for name in wanted for i, there in enumerate(keys) if there == name]:
                found[column] = places
        return found


@dataclass(frozen=True)
class Header:
    layout: Layout
    names: Sequence[str]
    positions: Mapping[str, Sequence[int]]

    @property
    def used(self) -> list[int]:
        return sorted({place for places in self.positions.values() for place in places})

    def name_of(self, column: str) -> str:
        return self.names[self.positions[column][0]].strip()


def key(name: str) -> str:
    """A header without its case, padding and punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


class HeaderSearch:
    """Tries rows as headers, and remembers the nearest miss for the message."""

    def __init__(self, source: str, layouts: Sequence[Layout]) -> None:
        self._source, self._layouts = source, layouts
        self._found: dict[str, list[int]] = {}
        self._is_empty = True

    def match(self, names: Sequence[str]) -> Header | None:
        """The layout that explains most of the row, if it has all that the table needs."""
        if len(names) > MOST_COLUMNS:
            raise InputError(f"{self._source} has over {MOST_COLUMNS:,} columns, the limit.")
        keys = [key(name) for name in names]
        self._is_empty &= not any(keys)
        candidates = [(layout, layout.positions(keys)) for layout in self._layouts]
        main = self._layouts[0].schema
        self._found = max(
            [self._found, *(found for layout, found in candidates if layout.schema == main)], key=len
        )
        # The best fit decides: a file that lacks one column of its table is not some lesser table.
        fitting = [pair for pair in candidates if not any(c in pair[1] for c in pair[0].schema.never)]
        layout, found = max(fitting, key=lambda pair: (len(pair[1]), not pair[0].schema.missing(pair[1])))
        if layout.schema.missing(found):
            return None
        self._check_unique(names, keys, found.values())
        return Header(layout if layout.published(keys) else layout.borrowed(), names, found)

    def _check_unique(
        self, names: Sequence[str], keys: Sequence[str], positions: Iterable[Sequence[int]]
    ) -> None:
        for place in (place for places in positions for place in places):
            if keys.count(keys[place]) > 1:
                raise InputError(
                    f'{self._source} has two columns named "{names[place].strip()}". Remove one.'
                )

    @property
    def came_close(self) -> bool:
        """Whether some row was the header of a table that lacks a column."""
        return len(self._found) > 1

    def failure(self) -> NoHeaderError:
        """Names only our own columns: in a file without a header, the first row is someone's data."""
        if self._is_empty:
            return NoHeaderError(f"{self._source} is empty.")
        return NoHeaderError(no_header(self._source, self._layouts[0].schema, self._found))


def no_header(source: str, schema: Schema, found: Container[str]) -> str:
    missing = schema.missing(found)
    options = " ".join(f"--column {column}=HEADER" for column in missing)
    return (
        f"{source}: found no header for {', '.join(missing)}. "
        f"A table of {schema.name} needs {', '.join(schema.needs)}.\n"
        f"If the file has other names for them, pass {options}."
    )
