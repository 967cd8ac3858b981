"""The equivalent is given only for the rounds in which it is near the true mean."""

from itertools import product

import numpy as np
import pytest
from matplotlib.figure import Figure

import selftrain
from selftrain.build import judged
from selftrain.configs import parse_config
from selftrain.generator import theory
from selftrain.generator.theory.accuracy import error_by_round, one_fit_error, spread_of_power
from tests.support.cases import config, raw, spiked, tables_of


def test_the_estimate_is_the_documented_one():
    one_fit = one_fit_error("rademacher", rows=200, dof=100, from_ridge=0.5)
    assert one_fit == pytest.approx((7.5 / 200 + 0.03) * 1.1)
    spread = spread_of_power(np.array([1, 0, -3, 1]), 100)
    error = error_by_round(np.array([1, np.e**10, 1, np.e**10]), one_fit, spread)
    assert error == pytest.approx((1 + one_fit) * np.exp([0, 0, 2 * one_fit + 0.08, 0.08]) - 1)


@pytest.mark.parametrize("signal", [[], [1], [0, 1]])
@pytest.mark.parametrize("spike", [1, 25, 1e8])
def test_the_estimate_covers_the_distance_to_the_exact_mean(spike, signal):
    """With no signal the risk decays for ever, and the equivalent's relative error grows with it."""
    for n, rho, sigma in product((300, 1000), (1.1, 2, 8, 50), (0, 1)):
        run = config(covariance=spiked(spike), signal=signal, n=n, rho=rho, sigma=sigma, T=40)
        exact, equivalent, *_ = theory.of(run)
        risk = equivalent.curves.risk
        assert (abs(exact.risk - risk) <= equivalent.error * risk + 1e-12 * exact.risk.max()).all()


def test_near_the_threshold_a_rescaled_runs_estimate_grows_with_its_true_error():
    run = config(covariance=spiked(3.2), n=180, p=650, sigma=0.1, rescale=True, T=100, trials=2000)
    result, equivalent = selftrain.simulate(run), theory.of(run).equivalent
    gap = np.abs(result.sim_risk / result.equivalent_R - 1)
    assert gap[-1] > 2 * equivalent.one_fit_error
    assert (gap < equivalent.error).all() and equivalent.error[-1] < 4 * gap[-1]
    judged(tables_of({"run": run}), {"run": run})


@pytest.mark.parametrize(
    "fields",
    [
        {"covariance": spiked(5), "n": 100, "p": 115, "keep_share": 0.1, "T": 84},
        {"covariance": spiked(20), "n": 180, "p": 216, "sigma": 2.5, "keep_share": 0.3, "T": 125},
    ],
    ids=str,
)
def test_a_filters_theory_ends_before_it_is_far_off(fields):
    result = selftrain.simulate(raw(trials=1000, **fields))
    gap = np.abs(result.equivalent_R / result.sim_risk - 1)
    given = ~np.isnan(result.theory_R)
    assert (gap[given] < 0.25).all() and gap.max() > 0.25


@pytest.mark.parametrize("spare_rows", [8, 12, 15, 18, 25, 40, 100])
def test_a_small_ridge_on_clean_labels_is_near_the_inverse_wishart_formula_or_has_no_theory(spare_rows):
    """As λ → 0 the error is λ Σ̂⁻¹β, and E Σ̂⁻² has a closed form for isotropic rows."""
    n, ridge = 200, 1e-6
    run = parse_config(raw(covariance=spiked(1), n=n, p=n - spare_rows, sigma=0, ridge=ridge, T=0), "theory")
    true = (n * ridge) ** 2 * (n - 1) / (spare_rows * (spare_rows - 1) * (spare_rows - 3))
    theories = theory.of(run)
    risk, error = theories.equivalent.curves.risk[0], theories.equivalent.error[0]
    assert abs(risk - true) < error * risk
    assert bool(theories.best) == (spare_rows >= 25)


CUT_SHORT = {"covariance": spiked(20), "n": 100, "rho": 1.25, "rescale": True, "T": 60}


def test_a_run_whose_theory_ends_early_has_its_best_round_among_those_given_and_passes_its_checks():
    runs = {"a": config(trials=200, **CUT_SHORT)}
    tables, _ = judged(tables_of(runs), runs)
    curve, (chosen,) = tables["trajectories"].to_pandas(), tables["selection"].to_pylist()
    last = curve.theory_R.last_valid_index()
    assert 1 < last < 60 and curve.theory_R[: last + 1].notna().all() and curve.equivalent_R.notna().all()
    assert (chosen["t_star_theory"], chosen["theory_at_horizon"]) == (last, True)


@pytest.mark.parametrize("T", [60, None])
def test_predict_risk_says_where_the_theory_ends(T):
    with pytest.warns(UserWarning, match="25% off") as caught:
        result = selftrain.predict_risk(raw(**CUT_SHORT | {"T": T}))
    last = np.count_nonzero(~np.isnan(result.theory_R)) - 1
    assert f"round {last}," in str(caught[0].message)
    assert (T or last) == result.config.T


@pytest.mark.filterwarnings("ignore:the theory of")
def test_a_theory_that_ends_early_is_drawn_with_a_dot_at_its_least_risk():
    result = selftrain.predict_risk(raw(**CUT_SHORT, sweep={"rho": np.linspace(1.25, 2, 9)}))
    dots = result.plot(Figure().subplots()).collections[1].get_offsets()
    assert dots[:, 1].tolist() == pytest.approx(result.to_pandas("selection").theory_best_risk.tolist())
