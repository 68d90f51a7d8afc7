"""Simulating a health plan."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from rxlens.analyses.simulate.settings import PlanSettings
from rxlens.api.running import PathLike, documented
from rxlens.storage import OwnedFolder, writing
from rxlens.storage.formats import MANIFEST, SIMULATION_FORMAT
from rxlens.version import VERSION


@documented(PlanSettings)
def simulate(out: PathLike, *, config: PathLike | None = None, **settings: Any) -> dict[str, int]:
    """Write a simulated plan's tables to the folder `out`, and its truth to `out`/truth.

    Returns the rows of each file.
    """
    from rxlens.analyses.simulate.plan import write_plan
    from rxlens.analyses.simulate.price_files import write_price_files

    chosen = PlanSettings.gather(config, **settings)
    rows: dict[str, int] = {}

    def write(folder: Path) -> dict[str, Any]:
        rows.update((write_price_files if chosen.kind == "prices" else write_plan)(chosen, folder))
        return {
            "analysis": "simulate",
            "version": VERSION,
            "seed": chosen.seed,
            "settings": asdict(chosen),
            "rows": rows,
        }

    with writing(out):
        OwnedFolder(out, MANIFEST, SIMULATION_FORMAT).replace(write)
    return rows
