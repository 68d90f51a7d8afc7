"""Threads over blocks whose bounds depend on the data alone, so results ignore the thread count."""

import os
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from itertools import pairwise
from typing import Self, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from rxlens.kernels.arrays import Integers

Part = TypeVar("Part")
Outcome = TypeVar("Outcome")

_native_pools = cache(ThreadpoolController)


class Workers:
    """A pool in which the calling thread works too. While it is open, BLAS keeps to one thread.

    BLAS's own threads would compete with ours, and its sums change with their number.
    """

    def __init__(self, threads: int | None = None) -> None:
        self.threads = threads or os.cpu_count() or 1

    def __enter__(self) -> Self:
        self._blas = _native_pools().limit(limits=1, user_api="blas")
        self._pool = ThreadPoolExecutor(self.threads)
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown()
        self._blas.restore_original_limits()

    def map(self, task: Callable[[Part], Outcome], parts: Sequence[Part]) -> list[Outcome]:
        """The outcome of `task` on each part, in the order of `parts`."""
        outcomes: dict[int, Outcome] = {}
        waiting = iter(range(len(parts)))

        def work() -> None:
            try:
                for index in waiting:
                    outcomes[index] = task(parts[index])
            finally:
                deque(waiting, maxlen=0)  # After a failure or Ctrl-C, nobody starts another part.

        helpers = [self._pool.submit(work) for _ in range(min(self.threads, len(parts)) - 1)]
        try:
            work()
        finally:
            wait(helpers)
        for helper in helpers:
            helper.result()
        return [outcomes[index] for index in range(len(parts))]


def blocks(items: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, items)) for start in range(0, items, size)]


def blocks_by_work(work: Integers, *, least: int, most: int) -> list[slice]:
    """Runs of items with about equal work: `least` each or more, in at most `most` runs."""
    done = np.concatenate([[0], np.cumsum(work)])
    count = int(np.clip(done[-1] // least, 1, most))
    inner = np.searchsorted(done, np.linspace(0, done[-1], count + 1)[1:-1])
    bounds = sorted({0, *inner.tolist(), len(work)})
    return [slice(start, stop) for start, stop in pairwise(bounds)]
