"""Writing to disk safely: folders that appear whole, and formats that carry a version."""

from rxlens.storage.folders import OwnedFolder, sha256
from rxlens.storage.formats import Format
from rxlens.storage.scratch import scratch_folder

__all__ = ["Format", "OwnedFolder", "scratch_folder", "sha256"]
