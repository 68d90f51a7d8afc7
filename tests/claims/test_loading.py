import shutil

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from helpers import load

from rxlens import InputError

CMS = "Prscrbr_NPI,Prscrbr_Type,Brnd_Name,Gnrc_Name,Tot_Clms,Tot_Drug_Cst\n"
ROW = "1,Dentist,Amoxil,Amoxicillin,20,100.5\n"


@pytest.fixture
def saved(tmp_path):
    def save(name, content):
        (tmp_path / name).write_text(content)
        return tmp_path / name

    return save


def test_the_real_file_adds_up_as_its_source_says(real_file):
    totals, intake = load(real_file)
    assert (len(totals.documents), totals.products["drug"].n_unique()) == (936, 708)
    assert totals.rows.claims.sum() == 956_089
    assert totals.documents["period"].unique().to_list() == ["2016"]
    assert intake.rows == {"read": 19_997, "used": 19_997, "netted": 0, "rejected": 0}


def test_both_cms_releases_load_together_whatever_their_letter_case(shared):
    totals, intake = load(shared / "partd")
    assert [source["table"] for source in intake.inputs] == ["totals", "totals", "drugs"]
    assert sorted(totals.documents["period"].unique()) == ["2016", "2024"]
    assert totals.products["drug"].n_unique() == totals.products["drug"].str.to_lowercase().n_unique()


def test_nhs_presentations_add_up_to_substances(shared):
    totals, _ = load(shared / "nhs" / "*.csv")
    plain = pl.concat(pl.read_csv(path, infer_schema=False) for path in (shared / "nhs").iterdir())
    fentanyl = plain.filter(pl.col("BNF_CODE").str.starts_with("0407020A0"))
    is_fentanyl = (totals.products["drug"] == "Fentanyl").to_numpy()[totals.rows.product]
    assert totals.rows.claims[is_fentanyl].sum() == fentanyl["ITEMS"].cast(int).sum()
    assert totals.rows.cost.sum() == pytest.approx(plain["ACTUAL_COST"].cast(float).sum())
    assert (len(totals.documents), totals.currency) == (8, "£")


@pytest.mark.parametrize(
    ("name", "period"),
    [
        ("MUP_DPR_RY26_P04_V10_DY24_NPIBN.csv", "2024"),
        ("PartD_Prescriber_PUF_NPI_Drug_16.txt", "2016"),
        ("PartD_Prescriber_PUF_NPI_Drug_16 (1).csv", "2016"),
        ("Medicare Part D Prescribers 2022.csv", "2022"),
        ("extract_201709.csv", "2017-09"),
        ("Feb 2017.csv", "2017-02"),
        ("Q3 2017 summary.csv", "2017-Q3"),
        ("Jan-Dec 2017.csv", "2017"),
        ("FY2010-11.csv", "2010"),
        ("export 2026-11-30.csv", "all"),
        ("sample.csv", "all"),
    ],
)
def test_the_period_comes_from_the_file_name(saved, name, period):
    assert load(saved(name, CMS + ROW))[0].documents["period"].to_list() == [period]


def test_a_file_without_a_year_among_others_is_asked_about(saved):
    files = saved("a_16.csv", CMS + ROW), saved("b.csv", CMS + ROW.replace("20", "30"))
    with pytest.raises(InputError, match=r'--period "b\.csv=2016"'):
        load(*files)
    assert load(*files, period={"b.csv": "2017"})[0].documents["period"].to_list() == ["2016", "2017"]


def test_two_undated_years_are_not_added_together(saved):
    own = "prescriber_id,drug,claims\n1,aspirin,{}\n"
    with pytest.raises(InputError, match="give different counts for the same prescriber"):
        load(saved("first.csv", own.format(20)), saved("second.csv", own.format(30)))


def test_nothing_is_counted_twice(saved, tmp_path):
    nation = saved("nation_DY22.csv", CMS + ROW + ROW.replace("1,D", "2,D"))
    state = saved("state_DY22.csv", CMS + ROW)
    totals, intake = load(nation, nation, state)
    assert (totals.rows.claims.sum(), intake.rows["netted"]) == (40, 1)
    assert load(nation, shutil.copy(nation, tmp_path / "copy_DY22.csv"))[0].rows.claims.sum() == 40


def test_an_extract_beside_its_source_counts_once_but_two_plans_add_up(shared, plan):
    month = shared / "nhs" / "epd_201709.csv"
    rows = pl.read_csv(month, infer_schema=False)
    totals, intake = load(month, extract := rows.filter(PRACTICE_CODE="L84073"))
    assert (totals.rows.claims.sum(), intake.rows["netted"]) == (rows["ITEMS"].cast(int).sum(), len(extract))
    other_plan = plan.totals.with_columns(claims=11, cost=pl.col("cost") + 5)
    assert load(plan.totals, other_plan)[0].rows.claims.sum() == plan.totals["claims"].sum() + 11 * len(
        other_plan
    )


@pytest.mark.parametrize("header", ["NPI,drug,claims,note", "prescriber_id,drug,claims,year"])
def test_a_shared_header_does_not_make_a_file_cmss(saved, header):
    assert load(saved("a.csv", f"{header}\n" + "1,aspirin,1,2016\n" * 30))[0].rows.claims.sum() == 30


