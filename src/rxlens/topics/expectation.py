"""The E-step: each document's η by Newton's method, with the Laplace approximation around it.

With S = Σ⁻¹, π_v = Σ_k θ_k β_kv, φ_kv = θ_k β_kv / π_v and s = Σ_v c_v φ_v, it minimises

    f = ½ (η − μ)'S(η − μ) − Σ_v c_v log π_v

Every array's topic axis is padded with zeros to a whole number of lanes.
"""

import math
from dataclasses import dataclass

import numpy as np

from rxlens.kernels import Floats, Integers, kernel
from rxlens.kernels.lanes import WIDTH, load, splat, store, total
from rxlens.topics.corpus import Corpus
from rxlens.topics.tiles import HEIGHT, add_tile, factor_inverse

LARGEST_STEP = 3.0
SMALL_DECREMENT = 1e-4
MOST_STEPS = 200
MOST_HALVINGS = 30
ARMIJO = 1e-4


@dataclass(frozen=True)
class Prior:
    """Σ in the form that the E-step needs."""

    topics: int
    precision: Floats
    half_log_det: float

    @classmethod
    def of(cls, sigma: Floats, width: int) -> "Prior":
        free = len(sigma)
        precision = np.zeros((width, width))
        precision[:free, :free] = np.linalg.inv(sigma)
        return cls(free + 1, precision, 0.5 * float(np.linalg.slogdet(sigma)[1]))


class BlockSolver:
    """The E-step for one block of documents. It keeps its arrays from one iteration to the next."""

    def __init__(self, corpus: Corpus, block: slice, theta: Floats, ratios: Floats) -> None:
        """`theta` and `ratios` receive the block's θ and each cell's c / π.

        A cell's expected count in topic k is its ratio × θ_k × β_k.
        """
        starts = corpus.starts[block.start : block.stop + 1]
        cells = slice(starts[0], starts[-1])
        self.block = block
        self._data = (starts - starts[0], corpus.words[cells], corpus.counts[cells], corpus.levels[block])
        self._outputs = theta, ratios
        self._levels, self._width = corpus.level_count, theta.shape[1]
        width, rows = self._width, int(corpus.lengths[block].max()) + 1
        self._scratch = _aligned(5, width), _aligned(2, rows, width), _aligned(width, 2 * width)

    def solve(self, beta: Floats, prior: Prior, mu: Floats, eta: Floats) -> tuple[float, Floats, Floats]:
        """Move `eta` to each document's mode.

        Returns the bound, the upper triangle of Σ H⁻¹, and Σ s as [level, topic].
        """
        nu_sum, topic_totals = (np.zeros((self._width, self._width)), np.zeros((self._levels, self._width)))
        sums = nu_sum, topic_totals
        bound = _expect(
            self._data, beta, prior.topics, prior.precision, mu, eta, self._outputs, sums, self._scratch
        )
        return bound - len(eta) * prior.half_log_det, nu_sum, topic_totals


def _aligned(*shape: int) -> Floats:
    """Zeros whose lanes never straddle two cache lines."""
    size = math.prod(shape)
    spare = np.zeros(size + WIDTH)
    skip = -spare.ctypes.data // spare.itemsize % WIDTH
    return spare[skip : skip + size].reshape(shape)


@kernel
def _expect(
    data: tuple[Integers, Integers, Floats, Integers],
    beta: Floats,
    topics: int,
    precision: Floats,
    mu: Floats,
    eta: Floats,
    outputs: tuple[Floats, Floats],
    sums: tuple[Floats, Floats],
    scratch: tuple[Floats, Floats, Floats],
) -> float:
    starts, words, counts, levels = data
    theta, ratios = outputs
    nu_sum, topic_totals = sums
    vectors, cell_rows, system = scratch
    pull, assigned = vectors[0], vectors[1]  # S(η − μ) and s
    gradient, step, origin = vectors[2], vectors[3], vectors[4]
    phi, weighted_phi = cell_rows[0], cell_rows[1]  # With a spare row for the Hessian's rank-one term.
    free, bound = topics - 1, 0.0
    for d in range(len(eta)):
        cells = slice(starts[d], starts[d + 1])
        c, ratio = counts[cells], ratios[cells]
        document = (words[cells], c, beta[levels[d]], topics, precision, mu[d])
        point = (eta[d], theta[d], ratio, pull)
        n = 0.0
        for v in range(len(c)):
            n += c[v]

        f = _objective(document, point)
        half_log_det, decrement = 0.0, math.inf
        for steps in range(MOST_STEPS + 1):
            _assign(words[cells], c, beta[levels[d]], theta[d], ratio, phi, weighted_phi, assigned)
            if decrement < SMALL_DECREMENT or steps == MOST_STEPS:
                break
            # f is not convex. Where H is indefinite, the second try drops its negative parts.
            for tries in range(2):
                _hessian(system, precision, phi, weighted_phi, len(c), theta[d], assigned, n, tries > 0)
                half_log_det = factor_inverse(system, free)
                if not math.isnan(half_log_det):
                    break
            for k in range(free):
                gradient[k] = pull[k] + n * theta[d, k] - assigned[k]
                origin[k] = eta[d, k]
            decrement = _newton_step(system, free, gradient, step)

            largest = LARGEST_STEP
            for k in range(free):
                largest = max(largest, abs(step[k]))
            length, before = LARGEST_STEP / largest, f
            for _ in range(MOST_HALVINGS):
                for k in range(free):
                    eta[d, k] = origin[k] - length * step[k]
                f = _objective(document, point)
                if decrement < SMALL_DECREMENT or f <= before - ARMIJO * length * decrement:
                    break
                length *= 0.5

        bound -= f + half_log_det
        for k in range(topics):
            topic_totals[levels[d], k] += assigned[k]
        _add_inverse(nu_sum, system, free)
    return bound


