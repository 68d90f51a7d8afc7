"""The analysis: one task for each bucket, and then the joining of their parts."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import starmap
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa

from rxlens.analyses.episodes import tables
from rxlens.analyses.episodes.episodes import episodes_of, opens_episode
from rxlens.analyses.episodes.events import events_of
from rxlens.analyses.episodes.features import (
    FEATURES,
    MAIN_FEATURES,
    Feature,
    Features,
    PairFeatures,
    known_combinations,
)
from rxlens.analyses.episodes.report import build_report, findings
from rxlens.analyses.episodes.rules import COMBINES_FROM, Rule, rule_of
from rxlens.analyses.episodes.settings import EpisodeSettings
from rxlens.analyses.episodes.summaries import added_up, summaries_of
from rxlens.analyses.episodes.treatments import fills_of, treatments_of
from rxlens.analyses.episodes.windows import windows_of
from rxlens.claims.dataset import Bucket, open_claims
from rxlens.engine import Engine, run_step
from rxlens.kernels import Flags, Floats, Integers, blocks
from rxlens.reading import Inputs
from rxlens.results import Result
from rxlens.results.record import run_record
from rxlens.storage.columns import taken
from rxlens.storage.parquet import write_part, write_part_in_pieces
from rxlens.supply.histories import Doses, Histories, doses_of, histories_of
from rxlens.supply.observation import observation_of
from rxlens.supply.overlap import Pairs, pairs_of
from rxlens.supply.spelling import Spelling
from rxlens.supply.study import NEEDS, Study, study_of

ANALYSIS = "episodes"
BY_PATIENT = (
    "episodes",
    "treatments",
    "treatment_drugs",
    "treatment_claims",
    "events",
    "pairs",
    "fills",
    "patients",
)
# Pairs can far outnumber fills, and each may have fifty columns.
PAIRS_AT_A_TIME = 250_000


@dataclass(frozen=True)
class Plan:
    study: Study
    settings: EpisodeSettings
    rule: Rule
    known_combinations: Integers


@dataclass(frozen=True)
class Outcome:
    set_aside: Counter[str]
    counts: Counter[str]
    summaries: dict[str, pl.DataFrame]


def analyse(inputs: Inputs, settings: EpisodeSettings, engine: Engine, work: Path) -> Result:
    rule_of(settings)  # A slip in it should not have to wait for the reading.
    dataset = open_claims(inputs, NEEDS, settings, engine, work)
    study, account = study_of(dataset, settings, work)
    plan = _plan(study, settings)
    outcomes = run_step("Building treatments", engine, partial(build_bucket, plan), dataset.buckets)

    intake = account.intake(outcome.set_aside for outcome in outcomes)
    counts = sum((outcome.counts for outcome in outcomes), Counter())
    summaries = {
        name: added_up([each.summaries[name] for each in outcomes]) for name in outcomes[0].summaries
    }
    record = run_record(ANALYSIS, settings, intake) | {
        "counts": dict(counts),
        "rule": plan.rule.description,
        "input_summary": intake.summary(),
        "findings": findings(counts, summaries["class_summary"], plan.rule.description) + intake.summary(),
    }
    parts = {name: [study.part(name, bucket) for bucket in dataset.buckets] for name in BY_PATIENT}
    return Result.of_parts(
        parts, summaries | {"drugs": account.drugs, "rejected": intake.rejected}, record, build_report
    )


def build_bucket(plan: Plan, bucket: Bucket) -> Outcome:
    study, settings = plan.study, plan.settings
    fills, set_aside = histories_of(bucket, study.catalog, study.limits)
    doses = doses_of(bucket, study.catalog, fills)
    spelling = Spelling(bucket, study.catalog, fills)
    claim_ids = taken(bucket.texts("fills", "claim_id"), fills.row)

    pairs = pairs_of(fills)
    combines = _write_pairs(plan, bucket, spelling, fills, doses, pairs, claim_ids)
    windows = windows_of(fills, doses, pairs, combines, settings)
    treatments = treatments_of(fills, doses, windows, settings)
    opens = opens_episode(treatments, settings.max_gap_days)
    events = events_of(treatments, opens, settings.merging_days)
    seen = observation_of(bucket, study.data, study.limits)
    episodes = episodes_of(treatments, opens, events, fills.patient, seen, settings.max_gap_days)

    regimens = tables.RegimenNames.of(treatments.regimens, study.catalog.ingredients)
    rows = tables.TreatmentRows(spelling, treatments, episodes, regimens)
    linked_treatment, linked_fill = fills_of(treatments, windows, len(fills.start))
    patients = tables.patient_rows(spelling, fills, treatments, events, episodes)
    for name, columns in {
        "fills": tables.fill_rows(spelling, fills, doses, claim_ids),
        "treatments": rows.treatments(),
        "treatment_drugs": rows.treatment_drugs(),
        "treatment_claims": rows.treatment_claims(linked_treatment, taken(claim_ids, linked_fill)),
        "events": rows.events(events),
        "episodes": rows.episodes(),
        "patients": patients,
    }.items():
        write_part(study.part(name, bucket), pa.table(columns))
    counts = {
        "patients": len(patients["patient_id"]),
        "pairs": len(combines),
        "combined": int(np.count_nonzero(combines)),
        "crowded": pairs.crowded,
        "treatments": len(opens),
        "episodes": len(episodes.start),
        "censored": int(np.count_nonzero(episodes.censored)),
    }
    return Outcome(
        set_aside, Counter(counts), summaries_of(fills, treatments, events, episodes, regimens, study.catalog)
    )


def episode_spans(
    settings: EpisodeSettings, study: Study, bucket: Bucket, fills: Histories
) -> tuple[Integers, Integers, Integers]:
    """Each episode's history, start and stop, for analyses that need no more of it."""
    doses, pairs = doses_of(bucket, study.catalog, fills), pairs_of(fills)
    judged = _judged(_plan(study, settings), fills, doses, pairs)
    combines = np.concatenate([p_combine >= COMBINES_FROM for _, _, p_combine in judged])
    treatments = treatments_of(fills, doses, windows_of(fills, doses, pairs, combines, settings), settings)
    opens = opens_episode(treatments, settings.max_gap_days)
    return treatments.history[opens], treatments.start[opens], treatments.stop[np.roll(opens, -1)]


