"""Moments of π, the entry on the spike of the projector onto a Gaussian design's rows.

With one spike s over a unit bulk and n < p rows, π = s u/(1 + s u), where u = χ²ₙ/χ²ₚ₋ₙ. The moments are
integrals over δ = log(u/u₀), about the mode u₀ = n/(p − n). The integrands are analytic and decay at least
exponentially, so the trapezoid rule is exact to rounding with a few hundred nodes.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from selftrain.generator.spectrum import Array

STEP = 0.25  # of δ's width, and at most this: the rule's error is then about exp(−π²/STEP), or 1e-17
TAIL = 45.0  # the grid ends where every integrand has fallen by exp(−TAIL)
PROBE = 10.0  # widths from the mode, at which the density's rate of fall is read
SERIES_BELOW = 0.01  # above this, expm1(x) − x keeps 13 digits; below it, the series keeps all
SERIES = [1 / math.factorial(power) for power in range(7, 1, -1)]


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
