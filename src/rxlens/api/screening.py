"""What follows a screening: one prescription at a time, and an expert's validation."""

from typing import TYPE_CHECKING, Any

import polars as pl

from rxlens.api.opening import open_result
from rxlens.api.running import PathLike, refuse_inputs_within
from rxlens.claims.dataset.opening import is_result
from rxlens.errors import InputError
from rxlens.reading import Inputs
from rxlens.reading.sources import flattened
from rxlens.results import Result
from rxlens.results.exports import write_new
from rxlens.settings import Settings

if TYPE_CHECKING:
    from rxlens.analyses.screening.single import Screener


def is_screening(item: object) -> bool:
    return is_result(item) and "screen" in (
        (record := open_result(str(item)).record)["analysis"],
        *record.get("analyses", ()),
    )


def screened_result(screened: Result | PathLike) -> Result:
    result = screened if isinstance(screened, Result) else open_result(screened)
    result = result.analyses.get("screen", result)
    if result.record["analysis"] != "screen":
        raise InputError(
            f"This takes a result of `rxlens screen`, not of `rxlens {result.record['analysis']}`."
        )
    return result


def open_screener(screened: PathLike, **settings: Any) -> "Screener":
    """The model of a saved screening, to check one prescription at a time.

    `method`, `budget`, `threshold` and `matrix` are as in that screening, unless they are given here.
    """
    from rxlens.analyses.screening.single import Screener

    result = screened_result(screened)
    as_run = result.record["settings"]
    return Screener(
        result.folder or screened,
        **{name: as_run[name] for name in ("method", "budget", "threshold", "matrix")} | settings,
    )


def export_sample(screened: Result | PathLike, to: PathLike) -> int:
    """Write the blinded sample to a new .xlsx or .csv file for an expert to fill in. Returns its cases."""
    from rxlens.analyses.screening.validation.sampling import blinded

    cases = blinded(screened_result(screened).sample).collect()
    write_new(cases.lazy().select("case", pl.lit(None, pl.String).alias("suspect"), pl.exclude("case")), to)
    return len(cases)


def validate(
    screened: Result | PathLike,
    *verdicts: Inputs,
    out: PathLike | None = None,
    config: PathLike | None = None,
    **settings: Any,
) -> Result:
    """Measure how well the flags of a screening agree with the verdicts in sheets or label stores."""
    from rxlens.analyses.screening.validation.analysis import analyse

    result = analyse(screened_result(screened), flattened(verdicts), Settings.gather(config, **settings))
    if out is not None:
        if is_screening(out):
            raise InputError(f"{out} holds a screening, and its sample would be lost. Name another folder.")
        refuse_inputs_within(out, verdicts)
        result.save(out)
    return result
