"""`--predict`, and the horizon that it and `predict_risk` find by themselves."""

import subprocess

import numpy as np
import pytest

import selftrain
from tests.support.cases import ISOTROPIC, command, power_law, spiked

SPIKE = {"covariance": spiked(100), "signal": [1], "n": 500, "rho": 1.1}


def test_a_short_horizon_is_marked_and_an_open_one_finds_the_best_round():
    short, open_ended = (selftrain.predict_risk(SPIKE | T).selection for T in ({"T": 10}, {}))
    assert (short["t_star_theory"], short["theory_at_horizon"]) == (10, True)
    assert (open_ended["t_star_theory"], open_ended["theory_at_horizon"]) == (49, False)


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"sigma": 0.01},
        {"covariance": spiked(1e6, 3), "signal": [1, 0.2], "sigma": 4},
        {"covariance": power_law(1.5), "signal": [1] * 10, "n": 100},
        {"covariance": spiked(2), "signal": [0.1], "ridge": 0.05},
        {"pseudo_label_sigma": 0.5, "sigma": 3},
        {"design": "reused"},
        {"design": "labelled"},
        {"keep_share": 0.2},
        {"n_fresh": 5000, "pseudo_label_sigma": 1},
    ],
    ids=str,
)
def test_the_open_horizons_best_round_is_that_of_a_far_longer_run(fields):
    sweep = SPIKE | fields | {"sweep": {"rho": [0.5, 1.1, 2, 8]}}
    found, far = (selftrain.predict_risk(sweep | T).to_pandas("selection") for T in ({}, {"T": 1000}))
    assert found.t_star_theory.tolist() == far.t_star_theory.tolist()
    assert found.theory_best_risk.tolist() == far.theory_best_risk.tolist()
    assert not found.theory_at_horizon.any()


@pytest.mark.parametrize(("fields", "limit"), [({"covariance": ISOTROPIC}, 1), ({"signal": [0]}, 0)])
def test_a_risk_that_falls_for_ever_is_marked_as_still_falling(fields, limit):
    chosen = selftrain.predict_risk(SPIKE | fields).selection
    assert (chosen["theory_at_horizon"], chosen["theory_best_risk"]) == (True, pytest.approx(limit, abs=1e-6))


def test_the_horizon_stops_at_the_most_rounds_that_a_run_may_have():
    chosen = selftrain.predict_risk(SPIKE | {"n": 10**6, "rho": 1.0001}).selection
    assert (chosen["t_star_theory"], chosen["theory_at_horizon"]) == (10_000, True)


def test_the_answer_gives_the_theorys_numbers(cli):
    fields = {"covariance": spiked(40), "signal": [1], "n": 300, "rho": 2.2, "sigma": 0.7, "T": 20}
    result = selftrain.predict_risk(fields)
    risk, best = result.theory_R, np.argmin(result.theory_R)
    status, said = cli("--predict", "spike=40", "n=300", "rho=2.2", "sigma=0.7")
    assert status == 0
    assert (
        f"helps: stop at round {best}.\nThe risk falls from {risk[0]:.3g} at round 0 to {risk[best]:.3g}"
        in said
    )
    assert f"by {1 - risk[best] / risk[0]:.1%}" in said
    assert f"a risk of about {result.selection['tuned_ridge_risk']:.3g}" in said


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("spike=25 n=500 rho=2 sigma=0.1", "does not help: stop at round 0, with a risk of 0.0847"),
        ("spike=25 n=500 p=100", "does not help"),
        ("spike=1 n=500 rho=2", "only shrinks the model to zero"),
        ("spike=100 n=500 rho=1.1 T=10", "still falling at round 10"),
        ("spike=0.5 n=300 rho=1.2 pseudo_label_sigma=0.1", "has levelled off"),
        ("spike=0.5 n=300 rho=1.2 pseudo_label_sigma=0.1", "Predicting zero does better, with a risk of 0.5"),
        ("spike=25 n=500 rho=2 T=0", "Leave out T"),
        ("alpha=1 n=5e2 rho=2", "stop at round 14"),
        ("alpha=1 n=500 rho=2", "an approximation"),
        ("spike=25 n=500 rho=2 covariates=multivariate_t", "Tuned ridge has no theory"),
    ],
)
def test_each_kind_of_answer(cli, setting, words):
    status, said = cli("--predict", *setting.split())
    assert (status, words in said) == (0, True), said


@pytest.mark.parametrize(
    ("setting", "reason"),
    [
        ("spik=25 n=500 rho=2", 'did you mean "spike"'),
        ("spike n=500", "write KEY=VALUE"),
        ("spike=2,5 n=500 rho=2", "write a plain number"),
        ("spike=-1 n=500 rho=2", "spike: is -1"),
        ("spike=nan n=500 rho=2", "make it a finite number"),
        ("spike=2 n=1.5 rho=2", "a whole number"),
        ("spike=2 spike=3", "given twice"),
        ("n=500 rho=2", "give either spike"),
        ("spike=2 alpha=1 n=500 rho=2", "give either spike"),
        ("spike=2 n=500", "give p or rho"),
        ("spike=2 n=500 rho=1", "infinite mean risk"),
        ("spike=2 n=500 rho=2 design=accumulate", "no theory"),
    ],
)
def test_a_bad_setting_exits_2_with_the_reason(cli, setting, reason):
    status, said = cli("--predict", *setting.split())
    assert (status, reason in said) == (2, True), said


def test_it_loads_nothing_heavier_than_numpy():
    python, *rest = command("--predict", "spike=40", "n=300", "rho=2.2")
    imports = subprocess.run([python, "-X", "importtime", *rest], capture_output=True, text=True).stderr
    loaded = {line.split("|")[-1].strip() for line in imports.splitlines()}
    assert loaded & {"numpy", "scipy", "pyarrow", "pandas", "matplotlib"} == {"numpy"}
