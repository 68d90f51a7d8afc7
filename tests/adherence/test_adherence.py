import polars as pl
import pytest
from fills import Fill, claims, cohorts, enrollment, monthly, on
from hypothesis import given, settings
from hypothesis import strategies as st

import rxlens
from rxlens import InputError


def measured(*tables, columns=("pdc",), **chosen):
    rows = rxlens.adherence(*tables, **chosen).adherence.select(columns).collect().rows()
    return [tuple(pytest.approx(v) if isinstance(v, float) else v for v in row) for row in rows]


def between(first, last):
    return {"from_": on(first), "to": on(last)}


@pytest.mark.parametrize(("early_refills", "pdc"), [("shift", 0.9), ("overlap", 0.7)])
def test_early_refills(early_refills, pdc):
    rows = claims(monthly("A", 0, 20, 40))
    assert measured(rows, columns=("pdc", "mpr", "days"), early_refills=early_refills, **between(0, 99)) == [
        (pdc, 0.9, 100)
    ]


def test_only_the_same_ingredient_shifts_and_mpr_is_not_capped():
    rows = claims([("A", 0), ("B", 10), ("A", 20)])
    assert measured(rows, columns=("pdc", "mpr", "leftover_days"), **between(0, 49)) == [(1, 1.8, 10)]


def test_supply_from_before_the_window_counts_for_pdc_only():
    assert measured(claims(monthly("A", -20, 20)), columns=("pdc", "mpr"), **between(0, 99)) == [(0.4, 0.3)]


def test_the_window_runs_from_the_first_fill_to_disenrollment_or_death():
    rows, days = claims(monthly("A", 10)), ("start_date", "end_date", "pdc")
    died = pl.DataFrame({"patient_id": ["P0"], "death_date": [on(49)]})
    assert measured(rows, enrollment((0, 69)), columns=days, **between(0, 99)) == [(on(10), on(69), 0.5)]
    assert measured(rows, enrollment((0, 69)), died, columns=days, **between(0, 99)) == [
        (on(10), on(49), 0.75)
    ]


def test_days_before_enrollment_are_not_gaps():
    assert measured(claims(monthly("A", 0, 100, 130)), enrollment((100, 159))) == [(1,)]


def test_one_patients_pdc_is_in_no_summary():
    assert "PDC" not in str(rxlens.adherence(claims(monthly("A", 0, 90))).record["findings"])


def test_days_after_the_data_end_are_not_counted_as_gaps_unless_asked_for():
    rows = claims(monthly("A", 0, 30, 60))
    assert measured(rows, columns=("pdc", "days")) == [(1, 61)]
    assert measured(rows, columns=("covered_days", "days"), data_end=on(999)) == [(90, 365)]


def test_windows_by_year_by_episode_and_sliding():
    tables, columns = (
        (claims(monthly("A", 300, 340, 500)), enrollment((0, 599))),
        ("window", "days", "covered_days"),
    )
    assert measured(*tables, columns=columns, window="year") == [(2021, 65, 55), (2022, 235, 35)]
    assert measured(*tables, columns=columns, window="episode") == [(1, 70, 60), (2, 30, 30)]
    sliding = {"window": "sliding", "window_days": 120, "window_step": 80}
    assert measured(*tables, columns=columns, **sliding) == [(1, 120, 60), (2, 120, 0), (3, 120, 30)]


def test_whoever_stopped_before_a_calendar_window_is_not_counted():
    rows = claims(monthly("A", 0), monthly("A", 120))
    assert measured(rows, columns=("pdc", "counted", "adherent"), **between(100, 149)) == [
        (0, False, None),
        (1, True, True),
    ]


@pytest.mark.parametrize(
    ("days", "counted"),
    [((0, 30), True), ((0, 0), False), ((-10, 30), False), ((274, 304), True), ((275, 304), False)],
)
def test_the_star_preset_needs_two_fill_dates_and_91_days(days, counted):
    assert measured(claims(monthly("A", *days)), columns=("counted",), preset="star", **between(0, 364)) == [
        (counted,)
    ]


def test_the_star_preset_removes_stays_and_has_its_own_classes():
    rows = claims(monthly("Lisinopril", 0, 30) + monthly("Amlodipine", 0), drug_class=None)
    stays = pl.DataFrame({"patient_id": ["P0"], "admit_date": [on(10)], "discharge_date": [on(34)]})
    columns = ("drug_class", "days", "pdc", "adherent")
    assert measured(rows, stays, columns=columns, preset="star", **between(0, 99)) == [
        ("other antihypertensives", 75, 0.4, None),
        ("RAS antagonists", 75, 0.8, True),
    ]


