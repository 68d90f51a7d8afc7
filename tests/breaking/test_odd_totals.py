"""Tiny, lopsided and half-blank tables give a whole result and working pages."""

import numpy as np
import polars as pl
import pytest
from starlette.testclient import TestClient

import rxlens
from rxlens.web import build_app

DRUGS = ["Oxycodone", "Amoxicillin", "Buprenorphine HCl", "Quetiapine", "Lisinopril", "a", "b", "c"]
PAGES = ["/?token=t", "/prescribers/0", "/groups/1", "/leads.csv", "/leads?rank_by=rectangle"]


def odd_table(rng):
    rows = rng.choice([2, 8, 40, 200])
    needed = {
        "prescriber_id": rng.integers(0, rng.choice([1, 3, 30]), rows),
        "drug": np.resize(rng.permutation(DRUGS)[: rng.choice([2, 8])], rows),
        "claims": rng.integers(1, rng.choice([2, 500, 10**7]), rows),
        "period": rng.integers(2000, 2000 + rng.choice([1, 2, 15]), rows),
    }
    optional = {
        "cost": [0, 1, 1e6],
        "specialty": ["x", "y"],
        "risk_score": [0, 1.5],
        "beneficiaries": [0, 3, 40],
    }
    return pl.DataFrame(needed).with_columns(
        pl.when(pl.Series(rng.random(rows) > rng.choice([0, 0.3, 1])))
        .then(pl.Series(rng.choice(values, rows)))
        .alias(name)
        for name, values in optional.items()
    )


@pytest.mark.parametrize("seed", range(20))
def test_an_odd_table(seed, tmp_path):
    rng = np.random.default_rng(seed)
    totals = odd_table(rng)
    settings = {"method": rng.choice(["default", "paper"]), "decay": rng.choice([0, 1]), "reruns": 1}
    result = rxlens.prescribers(totals, out=tmp_path / "out", **settings)
    leads = result.leads.collect()
    assert leads["claims"].sum() == totals["claims"].sum()
    assert leads["reason"].count() == len(leads) == totals["prescriber_id"].n_unique()
    assert result.mix.collect()["share"].is_finite().all()
    client = TestClient(build_app(tmp_path / "out", 8765, "t"), base_url="http://127.0.0.1:8765")
    assert [client.get(page).status_code for page in PAGES] == [200] * len(PAGES)
