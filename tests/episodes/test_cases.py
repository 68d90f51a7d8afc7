"""Histories that a pharmacist can check by eye."""

from datetime import date

import polars as pl
import pytest
from fills import Fill, claims, enrollment, monthly, number, on

import rxlens
from rxlens import InputError


def treatments(result):
    """Each as (regimen, days)."""
    rows = result.treatments.select("regimen", "start_date", "end_date").collect().rows()
    return [(regimen, (end - start).days + 1) for regimen, start, end in rows]


def events(result):
    rows = result.events.filter(~pl.col("event").is_in(["start", "end"])).collect()
    return [
        (number(day), event, detail) for day, event, detail in rows.select("date", "event", "detail").rows()
    ]


BOTH, DEFAULT, PAPER = ("default", "paper"), ("default",), ("paper",)
CASES = {
    "an on-time refill": (BOTH, 7, monthly("A", 0, 30), [("A", 60)], []),
    "filled together": (BOTH, 7, monthly("A", 0, 30, 60) + monthly("B", 0, 30, 60), [("A + B", 90)], []),
    "a switch": (BOTH, 7, [("A", 0), ("B", 20)], [("A", 20), ("B", 30)], [(20, "switch", "A -> B")]),
    "a dose change": (
        BOTH, 7, monthly("A", 0) + monthly("A", 30, 60, dose=20),
        [("A", 30), ("A", 60)], [(30, "dose change", "A 10 -> 20")],
    ),
    "the complex add-on": (
        BOTH, 15, monthly("A", 0, 30, 60) + monthly("B", 15, 45, 75),
        [("A", 15), ("A + B", 75), ("B", 15)], [(15, "add", "B"), (90, "drop", "A")],
    ),
    "the complex switch": (
        BOTH, 7, monthly("A", 0, 30, 60) + monthly("B", 75, 105, 135),
        [("A", 75), ("B", 90)], [(75, "switch", "A -> B")],
    ),
    "a gap of 7 days": (BOTH, 7, monthly("A", 0, 37), [("A", 67)], []),
    "a gap of 8 days": (BOTH, 7, monthly("A", 0, 38), [("A", 30), ("A", 30)], [(30, "break", "8 days")]),
    "a gap of 30 days": (BOTH, 7, monthly("A", 0, 60), [("A", 30), ("A", 30)], [(30, "break", "30 days")]),
    "a gap of 31 days": (BOTH, 7, monthly("A", 0, 61), [("A", 30), ("A", 30)], []),
    "a window of one day": (
        BOTH, 7, [("A", 0), ("B", 1)],
        [("A", 1), ("A + B", 29), ("B", 1)], [(1, "add", "B"), (30, "drop", "A")],
    ),
    "an unknown dose": (
        BOTH, 7, [("A", 0), ("A", 30, 30, None), ("A", 60, 30, 20)], [("A", 30)] * 3, [],
    ),
    "an early refill is carried": (DEFAULT, 7, monthly("A", 0, 20), [("A", 60)], []),
    "an early refill's leftover is lost": (PAPER, 7, monthly("A", 0, 20), [("A", 50)], []),
    "a short course interrupts": (
        DEFAULT, 7, [("A", 0, 90), ("B", 20, 10)],
        [("A", 20), ("B", 10), ("A", 60)], [(20, "switch", "A -> B"), (30, "switch", "B -> A")],
    ),
    "a short course is erased": (PAPER, 7, [("A", 0, 90), ("B", 20, 10)], [("A", 90)], []),
    "a late refill does not undo a switch": (
        DEFAULT, 7, [("A", 0, 90), *monthly("B", 20, 53)], [("A", 20), ("B", 63)], [(20, "switch", "A -> B")],
    ),
    "refills out of step": (DEFAULT, 7, monthly("A", 0, 20) + monthly("B", 0, 30), [("A + B", 60)], []),
    "one of two drugs is late": (
        DEFAULT, 7, monthly("A", 0, 30, 60) + monthly("B", 0, 33, 60),
        [("A + B", 90), ("B", 3)], [(90, "drop", "A")],
    ),
    "three that do not all combine": (
        BOTH, 7, [("A", 0), ("B", 5, 25), ("C", 10, 20)],
        [("A", 5), ("A + B", 5), ("B + C", 20)], [(5, "add", "B"), (10, "switch", "A -> C")],
    ),
}  # fmt: skip


@pytest.mark.parametrize("case", CASES)
def test_treatments_and_events(case):
    methods, days, fills, expected, changes = CASES[case]
    for method in methods:
        result = rxlens.episodes(claims(fills), method=method, rule=f"fixed:{days}")
        assert (treatments(result), events(result)) == (expected, changes), method


