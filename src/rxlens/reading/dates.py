"""Cells as dates, in whichever order a column puts the day and the month."""

from datetime import date

import polars as pl

from rxlens.errors import InputError

ORDERS = ("month first", "day first")
# Day numbers look alike in both, and mean dates sixty years apart, so only the user can say which.
EPOCHS = {"excel": date(1899, 12, 30), "sas": date(1960, 1, 1)}
# Databases write dates beyond these, such as 9999-12-31, where there is none.
FIRST_REAL, LAST_REAL = date(1900, 1, 2), date(2299, 12, 31)


def day(text: pl.Expr, order: str) -> pl.Expr:
    """`order` is one of ORDERS or EPOCHS, or a strftime format."""
    spelt = words(text).str.replace(r"^(MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]* ", "")
    spelt = spelt.str.replace(r"(\d)(ST|ND|RD|TH) ", "${1} ").str.replace(r"([A-Z]{3})[A-Z]*", " ${1} ")
    spelt = spelt.str.replace_all(" +", " ").str.strip_chars()
    spelt = spelt.str.replace(r"^(\d{4})(\d\d)(\d\d)(\d{6})?$", "${1} ${2} ${3}")
    numeric = "%d %m" if order == "day first" else "%m %d"
    # %Y alone would take 17 for the year 17, so each form has its shape.
    forms = [
        *((r"^\d{4} ", f"%Y {form}") for form in ("%m %d", "%b %d")),
        *((r" \d{4}$", f"{form} %Y") for form in (numeric, "%d %b", "%b %d")),
        *((r"^\w{1,3} \w+ \d\d$", f"{form} %y") for form in (numeric, "%d %b", "%b %d")),
    ]
    read = [pl.when(spelt.str.contains(shape)).then(spelt).str.to_date(f, strict=False) for shape, f in forms]
    return pl.coalesce(*([] if order in ORDERS else [_as_told(text, order)]), *read)


def words(text: pl.Expr) -> pl.Expr:
    """In capitals, without a time of day, and with single spaces for punctuation."""
    return (
        text.str.to_uppercase()
        .str.replace(r"^(\d{6,8}|\d{4})[.,]0+$", "${1}")
        .str.replace(r",?[ T:]\d\d?:\d\d.*$", "")
        .str.replace_all(r"[-_/., ]+", " ")
    )


def real(days: pl.Expr) -> pl.Expr:
    return pl.when(days.is_between(FIRST_REAL, LAST_REAL)).then(days)


def check_format(form: str) -> None:
    try:
        pl.select(_as_told(pl.lit("1"), form))
    except pl.exceptions.PolarsError:
        form = ""
    if "%" not in form and form not in EPOCHS:
        raise InputError("--date-format takes a format such as %m/%d/%Y, or excel or sas for day numbers.")


def _as_told(text: pl.Expr, form: str) -> pl.Expr:
    if form in EPOCHS:
        number = text.str.extract(r"^(\d{1,5})([.,]\d+)?$").cast(pl.Int32)
        return (number + (EPOCHS[form] - date(1970, 1, 1)).days).cast(pl.Date)
    exact = text.str.to_date(form, strict=False)
    exact = pl.when(exact.dt.year() > 99).then(exact)
    # The format also tells the order of dates that have a time of day, or other punctuation.
    return pl.coalesce(exact, day(text, ORDERS[0 <= form.find("%d") < form.find("%m")]))
