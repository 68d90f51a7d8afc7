import polars as pl
import pytest
from helpers import quick

from rxlens.results.disclosure import withheld


@pytest.mark.parametrize(
    ("counts", "hidden"),
    [
        ([0, 11, 50], []),
        ([10, 0, 50, 30], [10, 30]),  # Alone, the 10 would follow from the total.
        ([6, 7, 50], [6, 7]),
        ([1, 2, 50, 30], [1, 2, 30]),  # Together, these two would still be a small cell.
    ],
)
def test_small_cells_and_their_complements_are_withheld(counts, hidden):
    assert [count for count, hide in zip(counts, withheld(counts), strict=True) if hide] == hidden


def rows(who, drug, claims, **more):
    return pl.DataFrame(
        {"prescriber_id": who, "specialty": "Family Practice", "drug": drug, "claims": claims} | more
    )


def test_the_report_shows_nothing_that_rests_on_few_patients(one_year):
    totals = pl.concat(
        [
            one_year,
            rows("TINY-PRACTICE", ["Lisinopril"], 4),
            rows("BIG", ["Oxycodone HCl", "One Patients Drug"], [2_000, 7_777], beneficiaries=[300, 2]),
            rows("FEW-PATIENTS", ["Oxycodone HCl"], 4_321, beneficiaries=3),
        ],
        how="diagonal_relaxed",
    )
    result = quick(totals)
    page = result.report.html().lower()
    assert result.leads.filter(prescriber_id="FEW-PATIENTS").collect()["is_lead"].item()
    assert "withheld" in page
    assert not [
        secret for secret in ("tiny-practice", "one patients drug", "7,777", "4,321") if secret in page
    ]


def listed(totals, who):
    (row,) = (row for row in quick(totals).report.sections[0].listing.rows if row[1] == who)
    return " ".join(row)


def test_no_subtraction_within_a_lead_gives_a_small_cell(one_year):
    mill = rows("MILL", ["Oxycodone HCl", "Quetiapine Fumarate", "Lisinopril"], [904, 907, 3])
    text = listed(pl.concat([one_year, mill], how="diagonal"), "MILL")
    assert "Opioids: about 900 claims" in text
    assert not [exact for exact in ("904", "907", "1,814") if exact in text]


def test_a_change_does_not_quote_a_small_past(plan):
    past = rows("CHANGED", ["Lisinopril", "Metformin HCl"], [7, 993], period=2021)
    totals = pl.concat(
        [plan.totals, past, rows("CHANGED", ["Lisinopril"], 1_000, period=2022)], how="diagonal_relaxed"
    )
    (text,) = quick(totals).evidence.filter(prescriber_id="CHANGED", criterion="change").collect()["text"]
    assert "their own past suggests few or none" in text


def test_one_patients_cost_is_neither_shown_nor_blamed_on_another_drug(one_year):
    own = rows(
        "DEAR",
        ["Omeprazole", "Lisinopril"],
        [12, 40],
        cost=[90_000, 400],
        fills_30day=40,
        beneficiaries=[1, 20],
    )
    totals = pl.concat([one_year, own.with_columns(brand="drug")], how="diagonal_relaxed")
    assert "High prices: the drugs and amounts are withheld" in listed(totals, "DEAR")


def test_a_small_period_is_withheld_with_another(plan):
    totals = pl.concat([plan.totals, rows("LATE", ["Lisinopril"], 5, period=2024)], how="diagonal_relaxed")
    (table,) = (s.listing for s in quick(totals).report.sections if s.title.startswith("Table 1"))
    assert [row[2] for row in table.rows].count("withheld") == 2
