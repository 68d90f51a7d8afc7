"""What an engine is, and the one on threads."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Protocol, TypeVar

from rxlens import progress

Part = TypeVar("Part")
Summary = TypeVar("Summary")

# Each part in hand takes a few hundred MB at most, and a laptop's cores outgrow its memory.
MOST_THREADS_UNASKED = 8


class Engine(Protocol):
    def map(self, task: Callable[[Part], Summary], parts: Sequence[Part]) -> Iterator[Summary]:
        """The summary of each part, in the order of `parts`."""


@dataclass(frozen=True)
class Threads:
    count: int | None = None

    def map(self, task: Callable[[Part], Summary], parts: Sequence[Part]) -> Iterator[Summary]:
        given_up = threading.Event()

        def stoppable(part: Part) -> Summary:
            with progress.stopped_by(given_up):
                return task(part)

        with ThreadPoolExecutor(self.count or min(os.cpu_count() or 1, MOST_THREADS_UNASKED)) as pool:
            try:
                yield from pool.map(stoppable, parts)
            finally:
                given_up.set()  # After a fault or Ctrl-C, nobody reads a large file to its end.


def map_where_held(
    engine: Engine, task: Callable[[Part], Summary], parts: Sequence[Part], is_held: Callable[[Part], bool]
) -> Iterator[Summary]:
    """As `engine.map`, but a part that is held in this process's memory is worked on here."""
    others = engine.map(task, [part for part in parts if not is_held(part)])
    for part in parts:
        yield task(part) if is_held(part) else next(others)


def run_step(
    title: str, engine: Engine, task: Callable[[Part], Summary], parts: Sequence[Part]
) -> list[Summary]:
    return list(stream_step(title, engine, task, parts))


def stream_step(
    title: str, engine: Engine, task: Callable[[Part], Summary], parts: Sequence[Part]
) -> Iterator[Summary]:
    """Map, showing progress."""
    return progress.counted(title, engine.map(task, parts), len(parts))
