"""One word's Poisson lasso over topics k and content levels a.

    M_ak = E_ak exp(u_k + w_a + z_ak);  minimise Σ (M − y log M) + L (|u|₁ + |w|₁ + |z|₁)

Given u and w, the best M_ak is E_ak exp(u_k + w_a) clipped to within L of y_ak. That removes z, and
leaves coordinate descent on the multipliers U = exp(u) and W = exp(w).
"""

import math

from rxlens.kernels import Floats, kernel

PATH_POINTS = 25
SMALLEST_FRACTION = 1e-3
DEVIANCE_LEFT_TO_STOP = 1e-3
MOST_SWEEPS = 8
SETTLED = 1e-2
MOST_ROOT_STEPS = 100


@kernel
def largest_penalty(y: Floats, expected: Floats) -> float:
    """The least L at which every coefficient is zero."""
    levels, topics = y.shape
    largest = 0.0
    for a in range(levels):
        by_level = 0.0
        for k in range(topics):
            by_level += y[a, k] - expected[a, k]
            largest = max(largest, abs(y[a, k] - expected[a, k]))
        largest = max(largest, abs(by_level))
    for k in range(topics):
        by_topic = 0.0
        for a in range(levels):
            by_topic += y[a, k] - expected[a, k]
        largest = max(largest, abs(by_topic))
    return largest


@kernel
def best_fraction(y: Floats, expected: Floats, largest: float, multipliers: Floats, scratch: Floats) -> float:
    """Walk down from the largest penalty, and return the share of it with the least AIC.

    Leaves that fit in `multipliers`: U, then W.
    """
    levels, topics = y.shape
    trial = scratch[2]
    for i in range(topics + levels):
        trial[i] = 1.0
    best, least, null_deviance = 1.0, math.inf, 0.0
    for point in range(PATH_POINTS):
        fraction = math.exp(math.log(SMALLEST_FRACTION) * point / (PATH_POINTS - 1))
        penalty = fraction * largest
        solve(y, expected, penalty, trial, scratch)

        deviance, nonzero = 0.0, 0
        for i in range(topics + levels):
            nonzero += abs(trial[i] - 1.0) > 1e-9
        for a in range(levels):
            for k in range(topics):
                additive = expected[a, k] * trial[k] * trial[topics + a]
                mean = clipped(additive, y[a, k], penalty)
                nonzero += abs(mean - additive) > 1e-6 * penalty
                deviance += 2.0 * (mean - y[a, k])
                if y[a, k] > 1e-9 * mean:
                    deviance += 2.0 * y[a, k] * math.log(y[a, k] / mean)

        if deviance + 2.0 * nonzero < least:
            best, least = fraction, deviance + 2.0 * nonzero
            for i in range(topics + levels):
                multipliers[i] = trial[i]
        null_deviance = max(null_deviance, deviance)
        if deviance < DEVIANCE_LEFT_TO_STOP * null_deviance:
            break
    return best


@kernel
def clipped(mean: float, y: float, penalty: float) -> float:
    return min(max(mean, y - penalty), y + penalty)


@kernel
def solve(y: Floats, expected: Floats, penalty: float, multipliers: Floats, scratch: Floats) -> None:
    """Improve `multipliers` (U, then W) until they settle."""
    levels, topics = y.shape
    observed, exposure = scratch[0], scratch[1]
    for _ in range(MOST_SWEEPS):
        moved = 0.0
        for i in range(topics + levels):
            if i < topics:
                cells = levels
                for a in range(levels):
                    observed[a] = y[a, i]
                    exposure[a] = expected[a, i] * multipliers[topics + a]
            else:
                cells = topics
                for k in range(topics):
                    observed[k] = y[i - topics, k]
                    exposure[k] = expected[i - topics, k] * multipliers[k]
            best = _best_multiplier(observed, exposure, cells, penalty, multipliers[i])
            moved = max(moved, abs(best / multipliers[i] - 1.0))
            multipliers[i] = best
        _centre(multipliers, topics, levels, observed)
        if moved < SETTLED:
            break


@kernel
def _score(y: Floats, e: Floats, cells: int, penalty: float, u: float) -> tuple[float, float]:
    """g(U) = Σ clip(y − eU, −L, L), and minus its slope."""
    score = slope = 0.0
    for i in range(cells):
        residual = y[i] - e[i] * u
        score += min(max(residual, -penalty), penalty)
        slope += e[i] if abs(residual) < penalty else 0.0
    return score, slope


@kernel
def _best_multiplier(y: Floats, e: Floats, cells: int, penalty: float, start: float) -> float:
    """1 if |g(1)| ≤ L. Otherwise the U at which g(U) = ±L, by Newton steps inside a bracket."""
    score, _ = _score(y, e, cells, penalty, 1.0)
    if abs(score) <= penalty * (1.0 + 1e-9):
        return 1.0
    target = math.copysign(penalty, score)
    low, high = (1.0, math.inf) if score > 0 else (0.0, 1.0)
    u = min(max(start, low), high)
    for _ in range(MOST_ROOT_STEPS):
        score, slope = _score(y, e, cells, penalty, u)
        if abs(score - target) <= 1e-9 * penalty:
            break
        if score > target:
            low = u
        else:
            high = u
        u += (score - target) / slope
        if not low < u < high:
            u = 2.0 * low if high == math.inf else 0.5 * (low + high)
    return u


@kernel
def _centre(multipliers: Floats, topics: int, levels: int, values: Floats) -> None:
    """Move the median of {u} and {−w} from every u to every w: the same fit, a smaller penalty.

    Coordinate descent cannot find this direction by itself.
    """
    count, above, below = topics + levels, 0, 0
    for i in range(count):
        values[i] = multipliers[i] if i < topics else 1.0 / multipliers[i]
        above += values[i] > 1.0
        below += values[i] < 1.0
    # Step from 1 towards the crowded side, one value at a time. It is seldom far.
    median = 1.0
    for _ in range(max(above, below) - count // 2):
        nearest = math.inf if above > below else 0.0
        place = 0
        for i in range(count):
            if (1.0 < values[i] < nearest) if above > below else (nearest < values[i] < 1.0):
                nearest, place = values[i], i
        median, values[place] = nearest, 1.0
    for i in range(count):
        multipliers[i] *= 1.0 / median if i < topics else median
