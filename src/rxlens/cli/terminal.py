"""Progress and faults on standard error; findings alone go to standard output."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import typer

from rxlens import progress
from rxlens.errors import InputError, without_cells

SECONDS_BETWEEN_LINES = 5


@contextmanager
def reporting() -> Iterator[None]:
    """Show progress, and turn a fault in the input into its message and exit status 2."""
    try:
        with progress.reported_to(_Bars() if sys.stderr.isatty() else _Lines()):
            yield
    except InputError as fault:
        say(str(fault), error=True)
        raise typer.Exit(2) from None
    except OSError as fault:
        say(f"{fault.filename or 'A file'}: {fault.strerror or 'it cannot be used'}.", error=True)
        raise typer.Exit(2) from None
    except MemoryError:
        say("There is not enough memory. Try --threads 1, or fewer files at a time.", error=True)
        raise typer.Exit(2) from None
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException as fault:  # noqa: BLE001  A panic in Polars is no Exception.
        say(without_cells(fault), error=True)
        raise typer.Exit(1) from None


def say(text: str, *, error: bool = False) -> None:
    """A file's name or header may hold control codes, or letters that the terminal lacks."""
    stream = sys.stderr if error else sys.stdout
    plain = "".join(c if c.isprintable() or c == "\n" else "?" for c in text)
    encoding = stream.encoding or "ascii"
    print(plain.encode(encoding, "replace").decode(encoding), file=stream, flush=True)


class _Notes:
    def __init__(self) -> None:
        self._said: set[str] = set()

    def note(self, message: str) -> None:
        """A file may be looked at more than once."""
        if message not in self._said:
            self._said.add(message)
            say(message, error=True)


class _Lines(_Notes):
    """For logs: a line for each step, and one now and then while it lasts."""

    @contextmanager
    def step(self, title: str, total: float | None) -> Iterator[progress.Advance]:
        say(f"{title}...", error=True)
        done, last = 0.0, time.monotonic()

        def advance(amount: float) -> None:
            nonlocal done, last
            done += amount
            if time.monotonic() - last > SECONDS_BETWEEN_LINES:
                last = time.monotonic()
                say(f"  {min(done / total, 1):.0%}" if total else f"  step {done:.0f}", error=True)

        yield advance


class _Bars(_Notes):
    """One display for all steps, since several files are read at once."""

    def __init__(self) -> None:
        from rich import console
        from rich import progress as bars

        super().__init__()
        self._lock = threading.Lock()
        self._bars = bars.Progress(
            bars.SpinnerColumn(),
            bars.TextColumn("{task.description}", markup=False),
            *(bars.BarColumn(), bars.TaskProgressColumn(), bars.TimeElapsedColumn()),
            console=console.Console(stderr=True),
            transient=True,
        )

    @contextmanager
    def step(self, title: str, total: float | None) -> Iterator[progress.Advance]:
        with self._lock:
            task = self._bars.add_task(title, total=total)
            self._bars.start()
        try:
            yield lambda amount: self._bars.advance(task, amount)
        finally:
            with self._lock:
                self._bars.remove_task(task)
                if not self._bars.tasks:
                    self._bars.stop()
