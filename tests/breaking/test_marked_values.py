"""What is in a patient's cells reaches no message or report, and a formula in a name stays text."""

import csv
import zipfile

import polars as pl
import pytest
from starlette.testclient import TestClient

import rxlens
from rxlens.web import build_app

FORMULA = '=HYPERLINK("x")'


@pytest.fixture(scope="module")
def files(everything, tmp_path_factory):
    """Each patient's own texts are marked. Every prescriber, specialty, drug and variable is a formula."""
    folder = tmp_path_factory.mktemp("marked")
    own = "CANARY" + pl.col("patient_id")
    for path in everything[0].glob("*.csv"):
        rows = pl.read_csv(path, infer_schema=False).head(12_000)
        if path.stem == "patients":
            rows = rows.with_columns(
                name=own, street=own, region=pl.when(pl.row_index() < 5).then(own).otherwise("region")
            )
        if path.stem == "claims":
            is_rare = pl.col("patient_id").str.ends_with("77")
            rows = rows.with_columns(
                diagnosis=pl.when(is_rare).then(own).otherwise("diagnosis"),
                days_supply=pl.when(pl.row_index() % 500 == 0).then(own).otherwise("days_supply"),
                remark=own,
            )
        if path.stem == "measurements":
            rows = rows.with_columns(value=pl.when(pl.row_index() % 300 == 0).then(own).otherwise("value"))
        rows.with_columns(
            ("CANARY" + pl.col("^(patient_id|claim_id|rx_number)$")).name.keep(),
            (FORMULA + pl.col("^(prescriber_id|specialty|drug|variable)$")).name.keep(),
        ).write_csv(folder / path.name)
    return folder


def test_no_marker_is_told_and_no_formula_is_live(cli, files, tmp_path):
    run = cli("run", files, "--out", tmp_path / "out", "--export", "csv", "--prescribers", "groups=4")
    assert run.exit_code == 0
    assert len(told := [*tmp_path.rglob("report.html"), *tmp_path.rglob("run.json")]) == 14
    assert [path for path in told if "canary" in path.read_text().lower()] == []
    assert "canary" not in run.output.lower()

    guarded = 0
    for path in tmp_path.rglob("*.csv"):
        with path.open(encoding="utf-8-sig") as file:
            starts = {cell[:2] for row in csv.reader(file) for cell in row}
        assert not any(start.startswith("=") for start in starts), path
        guarded += "'=" in starts
    assert guarded > 10

    rxlens.open_result(tmp_path / "out" / "prescribers").save(tmp_path / "sheets", export="xlsx")
    rxlens.export_sample(tmp_path / "out" / "screen", tmp_path / "sheets.xlsx")
    for path in tmp_path.rglob("*.xlsx"):
        with zipfile.ZipFile(path) as book:
            assert b"<f" not in book.read("xl/worksheets/sheet1.xml"), path


def test_an_unforeseen_fault_is_told_without_its_message(cli, files, episodes_folder, tmp_path, monkeypatch):
    def fail(*_, **__):
        raise ValueError("CAN" + "ARY")

    monkeypatch.setattr("rxlens.claims.dataset.reading.as_entries", fail)
    run = cli("adherence", files, "--out", tmp_path / "out")
    assert (run.exit_code, "ValueError" in run.stderr, "CANARY" in run.output) == (1, True, False)

    monkeypatch.setattr("rxlens.web.patient_pages.render", fail)
    answer = TestClient(build_app(episodes_folder, 8765, "t"), base_url="http://127.0.0.1:8765").get(
        "/?token=t"
    )
    assert (answer.status_code, "CANARY" in answer.text) == (500, False)
