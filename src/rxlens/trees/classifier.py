"""The face of the package, in scikit-learn's manner."""

from dataclasses import asdict, dataclass, field, fields
from typing import Any, Literal, Self

import numpy as np

from rxlens.kernels import Floats, Integers
from rxlens.trees.growing import Grower, Growth
from rxlens.trees.matrix import Matrix
from rxlens.trees.nodes import Node
from rxlens.trees.pruning import Loss, chosen_complexity, pruned
from rxlens.trees.routing import counts_by_node, leaves_of, shares_of


@dataclass
class TreeClassifier:
    """Predictors are a frame, in which text is a category, or an array. Missing values are welcome.

    The defaults are the settings of Jones (2001). `folds=0` keeps the tree as grown.
    """

    algorithm: Literal["cart", "quest"] = "cart"
    max_depth: int = 10
    min_parent: int = 100
    min_child: int = 50
    surrogates: int = 5
    folds: int = 10
    loss: Loss = "error"
    standard_errors: float = 1
    seed: int = 0
    tree_: Node = field(init=False, repr=False, compare=False)
    classes_: Any = field(init=False, repr=False, compare=False)

    @property
    def growth(self) -> Growth:
        return Growth(**{name: getattr(self, name) for name in asdict(Growth())})

    def fit(self, predictors: Any, labels: Any, groups: Any = None) -> Self:
        """Rows of one of `groups` stay in one fold."""
        matrix = Matrix.of(predictors)
        self.classes_, classes = np.unique(np.asarray(labels), return_inverse=True)
        if len(classes) != len(matrix) or not matrix.values.size:
            raise ValueError("fit needs a predictor, a row, and one label for each row.")
        grower = Grower(matrix, classes, len(self.classes_), self.growth)
        self.tree_ = grower.grow(np.ones(len(classes), bool))
        fold = folds_of(
            np.arange(len(classes)) if groups is None else np.asarray(groups), max(self.folds, 1), self.seed
        )
        if self.tree_.children and fold.any():

            def tested(number: int) -> tuple[Node, Integers]:
                grown, held_out = grower.grow(fold != number), np.flatnonzero(fold == number)
                return grown, counts_by_node(grown, matrix.rows(held_out), classes[held_out])

            complexity = chosen_complexity(
                self.tree_, map(tested, np.unique(fold)), self.loss, self.standard_errors
            )
            self.tree_ = pruned(self.tree_, complexity, self.loss)
        return self

    def predict_proba(self, predictors: Any) -> Floats:
        return shares_of(self.tree_, Matrix.of(predictors))

    def predict(self, predictors: Any) -> Any:
        return self.classes_[self.predict_proba(predictors).argmax(axis=1)]

    def apply(self, predictors: Any) -> Integers:
        """Each row's leaf, by its place in `tree_.walk()`."""
        return leaves_of(self.tree_, Matrix.of(predictors))

    def score(self, predictors: Any, labels: Any) -> float:
        return float((self.predict(predictors) == np.asarray(labels)).mean())

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {entry.name: getattr(self, entry.name) for entry in fields(self) if entry.init}

    def set_params(self, **params: Any) -> Self:
        if unknown := params.keys() - self.get_params().keys():
            raise ValueError(f"There is no parameter {min(unknown)}.")
        vars(self).update(params)
        return self


def folds_of(groups: Any, folds: int, seed: int) -> Integers:
    """Each row's fold. Groups are dealt out in an order that depends only on the seed and their names."""
    names, group = np.unique(groups, return_inverse=True)
    return (np.random.default_rng(seed).permutation(len(names)) % folds)[group]
