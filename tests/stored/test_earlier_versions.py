"""What any release stored opens whole, and still does its job."""

import json
import tarfile
from pathlib import Path

import polars as pl
import pytest
from helpers import one_page_of_each_kind
from polars.testing import assert_frame_equal

import rxlens
from rxlens.labels import LabelStore

ARCHIVES = sorted(Path(__file__).parent.glob("*.tar.xz"))


@pytest.fixture(scope="module", params=ARCHIVES, ids=lambda path: path.name)
def stored(request, tmp_path_factory):
    with tarfile.open(request.param) as archive:
        archive.extractall(folder := tmp_path_factory.mktemp("stored"), filter="data")
    return folder


def test_this_version_has_its_archive():
    assert f"{rxlens.__version__}.tar.xz" in [path.name for path in ARCHIVES], (
        "Run tests/stored/make_archive.py."
    )


@pytest.mark.parametrize("name", ["dataset", "run", "trained", "by_trained", "validated"])
def test_every_table_report_and_page_opens(stored, name):
    result = rxlens.open_result(stored / name)
    for folder, each in {"": result, **result.analyses}.items():
        rows = json.loads((stored / name / folder / "run.json").read_text())["tables"]
        assert {table: len(each.tables[table].collect()) for table in rows} == rows
        assert each.report.title in each.report.html()
    assert set(one_page_of_each_kind(stored / name).values()) == {200}


def test_the_dataset_holds_what_its_files_give_under_the_same_ids(stored, tmp_path):
    again = rxlens.load(stored / "claims.parquet", out=tmp_path / "d").fills.collect()
    assert_frame_equal(rxlens.open_result(stored / "dataset").fills.collect(), again, check_row_order=False)


def test_the_labels_and_the_reviewers_are_there(stored, tmp_path):
    rxlens.export_labels(stored / "labels.db", tmp_path / "labels.csv")
    then, now = (pl.read_csv(folder / "labels.csv") for folder in (stored, tmp_path))
    assert_frame_equal(now.select(then.columns), then)
    with pytest.raises(rxlens.InputError, match="not its own"):
        LabelStore(stored / "labels.db").sign_in("simulated in the app", "another password")
    assert LabelStore(stored / "labels.db").sign_in("Simulated in the app", "a stored password")
    validated = rxlens.validate(stored / "run" / "screen", stored / "labels.db")
    assert validated.findings == rxlens.open_result(stored / "validated").findings


@pytest.mark.parametrize(
    ("analysis", "model", "result", "table", "columns"),
    [
        (
            "prescribers",
            "run/prescribers",
            "run/prescribers",
            "mix",
            ["prescriber_id", "period", "group", "share"],
        ),
        (
            "screen",
            "run/screen",
            "run/screen",
            "prescriptions",
            ["prescription_id", "risk_medicine", "risk_age"],
        ),
        ("episodes", "trained", "by_trained", "pairs", ["claim_1", "claim_2", "p_combine"]),
    ],
)
def test_a_model_gives_what_it_gave(stored, analysis, model, result, table, columns):
    now = getattr(rxlens, analysis)(stored / "dataset", model=stored / model).tables[table]
    then = rxlens.open_result(stored / result).tables[table]
    assert_frame_equal(now.select(columns).collect(), then.select(columns).collect(), abs_tol=1e-4)
