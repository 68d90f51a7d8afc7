"""What was read, and what became of every row."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from rxlens.reading import Table
from rxlens.storage import hashing

REPEATS = "repeats"


@dataclass(frozen=True)
class Intake:
    """Rows read = used + netted + rejected. Rows set aside are sound, so they count as used."""

    inputs: list[dict[str, Any]]
    netted: Mapping[str, int]  # By cause, as is `set_aside`.
    set_aside: Mapping[str, int]
    rejected: pl.DataFrame
    notes: Sequence[str] = ()

    @property
    def rows(self) -> dict[str, int]:
        read, rejected = (
            sum(entry[count] for entry in self.inputs) for count in ("rows_read", "rows_rejected")
        )
        netted = sum(self.netted.values())
        return {"read": read, "used": read - netted - rejected, "netted": netted, "rejected": rejected}

    @property
    def record(self) -> dict[str, Any]:
        return {"inputs": self.inputs, "rows": self.rows, "netted": self.netted, "set_aside": self.set_aside}

    def counting(self, *, netted: Mapping[str, int] = {}, set_aside: Mapping[str, int] = {}) -> "Intake":
        """With these rows added to the counts."""
        return replace(self, netted=_added(self.netted, netted), set_aside=_added(self.set_aside, set_aside))

    def __add__(self, other: "Intake") -> "Intake":
        both = replace(
            self, inputs=self.inputs + other.inputs, rejected=pl.concat([self.rejected, other.rejected])
        )
        return both.counting(netted=other.netted, set_aside=other.set_aside)

    def summary(self) -> list[str]:
        rows = self.rows
        lines = [
            f"Rows: {rows['read']:,} read = {rows['used']:,} used + {rows['netted']:,} netted"
            f" + {rows['rejected']:,} rejected{' (see the rejected table)' if rows['rejected'] else ''}."
        ]
        if len(self.inputs) > 1:
            files = Counter(entry["table"] for entry in self.inputs)
            lines.insert(0, f"Files: {', '.join(f'{count:,} of {table}' for table, count in files.items())}.")
        for title, counts in (("Rows netted", self.netted), ("Rows set aside", self.set_aside)):
            if counts:
                lines.append(f"{title}: {by_cause(counts)}.")
        return [*lines, *self.notes]


def by_cause(counts: Mapping[str, int]) -> str:
    return "; ".join(f"{count:,} {why}" for why, count in counts.items() if count)


@contextmanager
def taking_in(tables: Sequence[Table]) -> Iterator[Callable[[], Intake]]:
    """Hash the files while the block reads them. Yields a function to call once it has."""
    with hashing(table.path for table in tables) as hash_of:

        def described(table: Table) -> dict[str, Any]:
            return {
                "name": table.name,
                "sha256": hash_of(table.path),
                "table": table.layout.schema.name,
                "layout": table.layout.name,
                "rows_read": table.rows_read,
                "rows_rejected": table.rows_rejected,
            }

        yield lambda: Intake([described(t) for t in tables], {}, {}, pl.concat(t.rejected for t in tables))


def _added(counts: Mapping[str, int], more: Mapping[str, int]) -> dict[str, int]:
    return {why: int(count) for why, count in sorted((Counter(counts) + Counter(more)).items())}
