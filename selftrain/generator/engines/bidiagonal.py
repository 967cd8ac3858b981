"""Spikes over a unit bulk, with ridge, a filter, rescaling or iGCV's expected leverage, at O(n) a round.

A design is a few explicit columns W beside a bidiagonal B, which stands for all the others.
docs/samplers.md has the derivation.
"""

from functools import partial

import numpy as np

from selftrain.configs import Config
from selftrain.configs.engine_specs.bidiagonal import batch_size
from selftrain.generator.block import Block, in_batches, stream
from selftrain.generator.engines.banded import Bidiagonal, chi_squares, degrees
from selftrain.generator.engines.filtered import Filtered
from selftrain.generator.engines.spiked import Models, Rescalable, Step, Wishart
from selftrain.generator.fits.ridge import best_multiplier
from selftrain.generator.spectrum import Array, leading_eigenvalues
from selftrain.generator.stopping.expected_leverage import ExpectedTraces


def sample(config: Config, trials: range) -> Block:
    """A batch's trials share one stream, so they depend on where the batch starts and ends."""
    traces = ExpectedTraces(config, config.tracked + 1) if config.igcv else None
    return in_batches(partial(_sample_batch, config, traces), trials, batch_size(config))


def _sample_batch(config: Config, traces: ExpectedTraces | None, trials: range) -> Block:
    rng = stream(config.seed, trials.start)
    if config.rescale:
        return _rescaled(config, rng, len(trials))
    models = Models(config, len(trials))
    if traces is None:
        for t in range(config.T + 1):
            _fresh_round(config, rng, models, t)
        return models.block

    labelled = Labelled(config, rng, models)
    leverages = traces.leverages(labelled.kept_shares)
    igcv = np.empty_like(leverages)
    for t, leverage in enumerate(leverages):
        if t:
            labelled.turn(_fresh_round(config, rng, models, t))
        igcv[t] = labelled.igcv(leverage)
    return models.block | {"igcv": igcv}


def _rescaled(config: Config, rng: np.random.Generator, trials: int) -> Block:
    models = Rescalable(config, trials)
    labelled = Labelled(config, rng, models)
    labels = labelled.labels()
    for t in range(1, config.T + 1):
        labelled.turn(_fresh_round(config, rng, models, t))
        multipliers = best_multiplier(labelled.predictions(), labels)
        models.rescale(t, multipliers)
        labelled.seen[multipliers < 0] *= -1  # the bulk's norm stays positive, so its direction turns round
    return models.block


def _fresh_round(config: Config, rng: np.random.Generator, models: Models, t: int) -> Step:
    phase = config.phases[min(t, 1)]
    trials, columns, others = len(models.bulk), models.columns(t), config.p - config.tracked - 1
    design: Banded | Wishart
    if phase.ridge:
        design = Banded(rng, trials, phase.rows, columns, others, phase.ridge)
    else:
        design = Wishart(rng, trials, phase.rows, columns, others)
    if phase.keep_share < 1:
        return models.refit(t, Filtered(rng, phase, design, models.teachers(t)))
    return models.refit(t, design)


class Banded:
    """The design [W | B 0], as `spiked.Design` asks. W is (columns, trials, rows), and so is T⁻¹W."""

    def __init__(
        self, rng: np.random.Generator, trials: int, rows: int, columns: int, others: int, ridge: float
    ) -> None:
        squares = chi_squares(rng, degrees(rows, others)[:, None], (2, trials, rows))
        self.B = Bidiagonal(squares, rows * ridge)
        self.W = rng.standard_normal((columns, trials, rows))
        self.solved = self.B.solve(self.W)
        self.gram = _inner_products(self.W, self.solved)

    def first_column(self) -> Array:
        """The squared norm of W's first column."""
        return np.asarray(np.vecdot(self.W[0], self.W[0]))

    def leak(self, weights: Array) -> Array:
        """Also keeps the fit's dual K⁻¹y, and its coefficients on B's columns."""
        self.dual = _combination(weights, self.solved)
        self.spread = self.B.transpose_times(self.dual)
        return np.asarray(np.vecdot(self.spread, self.spread))


