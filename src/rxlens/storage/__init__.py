"""Writing to disk safely: folders that appear whole, and formats that carry a version."""

from rxlens.storage.faults import writing
from rxlens.storage.folders import OwnedFolder
from rxlens.storage.formats import Format
from rxlens.storage.hashes import hashing
from rxlens.storage.scratch import scratch_folder

__all__ = ["Format", "OwnedFolder", "hashing", "scratch_folder", "writing"]
