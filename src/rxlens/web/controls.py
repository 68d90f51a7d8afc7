"""The controls beside the leads, and the settings that a page's address gives.

An address names settings as the command line does: `top=2`, or `weight.price=3` for one entry.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from starlette.requests import Request

from rxlens.analyses.prescribers import frontiers
from rxlens.analyses.prescribers.names import criterion_title, measure_title
from rxlens.analyses.prescribers.scoring import criterion_weights
from rxlens.analyses.prescribers.time_weights import period_weights
from rxlens.web.lead_site import Ranking, rankings_of

SINGLE = ("rank_by", "top", "frontier_weight", "decay")
KEYED = ("weight", "time_weight", "index_weight")
MOST_PERIOD_SLIDERS = 12


@dataclass(frozen=True)
class Slider:
    name: str
    title: str
    value: float
    most: float
    step: float = 0.05


def ranking_of(request: Request) -> Ranking:
    query = request.query_params
    changes: dict[str, Any] = {name: query[name] for name in SINGLE if name in query}
    for name in KEYED:
        if entries := _entries(query, name):
            changes[name] = entries
    if "decay" in query:
        changes.setdefault("time_weight", {})
    if "x" in query and "y" in query:
        changes["axes"] = [query["x"], query["y"]]
    if tails := _entries(query, "tail"):
        for tail in ("above", "below"):
            changes[tail] = {m: query.get(f"side.{m}", "95") for m, chosen in tails.items() if chosen == tail}
    return rankings_of(request).ranking(changes)


def _entries(query: Mapping[str, str], name: str) -> dict[str, str]:
    prefix = f"{name}."
    return {key.removeprefix(prefix): value for key, value in query.items() if key.startswith(prefix)}


def controls(ranking: Ranking) -> dict[str, Any]:
    """What the template needs to show each control at its present value."""
    settings, ranker = ranking.settings, ranking.view.ranker
    in_time = period_weights(ranker.periods, settings)
    if len(ranker.periods) > MOST_PERIOD_SLIDERS:
        time = [Slider("decay", "Weight of each period against the next", settings.decay, 1, 0.01)]
    else:
        most = max(float(in_time.max()), 3)
        time = [Slider(f"time_weight.{p}", p, w, most) for p, w in zip(ranker.periods, in_time, strict=True)]
    in_index = frontiers.index_weights(settings)
    sides = {side.measure: side for side in frontiers.sides_of(settings)}
    return {
        "ranking": settings.ranking,
        "axes": settings.axes,
        "measures": {name: measure_title(name) for name in ranker.measure_names},
        "top": Slider("top", "Leads, % of those ranked", settings.top, max(settings.top, 25), 0.1),
        "frontier_weight": Slider("frontier_weight", "Weight of the second", settings.frontier_weight, 1),
        "weights": [
            Slider(f"weight.{name}", criterion_title(name), weight, max(weight, 3))
            for name, weight in criterion_weights(ranker.criteria, settings.weight).items()
        ],
        "index_weights": [
            Slider(
                f"index_weight.{name}", measure_title(name), in_index.get(name, 0), max(*in_index.values(), 3)
            )
            for name in ranker.measure_names
        ],
        "sides": [
            (
                name,
                "" if name not in sides else "above" if sides[name].upper_tail else "below",
                Slider(
                    f"side.{name}",
                    measure_title(name),
                    sides[name].percentile if name in sides else 95,
                    100,
                    1,
                ),
            )
            for name in ranker.measure_names
        ],
        "time": time if len(ranker.periods) > 1 else [],
    }
