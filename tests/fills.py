"""Small tables of claims, written as a pharmacist would list them. Day 0 is 2021-01-01."""

from datetime import date, timedelta
from typing import NamedTuple

import polars as pl
from hypothesis import strategies as st

DAY_0 = date(2021, 1, 1)


class Fill(NamedTuple):
    drug: str
    day: int
    days: int = 30
    dose: float | None = 10


def on(day):
    return DAY_0 + timedelta(days=day)


def number(day):
    return (day - DAY_0).days


def claims(*histories, drug_class="class"):
    """Each list of fills is one patient's: P0, P1 and so on. A claim's id is its patient and its place."""
    rows = [
        (f"P{patient}", f"P{patient}-{place:03d}", fill.drug, on(fill.day), fill.days, fill.dose, drug_class)
        for patient, history in enumerate(histories)
        for place, fill in enumerate(Fill(*each) for each in history)
    ]
    texts = dict.fromkeys(("patient_id", "claim_id", "drug"), str)
    schema = texts | {"fill_date": date, "days_supply": int, "daily_dose": float, "drug_class": str}
    return pl.DataFrame(rows, schema, orient="row")


def enrollment(*spans, patient="P0"):
    rows = [(patient, on(first), on(last)) for first, last in spans]
    return pl.DataFrame(rows, ["patient_id", "start_date", "end_date"], orient="row")


def monthly(drug, *days, dose=10):
    return [Fill(drug, day, 30, dose) for day in days]


_fills = st.builds(
    Fill,
    st.sampled_from("AAABBC"),
    st.integers(0, 40) | st.integers(0, 300) | st.integers(0, 10).map(lambda n: 30 * n),
    st.sampled_from([1, 7, 30, 30, 30, 90]) | st.integers(1, 60),
    st.sampled_from([10, 10, 10, 20, None]),
)
# In the product's order: by day, drug and then claim id.
histories = st.lists(_fills, min_size=1, max_size=14).map(
    lambda fills: sorted(fills, key=lambda f: (f.day, f.drug))
)
cohorts = st.lists(histories, min_size=25, max_size=25)
