"""Counts by class, which add up over buckets because no patient is in two."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from rxlens.analyses.episodes.episodes import Episodes
from rxlens.analyses.episodes.events import ADD, BREAK, DOSE_CHANGE, DROP, SWITCH, Events
from rxlens.analyses.episodes.tables import RegimenNames
from rxlens.analyses.episodes.treatments import Treatments
from rxlens.kernels import Floats, Integers, factorised, run_starts, sum_by
from rxlens.supply.classes import Catalog
from rxlens.supply.histories import Histories

CHANGES = {"switch": SWITCH, "add": ADD, "drop": DROP, "dose_change": DOSE_CHANGE, "break": BREAK}
STEPS = ("first", "second", "third")
STOPPED, CONTINUING = "stopped", "still on it when last seen"


def summaries_of(
    fills: Histories,
    treatments: Treatments,
    events: Events,
    episodes: Episodes,
    regimens: RegimenNames,
    catalog: Catalog,
) -> dict[str, pl.DataFrame]:
    classes, ingredients = (
        pl.Series(names, dtype=pl.String) for names in (catalog.classes, catalog.ingredients)
    )

    def by_class(history: Integers, keys: Mapping[str, Integers], **sums: Integers | Floats) -> pl.DataFrame:
        rows = pl.DataFrame({"drug_class": fills.drug_class[history], **keys, **sums})
        counted = rows.group_by("drug_class", *keys).agg(pl.len().alias("patients"), pl.all().sum())
        return counted.cast(pl.Int64).with_columns(drug_class=classes[counted["drug_class"]])

    histories = len(fills.patient)
    of_event = treatments.history[events.treatment]
    has_event = np.zeros((DOSE_CHANGE + 2, histories), np.int64)
    has_event[events.kind, of_event] = 1
    class_summary = by_class(
        np.arange(histories),
        {},
        fills=np.diff(fills.bounds),
        episodes=np.bincount(episodes.history, minlength=histories),
        covered_days=sum_by(episodes.history, episodes.covered_days, histories),
        **{f"with_{name}": has_event[kind] for name, kind in CHANGES.items()},
    )

    use, examples = factorised(treatments.history.astype(np.int64) * len(regimens.names) + regimens.code)
    days = sum_by(use, treatments.covered_days, len(examples))
    used = by_class(treatments.history[examples], {"regimen": regimens.code[examples]}, covered_days=days)

    chosen = np.flatnonzero(events.kind == SWITCH)
    key = (of_event[chosen].astype(np.int64) * len(ingredients) + events.old[chosen]) * len(ingredients)
    chosen = chosen[factorised(key + events.new[chosen])[1]]
    switches = by_class(of_event[chosen], {"from_drug": events.old[chosen], "to_drug": events.new[chosen]})

    paths = by_class(np.arange(histories), _first_steps(episodes, regimens))
    steps = pl.concat([regimens.names, pl.Series([STOPPED, CONTINUING, None])])
    return {
        "class_summary": class_summary,
        "regimens": used.with_columns(regimen=regimens.names[used["regimen"]]),
        "switches": switches.with_columns(
            ingredients[switches[end]].alias(end) for end in ("from_drug", "to_drug")
        ),
        "paths": paths.with_columns(steps[paths[step]].alias(step) for step in STEPS),
    }


def _first_steps(episodes: Episodes, regimens: RegimenNames) -> dict[str, Integers]:
    """Each history's first regimens in its first episode, then how that ended, and then a blank."""
    first = run_starts(episodes.history)
    changes = np.append(run_starts(episodes.of_treatment, regimens.code), [len(regimens.code)] * len(STEPS))
    begin, end = (np.searchsorted(changes, episodes.bounds[first + edge]) for edge in (0, 1))
    codes = np.append(regimens.code, 0)[changes.astype(int)]
    ending, blank = len(regimens.names) + episodes.censored[first], len(regimens.names) + 2
    return {
        name: np.where(begin + n < end, codes[begin + n], np.where(begin + n == end, ending, blank))
        for n, name in enumerate(STEPS)
    }


def added_up(parts: Sequence[pl.DataFrame]) -> pl.DataFrame:
    keys = parts[0].select(pl.col(pl.String)).columns
    total = pl.concat(parts).group_by(keys).agg(pl.all().sum())
    return total.sort(keys[0], "patients", *keys[1:], descending=[False, True, *[False] * len(keys[1:])])
