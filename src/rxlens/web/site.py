"""The result being served. In a whole run, each analysis's pages lie under a place of their own."""

import os
import threading
from collections.abc import Callable
from typing import Any, TypeVar

from starlette.exceptions import HTTPException
from starlette.requests import Request

from rxlens.api import open_result
from rxlens.errors import InputError
from rxlens.results import Result, result_folder
from rxlens.storage.formats import MANIFEST

Content = TypeVar("Content")

PLACES = {
    "prescribers": "leads",
    "screen": "screening",
    "episodes": "treatments",
    **{name: name for name in ("adherence", "outcomes", "rules", "rates")},
}
_ANALYSIS_AT = {f"/{place}": analysis for analysis, place in PLACES.items()}


class Site:
    """A result, and what its pages make of it."""

    def __init__(self, folder: str | os.PathLike[str], analysis: str) -> None:
        self._folder, self.analysis = folder, analysis
        self._manifest = result_folder(folder).path / MANIFEST
        self._lock = threading.RLock()
        self._written: int | None = None
        self._made: dict[tuple[str, Callable[..., Any]], Any] = {}

    @property
    def result(self) -> Result:
        """A new run may replace the folder while it is served; old and new tables must not mix."""
        with self._lock:
            if not self._manifest.exists() or self._manifest.stat().st_mtime_ns != self._written:
                result = open_result(self._folder)
                if result.record["analysis"] != self.analysis:
                    raise InputError("The folder now holds another analysis. Start `rxlens serve` again.")
                self._result, self._made, self._written = result, {}, self._manifest.stat().st_mtime_ns
            return self._result

    def made(self, analysis: str, make: Callable[[Result], Content]) -> Content:
        """What `make` makes of the analysis's result. It is kept as long as that result is."""
        with self._lock:
            result = self.result
            if not (own := result if analysis == self.analysis else result.analyses.get(analysis)):
                raise HTTPException(404, f"This run has no {analysis}.")
            if (analysis, make) not in self._made:
                self._made[analysis, make] = make(own)
            return self._made[analysis, make]


def analysis_of(request: Request) -> str:
    """Whose page is asked for."""
    return _ANALYSIS_AT.get(request.scope.get("root_path", ""), request.app.state.analysis)


def is_whole_run(request: Request) -> bool:
    return request.app.state.analysis == "run"


def base_of(request: Request, analysis: str) -> str:
    """What the addresses of an analysis's pages begin with."""
    return f"/{PLACES[analysis]}" if is_whole_run(request) and analysis in PLACES else ""


def content_of(request: Request, make: Callable[[Result], Content], analysis: str | None = None) -> Content:
    return request.app.state.site.made(analysis or analysis_of(request), make)
