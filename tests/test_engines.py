"""The samplers against explicit matrices, against each other in law, and against exact moments."""

import numpy as np
import pytest
from cases import ISOTROPIC, config, power_law, spiked
from scipy import linalg, stats

from selftrain.errors import CheckError
from selftrain.generator import engines
from selftrain.generator.block import stream
from selftrain.generator.engines import matrix_free
from selftrain.generator.haar import Projector
from selftrain.generator.spectrum import leading_eigenvalues, leading_signal
from selftrain.generator.trial import Trial


def sample(trials, **fields):
    run = config(trials=trials, **fields)
    return engines.load(run.engine)(run, range(trials))


def textbook_fit(X, y, ridge):
    if ridge:
        X, y = (
            np.vstack([X, np.sqrt(len(X) * ridge) * np.eye(X.shape[1])]),
            np.append(y, np.zeros(X.shape[1])),
        )
    return np.linalg.lstsq(X, y)[0]


@pytest.mark.parametrize(
    "fields",
    [
        {"n": 12},
        {"n": 200, "rho": 3, "covariance": power_law(), "signal": [1] * 10},  # factored in float32
        {"n": 150, "covariance": power_law(3)},
        {"n": 40, "covariance": power_law(8)},  # past Cholesky
        {"n": 150, "covariance": spiked(1e12)},
        {"n": 130, "ridge": 0.3, "pseudo_label_sigma": 0.5, "n_fresh": 200},
        {"n": 30, "rho": 0.5, "ridge": 0.1, "design": "reused"},
        {"n": 3, "p": 5, "covariates": "rademacher", "T": 30},  # often singular
    ],
)
def test_dense_is_the_algorithm_as_written(fields):
    run = config(engine="dense", **fields)
    trial = Trial(run, 1)
    coefs = [textbook_fit(trial.X, trial.y, run.ridge)]
    for X, noise in zip(trial.unlabeled, trial.label_noise, strict=True):
        coefs.append(textbook_fit(X, X @ coefs[-1] + noise, run.ridge))
    risk = sample(2, engine="dense", **fields)["risk"][:, 1]
    np.testing.assert_allclose(risk, trial.risk(np.array(coefs)), rtol=1e-7)


@pytest.mark.parametrize(("covariates", "kurtosis"), [("gaussian", 3), ("rademacher", 1), ("student_t", 4)])
def test_covariates_have_the_stated_moments(covariates, kurtosis):
    X = Trial(config(n=1000, covariance=ISOTROPIC, covariates=covariates), 0).X
    assert (X.mean(), X.var(), (X**4).mean()) == pytest.approx((0, 1, kurtosis), abs=0.005, rel=0.02)


LAWS = [
    ("spiked", {"n": 5, "p": 11}),
    ("spiked", {"n": 5, "p": 7, "sigma": 0}),
    ("spiked", {"n": 8, "p": 16, "covariance": spiked(9, 3, 0.5), "signal": [1, -2, 0, 1, 1]}),
    ("spiked", {"n": 6, "p": 14, "covariance": spiked(9, 3), "signal": [1, 1], "sigma": 0}),
    ("spiked", {"n": 6, "p": 14, "n_fresh": 9, "pseudo_label_sigma": 0.7}),
    ("matrix_free", {"n": 5, "p": 9, "covariance": power_law(), "signal": [1, 1, 1]}),
    ("matrix_free", {"n": 6, "p": 10, "covariance": power_law(2), "ridge": 0.05, "pseudo_label_sigma": 0.5}),
    ("matrix_free", {"n": 9, "p": 4, "n_fresh": 3, "ridge": 0.5}),
    ("matrix_free", {"n": 9, "p": 5, "n_fresh": 3, "covariance": power_law()}),
]
LEVEL = 0.01 / (8 * len(LAWS))  # Bonferroni, with eight statistics a case


@pytest.mark.parametrize(("engine", "fields"), LAWS)
def test_same_law_as_dense(engine, fields):
    fast = sample(20_000 if engine == "spiked" else 2500, engine=engine, T=2, **fields)
    slow = sample(4000, engine="dense", T=2, seed=2, **fields)
    features = [
        np.vstack([block["risk"], block["error"][:, 0], np.diff(block["risk"], axis=0)])
        for block in (fast, slow)
    ]
    p_values = [stats.ks_2samp(a, b, method="asymp").pvalue for a, b in zip(*features, strict=True)]
    assert min(p_values) > LEVEL


