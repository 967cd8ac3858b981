"""The dense engine's stopping rules against refitting, and the pilot against its definition."""

import numpy as np
import pytest
from scipy.optimize import minimize

from selftrain.generator.engines.dense import sample
from selftrain.generator.stopping import pilot
from selftrain.generator.trial import Trial
from tests.support import refits
from tests.support.cases import config, power_law

RULES = {"igcv": True, "rules": ["loo", "holdout", "pooled"]}


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"ridge": 0.3, "ridge_fresh": 0.05, "n_fresh": 40},
        {"pseudo_label_sigma": 0.5, "covariance": power_law()},
        {"design": "reused", "ridge": 0.1},
        {"p": 9, "n_fresh": 5},
        {"T": 0},
    ],
)
def test_loo_and_holdout_equal_refitting(fields):
    run = config(**{"n": 15} | RULES | fields)
    block, trial = sample(run, range(1, 3)), Trial(run, 2)
    batches, noises = list(trial.unlabeled), list(trial.label_noise)
    later = [len(batch) * run.phase(1).ridge for batch in batches]
    errors = refits.left_out(trial.X, trial.y, batches, [15 * run.ridge, *later], noises=noises)
    np.testing.assert_allclose(block["loo"][:, 1], np.mean(errors**2, axis=1), rtol=1e-9)
    coefs, _ = refits.path(trial.X[:12], trial.y[:12], batches, [12 * run.ridge, *later], noises=noises)
    held_out = np.mean((trial.y[12:] - coefs @ trial.X[12:].T) ** 2, axis=1)
    np.testing.assert_allclose(block["holdout"][:, 1], held_out, rtol=1e-9)
    assert (block["pooled"].shape, block["pilot"].shape) == ((run.T + 1, 2), (1, 2))


@pytest.mark.parametrize("n", [20, 200])
@pytest.mark.parametrize("rule", RULES["rules"])
def test_a_rule_changes_no_other_measure(n, rule):
    plain, every, one = (
        sample(config(n=n, rho=3, T=2, igcv=True, rules=rules), range(1))
        for rules in ([], RULES["rules"], [rule])
    )
    assert set(one) - set(plain) == ({rule, "pilot"} if rule == "pooled" else {rule})
    for name in one:
        np.testing.assert_array_equal(one[name], (every | plain)[name])


def covariance_of_labels(X, rows, logs):
    S = rows.T @ rows / len(rows)
    prior = sum(np.exp(log) * np.linalg.matrix_power(S, k) for k, log in enumerate(logs[:3]))
    return prior, X @ prior @ X.T + np.exp(logs[3]) * np.eye(len(X))


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize(("n", "p", "pool"), [(30, 50, 200), (30, 90, 20), (60, 12, 100)])
def test_the_pilot_is_the_posterior_mean_at_the_likeliest_prior(n, p, pool, intercept, monkeypatch):
    monkeypatch.setattr(pilot, "STEPS", 500)
    X, y, (rows,) = refits.data(n, p, sizes=[pool])
    y += 2 * X[:, :6].sum(axis=1) + 3 * intercept
    level = 1e6 * intercept  # the variance of an all but flat prior

    def cost(logs):
        covariance = covariance_of_labels(X, rows, logs)[1]
        inverse_ones = np.linalg.solve(covariance, np.ones(n))
        size = 1 + level * inverse_ones.sum()
        fit = y @ np.linalg.solve(covariance, y) - level * (inverse_ones @ y) ** 2 / size
        return np.linalg.slogdet(covariance)[1] + np.log(size) + fit

    best = minimize(cost, np.zeros(4), bounds=[(-20, 8)] * 4, tol=1e-12).x
    prior, covariance = covariance_of_labels(X, rows, best)
    inverse = np.linalg.inv(covariance + level)
    found = pilot.Prior(X, pilot.Pool(rows), intercept).pilot(y)
    np.testing.assert_allclose(found.coef, prior @ X.T @ inverse @ y, atol=5e-3)
    np.testing.assert_allclose(found.errors, inverse @ y / np.diag(inverse), atol=5e-3)


@pytest.mark.parametrize("fields", [{"sigma": 0}, {"sigma": 0, "signal": [0]}, {"sigma": 0, "p": 5}])
def test_the_rules_stay_finite_without_noise(fields):
    block = sample(config(n=20, **RULES | fields), range(3))
    assert all(np.isfinite(values).all() for values in block.values())


def test_the_pooled_rule_stops_better_than_igcv_on_a_strong_spike():
    block = sample(config(n=40, T=6, **RULES), range(150))
    risk = block["risk"]
    igcv, mine = (risk[block[rule].argmin(axis=0), range(150)] for rule in ("igcv", "pooled"))
    assert np.mean(igcv - mine) > 2 * np.std(igcv - mine) / 150**0.5
    assert block["pilot"].mean() < risk.min(axis=0).mean()
