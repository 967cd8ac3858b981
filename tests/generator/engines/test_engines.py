"""The dense engine against the textbook, and what every engine promises: its streams and its refusals."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from selftrain.configs.engine_specs import ENGINES, Cost, cost
from selftrain.errors import InputError
from selftrain.generator import engines, summary
from selftrain.generator.trial import Trial
from tests.support import textbook
from tests.support.cases import ISOTROPIC, config, power_law, spiked

IGCV = {"igcv": True, "leverage": "expected"}


def sample(trials, **fields):
    run = config(trials=trials, **fields)
    return engines.load(run.engine)(run, range(trials))


def summarised(run):
    return summary.merge(summary.summarise(run, block) for block in summary.blocks(run))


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
    coefs = [textbook.fit(trial.X, trial.y, run.ridge)]
    for X, noise in zip(trial.unlabeled, trial.label_noise, strict=True):
        coefs.append(textbook.fit(X, X @ coefs[-1] + noise, run.ridge))
    risk = sample(2, engine="dense", **fields)["risk"][:, 1]
    np.testing.assert_allclose(risk, trial.risk(np.array(coefs)), rtol=1e-7)


@pytest.mark.parametrize(("covariates", "kurtosis"), [("gaussian", 3), ("rademacher", 1), ("student_t", 4)])
def test_covariates_have_the_stated_moments(covariates, kurtosis):
    X = Trial(config(n=1000, covariance=ISOTROPIC, covariates=covariates), 0).X
    assert (X.mean(), X.var(), (X**4).mean()) == pytest.approx((0, 1, kurtosis), abs=0.005, rel=0.02)


@pytest.mark.parametrize(
    ("engine", "fields", "last_mean_risk"),
    [
        ("spiked", {"trials": 20_000}, 0.7548920140177),
        (
            "spiked",
            {"covariance": spiked(9, 3), "signal": [1] * 3, "pseudo_label_sigma": 0.5, "trials": 5000},
            4.291258424134,
        ),
        ("matrix_free", {"covariance": power_law(), "trials": 70}, 0.4596995799905),
        ("matrix_free", {"covariance": power_law(2), "ridge": 0.01, "trials": 5}, 0.04441870073706),
        ("matrix_free", {"rho": 0.5, "n_fresh": 20, "trials": 5}, 1.155409415828),
        ("matrix_free", {"n": 6, "rho": 3, "covariance": power_law(4), "trials": 20}, 3.279398795858),
        ("dense", {"n": 20, "trials": 5}, 0.6143328476303),
    ],
    ids=str,
)
def test_a_pinned_engine_gives_the_numbers_of_release_1(engine, fields, last_mean_risk):
    assert summarised(config(engine=engine, **fields)).means["risk"][-1] == pytest.approx(
        last_mean_risk, rel=1e-9
    )


@pytest.mark.parametrize("name", ENGINES)
def test_refitting_an_engines_cost_changes_none_of_its_digits(name, monkeypatch):
    fields = {"engine": name, "n": 12, "T": 40, "trials": 5000 if name in ("spiked", "bidiagonal") else 60}
    before = summarised(config(**fields))
    for other, engine in ENGINES.items():
        monkeypatch.setitem(ENGINES, other, replace(engine, cost=lambda _: Cost(seconds=1e-3, memory=1)))
    np.testing.assert_equal(vars(summarised(config(**fields))), vars(before))


def test_multivariate_t_rows_have_the_covariance_and_unequal_lengths():
    X = Trial(config(n=20_000, p=50, covariance=ISOTROPIC, covariates="multivariate_t"), 0).X
    assert stats.kstest((X**2).mean(axis=1) * 5 / 3, stats.f(50, 5).cdf).pvalue > 0.01


@pytest.mark.parametrize("engine", ["dense", "matrix_free"])
@pytest.mark.parametrize("fields", [{"n": 20}, {"n": 5, "covariance": power_law(4), **IGCV}], ids=str)
def test_a_trial_is_the_same_in_any_block(engine, fields):
    run = config(engine=engine, **{"covariance": power_law()} | fields)
    whole, part = (engines.load(engine)(run, trials) for trials in (range(8), range(5, 8)))
    for name in whole:
        np.testing.assert_allclose(whole[name][..., 5:], part[name], rtol=1e-9)


def test_the_two_leverages_share_their_dense_trials_and_over_a_unit_bulk_round_0():
    exact, expected = (sample(5, engine="dense", igcv=True, leverage=kind) for kind in ("exact", "expected"))
    np.testing.assert_allclose(expected["risk"], exact["risk"], rtol=1e-9)
    np.testing.assert_allclose(expected["igcv"][0], exact["igcv"][0], rtol=1e-6)
    assert 0 < np.abs(expected["igcv"] - exact["igcv"])[1:].max() < 5 / 100  # a few times 1/n


@pytest.mark.parametrize(
    ("fields", "engine"),
    [
        ({"covariance_fresh": spiked(100), "signal": power_law()}, "spiked"),
        ({"ridge": 0.3, "ridge_fresh": 0}, "bidiagonal"),
        ({"n": 10**6, **IGCV}, "bidiagonal"),
        ({"covariance": power_law(), **IGCV}, "matrix_free"),
        ({"covariance_fresh": power_law()}, "matrix_free"),
        ({"covariance_fresh": power_law(), **IGCV}, "dense"),
        ({"rho": 0.5, **IGCV}, "matrix_free"),
        ({"igcv": True}, "dense"),
        ({"n": 10, "covariance": power_law()}, "dense"),
    ],
    ids=str,
)
def test_auto_picks_the_fastest_engine_that_has_the_law(fields, engine):
    assert config(**{"n": 500} | fields).engine == engine


@pytest.mark.parametrize(
    ("engine", "fields", "reason"),
    [
        ("spiked", {"ridge_fresh": 1}, "ridge_fresh"),
        ("spiked", {"covariance_fresh": power_law()}, "covariance_fresh=power_law"),
        ("bidiagonal", {"igcv": True}, "exact iGCV needs"),
        ("bidiagonal", {"rules": ["loo"], **IGCV}, "rules=loo"),
        ("bidiagonal", {"design": "reused"}, "design=reused"),
        ("bidiagonal", {"rho": 0.5, "ridge": 1e-9}, "a ridge of at least"),
        ("bidiagonal", {"n_fresh": 2, "ridge": 1}, "at least 3"),
        ("matrix_free", IGCV, "round 0's own traces"),
        ("matrix_free", {"keep_share": 0.5}, "keep_share"),
        ("auto", {"design": "reused", **IGCV}, "assumes fresh rows"),
    ],
    ids=str,
)
def test_what_an_engine_cannot_sample_exactly_is_refused(engine, fields, reason):
    with pytest.raises(InputError, match=reason):
        config(engine=engine, **fields)


@pytest.mark.parametrize(
    "fields",
    [
        {"n": 100_000, "ridge": 0.1, "T": 4, **IGCV},
        {"n": 20_000, "covariance": power_law(), "T": 1},
        {"n": 10_000, "covariance": power_law(), "T": 1, **IGCV},
    ],
    ids=str,
)
def test_a_large_run_stays_within_its_declared_memory(fields):
    run = config(trials=2, **fields)
    engines.load(run.engine)
    tracemalloc.start()
    summarised(run)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < cost(run).memory < 3 * peak


def test_a_design_with_repeated_rows_keeps_its_own_gcv_under_expected_leverage():
    fields = {"covariance": power_law(), "n": 2, "p": 4, "T": 0, "covariates": "rademacher", "igcv": True}
    runs = [config(leverage=leverage, **fields) for leverage in ("exact", "expected")]
    exact, expected = (engines.load("dense")(run, range(50))["igcv"][0] for run in runs)
    singular = [i for i in range(50) if np.linalg.matrix_rank(Trial(runs[0], i).X) < 2]
    # The leverage is 1 where it is 1/2 in truth, so the residuals count three times, not twice.
    assert len(singular) > 1
    np.testing.assert_allclose(expected[singular], exact[singular] * (3 / 2) ** 2)
