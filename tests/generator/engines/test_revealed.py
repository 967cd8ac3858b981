"""What the fast engines reveal of a design is completed to a matrix, whose explicit fit must be theirs."""

import numpy as np
import pytest
from scipy import linalg

from selftrain.errors import CheckError
from selftrain.generator.block import stream
from selftrain.generator.engines import bidiagonal, matrix_free
from selftrain.generator.engines.matrix_free import solver
from selftrain.generator.engines.matrix_free.basis import Basis
from selftrain.generator.engines.matrix_free.smoothers import Projector
from selftrain.generator.engines.spiked import Models, Wishart
from selftrain.generator.spectrum import leading_signal
from selftrain.generator.stopping.expected_leverage import ExpectedTraces
from tests.support import textbook
from tests.support.cases import ISOTROPIC, config, power_law, spiked

IGCV = {"igcv": True, "leverage": "expected"}
TRIALS = 3


def directions(basis, trial):
    one = basis.select([trial])
    return np.array([one.vector(unit[None])[0] for unit in np.eye(one.size)]).reshape(-1, one.dimension)


def nonzero(rows):
    return rows[np.abs(rows).sum(axis=1) > 0.5]


def completed(rows):
    return np.vstack([rows, linalg.null_space(rows).T])


def matrix_of(B, trial):
    on, below = np.sqrt(B.squares[:, trial])
    return np.diag(on) + np.diag(below[:-1], -1)


def completed_design(smoother, trial, n):
    """A whitened design that agrees with all that the smoother has revealed."""
    if isinstance(smoother, Projector):
        rows, angles = directions(smoother.basis, trial), np.angle(smoother.mirrors[trial, :, None]) / 2
        inside = nonzero(np.cos(angles) * rows[0::2] + np.sin(angles) * rows[1::2])
        return np.vstack([inside, linalg.null_space(nonzero(rows)).T[: n - len(inside)]])
    images, sources = (completed(nonzero(directions(b, trial))) for b in (smoother.images, smoother.sources))
    B = matrix_of(smoother.B, trial)
    return np.pad(B @ (images.T @ sources)[: len(B)], ((0, n - len(B)), (0, 0)))


HARD = {
    "power law": {"covariance": power_law(), "signal": [1] * 10},
    "rho near 1": {"covariance": power_law(), "p": 52},
    "rho 20": {"covariance": power_law(), "n": 10, "rho": 20},
    "steep": {"covariance": power_law(3)},
    "huge spike": {"covariance": spiked(1e6)},
    "as many huge spikes as rows": {"covariance": spiked(*[1e6] * 40), "n": 40},
    "zero signal": {"signal": []},
    "n 5": {"covariance": power_law(), "n": 5},
    "n 1": {"covariance": power_law(), "n": 1, "p": 4},
}


@pytest.mark.parametrize("sigma", [0, 1])
@pytest.mark.parametrize("ridge", [0, 1e-3, 1e4])
@pytest.mark.parametrize("fields", HARD.values(), ids=HARD)
def test_matrix_free_solves_the_completed_problem(fields, ridge, sigma):
    run = config(engine="matrix_free", ridge=ridge, sigma=sigma, **{"n": 50} | fields)
    scale, beta = np.sqrt(textbook.eigenvalues(run, 0)), leading_signal(run, run.p)
    student = matrix_free.Student(run, 0)
    for trial in range(TRIALS):
        smoother = (student.smoother if ridge else student.projector)([stream(3, trial)])
        (fitted,) = student.coefs(beta[None], student.fluctuation(beta[None], smoother))
        X = completed_design(smoother, 0, run.n) * scale
        y = X @ beta
        if ridge:
            y += smoother.label_noise[0]
        elif sigma:  # the first revealed direction carries it, with the length drawn first
            rng = stream(3, trial)
            y[0] += np.sqrt(rng.chisquare(run.n) / rng.chisquare(run.p - run.n + 1))
        explicit = textbook.fit(X, y, ridge)
        assert linalg.norm(scale * (fitted - explicit)) <= 2e-6 * linalg.norm(scale * (explicit - beta))


