"""rxlens: audit leads, treatment episodes and adherence from pharmacy claims, on your own machine.

>>> result = rxlens.prescribers("MUP_DPR_RY24_P04_V10_DY22_NPIBN.csv", state="NH")
>>> result.leads.head(20).collect()
>>> result.save("leads")
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from rxlens.errors import InputError
from rxlens.version import VERSION

if TYPE_CHECKING:
    from rxlens.api import (
        Result,
        adherence,
        demo,
        episodes,
        export_case,
        export_labels,
        export_sample,
        import_labels,
        load,
        open_result,
        open_screener,
        outcomes,
        prescribers,
        rates,
        rules,
        run,
        screen,
        simulate,
        train,
        validate,
    )

__version__ = VERSION
__all__ = [
    "InputError",
    "Result",
    "adherence",
    "demo",
    "episodes",
    "export_case",
    "export_labels",
    "export_sample",
    "import_labels",
    "load",
    "open_result",
    "open_screener",
    "outcomes",
    "prescribers",
    "rates",
    "rules",
    "run",
    "screen",
    "simulate",
    "train",
    "validate",
]


def __getattr__(name: str) -> Any:
    # Polars and numba take most of a second to import, which `rxlens --help` should not pay.
    if name in __all__:
        return getattr(import_module("rxlens.api"), name)
    raise AttributeError(f"module 'rxlens' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
