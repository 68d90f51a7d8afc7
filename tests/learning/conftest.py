import polars as pl
import pytest

import rxlens
from rxlens.analyses.simulate.truth import truly_combine


@pytest.fixture(scope="session")
def dataset(claims_folder):
    rxlens.load(claims_folder, out=claims_folder.with_name("dataset"))
    return claims_folder.with_name("dataset")


@pytest.fixture(scope="session")
def true_pairs(claims_folder, episodes_folder):
    """Every pair of the plan, with its simulated label."""
    pairs = rxlens.open_result(episodes_folder).pairs.collect()
    claims = pl.read_csv(claims_folder / "claims.csv", try_parse_dates=True)
    truth = pl.read_parquet(claims_folder / "truth" / "claims.parquet")
    return pairs.with_columns(truly_combine(pairs, claims, truth)).drop_nulls("combine")


@pytest.fixture(scope="session")
def labels(true_pairs):
    return (
        true_pairs.select("claim_1", "claim_2", "combine").unique(maintain_order=True).sample(1_500, seed=0)
    )