def test_the_law_test_can_tell_neighbouring_sizes_apart():
    one, other = sample(20_000, n=5, p=12, T=0), sample(4000, engine="dense", n=5, p=11, T=0)
    assert stats.ks_2samp(one["risk"][0], other["risk"][0], method="asymp").pvalue < 1e-5


@pytest.mark.parametrize(("engine", "trials"), [("spiked", 400_000), ("matrix_free", 3000), ("dense", 4000)])
def test_isotropic_mean_is_the_wishart_formula(engine, trials):
    n, p, t = 8, 20, np.arange(4)
    risk = sample(trials, engine=engine, covariance=ISOTROPIC, signal=[0.6, 0.8], n=n, p=p, sigma=2)["risk"]
    exact = 1 - (n / p) ** (t + 1) + 4 * (n / p) ** t * n / (p - n - 1)
    assert np.abs(stats.ttest_1samp(risk, exact[:, None], axis=1).statistic).max() < 4


@pytest.mark.parametrize("engine", ["matrix_free", "dense"])
def test_tall_mean_is_the_wishart_formula(engine):
    risk = sample(4000, engine=engine, covariance=power_law(), n=20, p=8)["risk"]
    assert np.abs(stats.ttest_1samp(risk, 8 / 11, axis=1).statistic).max() < 4


def completed_design(smoother, n, p):
    """A whitened design and its label noise that agree with all that the smoother has revealed."""

    def completed(rows):
        return np.vstack([rows, linalg.null_space(rows).T])

    if isinstance(smoother, Projector):
        inside, outside = (
            rows[rows.any(axis=1)] for rows in (smoother.basis.rows[::2], smoother.basis.rows[1::2])
        )
        unseen = linalg.null_space(np.vstack([inside, outside])).T
        return np.vstack([inside, unseen[: n - len(inside)]])
    rank = min(n, p)
    V = completed(smoother.images.rows).T @ completed(smoother.sources.rows)
    G = (np.diag(smoother.diagonal) + np.diag(smoother.below, -1)) @ V[:rank]
    return np.vstack([G, np.zeros((n - rank, p))])


HARD = {
    "power law": {"covariance": power_law(), "signal": [1] * 10},
    "rho near 1": {"covariance": power_law(), "p": 102},
    "rho 50": {"covariance": power_law(), "n": 10, "rho": 50},
    "steep": {"covariance": power_law(3)},
    "huge spike": {"covariance": spiked(1e6)},
    "as many huge spikes as rows": {"covariance": spiked(*[1e6] * 40), "n": 40},
    "zero signal": {"signal": []},
    "n 5": {"covariance": power_law(), "n": 5},
    "n 1": {"covariance": power_law(), "n": 1, "p": 4},
}


@pytest.mark.parametrize("ridge", [0, 1e-3, 1e4])
@pytest.mark.parametrize("fields", HARD.values(), ids=HARD)
def test_matrix_free_solves_the_completed_problem(fields, ridge):
    run = config(engine="matrix_free", ridge=ridge, **fields)
    scale = np.sqrt(leading_eigenvalues(run.covariance, run.p))
    teacher, student = scale * leading_signal(run, run.p), matrix_free.Student(run, run.n)
    for trial in range(6):
        noise = trial % 2
        fitted = student.fit(teacher, noise, stream(3, trial))
        G = completed_design(student.smoother, run.n, run.p)
        y = G @ teacher
        if noise and ridge:
            y += student.smoother.label_noise
        elif noise:  # the first revealed direction carries it, with the length drawn first
            rng = stream(3, trial)
            y[0] += np.sqrt(rng.chisquare(run.n) / rng.chisquare(run.p - run.n + 1))
        explicit = scale * textbook_fit(G * scale, y, ridge)
        assert np.linalg.norm(fitted - explicit) <= 2e-6 * np.linalg.norm(explicit - teacher)


def test_a_diverging_series_is_solved_on_the_same_operator():
    matrix, source = 3 * np.random.default_rng(0).standard_normal((20, 20)), np.ones(20)
    x = matrix_free.solve(lambda x: matrix @ x, source)
    np.testing.assert_allclose(x, np.linalg.solve(np.eye(20) - matrix, source), rtol=1e-6)


def test_an_unsolvable_system_gives_no_number():
    with pytest.raises(CheckError, match="residual"):
        matrix_free.solve(lambda x: x.copy(), np.ones(5))


def test_a_trial_is_the_same_in_any_block():
    for engine in ("dense", "matrix_free"):
        run = config(engine=engine, covariance=power_law(), n=20)
        whole, part = (engines.load(engine)(run, trials)["risk"] for trials in (range(5), range(3, 5)))
        np.testing.assert_array_equal(whole[:, 3:], part)
