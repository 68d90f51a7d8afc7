"""A bucket's fills, lined up by patient, class and date. One patient's fills in one class are a history."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import polars as pl

from rxlens.claims.dataset import Bucket
from rxlens.claims.dataset.stored import DAWN, LONGEST_SUPPLY_DAYS, day_numbers
from rxlens.kernels import Flags, Floats, Integers, run_starts, spread, stable_order
from rxlens.supply.classes import Catalog

NO_SUPPLY = "with a blank days_supply"
BAD_SUPPLY = f"with a days_supply of 0 or over {LONGEST_SUPPLY_DAYS}"
_READ = {"patient": pl.UInt32, "product": pl.UInt32, "fill_date": pl.Date, "days_supply": pl.Float64}


@dataclass(frozen=True)
class Histories:
    """A combination product stands once in each of its classes. `stop` is the first day not supplied."""

    bounds: Integers  # History h has the fills from bounds[h] up to bounds[h + 1].
    patient: Integers  # [history]
    drug_class: Integers  # [history]

    history: Integers  # [fill], as are the rest
    row: Integers  # In the bucket's fills.
    start: Integers
    stop: Integers
    item: Integers
    drug: Integers


@dataclass(frozen=True)
class Doses:
    """Daily doses, NaN where unknown."""

    bounds: Integers  # Of each fill's parts.
    ingredient: Integers  # [part]
    of_part: Floats
    of_fill: Floats  # The sum of its parts, by which two fills of one drug are compared.


def histories_of(bucket: Bucket, catalog: Catalog, days: range) -> tuple[Histories, Counter[str]]:
    """Of the fills dated within `days`. Also counts those set aside, each under its first cause."""
    fills = bucket.read("fills", _READ)
    product, start = fills["product"].to_numpy(), day_numbers(fills["fill_date"], DAWN)
    supply = fills["days_supply"].to_numpy()
    if not np.isnan(catalog.product_package_days).all():
        packages = bucket.read("fills", {"quantity": pl.Float64}).to_series().to_numpy()
        supply = np.where(np.isnan(supply), packages * catalog.product_package_days[product], supply)
    items = np.diff(catalog.product_items)[product]
    is_used, set_aside = _usable(
        {
            "with a blank drug": catalog.product_is_named[product],
            "outside the chosen classes": items > 0,
            "with a blank patient_id": fills["patient"].is_not_null().to_numpy(),
            "with a blank fill_date": start > DAWN,
            "outside --data-start and --data-end": (start >= days.start) & (start < days.stop),
            NO_SUPPLY: ~np.isnan(supply),
            BAD_SUPPLY: (supply > 0) & (supply <= LONGEST_SUPPLY_DAYS),
        }
    )
    row, item = spread(catalog.product_items[product], items * is_used)
    patient, drug_class = fills["patient"].fill_null(0).to_numpy()[row], catalog.item_class[item]
    key = patient.astype(np.int64) * len(catalog.classes) + drug_class
    order = stable_order(key)
    firsts = run_starts(key[order])
    bounds = np.append(firsts, len(order))
    row, item = row[order], item[order]
    start = start[row]
    histories = Histories(
        bounds=bounds,
        patient=patient[order[firsts]].astype(np.int32),
        drug_class=drug_class[order[firsts]],
        history=np.repeat(np.arange(len(firsts), dtype=np.int32), np.diff(bounds)),
        row=row,
        start=start,
        stop=start + np.ceil(supply[row]).astype(np.int32),
        item=item,
        drug=catalog.item_drug[item],
    )
    return histories, set_aside


def doses_of(bucket: Bucket, catalog: Catalog, histories: Histories) -> Doses:
    """Strength × quantity / days, unless the claim states the daily dose of its one ingredient."""
    amounts = bucket.read("fills", {"product": pl.UInt32, "quantity": pl.Float64, "daily_dose": pl.Float64})
    product, quantity, stated = (column.to_numpy() for column in amounts)
    counts = np.diff(catalog.item_parts)[histories.item]
    fill, part = spread(catalog.item_parts[histories.item], counts)
    row = histories.row[fill]
    dose = catalog.part_strength[part] * quantity[row] / (histories.stop - histories.start)[fill]
    if amounts["daily_dose"].count():
        dose = np.where(catalog.product_is_simple[product[row]] & (stated[row] > 0), stated[row], dose)
    # Rounded, so that 90 tablets for 90 days are the very dose of 30 for 30.
    dose = np.where(dose > 0, dose.round(9), np.nan)
    bounds = np.concatenate([[0], np.cumsum(counts)])
    of_fill = dose if len(dose) == len(counts) else np.add.reduceat(dose, bounds[:-1])
    return Doses(bounds, catalog.part_ingredient[part], dose, of_fill)


def _usable(conditions: dict[str, Flags]) -> tuple[Flags, Counter[str]]:
    is_used = np.ones_like(next(iter(conditions.values())))
    left, set_aside = len(is_used), Counter[str]()
    for otherwise, holds in conditions.items():
        is_used &= holds
        set_aside[otherwise], left = left - (still := int(np.count_nonzero(is_used))), still
    return is_used, set_aside
