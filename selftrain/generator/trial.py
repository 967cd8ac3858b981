"""The explicit data of one trial."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import count, islice, repeat
from typing import Literal

import numpy as np

from selftrain.configs import Config
from selftrain.configs.settings import T_FREEDOM
from selftrain.generator.block import stream
from selftrain.generator.spectrum import Array, leading_eigenvalues, leading_signal

Basis = Literal["random", "eigen"]
Shape = tuple[int, int]
Draw = Callable[[np.random.Generator, Shape], Array]


def _half_signs(rng: np.random.Generator, shape: Shape) -> Array:
    return np.subtract(rng.integers(2, size=shape, dtype=bool), 0.5)


def _unequal_rows(rng: np.random.Generator, shape: Shape) -> Array:
    entries = rng.standard_normal(shape)
    divisors = np.sqrt(rng.chisquare(T_FREEDOM, (shape[0], 1)))
    return entries / divisors


# How to draw a design's entries, and their variance.
COVARIATES: dict[str, tuple[Draw, float]] = {
    "gaussian": (lambda rng, shape: rng.standard_normal(shape), 1),
    "rademacher": (_half_signs, 1 / 4),
    "student_t": (lambda rng, shape: rng.standard_t(10, shape), 10 / 8),
    "multivariate_t": (_unequal_rows, 1 / (T_FREEDOM - 2)),
}


@dataclass(frozen=True)
class Trial:
    """The data of trial number `index` of a run.

    Batches are drawn as they are read, and are the same each time.

    >>> from selftrain import draw_trial
    >>> config = {"covariance": {"kind": "isotropic"}, "signal": [2], "n": 5, "p": 10, "T": 3}
    >>> trial = draw_trial(config | {"trials": 1, "seed": 1, "engine": "dense"}, 0)
    >>> len(list(trial.unlabeled)), float(trial.risk(0 * trial.beta))
    (3, 4.0)
    """

    config: Config
    index: int

    @cached_property
    def eigenvalues(self) -> Array:
        """Σ's p eigenvalues, which are its diagonal in the eigenbasis."""
        return leading_eigenvalues(self.config.covariance, self.config.p)

    @cached_property
    def beta(self) -> Array:
        """The true coefficients, of length p."""
        return leading_signal(self.config, self.config.p)

    @cached_property
    def X(self) -> Array:
        """The labelled rows, n × p."""
        return next(self._designs(phase=0))

    @cached_property
    def y(self) -> Array:
        """Their labels."""
        return np.asarray(self.X @ self.beta + next(self._noises(phase=0)))

    @property
    def unlabeled(self) -> Iterator[Array]:
        """The rows that each of rounds 1..T is given, before `keep_share` drops any or others are added."""
        designs = self._designs(phase=1)
        if self.config.design == "labelled":
            designs = repeat(self.X)
        elif self.config.design == "reused":
            designs = repeat(next(designs))
        return islice(designs, self.config.T)

    @property
    def label_noise(self) -> Iterator[Array]:
        """What rounds 1..T add to their pseudo-labels: zeros, unless `pseudo_label_sigma` is set."""
        return islice(self._noises(phase=1), self.config.T)

    def risk(self, coefs: Array) -> Array:
        """(β̂ − β)ᵀΣ(β̂ − β) for each row of `coefs`."""
        return np.asarray(((coefs - self.beta) ** 2 * self.eigenvalues).sum(axis=-1))

    def _designs(self, phase: int) -> Iterator[Array]:
        config, settings = self.config, self.config.phase(phase)
        rng = stream(config.seed, self.index, phase)
        draw, variance = COVARIATES[config.covariates]
        scale = np.sqrt(leading_eigenvalues(settings.covariance, config.p) / variance)
        scaled = slice(None)
        if variance == 1 and settings.spikes is not None:  # the bulk's scale is then 1
            scaled = slice(len(settings.spikes))
        while True:
            entries = draw(rng, (settings.drawn, config.p))
            entries[:, scaled] *= scale[scaled]
            yield entries

    def _noises(self, phase: int) -> Iterator[Array]:
        settings = self.config.phase(phase)
        if not settings.noise:
            return repeat(np.zeros(settings.rows))
        rng = stream(self.config.seed, self.index, phase, 1)
        return (rng.normal(0, settings.noise, settings.rows) for _ in count())
