"""How skewed a run's risk can be, and so how wide a 95% interval for its mean must be.

The bound comes from the config alone. A sample's own skewness will not do: it looks mildest in just those
samples that missed the tail. docs/intervals.md has the reasoning and the measured coverage.
"""

import math
from functools import cache, lru_cache

import numpy as np
from numpy.typing import ArrayLike

from selftrain.configs import Config
from selftrain.configs.fields import Covariance
from selftrain.generator.spectrum import Array, Eigenspaces

Z = 1.959964  # the normal quantile of a 95% interval
LEAST_TRIALS = 30
USUAL_SKEWNESS = 3  # a risk is a quadratic form in nearly Gaussian errors, and χ²₁ has 2.83
TRIALS_PER_SQUARED_SKEWNESS = 3  # with fewer, the expansion behind `interval_factor` does not hold
SPARE = 1e-6  # of a trial. Some bounds call for a whole number of trials, where rounding must not decide.
# A round multiplies the model's energy by a factor whose relative variance is at most this times d/n.
RIDGELESS_SPREAD, RIDGE_SPREAD = 2, 8
FITS_REMEMBERED = 1024  # a sweep repeats the same few
WILD = 100  # a log-variance past which no number of trials would do


def skewness_bound(config: Config) -> Array:
    """By round: the larger of two skewnesses, or infinity where the risk may have no third moment.

    At its most skewed, one fit's risk is a squared normal over a χ² with ν = nd + 1 degrees of freedom,
    which is F(1, ν). The slack d = 1 − Σq²/n vanishes as p nears n. Many rounds multiply such factors
    together, which tends to a lognormal.
    """
    rounds = range(config.T + 1 if config.design == "accumulate" else len(config.phases))
    distinct = np.array(
        [
            _one_fit(config.phase(t).covariance, config.p, config.fitted_rows(t), config.phase(t).ridge)
            for t in rounds
        ]
    )
    freedom, spread = distinct[np.minimum(np.arange(config.T + 1), rounds[-1])].T
    if config.rescale:  # the multiplier is one more fit, of one coefficient to n rows
        freedom[1:] = np.minimum(freedom[1:], config.n)
    return np.maximum(_f_skewness(np.minimum.accumulate(freedom)), _lognormal_skewness(spread.cumsum()))


@lru_cache(maxsize=FITS_REMEMBERED)
def _one_fit(covariance: Covariance, p: int, rows: int, ridge: float) -> tuple[float, float]:
    """Its ν, and the relative variance of its factor."""
    spaces = Eigenspaces.without_signal(covariance, p)
    kappa = spaces.kappa(rows, ridge)
    if not kappa:  # least squares on more rows than directions passes its teacher on unchanged
        return float(rows - spaces.rank + 1), 0.0
    slack = float(1 - spaces.total((spaces.values / (spaces.values + kappa)) ** 2) / rows)
    return rows * slack + 1, (RIDGE_SPREAD if ridge else RIDGELESS_SPREAD) * max(slack, 0) / rows


def _f_skewness(freedom: Array) -> Array:
    """The skewness of F(1, ν). It falls to that of χ²₁, 2.83, and is infinite up to ν = 6."""
    nu = np.where(freedom > 6, freedom, np.nan)
    return np.where(freedom > 6, nu / (nu - 6) * np.sqrt(8 * (nu - 4) / (nu - 1)), np.inf)


def _lognormal_skewness(log_variance: Array) -> Array:
    growth = np.expm1(np.minimum(log_variance, WILD))
    return np.asarray((growth + 3) * np.sqrt(growth))


def interval_factor(skewness: ArrayLike, trials: ArrayLike) -> Array:
    """How many standard errors make a 95% interval for a mean, or NaN if the trials are too few for any."""
    skewness, trials = np.asarray(skewness), np.asarray(trials)
    enough = np.maximum(LEAST_TRIALS, TRIALS_PER_SQUARED_SKEWNESS * np.square(skewness) + SPARE) <= trials
    return np.where(enough, expanded_factor(skewness, trials), np.nan)


def expanded_factor(skewness: ArrayLike, trials: ArrayLike) -> Array:
    """By the Edgeworth expansion of a studentised mean, ±Z falls short by a share (γ² + 2)/trials."""
    return np.asarray(Z * (1 + (np.asarray(skewness) ** 2 + 2) / np.maximum(trials, 1)))


def simultaneous_factor(level: float, comparisons: int, trials: int, skewness: ArrayLike = 0.0) -> Array:
    """How many standard errors all of several means stay within, but for a chance of `level`.

    It is Bonferroni's two-sided Student quantile, plus the Cornish–Fisher term for a skewed mean.
    A skewness below the usual one counts as that.
    """
    z = _student_quantile(level / (2 * comparisons), trials - 1)
    return np.asarray(z + np.maximum(skewness, USUAL_SKEWNESS) * (2 * z**2 + 1) / (6 * math.sqrt(trials)))


@cache
def _student_quantile(upper_tail: float, freedom: int) -> float:
    from scipy.special import stdtrit

    return -float(stdtrit(freedom, upper_tail))
