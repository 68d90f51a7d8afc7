"""Gathering the pairs of some patients, with every feature: those who are labelled, and a random sample."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from rxlens.analyses.episodes import tables
from rxlens.analyses.episodes.features import FEATURES, PairFeatures, known_combinations
from rxlens.analyses.episodes.learning.settings import TreeSettings
from rxlens.claims.dataset import Bucket, Dataset
from rxlens.claims.dataset.identity import text_digests
from rxlens.engine import Engine, run_step
from rxlens.kernels import Integers
from rxlens.storage.columns import taken
from rxlens.supply.histories import doses_of, histories_of
from rxlens.supply.overlap import pairs_of
from rxlens.supply.spelling import Spelling
from rxlens.supply.study import Study

# A history with more is no lesson, and its pairs would crowd out the others'.
MOST_FILLS_SAMPLED = 1_000


@dataclass(frozen=True)
class Sample:
    """Both tables are sorted by patient and class; then fills by date, and pairs by their first fill."""

    fills: pl.DataFrame
    pairs: pl.DataFrame  # `in_pool` marks those of the random sample, and `pair` is the row number.
    set_aside: list[Counter[str]]

    def history_of(self, pair: Mapping[str, Any]) -> pl.DataFrame:
        ids = self.fills["patient_id"]
        own = self.fills[
            ids.search_sorted(pair["patient_id"], "left") : ids.search_sorted(pair["patient_id"], "right")
        ]
        return own.filter(own["drug_class"] == pair["drug_class"])


@dataclass(frozen=True)
class _Plan:
    study: Study
    labelled_claims: pl.Series
    share: float
    seed: int
    known_combinations: Integers
    derived: Mapping[str, str]


def sample_of(
    dataset: Dataset,
    study: Study,
    labels: pl.DataFrame,
    pool_fills: int,
    settings: TreeSettings,
    engine: Engine,
) -> Sample:
    share = pool_fills / max(dataset.contents["counts"]["fills"], 1)
    known = known_combinations(settings.known_combination, study.catalog)
    plan = _Plan(study, labels["claim_1"].unique(), share, settings.seed, known, settings.feature)
    parts = run_step("Gathering pairs", engine, partial(_gather, plan), dataset.buckets)
    fills, pairs, set_aside = zip(*parts, strict=True)
    ordered = pl.concat(pairs).sort("patient_id", "drug_class", "start_date_1", maintain_order=True)
    return Sample(
        pl.concat(fills).sort("patient_id", "drug_class", maintain_order=True),
        ordered.with_row_index("pair"),
        list(set_aside),
    )


def _gather(plan: _Plan, bucket: Bucket) -> tuple[pl.DataFrame, pl.DataFrame, Counter[str]]:
    """Its rows grow with the labels and the pool, and not with the claims."""
    catalog = plan.study.catalog
    everyone, set_aside = histories_of(bucket, catalog, plan.study.limits)
    all_ids, patients = bucket.texts("fills", "claim_id"), bucket.texts("patients", "patient_id").to_pylist()
    draws = text_digests(f"{plan.seed}:{patient}" for patient in patients) / 2**64
    in_pool = (draws < plan.share)[everyone.patient] & (np.diff(everyone.bounds) <= MOST_FILLS_SAMPLED)
    is_wanted = in_pool.copy()
    is_labelled = pl.Series(all_ids).is_in(plan.labelled_claims.implode()).to_numpy()
    is_wanted[everyone.history[is_labelled[everyone.row]]] = True

    fills = everyone.only(is_wanted)
    doses, pairs, spelling = (
        doses_of(bucket, catalog, fills),
        pairs_of(fills),
        Spelling(bucket, catalog, fills),
    )
    ids, history = taken(all_ids, fills.row), fills.history[pairs.first]
    described = PairFeatures(fills, doses, pairs, len(catalog.drugs), plan.known_combinations, plan.derived)
    features = described.of(slice(None), [*FEATURES, *plan.derived])
    claims = taken(ids, pairs.first), taken(ids, pairs.second)
    fill_rows, pair_rows = (
        pl.DataFrame(pa.table(columns)).cast({pl.Categorical: pl.String})
        for columns in (
            tables.fill_rows(spelling, fills, doses, ids),
            tables.pair_rows(spelling, history, claims, features),
        )
    )
    return fill_rows, pair_rows.with_columns(in_pool=in_pool[is_wanted][history]), set_aside
