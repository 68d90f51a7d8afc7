"""A tree, which is its root. A node's *path* spells the way to it, such as "LRL"."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any


@dataclass(frozen=True)
class Split:
    """At a threshold, or by categories. It cannot place a missing value or an unlisted category."""

    feature: str
    score: float  # A primary split's gain in Gini purity, in rows; a surrogate's agreement with it.
    threshold: float | None = None
    less_goes_left: bool = True
    left: tuple[str, ...] = ()
    right: tuple[str, ...] = ()


@dataclass(frozen=True)
class Node:
    counts: tuple[int, ...]  # By class.
    splits: tuple[Split, ...] = ()  # The primary split, and then its surrogates.
    default_left: bool = True  # For a row that no split can place.
    children: tuple["Node", ...] = ()

    @property
    def size(self) -> int:
        return sum(self.counts)

    def walk(self, path: str = "") -> Iterator[tuple[str, "Node"]]:
        """Each node before its children, the left first. A node's *number* is its place in this order."""
        yield path, self
        for side, child in zip("LR", self.children, strict=False):
            yield from child.walk(path + side)

    def leaves(self) -> list[tuple[str, "Node"]]:
        return [(path, node) for path, node in self.walk() if not node.children]

    def at(self, path: str) -> "Node":
        return self.children["LR".index(path[0])].at(path[1:]) if path else self

    def with_node(self, path: str, node: "Node") -> "Node":
        if not path:
            return node
        sides = zip("LR", self.children, strict=True)
        return replace(
            self, children=tuple(c.with_node(path[1:], node) if s == path[0] else c for s, c in sides)
        )

    def as_leaf(self) -> "Node":
        return Node(self.counts)

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Node":
        """The reverse of `dataclasses.asdict`."""
        splits = (
            Split(**s | {"left": tuple(s["left"]), "right": tuple(s["right"])}) for s in stored["splits"]
        )
        children = tuple(map(cls.from_dict, stored["children"]))
        return cls(tuple(stored["counts"]), tuple(splits), stored["default_left"], children)
