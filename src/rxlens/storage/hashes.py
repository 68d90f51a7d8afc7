"""Files' SHA-256."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from threading import Event

BLOCK_BYTES = 2**20


def sha256(path: Path, given_up: Event | None = None) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as stream:
        while block := stream.read(BLOCK_BYTES):
            if given_up and given_up.is_set():
                raise CancelledError
            digest.update(block)
    return digest.hexdigest()


@contextmanager
def hashing(paths: Iterable[Path | None]) -> Iterator[Callable[[Path | None], str | None]]:
    """Hash the files while the block reads them. A fault in the block does not wait for that."""
    given_up = Event()
    with ThreadPoolExecutor(1) as hasher:
        hashes = {path: hasher.submit(sha256, path, given_up) for path in set(paths) if path}
        try:
            yield lambda path: hashes[path].result() if path else None
        finally:
            given_up.set()
