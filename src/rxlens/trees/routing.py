"""Sending rows down a tree."""

from collections.abc import Container
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rxlens.kernels import Flags, Floats, Integers, kernel
from rxlens.trees.candidates import LEFT, RIGHT, UNPLACED
from rxlens.trees.matrix import Matrix
from rxlens.trees.nodes import Node


class _Flat(NamedTuple):
    """By node number. A left child's is its parent's plus one."""

    right: Integers  # 0 for a leaf.
    default: Integers
    first_split: Integers  # Bounds.
    feature: Integers  # By split, as are the next three.
    threshold: Floats
    lesser_side: Integers  # UNPLACED for categories.
    first_level: Integers
    level_sides: Integers


def leaves_of(tree: Node, matrix: Matrix) -> Integers:
    """The number of each row's leaf. A feature that the matrix lacks is missing on every row."""
    leaves = np.empty(len(matrix), np.int32)
    _route(_flat(tree, matrix), np.ascontiguousarray(matrix.values, float), leaves)
    return leaves


def shares_of(tree: Node, matrix: Matrix) -> Floats:
    """[row, class]: the shares of the classes in each row's leaf."""
    counts = np.array([node.counts for _, node in tree.walk()])
    return (counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)).take(leaves_of(tree, matrix), axis=0)


def rows_at(tree: Node, path: str, matrix: Matrix) -> Flags:
    return np.array([each.startswith(path) for each, _ in tree.walk()])[leaves_of(tree, matrix)]


def counts_by_node(tree: Node, matrix: Matrix, classes: Integers) -> Integers:
    """[node, class] of the rows that pass through it."""
    sizes = np.array(subtree_sizes(tree))
    cells = leaves_of(tree, matrix) * len(tree.counts) + classes
    at_leaves = np.bincount(cells, minlength=len(sizes) * len(tree.counts)).reshape(len(sizes), -1)
    before = np.concatenate([at_leaves[:1] * 0, at_leaves.cumsum(axis=0)])
    return before[np.arange(len(sizes)) + sizes] - before[:-1]


def recounted(tree: Node, matrix: Matrix, classes: Integers) -> Node:
    """The same splits, with the counts of these rows. A split that leaves a side empty goes."""
    counts = dict(
        zip((path for path, _ in tree.walk()), counts_by_node(tree, matrix, classes).tolist(), strict=True)
    )

    def node_at(path: str, node: Node) -> Node:
        children = tuple(
            node_at(path + side, child) for side, child in zip("LR", node.children, strict=False)
        )
        node = replace(node, counts=tuple(counts[path]), children=children)
        return node if all(child.size for child in children) else node.as_leaf()

    return node_at("", tree)


def features_needed(tree: Node, never_missing: Container[str]) -> set[str]:
    """Surrogates of a split that places every row are never asked."""
    needed = set()
    for _, node in tree.walk():
        for split in node.splits:
            needed.add(split.feature)
            if split.feature in never_missing and split.threshold is not None:
                break
    return needed


def subtree_sizes(tree: Node) -> list[int]:
    below = [size for child in tree.children for size in subtree_sizes(child)]
    return [len(below) + 1, *below]


def _flat(tree: Node, matrix: Matrix) -> _Flat:
    nodes, sizes = [node for _, node in tree.walk()], subtree_sizes(tree)
    places = {name: place for place, name in enumerate(matrix.names)}
    usable = [[split for split in node.splits if split.feature in places] for node in nodes]
    splits = [split for own in usable for split in own]
    level_sides = []
    for split in splits:
        sides = dict.fromkeys(split.left, LEFT) | dict.fromkeys(split.right, RIGHT)
        level_sides.append([sides.get(level, UNPLACED) for level in matrix.levels.get(split.feature, ())])
    return _Flat(
        right=np.array([n + 1 + sizes[n + 1] if node.children else 0 for n, node in enumerate(nodes)]),
        default=np.array([LEFT if node.default_left else RIGHT for node in nodes]),
        first_split=np.cumsum([0, *map(len, usable)]),
        feature=np.array([places[split.feature] for split in splits], int),
        threshold=np.array([split.threshold for split in splits], float),
        lesser_side=np.array(
            [UNPLACED if s.threshold is None else LEFT if s.less_goes_left else RIGHT for s in splits], int
        ),
        first_level=np.cumsum([0, *map(len, level_sides)]),
        level_sides=np.array([side for own in level_sides for side in own], int),
    )


@kernel
def _route(tree: _Flat, values: Floats, leaves: Integers) -> None:
    for row in range(len(leaves)):
        node = 0
        while tree.right[node]:
            side = UNPLACED
            for split in range(tree.first_split[node], tree.first_split[node + 1]):
                value = values[tree.feature[split], row]
                if np.isnan(value):
                    continue
                if tree.lesser_side[split] != UNPLACED:
                    side = (
                        tree.lesser_side[split] if value < tree.threshold[split] else -tree.lesser_side[split]
                    )
                elif 0 <= value < tree.first_level[split + 1] - tree.first_level[split]:
                    side = tree.level_sides[tree.first_level[split] + int(value)]
                if side != UNPLACED:
                    break
            node = (
                node + 1 if (tree.default[node] if side == UNPLACED else side) == LEFT else tree.right[node]
            )
        leaves[row] = node