def test_a_pivot_table_with_blank_labels_is_refused(saved):
    with pytest.raises(InputError, match="pivot table"):
        load(saved("a.csv", "prescriber_id,drug,claims\n1,a,20\n,b,20\n,c,20\n"))


def test_a_prescribers_table_that_matches_nothing_is_refused(saved):
    with pytest.raises(InputError, match="same year"):
        load(saved("d_DY21.csv", CMS + ROW), saved("p_DY22.csv", "prescriber_id,risk_score\n1,1.5\n"))


def test_a_summary_sheet_is_harmless_but_a_sheet_with_a_wrong_header_is_refused(tmp_path):
    def workbook(last_header):
        with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
            pl.DataFrame({"prescriber_id": "1", "drug": ["a"], "claims": 20}).write_excel(book, "2015")
            pl.DataFrame({"prescriber_id": ["1"], "claims": 50}).write_excel(book, "Summary")
            pl.DataFrame({"prescriber_id": "1", "drug": ["a"], last_header: 30}).write_excel(book, "2016")
        return tmp_path / "a.xlsx"

    assert load(workbook("claims"))[0].rows.claims.tolist() == [20, 30]
    with pytest.raises(InputError, match=r"a\.xlsx/2016: found no header for claims"):
        load(workbook("claim count"))


def test_merging_entries_on_the_way_changes_nothing(plan, monkeypatch):
    shuffled = plan.totals.sample(fraction=1, shuffle=True, seed=0)
    whole, _ = load(shuffled)
    monkeypatch.setattr("rxlens.claims.gathering.USUAL_ROOM", 1_000)
    monkeypatch.setattr("rxlens.reading.binary.BATCH_ROWS", 2_000)
    merged, _ = load(shuffled)
    assert merged.documents.equals(whole.documents)
    assert np.array_equal(merged.rows.document, whole.rows.document)
    assert np.array_equal(merged.rows.cost, whole.rows.cost)


def test_blanks_are_set_aside_and_counted(saved):
    rows = "1,a,20,\n1,b,,5\n,c,20,5\n1,d,0,5\n1,e,20,5\n"
    totals, intake = load(saved("a.csv", "prescriber_id,drug,claims,cost\n" + rows))
    assert totals.rows.claims.sum() == 40
    assert sum(intake.set_aside.values()) == 4


@pytest.mark.parametrize(
    "by_provider",
    [
        "PRSCRBR_NPI,Tot_Clms,Tot_Benes,Opioid_Tot_Clms,Bene_Avg_Risk_Scre\n1,25,12,,1.234\n",
        "NPI\tTOTAL_CLAIM_COUNT\tBENE_COUNT\tBENEFICIARY_AVERAGE_RISK_SCORE\n1\t25\t12\t1.234\n",
    ],
)
def test_the_file_by_provider_gives_the_risk_score_of_its_year(saved, by_provider):
    files = saved("d_DY21.csv", CMS + ROW), saved("d_DY22.csv", CMS + ROW), saved("p_DY22.csv", by_provider)
    documents = load(*files)[0].documents
    assert documents["risk_score"].to_list() == [None, 1.234]
    assert documents.select("reported_beneficiaries", "reported_opioid_claims").row(1) == (12, None)


@pytest.mark.parametrize(
    "other",
    ["prescriber_id,specialty,medicine,claims\n1,x,a,20\n1,x,b,20\n", "doctor,drug,claims\n1,a,20\n2,a,20\n"],
)
def test_totals_with_an_unknown_column_do_not_pass_for_another_table(saved, other):
    with pytest.raises(InputError, match=r"other_DY22\.csv: found no header for"):
        load(saved("a_DY21.csv", CMS + ROW), saved("other_DY22.csv", other))


def test_filters_ignore_letter_case_and_count_what_they_leave_out(real_file):
    totals, intake = load(real_file, state=["ny", "TX"], specialty=["internal  medicine"])
    plain = pl.read_csv(real_file, infer_schema=False).filter(
        pl.col("nppes_provider_state").is_in(["NY", "TX"]), specialty_description="Internal Medicine"
    )
    assert totals.rows.claims.sum() == plain["total_claim_count"].cast(int).sum()
    assert sum(intake.set_aside.values()) == 19_997 - len(plain)
    with pytest.raises(InputError, match="0 of 19,997 rows"):
        load(real_file, state=["Atlantis"])
    with pytest.raises(InputError, match='"Atlantis" matches no row'):
        load(real_file, state=["NY", "Atlantis"])


def test_months_roll_up_and_mixed_lengths_are_refused():
    months = pl.DataFrame(
        {"prescriber_id": "1", "drug": "a", "claims": 20, "period": ["2017-03", "2017-04", "2017-06"]}
    )
    assert load(months, period_length="quarter")[0].rows.claims.tolist() == [20, 40]
    with pytest.raises(InputError, match="--period-length"):
        load(months, months.with_columns(period=pl.lit("2018")))


def test_limits_on_drugs_and_periods():
    many = pl.DataFrame({"prescriber_id": "1", "drug": np.arange(50_001), "claims": 20})
    with pytest.raises(InputError, match="50,001 different drugs"):
        load(many)
    with pytest.raises(InputError, match="241 periods"):
        load(many.head(241).with_columns(period="drug"))
