"""Fresh Gaussian designs with any spectrum and ridge, at O(p) a round: the design is never formed.

In the coordinates z = Σ^½ β̂, a student is q·z, as the deterministic equivalent has it, plus a fluctuation
that solves one linear system in a random smoother Π. docs/method.md has the derivation.
"""

import math
from collections.abc import Callable

import numpy as np

from selftrain.configs import Config
from selftrain.errors import CheckError
from selftrain.generator.block import Block, stream
from selftrain.generator.haar import Projector, Smoother
from selftrain.generator.spectrum import Array, Eigenspaces, leading_eigenvalues, leading_signal, signal_of

TOLERANCE = 1e-8  # relative residual
KRYLOV_FLOATS = 2**27  # GMRES restarts rather than hold more


class Student:
    """Fits rounds of `rows` rows. With a = mean(q) and D = (q − a)/(a(1 − a)), it solves

    x + (Π − a) D x = (Π − a)(1 − q) z/(1 − a) + noise,   and returns q (z + x/a).
    """

    def __init__(self, config: Config, rows: int) -> None:
        values = leading_eigenvalues(config.covariance, config.p)
        self.kappa = kappa = Eigenspaces.of(config).kappa(rows, config.ridge)
        self.smoother: Projector | Smoother = Projector(rows, config.p)
        if not kappa:
            return
        self._kept, lost = values / (values + kappa), kappa / (values + kappa)
        self._a, rest = float(self._kept.mean()), float(lost.mean())
        self._source = lost / rest
        self._feedback = (self._source - 1) / self._a if rest < 0.5 else (1 - self._kept / self._a) / rest
        if config.ridge:
            self.smoother = Smoother(rows, config.p, rows * config.ridge * rest / (kappa * self._a))

    def fit(self, teacher: Array, noise: float, rng: np.random.Generator) -> Array:
        self.smoother.redraw(rng)
        if not self.kappa:  # ridgeless with p < n: the student is its teacher, plus the fitted noise
            return teacher + self.smoother(np.zeros_like(teacher), noise) if noise else teacher
        source = self._centred(self._source * teacher, noise)
        x = solve(lambda x: self._centred(self._feedback * x), source)
        return self._kept * (teacher + x / self._a)

    def _centred(self, x: Array, noise: float = 0.0) -> Array:
        smoothed = self.smoother(x, noise)
        smoothed -= self._a * x
        return smoothed


def solve(apply: Callable[[Array], Array], source: Array) -> Array:
    """x = source + apply(x): by its series while that shrinks briskly, else by GMRES on the same operator."""
    scale = float(np.abs(source).max())
    if not scale:
        return source
    source = source / scale  # a model that has decayed to 1e-200 still has a norm
    size = math.sqrt(source.dot(source))
    x, term, bound = source.copy(), source, 10 * size
    while True:
        term = apply(term)  # the residual of x
        residual = math.sqrt(term.dot(term))
        if residual <= TOLERANCE * size:
            return scale * x
        if not residual <= bound:
            return scale * _gmres(apply, source)
        x += term
        bound *= 0.93


def _gmres(apply: Callable[[Array], Array], source: Array) -> Array:
    from scipy.sparse.linalg import LinearOperator, gmres

    p = len(source)
    system = LinearOperator((p, p), matvec=lambda x: x - apply(x), dtype=np.float64)
    x, _ = gmres(system, source, rtol=TOLERANCE / 2, restart=min(p, KRYLOV_FLOATS // p), maxiter=10)
    residual = np.linalg.norm(source - system @ x) / np.linalg.norm(source)
    if not residual <= TOLERANCE:
        raise CheckError(
            f'a solve stopped at a residual of {residual:.1e}; set "engine": "dense" for this run'
        )
    return np.asarray(x, dtype=float)


def sample(config: Config, trials: range) -> Block:
    stages = config.stages
    students = {rows: Student(config, rows) for rows in {stage.rows for stage in stages}}
    truth = np.sqrt(leading_eigenvalues(config.covariance, config.p)) * leading_signal(config, config.p)
    support = np.flatnonzero(signal_of(config))
    risks, errors = np.empty((config.T + 1, len(trials))), np.empty((config.T + 1, len(support), len(trials)))
    for i, trial in enumerate(trials):
        model = truth
        for t in range(config.T + 1):
            rows, noise = stages[min(t, 1)].rows, stages[min(t, 1)].noise
            model = students[rows].fit(model, noise, stream(config.seed, trial, t))
            error = model - truth
            risks[t, i], errors[t, :, i] = error.dot(error), error[support]
    return {"risk": risks, "error": errors}
