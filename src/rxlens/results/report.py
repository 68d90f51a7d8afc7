"""The report: one offline, printable page made of sections."""

import base64
import hashlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING, Any

from rxlens.results.figures import Figure

if TYPE_CHECKING:
    import jinja2


@dataclass(frozen=True)
class Listing:
    """A table for the eye, already formatted."""

    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    numeric: Collection[str] = ()


@dataclass(frozen=True)
class Section:
    title: str
    paragraphs: Sequence[str] = ()
    steps: Sequence[tuple[str, str]] = ()  # A flow chart, left to right.
    listing: Listing | None = None
    figures: Sequence[Figure] = ()


@dataclass(frozen=True)
class Report:
    title: str
    summary: Sequence[str]
    sections: Sequence[Section]
    footer: str

    def html(self) -> str:
        scripts = [asset("plotly.js"), asset("figures.js")]
        # The page may run these two scripts and fetch nothing.
        digests = (hashlib.sha256(script.encode()).digest() for script in scripts)
        allowed = " ".join(f"'sha256-{base64.b64encode(digest).decode()}'" for digest in digests)
        return (
            templates()
            .get_template("report.html")
            .render(report=self, style=asset("style.css"), scripts=scripts, allowed=allowed)
        )


@cache
def asset(name: str) -> str:
    if name == "plotly.js":
        return (files("plotly") / "package_data/plotly.min.js").read_text(encoding="utf-8")
    return (files(__package__) / "static" / name).read_text(encoding="utf-8")


@cache
def templates(*packages: str) -> "jinja2.Environment":
    """Our templates, and those of `packages`. Everything put into them is escaped."""
    import jinja2

    loaders = [jinja2.PackageLoader(package) for package in (*packages, __package__)]
    return jinja2.Environment(
        loader=jinja2.ChoiceLoader(loaders),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def footer(record: Mapping[str, Any]) -> str:
    hashes = ", ".join(f"{i['name']} {i['sha256'][:8]}" for i in record["inputs"] if i["sha256"])
    return f"rxlens {record['version']}, seed {record['seed']}. {hashes}"


def shown(value: float | None, form: str = ",.0f", prefix: str = "") -> str:
    """A number for a listing. An unknown one is a dash, never a zero."""
    return "–" if value is None or value != value else f"{prefix}{value:{form}}"
