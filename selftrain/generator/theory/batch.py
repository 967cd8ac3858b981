"""What the theories share: runs as a batch of arrays, and the curves that come back.

A batch's runs are alike in their shapes and in which formulas apply, so each theory is written once, on
arrays with one row a run. No run's numbers depend on the others in its batch.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from selftrain.configs.settings import T_FREEDOM, Phase, Settings
from selftrain.configs.support import UNEQUAL_ROWS
from selftrain.generator.spectrum import Array, Eigenspaces

# A ridgeless, noiseless round projects its teacher onto the span of its rows, and a model that was fitted to
# those rows already lies there. So in these designs the model stops after the last round with new rows.
LAST_NEW_ROWS = {"labelled": 0, "reused": 1}
# What both theories at the run's own n cover, within `shared_limit`.
SHARED_FEATURES = frozenset(
    {
        "signal=power_law",
        "n_fresh",
        "pseudo_label_sigma",
        "momentum",
        UNEQUAL_ROWS,
        *(f"design={d}" for d in LAST_NEW_ROWS),
    }
)
# A `multivariate_t` row is √w times a Gaussian one. An interpolating fit sees only the noise over √w.
MEAN_INVERSE_WEIGHT = T_FREEDOM / (T_FREEDOM - 2)


class Curves(NamedTuple):
    """The mean risk's two parts, each an array over the rounds t = 0..T."""

    bias: Array  # squared: the risk of the mean model E β̂ₜ
    variance: Array

    @property
    def risk(self) -> Array:
        return self.bias + self.variance

    def up_to(self, last_round: int) -> Curves:
        return Curves(self.bias[: last_round + 1], self.variance[: last_round + 1])


class Fits(NamedTuple):
    """One phase of a batch's runs."""

    spaces: Eigenspaces
    rows: Array
    noise: Array  # the variance of the label noise, as Gaussian rows would have to have it
    ridge: Array
    momentum: Array


def shared_limit(config: Settings) -> str | None:
    if config.design in LAST_NEW_ROWS and (config.phase(1).ridge or config.pseudo_label_sigma):
        return f"it covers the {config.design} design only if later rounds have no ridge and no noise"
    if config.momentum and (config.design != "fresh" or config.keep_share < 1):
        return "it covers momentum only for fresh rows with no filter"
    has_unequal_rows = config.covariates == "multivariate_t"
    if has_unequal_rows and any(_weighs_rows(phase, config.p) for phase in config.phases):
        return "for rows of unequal length, it covers only unfiltered fits that pass through their labels"
    return None


def _weighs_rows(phase: Phase, p: int) -> bool:
    """Whether the fit would change if a row and its label were scaled together."""
    cannot_fit_noise = phase.noise > 0 and phase.rows > phase.rank(p)
    return phase.ridge > 0 or phase.keep_share < 1 or cannot_fit_noise


class Batch:
    def __init__(self, configs: list[Settings]) -> None:
        self.configs, self.example = configs, configs[0]
        self.p = np.array([config.p for config in configs], dtype=float)
        # The rounds that can change the model. All later ones repeat the last of these.
        self.moving_rounds = moving_rounds(self.example)

    @cached_property
    def phases(self) -> list[Fits]:
        first = self._fits(0, self._spaces(0))
        if not self.example.T:
            return [first]
        shifted = any(config.covariance_fresh for config in self.configs)
        return [first, self._fits(1, self._spaces(1) if shifted else first.spaces)]

    def _spaces(self, t: int) -> Eigenspaces:
        by_run = [Eigenspaces.of(config, t) for config in self.configs]
        values, counts, signals = zip(*by_run, strict=True)
        return Eigenspaces(np.array(values), np.array(counts), np.array(signals))

    def _fits(self, t: int, spaces: Eigenspaces) -> Fits:
        phases = [config.phases[t] for config in self.configs]
        settings = [(each.rows, each.noise, each.ridge, each.momentum) for each in phases]
        rows, noise, ridge, momentum = np.array(settings, dtype=float).T
        scale = MEAN_INVERSE_WEIGHT if self.example.covariates == "multivariate_t" else 1
        return Fits(spaces, rows, scale * noise**2, ridge, momentum)

    def to_horizon(self, values: Array) -> Array:
        """From the moving rounds on the first axis and runs on the second, to runs and then all rounds."""
        return values[np.minimum(np.arange(self.example.T + 1), len(values) - 1)].swapaxes(0, 1)

    def curves(self, bias: Array, variance: Array) -> list[Curves]:
        """Each run's, from arrays as `to_horizon` takes them."""
        return list(map(Curves, self.to_horizon(bias), self.to_horizon(variance), strict=True))


def moving_rounds(config: Settings) -> range:
    return range(min(config.T, LAST_NEW_ROWS.get(config.design, config.T)) + 1)
