"""The M-step for Γ and Σ, from sums over documents.

Each column of η has a variational ridge regression with a learned penalty (the "Pooled" prior of R's
stm). In the eigenbasis of the centred X'X the ridge is diagonal, so no step inverts a matrix.
"""

import numpy as np

from rxlens.kernels import Floats, kernel

SETTLED = 1e-4
MOST_ROUNDS = 1_000


class Regression:
    def __init__(self, gram: Floats) -> None:
        """`gram` is X'X, with the intercept first."""
        self._gram = gram
        self._documents = float(gram[0, 0])
        self._means = gram[0, 1:] / self._documents
        centred = gram[1:, 1:] - self._documents * np.outer(self._means, self._means)
        eigenvalues, self._basis = np.linalg.eigh(centred)
        self._eigenvalues = np.maximum(eigenvalues, 0)
        # From slopes in the eigenbasis to the change in Γ's column, intercept first.
        self._to_gamma = np.ascontiguousarray(np.vstack([-self._means @ self._basis, self._basis]))

    def gamma(self, cross: Floats, square: Floats) -> Floats:
        """Γ, given X'η and η'η."""
        mean = cross[0] / self._documents
        rotated = np.ascontiguousarray((cross[1:] - np.outer(self._means, cross[0])).T @ self._basis)
        spread = np.diag(square) - self._documents * mean**2
        gamma = np.zeros((len(mean), len(cross)))
        slopes = np.empty(len(self._eigenvalues))
        _ridges(self._documents, self._eigenvalues, self._to_gamma, mean, spread, rotated, gamma, slopes)
        return np.ascontiguousarray(gamma.T)

    def sigma(self, gamma: Floats, cross: Floats, square: Floats, nu_sum: Floats) -> Floats:
        """Σ = (Σ ν + Σ (η − μ)(η − μ)') / D, with μ = XΓ. `nu_sum` is an upper triangle."""
        explained = gamma.T @ cross
        upper = np.triu(nu_sum + square - explained - explained.T + gamma.T @ self._gram @ gamma)
        return (upper + np.triu(upper, 1).T) / self._documents


@kernel
def _ridges(
    documents: float,
    eigenvalues: Floats,
    to_gamma: Floats,
    mean: Floats,
    spread: Floats,
    rotated: Floats,
    gamma: Floats,
    slopes: Floats,
) -> None:
    columns = len(to_gamma)
    for k in range(len(mean)):
        noise_precision, penalty, noise_rate = 1.0, float(columns), 1.0
        for _ in range(MOST_ROUNDS):
            residual = spread[k] + 1.0 / noise_precision  # |Xw − y|² + tr(X'X C)
            size = 0.0  # Σ w² + tr C, over the slopes
            for j in range(len(slopes)):
                variance = 1.0 / (noise_precision * eigenvalues[j] + penalty)
                slopes[j] = noise_precision * variance * rotated[k, j]
                residual += eigenvalues[j] * (slopes[j] * slopes[j] + variance)
                residual -= 2.0 * slopes[j] * rotated[k, j]
                size += slopes[j] * slopes[j] + variance
            noise_precision = (documents + 1.0) / (residual + 2.0 * noise_rate)
            noise_rate = 1.0 / (noise_precision + 1.0)
            penalty = columns / (4.0 / (penalty + 1.0) + size)

            moved = 0.0
            for i in range(columns):
                weight = mean[k] if i == 0 else 0.0
                for j in range(len(slopes)):
                    weight += to_gamma[i, j] * slopes[j]
                moved += abs(weight - gamma[k, i])
                gamma[k, i] = weight
            if moved <= SETTLED:
                break
