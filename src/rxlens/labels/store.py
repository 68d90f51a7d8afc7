"""The label store. A verdict names only its claims, so it outlives a reload and a change of features."""

import hashlib
import os
import secrets
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import polars as pl

from rxlens.errors import InputError

YES, NO, SKIP = 1, 0, -1
VERDICTS = {"yes": YES, "no": NO, "skip": SKIP}
FORMAT_VERSION = 1
APPLICATION_ID = int.from_bytes(b"rxLB")
SHORTEST_PASSWORD, LONGEST_NAME = 8, 60

_TABLES = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS reviewers (name TEXT PRIMARY KEY, salt BLOB NOT NULL, digest BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS decisions (
  number INTEGER PRIMARY KEY, subject TEXT NOT NULL,
  patient_id TEXT, claim_1 TEXT NOT NULL, claim_2 TEXT NOT NULL,
  combine INTEGER NOT NULL CHECK (combine IN (1, 0, -1)),
  reviewer TEXT NOT NULL, selection TEXT, seconds REAL, decided_at TEXT,
  imported INTEGER NOT NULL, undone INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE IF NOT EXISTS edited_trees (name TEXT PRIMARY KEY, tree TEXT NOT NULL);
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


class Decision(NamedTuple):
    patient_id: str | None
    claim_1: str
    claim_2: str
    combine: int
    reviewer: str
    selection: str | None = None  # How the pair came to be shown.
    seconds: float | None = None
    decided_at: str | None = None


COLUMNS = pl.Schema(dict.fromkeys(Decision._fields, pl.String) | {"combine": pl.Int8, "seconds": pl.Float64})
_LISTED = ", ".join(COLUMNS)


def is_label_store(path: object) -> bool:
    if not (isinstance(path, str | os.PathLike) and Path(path).expanduser().is_file()):
        return False
    with Path(path).expanduser().open("rb") as file:
        header = file.read(72)
    return header.startswith(b"SQLite format 3\0") and header[68:] == APPLICATION_ID.to_bytes(4)


class LabelStore:
    """No decision is deleted: an undone one is marked, and a reviewer's later one outranks the earlier.

    One file may hold decisions on several subjects. Only those on `subject` are seen here.
    """

    def __init__(self, path: str | os.PathLike[str], *, create: bool = False, subject: str = "pair") -> None:
        self.path, self._subject = Path(path).expanduser(), subject
        if create and not (self.path.exists() and self.path.stat().st_size):
            self.path.touch(mode=0o600)
            with self._open() as database:
                database.executescript(_TABLES)
        if not self.path.exists():
            raise InputError(f"{path}: no such file.")
        if not is_label_store(self.path):
            raise InputError(f"{path} is not an rxlens label store. Labels in a table go among the FILES.")
        with self._open() as database:
            if database.execute("PRAGMA user_version").fetchone()[0] > FORMAT_VERSION:
                raise InputError(f"{path} was written by a later rxlens. Upgrade rxlens to open it.")

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        """One transaction, which is on disk when the block ends."""
        try:
            with closing(sqlite3.connect(self.path, timeout=30)) as database, database:
                database.execute("PRAGMA synchronous = EXTRA")
                yield database
        except sqlite3.Error as fault:
            raise InputError(
                f"Cannot use {self.path.name} ({fault.sqlite_errorname}). Nothing was changed."
            ) from None

    def record(self, decision: Decision) -> None:
        self._insert(
            [decision._replace(decided_at=datetime.now(UTC).isoformat(timespec="seconds"))], imported=False
        )

    def take_in(self, labels: pl.DataFrame) -> int:
        """Add the labels that say something new. An old one never overrules a later decision in the app."""
        with self._open() as database:
            rows = database.execute(
                f"SELECT imported, undone, {_LISTED} FROM decisions WHERE subject = ? ORDER BY number",
                [self._subject],
            ).fetchall()
        ever: set[tuple[object, ...]] = set()
        standing = {}
        for imported, undone, patient, *claims, combine, reviewer in (row[:7] for row in rows):
            for key in ((owner, *claims, reviewer.casefold()) for owner in (patient, None)):
                ever.add((*key, combine))
                if not undone:
                    standing[key] = combine, imported
        new = []
        for label in map(Decision._make, _latest(labels).select(COLUMNS.names()).iter_rows()):
            key = (*label[:3], label.reviewer.casefold())
            combine, imported = standing.get(key, (None, False))
            if combine != label.combine and (imported or (*key, label.combine) not in ever):
                new.append(label)
        self._insert(new, imported=True)
        return len(new)

    def _insert(self, decisions: Iterable[Decision], *, imported: bool) -> None:
        places = ", ".join("?" * len(COLUMNS))
        with self._open() as database:
            database.executemany(
                f"INSERT INTO decisions ({_LISTED}, imported, subject) VALUES ({places}, ?, ?)",
                ((*decision, imported, self._subject) for decision in decisions),
            )

    def undo(self, reviewer: str) -> Decision | None:
        """The reviewer's last decision in the app, which no longer counts."""
        with self._open() as database:
            row = database.execute(
                f"SELECT number, {_LISTED} FROM decisions WHERE reviewer = ? AND NOT undone AND NOT imported "
                "AND subject = ? ORDER BY number DESC",
                [reviewer, self._subject],
            ).fetchone()
            if row:
                database.execute("UPDATE decisions SET undone = 1 WHERE number = ?", row[:1])
        return Decision(*row[1:]) if row else None

    def decisions(self) -> pl.DataFrame:
        """Each reviewer's standing verdict on each pair, in the order in which they were made."""
        with self._open() as database:
            rows = database.execute(
                f"SELECT {_LISTED} FROM decisions WHERE NOT undone AND subject = ? ORDER BY number",
                [self._subject],
            ).fetchall()
        return _latest(pl.DataFrame(rows, COLUMNS, orient="row"))

    def sign_in(self, name: str, password: str) -> str:
        """The reviewer's name as first spelt. A new name is registered with its password."""
        name = " ".join(name.split())
        if not 0 < len(name) <= LONGEST_NAME:
            raise InputError(f"Give a name of up to {LONGEST_NAME} letters.")
        with self._open() as database:
            known = {
                row[0].casefold(): row for row in database.execute("SELECT name, salt, digest FROM reviewers")
            }
            if row := known.get(name.casefold()):
                if not secrets.compare_digest(_digest(password, row[1]), row[2]):
                    raise InputError("That name is taken, and the password is not its own.")
                return str(row[0])
            if len(password) < SHORTEST_PASSWORD:
                raise InputError(
                    f"A new reviewer needs a password of {SHORTEST_PASSWORD} characters or more."
                )
            salt = secrets.token_bytes(16)
            database.execute("INSERT INTO reviewers VALUES (?, ?, ?)", [name, salt, _digest(password, salt)])
        return name

    def forget_password(self, name: str) -> None:
        with self._open() as database:
            if not database.execute("DELETE FROM reviewers WHERE name = ?", [name]).rowcount:
                raise InputError(f'No reviewer named "{name}" has a password.')

    def edited_trees(self) -> dict[str, str]:
        with self._open() as database:
            return dict(database.execute("SELECT name, tree FROM edited_trees"))

    def keep_edited_tree(self, name: str, tree: str | None) -> None:
        with self._open() as database:
            database.execute("DELETE FROM edited_trees WHERE name = ?", [name])
            if tree is not None:
                database.execute("INSERT INTO edited_trees VALUES (?, ?)", [name, tree])


def one_spelling(decisions: pl.DataFrame) -> pl.DataFrame:
    """Of each reviewer's name, whatever its letter case."""
    return decisions.with_columns(pl.col("reviewer").first().over(pl.col("reviewer").str.to_lowercase()))


def _latest(decisions: pl.DataFrame) -> pl.DataFrame:
    """A pair keeps its first selection, so that a second look leaves a hard one in the random sample."""
    key = ["patient_id", "claim_1", "claim_2", "reviewer"]
    first = one_spelling(decisions).with_columns(pl.col("selection").first().over(key))
    return first.unique(key, keep="last", maintain_order=True)


def _digest(password: str, salt: bytes) -> bytes:
    return hashlib.scrypt(password.encode(), salt=salt, n=2**14, r=8, p=1)
