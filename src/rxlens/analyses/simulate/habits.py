"""Three quite different ways in which simulated prescribers and patients behave."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Habits:
    # Prescribers.
    restlessness: float  # Multiplies the rates at which regimens are changed.
    tapered: float  # Share of switches with a cross-taper, in the therapies that call for one.
    taper_days: tuple[int, ...]
    other_tablets: float  # Share of doses not made up in the commonest way.
    brand_use: float  # Multiplies each brand's share.
    # Shares of patients.
    supplies: dict[int, float]  # Days in a settled patient's refill. Seven is a weekly blister pack.
    trial_fills: tuple[float, ...]  # Given 0, 1, 2... fills of a month before a new line's longer ones.
    synchronised: float
    automatic: float  # Refilled by the calendar, whatever is left at home.
    by_mail: float  # Of those who get 90 days.
    forgetful: float  # They miss doses, so that a bottle outlasts its days.
    # Refills.
    late: float  # Share, on average over patients.
    late_days: float  # Median.
    early_days: float  # Mean, of the others.
    vacation: float  # Share.
    collected_ahead: float  # Share of changed prescriptions that are filled days before they are begun.
    strayed: float  # Share of prescriptions from another prescriber, and at another pharmacy.
    reversed: float  # Share of fills that come with a reversal.


HABITS = {
    "usual": Habits(
        restlessness=1.0,
        tapered=0.4,
        taper_days=(7, 7, 10, 14),
        other_tablets=0.3,
        brand_use=1.0,
        supplies={7: 0.003, 28: 0.04, 30: 0.477, 60: 0.03, 90: 0.45},
        trial_fills=(0.28, 0.47, 0.1, 0.15),
        synchronised=0.14,
        automatic=0.2,
        by_mail=0.3,
        forgetful=0.25,
        late=0.24,
        late_days=5,
        early_days=3,
        vacation=0.015,
        collected_ahead=0.2,
        strayed=0.08,
        reversed=0.02,
    ),
    "erratic": Habits(
        restlessness=1.7,
        tapered=0.2,
        taper_days=(3, 5, 7, 14),
        other_tablets=0.4,
        brand_use=2.0,
        supplies={7: 0.004, 14: 0.04, 28: 0.15, 30: 0.676, 60: 0.05, 90: 0.08},
        trial_fills=(0.1, 0.3, 0.3, 0.3),
        synchronised=0.03,
        automatic=0.08,
        by_mail=0.1,
        forgetful=0.5,
        late=0.42,
        late_days=9,
        early_days=6,
        vacation=0.05,
        collected_ahead=0.3,
        strayed=0.25,
        reversed=0.028,
    ),
    "mail-order": Habits(
        restlessness=0.8,
        tapered=0.65,
        taper_days=(7, 14, 14),
        other_tablets=0.2,
        brand_use=0.5,
        supplies={7: 0.002, 28: 0.01, 30: 0.108, 60: 0.03, 90: 0.85},
        trial_fills=(0.55, 0.4, 0.05),
        synchronised=0.25,
        automatic=0.6,
        by_mail=0.9,
        forgetful=0.2,
        late=0.12,
        late_days=6,
        early_days=10,
        vacation=0.005,
        collected_ahead=0.45,
        strayed=0.04,
        reversed=0.013,
    ),
}