@pytest.mark.parametrize("dose", [10, None])
@pytest.mark.parametrize("case", [name for name in CASES if "default" in CASES[name][0]][:13])
def test_the_shipped_trees_read_the_plain_cases_alike(case, dose):
    _, _, fills, expected, _ = CASES[case]
    rows = claims(fills).with_columns(pl.col("daily_dose") * dose)
    if dose or len({Fill(*fill).dose for fill in fills}) == 1:
        assert treatments(rxlens.episodes(rows)) == expected


def test_a_fill_covers_its_days_and_an_on_time_refill_makes_no_pair():
    assert rxlens.episodes(claims([("A", 0)])).treatments.collect()["end_date"][0] == date(2021, 1, 30)
    assert [len(rxlens.episodes(claims(monthly("A", 0, day))).pairs.collect()) for day in (29, 30)] == [1, 0]


@pytest.mark.parametrize(("method", "episodes"), [("default", 1), ("paper", 2)])
def test_stockpiled_supply_bridges_a_gap(method, episodes):
    fills = [Fill("A", day, 90) for day in (0, 60, 120, 250)]
    assert len(rxlens.episodes(claims(fills), method=method).episodes.collect()) == episodes


def test_figure_4a():
    rows = claims(
        [
            ("Amitriptyline", 0, 30, 75),
            ("Trazodone", 0, 30, 50),
            ("Amitriptyline", 25, 30, 75),
            ("Trazodone", 25, 30, 50),
        ],
        drug_class=None,
    )
    result = rxlens.episodes(rows.with_columns(claim_id=pl.Series(["A1", "T1", "A2", "T2"])))
    pairs = result.pairs.select(
        pl.col("claim_1") + pl.col("claim_2"), "better_match", pl.col("p_combine").round()
    ).collect()
    assert {name: rest for name, *rest in pairs.rows()} == {
        "A1T1": [False, 1], "T1A2": [True, 0], "A2T2": [False, 1],
        "A1T2": [True, 0], "A1A2": [None, 0], "T1T2": [None, 0],
    }  # fmt: skip
    assert treatments(result) == [("amitriptyline + trazodone", 60)]
    assert result.treatment_drugs.collect()["daily_dose"].to_list() == [75, 50]
    assert sorted(result.treatment_claims.collect()["claim_id"]) == ["A1", "A2", "T1", "T2"]


def named(*rows):
    columns = ["drug", "fill_date", "quantity", "days_supply"]
    return pl.DataFrame([(d, on(day), q, n) for d, day, q, n in rows], columns, orient="row").with_columns(
        patient_id=pl.lit("1")
    )


def test_two_strengths_add_up_and_a_longer_supply_is_the_same_dose():
    rows = named(
        ("FLUOXETINE HCL 10MG CAP", 0, 30, 30), ("Prozac 20 mg", 0, 30, 30), ("fluoxetine 10 mg", 30, 270, 90)
    )
    result = rxlens.episodes(rows)
    assert treatments(result) == [("fluoxetine", 120)]
    assert result.treatment_drugs.select("drug_class", "daily_dose").collect().rows() == [
        ("antidepressants", 30)
    ]


def test_a_statin_and_then_an_antibiotic_is_no_switch_and_an_unknown_drug_is_its_own_class():
    result = rxlens.episodes(
        named(("Simvastatin", 0, 30, 30), ("Amoxicillin", 20, 20, 10), ("Foozapine", 25, 30, 30))
    )
    assert events(result) == []
    assert sorted(result.episodes.collect()["drug_class"]) == [
        "Foozapine",
        "antibiotics",
        "lipid-lowering drugs",
    ]
    assert "1 drugs have none, so each is a class of its own" in str(result)


def test_a_combination_counts_under_each_ingredient():
    rows = named(
        ("Lisinopril-HCTZ 20-12.5 mg", 0, 30, 30),
        ("Lisinopril 20 mg", 30, 30, 30),
        ("Hydrochlorothiazide 12.5 mg", 30, 30, 30),
        ("Amlodipine 5 MG / Atorvastatin 10 MG", 200, 30, 30),
    )
    result = rxlens.episodes(rows)
    assert treatments(result) == [
        ("hydrochlorothiazide + lisinopril", 60),
        ("amlodipine", 30),
        ("atorvastatin", 30),
    ]
    assert result.treatment_drugs.collect()["daily_dose"].to_list() == [12.5, 20, 5, 10]


@pytest.mark.parametrize(("level", "classes"), [("all", 1), ("class", 2), ("subclass", 3), ("ingredient", 4)])
def test_levels(level, classes):
    rows = named(*((drug, 0, 30, 30) for drug in ("sertraline", "fluoxetine", "trazodone", "metformin")))
    assert rxlens.episodes(rows, level=level).episodes.collect()["drug_class"].n_unique() == classes


