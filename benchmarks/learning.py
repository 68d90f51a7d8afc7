"""The learned rule against simulated truth, and guided against random review. All labels are simulated."""

import numpy as np
import polars as pl

import rxlens
from rxlens.analyses.episodes.learning.assessment import c_statistic
from rxlens.analyses.episodes.learning.fitting import fit_tree, matrix_of, predictors
from rxlens.analyses.episodes.learning.model import KINDS
from rxlens.analyses.episodes.learning.selection import Queue, doubts
from rxlens.analyses.episodes.learning.settings import ReviewSettings
from rxlens.analyses.episodes.learning.workshop import DECISIONS_BETWEEN_GUIDES
from rxlens.analyses.simulate.plan import simulate_plan
from rxlens.analyses.simulate.settings import PlanSettings
from rxlens.analyses.simulate.truth import truly_combine
from rxlens.api.shipping import simulated_pairs
from rxlens.claims.drugs.names import components
from rxlens.trees.routing import shares_of


def by_day(spans, *columns):
    days = pl.int_ranges(pl.col("start_date").to_physical(), pl.col("end_date").to_physical() + 1)
    return spans.lazy().select("patient_id", *columns, day=days).explode("day", empty_as_null=False)


def wrong_share(result, truth, enrollment):
    """The share of a patient's enrolled days in a class that have a wrong drug or dose.

    First of the days that both sides call treated, where a rule on pairs has a say; then of those that
    either does.
    """
    found = result.treatments.join(result.treatment_drugs, on=["patient_id", "drug_class", "treatment"])
    known = {name: components(name)[0] for name in truth["drug"].unique()}
    truth = truth.with_columns(
        drug=pl.col("drug").replace_strict({name: part.ingredient for name, part in known.items()}),
        drug_class=pl.col("drug").replace_strict({name: part.drug_class for name, part in known.items()}),
    )
    keys, ours, theirs = ["patient_id", "day"], pl.col("daily_dose"), pl.col("daily_dose_right")
    sides = [
        by_day(rows, "drug", "drug_class", "daily_dose").with_columns(has=True) for rows in (found, truth)
    ]
    both = (
        sides[0]
        .join(sides[1], on=[*keys, "drug"], how="full", coalesce=True)
        .join(by_day(enrollment), on=keys, how="semi")
    )
    drug_class = pl.coalesce("drug_class_right", "drug_class")
    has_dose = (drug_class != "asthma and COPD drugs") & ~pl.col("drug").str.contains("insulin|glutide")
    is_wrong = pl.any_horizontal(pl.col("has", "has_right").is_null()) | (
        has_dose & ((ours / theirs - 1).abs() > 0.01)
    )
    is_treated = pl.col("has").any() & pl.col("has_right").any()
    days = both.group_by(*keys, drug_class).agg(wrong=is_wrong.any(), treated=is_treated)
    return (
        days.select(pl.col("wrong").filter("treated").mean(), every=pl.col("wrong").mean()).collect().row(0)
    )


def accuracy(plan, **chosen):
    """The c-statistic for each kind of pair, and the shares of days with a wrong regimen."""
    (block,) = simulate_plan(plan)
    claims, enrollment = block.tables["claims"], block.tables["enrollment"]
    result = rxlens.episodes(claims, enrollment, **chosen)
    pairs = result.pairs.collect()
    pairs = pairs.with_columns(truly_combine(pairs, claims, block.truth["claims"])).drop_nulls("combine")
    kinds = (pairs.filter((pl.col("drug_1") == pl.col("drug_2")) == bool(same)) for same in range(len(KINDS)))
    c = [c_statistic(own["p_combine"].to_numpy(), own["combine"].to_numpy()) for own in kinds]
    return *c, *wrong_share(result, block.truth["regimens"], enrollment)


def reviewed(pool, test, random_share, seed, sizes):
    """The held-out c-statistic of each kind, after a faultless reviewer has given each number of labels."""
    settings = ReviewSettings(random_share=random_share, seed=seed)
    names, queue, labelled = predictors(settings), Queue(pool, settings), []
    matrix, is_same, combine = (
        matrix_of(pool, names),
        pool["same_drug"].to_numpy(),
        pool["combine"].to_numpy(),
    )
    while len(labelled) < max(sizes):
        labelled.append(queue.next_for("simulated"))
        queue.mark("simulated", labelled[-1:])
        if random_share < 1 and len(labelled) % DECISIONS_BETWEEN_GUIDES == 0:
            queue.doubts = doubts(matrix, is_same, np.array(labelled), combine[labelled], seed)
        if len(labelled) in sizes:
            for same, kind in enumerate(KINDS):
                training, held_out = (rows.filter(same_drug=bool(same)) for rows in (pool[labelled], test))
                scores = shares_of(fit_tree(training, names, settings), matrix_of(held_out, names))[:, 1]
                yield random_share, len(labelled), kind, c_statistic(scores, held_out["combine"].to_numpy())


def guided_against_random(seeds, sizes=(100, 200, 400, 800, 1600)):
    pool, test = (
        simulated_pairs(PlanSettings(patients=1_500, seed=seed)) for seed in (seeds[0], seeds[0] + 1)
    )
    pool = pool.with_columns(in_pool=True)
    rows = [
        row
        for share in (1.0, ReviewSettings().random_share)
        for seed in seeds
        for row in reviewed(pool, test, share, seed, sizes[: None if share == 1 else -1])
    ]
    table = pl.DataFrame(rows, ["random_share", "labels", "kind", "c"], orient="row")
    return table.pivot("labels", index=["kind", "random_share"], values="c", aggregate_function="mean").sort(
        "kind"
    )


if __name__ == "__main__":
    print(
        "| Habits | Rule | c, different drugs | c, same drug | Wrong, of treated days | Wrong, of all days |"
    )
    for habits in ("usual", "erratic", "mail-order"):
        for rule in ("learned", "fixed:7"):
            *c, treated, every = accuracy(PlanSettings(patients=5_000, habits=habits, seed=77), rule=rule)
            print(
                f"| {habits} | {rule} | {c[0]:.3f} | {c[1]:.3f} | {treated:.1%} | {every:.1%} |", flush=True
            )
    with pl.Config(float_precision=3):
        print(guided_against_random(range(100, 120)))
