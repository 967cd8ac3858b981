"""The exact mean risk of ridgeless fits to Gaussian rows, at any n.

Label noise σ acts as if the teacher had the extra covariance σ²Σ⁻¹/(|p − n| − 1). The round then projects
the teacher onto the span of its rows. That is known exactly for one spike, and for more rows than directions.
"""

import math
from typing import NamedTuple

import numpy as np

from selftrain.configs.settings import OBSERVERS, Settings
from selftrain.configs.support import ANY_COVARIANCE, ANY_COVARIANCE_FRESH, ZERO_EIGENVALUES, Support
from selftrain.generator.spectrum import Array, dot
from selftrain.generator.theory.batch import SHARED_FEATURES, Batch, Curves, Fits, shared_limit

FEATURES = {*SHARED_FEATURES, *ANY_COVARIANCE, *ANY_COVARIANCE_FRESH, ZERO_EIGENVALUES}

STEP = 0.25  # of δ's width, and at most this: the rule's error is then about exp(−π²/STEP), or 1e-17
TAIL = 45.0  # the grid ends where every integrand has fallen by exp(−TAIL)
PROBE = 10.0  # widths from the mode, at which the density's rate of fall is read
NODES = 32  # a grid has a multiple of this many, so that the runs of a batch share a few lengths
SERIES_BELOW = 0.01  # above this, expm1(x) − x keeps 13 digits; below it, the series keeps all
SERIES = [1 / math.factorial(power) for power in range(7, 1, -1)]


def spike_place(config: Settings) -> int | None:
    """The one coordinate outside of which all rounds have unit eigenvalues, or None if there is none such."""
    places = set[int]()
    for phase in config.phases:
        if (spikes := phase.spikes) is None:
            return None
        places.update(place for place, spike in enumerate(spikes) if spike != 1)
    return max(places, default=0) if len(places) <= 1 else None


def _limit(config: Settings) -> str | None:
    if spike_place(config) is None and any(phase.rows <= phase.rank(config.p) for phase in config.phases):
        return "it needs at most one spike over a unit bulk, or more rows than directions in every round"
    return shared_limit(config)


SUPPORT = Support(FEATURES, _limit, ignored=OBSERVERS)


def exact_mean(batch: Batch) -> list[Curves]:
    """Bias and variance for t = 0..T at each run's own n and p, to a relative 1e-9."""
    place = spike_place(batch.example)
    return _least_squares(batch) if place is None else _one_spike(batch, place)


def _noise_scale(fits: Fits) -> Array:
    """f, where the round's label noise is worth the covariance f Σ⁻¹. A noisy round has |p − n| ≥ 2."""
    return np.asarray(fits.noise / np.maximum(np.abs(fits.spaces.rank - fits.rows) - 1, 1))


def _least_squares(batch: Batch) -> list[Curves]:
    """Each round passes on all that its rows can see of its teacher, and adds its noise."""
    first, later = batch.phases[0], batch.phases[-1]
    values, _, signal = spaces = first.spaces
    seen, length = (values > 0) & (later.spaces.values > 0), signal.shape[1]
    ratios = np.divide(values, later.spaces.values, out=np.zeros(seen.shape), where=seen)
    t = np.array(batch.moving_rounds)[:, None]
    unseen_left = later.momentum**t  # of round 0's model, along the directions that later rows lack
    bias = (1 - unseen_left) ** 2 * dot(values[:, :length] * signal**2, ~seen[:, :length])
    directions_left = spaces.total(seen) + unseen_left**2 * (spaces.rank - spaces.total(seen))
    from_later = t * (1 - later.momentum) ** 2 * _noise_scale(later) * spaces.total(ratios)
    return batch.curves(bias, _noise_scale(first) * directions_left + from_later)


class Part(NamedTuple):
    """The model's first two moments on the spike, or in the bulk."""

    mean: Array  # along the signal
    missed: Array  # the signal less the mean, carried apart as it can be far smaller than either
    variance: Array  # summed over the coordinates


class Transfer(NamedTuple):
    """What a round does to one part. P is the block of its projector on that part.

    With the momentum m, P stands for m + η times that block, where η = 1 − m.
    """

    kept: Array  # E P is this times the identity
    lost: Array  # 1 − kept
    scatter: Array  # E P² − (E P)², likewise
    leak: Array  # the share of the other part's energy that arrives here
    noise: Array  # the variance that label noise adds to the teacher's part, as the fit sees it
    noise_share: Array  # the noise passes through the new fit alone, so `kept` acts on only this share of it

    def of(self, part: Part, energy: Array, other_energy: Array) -> Part:
        """Given the mean squared norms of the noisy teacher's two parts."""
        passed_on = self.kept * self.kept * (part.variance + self.noise_share * self.noise)
        variance = passed_on + self.scatter * energy + self.leak * other_energy
        return Part(self.kept * part.mean, part.missed + self.lost * part.mean, variance)


