"""The one exception that users are meant to see."""


class InputError(ValueError):
    """A fault in the input or the call.

    The message gives the place, the problem and the fix. It never quotes a cell, which could
    identify a patient.
    """
