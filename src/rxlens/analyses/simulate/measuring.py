"""Simulated measurements. They follow a patient's conditions, but not the treatment."""

import numpy as np
import polars as pl

from rxlens.analyses.simulate.catalog import catalog
from rxlens.analyses.simulate.days import NEVER, YEAR, dates, working_day
from rxlens.analyses.simulate.members import Members

YEARLY_VISITS, VISITS_A_CONDITION = 0.5, 0.45
PANEL_CORRELATION = 0.7


def measure(members: Members, rng: np.random.Generator) -> pl.DataFrame:
    """Sorted by patient and date."""
    yearly = YEARLY_VISITS + VISITS_A_CONDITION * members.has.sum(axis=1)
    visits = rng.poisson(yearly * (members.left - members.joined + 1) / YEAR)
    patient = np.repeat(np.arange(members.count), visits)
    day = working_day(rng.integers(members.joined[patient], members.left[patient] + 1))
    visit = np.sort(patient * NEVER + day)
    patient, day = np.divmod(visit[np.diff(visit, prepend=-1) > 0], NEVER)
    is_seen = members.enrolled.covers(patient, day)
    patient, day = patient[is_seen], day[is_seen]

    listed = catalog().measurements
    conditions = [condition["name"] for condition in catalog().conditions]
    values = np.full((len(day), len(listed)), np.nan)
    panels: dict[str, list[np.ndarray]] = {}
    for column, (name, well) in enumerate(listed.items()):
        chance, level, noise = rng.random(len(day)), rng.normal(size=members.count), rng.normal(size=len(day))
        chance, first_level, first_noise = panels.setdefault(well.get("panel", name), [chance, level, noise])
        if first_level is not level:
            own = np.sqrt(1 - PANEL_CORRELATION**2)
            level = PANEL_CORRELATION * first_level + own * level
            noise = PANEL_CORRELATION * first_noise + own * noise
        is_ill = members.has[patient, conditions.index(well["condition"])]
        for group, entry in ((~is_ill, well), (is_ill, well | well["ill"])):
            taken = np.flatnonzero(group & (chance < entry["taken"]))
            value = entry["median"] * np.exp(
                entry["between"] * level[patient[taken]] + entry["within"] * noise[taken]
            )
            values[taken, column] = np.minimum(value, entry.get("highest", np.inf)).round(
                entry.get("decimals", 0)
            )

    row, variable = np.nonzero(~np.isnan(values))
    return pl.DataFrame(
        {
            "patient_id": members.ids.gather(patient[row]),
            "date": dates(day[row]),
            "variable": pl.Series(list(listed)).gather(variable),
            "value": values[row, variable],
            "unit": pl.Series([entry["unit"] for entry in listed.values()]).gather(variable),
        }
    )
