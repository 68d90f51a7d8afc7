"""Cost-complexity pruning, by cross-validation and the standard-error rule."""

import heapq
from collections.abc import Iterable
from dataclasses import replace
from typing import Literal

import numpy as np

from rxlens.kernels import Floats, Integers
from rxlens.trees.nodes import Node

# Misclassification, as in CART; or the squared error of the shares, which also values a split that
# changes how sure a node is but not its verdict.
Loss = Literal["error", "brier"]


def chosen_complexity(
    tree: Node, folds: Iterable[tuple[Node, Integers]], loss: Loss, standard_errors: float
) -> float:
    """The highest cost of a leaf whose held-out loss is within so many standard errors of the least.

    Each fold gives its tree, and [node, class] of its held-out rows. Costs are per training row.
    """
    breaks = np.unique([0, *_complexities(tree, loss)[0].clip(0)])
    candidates = np.append(np.sqrt(breaks[:-1] * breaks[1:]), np.inf)
    total, squares = np.zeros((2, len(candidates)))
    for grown, held_out in folds:
        own, of_parent = _complexities(grown, loss)
        is_leaf = (own <= candidates[:, None]) & ((candidates[:, None] < of_parent) | np.isnan(of_parent))
        losses = _losses(grown, loss)
        total += is_leaf @ (held_out * losses).sum(axis=1)
        squares += is_leaf @ (held_out * losses**2).sum(axis=1)
    best = total.argmin()
    error = np.sqrt(max(squares[best] - total[best] ** 2 / tree.size, 0))
    return float(candidates[total <= total[best] + standard_errors * error + 1e-9].max())


def pruned(tree: Node, complexity: float, loss: Loss) -> Node:
    own = dict(zip((path for path, _ in tree.walk()), _complexities(tree, loss)[0], strict=True))

    def cut(path: str, node: Node) -> Node:
        if own[path] <= complexity:
            return node.as_leaf()
        return replace(node, children=(cut(path + "L", node.children[0]), cut(path + "R", node.children[1])))

    return cut("", tree)


def _losses(tree: Node, loss: Loss) -> Floats:
    """[node, class]: the loss on one row of that class."""
    counts = np.array([node.counts for _, node in tree.walk()])
    if loss == "error":
        return 1 - np.eye(counts.shape[1])[counts.argmax(axis=1)]
    shares = counts / counts.sum(axis=1, keepdims=True)
    return 1 - 2 * shares + (shares**2).sum(axis=1, keepdims=True)


def _complexities(tree: Node, loss: Loss) -> tuple[Floats, Floats]:
    """The cost of a leaf from which each node is not worth splitting; and its parent's, NaN for the root."""
    walked = list(tree.walk())
    counts = np.array([node.counts for _, node in walked])
    risk = dict(
        zip((path for path, _ in walked), (counts * _losses(tree, loss)).sum(axis=1).tolist(), strict=True)
    )
    own = dict.fromkeys(risk, -1.0)

    def links(path: str, node: Node) -> list[tuple[float, float, int]]:
        """A heap of the subtree's groups of splits that go together: -cost, risk saved, leaves added."""
        if not node.children:
            return []
        below = links(path + "L", node.children[0]) + links(path + "R", node.children[1])
        heapq.heapify(below)
        saved, added = risk[path] - risk[path + "L"] - risk[path + "R"], 1
        while below and -below[0][0] > saved / added:
            _, more_saved, more_added = heapq.heappop(below)
            saved, added = saved + more_saved, added + more_added
        own[path] = round(saved / added, 9) / tree.size
        return [(-saved / added, saved, added), *below]

    links("", tree)
    for path in list(own)[1:]:
        own[path] = min(own[path], own[path[:-1]])
    return np.array(list(own.values())), np.array([own[path[:-1]] if path else np.nan for path in own])
