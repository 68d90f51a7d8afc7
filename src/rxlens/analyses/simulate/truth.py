"""What simulated patients were really on, when that changed, and which claims were taken together."""

import numpy as np
import polars as pl

from rxlens.analyses.simulate.catalog import catalog
from rxlens.analyses.simulate.courses import Courses
from rxlens.analyses.simulate.days import NEVER, dates
from rxlens.analyses.simulate.dispensing import Prescriptions
from rxlens.analyses.simulate.lines import Lines
from rxlens.analyses.simulate.members import Members
from rxlens.analyses.simulate.orders import CHANGES, EMPTY, NO_CHANGE
from rxlens.analyses.simulate.refilling import LONGEST_LAPSE_DAYS, Fills
from rxlens.kernels import Flags, Integers


def truly_combine(pairs: pl.DataFrame, claims: pl.DataFrame, truth_claims: pl.DataFrame) -> pl.Series:
    """The verdict of an expert who knew the intent, by the dissertation's instructions (Appendix 3).

    Two fills combine if their lines differ and both were being followed on a day that the fills share,
    unless the earlier fill had been refilled by then. Null where either is not a filled claim.
    """
    day = pl.col("fill_date")
    filled = (
        truth_claims.with_columns(claims["fill_date"], claims["days_supply"])
        .filter(pl.col("fate") == "filled")
        .sort(day, maintain_order=True)
        .select(
            "claim_id",
            "line",
            day,
            since=pl.max_horizontal(day, pl.col("taken_from").min().over("line")),
            until=pl.min_horizontal(
                day + pl.duration(days=pl.col("days_supply") - 1), pl.col("taken_until").max().over("line")
            ),
            is_followed=pl.col("taken_from").count().over("line") > 0,
            refilled=day.shift(-1).over("line"),
        )
    )
    both = pairs.select(claim_id_1="claim_1", claim_id_2="claim_2")
    for side in ("_1", "_2"):
        both = both.join(
            filled.select(pl.all().name.suffix(side)), on=f"claim_id{side}", how="left", maintain_order="left"
        )
    together = (pl.max_horizontal("^since_.$") <= pl.min_horizontal("^until_.$")) & pl.all_horizontal(
        "^is_followed_.$"
    )
    superseded = (pl.min_horizontal("^refilled_.$") <= pl.max_horizontal("^fill_date_.$")).fill_null(False)
    differ = pl.col("line_1") != pl.col("line_2")
    return both.select(combine=pl.when(differ).then(together & ~superseded).otherwise(differ))["combine"]


def true_regimens(fills: Fills, prescriptions: Prescriptions, lines: Lines, members: Members) -> pl.DataFrame:
    """Spans of one daily dose, by patient and ingredient.

    Supply from before a patient enrolled counts once they have; a claim's supply counts after they leave.
    """
    patient, line = prescriptions.patient[prescriptions.of_fill], prescriptions.line[prescriptions.of_fill]
    is_used = fills.taken_from <= fills.taken_until
    start, end = fills.taken_from[is_used], fills.taken_until[is_used]
    patient, line, day, fill = patient[is_used], line[is_used], fills.day[is_used], np.flatnonzero(is_used)
    unseen = np.flatnonzero(~members.enrolled.covers(patient, day))
    start[unseen] = members.enrolled.next_inside(patient[unseen], start[unseen])
    kept = (start <= end) & (start <= members.last_day + LONGEST_LAPSE_DAYS + 1)
    line, start, end, fill = line[kept], start[kept], end[kept], fill[kept]

    first, last = _runs(_continues(line, start, end))
    runs = pl.DataFrame(
        {
            "patient": lines.patient[fills.line[fill[first]]],
            "strand": lines.strand[fills.line[fill[first]]],
            "start": start[first],
            "end": end[last],
        }
    ).join(catalog().ingredients, on="strand", maintain_order="left_right")
    therapy = catalog().of_conditions("therapy")[
        catalog().of_drugs("condition")[catalog().of_strands("drug")]
    ]
    names = catalog().ingredients.select(
        pl.col("ingredient"), therapy=therapy[catalog().ingredients["strand"]]
    )
    names = names.unique().sort("therapy", "ingredient")
    ingredient = runs["ingredient"].cast(pl.Enum(names["ingredient"])).to_physical().to_numpy()
    owner = runs["patient"].to_numpy() * len(names) + ingredient
    owner, start, end, dose = _add_doses(
        owner, *(runs[name].to_numpy() for name in ("start", "end", "daily_ng"))
    )

    # A short lapse between two lines of one drug belongs to the earlier dose.
    continues = _continues(owner, start, end)
    end = np.where(np.roll(continues, -1), np.roll(start, -1) - 1, end)
    first, last = _runs(continues & (dose == np.roll(dose, 1)))
    patient, ingredient = np.divmod(owner[first], len(names))
    return pl.DataFrame(
        {
            "patient_id": members.ids.gather(patient),
            "therapy": names["therapy"].gather(ingredient),
            "drug": names["ingredient"].gather(ingredient),
            "daily_dose": dose[first] / 1e6,
            "start_date": dates(start[first]),
            "end_date": dates(np.minimum(end[last], members.last_day)),
        }
    ).filter(pl.col("start_date") <= pl.col("end_date"))