def _transfers(fits: Fits, place: int, p: Array) -> Array:
    """The fields of `Transfer` for the spike and the bulk, as (2, 6, runs). No term is subtracted."""
    strength, rows, bulk, noise = fits.spaces.values[:, place], fits.rows, p - 1, _noise_scale(fits)
    if rows[0] > p[0]:
        whole = np.outer([1, 0, 0, 0], np.ones(len(p)))
        return _with_momentum(np.array([[*whole, noise / strength], [*whole, noise * bulk]]), fits.momentum)
    kept, lost, variance, leak = spike_entry(strength, rows, p)
    inside, outside = rows - 1, p - rows - 1  # bulk directions that lie wholly in and out of the rows' span
    scatter = (inside * outside + inside * kept**2 + outside * lost**2) / bulk + variance
    to_spike = [kept, lost, variance, leak / bulk, noise / strength]
    to_bulk = [(inside + lost) / bulk, (outside + kept) / bulk, scatter / bulk, leak, noise * bulk]
    return _with_momentum(np.array([to_spike, to_bulk]), fits.momentum)


def _with_momentum(transfers: Array, momentum: Array) -> Array:
    """From the five fields of a plain round's transfers to all six."""
    fitted, lost, scatter, leak, noise = transfers.swapaxes(0, 1)
    step = 1 - momentum
    kept = momentum + step * fitted
    noise_share = (step * fitted / kept) ** 2
    return np.stack([kept, step * lost, step**2 * scatter, step**2 * leak, noise, noise_share], axis=1)


def _one_spike(batch: Batch, place: int) -> list[Curves]:
    values, _, signal = batch.phases[0].spaces
    is_spike = np.arange(signal.shape[1]) == place
    start: Array = np.zeros((2, 3, len(signal)))
    start[:, 0] = dot(signal, is_spike), np.sqrt(dot(signal**2, ~is_spike))
    transfers = np.array([_transfers(fits, place, batch.p) for fits in batch.phases])
    if len(signal) == 1:  # the same arithmetic is ten times as fast on scalars
        start, transfers = start[..., 0], transfers[..., 0]

    spike, bulk, history = Part(*start[0]), Part(*start[1]), []
    for t in batch.moving_rounds:
        if t <= 1:  # all later rounds are like round 1
            to_spike, to_bulk = (Transfer(*fields) for fields in transfers[t])
        on_spike = spike.mean * spike.mean + spike.variance + to_spike.noise
        in_bulk = bulk.mean * bulk.mean + bulk.variance + to_bulk.noise
        spike, bulk = to_spike.of(spike, on_spike, in_bulk), to_bulk.of(bulk, in_bulk, on_spike)
        history.append((spike.missed, bulk.missed, spike.variance, bulk.variance))
    missed, missed_in_bulk, variance, in_bulk = np.reshape(history, (len(history), 4, -1)).swapaxes(0, 1)
    strength = values[:, place]
    return batch.curves(strength * missed**2 + missed_in_bulk**2, strength * variance + in_bulk)


def spike_entry(spike: Array, rows: Array, p: Array) -> Array:
    """E π, E (1 − π), Var π and E π(1 − π) by run, each to a relative 1e-12, for fewer `rows` than `p`.

    π is the entry on the spike of the projector onto the rows: π = s u/(1 + s u), where u = χ²ₙ/χ²ₚ₋ₙ. Its
    moments are integrals over δ = log(u/u₀), about the mode u₀ = n/(p − n). The integrands are analytic and
    decay at least exponentially, so the trapezoid rule is exact to rounding with a few hundred nodes.
    """
    rows, p = rows[:, None], p[:, None]
    odds = spike[:, None] * rows / (p - rows)  # π/(1 − π) at the mode
    # π² or (1 − π)² can outgrow its value at the mode by the odds squared, and so lift a tail.
    fall = TAIL + 2 * np.abs(np.log(odds))
    # The log density is concave, so beyond a probe it lies under the chord from the mode through that probe.
    width = np.sqrt(2 / rows + 2 / (p - rows))
    probes = PROBE * width * [-1, 1]
    left, right = np.hsplit(probes * np.maximum(1, fall / -_log_density(probes, rows, p)), 2)
    nodes = NODES * np.ceil((right - left) / (STEP * np.minimum(width, 1)) / NODES)[:, 0]

    moments = np.empty((4, len(nodes)))
    for count in set(nodes.tolist()):
        runs = nodes == count
        delta = left[runs] + (right - left)[runs] * (np.arange(count + 1) / count)
        moments[:, runs] = _moments(odds[runs], delta, np.exp(_log_density(delta, rows[runs], p[runs])))
    return moments


def _moments(odds: Array, delta: Array, weights: Array) -> list[Array]:
    """Each is computed on its own, as taking one from the others would cancel for a strong or weak spike."""
    weights = weights / weights.sum(axis=1, keepdims=True)
    all_odds = odds * np.exp(delta)
    kept, lost = all_odds / (1 + all_odds), 1 / (1 + all_odds)
    from_mode = odds / (1 + odds) * lost * np.expm1(delta)  # π − π₀, with no subtraction
    from_mean = from_mode - dot(weights, from_mode)[:, None]
    return [dot(weights, values) for values in (kept, lost, from_mean**2, kept * lost)]


def _log_density(delta: Array, rows: Array, p: Array) -> Array:
    """The log density of δ, less its value at the mode.

    It is −(p/2) log(b exp(−aδ) + a exp(bδ)), with a = n/p and b = 1 − a.
    The terms linear in δ cancel, and are left out: at n = 10¹² they would swamp the rest.
    """
    a, b = rows / p, (p - rows) / p
    x = np.array([-a * delta, b * delta])
    past_linear = np.where(np.abs(x) < SERIES_BELOW, x**2 * np.polyval(SERIES, x), np.expm1(x) - x)
    return np.asarray(-p / 2 * np.log1p(b * past_linear[0] + a * past_linear[1]))
