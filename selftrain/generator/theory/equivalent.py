"""The deterministic equivalent: any spectrum and ridge, at the run's own n and p, to a relative O(1/n)."""

from typing import NamedTuple, Self

import numpy as np

from selftrain.configs.settings import Settings
from selftrain.configs.support import (
    ANY_COVARIANCE,
    ANY_COVARIANCE_FRESH,
    OBSERVERS,
    ZERO_EIGENVALUES,
    Support,
)
from selftrain.generator.spectrum import Array, Eigenspaces
from selftrain.generator.theory.curves import DESIGNS, Curves, design_refusal, moving_rounds, to_horizon

FEATURES = {
    *ANY_COVARIANCE,
    *ANY_COVARIANCE_FRESH,
    *DESIGNS,
    ZERO_EIGENVALUES,
    "signal=power_law",
    "covariates=rademacher",
    "covariates=student_t",
    "n_fresh",
    "pseudo_label_sigma",
    "ridge",
    "ridge_fresh",
}
SUPPORT = Support(FEATURES, design_refusal, ignored=OBSERVERS)


class Equivalent(NamedTuple):
    curves: Curves
    survival: Array  # E β̂ⱼ/βⱼ, by round and coordinate of the signal
    kappa: float  # at round 0
    dof: float  # the least n·d over the rounds: finite-size errors are of order 1/dof
    rows: int  # the least n over the rounds


class Shrinkage(NamedTuple):
    """What one round does to each eigenspace, whose eigenvalue is s."""

    rows: int
    noise: float
    kappa: float
    slack: float  # d = 1 − Σq²/n, which vanishes at the interpolation threshold
    kept: Array  # q = s/(s + κ)
    lost: Array  # 1 − q
    unfitted: Array  # s (1 − q)², summed over the space: the label variance that a unit coefficient leaves
    intake: Array  # q²/(n s): the variance that a coefficient takes in from a unit of effective noise

    @classmethod
    def of(cls, spaces: Eigenspaces, rows: int, noise: float, ridge: float) -> Self:
        kappa = spaces.kappa(rows, ridge)
        seen = spaces.values > 0  # a fit is 0 along the others, even where κ is
        scale = np.where(seen, spaces.values + kappa, 1)
        kept, lost = spaces.values / scale, np.where(seen, kappa / scale, 1)
        slack = ridge / kappa + spaces.total(kept * lost) / rows if kappa else (rows - spaces.rank) / rows
        unfitted = spaces.counts * spaces.values * lost**2
        return cls(rows, noise, kappa, slack, kept, lost, unfitted, kept / scale / rows)

    def effective_noise(self, mean: Array, variance: Array) -> float:
        """γ²: label noise, plus the part of the teacher's mean and variance that the student cannot fit."""
        of_mean = np.einsum("i,i,i", self.unfitted[: len(mean)], mean, mean)
        of_variance = np.einsum("i,i", self.unfitted, variance)
        return float(self.noise**2 + of_mean + of_variance) / self.slack


def deterministic_equivalent(config: Settings) -> Equivalent | None:
    """The equivalent for t = 0..T, or None where it does not apply.

    With a round's own eigenvalues sᵢ, ridge λ, rows n and label noise σ, let κ solve λ/κ + Σqᵢ/n = 1, where
    qᵢ = sᵢ/(sᵢ + κ), and let d = 1 − Σqᵢ²/n. The coefficients' means m and variances v start at β and 0:

        γ² = (σ² + Σ sᵢ (1 − qᵢ)² (mᵢ² + vᵢ))/d        mᵢ ← qᵢ mᵢ        vᵢ ← qᵢ² (vᵢ + γ²/(n sᵢ))

    Then B = Σ sᵢ (mᵢ − βᵢ)² and V = Σ sᵢ vᵢ, with round 0's eigenvalues.
    """
    if SUPPORT.refusal(config):
        return None
    rounds = moving_rounds(config)
    spaces = [Eigenspaces.of(config, t) for t in rounds[:2]]
    steps = [
        Shrinkage.of(space, phase.rows, phase.noise, phase.ridge)
        for space, phase in zip(spaces, config.phases, strict=False)
    ]
    signal, weights = spaces[0].signal, spaces[0].counts * spaces[0].values
    survival, bias = _means(steps, len(rounds), signal, weights[: len(signal)])

    mean, by_space, variance = signal, np.zeros(len(weights)), np.empty(len(rounds))
    for t in rounds:
        if t <= 1:  # all later rounds are like round 1
            step, carried = steps[t], steps[t].kept ** 2
        by_space = carried * by_space + step.effective_noise(mean, by_space) * step.intake
        mean, variance[t] = survival[t] * signal, np.einsum("i,i", weights, by_space)

    return Equivalent(
        Curves(to_horizon(config, bias), to_horizon(config, variance)),
        to_horizon(config, survival),
        kappa=steps[0].kappa,
        dof=min(step.rows * step.slack for step in steps),
        rows=min(step.rows for step in steps),
    )


def _means(steps: list[Shrinkage], rounds: int, signal: Array, eigenvalues: Array) -> tuple[Array, Array]:
    """Survival by round and coordinate, and the bias. The losses are summed, as 1 − survival would cancel."""
    first, later, length = steps[0], steps[-1], len(signal)
    survival = first.kept[:length] * later.kept[:length] ** np.arange(rounds)[:, None]
    losses = np.vstack([first.lost[:length], later.lost[:length] * survival[:-1]])
    return survival, (eigenvalues * (signal * losses.cumsum(axis=0)) ** 2).sum(axis=1)
