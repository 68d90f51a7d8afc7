"""The report: one offline, printable page made of sections."""

import base64
import hashlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING, Any, Self

from rxlens.results.disclosure import TOO_FEW
from rxlens.results.figures import Figure

if TYPE_CHECKING:
    import jinja2

MOST_FILES_IN_A_FOOTER = 12


class Mention(str):
    """A cell's text that names something with a page of its own. Where that page exists, it is a link."""

    kind: str
    key: Any

    def __new__(cls, text: str, kind: str, key: Any = None) -> Self:
        mention = super().__new__(cls, text)
        mention.kind, mention.key = kind, text if key is None else key
        return mention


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
    name: str = ""  # For links to it.


@dataclass(frozen=True)
class Report:
    title: str
    summary: Sequence[str]
    sections: Sequence[Section]
    footer: str
    # For a whole run's first page: the gist in a sentence or two, and a few figures by their titles.
    headline: str = TOO_FEW
    facts: Mapping[str, str] = field(default_factory=dict)
    chapters: Mapping[str, "Report"] = field(default_factory=dict)
    caution: str = ""  # Of one that is not fit to pass around.

    def html(self) -> str:
        scripts = [asset("plotly.js"), asset("figures.js")]
        # The page may run these two scripts and fetch nothing.
        digests = (hashlib.sha256(script.encode()).digest() for script in scripts)
        allowed = " ".join(f"'sha256-{base64.b64encode(digest).decode()}'" for digest in digests)
        return (
            templates()
            .get_template("report.html")
            .render(report=self, link=self._link, style=asset("style.css"), scripts=scripts, allowed=allowed)
        )

    def _link(self, kind: str, key: Any) -> str | None:
        return f"#{key}" if kind == "analysis" and key in self.chapters else None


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
    hashes = [f"{i['name']} {i['sha256'][:8]}" for i in record["inputs"] if i["sha256"]]
    more = f", and {len(hashes) - MOST_FILES_IN_A_FOOTER:,} more" * (len(hashes) > MOST_FILES_IN_A_FOOTER)
    listed = ", ".join(hashes[:MOST_FILES_IN_A_FOOTER])
    return f"rxlens {record['version']}, seed {record['seed']}. {listed}{more}"


def rough(amount: float, prefix: str = "") -> str:
    """To three figures, so that no subtraction gives one patient's share away."""
    rounded = float(f"{amount:.3g}")
    for size, suffix in ((1e9, "B"), (1e6, "M")):
        if abs(rounded) >= size:
            return f"{prefix}{rounded / size:g}{suffix}"
    return shown(rounded, prefix=prefix)


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def shown(value: float | None, form: str = ",.0f", prefix: str = "") -> str:
    """A number for a listing. An unknown one is a dash, never a zero."""
    return "–" if value is None or value != value else f"{prefix}{value:{form}}"