@kernel
def _objective(
    document: tuple[Integers, Floats, Floats, int, Floats, Floats],
    point: tuple[Floats, Floats, Floats, Floats],
) -> float:
    """f at η. Fills in the rest of `point`: θ, each cell's c / π, and S(η − μ)."""
    words, counts, beta, topics, precision, mu = document
    eta, theta, ratios, pull = point
    width = len(precision)

    highest = 0.0
    for k in range(topics):
        highest = max(highest, eta[k])
    scale = 0.0
    for k in range(topics):
        theta[k] = math.exp(eta[k] - highest)
        scale += theta[k]

    distance = splat(0.0)
    for j in range(0, width, WIDTH):
        store(theta, j, load(theta, j) * splat(1.0 / scale))
        lanes = splat(0.0)
        for k in range(topics - 1):
            lanes += splat(eta[k] - mu[k]) * load(precision, (k, j))
        store(pull, j, lanes)
        distance += lanes * (load(eta, j) - load(mu, j))

    f = 0.5 * total(distance)
    for v in range(len(words)):
        lanes = splat(0.0)
        for j in range(0, width, WIDTH):
            lanes += load(theta, j) * load(beta, (words[v], j))
        ratios[v] = total(lanes)
    for v in range(len(words)):
        f -= counts[v] * math.log(ratios[v])
        ratios[v] = counts[v] / ratios[v]
    return f


@kernel
def _assign(
    words: Integers,
    counts: Floats,
    beta: Floats,
    theta: Floats,
    ratios: Floats,
    phi: Floats,
    weighted_phi: Floats,
    assigned: Floats,
) -> None:
    """Share each cell's count among the topics: φ, cφ and their sum s."""
    for j in range(0, len(theta), WIDTH):
        store(assigned, j, splat(0.0))
    for v in range(len(words)):
        count, inverse_pi = splat(counts[v]), splat(ratios[v] / counts[v])
        for j in range(0, len(theta), WIDTH):
            share = load(theta, j) * load(beta, (words[v], j)) * inverse_pi
            store(phi, (v, j), share)
            store(weighted_phi, (v, j), count * share)
            store(assigned, j, load(assigned, j) + count * share)


@kernel
def _hessian(
    system: Floats,
    precision: Floats,
    phi: Floats,
    weighted_phi: Floats,
    cells: int,
    theta: Floats,
    assigned: Floats,
    n: float,
    definite: bool,
) -> None:
    """Write [H | I], where H = S + Σ cφφ' − Nθθ' + diag(Nθ − s).

    The `definite` stand-in is S + Σ cφφ' − ss'/N + diag(max(Nθ − s, 0)).
    """
    width = len(precision)
    for j in range(0, width, WIDTH):
        centre = load(assigned, j) * splat(1.0 / n) if definite else load(theta, j)
        store(phi, (cells, j), centre)
        store(weighted_phi, (cells, j), centre * splat(-n))
    for i in range(width):
        for j in range(0, width, WIDTH):
            store(system, (i, j), load(precision, (i, j)))
            store(system, (i, width + j), splat(0.0))
    for i in range(width):
        surplus = n * theta[i] - assigned[i]
        system[i, i] += max(surplus, 0.0) if definite else surplus
        system[i, width + i] = 1.0
    for i in range(0, width, HEIGHT):
        for j in range(i - i % WIDTH, width, WIDTH):
            add_tile(system, i, j, weighted_phi, phi, range(cells + 1), 1.0)


@kernel
def _newton_step(system: Floats, free: int, gradient: Floats, step: Floats) -> float:
    """Write H⁻¹g = W'Wg to `step`, and return g'H⁻¹g."""
    width = len(system)
    for j in range(0, width, WIDTH):
        store(step, j, splat(0.0))
    decrement = 0.0
    for i in range(free):
        lanes = splat(0.0)
        for j in range(0, i + 1, WIDTH):
            lanes += load(system, (i, width + j)) * load(gradient, j)
        whitened = total(lanes)
        decrement += whitened * whitened
        for j in range(0, i + 1, WIDTH):
            store(step, j, load(step, j) + splat(whitened) * load(system, (i, width + j)))
    return decrement


@kernel
def _add_inverse(nu_sum: Floats, system: Floats, free: int) -> None:
    """Add the upper triangle of H⁻¹ = W'W, moving W over the spent U first."""
    width = len(system)
    for i in range(free):
        for j in range(0, width, WIDTH):
            store(system, (i, j), load(system, (i, width + j)))
    for i in range(0, free, HEIGHT):
        for j in range(i - i % WIDTH, width, WIDTH):
            add_tile(nu_sum, i, j, system, system, range(max(i, j), free), 1.0)
