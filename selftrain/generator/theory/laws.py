"""Four laws for the paper's procedure, with all the signal on one spike. docs/method.md derives them."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from selftrain.configs.settings import Settings
from selftrain.generator.spectrum import Array, signal_of
from selftrain.generator.theory.batch import Curves

FADED = 1e-12  # of the signal: a smaller mean cannot be recovered from the bias


@dataclass(frozen=True)
class OneSpike:
    """A spike s with a signal of size r, at ρ > 1, the label noise σ and n rows. Any may be arrays."""

    s: Any
    rho: Any
    sigma: Any
    n: Any
    r: Any = 1.0

    @classmethod
    def of(cls, config: Settings) -> Self:
        assert config.spikes
        return cls(config.spikes[0], config.rho, config.sigma, config.n, abs(signal_of(config)[0]))

    @property
    def tau(self) -> Any:
        return self.rho - 1

    @property
    def k(self) -> Any:
        """The share of the signal that a round keeps."""
        return self.s / (self.s + self.tau)

    # 1. When self-training helps.

    @property
    def least_noise(self) -> Any:
        """As n → ∞ and for s > 1, some round beats round 0 exactly when σ² is above this."""
        s, rho, tau = self.s, self.rho, self.tau
        return self.r**2 * tau * s * ((rho * self.k + tau) ** 2 - rho * tau) / (s + tau) ** 2

    # 2. The best round, and the contest with ridge. These are approximations for a strong spike.

    @property
    def w(self) -> Any:
        """W: the e-folds by which the noise has fallen at the best round."""
        from scipy.special import lambertw

        scale = self.sigma**2 * self.s * self.rho * np.log(self.rho) ** 2 / (2 * self.r**2 * self.tau**3)
        return lambertw(scale).real

    @property
    def best_round(self) -> Any:
        """Before it is rounded."""
        return self.w / np.log(self.rho) - 1

    @property
    def least_risk(self) -> Any:
        from_rounds = (self.tau / np.log(self.rho)) ** 2 * self.w * (self.w + 2)
        floor = self.sigma**2 * (self.rho + 1) / (self.tau * self.n)
        return self.r**2 / self.s * (from_rounds + self.rho) + floor

    @property
    def tuned_ridge_risk(self) -> Any:
        return 2 * self.sigma * self.r * np.sqrt(self.rho / self.s) + self.sigma**2 / self.n

    # 3. What Theorem 3.2 lacks at a finite n.

    def leak(self, t: Any) -> Any:
        """The label noise that has reached the spike by round t, where it is kept like signal."""
        return (
            self.sigma**2
            * (self.rho + 1 - self.rho ** (-1.0 * t))
            * self.k ** (2 * t + 2)
            / (self.tau * self.n)
        )

    # 4. Self-training is a power method.

    @property
    def threshold(self) -> Any:
        """The spike above which the signal outlasts the noise."""
        return 1 + np.sqrt(self.rho)

    @property
    def settled_overlap(self) -> Any:
        """cos² between the model and β, as n and then t grow. It is also PCA's overlap on n rows."""
        u = np.maximum(self.s - 1, np.sqrt(self.rho))  # below the threshold, the overlap is 0
        return (1 - self.rho / u**2) / (1 + self.rho / u)

    def top_component_risk(self, rows: Any) -> Any:
        """About the risk of fitting the n labels to the top principal component of that many rows."""
        overlap = replace(self, rho=self.rho * self.n / rows).settled_overlap
        at_best_length = self.r**2 * self.s * (1 - overlap) / (self.s * overlap + 1 - overlap)
        return at_best_length + (self.sigma**2 + at_best_length) / self.n

    def mean(self, curves: Curves) -> Array:
        """The model's mean on the spike by round, or NaN once it has faded."""
        mean = self.r - np.sqrt(curves.bias / self.s)
        return np.asarray(np.where(mean > FADED * self.r, mean, np.nan))

    def overlap(self, curves: Curves) -> Array:
        """cos² by round, from the mean squared lengths. V counts the spike s times, so this is O(s/n) low."""
        return np.asarray(1 / (1 + curves.variance / self.mean(curves) ** 2))

    def rescaled_risk(self, curves: Curves) -> Array:
        """The mean risk of each round's model, times the best fixed number for that round."""
        return np.asarray(self.r**2 * self.s / (1 + self.s * self.mean(curves) ** 2 / curves.variance))
