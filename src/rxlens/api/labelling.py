"""Labels in and out of a store: as CSV, or from a reviewer."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from rxlens.analyses.episodes.learning.examples import labels_in
from rxlens.analyses.episodes.learning.settings import ReviewSettings
from rxlens.api.engines import engine_for
from rxlens.api.running import PathLike
from rxlens.claims.dataset.building import store_side_table
from rxlens.claims.roles import not_a_table_of
from rxlens.claims.schemas import LABELS, layouts
from rxlens.errors import InputError
from rxlens.labels import LabelStore
from rxlens.reading import Inputs, open_tables
from rxlens.results.exports import write_new
from rxlens.settings import Settings
from rxlens.storage import scratch_folder

if TYPE_CHECKING:
    from rxlens.analyses.episodes.learning.workshop import Workshop


def open_workshop(inputs: Inputs, store: Path, settings: ReviewSettings) -> "Workshop":
    """The pairs that `rxlens review` shows."""
    from rxlens.analyses.episodes.learning.workshop import Workshop

    with (
        scratch_folder(beside=store) as work,
        engine_for(inputs, settings, None, work) as (engine, named, chosen),
    ):
        return Workshop.open(named, store, chosen, engine, work)


def export_labels(store: PathLike, to: PathLike) -> int:
    """Write each reviewer's standing verdicts to a new CSV file, and return their number."""
    decisions = LabelStore(store).decisions()
    write_new(decisions.lazy(), to)
    return len(decisions)


def import_labels(store: PathLike, *inputs: Inputs, **settings: Any) -> int:
    """Add those labels of the tables that are new, and return their number. A bad row stops it all."""
    tables = open_tables(inputs, layouts(LABELS), Settings.gather(**settings))
    if others := [table for table in tables if table.layout.schema != LABELS]:
        raise not_a_table_of(LABELS, others[0])
    with scratch_folder(beside=store) as work:
        labels = labels_in([store_side_table(table, work / str(n)) for n, table in enumerate(tables)])
    for table in tables:
        for name, line, _, problem in table.rejected.head(1).iter_rows():
            raise InputError(f"{name}, line {line:,}: {problem}. No label was imported.")
    return LabelStore(store, create=True).take_in(labels)
