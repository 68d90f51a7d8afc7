"""The commands."""

import gc
import os
import shlex
import sys
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import rxlens
from rxlens.analyses.adherence.settings import AdherenceSettings
from rxlens.analyses.episodes.learning.settings import ReviewSettings, TrainSettings
from rxlens.analyses.episodes.settings import EpisodeSettings
from rxlens.analyses.outcomes.settings import OutcomeSettings
from rxlens.analyses.overview.settings import RunSettings
from rxlens.analyses.prescribers.settings import PrescriberSettings
from rxlens.analyses.rates.settings import RateSettings
from rxlens.analyses.rules.settings import RuleSettings
from rxlens.analyses.screening.settings import ScreenSettings
from rxlens.analyses.simulate.settings import PlanSettings
from rxlens.cli.options import with_options
from rxlens.cli.terminal import reporting, say
from rxlens.settings import EngineSettings, Settings

if TYPE_CHECKING:
    from rxlens.api import Result

# Rich's tracebacks can show local variables, and so patients' data.
app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)

Out = Annotated[Path, typer.Option(metavar="DIR", help="The folder for the result.")]
Files = Annotated[
    list[str], typer.Argument(metavar="FILES...", help="Files, folders, globs or a loaded dataset.")
]
Config = Annotated[Path | None, typer.Option(metavar="FILE", help="Settings in TOML. Options override them.")]
Screened = Annotated[Path, typer.Argument(metavar="DIR", help="A result of screen or run.")]
Port = Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")]
Browser = Annotated[bool, typer.Option(help="Open the page, if run from a terminal.")]

