"""The paper's Theorem 3.2: the limit as n and p grow together."""

from itertools import pairwise

import numpy as np

from selftrain.configs.settings import OBSERVERS, Settings
from selftrain.configs.support import UNEQUAL_ROWS, Support
from selftrain.generator.spectrum import dot
from selftrain.generator.theory.batch import Batch, Curves

FEATURES = {
    "covariance=isotropic",
    "covariance=spiked",
    "signal=power_law",
    "covariates=rademacher",
    "covariates=student_t",
    UNEQUAL_ROWS,
    "n_fresh",  # this and the next only where there is no later round for them to act on
    "pseudo_label_sigma",
}


def _limit(config: Settings) -> str | None:
    if config.p <= config.n:
        return "it needs p above n"
    if config.T and (config.n_fresh != config.n or config.pseudo_label_sigma):
        return "it needs later rounds of n rows with no noise"
    return None


SUPPORT = Support(FEATURES, _limit, ignored=OBSERVERS)


def closed_form(batch: Batch) -> list[Curves]:
    """Bias and variance for t = 0..T as n → ∞, for spikes over a unit bulk.

    With τ = p/n − 1, a spike s keeps the share k = s/(s + τ) of its signal r in each round:

        Bₜ = Σ r² s (1 − kᵗ⁺¹)²        Vₜ = Vₜ₋₁/(1 + τ) + Σ τ r² s k²ᵗ/(s + τ)²

    The sums run over the spikes, and σ²/τ is the first term of V₀. Signal in the bulk is a spike of 1.
    """
    (values, _, signal), rows, noise, *_ = batch.phases[0]
    spikes = min(batch.example.spike_count, signal.shape[1])
    s = np.column_stack([values[:, :spikes], np.ones(len(rows))])
    energy = s * np.column_stack([signal[:, :spikes] ** 2, dot(signal[:, spikes:], signal[:, spikes:])])
    tau = (batch.p - rows) / rows
    t, log_k = np.array(batch.moving_rounds)[:, None, None], -np.log1p(tau[:, None] / s)
    bias = dot(energy, np.expm1((t + 1) * log_k) ** 2)
    variance = tau * dot(energy / (s + tau[:, None]) ** 2, np.exp(2 * t * log_k))
    variance[0] += noise / tau
    for before, after in pairwise(variance):
        after += before / (1 + tau)
    return batch.curves(bias, variance)
