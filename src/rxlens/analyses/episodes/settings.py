"""Every choice in building treatments and episodes, and its default."""

from dataclasses import dataclass
from typing import Literal

from rxlens.settings import setting
from rxlens.supply.settings import SupplySettings


@dataclass(frozen=True, kw_only=True)
class PairSettings(SupplySettings):
    known_combination: tuple[str, ...] = setting(
        (),
        "Two ingredients that are often prescribed together, for the pairs' feature of that name.",
        section="Pairs",
        metavar="DRUG+DRUG",
    )


@dataclass(frozen=True, kw_only=True)
class EpisodeSettings(PairSettings):
    rule: str | None = setting(
        None,
        "Which pairs combine: learned, by the shipped trees, if not given; fixed:N, those filled at most "
        "N days apart; or never.",
        section="Pairs",
        metavar="RULE",
    )
    model: str | None = setting(
        None, "Use your own trees, from `rxlens train`.", section="Pairs", metavar="DIR"
    )
    all_features: bool = setting(
        False,
        "Write every feature of each pair, not only the main ones. It doubles the result's size.",
        section="Pairs",
    )

    method: Literal["default", "paper"] = setting(
        "default", "paper makes the next three choices as the dissertation does.", section="Treatments"
    )
    overlap: Literal["newer", "longer"] | None = setting(
        None,
        "Where two fills do not combine, which has the days: the newer, or for the paper the one that "
        "ends last.",
        section="Treatments",
    )
    leftover: Literal["carry", "drop"] | None = setting(
        None,
        "What is left at an early refill of the same drug and dose: it is carried, or for the paper dropped.",
        section="Treatments",
    )
    lapse: Literal["bridge", "split"] | None = setting(
        None,
        "One of several drugs runs out for no more than the grace: the treatment goes on, or for the paper "
        "it is split.",
        section="Treatments",
    )
    grace_days: int = setting(
        7,
        "Equal regimens merge across a gap this long. A longer one is a break.",
        section="Treatments",
        between=(0, 3650),
    )
    max_gap_days: int = setting(30, "A longer gap ends the episode.", section="Treatments", between=(0, 3650))

    @property
    def newer_takes_over(self) -> bool:
        return self.overlap == "newer" if self.overlap else self.method != "paper"

    @property
    def carries_leftover(self) -> bool:
        return self.leftover == "carry" if self.leftover else self.method != "paper"

    @property
    def bridges_lapses(self) -> bool:
        return self.lapse == "bridge" if self.lapse else self.method != "paper"

    @property
    def merging_days(self) -> int:
        """No treatment reaches across the end of an episode."""
        return min(self.grace_days, self.max_gap_days)
