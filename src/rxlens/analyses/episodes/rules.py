"""Rules that say how likely the two fills of a pair were meant to be taken together."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from rxlens.analyses.episodes.features import Features
from rxlens.errors import InputError
from rxlens.kernels import Floats

COMBINES_FROM = 0.5


class Rule(Protocol):
    @property
    def features(self) -> Sequence[str]:
        """Those that it looks at."""

    def p_combine(self, features: Features) -> Floats: ...


@dataclass(frozen=True)
class FixedDays:
    days: int
    features = ("days_apart",)

    def p_combine(self, features: Features) -> Floats:
        return (features["days_apart"].values <= self.days).astype(np.float32)


def rule_named(name: str) -> Rule:
    if name.lower() == "never":
        return FixedDays(-1)
    if match := re.fullmatch(r"fixed:([0-9]{1,4})", name.lower()):
        return FixedDays(int(match[1]))
    raise InputError("--rule takes fixed:N, such as fixed:7, or never.")
