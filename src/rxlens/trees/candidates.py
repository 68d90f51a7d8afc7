"""What the kernels that search a node take and give."""

from typing import NamedTuple

from rxlens.kernels import Floats, Integers

LEFT, UNPLACED, RIGHT = -1, 0, 1


class Rows(NamedTuple):
    """A node's rows are one range of every line of `order`, sorted by that feature with the missing last."""

    values: Floats  # [feature, row]
    levels: Integers  # By feature; 0 for a number.
    classes: Integers  # By row.
    order: Integers  # [feature, place]


class Candidates(NamedTuple):
    """Each feature's best split. A score of 0 means that it has none."""

    score: Floats
    threshold: Floats
    sides: Integers  # [feature, level]; for a number, the first is the side of lesser values.
