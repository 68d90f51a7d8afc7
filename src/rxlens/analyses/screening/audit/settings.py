"""Every choice in the opioid and billing measures, and its default."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from rxlens.settings import EngineSettings, setting

TEN_YEARS = 3653


@dataclass(frozen=True, kw_only=True)
class AuditSettings(EngineSettings):
    high_mme: float = setting(
        90.0,
        "Morphine milligram equivalents (MME) a day from which a dose is high.",
        section="Opioids",
        between=(1, 10_000),
    )
    mme_definition: Literal["covered", "supplied", "peak"] = setting(
        "covered",
        "Which MME a day is judged: per day with any opioid at hand, per day supplied, or on the peak day.",
        section="Opioids",
    )
    min_opioid_days: int = setting(
        15,
        "With opioids on fewer days, as after surgery, a dose is not flagged.",
        section="Opioids",
        between=(1, TEN_YEARS),
    )
    high_mme_days: int = setting(
        90,
        "This many days at a high dose are flagged too, however low the other days bring the average.",
        section="Opioids",
        between=(1, 10 * TEN_YEARS),
    )
    mme_factor: Mapping[str, float] = setting(
        {},
        "A conversion factor in place of the shipped one, such as tramadol=0.1. With 0 a drug adds no MME.",
        section="Opioids",
        between=(0, 10_000),
        metavar="NAME=VALUE",
    )
    patch_days: Mapping[str, float] = setting(
        {},
        "The days that a patch lasts, in place of fentanyl=3 and buprenorphine=7.",
        section="Opioids",
        between=(1, 30),
        metavar="NAME=VALUE",
    )
    many_prescribers: int = setting(
        4, "Prescribers of opioids within the window that are many.", section="Opioids", between=(1, 1000)
    )
    many_pharmacies: int = setting(
        4, "Pharmacies that are many. A flag takes both in one window.", section="Opioids", between=(1, 1000)
    )
    window_days: int = setting(
        180,
        "The window in which prescribers, pharmacies and early refills are counted.",
        section="Opioids",
        between=(1, TEN_YEARS),
    )
    benzodiazepine_days: int = setting(
        30,
        "Days with both an opioid and a benzodiazepine from which a patient is flagged.",
        section="Opioids",
        between=(1, TEN_YEARS),
    )
    early_refill_share: float = setting(
        0.75,
        "A refill of a controlled drug is early before this share of the last supply has passed.",
        section="Opioids",
        between=(0, 1),
    )
    early_refill_days: int = setting(
        3, "It must also leave this many days of that supply.", section="Opioids", between=(1, 365)
    )
    many_early_refills: int = setting(
        3, "Early refills within the window that are flagged.", section="Opioids", between=(1, 1000)
    )

    exclude_patients: str | None = setting(
        None,
        "A table with a patient_id column. The opioid measures flag none of its patients.",
        section="Exclusions",
        metavar="FILE",
    )
    exclude_diagnosis: tuple[str, ...] = setting(
        (),
        "Also exclude patients with a diagnosis that begins so, besides cancer, hospice, palliative care "
        "and sickle cell disease.",
        section="Exclusions",
        metavar="CODE",
    )
    exclude_column: tuple[str, ...] = setting(
        (),
        "Also exclude patients with a yes in this column of the patients table.",
        section="Exclusions",
        metavar="HEADER",
    )

    fence_iqrs: float = setting(
        3.0,
        "A provider is flagged above the peers' third quartile plus this many interquartile ranges.",
        section="Billing",
        between=(0, 100),
    )
    min_iqr: float = setting(
        0.1,
        "The range counts as at least this share of the third quartile, lest a hair's breadth be flagged.",
        section="Billing",
        between=(0, 10),
    )
    min_share_iqr: float = setting(
        0.02, "For a share of fills, it also counts as at least this.", section="Billing", between=(0, 1)
    )
    min_provider_patients: int = setting(
        11, "A provider with fewer patients is not compared.", section="Billing", between=(2, math.inf)
    )
    min_provider_fills: int = setting(
        30, "Nor is one with fewer fills.", section="Billing", between=(1, math.inf)
    )
    min_peers: int = setting(
        10,
        "Nor are providers in a group, such as a specialty, with fewer than this to compare.",
        section="Billing",
        between=(4, math.inf),
    )
