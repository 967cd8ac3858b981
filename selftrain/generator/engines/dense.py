"""The algorithm as written, on explicit matrices. It samples every config, at O(n²p) a round."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import count, islice, repeat

import numpy as np

from selftrain.configs import Config
from selftrain.generator.block import Block, stream
from selftrain.generator.ridge import factor
from selftrain.generator.spectrum import Array, leading_eigenvalues, leading_signal
from selftrain.generator.training import Round, factored, train

# How to draw a design's entries, and their variance.
COVARIATES: dict[str, tuple[Callable[[np.random.Generator, tuple[int, int]], Array], float]] = {
    "gaussian": (lambda rng, shape: rng.standard_normal(shape), 1),
    "rademacher": (lambda rng, shape: np.subtract(rng.integers(2, size=shape, dtype=bool), 0.5), 1 / 4),
    "student_t": (lambda rng, shape: rng.standard_t(10, shape), 10 / 8),
}


@dataclass(frozen=True)
class Trial:
    """The data of one trial. Batches are drawn as they are read, and are the same each time."""

    config: Config
    index: int

    @cached_property
    def eigenvalues(self) -> Array:
        return leading_eigenvalues(self.config, self.config.p)

    @cached_property
    def beta(self) -> Array:
        return leading_signal(self.config, self.config.p)

    @cached_property
    def X(self) -> Array:
        return next(self._designs(stage=0))

    @cached_property
    def y(self) -> Array:
        return self.X @ self.beta + next(self._noises(stage=0))

    @property
    def unlabeled(self) -> Iterator[Array]:
        """The designs of rounds 1..T."""
        designs = self._designs(stage=1)
        return islice(repeat(next(designs)) if self.config.design == "reused" else designs, self.config.T)

    @property
    def label_noise(self) -> Iterator[Array]:
        """What rounds 1..T add to their pseudo-labels: zeros, unless `pseudo_label_sigma` is set."""
        return islice(self._noises(stage=1), self.config.T)

    def risk(self, coefs: Array) -> Array:
        """(β̂ − β)ᵀΣ(β̂ − β) for each row of `coefs`."""
        return np.asarray(((coefs - self.beta) ** 2 * self.eigenvalues).sum(axis=-1))

    def _designs(self, stage: int) -> Iterator[Array]:
        rng, shape = stream(self.config.seed, self.index, stage), (self.config.round(stage)[0], self.config.p)
        draw, variance = COVARIATES[self.config.covariates]
        scale = np.sqrt(self.eigenvalues / variance)
        while True:
            entries = draw(rng, shape)
            entries *= scale
            yield entries

    def _noises(self, stage: int) -> Iterator[Array]:
        rows, sigma = self.config.round(stage)
        if not sigma:
            return repeat(np.zeros(rows))
        rng = stream(self.config.seed, self.index, stage, 1)
        return (rng.normal(0, sigma, rows) for _ in count())


def sample(config: Config, trials: range) -> Block:
    support, scale = np.flatnonzero(config.signal), np.sqrt(leading_eigenvalues(config, config.p))
    names = ("risk", "move", "residual", "igcv")[: 3 + config.igcv]
    values = np.empty((len(names), config.T + 1, len(trials)))
    errors = np.empty((config.T + 1, len(support), len(trials)))
    for i, index in enumerate(trials):
        trial = Trial(config, index)
        teacher = np.zeros(config.p)
        for t, (coef, residual, igcv) in enumerate(_rounds(trial)):
            error = scale * (coef - trial.beta)
            move, teacher = error - teacher, error
            values[:, t, i] = (error.dot(error), move.dot(move), residual, igcv)[: len(names)]
            errors[t, :, i] = error[support]
    return dict(zip(names, values, strict=True), error=errors)


def _rounds(trial: Trial) -> Iterator[Round]:
    config = trial.config
    first = factor(trial.X, config.ridge)
    fits = factored(first, trial.unlabeled, config.ridge)
    if config.design == "reused":
        fits = (same for fit in islice(fits, 1) for same in repeat(fit, config.T))
    later = zip(fits, trial.label_noise, strict=True)
    return train(first, trial.y, later, config.igcv)
