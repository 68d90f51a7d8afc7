"""A whole run gives what each command would, says what it skipped, and joins the findings rightly."""

import json
import re
from contextlib import nullcontext

import duckdb
import polars as pl
import pytest
import xlsxwriter
from helpers import assert_same
from polars.testing import assert_frame_equal

import rxlens
from rxlens import InputError
from rxlens.reading import Table

QUICK = {"prescribers": {"groups": 6, "reruns": 0}}


@pytest.fixture(scope="module")
def folder(everything, tmp_path_factory):
    rxlens.run(everything, out=(out := tmp_path_factory.mktemp("whole") / "run"), **QUICK)
    return out


@pytest.fixture(scope="module")
def result(folder):
    return rxlens.open_result(folder)


@pytest.fixture(scope="module")
def fills(everything, tmp_path_factory):
    return rxlens.load(everything[0], out=tmp_path_factory.mktemp("fills") / "d").fills.collect()


@pytest.fixture(scope="module")
def few(everything):
    return pl.read_csv(everything[0] / "claims.csv", infer_schema=False).head(4_000)


@pytest.mark.parametrize(
    "name", ["prescribers", "screen", "episodes", "adherence", "outcomes", "rules", "rates"]
)
def test_each_subfolder_is_what_its_own_command_gives(name, folder, everything):
    alone = getattr(rxlens, name)(everything[name == "rates"], **QUICK.get(name, {}))
    assert_same(rxlens.open_result(folder / name), alone)


def test_each_file_is_read_once(few, tmp_path, monkeypatch):
    few.write_csv(tmp_path / "claims.csv")
    read, batches = [], Table.batches
    monkeypatch.setattr(Table, "batches", lambda table: (read.append(table.name), batches(table))[1])
    assert len(rxlens.run(tmp_path / "claims.csv", only=["screen", "episodes", "adherence"]).analyses) == 3
    assert read == ["claims.csv"]


def test_use_adds_up_as_sql_says(result, fills):
    months = duckdb.sql("""
        SELECT strftime(fill_date, '%Y-%m') AS period, count(*) AS fills,
               count(DISTINCT patient_id) AS patients, sum(cost) AS cost
        FROM fills GROUP BY ALL ORDER BY period""").pl()
    assert_frame_equal(result.month_totals.select(months.columns).collect(), months)
    own = fills.filter(pl.col("drug").is_in(["Sertraline HCl", "Zoloft"]))
    (drug,) = result.drug_totals.filter(drug="sertraline").collect().to_dicts()
    assert (drug["fills"], drug["patients"]) == (len(own), own["patient_id"].n_unique())
    assert drug["cost"] == pytest.approx(own["cost"].sum())
    pairs = fills.group_by("patient_id", "prescriber_id").len("fills")
    assert_frame_equal(
        result.patient_prescribers.select(pairs.columns).collect(), pairs, check_row_order=False
    )


def test_signals_are_those_of_the_analyses(result):
    joined, screen = result.prescriber_findings.collect(), result.analyses["screen"]
    for signal, table, column in (
        ("is_lead", result.analyses["prescribers"].leads, "is_lead"),
        ("stands_out", screen.prescribers, "stands_out"),
        ("bills_above_peers", screen.prescriber_billing, "flagged"),
    ):
        assert set(joined.filter(signal)["prescriber_id"]) == set(
            table.filter(column).collect()["prescriber_id"]
        )
    assert joined["signals"].is_sorted(descending=True)
    assert joined["signals"][0] > 1
    assert joined["is_lead"].null_count() == joined["rank"].null_count() > 0  # Not checked is not passed.


def test_a_price_is_a_drugs_by_its_ndc_or_its_name_and_only_if_it_is_a_drugs_price():
    claims = pl.DataFrame({"drug": ["Zofran 4 mg", "Lithium carbonate"], "ndc": ["00173044600", None]})
    claims = claims.with_columns(patient_id=pl.lit("1"), fill_date=pl.lit("2024-01-01"), days_supply=30)
    prices = pl.DataFrame(
        [
            ("J2405", "ONDANSETRON HCL 4 MG/2 ML INJ", None, 10.0),
            ("J3490", "Pharmacy item", "0173-0446-00", 20.0),
            *[("J3490", "Ketamine 10 mg", None, 30.0)] * 2,
            ("80178", "Lithium level", None, 40.0),
        ],
        ["code", "description", "ndc", "negotiated_dollar"],
        orient="row",
    ).with_columns(hospital_name=pl.lit("General"), payer_name=pl.lit("Alder"))
    found = rxlens.run(claims, prices, only=["adherence", "rates"]).drug_rates.collect()
    assert found.select("drug", "code", "median", "canonical_median").rows() == [
        ("ondansetron", "J2405", 10, 10),
        ("ondansetron", "J3490", 20, None),
    ]


