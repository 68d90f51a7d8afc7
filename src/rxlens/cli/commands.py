"""The commands."""

import gc
import os
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import rxlens
from rxlens.analyses.adherence.settings import AdherenceSettings
from rxlens.analyses.episodes.settings import EpisodeSettings
from rxlens.analyses.prescribers.settings import PrescriberSettings
from rxlens.analyses.simulate.settings import PlanSettings
from rxlens.cli.options import with_options
from rxlens.cli.terminal import reporting, say
from rxlens.settings import Settings

if TYPE_CHECKING:
    from rxlens.api import Result

# Rich's tracebacks can show local variables, and so patients' data.
app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)

Out = Annotated[Path, typer.Option(metavar="DIR", help="The folder for the result.")]
Files = Annotated[
    list[str], typer.Argument(metavar="FILES...", help="Files, folders, globs or a loaded dataset.")
]
Config = Annotated[Path | None, typer.Option(metavar="FILE", help="Settings in TOML. Options override them.")]

# The commands that read files. Each calls the function of its name.
ANALYSES: dict[str, tuple[type[Settings], str]] = {
    "prescribers": (PrescriberSettings, "Rank prescribers for audit, and say why."),
    "episodes": (EpisodeSettings, "Turn claims into treatments, events and episodes."),
    "adherence": (AdherenceSettings, "Measure adherence: PDC, MPR and CMA1 to CMA9."),
    "load": (Settings, "Read and check claims once, for many analyses."),
}


def _show_version(wanted: bool) -> None:
    if wanted:
        say(f"rxlens {rxlens.__version__}")
        raise typer.Exit


@app.callback()
def _about(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Audit leads, treatment episodes and adherence from pharmacy claims, on your own machine."""


def _add_analysis(name: str, declared: type[Settings], help: str) -> None:
    @app.command(name, help=help)
    @with_options(declared)
    def command(files: Files, out: Out, config: Config = None, **settings: Any) -> None:
        with reporting():
            given = _given(settings)
            _set_up_libraries(declared.gather(config, **given).threads)
            _announce(getattr(rxlens, name)(files, out=out, config=config, **given), out)


for _name, (_declared, _help) in ANALYSES.items():
    _add_analysis(_name, _declared, _help)


@app.command()
@with_options(PlanSettings)
def simulate(out: Out, config: Config = None, **settings: Any) -> None:
    """Simulate a health plan's claims, with their truth."""
    with reporting():
        _set_up_libraries(None)
        rows = rxlens.simulate(out, config=config, **_given(settings))
        say(
            "\n".join(
                [
                    "These data are simulated.",
                    *(f"{count:>14,} rows in {name}" for name, count in rows.items()),
                ]
            )
        )
        say(f"\nNext: rxlens episodes {shlex.quote(str(out))} --out episodes")


@app.command()
def demo(
    out: Out = Path("demo"), seed: Annotated[int, typer.Option(min=0, help="Seed of the simulation.")] = 0
) -> None:
    """Simulate a health plan and find its leads."""
    with reporting():
        _set_up_libraries(None)
        _announce(rxlens.demo(out, seed=seed), out)


@app.command()
def serve(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A result's folder.")],
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page, if run from a terminal.")] = True,
) -> None:
    """Explore a result in the browser, on this machine only."""
    with reporting():
        from rxlens.web import serve

        def on_ready(url: str) -> None:
            say(f"Open {url}\nThe link works only on this machine, until you press Ctrl-C.")
            if browser and sys.stdout.isatty():
                typer.launch(url)

        serve(folder, port, on_ready)


def _given(settings: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if value}


def _set_up_libraries(threads: int | None) -> None:
    """They read these when they are imported."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Polars would hand freed memory back within a second, only to fault it in again for the next batch.
    os.environ.setdefault("_RJEM_MALLOC_CONF", "dirty_decay_ms:3000")
    if threads:
        os.environ.update(POLARS_MAX_THREADS=str(threads), OMP_NUM_THREADS=str(threads))


def _announce(result: "Result", out: Path) -> None:
    say("\n".join(result.findings))
    say(f"\nReport:  {out / 'report.html'}")
    if result.record["analysis"] in ("prescribers", "episodes"):
        say(f"Explore: rxlens serve {shlex.quote(str(out))}")


def main() -> None:
    # Importing numba makes many objects that live for ever. Searching them for cycles, as they
    # are made and again at the exit, would take a fifth of a small run.
    gc.set_threshold(100_000)
    try:
        app(prog_name="rxlens")
    finally:
        gc.freeze()
