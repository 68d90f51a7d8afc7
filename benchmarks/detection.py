"""How many anomalies planted in the real Part D file reach the top 5%, by each method."""

import polars as pl

import rxlens
from benchmarks import planting

# The score was tuned on seeds under 200.
SEEDS = range(1_000, 1_020)
PLANTED_IN_A_RUN = 24
METHODS = ("default", "paper")


def recall(kinds):
    real, outcomes = planting.real_totals(), []
    for seed in SEEDS:
        totals, truth = planting.plant(real, kinds, PLANTED_IN_A_RUN // len(kinds), seed)
        for method in METHODS:
            leads = rxlens.prescribers(totals, method=method, reruns=0).leads.collect()
            outcomes.append(
                truth.join(leads, on="prescriber_id").select("kind", "is_lead", method=pl.lit(method))
            )
    outcomes = pl.concat(outcomes)
    for kind, rows in [*((kind, outcomes.filter(kind=kind)) for kind in kinds), ("All", outcomes)]:
        shares = (f"{rows.filter(method=method)['is_lead'].mean():.0%}" for method in METHODS)
        print(f"| {kind} | {len(rows) // len(METHODS)} | {' | '.join(shares)} |")


def dependence_on_size():
    primary_care = pl.col("specialty").is_in(["Family Practice", "Internal Medicine"])
    for method in METHODS:
        leads = rxlens.prescribers(planting.REAL_FILE, method=method).leads.collect()
        ranked = leads.filter(primary_care).drop_nulls("score")
        correlation = ranked.select(pl.corr("score", "claims", method="spearman")).item()
        chosen = leads.filter("is_lead")
        print(
            f"{method}: rank correlation with claims in primary care {correlation:+.2f}; "
            f"{len(chosen)} leads with a median of {chosen['claims'].median():,.0f} claims"
        )


if __name__ == "__main__":
    print("| Planted | Practices | Default | Published |\n|---|---|---|---|")
    recall(planting.SPECIFIED_KINDS)
    recall(planting.FURTHER_KINDS)
    dependence_on_size()
