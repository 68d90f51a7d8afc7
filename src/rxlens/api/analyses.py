"""The function of each command that analyses files."""

from typing import Any, Protocol

from rxlens.analyses.episodes.learning.settings import TrainSettings
from rxlens.analyses.overview.settings import RunSettings
from rxlens.api.catalog import ANALYSES, Entry, as_it_is
from rxlens.api.engines import SparkLike
from rxlens.api.running import PathLike, carry_out, documented
from rxlens.reading import Inputs
from rxlens.results import Result


class Function(Protocol):
    def __call__(
        self,
        *inputs: Inputs,
        out: PathLike | None = None,
        config: PathLike | None = None,
        spark: SparkLike | None = None,
        **settings: Any,
    ) -> Result: ...


def _function(name: str, entry: Entry, summary: str) -> Function:
    def function(
        *inputs: Inputs,
        out: PathLike | None = None,
        config: PathLike | None = None,
        spark: SparkLike | None = None,
        **settings: Any,
    ) -> Result:
        chosen = entry.settings.gather(config, **settings)
        return carry_out(entry.prepare(chosen), inputs, chosen, out, spark)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = summary
    return documented(entry.settings)(function)


run = _function(
    "run",
    Entry(RunSettings, as_it_is("rxlens.api.whole")),
    "Load once, run every analysis that the files allow, and join their findings.",
)
prescribers = _function("prescribers", ANALYSES["prescribers"], "Rank prescribers for audit, and say why.")
screen = _function(
    "screen", ANALYSES["screen"], "Score every prescription, flag as many as can be reviewed, and say why."
)
episodes = _function(
    "episodes", ANALYSES["episodes"], "Turn claims into each patient's treatments, events and episodes."
)
train = _function(
    "train",
    Entry(TrainSettings, as_it_is("rxlens.analyses.episodes.learning.training")),
    "Learn from labelled pairs which fills combine. Labels are tables or label stores among the inputs.",
)
adherence = _function(
    "adherence",
    ANALYSES["adherence"],
    "Measure each patient's adherence to each class: PDC, MPR and CMA1 to CMA9.",
)
outcomes = _function(
    "outcomes",
    ANALYSES["outcomes"],
    "Compare new users of a class's drugs: who starts on which, for how long, and at what cost.",
)
rules = _function(
    "rules", ANALYSES["rules"], "Find which clinical profiles lead to which drugs, and what they cost."
)
rates = _function(
    "rates",
    ANALYSES["rates"],
    "Read hospitals' and payers' price files, and choose one rate for each provider, payer and code.",
)
