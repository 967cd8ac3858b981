"""Fresh Gaussian designs with any spectrum and ridge, at O(p) a round: the design is never formed.

In the coordinates z = Σ^½ β̂, a student is q·z, as the deterministic equivalent has it, plus a fluctuation
that solves one linear system in a random smoother Π. docs/samplers.md has the derivation.
Models have one row for each trial of a batch.
"""

from collections.abc import Iterable
from functools import partial

import numpy as np

from selftrain.configs import Config
from selftrain.configs.engine_specs.matrix_free import batch_size
from selftrain.generator.block import Block, in_batches, stream
from selftrain.generator.engines.banded import chi_squares
from selftrain.generator.engines.matrix_free import solver
from selftrain.generator.engines.matrix_free.smoothers import Projector, Smoother, Streams, fitted_noise
from selftrain.generator.fits.ridge import best_multiplier
from selftrain.generator.spectrum import Array, Eigenspaces, leading_eigenvalues, leading_signal, signal_of
from selftrain.generator.stopping.expected_leverage import ExpectedTraces


class Student:
    """Fits one phase's rounds, on the coordinates whose eigenvalue is above 0. The others get no weight.

    With a = mean(q) and D = (q − a)/(a(1 − a)), it solves x + (Π − a)Dx = (Π − a)(1 − q)z/(1 − a) + noise,
    and the student is q(z + x/a).
    """

    def __init__(self, config: Config, t: int) -> None:
        self.phase = phase = config.phase(t)
        values = leading_eigenvalues(phase.covariance, config.p)
        self._seen = slice(None) if values.all() else np.flatnonzero(values)
        values = values[self._seen]
        self.rank, self._scale = len(values), np.sqrt(values)
        self._kappa = kappa = float(Eigenspaces.of(config, t).kappa(phase.rows, phase.ridge))
        self._kept, lost = values / (values + kappa), kappa / (values + kappa)
        self._a, self._penalty = float(self._kept.mean()), 0.0
        if kappa:
            rest = float(lost.mean())  # 1 − a
            self._source, self._mu = lost / rest, kappa * self._a / rest
            self._penalty = phase.rows * phase.ridge / self._mu
            # Two forms of −D, of which each cancels badly where the other does not.
            self._feedback = (self._source - 1) / self._a if rest < 0.5 else (1 - self._kept / self._a) / rest

    def whitened(self, coefs: Array) -> Array:
        return coefs[:, self._seen] * self._scale

    def projector(self, streams: Streams) -> Projector:
        """A ridgeless round's Π − a, in its cheapest form."""
        return Projector(streams, self.phase.rows, self.rank, self._a)

    def smoother(self, streams: Streams) -> Smoother:
        """A round's Π − a, in the form that can also give products with the design."""
        return Smoother(streams, self.phase.rows, self.rank, self._a, self._penalty)

    def fit(self, teachers: Array, streams: Iterable[np.random.Generator]) -> Array:
        """The students' coefficients, on a design that is drawn for this alone."""
        rows, noise = self.phase.rows, self.phase.noise
        if self.phase.ridge:
            x = self.fluctuation(teachers, self.smoother(list(streams)))
        elif self._kappa:
            x = self.fluctuation(teachers, self.projector(list(streams)))
        else:  # more rows than directions: the student is its teacher, plus the fitted noise
            x = fitted_noise(list(streams), rows, self.rank, noise) if noise else np.zeros(self.rank)
        return self.coefs(teachers, x)

    def fluctuation[Revealed: (Projector, Smoother)](
        self, teachers: Array, smoother: Revealed, restore: solver.Restore[Revealed] | None = None
    ) -> Array:
        """x, from a smoother that has had no query."""
        if not self._kappa:
            return smoother.fit(np.zeros((len(teachers), self.rank)), self.phase.noise)
        source = smoother.fit(self._source * self.whitened(teachers), self.phase.noise)
        return solver.solve(smoother, self._feedback, source, restore)

    def coefs(self, teachers: Array, x: Array) -> Array:
        students = np.zeros(teachers.shape)
        students[:, self._seen] = self._kept * (teachers[:, self._seen] + x / (self._a * self._scale))
        return students

    def dual(self, teachers: Array, x: Array, smoother: Smoother) -> Array:
        """K⁻¹y, which is (GGᵀ + cI)⁻¹(Gu + ε)/μ for the sum u of all the fit's queries."""
        queried = self._source * self.whitened(teachers) + self._feedback * x
        return smoother.B.solve(smoother.labels(queried)) / self._mu


