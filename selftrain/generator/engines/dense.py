"""The algorithm as written, on explicit matrices. It samples every config, at O(n²p) a round."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, repeat

import numpy as np

from selftrain.configs import Config
from selftrain.generator.block import Block, stream
from selftrain.generator.ridge import factor
from selftrain.generator.spectrum import Array, leading_eigenvalues, leading_signal
from selftrain.generator.training import Round, factored, train

STUDENT_DOF = 10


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
        return self._design(0)

    @cached_property
    def y(self) -> Array:
        return self.X @ self.beta + self._noise(0)

    @property
    def unlabeled(self) -> Iterator[Array]:
        """The designs of rounds 1..T."""
        if self.config.design == "reused":
            return repeat(self._design(1), self.config.T)
        return map(self._design, range(1, self.config.T + 1))

    @property
    def label_noise(self) -> Iterator[Array]:
        """What rounds 1..T add to their pseudo-labels: zeros, unless `pseudo_label_sigma` is set."""
        return map(self._noise, range(1, self.config.T + 1))

    def risk(self, coefs: Array) -> Array:
        """(β̂ − β)ᵀΣ(β̂ − β) for each row of `coefs`."""
        return np.asarray(((coefs - self.beta) ** 2 * self.eigenvalues).sum(axis=-1))

    def _design(self, t: int) -> Array:
        rng, shape = stream(self.config.seed, self.index, t), (self.config.round(t)[0], self.config.p)
        match self.config.covariates:
            case "gaussian":
                entries, variance = rng.standard_normal(shape), 1.0
            case "rademacher":
                entries, variance = rng.integers(2, size=shape, dtype=bool) - 0.5, 0.25
            case "student_t":
                entries, variance = rng.standard_t(STUDENT_DOF, shape), STUDENT_DOF / (STUDENT_DOF - 2)
        entries *= np.sqrt(self.eigenvalues / variance)
        return entries

    def _noise(self, t: int) -> Array:
        rows, sigma = self.config.round(t)
        return stream(self.config.seed, self.index, t, 1).normal(0, sigma, rows) if sigma else np.zeros(rows)


def sample(config: Config, trials: range) -> Block:
    support = np.flatnonzero(config.signal)
    measures = defaultdict(list)
    for index in trials:
        trial, teacher = Trial(config, index), 0.0 * leading_signal(config, config.p)
        scale = np.sqrt(trial.eigenvalues)
        for coef, residual, igcv in _rounds(trial):
            error, move, teacher = scale * (coef - trial.beta), scale * (coef - teacher), coef
            values = {
                "risk": error @ error,
                "error": error[support],
                "residual": residual,
                "move": move @ move,
            }
            for name, value in (values | {"igcv": igcv} if config.igcv else values).items():
                measures[name].append(value)
    return {
        name: np.stack(np.split(np.array(values), len(trials)), axis=-1) for name, values in measures.items()
    }


def _rounds(trial: Trial) -> Iterator[Round]:
    config = trial.config
    fits = factored(trial.unlabeled, config.ridge)
    if config.design == "reused":
        fits = (same for fit in islice(fits, 1) for same in repeat(fit, config.T))
    later = zip(fits, trial.label_noise, strict=True)
    return train(factor(trial.X, config.ridge), trial.y, later, config.igcv)