def test_unknown_headers_lead_step_by_step_to_every_analysis(cli, few, tmp_path):
    theirs = {"drug": "LBL_NM", "patient_id": "CARDHLDR", "fill_date": "DT_SVC", "days_supply": "DS_QTY"}
    few.select(*theirs).rename(theirs).write_csv(tmp_path / "extract.csv")
    options = []
    for _ in theirs:
        run = cli("run", tmp_path / "extract.csv", "--out", tmp_path / "out", *options)
        asked = set(re.findall(r"--column (\w+)=HEADER", run.output)) & set(theirs)
        if not asked:
            break
        options += [f"--column={name}={theirs[name]}" for name in asked]
    assert len(options) == len(theirs)
    assert {"screen", "episodes", "adherence"} <= set(rxlens.open_result(tmp_path / "out").analyses)


def test_it_says_what_it_skipped_and_what_would_unlock_it(cli, few, tmp_path):
    few.drop("prescriber_id").rename({"days_supply": "DS_QTY"}).write_csv(tmp_path / "a.csv")
    run = cli("run", tmp_path / "a.csv", "--out", tmp_path / "out")
    report = (tmp_path / "out" / "report.html").read_text()
    assert run.exit_code == 0
    assert "Skipped episodes, adherence, outcomes. a.csv: found no header for days_supply" in run.stdout
    assert "--rules antecedent=" in run.stdout
    for text in (run.stdout, report):
        assert "found no header for prescriber_id" in text
        assert "headers not known: DS_QTY" in text
        assert "Not checked without" in text
    assert [path.name for path in (tmp_path / "out").iterdir() if path.is_dir()] == ["screen"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"only": "rates"}, "no price files"),
        ({"only": "rules"}, "no measurements"),
        ({"outcomes": {"reference": "asprin"}, "skip": "prescribers"}, "is the drug of no fill"),
        ({"screen": {"budgte": 0.1}}, 'screen: There is no setting "budgte". Did you mean "budget"'),
        ({"screen": {"budget": 2}}, "--screen budget=… takes a number"),
        ({"screen": {"date_format": "%Y"}}, "a setting of the whole run"),
        ({"rates": {"tolerance": 0.1}, "only": ["adherence", "rates"]}, "no price files"),
        ({"rules": {"gap": "abc"}, "only": "adherence"}, "takes a whole number"),
        ({"column": {"sexx": "x"}}, 'Did you mean "sex"'),
        ({"column": {"cost": "nowhere"}}, "no file has that header"),
    ],
)
def test_what_was_asked_for_is_never_skipped(few, settings, message):
    with pytest.raises(InputError, match=message):
        rxlens.run(few, **settings)


