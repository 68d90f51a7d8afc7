"""Cells as periods, spelt so that they sort: 2017, 2017-Q3, 2017-09. A date stands for its month."""

import polars as pl

from rxlens.reading import dates

_YEAR = r"(?:19|20)\d\d"
_NAMED_MONTHS = ("%b %Y", "%B %Y", "%Y %b", "%Y %B")


def period(text: pl.Expr, order: str) -> pl.Expr:
    """`order` is as for `dates.day`."""
    words = dates.words(
        text.str.to_uppercase()
        .str.replace(r"[.,]0+$", "")
        .str.replace(r"^FY ?(\d{4})[-/_]\d\d(\d\d)?$", "$1")  # A financial year goes by its start.
        .str.replace(r"^(CY|FY|DY) ?", "")
    )
    return pl.coalesce(
        dates.real(dates.day(text, order)).dt.strftime("%Y-%m"),
        _rewrite(words, rf"^({_YEAR})$", "$1"),
        _rewrite(words, r"^([12]) (\d{3})$", "$1$2"),  # A year with a thousands separator.
        _rewrite(words, r"^0*(\d{1,3})$", "$1"),  # Periods numbered 1, 2, 3.
        _rewrite(words, rf"^({_YEAR}) ?Q([1-4])$", "$1-Q$2"),
        _rewrite(words, rf"^Q([1-4]) ?({_YEAR})$", "$2-Q$1"),
        _rewrite(words, rf"^({_YEAR}) ?M?(0[1-9]|1[0-2])$", "$1-$2"),
        _rewrite(words, rf"^({_YEAR}) ([1-9])$", "$1-0$2"),
        _month(_rewrite(words, rf"^(\d\d? {_YEAR})$", "1 $1"), "%d %m %Y"),
        _month(_rewrite(words, r"^([A-Z]{3} \d\d)$", "1 $1"), "%d %b %y"),
        # %Y alone would take 17 for the year 17.
        *(_month(pl.when(words.str.contains(_YEAR)).then("1 " + words), f"%d {f}") for f in _NAMED_MONTHS),
    )


def _rewrite(text: pl.Expr, pattern: str, replacement: str) -> pl.Expr:
    braced = replacement.replace("$1", "${1}").replace("$2", "${2}")
    return pl.when(text.str.contains(pattern)).then(text.str.replace(pattern, braced))


def _month(text: pl.Expr, form: str) -> pl.Expr:
    return text.str.to_date(form, strict=False).dt.strftime("%Y-%m")
