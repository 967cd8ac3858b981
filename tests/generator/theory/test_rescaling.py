"""The theory of a rescaled run, against a separate program, explicit matrices and the samplers."""

import numpy as np
import pytest

import selftrain
from selftrain.configs import parse_config
from selftrain.generator import theory
from selftrain.generator.theory.batch import Batch
from selftrain.generator.theory.rescaling import rescaled_first_fit
from tests.support import textbook
from tests.support.cases import config, raw, spiked


def equivalent(**fields):
    return theory.of(parse_config(raw(rescale=True, **fields), "theory")).equivalent


@pytest.mark.parametrize(
    ("s", "n", "risks"),
    [(25, 100, [0.921, 0.198, 0.0198]), (25, 500, [0.9059, 0.1884, 0.01174]), (2, 100, [1.42, 1.04, 0.360])],
)
def test_it_gives_a_separate_programs_values(s, n, risks):
    """That program takes κ from the limit as n grows, which moves the risk by a share of about 1/n."""
    risk = equivalent(covariance=spiked(s), n=n, momentum=0.8, T=40).curves.risk
    assert risk[[1, 10, 40]] == pytest.approx(risks, rel=2 / n)


def test_it_is_near_the_risk_and_bias_of_explicit_matrices():
    fields = {"covariance": spiked(12), "signal": [-1.5], "n": 40, "sigma": 0.8, "momentum": 0.4, "T": 4}
    block, found = textbook.sample(config(rescale=True, **fields), 1000), equivalent(**fields)
    risk, noise = block["risk"].mean(axis=1), 3 * block["risk"].std(axis=1) / 1000**0.5
    assert (np.abs(found.curves.risk - risk) < noise + risk / found.dof).all()
    assert (np.abs(found.curves.bias - block["error"][:, 0].mean(axis=1) ** 2) < risk / found.dof).all()
    assert (noise + risk / found.dof < 0.13 * risk).all()


@pytest.mark.parametrize(
    "fields",
    [
        {"momentum": 0.7, "covariance": spiked(3), "signal": [-2], "sigma": 2},
        {"ridge": 2, "ridge_fresh": 0, "momentum": 0.5},
        {"ridge": 0.5, "rho": 0.5, "sigma": 4, "covariance": spiked(2)},
        {"n_fresh": 3000, "covariance_fresh": spiked(4), "signal": [1, 0, 0]},
        {"covariance": spiked(1.5), "rho": 3},
        {"covariance": spiked(1e4), "signal": [1e4], "ridge": 1e6, "momentum": 0.99},
    ],
    ids=str,
)
def test_with_many_rows_it_is_the_simulated_risk_and_bias(fields):
    result = selftrain.simulate(raw(n=5000, T=6, trials=200, rescale=True, **fields))
    slack = 0.002 * result.sim_risk
    assert (np.abs(result.theory_R - result.sim_risk) < 4 * result.sim_se + slack).all()
    assert (np.abs(result.theory_B - result.sim_B) < 4 * result.sim_B_se + slack).all()
    assert (result.sim_se < 0.015 * result.sim_risk).all()


@pytest.mark.parametrize(("s", "rho", "m"), [(25, 2, 0), (25, 2, 0.8), (2, 2, 0.8), (40, 5, 0.3)])
def test_it_settles_where_the_angle_does(s, rho, m):
    u = s - 1
    tan2 = (1 - m) * rho * s / ((1 + m) * u**2 + 2 * m * u * rho - (1 - m) * rho)
    risk = equivalent(covariance=spiked(s), n=10**10, rho=rho, momentum=m, T=10_000).curves.risk
    assert risk[-1] == pytest.approx(s * tan2 / (s + tan2), rel=1e-6)


def test_below_the_threshold_it_ends_at_the_zero_model_and_the_cost_of_one_coefficient():
    assert equivalent(covariance=spiked(2), T=10_000).curves.risk[-1] == pytest.approx(2 + 3 / 100)


@pytest.mark.parametrize("seed", range(10))
def test_no_later_round_is_below_the_floor_and_the_search_finds_the_least(seed):
    rng = np.random.default_rng(seed)
    s, tau, sigma = 10 ** rng.uniform([-0.3, -0.7, -2], [3, 1, 0.5])
    fields = {"covariance": spiked(s), "n": 10**5, "rho": 1 + tau, "sigma": sigma}
    fields |= {"momentum": rng.choice([0, 0.5, 0.9]), "ridge": rng.choice([0, 0.3])}
    far = equivalent(T=3000, **fields)
    least_later = np.minimum.accumulate(far.curves.risk[:0:-1])[::-1]
    assert (far.floor[:-1] <= least_later * (1 + 1e-12)).all()
    found = selftrain.predict_risk(raw(rescale=True, T=None, **fields)).selection
    assert found["theory_best_risk"] == pytest.approx(far.curves.risk.min(), rel=3e-9)


def test_rescaled_ridge_is_near_that_of_explicit_matrices_with_a_multiplier_from_other_labels():
    run = config(covariance=spiked(12), signal=[-1.5], n=60, rho=2.5, sigma=0.8, ridge=20, T=0)
    rng, values = np.random.default_rng(0), textbook.eigenvalues(run, 0)
    X, other = rng.standard_normal((2, 600, 60, 150)) * values**0.5
    y, other_y = (-1.5 * rows[..., :1] + rng.normal(0, 0.8, (600, 60, 1)) for rows in (X, other))
    coef = textbook.influence(X, run.ridge) @ y
    coef = (coef @ np.linalg.pinv(other @ coef) @ other_y)[..., 0]
    coef[:, 0] += 1.5
    assert rescaled_first_fit(Batch([run]))[0] == pytest.approx((coef**2 @ values).mean(), rel=0.1)


def test_with_tall_later_rounds_the_multiplier_still_helps_once():
    fields = {"n": 400, "rho": 0.5, "ridge": 5, "ridge_fresh": 0, "rescale": True, "T": None}
    assert selftrain.predict_risk(raw(**fields)).selection["t_star_theory"] == 1