@pytest.mark.parametrize(
    "fields",
    [
        {"n": 30},
        {"n": 30, "ridge": 0.05, "ridge_fresh": 0},
        {"n": 30, "rho": 0.5, "n_fresh": 8},
        {"n": 30, "rho": 0.5, "ridge": 0.1},
        {"n": 4, "T": 12},  # more queries than directions
        {"n": 6, "rho": 3, "covariance": power_law(5)},  # by GMRES
    ],
    ids=str,
)
def test_matrix_free_igcv_is_that_of_the_completed_design(fields):
    run = config(engine="matrix_free", **{"covariance": power_law(), "signal": [1] * 3} | fields | IGCV)
    beta, traces = leading_signal(run, run.p), ExpectedTraces(run, run.p)
    streams = [stream(3, trial) for trial in range(TRIALS)]
    labelled = matrix_free.Labelled(matrix_free.Student(run, 0), np.tile(beta, (TRIALS, 1)), streams, traces)
    coefs = np.array([labelled.coefs, *np.random.default_rng(0).standard_normal((run.T, TRIALS, run.p))])
    igcv = [labelled.igcv(*pair) for pair in zip(coefs, traces.leverages(), strict=True)]

    X = np.array([completed_design(labelled.smoother, trial, run.n) for trial in range(TRIALS)])
    X *= np.sqrt(textbook.eigenvalues(run, 0))
    noise = np.hstack([labelled.smoother.label_noise, labelled.unreached, np.zeros((TRIALS, run.n))])
    np.testing.assert_allclose(
        igcv, textbook.expected_igcv(run, X, X @ beta + noise[:, : run.n], coefs), rtol=1e-5
    )


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"covariance": spiked(1e4, 3, 0.5), "signal": [1, -2, 1], "ridge": 0.3, "sigma": 2},
        {"covariance": ISOTROPIC, "signal": []},
        {"rho": 0.5, "ridge": 0.01, "n_fresh": 8},
        {"p": 32, "sigma": 0, "covariance_fresh": spiked(3)},
    ],
    ids=str,
)
def test_bidiagonal_igcv_is_that_of_the_explicit_design(fields):
    run = config(engine="bidiagonal", n=30, **fields, **IGCV)
    k, n, beta, scale = run.tracked, run.n, leading_signal(run, run.p), np.sqrt(textbook.eigenvalues(run, 0))
    first, rng, models = bidiagonal.First(run, stream(3), TRIALS), stream(3), Models(run, TRIALS)
    labelled, coefs, igcv = bidiagonal.Labelled(run, rng, models), [], []
    for t, leverage in enumerate(ExpectedTraces(run, k + 1).leverages(labelled.kept_shares)):
        if t:
            labelled.turn(models.refit(t, Wishart(rng, TRIALS, run.n_fresh, k + 1, run.p - k - 1)))
        igcv.append(labelled.igcv(leverage))
        bulk = models.bulk[:, None] * np.column_stack(
            [labelled.seen, labelled.unseen, np.zeros((TRIALS, run.p))]
        )
        coefs.append(np.hstack([beta[:k] + models.error.T / scale[:k], bulk])[:, : run.p])

    X = [np.hstack([first.W[:k, i].T, matrix_of(first.B, i), np.zeros((n, run.p))]) for i in range(TRIALS)]
    X, coefs = np.array(X)[..., : run.p] * scale, np.array(coefs)
    y = X @ beta + run.sigma * first.W[k]
    np.testing.assert_allclose(
        coefs[0], [textbook.fit(X[i], y[i], run.ridge) for i in range(TRIALS)], atol=1e-9
    )
    np.testing.assert_allclose((((coefs - beta) * scale) ** 2).sum(axis=2), models.block["risk"], rtol=1e-9)
    np.testing.assert_allclose(igcv, textbook.expected_igcv(run, X, y, coefs), rtol=1e-7)


def test_nearly_dependent_vectors_give_orthonormal_directions():
    grid = np.linspace(0, 1, 60)
    vectors = np.array([[grid**j, np.cos(j * 3 * grid), grid * j] for j in range(70)])
    basis = Basis(3, len(grid))
    for vector in vectors:
        basis.next_vector()[:] = vector
        np.testing.assert_allclose(basis.vector(basis.extend()), vector, atol=1e-10)
    for trial in range(3):
        rows = nonzero(directions(basis, trial))
        np.testing.assert_allclose(rows @ rows.T, np.eye(len(rows)), atol=1e-11)
    assert len(rows) == 1


class Explicit:
    """A matrix for each trial, as an operator."""

    def __init__(self, matrices):
        self.matrices, self.gain = matrices, np.linalg.norm(matrices, 2, axis=(1, 2)).max()

    def query(self, x, live):
        return (self.matrices @ x[..., None])[..., 0]

    def select(self, trials):
        return Explicit(self.matrices[trials])


def test_quick_slow_and_diverging_series_are_all_solved():
    rng, rates = np.random.default_rng(0), np.array([0, 0.1, 3, 0.1, 0.7, 0.3, 0.1, 1])
    matrices = rates[:, None, None] * rng.standard_normal((8, 20, 20)) / 20**0.5
    scales, source = rng.uniform(0.5, 1.5, 20), rng.standard_normal((8, 20))
    x = solver.solve(Explicit(matrices), scales, source)
    np.testing.assert_allclose(x - Explicit(matrices).query(scales * x, None), source, atol=1e-7)


def test_an_unsolvable_system_gives_no_number():
    with pytest.raises(CheckError, match="residual"):
        solver.solve(Explicit(np.eye(5)[None]), np.ones(5), np.ones((1, 5)))
