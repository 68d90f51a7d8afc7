"""The same tables whatever the buckets, the engine or the route by which the claims come."""

import json
import zlib
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import duckdb
import polars as pl
import pytest
from helpers import assert_same, quick
from polars.testing import assert_frame_equal

import rxlens
from rxlens import InputError
from rxlens.analyses.adherence import analysis as adherence
from rxlens.analyses.adherence.settings import AdherenceSettings
from rxlens.analyses.episodes import analysis as episodes
from rxlens.analyses.episodes.settings import EpisodeSettings
from rxlens.storage import scratch_folder


@pytest.fixture
def small_buckets(monkeypatch):
    monkeypatch.setattr("rxlens.claims.dataset.building.MOST_ROWS_IN_A_BUCKET", 25_000)
    monkeypatch.setattr("rxlens.claims.dataset.spilling.RUN_ROWS", 8_000)
    monkeypatch.setattr("rxlens.reading.decoding.BLOCK_BYTES", 500_000)


def test_patients_lie_in_the_buckets_of_their_crc32_and_the_fills_are_the_truths(
    claims_folder, small_buckets, tmp_path
):
    result = rxlens.load(claims_folder, out=tmp_path / "d")
    buckets = result.record["contents"]["buckets"]
    assert buckets >= 4
    for number in range(buckets):
        ids = pl.read_parquet(tmp_path / "d" / f"patients-{number:04d}.parquet")["patient_id"]
        assert {zlib.crc32(each.encode()) * buckets >> 32 for each in ids} == {number}
        assert ids.is_sorted()
    truth = pl.read_parquet(claims_folder / "truth" / "claims.parquet")
    filled = truth.filter(fate="filled")
    assert result.record["rows"]["netted"] == len(truth) - len(filled)
    # A reversal under an id of its own fits a fill and its rebill equally well, so the ids may differ.
    content = ["patient_id", "fill_date", "drug", "days_supply"]
    rows = pl.read_csv(claims_folder / "claims.csv", try_parse_dates=True).filter(pl.col("days_supply") > 0)
    expected = rows.unique("claim_id").join(filled, on="claim_id", how="semi").select(content)
    assert_frame_equal(
        result.fills.select(content).collect(), expected, check_row_order=False, check_dtypes=False
    )


@pytest.mark.parametrize("analysis", [rxlens.episodes, rxlens.adherence])
def test_buckets_row_order_threads_and_loading_first_change_nothing(
    analysis, claims_folder, request, tmp_path
):
    in_one_bucket = analysis(claims_folder)
    request.getfixturevalue("small_buckets")
    on_the_fly = analysis(claims_folder, threads=2)
    assert_same(on_the_fly, in_one_bucket, in_order=False)

    frames = [pl.read_csv(path, infer_schema=False) for path in sorted(claims_folder.glob("*.csv"))]
    rxlens.load([frame.sample(fraction=1, shuffle=True, seed=0) for frame in frames], out=tmp_path / "d")
    assert_same(analysis(tmp_path / "d", threads=1), on_the_fly)


def test_a_large_parquet_file_is_read_in_shares_as_one_table(tmp_path, monkeypatch):
    """Only the last row shows that the day comes first, and all the bad rows are in the first share."""
    rows = pl.DataFrame({"patient_id": range(400), "drug": "sertraline", "fill_date": "01/02/2024"})
    supply = pl.when(pl.col("patient_id") < 15).then(pl.lit("many")).otherwise(pl.lit("30"))
    rows.with_columns(rows["fill_date"].scatter(399, "13/02/2024"), days_supply=supply).write_parquet(
        tmp_path / "claims.parquet"
    )
    whole = rxlens.load(tmp_path / "claims.parquet", out=tmp_path / "whole")
    monkeypatch.setattr("rxlens.reading.binary.MOST_ROWS_IN_A_SHARE", 101)
    monkeypatch.setattr("rxlens.claims.dataset.reading.LEAST_BYTES_IN_A_JOB", 1)
    in_shares = rxlens.load(tmp_path / "claims.parquet", out=tmp_path / "shares")
    assert_same(in_shares, whole)
    assert in_shares.rejected.collect()["line"].to_list() == list(range(1, 16))
    assert set(in_shares.fills.collect()["fill_date"].dt.month()) == {2}


