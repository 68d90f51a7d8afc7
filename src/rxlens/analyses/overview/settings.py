"""Every choice in a whole run, and its default."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from typing import Any, Literal, get_args

from rxlens.settings import EngineSettings, setting

Analysis = Literal["prescribers", "screen", "episodes", "adherence", "outcomes", "rules", "rates"]


def _own(analysis: Analysis, example: str) -> Any:
    return setting(
        {},
        f"A setting of `rxlens {analysis}`, such as {example}.",
        section="Each analysis",
        metavar="SETTING=VALUE",
    )


@dataclass(frozen=True, kw_only=True)
class RunSettings(EngineSettings):
    only: tuple[Analysis, ...] = setting(
        (), "Run only this analysis, and stop if it cannot be.", section="Analyses", metavar="ANALYSIS"
    )
    skip: tuple[Analysis, ...] = setting(
        (), "Leave this analysis out.", section="Analyses", metavar="ANALYSIS"
    )
    method: Literal["default", "paper"] = setting(
        "default", "paper runs each method as it was published.", section="Analyses"
    )
    data_start: date | None = setting(
        None,
        "The first day that the extract covers, for analyses of supply.",
        section="Analyses",
        metavar="DATE",
    )
    data_end: date | None = setting(None, "The last such day.", section="Analyses", metavar="DATE")

    prescribers: Mapping[str, object] = _own("prescribers", "groups=20")
    screen: Mapping[str, object] = _own("screen", "budget=0.02")
    episodes: Mapping[str, object] = _own("episodes", "rule=fixed:7")
    adherence: Mapping[str, object] = _own("adherence", "preset=star")
    outcomes: Mapping[str, object] = _own("outcomes", "drug-class=antidepressants")
    rules: Mapping[str, object] = _own("rules", "gap=180")
    rates: Mapping[str, object] = _own("rates", "tolerance=0.1")

    @property
    def wanted(self) -> list[str]:
        every = get_args(Analysis)
        return [name for name in every if name in (self.only or every) and name not in self.skip]

    def insists_on(self, analysis: str) -> bool:
        """Whoever names an analysis, or chooses its settings, would not expect it to be skipped."""
        return analysis in self.only or bool(getattr(self, analysis))
