import json
import subprocess
import sys

import polars as pl
import pytest

from rxlens import InputError
from rxlens.analyses.prescribers.settings import PrescriberSettings


@pytest.fixture
def totals_file(one_year, tmp_path):
    one_year.write_csv(tmp_path / "totals.csv")
    return tmp_path / "totals.csv"


def test_the_real_file_gives_the_promised_tables(cli, real_file, tmp_path):
    run = cli("prescribers", real_file, "--out", tmp_path / "leads")
    promised = {
        "leads": "prescriber_id specialty claims gini_pattern gini_cost opioid_score score rank reason",
        "mix": "prescriber_id period group share",
        "groups": "group period drug probability",
        "rejected": "file line column problem",
    }
    assert run.exit_code == 0
    assert "leads among 936 prescribers" in run.stdout
    assert "Fitting 30 drug groups" in run.stderr
    for table, columns in promised.items():
        schema = pl.read_parquet_schema(tmp_path / "leads" / f"{table}.parquet")
        assert set(columns.split()) <= set(schema)
        assert schema.get("prescriber_id", pl.String) == pl.String


def test_options_override_the_config_file(cli, totals_file, tmp_path):
    (tmp_path / "a.toml").write_text("groups = 4\nreruns = 0\ntop = 2\nweight = { price = 2 }\n")
    cli("prescribers", totals_file, "--out", tmp_path / "out", "--config", tmp_path / "a.toml", "--top", "0")
    settings = json.loads((tmp_path / "out" / "run.json").read_text())["settings"]
    assert (settings["groups"], settings["top"], settings["weight"]) == (4, 0, {"price": 2})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--groups 1", "--groups takes a whole number from 2 to 200"),
        ("--groups 199", "more than the"),
        ("--top nan", "--top takes a number"),
        ("--method best", "one of: default, paper"),
        ("--column drug", "NAME=HEADER"),
        ("--column medicine=x", 'knows no "medicine"'),
        ("--weight luck=2", "the criteria are: opioid"),
        ("--time-weight 1999=1", 'no period "1999"'),
        ("--above height=95", "The measures are: gini_pattern"),
        ("--axes gini_cost", "two measures"),
        ("--period other.csv=2016", 'is named "other.csv"'),
        ("--drug-type benzo=alprazolm", "Check the spelling"),
        ("--drug-type a=fentanyl --drug-type a=morphine", "given twice"),
        ("--drug-type strength=fentanyl", "cannot be named"),
        ("--date-format dmy", "--date-format takes"),
        ("--model nowhere", "does not exist"),
        ("--config nowhere.toml", "cannot read the settings"),
        ("--opioid-specialties 20", "file by provider"),
        ("missing.csv", "no such file"),
    ],
)
def test_a_fault_in_the_call_exits_2_with_its_cause(cli, totals_file, tmp_path, options, message):
    run = cli("prescribers", totals_file, "--out", tmp_path / "out", *options.split())
    assert run.exit_code == 2
    assert message in run.stderr
    assert not (tmp_path / "out").exists()


def test_a_rejected_file_prints_no_cell(cli, tmp_path):
    (tmp_path / "a.csv").write_text("prescriber_id,drug,claims\nCANARY-1,CANARY-2,CANARY-3\n")
    run = cli("prescribers", tmp_path / "a.csv", "--out", tmp_path / "out")
    assert run.exit_code == 2
    assert '"claims"' in run.stderr
    assert "CANARY" not in run.output


def test_every_fault_in_the_settings_is_reported_at_once():
    with pytest.raises(InputError, match=r'(?s)Did you mean "groups".*--seed takes'):
        PrescriberSettings.gather(group=3, seed=-1)


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "rxlens", "prescribers", "--help"]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "polars", "numba", "pyarrow", "jinja2", "starlette"}
