"""The screen on which a pair is judged. Nothing on it comes from a model."""

import io
from typing import Any

import polars as pl
from starlette.exceptions import HTTPException
from starlette.responses import Response

from rxlens.analyses.episodes.learning.dose_graph import HEIGHT, WIDTH, dose_graph
from rxlens.results.exports import write_csv
from rxlens.results.report import shown
from rxlens.web.frame import download
from rxlens.web.review.sessions import Call

# A longer history is cut to this many fills on each side of the pair.
MOST_FILLS_AROUND = 300


def next_pair(call: Call) -> Response:
    return _page(call, call.workshop.next_pair(call.reviewer))


def one_pair(call: Call) -> Response:
    if (pair := call.request.path_params["pair"]) >= len(call.workshop.sample.pairs):
        raise HTTPException(404, "There is no such pair.")
    return _page(call, pair)


def decide(call: Call) -> Response:
    pair, verdict, said = call.decision(len(call.workshop.sample.pairs))
    call.workshop.decide(call.reviewer, pair, verdict)
    return call.render("screen.html", **_screen(call, call.workshop.next_pair(call.reviewer), said))


def undo(call: Call) -> Response:
    said = call.undoing(call.workshop.undo)
    return call.render("screen.html", **_screen(call, call.workshop.next_pair(call.reviewer), said))


def help_page(call: Call) -> Response:
    return call.render("help.html")


def labels_csv(call: Call) -> Response:
    write_csv(call.workshop.store.decisions().lazy(), file := io.BytesIO())
    return download(file.getvalue(), "labels.csv", "text/csv")


def _page(call: Call, pair: int | None) -> Response:
    return call.render("review.html", screen="review/screen.html", **_screen(call, pair))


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
