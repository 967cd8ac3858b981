"""Ridgeless fits to spikes over a unit bulk, at a cost that does not depend on n or p.

The bulk is rotation invariant, so a model is its k tracked coordinates and the bulk's norm, and a round
sees its design only through a small matrix-variate F. docs/method.md has the derivation. Trials lie on
the last axis of every array, so each step of the small solves is one vector operation.
"""

import numpy as np

from selftrain.configs import Config
from selftrain.generator.block import Block, stream
from selftrain.generator.spectrum import Array, tracked_directions


def sample(config: Config, trials: range) -> Block:
    rng, size = stream(config.seed, trials.start), len(trials)
    strengths, signal = tracked_directions(config)
    k, support = len(signal), np.flatnonzero(signal)
    inverse_strengths = np.append(1 / strengths, 1)[:, None]
    offset = (signal / np.sqrt(strengths))[:, None]
    error, bulk = np.zeros((k, size)), np.zeros(size)  # √s (β̂ − β) by spike, and the bulk's norm
    stages = config.stages
    block: Block = {
        "risk": np.empty((config.T + 1, size)),
        "error": np.empty((config.T + 1, len(support), size)),
    }
    for t in range(config.T + 1):
        rows, noise = stages[min(t, 1)].rows, stages[min(t, 1)].noise
        F = _matrix_f(rng, k + 1 + bool(noise), rows, config.p - k - rows, size)
        G = F[: k + 1, : k + 1]
        target = np.empty((k + 1, size))
        target[:k], target[k] = offset + error * inverse_strengths[:k], bulk
        if noise:
            F[:, -1] *= noise
            target -= np.einsum("lib,lb->ib", G, F[:-1, -1])
        gram = np.einsum("lib,ljb->ijb", G, G)
        np.einsum("iib->ib", gram)[:] += inverse_strengths
        lost = _solve(gram, target)
        leaked = np.einsum("lib,ib->lb", F[:, : k + 1], lost)
        if noise:
            leaked += F[:, -1]
        error -= lost[:k]
        bulk_risk = (bulk - lost[k]) ** 2 + np.einsum("lb,lb->b", leaked, leaked)
        bulk = np.sqrt(bulk_risk)
        block["risk"][t], block["error"][t] = bulk_risk + np.einsum("jb,jb->b", error, error), error[support]
    return block


def _matrix_f(rng: np.random.Generator, m: int, rows: int, spare: int, size: int) -> Array:
    """F = U⁻¹A, from upper triangular Bartlett factors: AᵀA ~ W_m(rows) and U Uᵀ ~ W_m(spare + m − 1)."""
    F = np.zeros((m, m, size))
    for i in reversed(range(m)):
        np.sqrt(rng.standard_gamma((rows - i) / 2, size), out=F[i, i])
        if i == m - 2:  # here a − uF is one Gaussian, which saves a draw
            np.multiply(rng.standard_normal(size), np.sqrt((1 + F[-1, -1] ** 2) / 2), out=F[i, -1])
        elif i < m - 2:
            a, u = rng.standard_normal((2, m - 1 - i, size))
            a -= np.einsum("lb,ljb->jb", u, F[i + 1 :, i + 1 :])
            np.multiply(a, 0.5**0.5, out=F[i, i + 1 :])  # a gamma variate is half a χ²
        F[i, i:] /= np.sqrt(rng.standard_gamma((spare + i) / 2, size))
    return F


def _solve(matrix: Array, x: Array) -> Array:
    """Gaussian elimination in place. The matrix is positive definite, so it needs no pivoting."""
    for i in range(len(x) - 1):
        ratio = matrix[i + 1 :, i] / matrix[i, i]
        matrix[i + 1 :, i + 1 :] -= ratio[:, None] * matrix[i, i + 1 :]
        x[i + 1 :] -= ratio * x[i]
    for i in reversed(range(len(x))):
        x[i] /= matrix[i, i]
        x[:i] -= matrix[:i, i] * x[i]
    return x
