"""The public functions. Each command is a thin call of one of them."""

from rxlens.api.analyses import adherence, episodes, outcomes, prescribers, rates, rules, run, screen, train
from rxlens.api.cases import export_case
from rxlens.api.demonstration import demo
from rxlens.api.labelling import export_labels, import_labels
from rxlens.api.loading import load
from rxlens.api.opening import open_result
from rxlens.api.screening import export_sample, open_screener, validate
from rxlens.api.simulating import simulate
from rxlens.results import Result

__all__ = [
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
