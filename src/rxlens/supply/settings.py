"""The choices shared by every analysis of what patients took."""

from dataclasses import dataclass
from datetime import date
from typing import Literal

from rxlens.settings import Settings, setting

Level = Literal["class", "subclass", "ingredient", "star", "all"]


@dataclass(frozen=True, kw_only=True)
class SupplySettings(Settings):
    level: Level | None = setting(
        None,
        "What counts as one class: the therapeutic class if not given, an ATC chemical subgroup, each "
        "ingredient, the Star ratings' classes, or all drugs together.",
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
