"""The choices shared by every analysis of what patients took."""

from dataclasses import dataclass
from datetime import date
from typing import Literal

from rxlens.settings import EngineSettings, setting

Level = Literal["class", "subclass", "ingredient", "star", "all", "atc1", "atc2", "atc3", "atc4", "atc5"]


@dataclass(frozen=True, kw_only=True)
class SupplySettings(EngineSettings):
    level: Level | None = setting(
        None,
        "What counts as one class: the therapeutic class if not given, an ATC chemical subgroup, each "
        "ingredient, the Star ratings' classes, all drugs together, or the ATC code cut to a level.",
        section="Fills",
    )
    drug_class: tuple[str, ...] = setting((), "Keep only this class.", section="Fills", metavar="CLASS")
    data_start: date | None = setting(
        None,
        "The first day that the extract covers. Earlier fills are set aside, and nobody is observed "
        "before it.",
        section="Fills",
        metavar="DATE",
    )
    data_end: date | None = setting(
        None,
        "The last day that the extract covers. Later fills are set aside, and nobody is observed after it.",
        section="Fills",
        metavar="DATE",
    )

    @property
    def class_level(self) -> Level:
        return self.level or "class"


@dataclass(frozen=True, kw_only=True)
class PairSettings(SupplySettings):
    known_combination: tuple[str, ...] = setting(
        (),
        "Two ingredients that are often prescribed together, for the pairs' feature of that name.",
        section="Pairs",
        metavar="DRUG+DRUG",
    )


@dataclass(frozen=True, kw_only=True)
class TreatmentSettings(PairSettings):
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

    method: Literal["default", "paper"] = setting(
        "default", "paper makes every choice as the dissertation does.", section="Treatments"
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
