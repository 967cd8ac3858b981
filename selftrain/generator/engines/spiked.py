"""Ridgeless fits to spikes over a unit bulk, at a cost that does not depend on n or p.

Rotations of the bulk change nothing. So a model is its k tracked coordinates and the bulk's norm, and a
round sees its design through a few whitened columns W: the tracked directions, the bulk's own direction
and, if the round has any, the label noise. All other columns G enter through T = GGᵀ + nλI alone.
Trials lie on the last axis of every array, so each step of the small solves is one vector operation.
The bidiagonal engine builds on these models. docs/samplers.md derives the step.
"""

from functools import lru_cache
from typing import NamedTuple, Protocol

import numpy as np

from selftrain.configs import Config
from selftrain.generator.block import Block, stream
from selftrain.generator.spectrum import Array, leading_eigenvalues, leading_signal, signal_of


def sample(config: Config, trials: range) -> Block:
    """A block's trials share one stream, so they depend on where the block starts and ends."""
    rng, models = stream(config.seed, trials.start), Models(config, len(trials))
    phases, others = config.phases, config.p - config.tracked - 1
    for t in range(config.T + 1):
        models.refit(t, Wishart(rng, len(trials), phases[min(t, 1)].rows, models.columns(t), others))
    return models.block


class Design(Protocol):
    """What a fit needs of one round's rows."""

    gram: Array  # WᵀT⁻¹W, as (columns, columns, trials); the fit overwrites it

    def leak(self, weights: Array) -> Array:
        """‖GᵀT⁻¹W·weights‖² by trial: what the fit puts on the other columns."""


class Step(NamedTuple):
    """The new bulk: its component along the old one, and its squared norm across that."""

    along: Array
    leak: Array


class Wishart:
    """The design of a ridgeless round, at a cost that does not depend on its size.

    The gram is FᵀF, a matrix-variate F. Here F = U⁻¹A, from upper triangular Bartlett factors with
    AᵀA ~ Wishart(rows) and UUᵀ ~ Wishart(others − rows + columns), where G has `others` columns.
    """

    def __init__(self, rng: np.random.Generator, trials: int, rows: int, columns: int, others: int) -> None:
        F = np.zeros((columns, columns, trials))
        for i in reversed(range(columns)):  # back substitution, with U's entries u and A's entries a
            after = columns - 1 - i
            half_square = rng.standard_gamma((rows - i) / 2, trials)  # a gamma variate is half a χ²
            np.sqrt(half_square, out=F[i, i])
            if after == 1:  # a − uF is one Gaussian, which saves a draw
                np.multiply(rng.standard_normal(trials), np.sqrt((1 + F[-1, -1] ** 2) / 2), out=F[i, -1])
            elif after > 1:
                a, u = rng.standard_normal((2, after, trials))
                a -= np.einsum("lb,ljb->jb", u, F[i + 1 :, i + 1 :])
                np.multiply(a, 0.5**0.5, out=F[i, i + 1 :])
            F[i, i:] /= np.sqrt(rng.standard_gamma((others - rows + 1 + i) / 2, trials))
        self._root, self.gram = F, np.einsum("lib,ljb->ijb", F, F)
        self._half_of_first = half_square

    def first_column(self) -> Array:
        """The squared norm of W's first column, which is that of A's first entry."""
        return 2 * self._half_of_first

    def leak(self, weights: Array) -> Array:
        return _squared_norm(np.einsum("lib,ib->lb", self._root, weights))


class _Scales(NamedTuple):
    """A phase's noise and step, and its strengths s against round 0's s₀, as columns."""

    noise: float
    step: float  # η = 1 − momentum: how far a model moves towards its student
    inverse: Array  # 1/s, and 1 for the bulk
    signal: Array  # β/√s
    error: Array  # 1/√(s·s₀)
    weight: Array  # √(s₀/s)


@lru_cache(maxsize=1)  # a power-law signal costs O(p), which is far more than a block of trials
def _signal_and_scales(config: Config) -> tuple[Array, list[_Scales]]:
    spikes, first = config.spike_count, leading_eigenvalues(config.covariance, config.tracked)
    signal = leading_signal(config, config.tracked)
    signal[spikes:] = np.sqrt(
        np.square(signal_of(config)[spikes:]).sum()
    )  # the bulk's is one more spike, of 1
    by_phase = []
    for phase in config.phases:
        s = leading_eigenvalues(phase.covariance, len(signal))
        scales = (np.append(1 / s, 1), signal / np.sqrt(s), 1 / np.sqrt(s * first), np.sqrt(first / s))
        by_phase.append(_Scales(phase.noise, 1 - phase.momentum, *(scale[:, None] for scale in scales)))
    return signal, by_phase


