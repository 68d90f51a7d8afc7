"""A tree as one expression of standard SQL."""

from collections.abc import Container

from rxlens.trees.nodes import Node, Split


def as_sql(tree: Node, shown_class: int, flags: Container[str] = (), indent: str = "") -> str:
    """The share of one class. `flags` are boolean columns, which some databases compare to no number."""
    if not tree.children:
        return _number(tree.counts[shown_class] / tree.size)
    deeper = indent + "    "
    tests = "".join(f"{deeper}{_goes_left(split, flags)},\n" for split in tree.splits)
    left, right = (as_sql(child, shown_class, flags, indent + "  ") for child in tree.children)
    branches = f"{indent}  WHEN 1 THEN {left}\n{indent}  ELSE {right}"
    return f"CASE COALESCE(\n{tests}{deeper}{tree.default_left:d})\n{branches}\n{indent}END"


def _goes_left(split: Split, flags: Container[str]) -> str:
    """1 or 0, or null where the split cannot place the row."""
    column = _quoted(split.feature, '"')
    if split.threshold is None:
        left, right = (", ".join(_quoted(level, "'") for level in side) for side in (split.left, split.right))
        return f"CASE WHEN {column} IN ({left}) THEN 1 WHEN {column} IN ({right}) THEN 0 END"
    value = f"CAST({column} AS INTEGER)" if split.feature in flags else column
    threshold, lesser = _number(split.threshold), int(split.less_goes_left)
    return f"CASE WHEN {value} < {threshold} THEN {lesser} WHEN {value} >= {threshold} THEN {1 - lesser} END"


def _number(value: float) -> str:
    """With an exponent, which makes it a double and not a decimal."""
    text = repr(float(value)).upper()
    return text if "E" in text else f"{text}E0"


def _quoted(text: str, quote: str) -> str:
    return quote + text.replace(quote, quote * 2) + quote
