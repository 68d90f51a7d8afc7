"""The public functions. Each command is a thin call of one of them."""

from rxlens.api.demonstration import demo
from rxlens.api.leads import prescribers
from rxlens.api.opening import open_result
from rxlens.results import Result

__all__ = ["Result", "demo", "open_result", "prescribers"]
