"""A table to work through: filtered, searched, sorted and paged by its address, and exported as it stands."""

import io
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlencode

import polars as pl
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from rxlens.results.exports import write_csv
from rxlens.web.frame import download, page_asked, render
from rxlens.web.site import analysis_of

PAGE_ROWS = 50
LONGEST_SEARCH = 200
EVERY = {"All": pl.lit(True)}


@dataclass(frozen=True)
class Column:
    name: str
    title: str
    form: str | None = None  # Numbers have one.
    link: Callable[[Mapping[str, Any]], str] | None = None
    kind: str | None = None  # Of the thing that it names. A whole run links that to its own page instead.

    def text(self, row: Mapping[str, Any]) -> str:
        value = row[self.name]
        if isinstance(value, list):
            return "\n".join(value)
        if isinstance(value, bool):
            return "yes" if value else "no"
        return "–" if value is None else format(value, self.form or "")


@dataclass(frozen=True)
class Worklist:
    """`rows` have a unique `key`. No patient's id may be searched, since it would be in the address."""

    name: str
    note: str
    rows: pl.LazyFrame
    columns: Sequence[Column]
    views: Mapping[str, pl.Expr]  # The first is shown unless the address names another.
    order: str  # A column, with a minus before it for the greatest first.
    searched: Sequence[str]
    # Columns that the address may fix, and the values to offer. With none, only links lead there.
    filters: Mapping[str, Sequence[str]] = field(default_factory=dict)

    def page(self, request: Request) -> Response:
        asked, chosen = self._asked(request), self._chosen(request)
        count = chosen.select(pl.len()).collect().item()
        page, pages = page_asked(request, count, PAGE_ROWS)
        # Sorting the keys alone spares moving every row's text.
        keys = (
            self._sorted(chosen, asked["order"])
            .slice((page - 1) * PAGE_ROWS, PAGE_ROWS)
            .select("key")
            .collect()
        )
        rows = self._sorted(self.rows.filter(pl.col("key").is_in(keys["key"].implode())), asked["order"])

        def address(**changes: object) -> str:
            return "?" + urlencode({name: value for name, value in (asked | changes).items() if value})

        context = {"count": count, "page": page, "pages": pages, "asked": asked, "address_with": address}
        return render(request, "worklist.html", worklist=self, rows=rows.collect().to_dicts(), **context)

    def export(self, request: Request) -> Response:
        write_csv(
            self._sorted(self._chosen(request), self._asked(request)["order"]).drop("key"),
            file := io.BytesIO(),
        )
        return download(file.getvalue(), f"{self.name}.csv", "text/csv")

    def _asked(self, request: Request) -> dict[str, str]:
        query = request.query_params
        view, order = query.get("view", ""), query.get("order", "")
        return {
            "view": view if view in self.views else next(iter(self.views)),
            "order": order
            if any(column.name == order.removeprefix("-") for column in self.columns)
            else self.order,
            "search": query.get("search", "").strip()[:LONGEST_SEARCH],
            **{name: query.get(name, "") for name in self.filters},
        }

    def _chosen(self, request: Request) -> pl.LazyFrame:
        asked = self._asked(request)
        rows = self.rows.filter(
            self.views[asked["view"]], **{name: asked[name] for name in self.filters if asked[name]}
        )
        if not asked["search"]:
            return rows
        pattern, kinds = f"(?i){pl.escape_regex(asked['search'])}", rows.collect_schema()
        texts = (pl.col(n).list.join("\n") if kinds[n] == pl.List else pl.col(n) for n in self.searched)
        return rows.filter(pl.any_horizontal(text.str.contains(pattern) for text in texts))

    def _sorted(self, rows: pl.LazyFrame, order: str) -> pl.LazyFrame:
        by = pl.col(name := order.removeprefix("-"))
        by = by.list.len() if rows.collect_schema()[name] == pl.List else by
        return rows.sort(by, "key", descending=[order != name, False], nulls_last=True)


def filled(rows: pl.LazyFrame, columns: Iterable[Column]) -> list[Column]:
    """Those that the table has, and that hold anything."""
    columns = [column for column in columns if column.name in rows.collect_schema()]
    counts = rows.select(pl.col(column.name).count() for column in columns).collect()
    return [column for column in columns if counts[column.name].item()] or columns


def page(request: Request) -> Response:
    return _asked_for(request).page(request)


def export(request: Request) -> Response:
    return _asked_for(request).export(request)


def _asked_for(request: Request) -> Worklist:
    """Among the site's `worklists`, of which the first is its front page."""
    worklists = request.app.state.worklists[analysis_of(request)](request)
    if not (found := worklists.get(request.path_params.get("name", next(iter(worklists), "")))):
        raise HTTPException(404, "There is no such page.")
    return found
