"""The result being served, and rankings of it under the settings in a page's address."""

import os
import threading
from dataclasses import asdict
from typing import Any

import polars as pl
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse

from rxlens.analyses.prescribers.reasons import with_reasons
from rxlens.analyses.prescribers.settings import PrescriberSettings
from rxlens.analyses.prescribers.stability import STABILITY, unmeasured
from rxlens.analyses.prescribers.view import View
from rxlens.api import open_result
from rxlens.results import result_folder
from rxlens.results.report import templates


class Ranking:
    """Every prescriber under one choice of settings. A `key` is a row number in the order of ids."""

    def __init__(self, view: View, settings: PrescriberSettings, stability: pl.DataFrame) -> None:
        self.view, self.settings = view, settings
        self.by_key = view.ranker.leads(settings).hstack(stability).with_row_index("key")

    def explained(self, rows: pl.DataFrame) -> pl.DataFrame:
        return with_reasons(rows, self.view.evidence.lazy(), self.view.ranker, self.settings)

    def one(self, key: int) -> dict[str, Any]:
        if key >= len(self.by_key):
            raise HTTPException(404, "There is no such prescriber.")
        return self.explained(self.by_key.slice(key, 1)).row(0, named=True)


class Site:
    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self._folder = folder
        self._manifest = result_folder(folder).path / "run.json"
        self._lock = threading.Lock()
        self._open()

    def _open(self) -> None:
        result = open_result(self._folder)
        self._written = self._manifest.stat().st_mtime_ns
        self._view = View(result.tables, result.record)
        stability = result.leads.sort("prescriber_id").select(STABILITY.names()).collect()
        self._as_run = self._latest = Ranking(self._view, self._view.settings, stability)

    @property
    def view(self) -> View:
        """A new run may replace the folder while it is served; old and new tables must not mix."""
        with self._lock:
            if not self._manifest.exists() or self._manifest.stat().st_mtime_ns != self._written:
                self._open()
            return self._view

    def ranking(self, changes: dict[str, Any]) -> Ranking:
        view = self.view
        settings = PrescriberSettings.gather(**asdict(view.settings) | changes)
        with self._lock:
            if settings == view.settings:
                return self._as_run
            if settings != self._latest.settings:
                # Stability was measured under the run's own settings, and holds for no others.
                self._latest = Ranking(view, settings, unmeasured(len(self._as_run.by_key)))
            return self._latest


def site_of(request: Request) -> Site:
    site: Site = request.app.state.site
    return site


def render(template: str, **context: Any) -> HTMLResponse:
    return HTMLResponse(templates(__package__).get_template(template).render(**context))
