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
            rows={
                "read": read,
                "used": read - netted - rejected,
                "netted": netted,
                "rejected": rejected,
            },
            set_aside=dict(sorted((+set_aside).items())),
            rejected=pl.concat(table.rejected for table in tables),
        )
