"""Every choice in measuring adherence, and its default."""

from dataclasses import dataclass
from datetime import date
from typing import Literal

from rxlens.errors import InputError
from rxlens.settings import setting
from rxlens.supply.settings import Level, SupplySettings

Window = Literal["first-fill", "calendar", "year", "episode", "sliding"]
TEN_YEARS = 3653


@dataclass(frozen=True, kw_only=True)
class AdherenceSettings(SupplySettings):
    from_: date | None = setting(None, "The first day to measure.", section="Window", metavar="DATE")
    to: date | None = setting(
        None, "The last day to measure, itself included.", section="Window", metavar="DATE"
    )
    window: Window | None = setting(
        None,
        "What to measure over: calendar if --from or --to is given, else year for the Star preset, else "
        "first-fill.",
        section="Window",
    )
    window_days: int = setting(
        365, "The length of a first-fill or a sliding window.", section="Window", between=(1, 10 * TEN_YEARS)
    )
    window_offset: int = setting(
        0, "Days from the first fill to the start of those windows.", section="Window", between=(0, TEN_YEARS)
    )
    window_step: int = setting(
        90, "Days from one sliding window's start to the next.", section="Window", between=(7, TEN_YEARS)
    )
    max_gap_days: int = setting(
        30, "A longer gap ends an episode window.", section="Window", between=(0, 3650)
    )

    preset: Literal["star"] | None = setting(
        None,
        "star follows Medicare's Star ratings: their classes, the year's own fills, two fill dates, 91 days, "
        "and stays removed.",
        section="Measures",
    )
    early_refills: Literal["shift", "overlap"] = setting(
        "shift",
        "For PDC, an early refill starts when the same ingredient runs out, or on its own date.",
        section="Measures",
    )
    stays: Literal["keep", "remove"] | None = setting(
        None,
        "Days in hospital count for PDC and MPR, or for the Star preset are removed.",
        section="Measures",
    )
    threshold: float = setting(
        0.8, "The PDC from which a patient is adherent.", section="Measures", between=(0, 1)
    )
    cma_carry: Literal["any", "drug", "dose"] = setting(
        "any",
        "For CMA5 to CMA9, leftover supply carries into any next fill, only into the same drug's, or also "
        "rescaled to its dose.",
        section="Measures",
    )

    def __post_init__(self) -> None:
        if self.from_ and self.to and self.to < self.from_:
            raise InputError("--to is before --from.")

    @property
    def is_star(self) -> bool:
        return self.preset == "star"

    @property
    def class_level(self) -> Level:
        return self.level or ("star" if self.is_star else "class")

    @property
    def window_kind(self) -> Window:
        return self.window or (
            "calendar" if self.from_ or self.to else "year" if self.is_star else "first-fill"
        )

    @property
    def removes_stays(self) -> bool:
        return self.stays == "remove" if self.stays else self.is_star
