"""A model: one tree for pairs of different drugs, and one for pairs of the same drug."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np

from rxlens.analyses.episodes.features import FEATURES, FLAGS, NEVER_MISSING, Features, check_derived
from rxlens.errors import InputError
from rxlens.kernels import Floats
from rxlens.storage import Format
from rxlens.trees import Matrix, Node
from rxlens.trees.routing import features_needed, shares_of
from rxlens.trees.sql import as_sql

MODEL_FORMAT = Format("rxlens pair model", 1)
MODEL_FILE, SQL_FILE = "model.json", "model.sql"
KINDS = ("different drugs", "same drug")  # In the order of `same_drug`.


@dataclass(frozen=True)
class PairModel:
    trees: Mapping[str, Node]  # By kind. Their classes are "do not combine" and "combine".
    derived: Mapping[str, str]  # The user's own features, as SQL.
    known_combination: Sequence[str]  # As in training, or the feature would mean something else.
    description: str

    @property
    def features(self) -> Sequence[str]:
        asked = set().union(*map(self._asked, KINDS))
        return ["same_drug", *sorted(asked)]

    def _asked(self, kind: str) -> list[str]:
        return sorted(features_needed(self.trees[kind], NEVER_MISSING))

    def p_combine(self, features: Features, drugs: Sequence[str]) -> Floats:
        """`drugs` are the names of the drugs' codes."""
        is_same = features["same_drug"].values
        p_combine = np.empty(len(is_same))
        for same, kind in enumerate(KINDS):
            rows, names = np.flatnonzero(is_same == same), self._asked(kind)
            values = np.empty((len(names), len(rows)))
            for line, name in zip(values, names, strict=True):
                line[:] = features[name].floats(rows)
            matrix = Matrix(names, values, {name: drugs for name in names if features[name].kind == "drug"})
            p_combine[rows] = shares_of(self.trees[kind], matrix)[:, 1]
        return p_combine

    def sql(self) -> str:
        different, same = (as_sql(self.trees[kind], 1, FLAGS, "  ") for kind in KINDS)
        return (
            "-- Run it on the table of pairs that `rxlens episodes --model DIR --all-features` writes.\n"
            f'SELECT "patient_id", "drug_class", "claim_1", "claim_2",\nCASE CAST("same_drug" AS INTEGER)\n'
            f'  WHEN 0 THEN {different}\n  ELSE {same}\nEND AS "p_combine"\nFROM "pairs";\n'
        )

    def dumps(self) -> str:
        return MODEL_FORMAT.dumps(asdict(self), indent=None)

    @classmethod
    def loads(cls, text: bytes, path: Path) -> "PairModel":
        stored: dict[str, Any] = MODEL_FORMAT.loads(text, path)
        try:
            model = cls(
                {k: Node.from_dict(stored["trees"][k]) for k in KINDS},
                stored["derived"],
                tuple(stored["known_combination"]),
                stored["description"],
            )
            check_derived(model.derived)
            unknown = {name for kind in KINDS for name in model._asked(kind)} - {*FEATURES, *model.derived}
        except (KeyError, TypeError):
            raise MODEL_FORMAT.damaged(path) from None
        if unknown:
            raise MODEL_FORMAT.damaged(path)
        return model


def open_model(path: str | os.PathLike[str]) -> PairModel:
    """From the folder that `rxlens train` wrote, or from its model file."""
    file = Path(path).expanduser()
    file = file / MODEL_FILE if file.is_dir() else file
    if not file.is_file():
        raise InputError(f"--model {path} holds no {MODEL_FILE}. Name the folder that `rxlens train` wrote.")
    return PairModel.loads(file.read_bytes(), file)


@cache
def shipped_model() -> PairModel:
    return PairModel.loads((files(__package__) / "shipped.json").read_bytes(), Path("shipped.json"))
