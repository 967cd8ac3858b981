"""A run under check, with what several checks need to know of it, each worked out once."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from selftrain.configs import OBSERVERS, Config, round_0_alone
from selftrain.configs.support import (
    ANY_COVARIANCE,
    ANY_COVARIANCE_FRESH,
    UNEQUAL_ROWS,
    ZERO_EIGENVALUES,
    Support,
)
from selftrain.generator import intervals, theory
from selftrain.generator.spectrum import Array, Eigenspaces, rounding_floor
from selftrain.tables.view import Run
from selftrain.validator import tolerances

# The features that the checks were written for. A check that reasons about the procedure declines any other.
KNOWN = {
    *ANY_COVARIANCE,
    *ANY_COVARIANCE_FRESH,
    ZERO_EIGENVALUES,
    "signal=power_law",
    "ridge",
    "covariates=rademacher",
    "covariates=student_t",
    "n_fresh",
    "pseudo_label_sigma",
    "ridge_fresh",
    "keep_share",
    "momentum",
    "rescale",
    "design=reused",
    "design=labelled",
    "design=accumulate",
}
EQUAL_ROWS, ANY_ROWS = Support(KNOWN, ignored=OBSERVERS), Support(KNOWN | {UNEQUAL_ROWS}, ignored=OBSERVERS)


@dataclass(frozen=True)
class Subject:
    run: Run
    theories: theory.Theories  # worked out anew, so that the tables' code is not trusted
    first_round: theory.Theories  # the theories of round 0 alone
    comparisons: int  # the Monte Carlo comparisons of the whole build, which share one false-alarm rate
    is_enlarged: bool  # whether it is simulated again at a far larger n

    @property
    def config(self) -> Config:
        return self.run.config

    @property
    def all_trials_published(self) -> bool:
        return self.config.published_trials == self.config.trials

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


def subjects(runs: list[Run], enlarged: set[str]) -> Iterator[Subject]:
    theories = theory.solve([run.config for run in runs])
    wanted = [run for run, each in zip(runs, theories, strict=True) if run.igcv or not each.equivalent]
    alone = [round_0_alone(run.config) for run in wanted]
    first_rounds = dict(zip(wanted, theory.solve(alone, ["exact", "equivalent"]), strict=True))
    comparisons = tolerances.comparisons(runs)
    for run, each in zip(runs, theories, strict=True):
        yield Subject(run, each, first_rounds.get(run, each), comparisons, run.run_id in enlarged)