def _plan(study: Study, settings: EpisodeSettings) -> Plan:
    rule = rule_of(settings)
    known = known_combinations(settings.known_combination, study.catalog, of_model=rule.known_combination)
    return Plan(study, settings, rule, known)


def _written(plan: Plan) -> Sequence[str]:
    return (*FEATURES, *plan.rule.derived) if plan.settings.all_features else MAIN_FEATURES


def _judged(
    plan: Plan, fills: Histories, doses: Doses, pairs: Pairs
) -> Iterator[tuple[slice, Features, Floats]]:
    """Blocks of pairs, at least one, with their features and the rule's verdicts."""
    described = PairFeatures(
        fills, doses, pairs, len(plan.study.catalog.drugs), plan.known_combinations, plan.rule.derived
    )
    wanted = dict.fromkeys([*_written(plan), *plan.rule.features])
    for block in blocks(len(pairs.first), PAIRS_AT_A_TIME) or [slice(0, 0)]:
        features = described.of(block, wanted)
        yield block, features, plan.rule.p_combine(features, plan.study.catalog.drugs)


def _write_pairs(
    plan: Plan,
    bucket: Bucket,
    spelling: Spelling,
    fills: Histories,
    doses: Doses,
    pairs: Pairs,
    claim_ids: pa.Array,
) -> Flags:
    """Write the pairs with their features, and return which of them combine."""
    combines = np.empty(len(pairs.first), bool)

    def piece(block: slice, features: Features, p_combine: Floats) -> pa.Table:
        first, second = pairs.first[block], pairs.second[block]
        combines[block] = p_combine >= COMBINES_FROM
        claims = taken(claim_ids, first), taken(claim_ids, second)
        written = {"p_combine": Feature(p_combine)} | {name: features[name] for name in _written(plan)}
        return pa.table(tables.pair_rows(spelling, fills.history[first], claims, written))

    write_part_in_pieces(plan.study.part("pairs", bucket), starmap(piece, _judged(plan, fills, doses, pairs)))
    return combines
