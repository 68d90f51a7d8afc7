import os
import shutil
from pathlib import Path

import polars as pl
import pytest
from helpers import missing
from hypothesis import HealthCheck, settings
from playwright.sync_api import expect, sync_playwright
from typer.testing import CliRunner

import rxlens
from rxlens.analyses.simulate.totals import simulate_totals
from rxlens.cli import app
from rxlens.kernels import Workers

SHARED = Path(__file__).parents[2] / "shared" / "data"

# Routing requests would do too, but it turns the cache off, and each page would parse plotly.js anew.
ONLY_LOOPBACK = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
OURS = ("http://127.0.0.1:", "file:", "data:", "blob:")

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
expect.set_options(timeout=30_000)  # The cores are shared with Spark's tests.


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


@pytest.fixture(scope="session")
def claims_folder(tmp_path_factory):
    """A simulated plan of some 50,000 claims."""
    folder = tmp_path_factory.mktemp("claims") / "plan"
    rxlens.simulate(folder, patients=2_000, seed=1)
    return folder


@pytest.fixture(scope="session")
def episodes_folder(claims_folder):
    rxlens.episodes(claims_folder, out=claims_folder.with_name("episodes"))
    return claims_folder.with_name("episodes")


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        missing("Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=[ONLY_LOOPBACK])


@pytest.fixture
def page(browser):
    """Fails the test on any script error, dialog, or request that would leave the machine."""
    page, faults = browser.new_page(viewport={"width": 1440, "height": 1000}), []
    page.on("pageerror", faults.append)
    page.on("dialog", faults.append)
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("request", lambda request: request.url.startswith(OURS) or faults.append(request.url))
    yield page
    page.close()
    assert faults == []


@pytest.fixture(scope="session")
def everything(tmp_path_factory):
    """A small plan with planted problems, and price files: enough for every analysis."""
    folder = tmp_path_factory.mktemp("everything")
    rxlens.simulate(folder / "plan", patients=2_000, planted=0.02, seed=3)
    rxlens.simulate(folder / "prices", kind="prices", hospitals=3, codes=60, seed=3)
    return [folder / "plan", folder / "prices"]
