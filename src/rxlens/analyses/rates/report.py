"""The report: coverage at each step, how rates were chosen, what stayed unmatched, and the distributions."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from rxlens.analyses.rates.choosing import DECISIONS
from rxlens.analyses.rates.figures import distribution
from rxlens.analyses.rates.files.sink import CODE
from rxlens.analyses.rates.published import (
    FEWEST_PROVIDERS,
    HIGH_SKEW,
    LEAST_KURTOSIS,
    LOW_KURTOSIS,
    MOST_SKEW,
    TOO_FEW,
    USABLE,
)
from rxlens.analyses.rates.settings import RateSettings
from rxlens.analyses.rates.summaries import AGREED_RATES
from rxlens.results import Figure, Listing, Report, Section
from rxlens.results.figures import bars, named_rows
from rxlens.results.report import footer, shown

MOST_ROWS, MOST_FILES, MOST_CODES, MOST_HOSPITALS = 20, 60, 12, 30


def build_report(tables: Mapping[str, pl.LazyFrame], record: Mapping[str, Any]) -> Report:
    settings = RateSettings.gather(**record["settings"])
    decisions, tested = tables["decisions"].collect(), tables["self_test"].collect()
    sections = [
        Section("Coverage", listing=listing(tables["coverage"].collect(), {"step": "Step", "count": "Count"}))
    ]
    if len(decisions):
        sections += [
            _decisions(decisions),
            *_unmatched(tables["unmatched"]),
            *_far_apart(tables["plans"], settings),
        ]
    if len(tested):
        note = (
            "Each validated rate was held out in turn, and one side of it made wrong. Real errors may be "
            "harder to see, and a tie may have no right side at all."
        )
        columns = {"method": "Method", "ties": "Ties", "right": "Chosen rightly", "share": "Share"}
        sections.append(Section("Self-test", [note], listing=listing(tested, columns, share=".1%")))
    sections += [
        *_levels(tables["price_levels"]),
        *_exclusions(tables["distributions"].collect()),
        *_distributions(tables),
        _files(tables["files"].collect()),
    ]
    return Report(
        "Canonical rates",
        record["findings"],
        [*sections, Section("Method", method(settings))],
        footer(record),
        next(
            (line for line in record["findings"] if "canonical rates." in line),
            " ".join(record["findings"][:2]),
        ),
        {"Canonical rates": shown(int(decisions["rates"].sum()))} if len(decisions) else {},
    )


def listing(rows: pl.DataFrame, columns: Mapping[str, str], **forms: str) -> Listing:
    """Numbers are whole, but for those with `forms`."""
    is_number = {name: rows.schema[name].is_numeric() for name in columns}
    cells = [
        [
            shown(row[name], forms.get(name, ",.0f")) if is_number[name] else str(row[name] or "")
            for name in columns
        ]
        for row in rows.iter_rows(named=True)
    ]
    return Listing(
        list(columns.values()), cells, [title for name, title in columns.items() if is_number[name]]
    )


def method(settings: RateSettings) -> list[str]:
    ties = (
        "A tie goes to the rate nearer the code's median, where the code's validated log rates look "
        "normal, and otherwise to the hospital. The likelihood is the published one, which changes with "
        "the currency unit."
        if settings.is_published
        else "A tie goes to the likelier rate, given the code and the price levels of the hospital, "
        "the payer and their contract, all learned from the validated rates. The likelihood is the chance "
        "of a rate within 10% of it."
    )
    return [
        f"A rate is validated if hospital and payer differ by less than {settings.tolerance:.0%} of the "
        f"smaller, within the benchmark's bounds. {ties}",
        "Scores: 5 validated; 4 posted dollars within bounds; 3 transformed, within bounds; 2 unchecked, "
        "for want of a benchmark; 1 outlier; 0 no rate. A match at the payer's level is with all of its "
        "networks.",
    ]


def _decisions(decisions: pl.DataFrame) -> Section:
    sides = {side: pl.col("rates").filter(pl.col("source") == side).sum() for side in ("hospital", "payer")}
    counts = decisions.group_by("decision").agg(
        pl.col("rates").sum(), close=pl.col("rates").filter("close").sum(), **sides
    )
    counts = counts.sort(pl.col("decision").cast(pl.Enum(list(DECISIONS))))
    columns = {
        "decision": "Decision",
        "rates": "Rows",
        "hospital": "The hospital's rate",
        "payer": "The payer's",
        "close": "Close calls",
    }
    return Section("How the rates were chosen", listing=listing(counts, columns))


def _unmatched(unmatched: pl.LazyFrame) -> Sequence[Section]:
    counts = unmatched.group_by("source", "payer", "why").agg(
        pl.col("rates").sum(), hospitals=pl.col("provider").n_unique()
    )
    top = counts.sort("rates", "payer", "why", descending=[True, False, False]).head(MOST_ROWS).collect()
    columns = {
        "payer": "Payer, as spelt",
        "source": "In the files of a",
        "hospitals": "Hospitals",
        "rates": "Rates",
        "why": "Why",
    }
    note = (
        "The largest. The unmatched table has every plan. If two names are one payer, pass --alias "
        '"NAME=OTHER NAME".'
    )
    return [Section("What stayed unmatched", [note], listing=listing(top, columns))] * bool(len(top))


def _far_apart(plans: pl.LazyFrame, settings: RateSettings) -> Sequence[Section]:
    stale = plans.filter(pl.col("days_apart") > settings.max_days_apart).group_by("provider", "payer")
    top = (
        stale.agg(pl.col("days_apart").max(), pl.col("matched").sum())
        .sort("matched", "provider", "payer", descending=[True, False, False])
        .head(MOST_ROWS)
        .collect()
    )
    columns = {
        "provider": "Hospital",
        "payer": "Payer",
        "days_apart": "Days apart",
        "matched": "Rates matched",
    }
    return [
        Section(
            "Files far apart in time",
            ["A contract may have changed between them."],
            listing=listing(top, columns),
        )
    ] * bool(len(top))


def _levels(levels: pl.LazyFrame) -> Sequence[Section]:
    figures = []
    for factor in ("hospital", "payer"):
        rows = (
            levels.filter(factor=factor)
            .sort("rates", "name", descending=[True, False])
            .head(MOST_HOSPITALS)
            .sort("level", "name", descending=[True, False])
            .collect()
        )
        if rows["level"].n_unique() > 1:
            layout = {"yaxis": named_rows(names := rows["name"].to_list()), "xaxis": {"tickformat": "+.0%"}}
            figures.append(
                Figure(
                    f"{factor}_levels",
                    f"{factor.capitalize()}s",
                    [bars(names, rows["level"] - 1)],
                    layout=layout,
                    height=80 + 18 * len(names),
                )
            )
    note = (
        "Validated rates against others' for the same codes, of those with the most. A level that rests on "
        "few is drawn towards zero."
    )
    return [Section("Price levels", [note], figures=figures)] * bool(figures)


def _exclusions(distributions: pl.DataFrame) -> Sequence[Section]:
    titles = {
        USABLE: "Usable",
        TOO_FEW: f"Fewer than {FEWEST_PROVIDERS} validated providers",
        LOW_KURTOSIS: f"Kurtosis under {LEAST_KURTOSIS}",
        HIGH_SKEW: f"Skewness beyond ±{MOST_SKEW}",
    }
    rows = [[title, shown(len(distributions.filter(status=status)))] for status, title in titles.items()]
    note = (
        "As the published method sees them. The default uses all, and finds two modes in "
        f"{distributions['second_mode'].count():,}."
    )
    return [
        Section(
            "The codes' distributions", [note], listing=Listing(["Distribution", "Codes"], rows, ["Codes"])
        )
    ] * bool(len(distributions))


def _distributions(tables: Mapping[str, pl.LazyFrame]) -> Sequence[Section]:
    sizes = (
        tables["posted_distributions"]
        .group_by(CODE)
        .agg(
            pl.col("prices").sum(), validated=pl.col("prices").filter(pl.col("source") == AGREED_RATES).sum()
        )
    )
    top = (
        sizes.sort("validated", "prices", *CODE, descending=[True, True, False, False])
        .head(MOST_CODES)
        .select(CODE)
    )
    commonest = top.collect()
    theirs = tables["histograms"].filter(pl.col("code").is_in(commonest["code"].to_list())).collect()
    drawn = commonest.join(
        theirs.cast({pl.Categorical: pl.String}), on=CODE, nulls_equal=True, maintain_order="left_right"
    )
    figures = [
        distribution(f"code_{number}", rows) for number, rows in enumerate(drawn.partition_by(CODE), start=1)
    ]
    note = (
        "Dollars as posted, so a drug's may be for any amount; and the validated rates. `rxlens serve` "
        "draws every code."
    )
    return [Section("The commonest codes", [note], figures=figures)] * bool(figures)


def _files(files: pl.DataFrame) -> Section:
    columns = {
        "file": "File",
        "what": "What it is",
        "items": "Items",
        "prices": "Prices",
        "set_aside": "Set aside",
        "unresolved": "Unresolved references",
    }
    return Section(
        "Files",
        ["The files table has the others."] * (len(files) > MOST_FILES),
        listing=listing(files.head(MOST_FILES), columns),
    )