def true_changes(
    orders: pl.DataFrame, fills: Fills, lines: Lines, courses: Courses, members: Members
) -> pl.DataFrame:
    """Decisions while enrolled; a lapse is none. Drops and stops date from the day after the last dose."""
    last_dose = np.zeros(len(lines.patient), int)
    np.maximum.at(last_dose, fills.line, fills.taken_until * (fills.taken_from <= fills.taken_until))
    endings = (
        pl.DataFrame(
            {"course": lines.course, "day": lines.end + 1, "change": lines.ending, "ended": last_dose + 1}
        )
        .filter(pl.col("change") != NO_CHANGE, last_dose > 0)
        .group_by("course", "day", "change")
        .agg(pl.col("ended").max())
    )
    joined = members.joined[courses.patient[orders["course"].to_numpy()]]
    changes = orders.filter(pl.col("change") != NO_CHANGE, pl.col("day") >= joined).join(
        endings, on=["course", "day", "change"], how="left"
    )
    course = changes["course"].to_numpy()
    last_used = pl.when(pl.col("drug") == EMPTY).then(pl.col("ended"))
    day = changes.select(pl.coalesce(last_used, "day")).to_series().to_numpy()
    shape = (members.count, NEVER, len(catalog().conditions), len(CHANGES))
    keys = (courses.patient[course], day, courses.condition[course], changes["change"].to_numpy())
    distinct = pl.Series(np.ravel_multi_index(keys, shape)).sort().unique(maintain_order=True)
    patient, day, condition, change = np.unravel_index(distinct.to_numpy(), shape)
    return pl.DataFrame(
        {
            "patient_id": members.ids.gather(patient),
            "therapy": pl.Series(catalog().of_conditions("therapy")).gather(condition),
            "date": dates(day),
            "change": pl.Series(CHANGES).gather(change),
        }
    ).filter(members.enrolled.covers(patient, day))


def _continues(owner: Integers, start: Integers, end: Integers) -> Flags:
    """Whether each span follows one of the same owner with no lapse, or a short one."""
    continues = np.zeros(len(owner), bool)
    continues[1:] = (owner[1:] == owner[:-1]) & (start[1:] - end[:-1] - 1 <= LONGEST_LAPSE_DAYS)
    return continues


def _runs(continues: Flags) -> tuple[Integers, Integers]:
    return np.flatnonzero(~continues), np.flatnonzero(~np.roll(continues, -1))


def _add_doses(
    owner: Integers, start: Integers, end: Integers, dose: Integers
) -> tuple[Integers, Integers, Integers, Integers]:
    """Cut each owner's spans wherever one begins or ends, and add up the doses of each piece."""
    edge = np.concatenate([owner * NEVER + start, owner * NEVER + end + 1])
    order = np.argsort(edge)
    edge, total = edge[order], np.cumsum(np.concatenate([dose, -dose])[order])
    piece = np.flatnonzero((edge[1:] > edge[:-1]) & (total[:-1] > 0))
    return edge[piece] // NEVER, edge[piece] % NEVER, edge[piece + 1] % NEVER - 1, total[piece]
