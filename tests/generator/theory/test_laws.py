"""Each law against the exact mean or explicit matrices, at random settings that are on no published grid."""

import numpy as np
import pytest

import selftrain
from selftrain.configs import parse_config
from selftrain.generator import theory
from selftrain.generator.theory.laws import OneSpike
from tests.support.cases import raw, spiked


def settings(count, T, n, **ranges):
    """Each law and its theories. The settings are uniform in the logarithm."""
    rng, ranges = (
        np.random.default_rng(0),
        {"s": (1.01, 1e5), "tau": (0.1, 7), "sigma": (0.1, 3), "r": (0.3, 3)} | ranges,
    )
    runs = []
    for _ in range(count):
        s, tau, sigma, r = (np.exp(rng.uniform(*np.log(ends))) for ends in ranges.values())
        runs.append(
            parse_config(raw(covariance=spiked(s), signal=[-r], rho=1 + tau, sigma=sigma, n=n, T=T), "theory")
        )
    return zip(map(OneSpike.of, runs), theory.solve(runs), strict=True)


def test_some_round_helps_exactly_above_the_least_noise():
    helps = []
    for law, (exact, _, limit, _) in settings(500, T=200, n=10**6):
        helps.append(law.sigma**2 > law.least_noise)
        assert (exact.risk.argmin() > 0) == (limit.risk.argmin() > 0) == helps[-1]
        assert (np.diff(limit.risk[limit.risk.argmin() :]) > -1e-12 * limit.risk.max()).all()
    assert 0.2 < np.mean(helps) < 0.8


def test_at_the_least_noise_round_1_ties_with_round_0():
    sigma = OneSpike(s=7, rho=3, sigma=None, n=None, r=2).least_noise ** 0.5
    run = parse_config(raw(covariance=spiked(7), signal=[2], rho=3, n=10**11, sigma=sigma), "theory")
    first, second, *_ = theory.of(run).exact.risk
    assert first == pytest.approx(second, rel=1e-9)


def test_a_strong_spikes_best_round_and_least_risk():
    """The margin is that of rounding t to a whole number; the other dropped terms are under 1%."""
    for law, (exact, *_) in settings(200, T=300, n=10**5, s=(1e4, 1e7), tau=(0.1, 2), sigma=(0.5, 3)):
        whole_rounds = np.log(law.rho) ** 2 * (1 + law.w * law.rho**0.5) / (4 * law.w * (law.w + 2))
        assert abs(law.best_round - exact.risk.argmin()) <= 1
        assert law.least_risk == pytest.approx(exact.risk.min(), rel=0.01 + whole_rounds)


def test_tuned_ridges_risk_nears_its_law_as_the_spike_grows():
    """The law takes the bulk's 1/(1 + κ) for 1/κ, and κ grows as the fourth root of s."""
    for law, theories in settings(100, T=0, n=1000, s=(1e5, 1e12)):
        kappa = (law.sigma**2 * law.rho * law.s / law.r**2) ** 0.25
        assert law.tuned_ridge_risk == pytest.approx(theories.tuned_ridge.risk, rel=2 / kappa + 0.01)


@pytest.mark.parametrize("n", [300, 3000, 30_000])
def test_the_leak_closes_the_gap_to_the_exact_mean(n):
    worst_without = 0
    for law, (exact, _, limit, _) in settings(200, T=100, n=n, s=(1.01, 1e8), tau=(0.2, 7)):
        assert limit.risk + law.leak(np.arange(101)) == pytest.approx(exact.risk, rel=(6 + 3 / law.tau) / n)
        worst_without = max(worst_without, (exact.risk / limit.risk).max())
    assert worst_without > 10


@pytest.mark.parametrize(("s", "rho"), [(6, 1.5), (14, 3)])
def test_the_direction_settles_at_pcas_overlap_on_explicit_matrices(s, rho):
    rng, n, p = np.random.default_rng(0), 80, round(80 * rho)
    law, scale = OneSpike(s, rho, 1, n), np.r_[s**0.5, np.ones(p - 1)]
    X = rng.standard_normal((40, n, p)) * scale
    by_pca = np.linalg.svd(X, full_matrices=False)[2][:, 0, 0] ** 2
    y = X[..., :1] + rng.standard_normal((40, n, 1))
    for _ in range(30):
        coef = X.mT @ np.linalg.solve(X @ X.mT, y)
        X = rng.standard_normal((40, n, p)) * scale
        y = X @ coef
    by_self_training = coef[:, 0, 0] ** 2 / (coef**2).sum(axis=(1, 2))
    for overlaps in (by_pca, by_self_training):
        assert overlaps.mean() == pytest.approx(law.settled_overlap, abs=3 * overlaps.std() / 40**0.5 + 2 / n)


def test_the_overlap_is_0_up_to_the_threshold_and_the_theorems_limit_above_it():
    for law, (_, _, limit, _) in settings(100, T=150, n=10**6, s=(1.01, 300), tau=(0.5, 3)):
        overlap = law.overlap(limit)
        last = np.flatnonzero(law.mean(limit) > 1e-6)[-1]
        left_of_round_0 = (law.rho * law.k**2) ** -float(last) * (1 + law.sigma**2 / (law.tau * law.r**2))
        assert (law.settled_overlap > 1e-15) == (law.rho * law.k**2 > 1)
        assert overlap[last] == pytest.approx(law.settled_overlap, abs=min(left_of_round_0, 1) + 1e-6)


