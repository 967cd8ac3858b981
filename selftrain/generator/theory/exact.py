"""The exact mean risk of ridgeless fits to Gaussian rows, at any n.

Label noise σ acts as if the teacher had the extra covariance σ²Σ⁻¹/(|p − n| − 1). The round then projects
the teacher onto the span of its rows. That is known exactly for one spike, and for more rows than directions.
"""

import math
from typing import NamedTuple

import numpy as np

from selftrain.configs import Config
from selftrain.configs.stage import Stage
from selftrain.configs.support import (
    ANY_COVARIANCE,
    ANY_COVARIANCE_FRESH,
    OBSERVERS,
    ZERO_EIGENVALUES,
    Support,
)
from selftrain.generator.spectrum import Eigenspaces, signal_of
from selftrain.generator.theory import designs
from selftrain.generator.theory.curves import Curves
from selftrain.generator.theory.projector import spike_entry

FEATURES = {
    *ANY_COVARIANCE,
    *ANY_COVARIANCE_FRESH,
    *designs.FEATURES,
    ZERO_EIGENVALUES,
    "signal=power_law",
    "n_fresh",
    "pseudo_label_sigma",
}


def _overdetermined(config: Config) -> bool:
    return all(stage.rows > stage.rank(config.p) for stage in config.stages)


def _spike_place(config: Config) -> int | None:
    """The one coordinate outside of which all rounds have unit eigenvalues, or None if there is none such."""
    places = set[int]()
    for stage in config.stages:
        if stage.spikes is None:
            return None
        places.update(place for place, spike in enumerate(stage.spikes) if spike != 1)
    return max(places, default=0) if len(places) <= 1 else None


def _limit(config: Config) -> str | None:
    if _spike_place(config) is None and not _overdetermined(config):
        return "it needs at most one spike over a unit bulk, or more rows than directions in every round"
    return designs.refusal(config)


SUPPORT = Support(FEATURES, _limit, ignored=OBSERVERS)


def exact_mean(config: Config) -> Curves | None:
    """Bias and variance for t = 0..T at the run's own n and p, to a relative 1e-9. None if they are unknown.

    They are known for ridgeless Gaussian runs with at most one spike over a unit bulk, and for those with
    any spectrum whose every round has more rows than directions.
    """
    if SUPPORT.refusal(config):
        return None
    place = _spike_place(config)
    curves = _least_squares(config) if place is None else _one_spike(config, place)
    return Curves(designs.to_horizon(config, curves.bias), designs.to_horizon(config, curves.variance))


def _noise_scale(stage: Stage, p: int) -> float:
    """f, where the round's label noise is worth the covariance f Σ⁻¹."""
    return stage.noise**2 / (abs(stage.rank(p) - stage.rows) - 1) if stage.noise else 0.0


def _least_squares(config: Config) -> Curves:
    """Each round passes on all that its rows can see of its teacher, and adds its noise."""
    first = Eigenspaces.of(config)
    rounds = np.array(designs.moving_rounds(config))
    per_direction = _noise_scale(config.stage(0), config.p)
    bias, variance = np.zeros(len(rounds)), np.full(len(rounds), per_direction * first.rank)
    if len(rounds) > 1:
        later = Eigenspaces.of(config, 1)
        seen = (first.values > 0) & (later.values > 0)
        energy = first.values[: len(first.signal)] * first.signal**2
        bias[1:] = energy[~seen[: len(energy)]].sum()
        ratios = np.divide(first.values, later.values, out=np.zeros(len(seen)), where=seen)
        added = _noise_scale(config.stage(1), config.p) * first.total(ratios)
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


def _one_spike(config: Config, place: int) -> Curves:
    signal = signal_of(config)
    on_spike = float(signal[place : place + 1].sum())
    in_bulk = math.sqrt(np.square(signal[:place]).sum() + np.square(signal[place + 1 :]).sum())
    spike, bulk = Part(on_spike, 0, 0), Part(in_bulk, 0, 0)
    strengths = [math.prod(stage.spikes or ()) for stage in config.stages]  # all but one of them are 1
    bias, variance = [], []
    for t in designs.moving_rounds(config):
        if t <= 1:  # all later rounds are like round 1
            stage, strength = config.stage(t), strengths[t]
            noise = _noise_scale(stage, config.p)
            to_spike, to_bulk = _transfers(strength, stage.rows, config.p)
        if noise:
            spike = spike._replace(variance=spike.variance + noise / strength)
            bulk = bulk._replace(variance=bulk.variance + noise * (config.p - 1))
        spike, bulk = to_spike.of(spike, bulk), to_bulk.of(bulk, spike)
        bias.append(strengths[0] * spike.missed**2 + bulk.missed**2)
        variance.append(strengths[0] * spike.variance + bulk.variance)
    return Curves(np.array(bias, dtype=float), np.array(variance, dtype=float))