def test_one_class_can_be_chosen():
    rows = named(("sertraline", 0, 30, 30), ("metformin", 0, 30, 30))
    assert treatments(rxlens.episodes(rows, drug_class="Antidepressants")) == [("sertraline", 30)]
    with pytest.raises(InputError, match='Did you mean "antidepressants"'):
        rxlens.episodes(rows, drug_class="antidepresant")


def episode(*tables, **settings):
    return rxlens.episodes(*tables, **settings).episodes.collect().row(0, named=True)


@pytest.mark.parametrize(("last_day", "censored", "days"), [(90, False, 60), (89, True, 60), (44, True, 45)])
def test_an_episode_within_30_days_of_the_end_of_observation_is_censored(last_day, censored, days):
    row = episode(claims(monthly("A", 0, 30)), enrollment((-200, -1), (0, 20), (10, last_day)))
    assert (row["censored"], row["days_to_discontinuation"], row["end_date"]) == (censored, days, on(59))
    assert (row["washout_days"], row["washout_verified"]) == (200, True)


def test_observation_ends_at_death_and_at_a_gap_in_enrollment():
    rows, died = claims(monthly("A", 0, 30)), pl.DataFrame({"patient_id": ["P0"], "death_date": [on(39)]})
    assert episode(rows, enrollment((0, 500)), died)["days_to_discontinuation"] == 40
    assert episode(rows, enrollment((0, 19), (21, 500)))["days_to_discontinuation"] == 20
    assert episode(rows, enrollment((0, 500)), data_end=on(70))["censored"]


def test_without_enrollment_the_data_censor_but_cut_no_supply():
    result = rxlens.episodes(claims(monthly("A", 0, 30)))
    row = result.episodes.collect().row(0, named=True)
    assert (row["censored"], row["covered_days"], row["washout_verified"]) == (True, 60, False)
    assert "not verified" in str(result)


def test_a_mistyped_date_does_not_stretch_the_span_of_the_data():
    result = rxlens.episodes(claims(*[monthly("A", 0, 30)] * 150, monthly("A", 7_000)))
    assert result.episodes.collect()["censored"].all()
    assert "1 fills are dated far from all others" in str(result)


def test_times_to_event():
    fills = [("A", 0), ("A", 30, 30, 20), ("A", 70, 30, 20), ("B", 100), ("B", 130, 30, 20), ("A", 300)]
    first, second = rxlens.episodes(claims(fills), enrollment((-10, 400))).episodes.collect().to_dicts()
    names = ["discontinuation", "change", "dose_change", "break", "any_event", "next_episode"]
    assert [first[f"days_to_{name}"] for name in names] == [160, 100, 30, 60, 30, 140]
    assert not any(first[f"{name}_censored"] for name in names)
    assert (first["span_days"], first["covered_days"], first["first_regimen"], first["first_dose"]) == (
        160,
        150,
        "A",
        10,
    )
    assert [second[f"days_to_{name}"] for name in names] == [30, 30, 30, 30, 30, 71]
    assert [second[f"{name}_censored"] for name in names] == [False] + [True] * 5
    assert second["washout_days"] == 140


def test_a_change_of_drug_censors_the_time_to_a_dose_change():
    row = episode(claims([("A", 0), ("B", 30), ("B", 60, 30, 20)]), enrollment((0, 400)))
    assert (row["days_to_dose_change"], row["dose_change_censored"]) == (30, True)


def test_odd_supplies_are_set_aside_and_counted():
    result = rxlens.episodes(
        claims([("A", 0), ("A", 30, 0), ("A", 60, None), ("A", 90, 7000), ("A", 500, 365)])
    )
    assert treatments(result) == [("A", 30), ("A", 365)]
    assert sorted(result.record["set_aside"].values()) == [1, 2]


def test_claims_without_any_supply_stop_with_that_cause(shared):
    with pytest.raises(InputError, match="12,019 with a blank days_supply"):
        rxlens.episodes(shared / "claims" / "tuva")


def test_known_combinations():
    rows = claims([("sertraline", 0), ("trazodone", 3), ("bupropion", 5)])
    pairs = rxlens.episodes(rows, known_combination="Trazodone + Zoloft", all_features=True).pairs.collect()
    assert pairs["known_combination"].to_list() == [True, False, False]


def test_ten_thousand_overlapping_fills_make_a_bounded_number_of_pairs(monkeypatch):
    monkeypatch.setattr("rxlens.supply.overlap.MOST_LATER_PARTNERS", 40)
    result = rxlens.episodes(claims([Fill("AB"[n % 2], n // 100, 90) for n in range(10_000)]))
    assert result.record["counts"]["pairs"] == 10_000 * 40 - 40 * 41 // 2
    assert "Several people may share one id" in str(result)
    assert len(result.episodes.collect()) == 1