class Models:
    """A batch of trials' models, which start at the truth, and the record of their rounds."""

    def __init__(self, config: Config, trials: int) -> None:
        signal, self._phases = _signal_and_scales(config)
        self._k, self._support = len(signal), np.flatnonzero(signal)
        self.error = np.zeros((self._k, trials))  # √s₀ (β̂ − β), which a spike of 10¹² leaves precise
        self.bulk = np.zeros(trials)
        self.truth = self._phases[0].signal / self._phases[0].inverse[:-1]  # √s₀ β
        self.block: Block = {
            "risk": np.empty((config.T + 1, trials)),
            "error": np.empty((config.T + 1, len(self._support), trials)),
        }

    def columns(self, t: int) -> int:
        """How many columns W has in round t."""
        return self._k + 2 if self._phases[min(t, 1)].noise else self._k + 1

    def teachers(self, t: int) -> Array:
        """z: the models' coordinates on round t's whitened columns, with the bulk's norm last."""
        scales = self._phases[min(t, 1)]
        return np.vstack([self.coordinates() / scales.weight, self.bulk])

    def coordinates(self) -> Array:
        """√s₀ β̂ on the tracked directions."""
        return self.error + self.truth

    def refit(self, t: int, design: Design) -> Step:
        """Replace each model by its student in round t, and record it.

        With M the gram and z the whitened teacher, the student is z − w, where
        (diag(1/s) + M₁₁) w = z/s − σM₁₂, and M₁₂ is the noise's column. Momentum makes it z − ηw.
        """
        k, scales, gram = self._k, self._phases[min(t, 1)], design.gram
        weights = np.empty(gram.shape[1:])
        lost = weights[: k + 1]
        np.multiply(self.error, scales.error, out=lost[:k])
        lost[:k] += scales.signal
        lost[k] = self.bulk
        if len(weights) > k + 1:
            weights[-1] = scales.noise
            lost -= scales.noise * gram[:-1, -1]
        system = gram[: k + 1, : k + 1]
        np.einsum("iib->ib", system)[:] += scales.inverse
        _solve_in_place(system, lost)

        step = Step(self.bulk - scales.step * lost[k], scales.step**2 * design.leak(weights))
        self.error -= scales.step * scales.weight * lost[:k]
        bulk_risk = step.along**2 + step.leak
        self.bulk = np.sqrt(bulk_risk)
        self._record(t, bulk_risk)
        return step

    def _record(self, t: int, bulk_risk: Array) -> None:
        np.add(bulk_risk, _squared_norm(self.error), out=self.block["risk"][t])
        self.block["error"][t] = self.error[self._support]


class Rescalable(Models):
    """Models that are carried as themselves, and not as their errors.

    A large ridge can leave a model so short that its error is −β to the last digit. Rescaling would then
    magnify nothing but rounding.
    """

    def __init__(self, config: Config, trials: int) -> None:
        super().__init__(config, trials)
        self._coordinates = self.error + self.truth

    def coordinates(self) -> Array:
        return self._coordinates

    def refit(self, t: int, design: Design) -> Step:
        """As for any models, but it solves for the student u = z − w: (diag(1/s) + M₁₁) u = M₁₁z + σM₁₂."""
        k, scales, gram = self._k, self._phases[min(t, 1)], design.gram
        teachers = self.teachers(t)
        weights = np.full(gram.shape[1:], scales.noise)
        weights[: k + 1] = teachers
        students = np.einsum("ijb,jb->ib", gram[: k + 1], weights)
        system = gram[: k + 1, : k + 1]
        np.einsum("iib->ib", system)[:] += scales.inverse
        _solve_in_place(system, students)
        weights[: k + 1] -= students

        moved = (1 - scales.step) * teachers + scales.step * students
        step = Step(moved[k], scales.step**2 * design.leak(weights))
        self._coordinates = scales.weight * moved[:k]
        self.bulk = np.sqrt(step.along**2 + step.leak)
        self.rescale(t, 1.0)
        return step

    def rescale(self, t: int, multipliers: Array | float) -> None:
        """Multiply round t's models, and record them. The bulk's sign is left to the caller."""
        self._coordinates *= multipliers
        self.bulk *= np.abs(multipliers)
        self.error = self._coordinates - self.truth
        self._record(t, self.bulk**2)


def _squared_norm(x: Array) -> Array:
    return np.asarray(np.einsum("ib,ib->b", x, x))


def _solve_in_place(matrix: Array, x: Array) -> None:
    """Gaussian elimination. The matrix is positive definite, so it needs no pivoting."""
    for i in range(len(x) - 1):
        ratio = matrix[i + 1 :, i] / matrix[i, i]
        matrix[i + 1 :, i + 1 :] -= ratio[:, None] * matrix[i, i + 1 :]
        x[i + 1 :] -= ratio * x[i]
    for i in range(len(x) - 1, 0, -1):
        x[i] /= matrix[i, i]
        x[:i] -= matrix[:i, i] * x[i]
    x[0] /= matrix[0, 0]
