"""A 95% interval holds its level or is withheld. benchmarks/intervals.py measures the same at length."""

import runpy

import numpy as np
import pytest
from scipy import stats

import selftrain
from selftrain import project
from selftrain.generator import intervals
from tests.support.cases import ISOTROPIC, config, power_law, raw

MEASURE = runpy.run_path(str(project.ROOT / "benchmarks/intervals.py"))
REPEATS = 500
LEAST_COVERAGE = 0.92  # three standard errors under 95%, with that many repeats


@pytest.mark.parametrize(
    "fields",
    [
        MEASURE["STRONG"] | {"T": 12, "trials": 30},
        {"p": 512, "trials": 100},
        {"n": 20, "p": 60, "signal": [], "T": 40, "trials": 100},
        {"sigma": 1.3293, "trials": 200},
    ],
    ids=["skewed", "near p = n", "compounding", "tied"],
)
def test_intervals_and_resolved_hold_their_level(fields):
    risk, bias, wrongly_resolved = MEASURE["coverage"](fields, REPEATS)
    assert len(risk) > 5
    assert min(*risk, *bias) > LEAST_COVERAGE
    assert wrongly_resolved < 0.05


def test_regrets_interval_holds_its_level():
    given, held = MEASURE["regret_coverage"](100, REPEATS)
    assert (given > 0.9, held > LEAST_COVERAGE) == (True, True)


@pytest.mark.parametrize(
    "fields",
    [
        {"trials": 2},
        {"trials": 29},
        {"n": 500, "p": 504, "trials": 10_000},
        {"n": 500, "p": 510, "trials": 30},
        {"n": 50, "p": 46, "trials": 1000},
        {"n": 50, "p": 50, "ridge": 1e-8, "trials": 100},
        {"n": 50, "covariance": {"kind": "spectrum", "eigenvalues": [1] * 53 + [0] * 47}, "trials": 100},
    ],
)
def test_with_few_trials_or_heavy_tails_they_are_withheld(fields):
    result = selftrain.simulate(raw(**fields))
    assert np.isnan([result.sim_se, result.sim_B_se, result.sim_V_se, result.interval_factor]).all()
    assert np.isfinite(result.sim_std).all()
    assert (result.selection["resolved"], result.selection["best_risk_se"]) == (False, None)


def test_a_heavy_tail_stays_from_the_round_that_brings_it():
    near = selftrain.simulate(raw(n_fresh=197, pseudo_label_sigma=1))
    assert np.isnan(near.sim_se).tolist() == [False, True, True, True]
    passing = config(n=40, p=120, design="accumulate", ridge=1e-9, T=3)
    assert np.isinf(intervals.skewness_bound(passing)).tolist() == [False, False, True, True]


def test_the_bound_is_the_skewness_of_the_distributions_that_it_names():
    one_fit = intervals.skewness_bound(config(covariance=ISOTROPIC, n=40, p=80, T=0))
    tall = intervals.skewness_bound(config(covariance=power_law(), n=40, p=10, T=9))
    many = intervals.skewness_bound(config(covariance=ISOTROPIC, n=40, p=80, T=79))
    assert one_fit == pytest.approx(stats.f(1, 21).stats("s"))
    assert tall == pytest.approx([stats.f(1, 31).stats("s")] * 10)
    assert many[-1] == pytest.approx(stats.lognorm(np.sqrt(80 / 40)).stats("s"))


def test_rounds_with_ridge_compound_faster():
    spread = 8 * 30 / 100  # with a huge ridge, d = 1
    assert intervals.skewness_bound(config(ridge=1e9, T=29))[-1] == pytest.approx(
        stats.lognorm(spread**0.5).stats("s")
    )


def test_the_skewness_is_finite_from_seven_degrees_of_freedom():
    bounds = [intervals.skewness_bound(config(n=n, p=10, T=0))[0] for n in (15, 16)]
    assert bounds == pytest.approx([np.inf, stats.f(1, 7).stats("s")])


def test_a_multiplier_that_is_fitted_to_few_rows_has_heavy_tails_of_its_own():
    """With p far above n, a fit alone has ν near n + 1. The multiplier, which round 0 lacks, has n."""
    plain = intervals.skewness_bound(config(n=7, rho=100, T=1))
    rescaled = intervals.skewness_bound(config(n=7, rho=100, T=1, rescale=True))
    assert rescaled == pytest.approx([plain[0], stats.f(1, 7).stats("s")])


def test_the_factors_with_few_trials():
    assert intervals.interval_factor([3, 3.2], 30) == pytest.approx(
        [1.96 * 41 / 30, np.nan], rel=1e-4, nan_ok=True
    )
    z = stats.t(35).ppf(0.995)
    assert intervals.simultaneous_factor(0.05, 5, 36) == pytest.approx(z + (2 * z**2 + 1) / 12)


def test_the_factors_tend_to_the_normal_quantiles():
    assert intervals.interval_factor(3, 10**9) == pytest.approx(stats.norm.ppf(0.975))
    assert intervals.simultaneous_factor(0.05, 10, 10**12) == pytest.approx(
        stats.norm.ppf(1 - 0.0025), rel=1e-5
    )


def test_the_factors_hold_for_the_means_of_squared_normals():
    samples = np.random.default_rng(0).chisquare(1, (40_000, 40))
    errors = abs(samples.mean(1) - 1) / stats.sem(samples, axis=1)
    assert np.mean(errors < intervals.interval_factor(8**0.5, 40)) == pytest.approx(0.95, abs=0.01)
    assert np.mean(errors > intervals.simultaneous_factor(0.05, 5, 40)) < 0.015
