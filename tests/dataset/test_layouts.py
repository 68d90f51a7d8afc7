"""Each publisher's files, against a plain reading of them."""

from datetime import date

import polars as pl
import pytest

import rxlens
from rxlens import InputError


@pytest.fixture
def load(shared, tmp_path):
    return lambda name: rxlens.load(shared / "claims" / name, out=tmp_path / "dataset")


def plain(shared, name, **options):
    return pl.read_csv(shared / "claims" / name, infer_schema=False, **options)


def total(column):
    return pytest.approx(column.cast(pl.Float64).sum())


def test_cms_research_files(load, shared):
    theirs = plain(shared, "cms_rif/pde.csv", separator="|")
    fills = load("cms_rif").fills.collect()
    assert sorted(fills.select("claim_id", "patient_id", "ndc").rows()) == sorted(
        theirs.select("PDE_ID", "BENE_ID", "PROD_SRVC_ID").rows()
    )
    assert fills["cost"].sum() == total(theirs["TOT_RX_CST_AMT"])
    assert fills.filter(claim_id="-100000000")["fill_date"][0] == date(2014, 7, 10)


def test_cms_adjustments_and_deletions(shared, tmp_path):
    rows = plain(shared, "cms_rif/pde.csv", separator="|")[[0, 0, 1, 1]].with_columns(
        PDE_ID=pl.Series(["1", "2", "3", "4"]),
        FINAL_ACTION=pl.Series(["N", "F", "F", "F"]),
        ADJSTMT_DLTN_CD=pl.Series([" ", "A", " ", "D"]),
    )
    assert rxlens.load(rows, out=tmp_path / "d").fills.collect()["claim_id"].to_list() == ["2"]


def test_desynpuf(load):
    result = load("desynpuf")
    assert result.fills.select("fill_date", "ndc", "days_supply", "cost").collect().row(0) == (
        date(2010, 3, 30),
        "61392018345",
        30,
        270,
    )
    assert result.patients.select("sex", "birth_date").collect().rows() == [
        ("F", date(1920, 10, 1)),
        ("M", date(1943, 7, 1)),
    ]


def test_tuva_keeps_every_line_and_takes_people_from_eligibility(load, shared):
    result = load("tuva")
    fills = result.fills.collect()
    assert len(fills) == fills["claim_id"].n_unique() == 12_019
    assert fills["plan_paid"].sum() == total(plain(shared, "tuva/pharmacy_claim.csv")["paid_amount"])
    assert len(result.enrollment.collect()) == 2_309
    assert result.patients.filter(patient_id="10").select("sex", "birth_date").collect().row(0) == (
        "M",
        date(1945, 5, 16),
    )


def test_synthea_courses_become_fills_and_no_address_is_kept(load, shared):
    theirs = plain(shared, "synthea/medications.csv")
    result = load("synthea")
    fills = result.fills.collect()
    assert len(fills) == theirs["DISPENSES"].cast(int).sum()
    assert fills["cost"].sum() == total(theirs["TOTALCOST"])
    assert result.record["rows"]["used"] == len(theirs) + 111
    assert not {"ssn", "address", "first"} & set(result.patients.collect().columns)


def test_a_course_is_spread_evenly(tmp_path):
    course = pl.DataFrame(
        {
            "PATIENT": ["1"],
            "START": ["2021-01-01T10:00:00Z"],
            "STOP": ["2021-04-11T10:00:00Z"],
            "DESCRIPTION": ["A"],
            "DISPENSES": [3],
        }
    )
    fills = rxlens.load(course, out=tmp_path / "d").fills.select("fill_date", "days_supply").collect()
    assert fills.rows() == [(date(2021, 1, 1), 33), (date(2021, 2, 3), 33), (date(2021, 3, 8), 34)]


def test_omop_takes_the_supply_as_stated_and_names_from_the_vocabulary(shared):
    result = rxlens.episodes(shared / "claims" / "omop")
    assert sorted(result.record["set_aside"].values()) == [51, 244]
    fill = result.fills.filter(claim_id="193668").collect().row(0, named=True)
    assert (fill["drug"], fill["drug_class"], fill["days_supply"]) == ("metformin", "diabetes drugs", 30)
    assert fill["daily_dose"] == 4_000  # 120 tablets of 1,000 mg.
    assert result.episodes.collect()["washout_verified"].mean() > 0.9
    assert "by OMOP's vocabulary" in str(result)


def test_claims_without_a_patient_stay_with_their_prescription(shared, tmp_path):
    lines = pl.read_parquet(shared / "namcs" / "lines.parquet").head(20_000)
    result = rxlens.load(lines, out=tmp_path / "d")
    fills = result.fills.collect()
    assert (len(fills), fills["claim_id"].n_unique(), fills["patient_id"].count()) == (20_000, 20_000, 0)
    with pytest.raises(InputError, match="--column patient_id=HEADER"):
        rxlens.episodes(tmp_path / "d")


CLAIMS = "patient_id,fill_date,drug,days_supply\n007,2021-03-14,aspirin,30\n"