class First(Banded):
    """Round 0's design. The truth has no bulk, so B takes the whole of it, and W has no column for it."""

    def __init__(self, config: Config, rng: np.random.Generator, trials: int) -> None:
        self._k = k = config.tracked
        super().__init__(rng, trials, config.n, k + 1, config.p - k, config.ridge)  # with noise, even of 0
        self.spike_gram = self.gram[:k, :k]
        self.gram = np.insert(np.insert(self.gram, k, 0, axis=0), k, 0, axis=1)

    def leak(self, weights: Array) -> Array:
        return super().leak(np.delete(weights, self._k, axis=0))

    def traces(self, strengths: Array) -> tuple[Array, Array]:
        """tr K⁻¹, and the diagonal of P₀ with the bulk's entries summed, given the spikes' strengths s.

        Woodbury's identity gives both from C = (diag(1/s) + M₁₁)⁻¹.
        """
        inverse_strengths, spike_columns = 1 / strengths, self.solved[: self._k]
        C = np.linalg.inv(self.spike_gram.T + np.diag(inverse_strengths)).T
        taken_by_spikes = np.einsum("ijb,ijb->b", C, _inner_products(spike_columns, spike_columns))
        inverse_trace = self.B.inverse_trace() - taken_by_spikes
        on_spikes = 1 - np.einsum("jjb,j->jb", C, inverse_strengths)
        on_all = self.W.shape[-1] - self.B.penalty * inverse_trace
        return inverse_trace, np.vstack([on_spikes, on_all - on_spikes.sum(axis=0)])


class Labelled:
    """Fits round 0 and keeps its rows, to score every round's models on them.

    The bulk's direction is kept as its n coordinates on B's columns, and the norm of the rest.
    """

    def __init__(self, config: Config, rng: np.random.Generator, models: Models) -> None:
        k, n, trials = config.tracked, config.n, len(models.bulk)
        first = First(config, rng, trials)
        models.refit(0, first)
        self._rng, self._models, self._B = rng, models, first.B
        self._sigma, self._dimensions = config.sigma, config.p - k

        trace, self.kept_shares = first.traces(leading_eigenvalues(config.covariance, k))

        # y − X₀β̂ + hg combines these: the spikes' columns, the noise, g, and B times the bulk's direction.
        self._terms = np.empty((k + 3, trials, n))
        self._terms[: k + 1] = first.W
        np.multiply(first.dual, (n / trace)[:, None], out=self._terms[k + 1])

        self.seen, self.unseen = first.spread, np.zeros(trials)
        empty = models.bulk == 0
        self.seen[empty, 0] = 1  # a bulk of 0 may be given any direction
        self.seen /= np.where(empty, 1, models.bulk)[:, None]

    def turn(self, step: Step) -> None:
        """Tilt the bulk's direction as `step` says, towards a uniformly random one at right angles to it."""
        rng, (trials, n) = self._rng, self.seen.shape
        # A Gaussian vector: on B's columns, along the unseen part of the bulk, and its squared norm beyond.
        seen = rng.standard_normal((trials, n))
        seen[:, self._dimensions :] = 0
        unseen = rng.standard_normal(trials) if self._dimensions > n else np.zeros(trials)
        beyond = chi_squares(rng, max(self._dimensions - n - 1, 0), (trials,))

        length = np.sqrt(np.vecdot(self.seen, self.seen) + self.unseen**2)  # 1, but for rounding
        parallel = (np.vecdot(seen, self.seen) + unseen * self.unseen) / length
        across = np.sqrt(np.vecdot(seen, seen) + unseen**2 + beyond - parallel**2)
        angle = np.arctan2(np.sqrt(step.leak), step.along)
        new = np.sin(angle) / across
        old = (np.cos(angle) - new * parallel) / length

        seen *= new[:, None]
        self.seen *= old[:, None]
        self.seen += seen
        self.unseen = np.sqrt((old * self.unseen + new * unseen) ** 2 + new**2 * beyond)

    def labels(self) -> Array:
        """y, as (trials, n)."""
        weights = np.append(self._models.truth, self._sigma)
        return np.tensordot(weights, self._terms[: len(weights)], axes=1)

    def predictions(self) -> Array:
        """X₀β̂ for the models as they stand, as (trials, n)."""
        coordinates = self._models.coordinates()
        predictions = self._B.times(self.seen)
        predictions *= self._models.bulk[:, None]
        predictions += _combination(coordinates, self._terms[: len(coordinates)])
        return predictions

    def igcv(self, leverage: Array) -> Array:
        """mean((y − X₀β̂ + hg)²) by trial, for the models as they stand and the leverage h."""
        models = self._models
        self._terms[-1] = self._B.times(self.seen)
        weights = np.vstack([-models.error, np.full_like(leverage, self._sigma), leverage, -models.bulk])
        corrected = _combination(weights, self._terms)
        return np.asarray(np.vecdot(corrected, corrected) / corrected.shape[1])


def _inner_products(left: Array, right: Array) -> Array:
    """(i, trials, n) and (j, trials, n) to (i, j, trials)."""
    return np.asarray(np.vecdot(left[:, None], right))


def _combination(weights: Array, vectors: Array) -> Array:
    """(i, trials) and (i, trials, n) to (trials, n)."""
    return np.asarray((np.ascontiguousarray(weights.T)[:, None] @ vectors.swapaxes(0, 1))[:, 0])
