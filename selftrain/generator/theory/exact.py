"""The exact mean risk of ridgeless fits to Gaussian rows, at any n.

Label noise σ acts as if the teacher had the extra covariance σ²Σ⁻¹/(|p − n| − 1). The round then projects
the teacher onto the span of its rows. That is known exactly for one spike, and for more rows than directions.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from selftrain.configs.settings import Phase, Settings
from selftrain.configs.support import (
    ANY_COVARIANCE,
    ANY_COVARIANCE_FRESH,
    OBSERVERS,
    ZERO_EIGENVALUES,
    Support,
)
from selftrain.generator.spectrum import Array, Eigenspaces, signal_of
from selftrain.generator.theory.curves import DESIGNS, Curves, design_refusal, moving_rounds, to_horizon

FEATURES = {
    *ANY_COVARIANCE,
    *ANY_COVARIANCE_FRESH,
    *DESIGNS,
    ZERO_EIGENVALUES,
    "signal=power_law",
    "n_fresh",
    "pseudo_label_sigma",
}

STEP = 0.25  # of δ's width, and at most this: the rule's error is then about exp(−π²/STEP), or 1e-17
TAIL = 45.0  # the grid ends where every integrand has fallen by exp(−TAIL)
PROBE = 10.0  # widths from the mode, at which the density's rate of fall is read
SERIES_BELOW = 0.01  # above this, expm1(x) − x keeps 13 digits; below it, the series keeps all
SERIES = [1 / math.factorial(power) for power in range(7, 1, -1)]


def _overdetermined(config: Settings) -> bool:
    return all(phase.rows > phase.rank(config.p) for phase in config.phases)


def _spike_place(config: Settings) -> int | None:
    """The one coordinate outside of which all rounds have unit eigenvalues, or None if there is none such."""
    places = set[int]()
    for phase in config.phases:
        if phase.spikes is None:
            return None
        places.update(place for place, spike in enumerate(phase.spikes) if spike != 1)
    return max(places, default=0) if len(places) <= 1 else None


def _limit(config: Settings) -> str | None:
    if _spike_place(config) is None and not _overdetermined(config):
        return "it needs at most one spike over a unit bulk, or more rows than directions in every round"
    return design_refusal(config)


SUPPORT = Support(FEATURES, _limit, ignored=OBSERVERS)


def exact_mean(config: Settings) -> Curves | None:
    """Bias and variance for t = 0..T at the run's own n and p, to a relative 1e-9. None if they are unknown.

    They are known for ridgeless Gaussian runs with at most one spike over a unit bulk, and for those with
    any spectrum whose every round has more rows than directions.
    """
    if SUPPORT.refusal(config):
        return None
    place = _spike_place(config)
    curves = _least_squares(config) if place is None else _one_spike(config, place)
    return Curves(to_horizon(config, curves.bias), to_horizon(config, curves.variance))


def _noise_scale(phase: Phase, p: int) -> float:
    """f, where the round's label noise is worth the covariance f Σ⁻¹."""
    return phase.noise**2 / (abs(phase.rank(p) - phase.rows) - 1) if phase.noise else 0.0


def _least_squares(config: Settings) -> Curves:
    """Each round passes on all that its rows can see of its teacher, and adds its noise."""
    first = Eigenspaces.of(config)
    rounds = np.array(moving_rounds(config))
    per_direction = _noise_scale(config.phase(0), config.p)
    bias, variance = np.zeros(len(rounds)), np.full(len(rounds), per_direction * first.rank)
    if len(rounds) > 1:
        later = Eigenspaces.of(config, 1)
        seen = (first.values > 0) & (later.values > 0)
        energy = first.values[: len(first.signal)] * first.signal**2
        bias[1:] = energy[~seen[: len(energy)]].sum()
        ratios = np.divide(first.values, later.values, out=np.zeros(len(seen)), where=seen)
        added = _noise_scale(config.phase(1), config.p) * first.total(ratios)
        variance[1:] = per_direction * first.counts[seen].sum() + added * rounds[1:]
    return Curves(bias, variance)


class Part(NamedTuple):
    """The model's first two moments on the spike, or in the bulk."""

    mean: float  # along the signal
    missed: float  # the signal less the mean, carried apart as it can be far smaller than either
    variance: float  # summed over the coordinates

    @property
    def energy(self) -> float:
        return self.mean**2 + self.variance


class Transfer(NamedTuple):
    """What a round does to one part. P is the block of its projector on that part."""

    kept: float  # E P is this times the identity
    lost: float  # 1 − kept
    scatter: float  # E P² − (E P)², likewise
    leak: float  # the share of the other part's energy that arrives here

    def of(self, part: Part, other: Part) -> Part:
        variance = self.kept**2 * part.variance + self.scatter * part.energy + self.leak * other.energy
        return Part(self.kept * part.mean, part.missed + self.lost * part.mean, variance)


