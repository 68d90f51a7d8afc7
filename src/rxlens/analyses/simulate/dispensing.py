"""Simulated prescriptions: who wrote each, where it was filled, and what was handed over."""

from dataclasses import dataclass

import numpy as np

from rxlens.analyses.simulate.catalog import catalog
from rxlens.analyses.simulate.courses import Courses
from rxlens.analyses.simulate.days import YEAR
from rxlens.analyses.simulate.habits import Habits
from rxlens.analyses.simulate.lines import Lines
from rxlens.analyses.simulate.members import Members
from rxlens.analyses.simulate.providers import MAIL_PHARMACIES, Providers
from rxlens.analyses.simulate.refilling import MONTH, Fills
from rxlens.kernels import Flags, Integers

VALID_DAYS = (175, 350, 350)
REWRITTEN_EVERY_YEARS = 8  # A renewal gives the same dose in other tablets, or trades brand for generic.
MOVES_EVERY_YEARS = 8  # To another usual prescriber, and to another usual pharmacy.
MAILED_FROM_DAYS = 84


@dataclass(frozen=True)
class Prescriptions:
    of_fill: Integers  # Each fill's prescription. The rest have a row for each prescription.
    patient: Integers
    line: Integers  # Numbered anew: a line that is rewritten as another product counts as two.
    strand: Integers
    is_brand: Flags
    diagnosis: Integers
    prescriber: Integers
    pharmacy: Integers


def dispense(
    fills: Fills,
    lines: Lines,
    courses: Courses,
    members: Members,
    providers: Providers,
    habits: Habits,
    rng: np.random.Generator,
) -> Prescriptions:
    n_lines = len(lines.patient)
    valid_days = np.array([c.get("controlled_days", 0) for c in catalog().conditions])[lines.condition]
    valid_days = np.where(valid_days > 0, valid_days, rng.choice(VALID_DAYS, members.count)[lines.patient])
    written = lines.first_fill - lines.under_way * rng.integers(YEAR, size=members.count)[lines.patient]
    renewal = (fills.day - written[fills.line]) // valid_days[fills.line]
    is_new = np.ones(len(fills.line), bool)
    is_new[1:] = (fills.line[1:] != fills.line[:-1]) | (renewal[1:] != renewal[:-1])
    # Going from a month's supply to three takes a new prescription.
    is_new[1:] |= (fills.is_settled[1:] != fills.is_settled[:-1]) & (fills.days_supply[1:] > MONTH)
    line, day, days_supply = fills.line[is_new], fills.day[is_new], fills.days_supply[is_new]
    n, patient, course = len(line), lines.patient[line], lines.course[line]

    brand_share = habits.brand_use * catalog().of_drugs("brand_share")[lines.drug]
    is_brand = (rng.random(len(courses.patient))[lines.course] < brand_share)[line]
    rewritten = day > (lines.start + rng.exponential(REWRITTEN_EVERY_YEARS * YEAR, n_lines))[line]
    # A drug with several lines keeps its tablets, or one of two strengths might become the other.
    same_drug = (lines.course[1:] == lines.course[:-1]) & (lines.drug[1:] == lines.drug[:-1])
    is_alone = np.ones(n_lines, bool)
    is_alone[1:] &= ~same_drug
    is_alone[:-1] &= ~same_drug
    strand = lines.strand[line]
    twin = np.where(rewritten & ~is_brand & is_alone[line], catalog().of_strands("twin")[strand], strand)

    def usual_or_other(usual: Integers, next_usual: Integers, other: Integers) -> Integers:
        moves = members.joined + rng.exponential(MOVES_EVERY_YEARS * YEAR, members.count)
        return np.where(
            rng.random(n) < habits.strayed, other, np.where(day < moves[patient], usual, next_usual)
        )

    prescriber, state = courses.prescriber[course], members.state[patient]
    is_primary = prescriber == members.prescriber[patient]
    successor = np.where(is_primary, providers.primary_prescriber(members.state, rng)[patient], prescriber)
    colleague = providers.prescriber(providers.specialty[prescriber], state, rng)
    retail = usual_or_other(
        members.pharmacy[patient],
        providers.pharmacy(members.state, rng)[patient],
        providers.pharmacy(state, rng),
    )
    by_mail = (rng.random(members.count) < habits.by_mail)[patient] & (days_supply >= MAILED_FROM_DAYS)
    return Prescriptions(
        of_fill=np.cumsum(is_new) - 1,
        patient=patient,
        line=2 * line + ((twin != strand) | (is_brand & rewritten)),
        strand=twin,
        is_brand=is_brand & ~rewritten,
        diagnosis=courses.diagnosis[course],
        prescriber=usual_or_other(prescriber, successor, colleague),
        pharmacy=np.where(by_mail, patient % MAIL_PHARMACIES, retail),
    )
