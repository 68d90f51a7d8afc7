"""QUEST's choice (Loh and Shih, 1997): first a feature, by tests of association; then its split point."""

import numpy as np

from rxlens.kernels import Flags, Floats, Integers
from rxlens.trees.candidates import LEFT, RIGHT, UNPLACED, Candidates, Rows

SIGNIFICANCE = 0.05


def ranked_features(rows: Rows, members: Integers, classes: int) -> Integers:
    """Those that vary, the most telling first."""
    from scipy.special import chdtrc

    values, of_row = rows.values.take(members, axis=1), rows.classes[members]
    is_number = rows.levels == 0
    statistic, p, distances = _analysis_of_variance(values, of_row, classes)
    for feature in np.flatnonzero(~is_number):
        table = _table(values[feature], of_row, rows.levels[feature], classes)
        table = table[table.any(axis=1)][:, table.any(axis=0)]
        statistic[feature] = p[feature] = np.nan
        if min(table.shape) > 1:
            expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
            squares, freedom = ((table - expected) ** 2 / expected).sum(), np.prod(np.array(table.shape) - 1)
            statistic[feature], p[feature] = squares / freedom, chdtrc(freedom, squares)
    # Among many rows p underflows, and then the statistic decides.
    ranked = np.lexsort((-statistic, p))[: np.count_nonzero(p == p)]
    if len(ranked) and p[ranked[0]] >= SIGNIFICANCE / len(p):
        # No means differ, but spreads may: Levene's test.
        spread = np.where(
            is_number, np.nan_to_num(_analysis_of_variance(distances, of_row, classes)[1], nan=1), 1
        )
        if spread.min() < SIGNIFICANCE / (len(p) + is_number.sum()):
            return np.array([best := spread.argmin(), *ranked[ranked != best]])
    return ranked


def find_split(
    rows: Rows, members: Integers, classes: int, feature: int, min_child: int, found: Candidates
) -> None:
    """Set the feature's candidate, whose score is 0 if no split leaves both children large enough."""
    members = members[~np.isnan(rows.values[feature, members])]
    values, of_row = rows.values[feature, members], rows.classes[members]
    found.score[feature] = 0
    if len(values) < 2 * min_child or len(np.unique(of_row)) < 2:
        return
    if levels := rows.levels[feature]:
        coordinates = _discriminant_coordinates(_table(values, of_row, levels, classes))
        values = coordinates[values.astype(int)]
    is_high = _superclasses(values, of_row, classes)
    # Between two values that occur, as near to the discriminant's point as the children's sizes allow.
    ordered = np.sort(values)
    cuts = np.flatnonzero(np.diff(ordered[min_child - 1 : len(ordered) - min_child + 1]) > 0) + min_child
    if not len(cuts):
        return
    cut = cuts[
        np.abs(
            cuts - np.searchsorted(ordered, _boundary(values[~is_high], values[is_high]), "right")
        ).argmin()
    ]
    threshold = (ordered[cut - 1] + ordered[cut]) / 2
    is_less = values < threshold
    purity = [
        (np.bincount(part) ** 2).sum() / len(part) for part in (of_row[is_less], of_row[~is_less], of_row)
    ]
    found.score[feature], found.threshold[feature] = purity[0] + purity[1] - purity[2], threshold
    found.sides[feature, 0] = LEFT
    if levels:
        found.sides[feature, :levels] = np.where(
            np.isnan(coordinates), UNPLACED, np.where(coordinates < threshold, LEFT, RIGHT)
        )


def _analysis_of_variance(values: Floats, of_row: Integers, classes: int) -> tuple[Floats, Floats, Floats]:
    """Each feature's F and p, NaN if it does not vary; and each value's distance from its class's mean."""
    from scipy.special import fdtrc

    is_known, membership = values == values, np.eye(classes)[of_row]
    with np.errstate(invalid="ignore", divide="ignore"):
        sizes = is_known @ membership
        means = np.nan_to_num(np.where(is_known, values, 0) @ membership / sizes)
        distances = np.abs(values - means[:, of_row])
        rows, groups = sizes.sum(axis=1), np.count_nonzero(sizes, axis=1)
        between = (sizes * (means - ((sizes * means).sum(axis=1) / rows)[:, None]) ** 2).sum(axis=1)
        f = between / (groups - 1) / (np.nansum(distances**2, axis=1) / (rows - groups))
        f[~(np.fmax.reduce(values, axis=1) > np.fmin.reduce(values, axis=1)) | (groups < 2)] = np.nan
    return f, fdtrc(groups - 1, rows - groups, f), distances


def _table(values: Floats, of_row: Integers, levels: int, classes: int) -> Integers:
    is_known = values == values
    cells = values[is_known].astype(int) * classes + of_row[is_known]
    return np.bincount(cells, minlength=levels * classes).reshape(levels, classes)


def _discriminant_coordinates(table: Integers) -> Floats:
    """Each level's place on the line that best parts the classes; NaN for one that does not occur."""
    occurs = table.any(axis=1)
    counts = table[occurs][:, table.any(axis=0)]
    by_level, by_class = counts.sum(axis=1, keepdims=True), counts.sum(axis=0)
    residuals = (counts - by_level * by_class / counts.sum()) / np.sqrt(by_level * by_class)
    coordinates = np.full(len(table), np.nan)
    coordinates[occurs] = (
        (np.linalg.svd(residuals, full_matrices=False).U[:, :1] / np.sqrt(by_level)).ravel().round(12)
    )
    return coordinates


def _superclasses(values: Floats, of_row: Integers, classes: int) -> Flags:
    """The rows of the higher of two clusters of classes, by their means."""
    sizes = np.bincount(of_row, minlength=classes)
    present = np.flatnonzero(sizes)
    means = np.bincount(of_row, values, classes)[present] / sizes[present]
    order = np.argsort(means, stable=True)
    within = [
        sum(part.var() * len(part) for part in np.split(means[order], [cut])) for cut in range(1, len(order))
    ]
    return np.isin(of_row, present[order[np.argmin(within) + 1 :]])


def _boundary(low: Floats, high: Floats) -> float:
    """Where two normal densities, weighted by their rows, cross nearest to the lower mean."""
    (m1, v1), (m2, v2) = ((float(part.mean()), float(part.var())) for part in (low, high))
    if min(v1, v2) == 0:
        return (m1 + m2) / 2 if v1 == v2 else m1 if v1 == 0 else np.nextafter(m2, -np.inf)
    constant = m1**2 * v2 - m2**2 * v1 - 2 * v1 * v2 * np.log(len(low) / len(high) * np.sqrt(v2 / v1))
    roots = np.roots([v2 - v1, -2 * (m1 * v2 - m2 * v1), constant])
    inside = [
        root.real
        for root in roots
        if not root.imag and min(low.min(), high.min()) <= root.real < max(low.max(), high.max())
    ]
    return min(inside, key=lambda root: abs(root - m1)) if inside else (m1 + m2) / 2
