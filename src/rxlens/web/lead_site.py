"""Rankings of the prescribers being served, under the settings in a page's address."""

import threading
from dataclasses import asdict
from typing import Any

import polars as pl
from starlette.exceptions import HTTPException
from starlette.requests import Request

from rxlens.analyses.prescribers.reasons import with_reasons
from rxlens.analyses.prescribers.settings import PrescriberSettings
from rxlens.analyses.prescribers.stability import STABILITY, unmeasured
from rxlens.analyses.prescribers.view import View
from rxlens.results import Result
from rxlens.web.site import content_of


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


class Rankings:
    def __init__(self, result: Result) -> None:
        self.view = View(result.tables, result.record)
        self._lock = threading.Lock()
        stability = result.leads.sort("prescriber_id").select(STABILITY.names()).collect()
        self._as_run = self._latest = Ranking(self.view, self.view.settings, stability)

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


def rankings_of(request: Request) -> Rankings:
    return content_of(request, Rankings)
