"""The paper's Theorem 3.2: the limit as n and p grow together."""

from dataclasses import replace

import numpy as np

from selftrain.configs.settings import Settings
from selftrain.configs.support import OBSERVERS, Support
from selftrain.generator.spectrum import tracked_directions
from selftrain.generator.theory.curves import Curves

FEATURES = {
    "covariance=isotropic",
    "covariance=spiked",
    "signal=power_law",
    "covariates=rademacher",
    "covariates=student_t",
    "n_fresh",  # this and the next only where there is no later round for them to act on
    "pseudo_label_sigma",
}


def _limit(config: Settings) -> str | None:
    if config.p <= config.n:
        return "it needs p above n"
    if config.T and config.phase(1) != replace(config.phase(0), noise=0):
        return "it needs later rounds of n rows with no noise"
    return None


SUPPORT = Support(FEATURES, _limit, ignored=OBSERVERS)


def closed_form(config: Settings) -> Curves | None:
    """Bias and variance for t = 0..T as n → ∞, for spikes over a unit bulk. None where it does not apply.

    With τ = p/n − 1, a spike s keeps the share k = s/(s + τ) of its signal r in each round:

        Bₜ = Σ r² s (1 − kᵗ⁺¹)²        Vₜ = Vₜ₋₁/(1 + τ) + Σ τ r² s k²ᵗ/(s + τ)²

    The sums run over the spikes, and σ²/τ is the first term of V₀.
    """
    if SUPPORT.refusal(config):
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