def test_faults_in_the_window():
    with pytest.raises(InputError, match="--to is before --from"):
        rxlens.adherence(claims(monthly("A", 0)), **between(9, 8))
    with pytest.raises(InputError, match="No patient is observed"):
        rxlens.adherence(claims(monthly("A", 50)), **between(0, 9))
    with pytest.raises(InputError, match="--from takes a date"):
        rxlens.adherence(claims(monthly("A", 0)), **{"from": "1/2/2021"})


def by_pill_box(fills, first, last, in_hospital):
    """One pill of each drug a day, except in hospital."""
    pills, days, covered = dict.fromkeys("ABC", 0), 0, 0
    for day in range(last + 1):
        for fill in fills:
            pills[fill.drug] += fill.days * (fill.day == day)
        if day not in in_hospital:
            is_measured = day >= max(first, fills[0].day)
            days, covered = days + is_measured, covered + (is_measured and any(pills.values()))
            pills = {drug: max(count - 1, 0) for drug, count in pills.items()}
    return days, covered, sum(fill.days for fill in fills if first <= fill.day <= last), max(pills.values())


@settings(max_examples=25)
@given(
    cohorts,
    st.integers(0, 150),
    st.integers(1, 250),
    st.lists(st.tuples(st.integers(0, 300), st.integers(0, 25)), max_size=4),
)
def test_pdc_against_a_pill_box(cohort, first, length, stays):
    cohort, last = [[Fill("A", 0)], *cohort], first + length
    rows = [(f"P{n}", on(day), on(day + nights)) for n in range(len(cohort)) for day, nights in stays]
    table = [pl.DataFrame(rows, ["patient_id", "admit_date", "discharge_date"], orient="row")] * bool(rows)
    result = rxlens.adherence(claims(*cohort), table, stays="remove", **between(first, last)).adherence
    found = (
        result.select("patient_id", "days", "covered_days", "supplied_days", "leftover_days").collect().rows()
    )
    in_hospital = {day + night for day, nights in stays for night in range(nights + 1)}
    assert {patient: tuple(rest) for patient, *rest in found} == {
        f"P{n}": by_pill_box(fills, first, last, in_hospital)
        for n, fills in enumerate(cohort)
        if fills[0].day <= last
    }


ADHERER = {"C1": (0, 730, "any"), "C2": (182, 365, "any"), "C3": (182, 365, "drug"), "C4": (182, 365, "dose")}


@pytest.mark.parametrize("setting", ADHERER)
def test_cma1_to_cma9_equal_adherers(shared, setting):
    offset, days, carry = ADHERER[setting]
    events = shared / "claims" / "adherer" / "med_events.csv"
    rows = pl.read_csv(events).with_columns(day=pl.col("DATE").str.to_date("%m/%d/%Y"))
    follow_up = rows.group_by(patient_id="PATIENT_ID").agg(start_date=pl.col("day").min())
    follow_up = follow_up.with_columns(end_date=pl.col("start_date") + pl.duration(days=729))
    result = rxlens.adherence(
        events, follow_up, level="all", window_offset=offset, window_days=days, cma_carry=carry
    )
    ours = result.adherence.unpivot(
        pl.selectors.starts_with("cma"), index="patient_id", variable_name="measure"
    )
    theirs = pl.read_csv(
        events.with_name("med_events_cma.csv"), null_values="NA", schema_overrides={"value": pl.Float64}
    )
    both = (
        theirs.filter(setting=setting)
        .select(
            pl.col("measure").str.to_lowercase(), patient_id=pl.col("PATIENT_ID").cast(str), theirs="value"
        )
        .join(ours.collect(), on=["patient_id", "measure"])
    )
    differing = both.filter(
        ~((pl.col("value") - pl.col("theirs")).abs().fill_null(0) < 1e-9)
        | (pl.col("value").is_null() != pl.col("theirs").is_null())
    )
    assert len(both) == 900
    # There, leftover supply rescaled to a new dose ends at noon, and AdhereR moves the window by whole days.
    assert differing.select("measure", "patient_id").rows() == [("cma8", "30")] * (setting == "C4")
    assert differing["value"].to_list() == pytest.approx(differing["theirs"].to_list(), abs=0.001)
