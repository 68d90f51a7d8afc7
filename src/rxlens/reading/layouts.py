"""Recognising a table by its header."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Literal

from rxlens.errors import InputError
from rxlens.reading.limits import MOST_COLUMNS
from rxlens.reading.schemas import Kind, Schema, if_of_another_kind, no_header
from rxlens.settings import column_name

FEWEST_PUBLISHED_HEADERS = 3
IGNORED = "none"  # As the user's header for a column, it says that the files have no such column.


class NoHeaderError(InputError):
    """No row names the columns of any table."""


@dataclass(frozen=True)
class Layout:
    """One publisher's names for a table's columns. The schema's own names are accepted too."""

    name: str
    schema: Schema
    # Where a file has several of a column's headers, the first that is not blank counts.
    headers: Mapping[str, Sequence[str]]
    # Names such as DATE and CODE mean little alone. With marks, the layout needs all of those headers.
    marks: Sequence[str] = ()
    # A pattern whose first group is the part of the cell to keep.
    extract: Mapping[str, str] = field(default_factory=dict)
    # The publisher's codes for a choice, in place of the schema's spellings.
    choices: Mapping[str, Mapping[str, Sequence[str]]] = field(default_factory=dict)
    decimal: Literal["point", "comma"] | None = None
    date_order: str | None = None
    traits: frozenset[str] = frozenset()
    # The user's headers, which replace ours in the files that have them.
    given: Mapping[str, Sequence[str]] = field(default_factory=dict)
    # Further columns that the user wants, outside the schema, and their headers.
    kept: Mapping[str, str] = field(default_factory=dict)
    # Headers that match this pattern are kept too, under their positions.
    numbered: str | None = None

    def published(self, keys: Sequence[str]) -> bool:
        """Whether a header is truly the publisher's, and does not just share a name such as "year"."""
        if "no other columns" in self.traits:
            return set(keys) == set(map(key, self.marks))
        if self.marks:
            return all(key(mark) in keys for mark in self.marks)
        present = [c for c, names in self.headers.items() if any(key(name) in keys for name in names)]
        return len(present) >= FEWEST_PUBLISHED_HEADERS and not self.schema.missing(present)

    @property
    def is_own(self) -> bool:
        return self.name == f"own {self.schema.name}"

    def borrowed(self) -> "Layout":
        """These names, without what is known of the publisher's files."""
        return replace(self, name=f"own {self.schema.name}", decimal=None, traits=frozenset())

    def positions(self, keys: Sequence[str]) -> dict[str, list[int]]:
        """Where each column stands in a header whose names have been through `key`."""
        named = {column: list(map(key, headers)) for column, headers in self.given.items()}
        free = set(keys).difference(*named.values())
        found, taken = {}, set[str]()
        for column in dict.fromkeys((*self.schema.columns, *self.headers, *self.schema.never)):
            if IGNORED in named.get(column, ()):
                continue
            known = dict.fromkeys(map(key, (*self.headers.get(column, ()), column)))
            aliases = () if self.marks else map(key, self.schema.aliases.get(column, ()))
            if not (wanted := [name for name in named.get(column, ()) if name in keys][:1]):
                wanted = [name for name in known if name in free] or [
                    n for n in aliases if n in free - taken
                ][:1]
            if wanted:
                taken.update(wanted)
                found[column] = [i for name in wanted for i, there in enumerate(keys) if there == name]
        return found


@dataclass(frozen=True)
class Header:
    layout: Layout
    names: Sequence[str]
    positions: Mapping[str, Sequence[int]]

    @property
    def used(self) -> list[int]:
        return sorted({place for places in self.positions.values() for place in places})

    @property
    def kinds(self) -> dict[str, Kind]:
        schema = self.layout.schema
        return {
            column: schema.columns.get(column, schema.other_columns or "note") for column in self.positions
        }

    def name_of(self, column: str) -> str:
        return self.names[self.positions[column][0]].strip()


@lru_cache(maxsize=4 * MOST_COLUMNS)
def key(name: str) -> str:
    """A header without its case, padding and punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


class HeaderSearch:
    """Tries rows as headers, and remembers the nearest miss for the message."""

    def __init__(self, source: str, layouts: Sequence[Layout]) -> None:
        self._source, self._layouts = source, layouts
        self._schema = layouts[0].schema
        self._found: dict[str, list[int]] = {}
        self._is_empty = True

    def match(self, names: Sequence[str]) -> Header | None:
        """The layout that explains most of the row, if it has all that the table needs."""
        if len(names) > MOST_COLUMNS:
            raise InputError(f"{self._source} has over {MOST_COLUMNS:,} columns, the limit.")
        keys = [key(name) for name in names]
        self._is_empty &= not any(keys)
        possible = [layout for layout in self._layouts if not layout.marks or layout.published(keys)]
        candidates = [(layout, layout.positions(keys)) for layout in possible]
        fitting = [pair for pair in candidates if not any(c in pair[1] for c in pair[0].schema.never)]
        # The best fit decides: a file that lacks one column of its table is not some lesser table.
        layout, found = max(
            fitting,
            key=lambda pair: (bool(pair[0].marks), len(pair[1]), not pair[0].schema.missing(pair[1])),
        )
        if layout.schema.missing(found):
            if len(found) > len(self._found):
                self._schema, self._found = layout.schema, found
            return None
        self._check_unique(names, keys, found.values())
        found |= {name: [keys.index(key(there))] for name, there in layout.kept.items() if key(there) in keys}
        if layout.numbered:
            found |= {str(n): [n] for n, name in enumerate(names) if re.match(layout.numbered, name)}
        if layout.published(keys):
            return Header(layout, names, found)
        others = _other_columns(names, layout.schema, found) if layout.schema.other_columns else {}
        return Header(layout.borrowed(), names, found | others)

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
        if self._is_empty:
            return NoHeaderError(f"{self._source} is empty.")
        if self.came_close:
            return NoHeaderError(no_header(self._source, self._schema, self._found))
        wanted, *others = dict.fromkeys(layout.schema for layout in self._layouts)
        return NoHeaderError(no_header(self._source, wanted, self._found) + if_of_another_kind(others))


def _other_columns(
    names: Sequence[str], schema: Schema, found: Mapping[str, Sequence[int]]
) -> dict[str, list[int]]:
    taken = {place for places in found.values() for place in places}
    others: dict[str, list[int]] = {}
    for place, name in enumerate(names):
        column = column_name(name)
        if column and place not in taken and column not in schema.columns:
            others.setdefault(column, [place])
    return others
