"""Training the shipped trees on the simulator's known intent. `make model` runs it."""

import sys
from dataclasses import replace
from pathlib import Path

import polars as pl

from rxlens.analyses.episodes.features import FEATURES
from rxlens.analyses.episodes.learning.examples import Examples
from rxlens.analyses.episodes.learning.fitting import fit_model
from rxlens.analyses.episodes.learning.model import PairModel
from rxlens.analyses.episodes.learning.settings import TreeSettings
from rxlens.analyses.simulate.plan import simulate_plan
from rxlens.analyses.simulate.settings import PlanSettings
from rxlens.analyses.simulate.truth import truly_combine
from rxlens.api.analyses import episodes

PLAN = PlanSettings(patients=12_000, habits="usual", seed=2001)
# A tree that knew the simulator's drugs or their doses would not carry to others. Counts of earlier and
# later fills would slow every run, and put no more days right.
_HISTORY = tuple(name for name in FEATURES if name.startswith(("prior_", "later_")))
TREES = TreeSettings(
    without=("drug_1", "drug_2", "daily_dose_1", "daily_dose_2", "known_combination", *_HISTORY)
)
DESCRIPTION = "by the shipped trees, which were trained on simulated labels"


def simulated_pairs(plan: PlanSettings) -> pl.DataFrame:
    """With every feature, and `combine` from the simulator's intent."""
    blocks = list(simulate_plan(plan))
    claims, truth = (
        pl.concat(tables["claims"] for tables in each)
        for each in zip(*((b.tables, b.truth) for b in blocks), strict=True)
    )
    pairs = episodes(claims, rule="never", all_features=True).pairs.collect()
    labelled = pairs.with_columns(truly_combine(pairs, claims, truth), is_random=True).drop_nulls("combine")
    return labelled.sort("patient_id", "drug_class", maintain_order=True)


def train_shipped_model() -> PairModel:
    model = fit_model(Examples(simulated_pairs(PLAN), pl.DataFrame(), {}), TREES, {})
    return replace(model, description=DESCRIPTION)


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(train_shipped_model().dumps(), encoding="utf-8")
