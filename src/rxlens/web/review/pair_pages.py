"""The screen on which a pair is judged. Nothing on it comes from a model."""

import io
from typing import Any

import polars as pl
from starlette.exceptions import HTTPException
from starlette.responses import Response

from rxlens.analyses.episodes.learning.dose_graph import HEIGHT, WIDTH, dose_graph
from rxlens.labels import NO, SKIP, YES
from rxlens.results.exports import write_csv
from rxlens.results.report import shown
from rxlens.web.review.sessions import Call
from rxlens.web.site import download

VERDICTS = {"yes": YES, "no": NO, "skip": SKIP}
# A longer history is cut to this many fills on each side of the pair.
MOST_FILLS_AROUND = 300


def next_pair(call: Call) -> Response:
    return call.render("review.html", **_screen(call, call.workshop.next_pair(call.reviewer)))


def one_pair(call: Call) -> Response:
    return call.render("review.html", **_screen(call, _checked(call, call.request.path_params["pair"])))


def decide(call: Call) -> Response:
    _check_seat(call)
    verdict, pair = call.form.get("verdict", ""), call.form.get("pair", "")
    if verdict not in VERDICTS or not (pair.isascii() and pair.isdigit() and len(pair) < 12):
        raise HTTPException(400, "A decision names a pair, and is yes, no or skip.")
    call.workshop.decide(call.reviewer, _checked(call, int(pair)), VERDICTS[verdict])
    return call.render(
        "screen.html", **_screen(call, call.workshop.next_pair(call.reviewer), f"Saved: {verdict}.")
    )


def undo(call: Call) -> Response:
    _check_seat(call)
    said = (
        "Your last decision is taken back."
        if call.workshop.undo(call.reviewer)
        else "There is nothing to undo."
    )
    return call.render("screen.html", **_screen(call, call.workshop.next_pair(call.reviewer), said))


def help_page(call: Call) -> Response:
    return call.render("help.html")


def labels_csv(call: Call) -> Response:
    write_csv(call.workshop.store.decisions().lazy(), file := io.BytesIO())
    return download(file.getvalue(), "labels.csv", "text/csv")


def _check_seat(call: Call) -> None:
    if call.form.get("seat") != call.seat:
        raise HTTPException(409, "This page is from an earlier sign-in. Reload it.")


def _checked(call: Call, pair: int) -> int:
    if pair >= len(call.workshop.sample.pairs):
        raise HTTPException(404, "There is no such pair.")
    return pair


def _screen(call: Call, number: int | None, said: str = "") -> dict[str, Any]:
    context = {
        "said": said,
        "seat": call.seat,
        "decided": call.workshop.decided_by(call.reviewer),
        "pair": None,
    }
    if number is None:
        return context
    pair = call.workshop.sample.pairs.row(number, named=True)
    fills = call.workshop.sample.history_of(pair)
    end = pl.col("fill_date") + pl.duration(days=pl.col("days_supply") - 1)
    listed = fills.with_columns(
        end_date=end,
        is_first=pl.col("claim_id") == pair["claim_1"],
        is_second=pl.col("claim_id") == pair["claim_2"],
        overlaps=(pl.col("fill_date") <= max(pair["end_date_1"], pair["end_date_2"]))
        & (end >= pair["start_date_1"]),
    )
    first, second = (listed[mark].arg_max() or 0 for mark in ("is_first", "is_second"))
    rows = listed[max(first - MOST_FILLS_AROUND, 0) : second + MOST_FILLS_AROUND].to_dicts()
    call.workshop.show(call.reviewer, number)
    return context | {
        "pair": pair,
        "claims": [listed.row(first, named=True), listed.row(second, named=True)],
        "history": rows,
        "fills": len(fills),
        "graph": dose_graph(pair, fills),
        "frame": (WIDTH, HEIGHT),
        "shown": shown,
    }
