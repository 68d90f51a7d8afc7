"""The analyses. Each is imported when it is prepared, so that none waits for the others' code."""

import re
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from rxlens.analyses.adherence.settings import AdherenceSettings
from rxlens.analyses.episodes.settings import EpisodeSettings
from rxlens.analyses.outcomes.settings import OutcomeSettings
from rxlens.analyses.overview.settings import RunSettings
from rxlens.analyses.prescribers.settings import PrescriberSettings
from rxlens.analyses.rates.settings import RateSettings
from rxlens.analyses.rules.settings import RuleSettings
from rxlens.analyses.screening.settings import ScreenSettings
from rxlens.engine import Engine
from rxlens.reading import Inputs
from rxlens.results import Result
from rxlens.settings import EngineSettings

Analyse: TypeAlias = Callable[[Inputs, Any, Engine, Path], Result]


class Entry(NamedTuple):
    settings: type[EngineSettings]
    prepare: Callable[[Any], Analyse]  # From the settings.


def as_it_is(module: str) -> Callable[[EngineSettings], Analyse]:
    return lambda _: import_module(module).analyse


def _adherence(settings: AdherenceSettings) -> Analyse:
    from rxlens.analyses.adherence.analysis import analyse

    if settings.window_kind != "episode":
        return analyse
    from rxlens.analyses.episodes.following import Follower

    return partial(
        analyse, find_episodes=Follower.of(EpisodeSettings(max_gap_days=settings.max_gap_days)).spans
    )


def _outcomes(settings: OutcomeSettings) -> Analyse:
    from rxlens.analyses.episodes.following import Follower
    from rxlens.analyses.outcomes.analysis import analyse

    follower = Follower.of(settings)
    return partial(analyse, follow=follower.first_episodes, rule=follower.rule.description)


ANALYSES: dict[str, Entry] = {
    "prescribers": Entry(PrescriberSettings, as_it_is("rxlens.analyses.prescribers.analysis")),
    "screen": Entry(ScreenSettings, as_it_is("rxlens.analyses.screening.analysis")),
    "episodes": Entry(EpisodeSettings, as_it_is("rxlens.analyses.episodes.analysis")),
    "adherence": Entry(AdherenceSettings, _adherence),
    "outcomes": Entry(OutcomeSettings, _outcomes),
    "rules": Entry(RuleSettings, as_it_is("rxlens.analyses.rules.analysis")),
    "rates": Entry(RateSettings, as_it_is("rxlens.analyses.rates.analysis")),
}
# The settings that a whole run hands to every analysis that has them.
SHARED = {each.name for each in RunSettings.declarations()} - set(ANALYSES)


def as_options_of_a_run(analysis: str, message: str) -> str:
    """`--gap` is `--rules gap=…` there."""
    own = {each.option for each in ANALYSES[analysis].settings.declarations() if each.name not in SHARED}

    def nested(option: re.Match[str]) -> str:
        return f"--{analysis} {option[1][2:]}={option[2] or '…'}" if option[1] in own else option[0]

    return re.sub(r'(--[a-z-]+)(?: ("[^"]*"|\d[\d.]*\b))?', nested, message)
