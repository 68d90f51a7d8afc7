"""Audit leads among prescribers."""

import os
from typing import Any

from rxlens.analyses.prescribers.analysis import analyse
from rxlens.analyses.prescribers.settings import PrescriberSettings
from rxlens.reading import Inputs
from rxlens.results import Result, result_folder


def prescribers(
    *inputs: Inputs,
    out: str | os.PathLike[str] | None = None,
    config: str | os.PathLike[str] | None = None,
    **settings: Any,
) -> Result:
    """Rank prescribers for audit, and say why.

    Args:
        inputs: Files, folders or globs, or Polars, pandas or Arrow tables, in any order.
        out: A folder to save the result in. It is checked before any work is done.
        config: A TOML file of settings. Keywords override it.

    Raises:
        InputError: If an input or a setting is at fault. The message says how to mend it.

    Settings:
    """
    chosen = PrescriberSettings.gather(config, **settings)
    if out is not None:
        result_folder(out).check_writable()
    result = analyse(inputs, chosen)
    if out is not None:
        result.save(out)
    return result


prescribers.__doc__ = (prescribers.__doc__ or "").rstrip() + "".join(
    f"\n        {setting.name}: {setting.help}" for setting in PrescriberSettings.declarations()
)
