"""Spark's tables equal the local ones, bit for bit, for every analysis."""

import json
import socket
import threading
from datetime import date

import polars as pl
import pytest
from helpers import assert_same

import rxlens
from rxlens import InputError
from rxlens.claims.schemas import BY_PATIENT
from rxlens.engine.spark import Spark, session_at
from rxlens.reading import Table

QUICK = {"prescribers": {"groups": 6, "reruns": 0}}


@pytest.fixture(scope="module", autouse=True)
def four_buckets():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("rxlens.claims.dataset.building.MOST_ROWS_IN_A_BUCKET", 40_000)
        patch.setattr("rxlens.claims.dataset.reading.LEAST_BYTES_IN_A_JOB", 100_000)
        yield


@pytest.fixture(scope="module")
def on_threads(everything):
    result = rxlens.run(everything, **QUICK)
    assert len(result.analyses) == 7
    return result


@pytest.fixture
def no_rows_on_the_driver(on_threads, monkeypatch):
    batches = Table.batches

    def checked(table):
        assert table.layout.schema not in BY_PATIENT
        assert table.layout.schema.name != "prices"
        return batches(table)

    monkeypatch.setattr(Table, "batches", checked)


@pytest.mark.usefixtures("no_rows_on_the_driver")
class TestLocalMode:
    @pytest.fixture(scope="class")
    @staticmethod
    def session():
        with session_at("local[2]") as started:
            yield started

    def test_a_dataframe_brings_its_session(self, session, everything, on_threads):
        plan, prices = everything
        claims = session.read.csv(str(plan / "claims.csv"), header=True).repartition(3)
        others = [path for path in plan.glob("*.csv") if path.name != "claims.csv"]
        assert_same(rxlens.run(claims, others, prices, **QUICK), on_threads)

    def test_a_timestamp_keeps_the_day_that_the_session_shows(self, session, tmp_path):
        session.conf.set("spark.sql.session.timeZone", "America/Los_Angeles")
        row = "'007' `patient.id`, 'Zoloft' drug, timestamp'2024-01-31 23:00:00' fill_date, 1.5BD cost"
        loaded = rxlens.load(session.sql(f"SELECT {row}, NULL age"), out=tmp_path / "d").fills.collect()
        assert loaded.select("patient_id", "fill_date", "cost").rows() == [("007", date(2024, 1, 31), 1.5)]

    def test_a_workers_fault_is_the_same_message_and_quotes_no_cell(self, session, tmp_path, capfd):
        (tmp_path / "a.csv").write_text("patient_id,drug,fill_date\nCANARY-1,CANARY-2,CANARY-3\n")
        with pytest.raises(InputError, match=r'(?s)a.csv: 1 of 1 rows are bad.*"fill_date"') as fault:
            rxlens.load(tmp_path / "a.csv", out=tmp_path / "d", spark=session)
        assert "CANARY" not in str(fault.value) + "".join(capfd.readouterr())
        assert [path.name for path in tmp_path.iterdir()] == ["a.csv"]

    def test_summaries_come_in_order_over_several_waves_and_pieces(self, session):
        sizes = [9 * 2**20, *range(80)]
        assert list(map(len, Spark(session).map(bytes, sizes))) == sizes

    def test_workers_without_the_folder_or_this_version_are_refused(self, session, tmp_path, monkeypatch):
        with pytest.raises(InputError, match="Put --out on a disk that they share"):
            Spark.sharing(session, tmp_path / "only" / "here")
        monkeypatch.setattr("rxlens.engine.spark.VERSION", "99")
        with pytest.raises(InputError, match="workers lack rxlens 99"):
            Spark.sharing(session, tmp_path)


@pytest.mark.usefixtures("no_rows_on_the_driver")
def test_through_spark_connect(connect_url, everything, on_threads, tmp_path):
    plan, prices = everything
    with session_at(connect_url) as session:
        stays = session.read.csv(str(plan / "stays.csv"), header=True)
        others = [path for path in plan.glob("*.csv") if path.name != "stays.csv"]
        assert_same(rxlens.run(stays, others, prices, spark=session, **QUICK), on_threads)
    rxlens.adherence(plan, spark=f"{connect_url}/;user_id=CANARY", out=tmp_path / "out")
    assert "CANARY" not in (tmp_path / "out" / "run.json").read_text()


@pytest.mark.usefixtures("no_rows_on_the_driver")
def test_on_a_cluster_that_loses_a_worker(cluster, cli, everything, on_threads, tmp_path):
    def kill_among_the_buckets():
        cluster.wait_until(lambda: any(tmp_path.glob(".rxlens-work-*/rows/dataset/patients-*")))
        cluster.kill_a_worker()

    killer = threading.Thread(target=kill_among_the_buckets, daemon=True)
    killer.start()
    quick = "--prescribers", "groups=6", "--prescribers", "reruns=0"
    run = cli("run", *everything, "--out", tmp_path / "out", "--spark", cluster.url, *quick)
    killer.join()
    assert run.exit_code == 0
    assert cluster.states() == ["ALIVE", "DEAD"]
    assert_same(rxlens.open_result(tmp_path / "out"), on_threads)
    assert not [
        name for name in json.loads((tmp_path / "out" / "run.json").read_text())["files"] if "unfin" in name
    ]


@pytest.mark.filterwarnings("ignore:.RETRIES_EXCEEDED")
def test_a_server_that_does_not_answer_is_given_up(monkeypatch):
    monkeypatch.setattr("rxlens.engine.spark.CONNECT_RETRIES", 1)
    fills = pl.DataFrame({"patient_id": ["1"], "drug": "a", "fill_date": "2024-01-01", "days_supply": 30})
    with socket.socket() as silent, pytest.raises(InputError, match="Check the URL"):  # noqa: PT012
        silent.bind(("127.0.0.1", 0))
        rxlens.adherence(fills, spark=f"sc://127.0.0.1:{silent.getsockname()[1]}")
    with pytest.raises(InputError, match="--spark takes local"):
        rxlens.adherence(fills, spark="cluster:7077")
