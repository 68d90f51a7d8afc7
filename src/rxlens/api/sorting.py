"""Telling price files from pharmacy tables, in whatever the user named for a whole run."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from rxlens import progress
from rxlens.analyses.rates.files import recognising
from rxlens.analyses.rates.files.layouts import LAYOUTS as PRICE_LAYOUTS
from rxlens.claims.dataset import is_dataset
from rxlens.claims.dataset.opening import refuse_results
from rxlens.claims.schemas import CLAIMS, layouts
from rxlens.reading import Inputs
from rxlens.reading.layouts import IGNORED, Header, Layout, key
from rxlens.reading.opening import open_cells
from rxlens.reading.sources import File, flattened
from rxlens.settings import Settings


@dataclass
class Pile:
    """The inputs of one kind."""

    layouts: tuple[Layout, ...]
    inputs: list[Any] = field(default_factory=list)
    headers: dict[str, Header] = field(default_factory=dict)  # By the table's name.

    def columns(self, given: Mapping[str, Sequence[str]]) -> dict[str, tuple[str, ...]]:
        """Those of the user's --column that are meant for these."""
        known = {column for layout in self.layouts for column in layout.schema.columns}
        present = {IGNORED, *(key(name) for header in self.headers.values() for name in header.names)}
        own = {
            column: tuple(name for name in names if key(name) in present) for column, names in given.items()
        }
        return {column: names for column, names in own.items() if names and column in known}


def sort_inputs(inputs: Inputs, settings: Settings) -> tuple[Pile, Pile]:
    """Pharmacy tables, and price files. A file that is neither is refused, before any work."""
    named = flattened(inputs)
    refuse_results(named)
    pharmacy, prices = (
        Pile(layouts(CLAIMS), [item for item in named if is_dataset(item)]),
        Pile(PRICE_LAYOUTS),
    )
    others = [item for item in named if not is_dataset(item)]
    tables: list[Any] = []
    for source in recognising.find_files(others) if others or not pharmacy.inputs else ():
        try:
            (prices.inputs if isinstance(source, File) and recognising.as_json(source) else tables).append(
                source
            )
        except recognising.OtherJsonError:
            progress.note(f"Passed over {source.name}: it is no price file.")
    for cells, source in open_cells(tables, [*pharmacy.layouts, *prices.layouts], settings):
        pile = prices if _is_among(cells.header.layout, prices.layouts) else pharmacy
        pile.headers[cells.name] = cells.header
        if not any(source is other for other in pile.inputs[-1:]):  # A workbook has a table on each sheet.
            pile.inputs.append(source)
    return pharmacy, prices


def _is_among(layout: Layout, others: Iterable[Layout]) -> bool:
    return any(layout.schema == other.schema for other in others)
