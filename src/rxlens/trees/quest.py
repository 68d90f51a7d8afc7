"""QUEST's choice (Loh and Shih, 1997): first a feature, by tests of association; then its split point."""

import math

import numpy as np

from rxlens.kernels import Flags, Floats, Integers, kernel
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
    if len(values) < 2 * min_child or of_row.min() == of_row.max():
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

    f, distances = np.empty(len(values)), np.empty_like(values)
    freedoms = np.empty((2, len(values)))
    _compare_means(values, of_row, np.empty((2, classes)), f, freedoms, distances)
    return f, fdtrc(*freedoms, f), distances


@kernel
def _compare_means(
    values: Floats, of_row: Integers, scratch: Floats, f: Floats, freedoms: Floats, distances: Floats
) -> None:
    sizes, means = scratch[0], scratch[1]
    for feature in range(len(values)):
        own, least, most = values[feature], np.inf, -np.inf
        for each in range(len(sizes)):
            sizes[each] = means[each] = 0.0
        for row in range(len(own)):
            if not np.isnan(own[row]):
                sizes[of_row[row]] += 1.0
                means[of_row[row]] += own[row]
                least, most = min(least, own[row]), max(most, own[row])
        rows = total = groups = between = within = 0.0
        for each in range(len(sizes)):
            rows, total, groups = rows + sizes[each], total + means[each], groups + (sizes[each] > 0)
            means[each] /= max(sizes[each], 1.0)
        for each in range(len(sizes)):
            between += sizes[each] * (means[each] - total / rows) ** 2
        for row in range(len(own)):
            distances[feature, row] = distance = abs(own[row] - means[of_row[row]])
            within += 0.0 if np.isnan(distance) else distance * distance
        freedoms[0, feature], freedoms[1, feature] = groups - 1, rows - groups
        varies = most > least and groups > 1
        f[feature] = between / (groups - 1) / (within / (rows - groups)) if varies else np.nan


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
    if len(order) == 2:
        return of_row == present[order[1]]
    within = [
        sum(part.var() * len(part) for part in np.split(means[order], [cut])) for cut in range(1, len(order))
    ]
    return np.isin(of_row, present[order[np.argmin(within) + 1 :]])


def _boundary(low: Floats, high: Floats) -> float:
    """Where two normal densities, weighted by their rows, cross nearest to the lower mean."""
    (m1, v1), (m2, v2) = ((float(part.mean()), float(part.var())) for part in (low, high))
    if min(v1, v2) == 0:
        return (m1 + m2) / 2 if v1 == v2 else m1 if v1 == 0 else np.nextafter(m2, -np.inf)
    a, b = v2 - v1, -2 * (m1 * v2 - m2 * v1)
    c = m1**2 * v2 - m2**2 * v1 - 2 * v1 * v2 * math.log(len(low) / len(high) * math.sqrt(v2 / v1))
    roots = []
    if (square := b * b - 4 * a * c) >= 0:
        q = -(b + math.copysign(math.sqrt(square), b)) / 2  # This form loses no digits where a is near 0.
        roots = [top / bottom for top, bottom in ((q, a), (c, q)) if bottom]
    least, most = min(low.min(), high.min()), max(low.max(), high.max())
    inside = [root for root in roots if least <= root < most]
    return min(inside, key=lambda root: abs(root - m1)) if inside else (m1 + m2) / 2
