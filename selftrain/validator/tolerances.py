"""How far a correct simulation may lie from a formula. docs/validation.md gives the reasons."""

import math

import numpy as np

from selftrain.configs import Config
from selftrain.generator import intervals
from selftrain.generator.spectrum import Array
from selftrain.generator.theory.accuracy import EXCESS_KURTOSIS
from selftrain.tables.view import Run

FALSE_ALARM = 1e-3  # the chance that a correct build fails any Monte Carlo comparison
COMPARISONS_A_ROUND = 6  # at most: risk, bias, move, iGCV, the closed form and the logbook
SOLVER_ERROR = 1e-7  # of the risk: the samplers' iterative solves stop at a tenth of this
DECAYED = 1e-12  # of the run's largest risk: what is left of that is its rounding error
LEAST_DOF = 20  # n·d, below which the equivalent's error is no longer of first order
LEAST_IGCV_DOF = 8  # below this, a fit with one row fewer is a different problem


def comparisons(runs: list[Run]) -> int:
    """An upper bound on the build's Monte Carlo comparisons."""
    rounds = sum(run.config.T + 1 for run in runs)
    survivals = sum(len(run.directions.t) for run in runs if run.directions)
    shares = sum(2 * len(run.stopping) for run in runs)
    return COMPARISONS_A_ROUND * rounds + survivals + shares


def critical_value(trials: int, comparisons: int, skewness: Array) -> Array:
    """The standard errors by which a correct mean may be off, by round."""
    return intervals.simultaneous_factor(FALSE_ALARM, comparisons, trials, skewness)


def hoeffding(trials: int, comparisons: int) -> float:
    """How far the share in a sample of this many trials may lie from that in all of them."""
    return math.sqrt(math.log(2 * comparisons / FALSE_ALARM) / (2 * trials))


def bias_error(z: Array, bias_se: Array, variance: Array, trials: int) -> Array:
    """The bias is a sum of squared means, so an error of z standard errors in each has a second-order term.

    That term is (z² + 1) times the sum of their squared errors, for which there are two upper bounds.
    """
    squared_errors = np.minimum(variance / trials, bias_se / math.sqrt(2))
    return np.asarray(z * bias_se + (z**2 + 1) * squared_errors)


def numerical_error(risk: Array, floor: float) -> Array:
    return SOLVER_ERROR * risk + DECAYED * float(risk.max()) + floor


def igcv_share(config: Config, dof: float) -> float:
    """Mean iGCV's distance from risk + σ², as a share of that, given round 0's n·d."""
    return (6 + 3 * abs(EXCESS_KURTOSIS[config.covariates])) / dof
