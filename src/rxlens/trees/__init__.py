"""Classification trees with surrogate splits: CART and QUEST, pruned by cross-validation.

>>> tree = TreeClassifier().fit(frame, labels)
>>> tree.predict_proba(frame)

`growing` splits nodes, chosen by `cart` or `quest` and backed by `surrogates`. `pruning` cuts the tree back,
and `routing` and `sql` send rows down it.
"""

from rxlens.trees.classifier import TreeClassifier
from rxlens.trees.matrix import Matrix
from rxlens.trees.nodes import Node, Split

__all__ = ["Matrix", "Node", "Split", "TreeClassifier"]
