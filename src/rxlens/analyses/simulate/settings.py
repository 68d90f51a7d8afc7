"""Every choice in simulating a health plan, and its default."""

from dataclasses import dataclass
from typing import Literal

from rxlens.settings import Declared, setting


@dataclass(frozen=True, kw_only=True)
class PlanSettings(Declared):
    kind: Literal["plan", "diabetic", "diabetic-unlinked", "totals", "prices"] = setting(
        "plan",
        "A whole health plan; diabetic patients whose treatment follows their measurements, or does not; "
        "yearly totals of 1,600 prescribers; or hospitals' and payers' price files.",
        section="Plan",
    )
    patients: int = setting(
        5_000,
        "Patients ever enrolled. In a plan, each has about 12 claims for a year of enrollment.",
        section="Plan",
        between=(1, 20_000_000),
    )
    years: int = setting(3, "Calendar years of data.", section="Plan", between=(1, 20))
    first_year: int = setting(2022, "The first of those years.", section="Plan", between=(1990, 2100))
    habits: Literal["usual", "erratic", "mail-order"] = setting(
        "usual",
        "How prescribers and patients behave. A rule learned on one set of habits can be tested on another.",
        section="Plan",
    )
    planted: float = setting(
        0.0,
        "The share of patients, prescriptions and providers that get a pattern for screening to find.",
        section="Plan",
        between=(0, 0.2),
        metavar="SHARE",
    )
    hospitals: int = setting(30, "Each has a file.", section="Prices", between=(1, 1_000))
    codes: int = setting(300, "Services, stays and drugs.", section="Prices", between=(1, 20_000))
    price_spread: float = setting(
        0.35,
        "The deviation of the hospitals' log price levels. With 0, hospitals and payers are all alike.",
        section="Prices",
        between=(0, 2),
    )
    format: Literal["csv", "parquet"] = setting(
        "csv", "The format of the plan's tables. The truth is always Parquet.", section="Running"
    )
    seed: int = setting(0, "Seed of every random choice.", section="Running", between=(0, 2**32 - 1))
