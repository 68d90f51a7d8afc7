"""Telling a full or failing disk from other faults, whichever library met it."""

import errno
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

from rxlens.errors import InputError

_OF_WRITING = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS)


@contextmanager
def writing(out: str | os.PathLike[str] | None) -> Iterator[None]:
    """Around all the work for `out`, since the scratch folder shares its disk."""
    try:
        yield
    except Exception as fault:
        # An inner block named a place in the scratch folder, so its fault is worded again.
        if not (cause := _cause(fault)):
            raise
        if out is None:
            raise InputError(
                f"Cannot write temporary files ({cause}). Set TMPDIR to another folder."
            ) from None
        raise InputError(f"Cannot write {out} ({cause}). Nothing was changed.") from None


def _cause(fault: Exception) -> str | None:
    """Polars and NumPy pass the system's error on only as words."""
    if isinstance(fault, OSError) and re.search(r"\d+ requested and \d+ written", str(fault)):
        return os.strerror(errno.ENOSPC)
    return next((cause for cause in map(os.strerror, _OF_WRITING) if cause in str(fault)), None)
