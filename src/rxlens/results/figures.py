"""Figures in one style, as plain plotly.js specifications. Every number in them is computed here."""

import html
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rxlens.kernels import Floats

Trace = dict[str, Any]

INK, MUTED, GRID = "#1d2733", "#9aa7b4", "#e6eaee"
ACCENT, ALERT = "#1f6f9f", "#c8491d"
# After Okabe and Ito, so that colour-blind readers can tell them apart.
PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#5d3a9b", "#444444")
LONGEST_LABEL = 34


@dataclass(frozen=True)
class Figure:
    name: str
    title: str
    traces: list[Trace]
    x: str = ""
    y: str = ""
    layout: dict[str, Any] = field(default_factory=dict)
    height: int = 330
    is_wide: bool = False  # It takes a row of its own.

    @property
    def specification(self) -> dict[str, Any]:
        axis = {"gridcolor": GRID, "zeroline": False, "automargin": True, "linecolor": MUTED}
        layout = {
            "height": self.height,
            "margin": {"l": 10, "r": 10, "t": 10, "b": 10},
            "font": {"family": "system-ui, sans-serif", "size": 12, "color": INK},
            "colorway": PALETTE,
            "hovermode": "closest",
            "plot_bgcolor": "white",
            "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom"},
            **self.layout,
        }
        for name, title in (("xaxis", self.x), ("yaxis", self.y)):
            titled = {"title": {"text": html.escape(title, quote=False), "standoff": 8}}
            layout[name] = axis | titled | self.layout.get(name, {})
        return {"data": self.traces, "layout": layout}

    def to_plotly(self) -> Any:
        """A `plotly.graph_objects.Figure`, to show in a notebook or to restyle."""
        from plotly import graph_objects

        return graph_objects.Figure(self.specification)


def label(text: str, longest: int = LONGEST_LABEL) -> str:
    """Users' text as plotly shows it, which would otherwise obey tags and links in it."""
    return html.escape(text if len(text) <= longest else text[: longest - 1] + "…", quote=False)


def translucent(colour: str, opacity: float) -> str:
    return f"rgba({', '.join(map(str, bytes.fromhex(colour[1:])))}, {opacity})"


def numbers(values: Iterable[float | None] | Floats) -> list[float | None]:
    """Short enough for a page, with gaps where a value is unknown."""
    known = np.asarray(values if isinstance(values, np.ndarray) else list(values), float)
    return [None if value != value else value for value in known.round(5).tolist()]


def line(x: Sequence[Any], y: Iterable[float | None], name: str, **style: Any) -> Trace:
    shown = {"type": "scatter", "mode": "lines+markers", "name": label(name)}
    return shown | {"x": list(x), "y": numbers(y)} | style


def bars(names: Sequence[str], values: Iterable[float | None], **style: Any) -> Trace:
    """Horizontal, first on top. Use with `named_rows`."""
    shown = {"type": "bar", "orientation": "h", "marker": {"color": ACCENT}, "hoverinfo": "x"}
    return shown | {"x": numbers(values), "y": list(range(len(names)))} | style


def named_rows(names: Sequence[str], longest: int = LONGEST_LABEL) -> dict[str, Any]:
    """Rows by position, since shortened names may be equal."""
    ticks = {"tickvals": list(range(len(names))), "ticktext": [label(n, longest) for n in names]}
    return {"range": [len(names) - 0.5, -0.5], "showgrid": False, **ticks}


def histogram(values: Floats, bins: int = 30) -> Trace:
    counts, edges = np.histogram(values[~np.isnan(values)], bins)
    centres = numbers((edges[1:] + edges[:-1]) / 2)
    return {"type": "bar", "x": centres, "y": counts.tolist(), "marker": {"color": ACCENT}}


def boxes(places: Sequence[Any], samples: Sequence[Floats], *, across: bool = False) -> Trace:
    """Quartiles and means, with whiskers at the 5th and 95th percentiles."""
    marks = np.array([np.percentile(sample, [5, 25, 50, 75, 95]) for sample in samples]).reshape(-1, 5)
    names = ("lowerfence", "q1", "median", "q3", "upperfence")
    return {
        "type": "box",
        "y" if across else "x": list(places),
        "orientation": "h" if across else "v",
        "mean": numbers(float(sample.mean()) for sample in samples),
        "line": {"color": ACCENT, "width": 1.3},
        "showlegend": False,
        **{name: numbers(column) for name, column in zip(names, marks.T, strict=True)},
    }
