"""A result appears whole or not at all, and never at the cost of someone's file."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import fastexcel
import polars as pl
import pytest
from helpers import quick

import rxlens
from rxlens import InputError
from rxlens.results import result_folder
from rxlens.storage.hashes import sha256


def contents(folder):
    return {path.name: sha256(path) for path in folder.iterdir()}


@pytest.fixture
def out(plan_result, tmp_path):
    plan_result.save(tmp_path / "out")
    return tmp_path / "out"


def test_run_json_records_the_run_and_no_cell(real_result, real_file, tmp_path):
    real_result.save(tmp_path / "out")
    text = (tmp_path / "out" / "run.json").read_text()
    record = json.loads(text)
    assert (record["version"], record["seed"], record["settings"]["top"]) == (rxlens.__version__, 0, 5)
    assert record["inputs"][0]["sha256"] == sha256(real_file)
    assert record["tables"]["leads"] == 936
    assert not any(cell in text.lower() for cell in ("9000000", "surname", "oxycodone", "dentist"))


def test_a_new_result_replaces_the_old_and_leaves_nothing_behind(plan_result, out):
    plan_result.save(out, export=["csv"])
    (out / ".DS_Store").write_text("kept")
    plan_result.save(out)
    assert not (out / "leads.csv").exists()
    assert (out / ".DS_Store").read_text() == "kept"
    assert [path.name for path in out.parent.iterdir()] == ["out"]


@pytest.mark.parametrize("name", ["notes.txt", "leads.parquet", "run.json"])
def test_a_file_that_we_did_not_write_is_refused_before_any_work(out, name):
    (out / name).write_text("the user's")
    before = contents(out)
    with pytest.raises(InputError, match="did not write"):
        rxlens.prescribers("not even read.csv", out=out)
    assert contents(out) == before


def test_a_full_disk_leaves_the_earlier_result(plan_result, out):
    def fail(path):
        raise OSError(28, "No space left on device")

    before = contents(out)
    with pytest.raises(InputError, match="No space left"):
        replace(plan_result, attachments={"model.npz": fail}).save(out)
    assert contents(out) == before
    assert [path.name for path in out.parent.iterdir()] == ["out"]


@pytest.mark.parametrize("renames_before_death", [0, 1])
def test_a_killed_run_leaves_the_earlier_result(out, renames_before_death):
    script = f"""
import os, pathlib, sys
from rxlens.storage import Format, OwnedFolder
rename, left = pathlib.Path.rename, iter(range({renames_before_death}))
pathlib.Path.rename = lambda *paths: os._exit(9) if next(left, None) is None else rename(*paths)
OwnedFolder(sys.argv[1], "run.json", Format("rxlens result", 1)).replace(lambda staging: {{}})
"""
    before = contents(out)
    assert subprocess.run([sys.executable, "-c", script, out], check=False).returncode == 9
    rxlens.open_result(out)
    assert contents(out) == before


def test_runs_at_once_take_turns(tmp_path):
    def run(number):
        def write(staging):
            for name in "abc":
                (staging / name).write_text(str(number))
            return {}

        result_folder(tmp_path / "out").replace(write)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(run, range(60)))
    assert len({(tmp_path / "out" / name).read_text() for name in "abc"}) == 1


def test_a_result_from_a_later_version_is_refused(out):
    record = json.loads((out / "run.json").read_text())
    (out / "run.json").write_text(json.dumps(record | {"format_version": 99}))
    with pytest.raises(InputError, match="later rxlens"):
        rxlens.open_result(out)


def test_formulas_stay_text_in_spreadsheets(one_year, tmp_path):
    formulas = ["=1+1", "+1", "-1", "@SUM(A1)", "{=1+1}"]
    ids = one_year["prescriber_id"].unique().sort()
    totals = one_year.filter(pl.col("prescriber_id").is_in(ids.head(5).implode()))
    quick(
        totals.with_columns(pl.col("prescriber_id").replace(ids.head(5), formulas)),
        out=tmp_path / "out",
        export="csv,xlsx",
        groups=2,
    )
    in_csv = pl.read_csv(tmp_path / "out" / "leads.csv", infer_schema=False)["prescriber_id"]
    in_sheet = (
        fastexcel.read_excel(tmp_path / "out" / "leads.xlsx").load_sheet(0).to_polars()["prescriber_id"]
    )
    assert set(in_csv) == {"'=1+1", "'+1", "'-1", "'@SUM(A1)", "{=1+1}"}
    assert set(in_sheet) == set(formulas)
