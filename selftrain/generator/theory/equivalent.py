"""The deterministic equivalent: any spectrum and ridge, at the run's own n and p, to a relative O(1/n)."""

from typing import NamedTuple, Self

import numpy as np

from selftrain.configs.settings import OBSERVERS, Settings
from selftrain.configs.support import ANY_COVARIANCE, ANY_COVARIANCE_FRESH, ZERO_EIGENVALUES, Support
from selftrain.generator.spectrum import Array, dot
from selftrain.generator.theory.accuracy import error_by_round, one_fit_error, spread_of_power
from selftrain.generator.theory.batch import SHARED_FEATURES, Batch, Curves, shared_limit
from selftrain.generator.theory.filtering import filtered, sensitivity
from selftrain.generator.theory.rescaling import rescaled
from selftrain.generator.theory.shrinkage import Course, Shrinkage, clarity

FEATURES = {
    *SHARED_FEATURES,
    *ANY_COVARIANCE,
    *ANY_COVARIANCE_FRESH,
    ZERO_EIGENVALUES,
    "covariates=rademacher",
    "covariates=student_t",
    "ridge",
    "ridge_fresh",
    "keep_share",
    "rescale",
}
# The theories of filtering and rescaling take a teacher's direction as known. Their error is of order
# 1/clarity, where the clarity says how well round 0 finds the signal.
LEAST_CLARITY, CLARITY_PER_DOF = 20, 3


class Equivalent(NamedTuple):
    curves: Curves
    survival: Array  # E β̂ⱼ/βⱼ, by round and spike; it has no columns for a filtered or rescaled run
    kappa: float  # at round 0
    dof: float  # finite-size errors are of order 1/dof: the least n·d, or less if the signal is faint
    one_fit_error: float  # an estimate of a single fit's relative distance from the true mean
    error: Array  # the same for each round's risk
    floor: Array  # by round: no later round's risk is below this

    def up_to(self, last_round: int) -> Self:
        rounds = slice(last_round + 1)
        return self._replace(
            curves=self.curves.up_to(last_round),
            survival=self.survival[rounds],
            error=self.error[rounds],
            floor=self.floor[rounds],
        )


def _limit(config: Settings) -> str | None:
    if reason := shared_limit(config):
        return reason
    if config.is_filtered and config.is_rescaled:
        return "it covers filtering or rescaling, but not both at once"
    if config.is_filtered:
        return _one_spike_limit(config, "filtering")
    if config.is_rescaled:
        return _one_spike_limit(config, "rescaling")
    return None


def _one_spike_limit(config: Settings, what: str) -> str | None:
    one_spike = all(phase.spikes is not None for phase in config.phases) and config.spike_count == 1
    if not (one_spike and config.tracked == 1 and config.signal_length and config.p > 2):
        return f"it covers {what} only with all the signal on one spike"
    if config.design != "fresh" or config.covariates != "gaussian" or config.pseudo_label_sigma:
        return f"it covers {what} only with fresh Gaussian rows, and no later noise"
    (of_round_0,) = clarity(Batch([config]).phases[0])
    if round(of_round_0, 9) < LEAST_CLARITY:  # it can be exactly that, where a last bit must not decide
        return f"it covers {what} only if round 0 finds the signal clearly, so raise n, s or the signal"
    return None


SUPPORT = Support(FEATURES, _limit, ignored=OBSERVERS)


def deterministic_equivalent(batch: Batch) -> list[Equivalent]:
    """The equivalent for t = 0..T.

    With a round's own eigenvalues sᵢ, ridge λ, rows n and label noise σ, let κ solve λ/κ + Σqᵢ/n = 1, where
    qᵢ = sᵢ/(sᵢ + κ), and let d = 1 − Σqᵢ²/n. The coefficients' means m and variances v start at β and 0:

        γ² = (σ² + Σ sᵢ (1 − qᵢ)² (mᵢ² + vᵢ))/d        mᵢ ← qᵢ mᵢ        vᵢ ← qᵢ² (vᵢ + γ²/(n sᵢ))

    Then B = Σ sᵢ (mᵢ − βᵢ)² and V = Σ sᵢ vᵢ, with round 0's eigenvalues. With momentum, the qᵢ that
    carries mᵢ and vᵢ becomes 1 − η + ηqᵢ, and the added variance is multiplied by η².
    """
    example, phases = batch.example, batch.phases[: len(batch.moving_rounds)]
    steps = [Shrinkage.of(fits) for fits in phases]
    rows = np.array([fits.rows for fits in phases], dtype=float)
    dof: Array = (rows * [step.slack for step in steps]).min(axis=0)
    spikes = example.spike_count
    if example.is_filtered or example.is_rescaled:
        spikes, dof = 0, np.minimum(dof, clarity(phases[0]) / CLARITY_PER_DOF)

    if example.is_filtered:
        course = filtered(batch, steps[0])
        power = sensitivity(batch, steps[0], course, dof)
        course = course._replace(spread=spread_of_power(power, dof))
    elif example.is_rescaled:
        course = rescaled(batch, *steps)
    else:
        course = _plain(batch, steps)
    t = np.array(batch.moving_rounds)[:, None, None]
    survival = batch.to_horizon(steps[0].kept[:, :spikes] * steps[-1].kept[:, :spikes] ** t)

    from_ridge = np.max([step.from_ridge(phases[0].spaces.signal) for step in steps], axis=0)
    one_fit = one_fit_error(example.covariates, rows.min(axis=0), dof, from_ridge)
    error = batch.to_horizon(error_by_round(course.risk, one_fit, course.spread))
    curves, floor = batch.curves(course.bias, course.variance), batch.to_horizon(course.floor)
    numbers = steps[0].kappa.tolist(), dof.tolist(), one_fit.tolist()
    return list(map(Equivalent, curves, survival, *numbers, error, floor, strict=True))


def _plain(batch: Batch, steps: list[Shrinkage]) -> Course:
    """The losses are summed, as β − m would cancel."""
    values, counts, mean = batch.phases[0].spaces
    weights, length = counts * values, mean.shape[1]
    missed, variance = np.zeros(mean.shape), np.zeros(weights.shape)
    biases, variances = np.empty((2, len(batch.moving_rounds), len(mean)))
    for t in batch.moving_rounds:
        if t <= 1:  # all later rounds are like round 1
            step, carried = steps[t], steps[t].kept ** 2
        variance = carried * variance + step.taken_in(mean, variance)
        mean, missed = step.kept[:, :length] * mean, missed + step.lost[:, :length] * mean
        biases[t], variances[t] = dot(weights[:, :length], missed * missed), dot(weights, variance)
    return Course(biases, variances, floor=biases)  # forgotten signal does not come back
