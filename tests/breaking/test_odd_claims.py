"""Tiny, lopsided and half-blank claims give a clear error, or a whole result whose every page opens."""

import os
from contextlib import suppress

import numpy as np
import polars as pl
import pytest
from helpers import one_page_of_each_kind

import rxlens
from rxlens import InputError

ODD_VALUES = {
    "cost": ["0", "99999999999", "0.001"],
    "days_supply": ["0", "1", "365", "999", "0.5"],
    "quantity": ["0", "9999999"],
    "fill_date": ["1900-01-01", "2199-12-31", "2023-05-05"],
    "drug": ["?", "0", "Oxycodone HCl", "x" * 3000],
    "strength": ["?", "0 MG"],
    "patient_id": ["M00000002"],
    "prescriber_id": ["one"],
    "birth_date": ["1900-01-01", "2030-01-01"],
    "death_date": ["2000-01-01"],
    "value": ["high", "-1", "1e10"],
    "end_date": ["9999-12-31"],
}


def spoilt(table, rng):
    table = table.head(rng.choice([1, 2, 30, 600, 6_000]))
    for name in table.columns:
        some = pl.Series(rng.random(len(table)) < rng.choice([0.03, 0.5, 1]))
        match rng.choice(["kept", "dropped", "blank", "odd"], p=[0.72, 0.04, 0.12, 0.12]):
            case "dropped":
                table = table.drop(name)
            case "blank":
                table = table.with_columns(pl.when(~some).then(name))
            case "odd" if name in ODD_VALUES:
                table = table.with_columns(
                    pl.when(~some).then(name).otherwise(pl.lit(rng.choice(ODD_VALUES[name])))
                )
    return table


@pytest.fixture(scope="module")
def tables(everything):
    read = {path.stem: pl.read_csv(path, infer_schema=False) for path in sorted(everything[0].glob("*.csv"))}
    return {
        name: rows.sort(rows.columns[name == "claims"], maintain_order=True) for name, rows in read.items()
    }


def test_odd_claims(tables, tmp_path):
    """ODD_CLAIMS=300 tries that many."""
    seeds, results = range(int(os.environ.get("ODD_CLAIMS", "8"))), 0
    for seed in seeds:
        rng = np.random.default_rng(seed)
        chosen = [
            spoilt(rows, rng) for name, rows in tables.items() if name == "claims" or rng.random() < 0.4
        ]
        with suppress(InputError):
            rxlens.run(chosen, out=tmp_path / "out", method=rng.choice(["default", "paper"]))
            assert set(one_page_of_each_kind(tmp_path / "out").values()) == {200}, seed
            results += 1
    assert results >= len(seeds) / 3
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


CLAIMS = "patient_id,fill_date,drug,days_supply,prescriber_id\n"
BROKEN = {
    "empty": b"",
    "only a header": CLAIMS.encode(),
    "only blanks": (CLAIMS + ",,,,\n" * 3).encode(),
    "no dates or drugs": (CLAIMS + "CANARY,,,,\n" * 3).encode(),
    "no header": b"CANARY,2024-01-01,CANARY,30,CANARY\n" * 3,
    "bad cells": (CLAIMS + "CANARY,CANARY,CANARY,CANARY,CANARY\n").encode(),
    "an open quote": (CLAIMS + '"CANARY,2024-01-01,a,30,1\n' * 3).encode(),
    "a picture": b"\x89PNG\r\n\x1a\nCANARY" + bytes(range(256)),
    "a web page": b"<html><body>CANARY</body></html>",
}
COMMANDS = ["run", "prescribers", "screen", "episodes", "adherence", "outcomes", "rules", "rates", "train"]


@pytest.mark.parametrize("command", COMMANDS)
def test_a_broken_file_is_refused_without_a_cell(command, cli, tables, tmp_path):
    files = {f"{name}.csv": content for name, content in BROKEN.items()}
    tables["claims"].head(2_000).write_parquet(tmp_path / "whole")
    for suffix in ("parquet", "xlsx", "zip", "csv.gz", "sas7bdat", "json"):
        files |= {f"cut.{suffix}": (tmp_path / "whole").read_bytes()[:5_000], f"empty.{suffix}": b""}
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
        run = cli(command, tmp_path / name, "--out", tmp_path / "out")
        assert run.exit_code == 2, (name, run.output)
        assert "CANARY" not in run.output, name
    assert not (tmp_path / "out").exists()
