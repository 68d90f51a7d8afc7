"""Parquet files in parts, and joining the parts without decoding them.

Encoding is most of the cost of a table, so each task encodes its own part. No library joins such parts
as they are. Their pages can simply be copied end to end, once the offsets in each footer are moved.
"""

import io
import os
import shutil
import tempfile
import threading
import weakref
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

MAGIC = b"PAR1"
COPIED_BYTES = 2**20
TRAILER_BYTES = 8  # The footer's length, and the magic again.
# Thrift field numbers from the footer down: a row group's start, and a column chunk's first pages.
OFFSETS = {(4, 5), (4, 1, 3, 9), (4, 1, 3, 11)}
_BYTE, _INTEGERS, _DOUBLE, _BINARY, _LIST, _STRUCT = 3, (4, 5, 6), 7, 8, 9, 12


def write_part(path: Path, table: pa.Table) -> None:
    write_part_in_pieces(path, iter([table]))


def write_part_in_pieces(path: Path, pieces: Iterator[pa.Table]) -> None:
    """There is at least one piece. The file appears whole, so a task may be run twice."""
    piece = next(pieces)
    unfinished = path.with_name(f"{path.name}.{os.getpid()}-{threading.get_ident()}")
    # Text that is not in a dictionary already is an identifier, which one would not shorten.
    repeating = [field.name for field in piece.schema if not pa.types.is_large_string(field.type)]
    # Without Arrow's own schema, a dictionary array is read back as plain text.
    options = {
        "compression": "lz4",
        "write_statistics": False,
        "store_schema": False,
        "write_batch_size": 8192,
    }
    with pq.ParquetWriter(unfinished, piece.schema, use_dictionary=repeating, **options) as writer:
        while piece is not None:
            writer.write_table(piece)
            piece = next(pieces, None)
    unfinished.replace(path)


def join_parts(parts: Sequence[Path], whole: IO[bytes]) -> None:
    """Write the parts, which share a schema, as one file. Each is deleted once it is copied."""
    whole.write(MAGIC)
    joined = None
    for part in parts:
        with part.open("rb+") as stream:
            stream.seek(-TRAILER_BYTES, os.SEEK_END)
            length = int.from_bytes(stream.read(4), "little")
            pages_end = stream.seek(-TRAILER_BYTES - length, os.SEEK_END)
            footer = _Footer(stream.read(length), shift=whole.tell() - len(MAGIC)).moved()
            stream.truncate(pages_end)
            stream.seek(len(MAGIC))
            shutil.copyfileobj(stream, whole, COPIED_BYTES)
        part.unlink()
        metadata = pq.read_metadata(io.BytesIO(MAGIC + footer + len(footer).to_bytes(4, "little") + MAGIC))
        if joined is None:
            joined = metadata
        else:
            joined.append_row_groups(metadata)
    assert joined is not None
    joined.write_metadata_file(ending := io.BytesIO())
    whole.write(ending.getvalue().removeprefix(MAGIC))
    whole.flush()


class JoinedTable:
    """Parts joined in a file without a name. It goes when nothing reads it any more, even in a crash."""

    def __init__(self, parts: Sequence[Path]) -> None:
        self._file = tempfile.TemporaryFile(dir=parts[0].parent)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        join_parts(parts, self._file)
        self._file.seek(0)
        self.rows = pl.scan_parquet(self._file)

    def copy_to(self, path: Path) -> None:
        try:
            with path.open("wb") as copy:
                shutil.copyfileobj(self._file, copy, COPIED_BYTES)
        finally:
            self._file.seek(0)  # Polars shares this position.


class _Footer:
    """Copies a footer in Thrift's compact protocol, adding `shift` to each of OFFSETS."""

    def __init__(self, footer: bytes, shift: int) -> None:
        self._bytes, self._shift, self._copy = iter(footer), shift, bytearray()

    def moved(self) -> bytes:
        self._value(_STRUCT, ())
        return bytes(self._copy)

    def _value(self, kind: int, place: tuple[int, ...]) -> None:
        if kind in _INTEGERS:
            self._varint(2 * self._shift if place in OFFSETS else 0)  # The lowest bit is the sign.
        elif kind == _STRUCT:
            number = 0
            while header := self._byte():
                number = number + (header >> 4) if header >> 4 else self._varint() // 2
                self._value(header & 15, (*place, number))
        elif kind == _LIST:
            header = self._byte()
            for _ in range(self._varint() if header >> 4 == 15 else header >> 4):
                self._value(max(header & 15, _BYTE), place)  # In a list, a boolean takes a byte.
        else:
            for _ in range(self._varint() if kind == _BINARY else {_BYTE: 1, _DOUBLE: 8}.get(kind, 0)):
                self._byte()

    def _byte(self) -> int:
        self._copy.append(byte := next(self._bytes))
        return byte

    def _varint(self, added: int = 0) -> int:
        value = bits = 0
        while (byte := next(self._bytes)) >= 128:
            value, bits = value | (byte & 127) << bits, bits + 7
        rest = (value := value | byte << bits) + added
        while rest >= 128:
            self._copy.append(rest & 127 | 128)
            rest >>= 7
        self._copy.append(rest)
        return value