def test_a_damaged_price_file_stops_the_run(few, everything, tmp_path):
    text = next(everything[1].glob("*standardcharges.json")).read_text()
    (tmp_path / "cut.json").write_text(text[: len(text) // 2])
    with pytest.raises(InputError, match=r"cut\.json"):
        rxlens.run(few, tmp_path / "cut.json", skip=["prescribers", "screen", "episodes", "outcomes"])


def test_each_analysis_takes_its_own_settings_and_the_shared_ones(cli, few, tmp_path):
    few.write_csv(tmp_path / "a.csv")
    (tmp_path / "a.toml").write_text('only = ["screen", "episodes"]\n[screen]\nthreshold = 0.5\n')
    options = "--config", tmp_path / "a.toml", "--method", "paper", "--episodes", "all-features=true"
    cli("run", tmp_path / "a.csv", "--out", tmp_path / "out", "--export", "csv", *options)
    screen, episodes = (
        json.loads((tmp_path / "out" / name / "run.json").read_text())["settings"]
        for name in ("screen", "episodes")
    )
    assert (screen["method"], screen["threshold"]) == ("paper", 0.5)
    assert (episodes["method"], episodes["all_features"]) == ("paper", True)
    assert (tmp_path / "out" / "episodes" / "episodes.csv").exists()


def test_totals_alone_give_leads_and_drugs(one_year):
    result = rxlens.run(one_year, **QUICK)
    assert list(result.analyses) == ["prescribers"]
    assert result.drug_totals.collect()["fills"].sum() == one_year["claims"].sum()


def test_a_run_stays_one_whole_and_can_be_replaced(result, few, tmp_path):
    result.save(tmp_path / "out")
    with pytest.raises(InputError, match="part of a whole run"):
        rxlens.screen(few, out=tmp_path / "out" / "screen")
    assert list(rxlens.run(few, only="adherence", out=tmp_path / "out").analyses) == ["adherence"]
    assert not (tmp_path / "out" / "screen").exists()


def test_only_reports_and_records_of_patients_are_for_others_to_read(folder):
    shared = {path.name for path in folder.glob("*.*") if path.stat().st_mode & 0o077}
    assert shared == {"report.html", "run.json"}
    assert not re.search(
        r"M000\d{5}", (folder / "report.html").read_text() + (folder / "run.json").read_text()
    )


def test_files_may_spell_one_column_differently_and_all_unknown_ones_are_named(cli, few, tmp_path):
    few.rename({"patient_id": "CARDHLDR"}).write_csv(tmp_path / "a.csv")
    (tmp_path / "b.csv").write_text(f"SUBSCR,ON,OFF\n{few['patient_id'][0]},2022-01-01,2022-12-31\n")
    (tmp_path / "c.csv").write_text("X,Y\n1,2\n")
    command = "run", *tmp_path.glob("[ab].csv"), "--out", tmp_path / "out", "--only", "adherence"
    said = cli(*command, tmp_path / "c.csv").stderr
    assert re.search(r"(?s)b\.csv: .*c\.csv: .*enrollment: patient_id, start_date, end_date", said)
    named = ("patient_id=CARDHLDR", "patient_id=SUBSCR", "start_date=ON", "end_date=OFF")
    assert "1 of claims, 1 of enrollment" in cli(*command, *(f"--column={each}" for each in named)).stdout


def test_a_sheet_of_unknown_rows_stops_the_run_unless_it_is_hidden(few, tmp_path):
    for is_hidden in (True, False):
        with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
            few.head(50).write_excel(book, "Retail")
            few.tail(50).rename(lambda name: name[::-1]).write_excel(book, "Chartered plan")
            pl.DataFrame({"Drug": ["a"], "Total": [1]}).write_excel(book, "Summary")
            pl.DataFrame({"Column": few.columns}).write_excel(book, "Data dictionary")
            if is_hidden:
                book.get_worksheet_by_name("Chartered plan").hide()
        with nullcontext() if is_hidden else pytest.raises(InputError, match="/Chartered plan: found no"):
            assert rxlens.adherence(tmp_path / "book.xlsx").record["rows"]["read"] == 50


def test_ids_from_a_database_lose_their_decimal_places(few):
    ids = pl.col("patient_id").str.slice(1).cast(pl.Int64)
    as_decimal, as_whole = (few.with_columns(ids.cast(kind)) for kind in (pl.Decimal(38, 10), pl.Int64))
    assert_same(rxlens.adherence(as_decimal), rxlens.adherence(as_whole))


def test_totals_beside_claims_are_what_prescribers_are_ranked_by(few, one_year):
    result = rxlens.run(few.drop("prescriber_id"), one_year, only=["prescribers", "adherence"], **QUICK)
    assert result.analyses["prescribers"].leads.collect()["claims"].sum() == one_year["claims"].sum()


def test_one_patients_costs_are_not_shown(everything):
    claims = pl.read_csv(everything[0] / "claims.csv").drop("plan_paid")
    one = pl.col("patient_id") == claims["patient_id"].mode().min()
    result = rxlens.run(claims.with_columns(pl.when(one).then("cost")), only="adherence")
    assert result.totals.collect()["priced_fills"].item() > 11
    assert list(result.report.facts) == ["Patients", "Fills"]
    assert result.figures == {}


def test_an_input_inside_the_output_is_refused(few, tmp_path):
    rxlens.episodes(few, out=tmp_path / "out")
    with pytest.raises(InputError, match="which the result would replace"):
        rxlens.adherence(tmp_path / "out" / "fills.parquet", out=tmp_path / "out")


def test_neither_a_validation_nor_episodes_replace_what_they_use(folder, result, few, tmp_path):
    assert (
        rxlens.export_sample(folder, tmp_path / "cases.csv")
        == result.analyses["screen"].record["tables"]["sample"]
    )
    cases = pl.read_csv(tmp_path / "cases.csv").with_columns(suspect=pl.lit("no"))
    with pytest.raises(InputError, match="its sample would be lost"):
        rxlens.validate(folder / "screen", cases, out=folder)
    with pytest.raises(InputError, match="holds the --model"):
        rxlens.run(few, episodes={"model": tmp_path / "model"}, out=tmp_path / "model")


def test_the_demo_finds_most_of_what_it_plants(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("rxlens.api.demonstration.PLAN", {"patients": 3_000, "planted": 0.005})
    run = cli("demo", "--out", tmp_path / "demo")
    planted = pl.read_parquet(tmp_path / "demo" / "planted.parquet")
    said = f"simulated. {planted['found'].sum():,} of the {len(planted):,} planted"
    assert said in run.stdout
    assert said in (tmp_path / "demo" / "report.html").read_text()
    shares = planted.group_by("problem").agg(pl.col("found").mean())["found"]
    assert len(shares) == 4
    assert 0.5 < shares.min() < 1
