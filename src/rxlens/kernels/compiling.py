"""One way to compile a loop."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from rxlens import progress

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile `function` on first use, cache it on disk, and run it without the GIL.

    A kernel cannot allocate: its caller passes output and scratch arrays. That frees inner loops
    of reference counting and shortens compilation. Sums may be reordered, but the same way in
    every run on one machine.
    """
    compile_ = numba.njit(
        nogil=True,
        cache=True,
        error_model="numpy",
        fastmath={"contract", "reassoc", "nsz", "arcp"},
        no_cfunc_wrapper=True,
        _nrt=False,
    )
    return cast(Function, compile_(function))


@cache
def _announce_compilation() -> None:
    progress.note("Compiling for this machine. Later runs reuse it.")


class _CompilationListener(event.Listener):  # type: ignore[misc]
    def on_start(self, _: object) -> None:
        _announce_compilation()

    def on_end(self, _: object) -> None:
        """numba requires this method."""


event.register("numba:compile", _CompilationListener())