@pytest.fixture
def saved(tmp_path):
    def save(content, name="claims.csv"):
        (tmp_path / name).write_text(content)
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    "spelling",
    [
        "03/14/2021", "14/03/2021", "3/14/21", "14.03.2021", "20210314", "2021/3/14", "14-Mar-2021",
        "14MAR2021", "14-MAR-21", '"March 14, 2021"', "14th March 2021", "2021-03-14 23:59:00",
        "2021-03-14T23:38:03Z", "3/14/2021 11:05 PM", "14MAR2021:00:00:00", '"Sunday, March 14, 2021"',
        "20210314.0",
    ],
)  # fmt: skip
def test_dates_in_many_spellings(saved, tmp_path, spelling):
    path = saved(CLAIMS.replace("2021-03-14", spelling))
    assert rxlens.load(path, out=tmp_path / "d").fills.collect().row(0, named=True)["fill_date"] == date(
        2021, 3, 14
    )


@pytest.mark.parametrize(
    ("spelling", "form"), [("04/03/2021 10:00", "%d/%m/%Y"), ("44259", "excel"), ("22343", "sas")]
)
def test_dates_that_need_the_users_word(saved, tmp_path, spelling, form):
    path = saved(CLAIMS.replace("2021-03-14", spelling))
    with pytest.raises(InputError, match="--date-format"):
        rxlens.load(path, out=tmp_path / "d")
    assert rxlens.load(path, out=tmp_path / "d", date_format=form).fills.collect()["fill_date"][0] == date(
        2021, 3, 4
    )


def test_common_headers_covariates_placeholders_and_two_digit_births(saved, tmp_path):
    files = (
        saved("Member ID,Date of Service,Drug Name,Day Supply,Qty\n007,2021-03-14,aspirin,30,60\n"),
        saved("Member ID,Gender,DOB,Plan Region\n007,female,3/25/45,North\n", "members.csv"),
        saved("Member ID,Effective Date,Term Date\n007,2020-01-01,9999-12-31\n", "spans.csv"),
    )
    result = rxlens.load(files, out=tmp_path / "d")
    assert result.patients.collect().row(0, named=True) == {
        "patient_id": "007", "sex": "F", "birth_date": date(1945, 3, 25), "plan_region": "North"
    }  # fmt: skip
    assert result.enrollment.collect().row(0) == ("007", date(2020, 1, 1), None)


@pytest.mark.parametrize("minus_30", ["-30", "(30)", "30-", "−30.0"])
def test_reversals_in_many_spellings(saved, tmp_path, minus_30):
    no_stays = saved("patient_id,admit_date,discharge_date\n", "stays.csv")
    path = saved(CLAIMS + f"007,2021-03-14,aspirin,{minus_30}\n007,2021-03-15,aspirin,30\n")
    assert rxlens.load(path, no_stays, out=tmp_path / "d").record["rows"]["netted"] == 2


FAULTS = {
    "an unknown header": ([CLAIMS.replace("patient_id", "MBR_NO")], "--column patient_id=HEADER"),
    "no rows": ([CLAIMS.splitlines()[0]], "no rows under the header"),
    "ids spelt otherwise": (
        [CLAIMS, "patient_id,start_date,end_date\n7,2021-01-01,2021-12-31\n"],
        "leading zeros",
    ),
    "a span backwards": (
        [CLAIMS, "patient_id,start_date,end_date\n007,2021-02-01,2021-01-01\n"],
        "before the start",
    ),
    "half an enrollment": (
        [CLAIMS, "patient_id,start_date,until\n007,2021-01-01,2021-12-31\n"],
        "end_date=HEADER",
    ),
    "claims that look like patients": (
        [CLAIMS, "patient_id,when,what\n007,x,y\n007,z,w\n"],
        r"1\.csv: found no header for drug",
    ),
    "claims that look like drugs": (
        [CLAIMS, "who,when,drug,strength\n1,x,a,5\n2,y,a,5\n"],
        "patient_id=HEADER",
    ),
    "enrollment that looks like patients": (
        [CLAIMS, "patient_id,Elig Start,Elig End\n007,x,y\n"],
        "start_date=HEADER",
    ),
    "all reversed": ([CLAIMS + "007,2021-03-14,aspirin,-30\n"], "2 reversals and the fills"),
    "only patients": (["patient_id,sex\n007,F\n"], "found no header for drug"),
    "a bad date": (
        [CLAIMS.replace("007", "CANARY").replace("2021-03-14", "CANARY")],
        '"fill_date".*not a date',
    ),
}


@pytest.mark.parametrize("case", FAULTS)
def test_a_fault_is_named_and_no_cell_is_quoted(saved, cli, tmp_path, case):
    contents, message = FAULTS[case]
    files = [saved(content, f"{n}.csv") for n, content in enumerate(contents)]
    with pytest.raises(InputError, match=message):
        rxlens.episodes(files)
    run = cli("episodes", *files, "--out", tmp_path / "out")
    assert run.exit_code == 2
    assert "CANARY" not in run.output
    assert sorted(tmp_path.iterdir()) == files
