"""The analyses. Each is imported when it is called, so that none waits for the others' code."""

from functools import partial
from typing import Any

from rxlens.analyses.adherence.settings import AdherenceSettings
from rxlens.analyses.episodes.learning.settings import TrainSettings
from rxlens.analyses.episodes.settings import EpisodeSettings
from rxlens.analyses.outcomes.settings import OutcomeSettings
from rxlens.analyses.prescribers.settings import PrescriberSettings
from rxlens.analyses.rates.settings import RateSettings
from rxlens.analyses.rules.settings import RuleSettings
from rxlens.analyses.screening.settings import ScreenSettings
from rxlens.api.engines import SparkLike
from rxlens.api.running import PathLike, carry_out, documented
from rxlens.reading import Inputs
from rxlens.results import Result


@documented(PrescriberSettings)
def prescribers(
    *inputs: Inputs,
    out: PathLike | None = None,
    config: PathLike | None = None,
    spark: SparkLike | None = None,
    **settings: Any,
) -> Result:
    """Rank prescribers for audit, and say why."""
    from rxlens.analyses.prescribers.analysis import analyse

    return carry_out(analyse, inputs, PrescriberSettings.gather(config, **settings), out, spark)


@documented(ScreenSettings)
def screen(
    *inputs: Inputs,
    out: PathLike | None = None,
    config: PathLike | None = None,
    spark: SparkLike | None = None,
    **settings: Any,
) -> Result:
    """Score every prescription, flag as many as can be reviewed, and say why."""
    from rxlens.analyses.screening.analysis import analyse

    return carry_out(analyse, inputs, ScreenSettings.gather(config, **settings), out, spark)


@documented(EpisodeSettings)
def episodes(
    *inputs: Inputs,
    out: PathLike | None = None,
    config: PathLike | None = None,
    spark: SparkLike | None = None,
    **settings: Any,
) -> Result:
    """Turn claims into each patient's treatments, events and episodes."""
    from rxlens.analyses.episodes.analysis import analyse

    return carry_out(analyse, inputs, EpisodeSettings.gather(config, **settings), out, spark)


@documented(TrainSettings)
def train(
    *inputs: Inputs,
    out: PathLike | None = None,
    config: PathLike | None = None,
    spark: SparkLike | None = None,
    **settings: Any,
) -> Result:
    """Learn from labelled pairs which fills combine. Labels are tables or label stores among the inputs."""
    from rxlens.analyses.episodes.learning.training import analyse

    return carry_out(analyse, inputs, TrainSettings.gather(config, **settings), out, spark)


@documented(AdherenceSettings)
def adherence(
    *inputs: Inputs,
    out: PathLike | None = None,
    config: PathLike | None = None,
    spark: SparkLike | None = None,
    **settings: Any,
) -> Result:
    """Measure each patient's adherence to each class: PDC, MPR and CMA1 to CMA9."""
    from rxlens.analyses.adherence.analysis import analyse

    chosen, find_episodes = AdherenceSettings.gather(config, **settings), None
    if chosen.window_kind == "episode":
        from rxlens.analyses.episodes.following import Follower

        find_episodes = Follower.of(EpisodeSettings(max_gap_days=chosen.max_gap_days)).spans
    return carry_out(partial(analyse, find_episodes=find_episodes), inputs, chosen, out, spark)


@documented(OutcomeSettings)
def outcomes(
    *inputs: Inputs,
    out: PathLike | None = None,
    config: PathLike | None = None,
    spark: SparkLike | None = None,
    **settings: Any,
) -> Result:
    """Compare new users of a class's drugs: who starts on which, for how long, and at what cost."""
    from rxlens.analyses.episodes.following import Follower
    from rxlens.analyses.outcomes.analysis import analyse

    follower = Follower.of(chosen := OutcomeSettings.gather(config, **settings))
    return carry_out(
        partial(analyse, follow=follower.first_episodes, rule=follower.rule.description),
        inputs,
        chosen,
        out,
        spark,
    )


@documented(RuleSettings)
def rules(
    *inputs: Inputs,
    out: PathLike | None = None,
    config: PathLike | None = None,
    spark: SparkLike | None = None,
    **settings: Any,
) -> Result:
    """Find which clinical profiles lead to which drugs, and what they cost."""
    from rxlens.analyses.rules.analysis import analyse

    return carry_out(analyse, inputs, RuleSettings.gather(config, **settings), out, spark)


@documented(RateSettings)
def rates(
    *inputs: Inputs,
    out: PathLike | None = None,
    config: PathLike | None = None,
    spark: SparkLike | None = None,
    **settings: Any,
) -> Result:
    """Read hospitals' and payers' price files, and choose one rate for each provider, payer and code."""
    from rxlens.analyses.rates.analysis import analyse

    return carry_out(analyse, inputs, RateSettings.gather(config, **settings), out, spark)
