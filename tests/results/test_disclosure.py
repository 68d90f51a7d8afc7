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


def test_a_reason_does_not_give_away_a_small_remainder(one_year):
    totals = pl.concat([one_year, rows("MILL", ["Oxycodone HCl", "Lisinopril"], [2_000, 3])], how="diagonal")
    reason = quick(totals).leads.filter(prescriber_id="MILL").collect()["reason"].item()
    assert "all or nearly all claims" in reason
    assert "2,000" not in reason


def test_a_small_period_is_withheld_with_another(plan):
    totals = pl.concat([plan.totals, rows("LATE", ["Lisinopril"], 5, period=2024)], how="diagonal_relaxed")
    (table,) = (s.listing for s in quick(totals).report.sections if s.title.startswith("Table 1"))
    assert [row[2] for row in table.rows].count("withheld") == 2