class Labelled:
    """Fits round 0 and keeps its design, to score every round's models on it."""

    def __init__(
        self, student: Student, truth: Array, streams: Streams, traces: ExpectedTraces | None
    ) -> None:
        self._student, self._truth, self._rows = student, truth, student.phase.rows
        self.smoother = student.smoother(streams)
        x = student.fluctuation(truth, self.smoother, Smoother.restore)
        self.coefs = student.coefs(truth, x)
        # With more rows than directions, part of the noise is out of every model's reach.
        spare = max(self._rows - student.rank, 0)
        self.unreached = student.phase.noise * np.sqrt([chi_squares(rng, spare, (1,)) for rng in streams])
        if traces is None:
            self._labels = self.smoother.labels(student.whitened(truth))
        elif traces.wide:
            self._g = traces.from_dual(np.pad(student.dual(truth, x, self.smoother), ((0, 0), (0, 1))))
        else:
            self._g = traces.from_residuals(self._residuals(self.coefs))

    def rescaled(self, coefs: Array) -> Array:
        """Each model times the number that fits the labels best. The unreached noise has no part in that."""
        predictions = self.smoother.predictions(self._student.whitened(coefs))
        return coefs * best_multiplier(predictions, self._labels)[:, None]

    def igcv(self, coefs: Array, leverage: float) -> Array:
        """mean((y − X₀β̂ + hg)²) by trial, for the leverage h."""
        corrected = self._residuals(coefs) + leverage * self._g
        return np.asarray(np.vecdot(corrected, corrected) / self._rows)

    def _residuals(self, coefs: Array) -> Array:
        return np.hstack([self.smoother.labels(self._student.whitened(self._truth - coefs)), self.unreached])


def sample(config: Config, trials: range) -> Block:
    """Each trial and round has its own stream, so a trial is the same in any block."""
    students = [Student(config, t) for t in range(len(config.phases))]
    traces = ExpectedTraces(config, config.p) if config.igcv else None
    return in_batches(partial(_sample_batch, config, students, traces), trials, batch_size(config))


def _sample_batch(
    config: Config, students: list[Student], traces: ExpectedTraces | None, trials: range
) -> Block:
    scale = np.sqrt(leading_eigenvalues(config.covariance, config.p))
    support = np.flatnonzero(signal_of(config))
    coefs = truth = np.tile(leading_signal(config, config.p), (len(trials), 1))
    risks, igcv = np.empty((2, config.T + 1, len(trials)))
    errors = np.empty((config.T + 1, len(support), len(trials)))
    leverages = traces.leverages() if traces else np.empty(0)
    for t in range(config.T + 1):
        streams = (stream(config.seed, trial, t) for trial in trials)  # a round may need none
        if t == 0 and config.keeps_labelled_rows:
            labelled = Labelled(students[0], truth, list(streams), traces)
            coefs = labelled.coefs
        else:
            student = students[min(t, 1)]
            momentum = student.phase.momentum
            coefs = momentum * coefs + (1 - momentum) * student.fit(coefs, streams)
            if config.rescale:
                coefs = labelled.rescaled(coefs)
        error = scale * (coefs - truth)
        risks[t], errors[t] = np.vecdot(error, error), error[:, support].T
        if traces:
            igcv[t] = labelled.igcv(coefs, leverages[t])
    block: Block = {"risk": risks, "error": errors}
    return block | {"igcv": igcv} if traces else block
