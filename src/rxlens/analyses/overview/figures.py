"""Where the money goes, for the report; and one drug's use, for its page."""

import polars as pl

from rxlens.results import Figure
from rxlens.results.disclosure import withheld
from rxlens.results.figures import ACCENT, bars, line, named_rows

AMOUNT_TITLES = {"cost": "Cost", "plan_paid": "Paid by the plan"}
MOST_CLASSES = 10
# Fewer fills in a month than this share of the usual are stray dates, which would stretch the axis.
LEAST_SHARE_OF_A_USUAL_MONTH = 0.01


def spending(classes: pl.DataFrame, months: pl.DataFrame, amount: str | None) -> list[Figure]:
    """Fills stand in for costs where there are none. Small parts, and what would tell them, are left out."""
    measure, title = ("cost", AMOUNT_TITLES[amount]) if amount else ("fills", "Fills")
    largest = (
        _releasable(classes, measure)
        .drop_nulls(measure)
        .sort(measure, "drug_class", descending=[True, False])
    )
    names = largest["drug_class"].head(MOST_CLASSES).to_list()
    figures = []
    if names:
        drawn = [bars(names, largest[measure].head(MOST_CLASSES))]
        figures.append(
            Figure("by_class", f"{title} by class", drawn, title, layout={"yaxis": named_rows(names)})
        )
    months = _releasable(months, measure).drop_nulls("period")
    months = months.filter(pl.col("fills") >= LEAST_SHARE_OF_A_USUAL_MONTH * pl.col("fills").median())
    if months[measure].count() > 1:
        figures.append(over_time("by_month", title, months, measure))
    return figures


def over_time(name: str, title: str, rows: pl.DataFrame, measure: str) -> Figure:
    trace = line(rows["period"].to_list(), rows[measure], measure, line={"color": ACCENT}, marker={"size": 4})
    is_monthly = rows["period"].str.contains(r"^\d{4}-\d\d$").all()
    layout = {"xaxis": {"type": "date" if is_monthly else "category"}, "yaxis": {"rangemode": "tozero"}}
    return Figure(name, f"{title} by {'month' if is_monthly else 'period'}", [trace], y=title, layout=layout)


def rests_on(rows: pl.DataFrame, measure: str) -> pl.Series:
    """Patients, or fills where they are unknown. A cost rests only on those who have one."""
    patients, fills = (pl.col("priced_" * (measure == "cost") + name) for name in ("patients", "fills"))
    return rows.select(pl.when(patients > 0).then(patients).otherwise(fills)).to_series()


def _releasable(rows: pl.DataFrame, measure: str) -> pl.DataFrame:
    is_hidden = pl.Series(withheld(rests_on(rows, measure).to_list()), dtype=pl.Boolean)
    return rows.with_columns(pl.when(~is_hidden).then(pl.col(measure).round_sig_figs(3)).alias(measure))