# The commands that read files. Each calls the function of its name.
ANALYSES: dict[str, tuple[type[Settings], str]] = {
    "run": (RunSettings, "Run every analysis that the files allow, in one report."),
    "prescribers": (PrescriberSettings, "Rank prescribers for audit, and say why."),
    "screen": (ScreenSettings, "Score every prescription, and flag as many as can be reviewed."),
    "episodes": (EpisodeSettings, "Turn claims into treatments, events and episodes."),
    "adherence": (AdherenceSettings, "Measure adherence: PDC, MPR and CMA1 to CMA9."),
    "outcomes": (OutcomeSettings, "Compare first drugs: persistence, changes and costs."),
    "rules": (RuleSettings, "Find which clinical profiles lead to which drugs and costs."),
    "rates": (RateSettings, "Choose one trusted rate from hospitals' and payers' price files."),
    "train": (TrainSettings, "Learn from labelled pairs which fills combine."),
    "load": (EngineSettings, "Read and check claims once, for many analyses."),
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
            _set_up_libraries(declared.gather(config, **given).threads, in_large_batches=name != "rates")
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
        say(f"\nNext: rxlens run {shlex.quote(str(out))} --out findings")


@app.command()
def demo(
    out: Out = Path("demo"), seed: Annotated[int, typer.Option(min=0, help="Seed of the simulation.")] = 0
) -> None:
    """Simulate a health plan, run everything, and say what was found."""
    with reporting():
        _set_up_libraries(None)
        _announce(rxlens.demo(out, seed=seed), out)


@app.command()
def serve(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A result's folder.")],
    port: Port = 0,
    browser: Browser = True,
) -> None:
    """Explore a result in the browser, on this machine only."""
    with reporting():
        from rxlens.web import build_app, serve

        serve(partial(build_app, folder), port, partial(_show_link, browser))


@app.command()
def case(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A result of run, prescribers or screen.")],
    prescriber: Annotated[str, typer.Argument(metavar="PRESCRIBER", help="The prescriber's id.")],
    to: Annotated[Path, typer.Option(metavar="FILE", help="A new .html file.")],
) -> None:
    """Write all that was found of one prescriber as a printable case file."""
    with reporting():
        say(f"{rxlens.export_case(folder, prescriber, to)} is confidential: it may name patients.")


@app.command()
@with_options(ReviewSettings)
def review(
    files: Files,
    labels: Annotated[Path, typer.Option(metavar="FILE", help="The label store. It is made if it is new.")],
    port: Port = 0,
    browser: Browser = True,
    config: Config = None,
    **settings: Any,
) -> None:
    """Judge pairs of overlapping fills in the browser, or the sample of a `screen` result."""
    with reporting():
        chosen = ReviewSettings.gather(config, **_given(settings))
        _set_up_libraries(chosen.threads)
        from rxlens.analyses.screening.validation.verdicts import CaseStore
        from rxlens.api.labelling import open_workshop
        from rxlens.api.screening import is_screening, screened_result
        from rxlens.web import serve
        from rxlens.web.review import build_review_app, build_sample_app

        show = partial(_show_link, browser)
        if len(files) == 1 and is_screening(files[0]):
            serve(
                partial(build_sample_app, screened_result(files[0]), CaseStore(labels, create=True)),
                port,
                show,
            )
            return
        with closing(open_workshop(files, labels, chosen)) as workshop:
            serve(partial(build_review_app, workshop), port, show)


@app.command()
def sample(
    folder: Screened,
    to: Annotated[Path, typer.Option(metavar="FILE", help="A new .xlsx or .csv file.")],
) -> None:
    """Write a screening's blinded sample as a sheet for an expert."""
    with reporting():
        say(f"{to} has {rxlens.export_sample(folder, to):,} cases. Have each marked yes or no under suspect.")
        say(f"\nThen: rxlens validate {shlex.join(map(str, (folder, to)))} --out DIR")


@app.command()
@with_options(Settings)
def validate(
    folder: Screened,
    verdicts: Annotated[
        list[str], typer.Argument(metavar="VERDICTS...", help="Filled-in sheets, or label stores.")
    ],
    out: Out,
    config: Config = None,
    **settings: Any,
) -> None:
    """Measure how well a screening's flags agree with an expert."""
    with reporting():
        _announce(rxlens.validate(folder, verdicts, out=out, config=config, **_given(settings)), out)


@app.command()
def labels(
    store: Annotated[Path, typer.Argument(metavar="FILE", help="The label store.")],
    imported: Annotated[
        list[str] | None, typer.Option("--import", metavar="TABLE", help="Add these labels.")
    ] = None,
    export: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the labels to this new .csv or .xlsx file.")
    ] = None,
    column: Annotated[
        list[str] | None, typer.Option(metavar="NAME=HEADER", help="A header of the imported labels.")
    ] = None,
    forget_password: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Let this reviewer choose a new one. Their labels stay."),
    ] = None,
) -> None:
    """Move labels in and out of a label store."""
    with reporting():
        from rxlens.labels import LabelStore

        if imported:
            say(f"{rxlens.import_labels(store, imported, column=column):,} new labels were imported.")
        if export:
            say(f"{export} has {rxlens.export_labels(store, export):,} labels.")
        if forget_password:
            LabelStore(store).forget_password(forget_password)
        say(f"{store} holds {len(LabelStore(store).decisions()):,} labels.")


def _show_link(in_browser: bool, url: str) -> None:
    say(f"Open {url}\nThe link works only on this machine, until you press Ctrl-C.")
    if in_browser and sys.stdout.isatty():
        typer.launch(url)


def _given(settings: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if value}


def _set_up_libraries(threads: int | None, *, in_large_batches: bool = True) -> None:
    """They read these when they are imported."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Polars would hand freed memory back within a second, only to fault it in again for the next batch.
    if in_large_batches:
        os.environ.setdefault("_RJEM_MALLOC_CONF", "dirty_decay_ms:3000")
    if threads:
        os.environ.update(POLARS_MAX_THREADS=str(threads), OMP_NUM_THREADS=str(threads))


def _announce(result: "Result", out: Path) -> None:
    say("\n".join(result.findings))
    say(f"\nReport:  {out / 'report.html'}")
    if result.record["analysis"] == "train":
        say(f"Use it:  rxlens episodes FILES --model {shlex.quote(str(out))} --out DIR")
    if result.record["analysis"] not in ("adherence", "train", "load", "validate"):
        say(f"Explore: rxlens serve {shlex.quote(str(out))}")


def main() -> None:
    # Importing numba makes many objects that live for ever. Searching them for cycles, as they
    # are made and again at the exit, would take a fifth of a small run.
    gc.set_threshold(100_000)
    try:
        app(prog_name="rxlens")
    finally:
        gc.freeze()
