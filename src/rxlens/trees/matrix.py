"""Predictors as one array of floats."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from rxlens.kernels import Floats, Integers


@dataclass(frozen=True)
class Matrix:
    """A category is its place in its `levels`, a flag is 0 or 1, and NaN is missing."""

    names: Sequence[str]
    values: Floats  # [feature, row]
    levels: Mapping[str, Sequence[str]] = field(default_factory=dict)

    @classmethod
    def of(cls, predictors: Any) -> "Matrix":
        """From a Polars or pandas frame, in which text is a category, or from a [row, feature] array."""
        if isinstance(predictors, cls):
            return predictors
        frame = pl.DataFrame(predictors, orient="row" if isinstance(predictors, list | np.ndarray) else None)
        values, levels = np.empty((frame.width, frame.height)), {}
        for row, column in zip(values, frame, strict=True):
            if isinstance(column.dtype, pl.String | pl.Categorical | pl.Enum):
                levels[column.name] = column.cast(pl.String).drop_nulls().unique().sort().to_list()
                column = column.cast(pl.String).cast(pl.Enum(levels[column.name]))
            row[:] = column.to_physical().cast(pl.Float64).to_numpy()
        values[np.isinf(values)] = np.nan
        return cls(frame.columns, values, levels)

    def __len__(self) -> int:
        return self.values.shape[1]

    def rows(self, which: Integers) -> "Matrix":
        return replace(self, values=self.values.take(which, axis=1))

    def only(self, names: Sequence[str]) -> "Matrix":
        return replace(self, names=names, values=self.values[[self.names.index(name) for name in names]])
