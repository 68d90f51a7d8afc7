"""No patient in a report, a message or a record, and no file of patients for others to read."""

import re
import stat
import subprocess
import sys

import polars as pl
import pytest
from fills import claims, enrollment, monthly
from hypothesis import given
from hypothesis import strategies as st

import rxlens
from rxlens.analyses.episodes.flows import flows
from rxlens.results.disclosure import TOO_FEW
from rxlens.storage import scratch_folder


@pytest.mark.parametrize("command", ["load", "episodes", "adherence"])
def test_only_the_report_and_the_record_are_for_others_and_they_name_nobody(cli, tmp_path, command):
    rows = claims(*[monthly("A", 0, 25) + monthly("B", 50)] * 30)
    rows.with_columns(
        patient_id="CANARY" + pl.col("patient_id"), claim_id="CANARY" + pl.col("claim_id")
    ).write_csv(tmp_path / "c.csv")
    run = cli(command, tmp_path / "c.csv", "--out", tmp_path / "out", "--export", "csv", "--export", "xlsx")
    assert run.exit_code == 0
    assert "CANARY" not in run.output
    for path in (tmp_path / "out").iterdir():
        if path.name in ("report.html", "run.json"):
            assert "CANARY" not in path.read_text()
        else:
            assert stat.S_IMODE(path.stat().st_mode) == 0o600, path.name
    assert sorted(path.name for path in tmp_path.iterdir()) == ["c.csv", "out"]


def text_of(report):
    return re.sub(r"<script>.*?</script>", "", report.html(), flags=re.DOTALL)


@pytest.mark.parametrize("analysis", [rxlens.episodes, rxlens.adherence])
def test_a_report_on_ten_patients_shows_nothing_of_them(analysis):
    assert analysis(claims(*[monthly("A", 0, 30)] * 10)).report.summary == [TOO_FEW]
    assert TOO_FEW not in analysis(claims(*[monthly("A", 0, 30)] * 11)).report.summary


def test_a_rare_regimen_and_a_rare_switch_are_not_named():
    cohort = [monthly("Common", 0)] * 40 + [monthly("Common", 0) + monthly("Rare", 30)] * 10
    text = text_of(rxlens.episodes(claims(*cohort), enrollment((0, 400))).report)
    assert "Common" in text
    assert "Rare" not in text
    assert ">withheld<" in text


@given(st.lists(st.tuples(*[st.sampled_from("ABCDEFGH")] * 3, st.integers(1, 40)), min_size=1, max_size=40))
def test_no_band_of_the_sankey_is_small_and_none_is_missing(paths):
    table = pl.DataFrame(
        [*paths, ("A", "B", "C", 11)], ["first", "second", "third", "patients"], orient="row"
    )
    bands = flows(table)
    assert min(patients for *_, patients in bands) >= 11
    assert sum(patients for step, *_, patients in bands if step == 0) == table["patients"].sum()
    for node in {source for step, source, _, _ in bands if step == 1}:
        assert sum(n for step, _, to, n in bands if (step, to) == (0, node)) == sum(
            n for step, source, _, n in bands if (step, source) == (1, node)
        )


def test_scratch_is_private_and_what_a_killed_run_left_is_cleared_by_the_next(tmp_path):
    killed = """if True:
        import os, sys, rxlens.storage
        with rxlens.storage.scratch_folder(sys.argv[1]) as work:
            (work / "left").touch()
            os._exit(0)"""
    subprocess.run([sys.executable, "-c", killed, tmp_path / "out"], check=True)
    assert len(list(tmp_path.rglob("left"))) == 1
    with scratch_folder(tmp_path / "out") as running, scratch_folder(tmp_path / "out"):
        assert not list(tmp_path.rglob("left"))
        assert running.exists()
        assert stat.S_IMODE(running.parent.stat().st_mode) == 0o700
    assert not list(tmp_path.iterdir())
