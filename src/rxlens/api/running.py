"""What every analysis's function does around the analysis itself."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from rxlens.api.engines import SparkLike, engine_for
from rxlens.api.opening import open_result
from rxlens.engine import Engine
from rxlens.errors import InputError
from rxlens.reading import Inputs
from rxlens.reading.sources import flattened
from rxlens.results import Result, result_folder
from rxlens.settings import Declared, EngineSettings, Settings
from rxlens.storage import scratch_folder, writing
from rxlens.supply.settings import TreatmentSettings

PathLike: TypeAlias = str | os.PathLike[str]
Chosen = TypeVar("Chosen", bound=EngineSettings)
Function = TypeVar("Function", bound=Callable[..., Any])

_ARGUMENTS = """

    Args:
        inputs: Files, folders or globs, Polars, pandas, Arrow or Spark tables, or a loaded dataset.
        out: A folder to save the result in. It is checked before any work is done.
        config: A TOML file of settings. Keywords override it.
        spark: A SparkSession, or a URL, to run on. Spark DataFrames among the inputs bring their own.

    Raises:
        InputError: If an input or a setting is at fault. The message says how to mend it."""


def carry_out(
    analyse: Callable[[Inputs, Chosen, Engine, Path], Result],
    inputs: Inputs,
    settings: Chosen,
    out: PathLike | None,
    spark: SparkLike | None,
) -> Result:
    if out is not None:
        result_folder(out).check_writable()
        refuse_inputs_within(out, inputs)
        _refuse_a_trained_model(out, settings)
    with writing(out), scratch_folder(beside=out) as work:
        with engine_for(inputs, settings, spark, work) as (engine, named, chosen):
            result = analyse(named, chosen, engine, work)
        if out is None:
            return result.settled()
        result.save(out)
    return open_result(out) if result.parts or result.analyses else result


def refuse_inputs_within(out: PathLike, inputs: Inputs) -> None:
    for item in flattened(inputs):
        if (
            isinstance(item, str | os.PathLike)
            and result_folder(out).path in Path(item).expanduser().resolve().parents
        ):
            raise InputError(f"{item} lies in {out}, which the result would replace. Name another folder.")


def _refuse_a_trained_model(out: PathLike, settings: object) -> None:
    """Other models are saved again with the result that used them."""
    own = getattr(settings, "episodes", {}), getattr(settings, "outcomes", {})
    models = [each.get("model") for each in own]
    models.append(settings.model if isinstance(settings, TreatmentSettings) else None)
    for model in filter(None, models):
        if Path(model).expanduser().resolve().is_relative_to(result_folder(out).path):
            raise InputError(f"{out} holds the --model, which the result would replace. Name another folder.")


def documented(settings: type[Declared]) -> Callable[[Function], Function]:
    """Add the usual arguments and the settings to a function's docstring."""

    def decorate(function: Function) -> Function:
        listed = "".join(f"\n        {setting.name}: {setting.help}" for setting in settings.declarations())
        arguments = _ARGUMENTS if issubclass(settings, Settings) else ""
        function.__doc__ = f"{(function.__doc__ or '').rstrip()}{arguments}\n\n    Settings:{listed}"
        return function

    return decorate
