"""The deterministic equivalent of a rescaled run, with all the signal on one spike.

Rescaling changes no direction. So the model's direction follows the plain recursion, and each round's
multiplier is then worked out from how that direction fits the labelled rows.
"""

import numpy as np

from selftrain.generator.spectrum import UNDERFLOW, Array
from selftrain.generator.theory.batch import Batch
from selftrain.generator.theory.shrinkage import Course, Shrinkage, first_model

INVERSE_SQUARE = 3  # if μ has the relative variance w, then 1/μ² has a mean that is higher by about 3w


def rescaled(batch: Batch, first: Shrinkage, later: Shrinkage) -> Course:
    """With μ the mean on the spike and V the bulk's squared norm, the multiplier c leaves the risk

        R = s (cμ − r)² + c²V

    and fitting c to n labels adds (σ² + R)/n. Round 0 is not rescaled.
    """
    fits = batch.phases[0]
    s, r = fits.spaces.values[:, 0], fits.spaces.signal[:, 0]
    first_mean, first_variance, first_bulk = first_model(fits)

    # A round does μ ← kept·μ and V ← from_bulk·V + from_spike·μ².
    bulk_intake = (batch.p - 1) * later.intake[:, -1] / later.slack
    from_spike = bulk_intake * later.unfitted[:, 0]
    from_bulk = later.kept[:, -1] ** 2 + bulk_intake * later.unfitted[:, -1] / fits.spaces.counts[:, -1]

    # The share h of round 0's bulk is still in the model. Only ratios matter, and they must not underflow.
    mean, bulk, h = first_mean, first_bulk, np.ones(len(s))
    history = []
    for _ in batch.moving_rounds:
        length = np.sqrt(mean**2 + bulk)
        mean, bulk, h = mean / length, bulk / length**2, h / length
        history.append((mean, bulk, h))
        mean, bulk, h = (
            later.kept[:, 0] * mean,
            from_bulk * bulk + from_spike * mean**2,
            later.kept[:, -1] * h,
        )
    mean, bulk, h = np.array(history).swapaxes(0, 1)

    # Round 0's bulk was fitted to what the spike left of the labels, so it is no stranger to those rows.
    missed = first.lost[:, 0] * r
    left = s * missed**2 + fits.noise
    bulk_fit = (batch.p - 1) * first.kept[:, -1] / fits.rows
    fitted_share = bulk_fit / (bulk_fit + first.spare)
    fitted_square = left * fitted_share**2 + (1 - fitted_share) ** 2 * first_bulk
    with_labels = s * mean * r + h * fitted_share * (s * missed * r + fits.noise)
    with_itself = s * mean**2 + 2 * h * fitted_share * s * missed * mean + h**2 * fitted_square
    multiplier = with_labels / (with_itself + bulk - h**2 * first_bulk)

    bias, variance = s * (multiplier * mean - r) ** 2, multiplier**2 * bulk
    variance += (fits.noise + bias + variance) / fits.rows
    bias[0], variance[0] = s * missed**2, s * first_variance + first_bulk

    # V/μ² moves steadily towards its limit, and no multiplier beats the best one.
    room = np.maximum(later.kept[:, 0] ** 2 - from_bulk, 0)
    least = s * r**2 * np.minimum(_share_lost(s, mean**2, bulk), _share_lost(s, room, from_spike))
    floor = least + (fits.noise + least) / fits.rows

    # The risk goes as V/μ² while that is small, and stops depending on it once it is large.
    wander = _wander(batch, later, mean**2, bulk, from_bulk, from_spike)
    return Course(bias, variance, floor, spread=INVERSE_SQUARE * s * wander / (s * mean**2 + bulk))


def _wander(
    batch: Batch, later: Shrinkage, on_spike: Array, in_bulk: Array, from_bulk: Array, from_spike: Array
) -> Array:
    """By round, the variance of μ that V has not followed, for the models of length 1 with these energies.

    Each round adds some, and it lasts only through the share of V that is inherited. So it builds up near the
    threshold below which the spike is lost, where nearly all of V is.
    """
    unfitted_bulk = later.unfitted[:, -1] / batch.phases[0].spaces.counts[:, -1]
    added = later.intake[:, 0] / later.slack * (later.unfitted[:, 0] * on_spike + unfitted_bulk * in_bulk)
    next_bulk = from_bulk * in_bulk + from_spike * on_spike
    inherited = from_bulk * in_bulk / (next_bulk + UNDERFLOW)
    carried = later.kept[:, 0] ** 2
    next_energy = carried * on_spike + next_bulk

    wander = np.zeros(in_bulk.shape)
    for t in batch.moving_rounds[:-1]:
        wander[t + 1] = (carried * inherited[t] * wander[t] + added[t]) / next_energy[t]
    return wander


def rescaled_first_fit(batch: Batch) -> Array:
    """The risk of round 0's model with the best multiplier for each trial, plus the cost of fitting one."""
    fits = batch.phases[0]
    s, r = fits.spaces.values[:, 0], fits.spaces.signal[:, 0]
    mean, _, bulk = first_model(fits)
    least = s * r**2 * _share_lost(s, mean**2, bulk)
    return np.asarray(least + (fits.noise + least) / fits.rows)


def _share_lost(s: Array, on_spike: Array, in_bulk: Array) -> Array:
    """The share of the signal's variance that the best multiple of a model with these energies misses."""
    return np.divide(in_bulk, s * on_spike + in_bulk, out=np.ones_like(on_spike), where=on_spike > 0)
