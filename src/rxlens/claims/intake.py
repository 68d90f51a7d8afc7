"""What was read, and what became of every row."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from rxlens.reading import Table


@dataclass(frozen=True)
class Intake:
    """Rows read = used + netted + rejected. Rows set aside are sound, so they count as used."""

    inputs: list[dict[str, Any]]
    rows: dict[str, int]
    set_aside: dict[str, int]
    rejected: pl.DataFrame

    @classmethod
    def of(
        cls, tables: Sequence[Table], hashes: Sequence[str | None], netted: int, set_aside: Counter[str]
    ) -> "Intake":
        read = sum(table.rows_read for table in tables)
        rejected = sum(table.rows_rejected for table in tables)
        return cls(
            inputs=[
                {
                    "name": table.name,
                    "sha256": digest,
                    "table": table.layout.schema.name,
                    "layout": table.layout.name,
                    "rows_read": table.rows_read,
                    "rows_rejected": table.rows_rejected,
                }
                for table, digest in zip(tables, hashes, strict=True)
            ],
            rows={"read": read, "used": read - netted - rejected, "netted": netted, "rejected": rejected},
            set_aside=dict(sorted((+set_aside).items())),
            rejected=pl.concat(table.rejected for table in tables),
        )

    def summary(self) -> list[str]:
        rows = self.rows
        lines = [
            f"Rows: {rows['read']:,} read = {rows['used']:,} used + {rows['netted']:,} netted as repeats"
            f" + {rows['rejected']:,} rejected{' (see the rejected table)' if rows['rejected'] else ''}."
        ]
        if self.set_aside:
            causes = (f"{count:,} {why}" for why, count in self.set_aside.items())
            lines.append(f"Rows set aside: {'; '.join(causes)}.")
        return lines
