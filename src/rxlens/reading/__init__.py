"""The one reader: files as people save them in, typed rows and rejected rows out.

`sources` finds the files. `delimited` and `binary` turn each into cells under the header that
`layouts` recognises. `tables` drops what is not data and converts the rest with `values`.
"""

from rxlens.reading.layouts import Kind, Layout, Schema
from rxlens.reading.sources import Inputs
from rxlens.reading.tables import REJECTED, Table, open_tables

__all__ = ["REJECTED", "Inputs", "Kind", "Layout", "Schema", "Table", "open_tables"]