def test_the_rescaled_risk_is_that_of_the_best_multiple_of_explicit_fits():
    rng, (n, p, s), trials = np.random.default_rng(0), (8, 22, 11), 20_000
    values, beta = np.r_[s, np.ones(p - 1)], np.r_[2, np.zeros(p - 1)]
    run = parse_config(raw(covariance=spiked(s), signal=[2], n=n, p=p, T=3), "theory")
    coef, risks = beta[:, None], []
    for t in range(4):
        X = rng.standard_normal((trials, n, p)) * values**0.5
        coef = X.mT @ np.linalg.solve(X @ X.mT, X @ coef + (t == 0) * rng.standard_normal((trials, n, 1)))
        risks.append(min((((c * coef[..., 0] - beta) ** 2) @ values).mean() for c in np.linspace(0.8, 2, 41)))
    assert OneSpike.of(run).rescaled_risk(theory.of(run).exact) == pytest.approx(risks, rel=0.03)


def test_the_rescaled_risk_gives_a_separate_programs_values_and_none_once_the_model_has_faded():
    run = parse_config(raw(n=500, T=2000), "theory")
    rescaled = OneSpike.of(run).rescaled_risk(theory.of(run).exact)
    assert rescaled[[0, 2, 5, 15]] == pytest.approx([1.0778, 0.3900, 0.1426, 0.0995], abs=5e-5)
    assert np.isnan(rescaled[-1])


def test_the_top_components_risk_is_near_that_of_explicit_matrices():
    """At a setting on no grid. The formula drops terms of order 1/n, for which 10% is allowed."""
    config = raw(
        covariance=spiked(14), signal=[-2], sigma=0.6, n=50, rho=1.6, T=25, trials=150, engine="dense"
    )
    risks = []
    for trial in (selftrain.draw_trial(config, i) for i in range(150)):
        rows = np.vstack([trial.X, *trial.unlabeled])
        direction = np.linalg.eigh(rows.T @ rows)[1][:, -1]
        risks.append(trial.risk(direction * np.linalg.lstsq((trial.X @ direction)[:, None], trial.y)[0]))
    formula = OneSpike(14, 1.6, 0.6, 50, r=2).top_component_risk(26 * 50)
    assert abs(np.mean(risks) - formula) < 3 * np.std(risks) / 150**0.5 + 0.1 * formula < 0.35 * formula


# What the report says in passing about its formulas


def test_more_features_a_row_need_more_noise_and_a_very_strong_spike_needs_little():
    s, tau = np.meshgrid(np.geomspace(1.001, 1e6, 50), np.geomspace(1e-3, 1e4, 50))
    assert (np.diff(OneSpike(s, 1 + tau, 1, 1).least_noise, axis=0) > 0).all()
    needed = OneSpike(np.array([1e6, 1e7]), 3, 1, 1).least_noise
    assert needed[0] / needed[1] == pytest.approx(10, rel=1e-3)


def test_at_a_finite_n_the_inequality_can_be_wrong_near_its_boundary():
    sigma = 1.01 * OneSpike(s=25, rho=2, sigma=None, n=None).least_noise ** 0.5
    run = parse_config(raw(n=10, sigma=sigma), "theory")
    assert (theory.of(run).exact.risk.argmin(), theory.of(run).closed_form.risk.argmin()) == (0, 1)


def test_the_best_rounds_formula_is_several_rounds_off_very_near_one():
    run = parse_config(raw(covariance=spiked(100), n=10**5, rho=1.01, sigma=3, T=2000), "theory")
    assert abs(OneSpike.of(run).best_round - theory.of(run).exact.risk.argmin()) > 2


def test_near_one_momentum_can_still_trail_at_round_40():
    result = selftrain.simulate(raw(rho=1.2, rescale=True, T=40, trials=200, sweep={"momentum": [0, 0.8]}))
    without, with_momentum = result.sim_risk[result.t == 40]
    assert 2 * without < with_momentum


def test_at_a_small_n_the_equivalent_flatters_tuned_ridge():
    setting = raw(covariance=spiked(20_000), n=50, rho=4, T=0, trials=100_000)
    tuned = selftrain.predict_risk(setting).selection
    result = selftrain.simulate(setting | {"ridge": tuned["tuned_ridge"]})
    assert tuned["tuned_ridge_risk"] < result.sim_risk[0] - 3 * result.sim_se[0]


def test_the_leak_at_round_0_is_the_label_noise_that_explicit_fits_put_on_the_spike():
    rng, (n, p, s), trials = np.random.default_rng(0), (40, 120, 3), 3000
    X = rng.standard_normal((trials, n, p)) * np.r_[s**0.5, np.ones(p - 1)]
    on_spike = np.linalg.solve(X @ X.mT, X[..., :1])  # the weight of each label's noise
    assert OneSpike(s, p / n, 1, n).leak(0) == pytest.approx(s * (on_spike**2).sum(axis=1).mean(), rel=6 / n)


def test_the_least_risk_has_the_variance_that_the_signal_itself_settles_at():
    """Its terms in 1/s but for those of the rounds, against the theorem's variance with no label noise."""
    s, rho = 1e9, 5
    run = parse_config(raw(covariance=spiked(s), rho=rho, sigma=0, T=30), "theory")
    settled = theory.of(run).closed_form.variance[-1]
    assert OneSpike(s, rho, sigma=0, n=100).least_risk == pytest.approx(settled, rel=1e-6)