def _transfers(spike: float, rows: int, p: int) -> tuple[Transfer, Transfer]:
    """For the spike and the bulk. No term is subtracted, so none cancels."""
    if rows > p:
        return Transfer(1, 0, 0, 0), Transfer(1, 0, 0, 0)
    entry = spike_entry(spike, rows, p)
    bulk = p - 1
    inside, outside = rows - 1, p - rows - 1  # bulk directions that lie wholly in and out of the rows' span
    scatter = (inside * outside + inside * entry.kept**2 + outside * entry.lost**2) / bulk + entry.variance
    return (
        Transfer(entry.kept, entry.lost, entry.variance, entry.leak / bulk),
        Transfer((inside + entry.lost) / bulk, (outside + entry.kept) / bulk, scatter / bulk, entry.leak),
    )


def _one_spike(config: Settings, place: int) -> Curves:
    signal = signal_of(config)
    on_spike = float(signal[place : place + 1].sum())
    in_bulk = math.sqrt(np.square(signal[:place]).sum() + np.square(signal[place + 1 :]).sum())
    spike, bulk = Part(on_spike, 0, 0), Part(in_bulk, 0, 0)
    strengths = [math.prod(phase.spikes or ()) for phase in config.phases]  # all but one of them are 1
    bias, variance = [], []
    for t in moving_rounds(config):
        if t <= 1:  # all later rounds are like round 1
            phase, strength = config.phase(t), strengths[t]
            noise = _noise_scale(phase, config.p)
            to_spike, to_bulk = _transfers(strength, phase.rows, config.p)
        if noise:
            spike = spike._replace(variance=spike.variance + noise / strength)
            bulk = bulk._replace(variance=bulk.variance + noise * (config.p - 1))
        spike, bulk = to_spike.of(spike, bulk), to_bulk.of(bulk, spike)
        bias.append(strengths[0] * spike.missed**2 + bulk.missed**2)
        variance.append(strengths[0] * spike.variance + bulk.variance)
    return Curves(np.array(bias, dtype=float), np.array(variance, dtype=float))


class SpikeEntry(NamedTuple):
    """Each is computed on its own, as taking one from the others would cancel for a strong or weak spike."""

    kept: float  # E π
    lost: float  # E (1 − π)
    variance: float  # Var π
    leak: float  # E π(1 − π), the squared norm of the rest of the projector's row


@lru_cache(maxsize=4096)  # a sweep over the noise or the signal repeats the same few
def spike_entry(spike: float, rows: int, p: int) -> SpikeEntry:
    """The moments of π for a design of `rows` < `p` rows, each to a relative 1e-12 or better."""
    odds = spike * rows / (p - rows)  # π/(1 − π) at the mode
    # π² or (1 − π)² can outgrow its value at the mode by the odds squared, and so lift a tail.
    delta = _nodes(rows, p, fall=TAIL + 2 * abs(math.log(odds)))
    weights = np.exp(_log_density(delta, rows, p))
    weights /= weights.sum()

    def mean(values: Array) -> float:
        return float((weights * values).sum())

    all_odds = odds * np.exp(delta)
    kept, lost = all_odds / (1 + all_odds), 1 / (1 + all_odds)
    from_mode = odds / (1 + odds) * lost * np.expm1(delta)  # π − π₀, with no subtraction
    variance = mean((from_mode - mean(from_mode)) ** 2)
    return SpikeEntry(mean(kept), mean(lost), variance, mean(kept * lost))


def _nodes(rows: int, p: int, fall: float) -> Array:
    """An even grid in δ, out to where the log density has fallen by at least `fall` on each side.

    The log density is concave, so beyond a probe it lies under the chord from the mode through that probe.
    """
    width = math.sqrt(2 / rows + 2 / (p - rows))
    probes = np.array([-PROBE * width, PROBE * width])
    left, right = probes * np.maximum(1, fall / -_log_density(probes, rows, p))
    step = STEP * min(width, 1)
    return step * np.arange(math.floor(left / step), math.ceil(right / step) + 1, dtype=float)


def _log_density(delta: Array, rows: int, p: int) -> Array:
    """Of δ, less its value at the mode: −(p/2) log(b exp(−aδ) + a exp(bδ)), with a = n/p and b = 1 − a.

    The terms linear in δ cancel, and are left out: at n = 10¹² they would swamp the rest.
    """
    a, b = rows / p, (p - rows) / p
    return -p / 2 * np.log1p(b * _exp_past_linear(-a * delta) + a * _exp_past_linear(b * delta))


def _exp_past_linear(x: Array) -> Array:
    """exp(x) − 1 − x."""
    return np.where(np.abs(x) < SERIES_BELOW, x**2 * np.polyval(SERIES, x), np.expm1(x) - x)
