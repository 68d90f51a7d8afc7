"""Runs of rows on disk, each sorted so that any bucket's rows are one slice of it.

The number of buckets follows from the number of rows, which is known only at the end. So rows are
sorted into slots, by the top bits of the CRC32, and a bucket is a range of slots.
"""

import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa

from rxlens.claims.dataset.stored import PRODUCT, coded_among
from rxlens.kernels import Integers, bounds_of, kernel

SLOT_BITS = 12
SLOTS = 2**SLOT_BITS
RUN_ROWS = 400_000
PIECE_ROWS = 2_048  # The least that can be read of a run.
WRITTEN_BYTES = 2**20  # At a time. Each column of each piece would be a call to the system.
# Rows without a patient stay with their prescription or number, or with whatever a reversal would repeat.
HOLDERS = ("patient_id", "prescription_id", "rx_number", "_holder")
STAND_INS = ("prescriber_id", "drug", "ndc")

_CRC_STEPS = np.array([zlib.crc32(bytes([byte]), 2**32 - 1) ^ 2**32 - 1 for byte in range(256)], np.uint32)


class Spill:
    """One table's rows, from any number of files."""

    def __init__(self, folder: Path, table: str) -> None:
        self.runs: list[Path] = []
        self.rows = 0
        self._stem = folder / table
        self._waiting: list[pl.DataFrame] = []

    def add(self, rows: pl.DataFrame) -> None:
        self._waiting.append(rows)
        self.rows += len(rows)
        if sum(map(len, self._waiting)) >= RUN_ROWS:
            self.flush()

    def flush(self) -> None:
        if not self._waiting:
            return
        rows, self._waiting = self._compact(pl.concat(self._waiting, how="diagonal")), []
        rows = rows.rechunk()
        slot = slots(holders_of(rows))
        # Text as one block in the new order, so that a slice is read without the rest.
        table = rows[np.argsort(slot, stable=True)].to_arrow()
        self.runs.append(path := self._stem.with_suffix(f".{len(self.runs)}.arrow"))
        bounds = {"bounds": bounds_of(slot, SLOTS).astype(np.int64).tobytes().hex()}
        with (
            pa.output_stream(str(path), buffer_size=WRITTEN_BYTES) as file,
            pa.ipc.new_file(file, table.schema.with_metadata(bounds)) as run,
        ):
            run.write_table(table, max_chunksize=PIECE_ROWS)

    def _compact(self, rows: pl.DataFrame) -> pl.DataFrame:
        return rows.with_columns(pl.col(pl.Categorical).cast(pl.String))


class ClaimSpill(Spill):
    """Products and names become numbers in the order that they are met, to be sorted at the end."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder, "claims")
        self.products = pl.DataFrame(schema=dict.fromkeys(PRODUCT, pl.Categorical))
        self.names = pl.Series("name", dtype=pl.Categorical)

    def _compact(self, rows: pl.DataFrame) -> pl.DataFrame:
        if set(HOLDERS).isdisjoint(rows.columns) or holders_of(rows).has_nulls():
            others = (pl.col(name).cast(pl.String).str.to_lowercase() for name in STAND_INS if name in rows)
            rows = rows.with_columns(_holder=pl.coalesce(*others, pl.repeat("", pl.len())))
        coded = coded_among(rows.columns)
        rows = rows.with_columns(pl.col(coded).cast(pl.Categorical))
        for column in rows.select(coded):
            is_new = ~column.to_physical().is_in(self.names.to_physical().implode())
            self.names.append(column.filter(is_new).unique())
        return rows.drop(PRODUCT, strict=False).with_columns(
            pl.col(coded).to_physical(), product=self._codes(rows)
        )

    def _codes(self, rows: pl.DataFrame) -> pl.Series:
        given = [name for name in PRODUCT if name in rows]
        met = pl.concat([self.products, rows.select(given).unique()], how="diagonal")
        self.products = met.unique(maintain_order=True)
        known = self.products.with_row_index("product").filter(
            True, *(pl.col(name).is_null() for name in PRODUCT if name not in given)
        )
        return rows.select(given).join(
            known.select(*given, "product"), on=given, how="left", nulls_equal=True, maintain_order="left"
        )["product"]


def buckets_for(rows: int, most_in_one: int) -> int:
    return min(2 ** (max(rows - 1, 0) // most_in_one).bit_length(), SLOTS)


def holders_of(rows: pl.DataFrame) -> pl.Series:
    return rows.select(pl.coalesce(name for name in HOLDERS if name in rows)).to_series()


def read_slice(runs: Sequence[Path], bucket: int, buckets: int) -> pl.DataFrame:
    """The runs are read, not mapped: the pages around each slice would count as our memory."""
    slices = []
    for path in runs:
        with pa.OSFile(str(path)) as file:
            run = pa.ipc.open_file(file, options=pa.ipc.IpcReadOptions(use_threads=False))
            bounds = np.frombuffer(bytes.fromhex(run.schema.metadata[b"bounds"].decode()), np.int64)
            start, stop = bounds[:: SLOTS // buckets][bucket : bucket + 2].tolist()
            pieces = map(run.get_batch, range(start // PIECE_ROWS, -(-stop // PIECE_ROWS)))
            slices.append(pa.Table.from_batches(pieces, run.schema).slice(start % PIECE_ROWS, stop - start))
    return pl.DataFrame(pa.concat_tables(slices, promote_options="default").combine_chunks())


def slots(ids: pl.Series) -> Integers:
    return (checksums(ids) >> 32 - SLOT_BITS).astype(np.uint16)


def checksums(ids: pl.Series) -> Integers:
    """The CRC32 of each."""
    text = ids.rechunk().to_arrow()
    _, offsets, letters = text.buffers()
    found = np.empty(len(ids), np.uint32)
    bounds = np.frombuffer(offsets, np.int64)[text.offset :]
    _checksums(np.frombuffer(letters, np.uint8), bounds, _CRC_STEPS, found)
    return found


@kernel
def _checksums(letters: Integers, bounds: Integers, steps: Integers, found: Integers) -> None:
    for row in range(len(found)):
        crc = 0xFFFFFFFF
        for place in range(bounds[row], bounds[row + 1]):
            crc = steps[(crc ^ letters[place]) & 0xFF] ^ (crc >> 8)
        found[row] = crc ^ 0xFFFFFFFF
