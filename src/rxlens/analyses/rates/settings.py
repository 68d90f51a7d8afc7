"""Every choice in finding rates, and its default."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from rxlens.errors import InputError
from rxlens.settings import EngineSettings, setting

TIMES = (0, 1_000_000)


@dataclass(frozen=True, kw_only=True)
class RateSettings(EngineSettings):
    code: tuple[str, ...] = setting(
        (), "Keep only this code, or these with commas between.", section="Filters", metavar="CODE"
    )
    provider: tuple[str, ...] = setting(
        (), "Keep only this provider: an EIN, an NPI, or a hospital's name.", section="Filters", metavar="ID"
    )
    posted_only: bool = setting(False, "Read the prices, and choose no rates.", section="Filters")

    alias: Mapping[str, str] = setting(
        {},
        "A payer's or a plan's name, and another that it stands for.",
        section="Matching",
        metavar="NAME=NAME",
    )
    tolerance: float = setting(
        0.2,
        "Two rates agree if they differ by less than this share of the smaller.",
        section="Matching",
        between=(0, 10),
        metavar="SHARE",
    )
    max_days_apart: int = setting(
        183, "Files further apart in time are flagged.", section="Matching", between=(0, 36_500)
    )

    outpatient_bounds: tuple[float, ...] = setting(
        (0.5, 30),
        "The least and the most believable multiple of the benchmark.",
        section="Bounds",
        between=TIMES,
    )
    inpatient_bounds: tuple[float, ...] = setting(
        (0.9, 10), "The same for a DRG.", section="Bounds", between=TIMES
    )
    hospital_drug_bounds: tuple[float, ...] = setting(
        (0.8, 4), "The same for a hospital's drug price.", section="Bounds", between=TIMES
    )
    payer_drug_bounds: tuple[float, ...] = setting(
        (0.8, 10), "The same for a payer's.", section="Bounds", between=TIMES
    )

    method: Literal["default", "paper"] = setting(
        "default", "paper breaks ties by each code's national median, as published.", section="Ties"
    )
    cost_tiers: bool = setting(
        False,
        "Take the published distributions apart for high, medium and low-cost hospitals.",
        section="Ties",
    )

    def __post_init__(self) -> None:
        for declared in self.declarations():
            if declared.section == "Bounds":
                bounds = getattr(self, declared.name)
                if len(bounds) != 2 or bounds[0] > bounds[1]:
                    raise InputError(f"{declared.option} takes the least and the most, such as 0.5,30.")

    @property
    def is_published(self) -> bool:
        return self.method == "paper"
