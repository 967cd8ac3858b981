"""A run under check, with what several checks need to know of it, each worked out once."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from selftrain.configs import Config, parse_config
from selftrain.generator import intervals, theory
from selftrain.generator.spectrum import Array, Eigenspaces, rounding_floor
from selftrain.tables.view import Run
from selftrain.validator import tolerances

ROUND_0 = {"n", "p", "covariance", "signal", "sigma", "ridge", "covariates", "trials", "seed"}


@dataclass(frozen=True)
class Theories:
    exact: theory.Curves | None
    equivalent: theory.Equivalent | None


@dataclass(frozen=True)
class Subject:
    run: Run
    comparisons: int  # the Monte Carlo comparisons of the whole build, which share one false-alarm rate
    is_enlarged: bool

    @property
    def config(self) -> Config:
        return self.run.config

    @property
    def all_trials_published(self) -> bool:
        return self.config.published_trials == self.config.trials

    @cached_property
    def theories(self) -> Theories:
        return Theories(theory.exact_mean(self.config), theory.deterministic_equivalent(self.config))

    @cached_property
    def first_round(self) -> theory.Equivalent:
        """The equivalent of round 0 alone, which every run has."""
        equivalent = theory.deterministic_equivalent(self.first_config)
        assert equivalent is not None
        return equivalent

    @cached_property
    def first_config(self) -> Config:
        """The run without its later rounds and their settings."""
        return parse_config(self.config.model_dump(include=ROUND_0) | {"T": 0}, "theory")

    @cached_property
    def spaces(self) -> Eigenspaces:
        return Eigenspaces.of(self.config)

    @cached_property
    def floor(self) -> float:
        """A simulated risk below this is rounding error."""
        return rounding_floor(self.config)

    @cached_property
    def skewness(self) -> Array:
        return intervals.skewness_bound(self.config)

    @cached_property
    def critical_value(self) -> Array:
        """The standard errors by which a correct mean may be off, by round. NaN where there are none."""
        skewness = np.where(np.isnan(self.run.curve.sim_se), np.nan, self.skewness)
        return tolerances.critical_value(self.config.trials, self.comparisons, skewness)

    def nulls(self) -> Array:
        """A column with no value in any round."""
        return np.full(self.config.T + 1, np.nan)
