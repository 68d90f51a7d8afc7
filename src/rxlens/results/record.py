"""What run.json says of any run. It holds no value from any cell."""

from dataclasses import asdict
from typing import Any

from rxlens.claims import Intake
from rxlens.settings import Settings
from rxlens.version import VERSION


def run_record(analysis: str, settings: Settings, intake: Intake) -> dict[str, Any]:
    return {
        "analysis": analysis,
        "version": VERSION,
        "seed": settings.seed,
        "settings": asdict(settings),
        **intake.record,
    }
