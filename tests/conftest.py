import os
from pathlib import Path

import polars as pl
import pytest
from hypothesis import HealthCheck, settings
from typer.testing import CliRunner

import rxlens
from rxlens.analyses.simulate.totals import simulate_totals
from rxlens.cli import app
from rxlens.kernels import Workers

SHARED = Path(__file__).parents[2] / "shared" / "data"

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def missing(what):
    if os.environ.get("CI") == "true":
        pytest.fail(f"{what} is missing")
    pytest.skip(f"{what} is missing")


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        missing("../shared/data")
    return SHARED


@pytest.fixture(scope="session")
def real_file(shared):
    return shared / "partd" / "PartD_Prescriber_PUF_NPI_Drug_16.csv"


@pytest.fixture(scope="session")
def real_result(real_file):
    return rxlens.prescribers(real_file)


@pytest.fixture(scope="session")
def plan():
    """Three simulated years, small enough to analyse in a moment."""
    (simulated,) = simulate_totals(300, range(2021, 2024), planted_share=0.08, seed=1)
    return simulated


@pytest.fixture(scope="session")
def plan_folder(plan, tmp_path_factory):
    folder = tmp_path_factory.mktemp("plan") / "leads"
    rxlens.prescribers(plan.totals, plan.prescribers, groups=10, reruns=2, out=folder)
    return folder


@pytest.fixture(scope="session")
def plan_result(plan_folder):
    return rxlens.open_result(plan_folder)


@pytest.fixture(scope="session")
def one_year(plan):
    return plan.totals.filter(pl.col("period") == 2021).drop("period")


@pytest.fixture
def workers():
    with Workers(2) as pool:
        yield pool


@pytest.fixture
def cli(monkeypatch):
    monkeypatch.setattr(os, "environ", os.environ.copy())  # A command sets thread limits there.
    return lambda *arguments: CliRunner().invoke(app, [str(a) for a in arguments], catch_exceptions=False)