def test_files_that_are_read_apart_share_one_dictionary(claims_folder, tmp_path, monkeypatch):
    rows = pl.read_csv(claims_folder / "claims.csv", infer_schema=False).sort("drug")
    (tmp_path / "parts").mkdir()
    for number, part in enumerate(rows.iter_slices(20_000)):
        part.write_csv(tmp_path / "parts" / f"{number}.csv")
    together = rxlens.load(tmp_path / "parts", out=tmp_path / "together")
    monkeypatch.setattr("rxlens.claims.dataset.reading.LEAST_BYTES_IN_A_JOB", 1)
    assert_same(rxlens.load(tmp_path / "parts", out=tmp_path / "apart"), together)


class SpawnedTwice:
    """Each task in another process, and the first one twice, as when a cluster retries it."""

    def __init__(self, pool):
        self.pool = pool

    def map(self, task, parts):
        again = self.pool.submit(task, parts[0])
        yield from self.pool.map(task, parts)
        again.result()


def test_tasks_run_in_spawned_processes_and_may_be_repeated(claims_folder, small_buckets):
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        for analysis, settings, public in (
            (episodes, EpisodeSettings(), rxlens.episodes),
            (adherence, AdherenceSettings(), rxlens.adherence),
        ):
            with scratch_folder() as work:
                spawned = analysis.analyse(claims_folder, settings, SpawnedTwice(pool), work).settled()
            assert_same(spawned, public(claims_folder))


def test_joined_parts_open_in_other_readers(claims_folder, small_buckets, tmp_path):
    result = rxlens.episodes(claims_folder, out=tmp_path / "e")
    path = tmp_path / "e" / "pairs.parquet"
    pairs = result.pairs.collect()
    assert_frame_equal(duckdb.sql(f"FROM '{path}'").pl(), pairs)
    assert_frame_equal(pl.read_parquet(path, use_pyarrow=True), pairs)


def test_a_dataset_takes_in_more_claims_and_a_drugs_table(claims_folder, tmp_path):
    rows = pl.read_csv(claims_folder / "claims.csv", infer_schema=False).sort("fill_date")
    rxlens.load(rows.filter(pl.col("fill_date") < "2023-07-01"), out=tmp_path / "d")
    rxlens.load(tmp_path / "d", rows.filter(pl.col("fill_date") >= "2023-07-01"), out=tmp_path / "d")
    drugs = pl.DataFrame({"drug": ["Sertraline HCl"], "drug_class": ["mine"]})
    together, at_once = (
        rxlens.adherence(claims, drugs).adherence.collect() for claims in (tmp_path / "d", rows)
    )
    assert "mine" in together["drug_class"]
    assert_frame_equal(together, at_once)


def test_totals_can_be_loaded_too(real_file, tmp_path):
    rxlens.load(real_file, out=tmp_path / "d")
    assert_same(quick(tmp_path / "d", state="NY"), quick(real_file, state="NY"))


def test_a_result_is_no_input_and_a_dataset_no_output(claims_folder, episodes_folder, tmp_path):
    with pytest.raises(InputError, match="holds a result"):
        rxlens.adherence(episodes_folder)
    rxlens.load(claims_folder, out=tmp_path / "d")
    with pytest.raises(InputError, match="did not write as an rxlens result"):
        rxlens.episodes(tmp_path / "d", out=tmp_path / "d")
    manifest = tmp_path / "d" / "run.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format_version": 99}))
    with pytest.raises(InputError, match="a later rxlens"):
        rxlens.episodes(tmp_path / "d")


@pytest.mark.parametrize(("length", "form"), [(None, "%Y"), ("quarter", "%Y-Q%q"), ("month", "%Y-%m")])
def test_claims_feed_the_prescriber_analysis(claims_folder, small_buckets, tmp_path, length, form):
    fills = rxlens.load(claims_folder, out=tmp_path / "d").fills.collect()
    expected = fills.group_by("prescriber_id", period=pl.col("fill_date").dt.strftime(form)).agg(
        claims=pl.len(), cost=pl.col("cost").sum(), rests_on=pl.col("patient_id").n_unique()
    )
    found = quick(claims_folder, period_length=length).prescriber_periods.select(expected.columns).collect()
    assert_frame_equal(found, expected, check_row_order=False, check_dtypes=False)


def test_claims_without_a_prescriber_say_so(shared):
    with pytest.raises(InputError, match="12,019 with a blank prescriber_id"):
        rxlens.prescribers(shared / "claims" / "tuva")
