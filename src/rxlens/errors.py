"""The one exception that users are meant to see, and what is said of any other."""

import traceback


class InputError(ValueError):
    """A fault in the input or the call.

    The message gives the place, the problem and the fix. It never quotes a cell, which could
    identify a patient. Its first line counts no patients, so a report may repeat that.
    """


def without_cells(fault: BaseException) -> str:
    """An unforeseen fault's place and kind. A library's message may quote a cell, so none is given."""
    frames = "".join(traceback.format_tb(fault.__traceback__))
    return (
        f"{frames}{type(fault).__name__}: this is a fault in rxlens. The lines above hold none of your data. "
        "The same call from Python shows the message, which may."
    )
