"""The one reader: files as people save them in, typed rows and rejected rows out.

`sources` finds the files. `delimited` and `binary` turn each into cells under the header that
`layouts` recognises. `tables` drops what is not data and converts the rest (`converting`).
"""

from rxlens.reading.layouts import Layout
from rxlens.reading.opening import open_clean, open_tables
from rxlens.reading.schemas import Kind, Rule, Schema
from rxlens.reading.sources import Inputs
from rxlens.reading.tables import Table

__all__ = ["Inputs", "Kind", "Layout", "Rule", "Schema", "Table", "open_clean", "open_tables"]
