"""Progress of long steps. It is silent until a front end listens."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Protocol

Advance = Callable[[float], None]


class Listener(Protocol):
    def step(self, title: str, total: float | None) -> AbstractContextManager[Advance]: ...

    def note(self, message: str) -> None: ...


# Not a context variable: worker threads must find the listener too.
_listeners: list[Listener] = []


@contextmanager
def reported_to(listener: Listener) -> Iterator[None]:
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)


@contextmanager
def step(title: str, total: float | None = None) -> Iterator[Advance]:
    """Show `title` while the block runs. Yields a function that takes the work just done."""
    if _listeners:
        with _listeners[-1].step(title, total) as advance:
            yield advance
    else:
        yield lambda _: None


def note(message: str) -> None:
    if _listeners:
        _listeners[-1].note(message)
