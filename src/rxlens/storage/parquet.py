"""Parquet files in parts, and joining the parts without decoding them.

Encoding is most of the cost of a table, so each task encodes its own part. No library joins such parts
as they are. Their pages can simply be copied end to end, once the offsets in each footer are moved.
"""

import io
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from rxlens.storage.formats import UNFINISHED

MAGIC = b"PAR1"
COPIED_BYTES = 2**20
TRAILER_BYTES = 8  # The footer's length, and the magic again.
# Thrift field numbers from the footer down: a row group's start, and a column chunk's first pages.
OFFSETS = {(4, 5), (4, 1, 3, 9), (4, 1, 3, 11)}
_BYTE, _INTEGERS, _DOUBLE, _BINARY, _LIST, _STRUCT = 3, (4, 5, 6), 7, 8, 9, 12


@contextmanager
def appearing_whole(path: Path) -> Iterator[Path]:
    """Where to write a file that takes its name only once it is finished, so that a task may be run twice."""
    yield (unfinished := path.with_name(f"{path.name}.{uuid.uuid4().hex}{UNFINISHED}"))
    unfinished.replace(path)


def write_part(path: Path, table: pa.Table) -> None:
    write_part_in_pieces(path, iter([table]))


def write_part_in_pieces(path: Path, pieces: Iterator[pa.Table]) -> None:
    """There is at least one piece."""
    piece = next(pieces)
    # Differences pack whole numbers as tightly as a dictionary does, in a third of the time. Text that
    # is not in a dictionary already is an identifier, which one would not shorten.
    whole = [f.name for f in piece.schema if pa.types.is_integer(f.type) or pa.types.is_date(f.type)]
    leaves = {f"{f.name}.list.element" if pa.types.is_list(f.type) else f.name: f.type for f in piece.schema}
    coded = [name for name, kind in leaves.items() if pa.types.is_dictionary(kind) or pa.types.is_list(kind)]
    with (
        appearing_whole(path) as unfinished,
        pq.ParquetWriter(
            unfinished,
            piece.schema,
            use_dictionary=coded,
            column_encoding=dict.fromkeys(whole, "DELTA_BINARY_PACKED"),
            compression={name: "none" if name in whole else "lz4" for name in leaves},
            write_statistics=False,
            write_batch_size=8192,
            store_schema=False,  # Without Arrow's own schema, a dictionary array is read back as plain text.
        ) as writer,
    ):
        while piece is not None:
            writer.write_table(piece)
            piece = next(pieces, None)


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


def joined_in_private(parts: Sequence[Path]) -> pl.LazyFrame:
    """The parts as one file without a name. It goes when nothing reads it any more, even in a crash."""
    with tempfile.TemporaryFile(dir=parts[0].parent) as file:
        join_parts(parts, file)
        file.seek(0)
        return pl.scan_parquet(file)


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
