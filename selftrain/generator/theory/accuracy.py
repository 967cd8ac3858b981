"""How far the deterministic equivalent may be from the true mean risk. docs/validation.md gives the reasons.

This one estimate decides where the equivalent is given as the answer, and what the validator allows it.
"""

import numpy as np

from selftrain.generator.spectrum import UNDERFLOW, Array

# Past this, the equivalent is not given as the answer. Some runs have exactly 25%, so the edge is beside it.
LARGEST_ERROR = 0.25 - 1e-9
# Where `multivariate_t` rows have a theory, their mean risk is exactly that of Gaussian ones.
EXCESS_KURTOSIS = {"gaussian": 0, "rademacher": -2, "student_t": 1, "multivariate_t": 0}
E_FOLDS = 5  # of decay in the risk add as much error as one more fit
WILD = 100  # the log of an error past which its size no longer matters


def one_fit_error(covariates: str, rows: Array, dof: Array, from_ridge: Array | float = 0.0) -> Array:
    """The relative error of a single fit. For a large spiked run it comes to (3 + 1.5/(ρ − 1))/n.

    `from_ridge` is the share of the risk that a small ridge causes in a nearly square design. That part goes
    as 1/d³, where the rest goes as 1/d, so its error is three times as large.
    """
    kurtosis = 3 * abs(EXCESS_KURTOSIS[covariates])
    return ((1.5 + kurtosis) / rows + (1.5 + 3 * from_ridge) / dof) * (1 + 10 / dof)


def spread_of_power(power: Array, dof: Array) -> Array:
    """How far the mean of a high power of round 0's noise is above that power of its mean, by round.

    `one_fit_error` covers the first power.
    """
    return np.asarray((np.maximum.accumulate(np.maximum(power**2, 1)) - 1) / dof)


def error_by_round(risk: Array, one_fit: Array, spread: Array | float) -> Array:
    """The relative error by round. `spread` is the part that comes from the variation between trials."""
    risk = np.maximum(risk, UNDERFLOW)
    # An error in a rate of decay compounds as the risk falls.
    e_folds = np.log(np.maximum.accumulate(risk) / risk)
    from_decay = one_fit * e_folds / E_FOLDS
    return np.asarray((1 + one_fit) * np.exp(np.minimum(from_decay + spread, WILD)) - 1)
