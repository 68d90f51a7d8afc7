"""Cells as periods, spelt so that they sort: 2017, 2017-Q3, 2017-09. A date stands for its month."""

import polars as pl

from rxlens.errors import InputError

ORDERS = ("month first", "day first")

_YEAR = r"(?:19|20)\d\d"
_NAMED_MONTHS = ("%b %Y", "%B %Y", "%Y %b", "%Y %B")


def period(text: pl.Expr, order: str) -> pl.Expr:
    """`order` is one of ORDERS, or a strftime format."""
    upper = (
        text.str.to_uppercase()
        .str.replace(r"[.,]0+$", "")
        .str.replace(r"^FY ?(\d{4})[-/_]\d\d(\d\d)?$", "$1")  # A financial year goes by its start.
        .str.replace(r"^(CY|FY|DY) ?", "")
    )
    words = upper.str.replace(r"[ T]\d\d?:\d\d.*$", "").str.replace_all(r"[-_/., ]+", " ")
    given = [] if order in ORDERS else [_month(text, order)]
    numeric = "%d %m" if order == "day first" else "%m %d"
    return pl.coalesce(
        *given,
        _rewrite(words, rf"^({_YEAR})$", "$1"),
        _rewrite(words, r"^([12]) (\d{3})$", "$1$2"),  # A year with a thousands separator.
        _rewrite(words, r"^0*(\d{1,3})$", "$1"),  # Periods numbered 1, 2, 3.
        _rewrite(words, rf"^({_YEAR}) ?Q([1-4])$", "$1-Q$2"),
        _rewrite(words, rf"^Q([1-4]) ?({_YEAR})$", "$2-Q$1"),
        _rewrite(words, rf"^({_YEAR}) ?M?(0[1-9]|1[0-2])$", "$1-$2"),
        _rewrite(words, rf"^({_YEAR}) ([1-9])$", "$1-0$2"),
        _month(_rewrite(words, rf"^(\d\d? {_YEAR})$", "1 $1"), "%d %m %Y"),
        _month(_rewrite(words, r"^([A-Z]{3} \d\d)$", "1 $1"), "%d %b %y"),
        *(_month(_with_year("1 " + words), f"%d {form}") for form in _NAMED_MONTHS),
        _month(_rewrite(words, rf"^({_YEAR}) ?(\d\d) ?(\d\d)$", "$1 $2 $3"), "%Y %m %d"),
        _month(_rewrite(words, rf"^({_YEAR} \d\d? \d\d?)$", "$1"), "%Y %m %d"),
        _month(_rewrite(words, r"^(\d\d? \d\d? \d\d)$", "$1"), f"{numeric} %y"),
        _month(_rewrite(words, r"^(\d\d?) ?([A-Z]{3}) ?(\d\d)$", "$1 $2 $3"), "%d %b %y"),
        *(
            _month(_with_year(words), f"{form} %Y")
            for form in (numeric, "%d %b", "%d %B", "%b %d", "%B %d", "%d%b")
        ),
    )


def check_format(form: str) -> None:
    try:
        pl.select(_month(pl.lit("1"), form))
    except pl.exceptions.PolarsError:
        form = ""
    if "%" not in form:
        raise InputError("--date-format takes a format such as %m/%d/%Y.")


def _rewrite(text: pl.Expr, pattern: str, replacement: str) -> pl.Expr:
    braced = replacement.replace("$1", "${1}").replace("$2", "${2}")
    return pl.when(text.str.contains(pattern)).then(text.str.replace(pattern, braced))


def _with_year(text: pl.Expr) -> pl.Expr:
    """%Y alone would take 17 for the year 17."""
    return pl.when(text.str.contains(_YEAR)).then(text)


def _month(text: pl.Expr, form: str) -> pl.Expr:
    return text.str.to_date(form, strict=False).dt.strftime("%Y-%m")
