"""Mean risk without simulation. docs/method.md gives the formulas."""

from typing import NamedTuple

import numpy as np

from selftrain.configs import Config
from selftrain.configs.support import ANY_COVARIANCE, OBSERVERS, Support
from selftrain.generator.spectrum import Array, Eigenspaces, null_risk, tracked_directions

ROUNDS = {"ridge", "n_fresh", "pseudo_label_sigma", "design=reused"}
SUPPORT = Support(
    {*ANY_COVARIANCE, *ROUNDS, "covariates=rademacher", "covariates=student_t"}, ignored=OBSERVERS
)


def _round(config: Config, t: int) -> tuple[int, float]:
    return config.stage(t).rows, config.stage(t).noise


class Curves(NamedTuple):
    """Squared bias and variance for t = 0..T."""

    bias: Array
    variance: Array

    @property
    def risk(self) -> Array:
        return self.bias + self.variance


def closed_form(config: Config) -> Curves | None:
    """The n → ∞ limit for spikes over a unit bulk, or None where it does not apply.

    With τ = p/n − 1, a spike s keeps the share k = s/(s + τ) of its signal r in each round.
    """
    plain = (
        not config.ridge and config.design == "fresh" and (not config.T or _round(config, 1) == (config.n, 0))
    )
    if config.spikes is None or config.p <= config.n or not plain or SUPPORT.refusal(config):
        return None
    s, r = tracked_directions(config)
    tau = (config.p - config.n) / config.n
    t = np.arange(config.T + 1)[:, None]
    log_k = -np.log1p(tau / s)
    bias = (r**2 * s * np.expm1((t + 1) * log_k) ** 2).sum(axis=1)
    variance = (tau * r**2 * s / (s + tau) ** 2 * np.exp(2 * t * log_k)).sum(axis=1)
    variance[0] += config.sigma**2 / tau
    for i in range(config.T):
        variance[i + 1] += variance[i] / (1 + tau)
    return Curves(bias, variance)


class Shrinkage(NamedTuple):
    """What one round does to each eigenspace, in the deterministic equivalent."""

    kappa: float
    kept: Array  # q = λ/(λ + κ)
    lost: Array  # 1 − q
    slack: float  # d = 1 − Σq²/n, which vanishes at the interpolation threshold

    @classmethod
    def of(cls, spaces: Eigenspaces, rows: int, ridge: float) -> "Shrinkage":
        kappa = spaces.kappa(rows, ridge)
        kept, lost = spaces.values / (spaces.values + kappa), kappa / (spaces.values + kappa)
        slack = ridge / kappa + spaces.total(kept * lost) / rows if kappa else 1 - spaces.counts.sum() / rows
        return cls(kappa, kept, lost, float(slack))


def shrinkages(config: Config, spaces: Eigenspaces) -> dict[int, Shrinkage]:
    """By row count, of which a run has at most two."""
    return {
        rows: Shrinkage.of(spaces, rows, config.ridge) for rows in {stage.rows for stage in config.stages}
    }


class Equivalent(NamedTuple):
    curves: Curves
    survival: Array  # E β̂_j / β_j, by round and coordinate of the signal
    kappa: float  # at round 0
    dof: float  # the least n·d over the rounds: finite-size errors are of order 1/dof
    rows: int  # the least n over the rounds


def deterministic_equivalent(config: Config) -> Equivalent | None:
    """Any spectrum and ridge, at the run's own n and p. None for a reused design with ridge or noise.

    Everything is in units of risk: `energy` is λβ² and `spread` is λ·Var β̂, per coordinate.
    """
    reused = config.design == "reused"
    if SUPPORT.refusal(config) or (reused and (config.ridge or config.pseudo_label_sigma)):
        return None
    spaces = Eigenspaces.of(config)
    rounds = shrinkages(config, spaces)
    k = len(spaces.signal)
    energy, spread = spaces.values[:k] * spaces.signal**2, np.zeros(len(spaces.values))
    log_survival, variance = np.zeros((config.T + 2, k)), np.empty(config.T + 1)
    squares = {rows: (step.kept**2, step.lost**2) for rows, step in rounds.items()}
    for t in range(config.T + 1):
        rows, noise = _round(config, t)
        log_survival[t + 1] = log_survival[t]
        if t < 2 or not reused:
            kept2, lost2 = squares[rows]
            mean2 = energy * np.exp(2 * log_survival[t])
            gamma2 = effective_noise(noise, spaces, lost2, mean2, spread) / rounds[rows].slack
            spread += gamma2 / rows
            spread *= kept2
            log_survival[t + 1] -= np.log1p(rounds[rows].kappa / spaces.values[:k])
        variance[t] = spaces.total(spread)
    bias = (energy * np.expm1(log_survival[1:]) ** 2).sum(axis=1)
    dof = min(rows * step.slack for rows, step in rounds.items())
    kappa = rounds[config.n].kappa
    return Equivalent(Curves(bias, variance), np.exp(log_survival[1:]), kappa, dof, min(rounds))


def effective_noise(noise: float, spaces: Eigenspaces, lost2: Array, mean2: Array, spread: Array) -> float:
    """Label noise, plus the part of the teacher that the student cannot fit: of its mean and its variance."""
    return noise**2 + float((lost2[: len(mean2)] * mean2).sum()) + spaces.total(lost2 * spread)


def exact_risk(config: Config) -> Array | None:
    """The mean risk at finite n, from Wishart moments: for an isotropic covariance, or for p < n."""
    if SUPPORT.refusal(config) or config.ridge or config.covariates != "gaussian" or config.design != "fresh":
        return None
    isotropic = config.spikes is not None and set(config.spikes) <= {1}
    if not isotropic and any(stage.rows < config.p for stage in config.stages):
        return None
    survival, noise_risk, risk = 1.0, 0.0, np.empty(config.T + 1)
    signal_risk = null_risk(config)
    for t in range(config.T + 1):
        rows, noise = _round(config, t)
        rank, gap = min(rows, config.p), abs(config.p - rows)
        survival *= rank / config.p
        noise_risk = noise_risk * rank / config.p + (noise**2 * rank / (gap - 1) if noise else 0)
        risk[t] = signal_risk * (1 - survival) + noise_risk
    return risk


def finite_variance(config: Config) -> np.ndarray[tuple[int], np.dtype[np.bool_]]:
    """By round. Noise fitted with no ridge and |p − n| ≤ 3 gives the risk an infinite variance for good."""
    rounds = (_round(config, t) for t in range(config.T + 1))
    wild = [not config.ridge and noise > 0 and abs(config.p - rows) <= 3 for rows, noise in rounds]
    return ~np.logical_or.accumulate(wild)
