"""Progress of long steps. It is silent until a front end listens."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from threading import Event
from typing import Protocol, TypeVar

Advance = Callable[[float], None]
Item = TypeVar("Item")


class Listener(Protocol):
    def step(self, title: str, total: float | None) -> AbstractContextManager[Advance]: ...

    def note(self, message: str) -> None: ...


# Not a context variable: worker threads must find the listener too.
_listeners: list[Listener] = []
_given_up: ContextVar[Event | None] = ContextVar("given_up", default=None)


@contextmanager
def reported_to(listener: Listener) -> Iterator[None]:
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)


@contextmanager
def stopped_by(given_up: Event) -> Iterator[None]:
    """Steps begun in the block raise CancelledError at their next advance, once the event is set."""
    earlier = _given_up.set(given_up)
    try:
        yield
    finally:
        _given_up.reset(earlier)


@contextmanager
def step(title: str, total: float | None = None) -> Iterator[Advance]:
    """Show `title` while the block runs. Yields a function that takes the work just done."""
    given_up = _given_up.get()
    with _listeners[-1].step(title, total) if _listeners else nullcontext(lambda _: None) as show:

        def advance(amount: float) -> None:
            if given_up and given_up.is_set():
                raise CancelledError
            show(amount)

        yield advance


def counted(title: str, items: Iterable[Item], total: int) -> Iterator[Item]:
    with step(title, total) as advance:
        for item in items:
            yield item
            advance(1)


def note(message: str) -> None:
    if _listeners:
        _listeners[-1].note(message)
