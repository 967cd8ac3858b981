"""`SelfTrainingRegressor` against refitting, and inside scikit-learn's own tools."""

import re
import runpy
import subprocess
import sys
from itertools import islice

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from sklearn import clone, config_context
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import BaggingRegressor
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression, Ridge, RidgeCV
from sklearn.model_selection import GridSearchCV, GroupKFold, StratifiedKFold, cross_val_score, cross_validate
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from sklearn.utils.validation import check_is_fitted

from selftrain import InputError, SelfTrainingRegressor, project
from selftrain.generator.stopping import pilot
from selftrain.own_data.search import blend, later_rounds
from tests.support.refits import (
    CLEARLY_WORSE,
    error,
    left_out,
    one_fit,
    path,
    peak_memory,
    spiked,
    tuned_ridge,
)

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@parametrize_with_checks([SelfTrainingRegressor()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("size", [1, 4])
@pytest.mark.parametrize(("n", "p"), [(12, 30), (24, 10)])
def test_every_candidate_equals_refitting(n, p, size, intercept, monkeypatch):
    """Only the pilot's prior is taken from the package, as tests/generator/stopping checks it."""
    X, y, _ = spiked(n, p, pool=50, s=9)
    groups, ridges = np.arange(len(y)) // size, [0, 0.3, 20]
    priors, likeliest = [], pilot._likeliest
    monkeypatch.setattr(pilot, "_likeliest", lambda *args: priors.append(likeliest(*args)) or priors[-1])
    model = SelfTrainingRegressor(ridges, pilot=False, max_rounds=3, batch_size=8, fit_intercept=intercept)
    model.fit(X, y, groups=groups)

    # The pilot is ridge regression on the rows times the root of its prior's covariance.
    centred = X - intercept * X.mean(axis=0)
    design, (*weights, noise) = X[:n] - intercept * X[:n].mean(axis=0), priors[0]
    powers = [np.linalg.matrix_power(centred.T @ centred, k) for k in (0, 1, 2, 4)]
    terms = [power / np.linalg.norm(design @ power) for power in powers]
    terms[-1] = terms[-1] @ terms[-1]
    root = np.linalg.cholesky(np.tensordot(weights, terms, 1))
    coef, level = one_fit(X[:n] @ root, y[:n], noise, intercept)
    pilot_on_pool = X[n:] @ root @ coef + level
    (pilot_errors,) = left_out(X[:n] @ root, y[:n], [], [noise], intercept, groups[:n])
    pilot_loo = np.mean(pilot_errors**2)
    doubt = np.clip(pilot_loo / np.mean((y[:n] - intercept * y[:n].mean()) ** 2), 1 / 3, 1)

    batches = [fit.X for fit in islice(later_rounds(X[n:], 8, False, np.random.RandomState(0)), 3)]
    candidates = {"pilot": (pilot_errors, pilot_on_pool)}
    for ridge, loo, criterion in zip(ridges, model.loo_.T, model.criterion_.T, strict=True):
        coefs, levels = path(X[:n], y[:n], batches, [n * ridge, 0, 0, 0], intercept)
        errors = left_out(X[:n], y[:n], batches, [n * ridge, 0, 0, 0], intercept, groups[:n])
        on_pool = coefs @ X[n:].T + levels[:, None]
        gaps = np.c_[errors - pilot_errors, on_pool - pilot_on_pool]
        cross = 2 * np.mean((errors - pilot_errors) * pilot_errors, axis=1)
        np.testing.assert_allclose(loo, np.mean(errors**2, axis=1), rtol=1e-8)
        np.testing.assert_allclose(criterion, pilot_loo + np.mean(gaps**2, axis=1) + doubt * cross, rtol=1e-8)
        if ridge == model.ridge_:
            assert criterion[model.best_t_] == model.criterion_.min()
            candidates["self_training"] = errors[model.best_t_], on_pool[model.best_t_]
        if loo[0] == model.loo_[0].min():
            candidates["ridge"] = errors[0], on_pool[0]

    with_pilot = clone(model).set_params(pilot=True).fit(X, y, groups=groups)
    assert (with_pilot.ridge_, with_pilot.best_t_) == (model.ridge_, model.best_t_)
    assert model.weights_["pilot"] == 0
    methods = ["ridge", "self_training", "pilot"]
    for fitted, allowed in ((model, methods[:2]), (with_pilot, methods)):
        shares = np.array([fitted.weights_[method] for method in allowed])
        errors, on_pool = map(np.array, zip(*map(candidates.get, allowed), strict=True))
        assert_best_blend(shares, errors)
        np.testing.assert_allclose(fitted.predict(X[n:]), shares @ on_pool, atol=1e-8)
        assert fitted.method_ == allowed[shares.argmax()]


def assert_best_blend(weights, errors):
    """The problem is convex, so a blend is the best if a step towards any one row gains nothing."""
    assert weights.min() >= 0
    assert weights.sum() == pytest.approx(1)
    blended = weights @ errors
    assert (errors @ blended).min() >= (1 - 1e-7) * blended @ blended


def test_the_blend_is_the_best_inside_the_triangle_and_on_its_edges_and_corners():
    rng = np.random.default_rng(0)
    supports = set()
    for errors in rng.normal(size=(100, 3, 5)) + rng.normal(size=(100, 1, 5)):
        weights = blend(errors)
        assert_best_blend(weights, errors)
        supports.add(tuple(weights > 0))
    assert len(supports) == 7


def test_equal_candidates_give_their_weight_to_the_first():
    assert blend(np.array([[1.0, 0], [1, 0], [0, 1]])) == pytest.approx([0.5, 0, 0.5])
    assert list(blend(np.zeros((3, 4)))) == [1, 0, 0]


def test_a_pilot_that_predicts_badly_loses_its_weight(monkeypatch):
    monkeypatch.setattr(pilot, "_likeliest", lambda *_: np.array([1e-9, 0, 0, 0, 1]))  # all is noise
    X, y, clean = spiked()
    model = SelfTrainingRegressor().fit(X, y)
    assert model.weights_["pilot"] < 0.05
    assert error(model, X, clean) < CLEARLY_WORSE * error(tuned_ridge(X, y), X, clean)


def test_a_table_in_its_own_units_is_not_clearly_worse_than_tuned_ridge():
    errors = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        pay = rng.lognormal(3.6, 0.6, 400)
        limit = 50 * pay + rng.normal(2400, 1400, 400)
        others = rng.normal([3, 55, 13], [1.4, 17, 3], (400, 3))
        X = np.c_[pay, limit, limit / 15 + rng.normal(0, 12, 400), others, rng.random((400, 4)) < 0.3]
        y = X @ [-8, 0.2, 1, 18, 0, 0, 300, 0, 0, 0] + rng.normal(0, 100, 400)
        known = np.r_[y[:40], np.full(210, np.nan)]
        models = SelfTrainingRegressor().fit(X[:250], known), tuned_ridge(X[:250], known)
        errors.append([error(model, X[250:], y[250:]) for model in models])
    ours, ridges = np.mean(errors, axis=0)
    assert ours < CLEARLY_WORSE * ridges


def test_the_sharp_prior_gains_on_a_weak_spike():
    risks = []
    for seed in range(20):
        X, y, _ = spiked(n=60, p=80, pool=1000, s=3, seed=seed)
        X -= X.mean(axis=0)
        priors = (pilot.Prior(X[:60], pilot.Pool(X), True, sharp) for sharp in (False, True))
        risks.append([np.mean((X @ prior.pilot(y[:60]).coef - X[:, 0]) ** 2) for prior in priors])
    gains = -np.diff(risks)
    assert gains.mean() > 2 * gains.std() / 20**0.5


def test_without_unlabelled_rows_self_training_is_ridge():
    X, y, _ = spiked(pool=0)
    model = SelfTrainingRegressor(pilot=False).fit(X, y)
    assert (model.best_t_, len(model.loo_)) == (0, 1)
    ridges = {"ridge": model.ridges_[model.loo_.argmin()], "self_training": model.ridge_}
    fits = [model.weights_[name] * Ridge(30 * ridges[name]).fit(X, y).predict(X + 1) for name in ridges]
    np.testing.assert_allclose(model.predict(X + 1), sum(fits))


def test_on_a_strong_spike_self_training_beats_tuned_ridge_and_the_pilot_beats_both():
    errors = []
    for seed in range(40):
        X, y, _ = spiked(seed=seed)
        ridge = RidgeCV(np.logspace(-2, 5, 29)).fit(X[:30], y[:30])
        ours = (SelfTrainingRegressor(pilot=allowed).fit(X, y) for allowed in (False, True))
        test, _, clean = spiked(seed=seed + 100)
        errors.append([error(model, test, clean) for model in (ridge, *ours)])
    gains = -np.diff(errors)
    assert (gains.mean(axis=0) > 2 * gains.std(axis=0) / 40**0.5).all()


@pytest.mark.parametrize(("p", "size"), [(60, 1), (60, 3), (10, 1), (10, 3)])
def test_each_output_is_fitted_as_if_alone_whatever_the_others_units(p, size):
    X, y, _ = spiked(p=p)
    groups = np.arange(len(y)) // size
    Y = np.c_[y, np.cos(1000 * y)]
    for unit in (1e-3, 1e3):
        together = SelfTrainingRegressor(max_rounds=3).fit(X, Y * [1, unit], groups=groups)
        for i, labels in enumerate((Y * [1, unit]).T):
            alone = clone(together).fit(X, labels, groups=groups)
            assert together.method_[i] == alone.method_
            for method, weight in alone.weights_.items():
                assert together.weights_[method][i] == pytest.approx(weight, abs=1e-6)
            for name in ("coef_", "intercept_", "ridge_", "best_t_", "criterion_", "loo_"):
                np.testing.assert_allclose(getattr(together, name)[i], getattr(alone, name), rtol=1e-6)
        assert together.ridge_[0] != together.ridge_[1]


def test_weights_are_not_taken_for_groups():
    X, y, _ = spiked()
    with pytest.raises(TypeError, match="positional"):
        SelfTrainingRegressor().fit(X, y, np.ones(len(y)))


@pytest.mark.parametrize("route", ["params", "pipeline", "metadata routing"])
def test_groups_reach_it_inside_cross_validation(route):
    X, y, _ = spiked(n=24, p=8, pool=12)
    groups, model = np.arange(36) // 3, SelfTrainingRegressor(max_rounds=1)
    arguments = {"groups": groups, "params": {"groups": groups}}
    with config_context(enable_metadata_routing=route == "metadata routing"):
        if route == "pipeline":
            model = make_pipeline(StandardScaler(), model)
            arguments["params"] = {"selftrainingregressor__groups": groups}
        if route == "metadata routing":
            model.set_fit_request(groups=True)
            del arguments["groups"]
        folds = cross_validate(model, X, y, cv=GroupKFold(2), return_estimator=True, **arguments)
    for fitted in folds["estimator"]:
        found = (fitted[-1] if route == "pipeline" else fitted).grouped_rows_
        assert [len(rows) for rows in found] == [3] * 4


@pytest.mark.parametrize("wrapper", [TransformedTargetRegressor, MultiOutputRegressor, BaggingRegressor])
def test_the_wrappers_that_the_manual_names_refuse_nan_labels(wrapper):
    X, y, _ = spiked()
    with pytest.raises(ValueError, match="NaN"):
        wrapper(SelfTrainingRegressor()).fit(X, np.c_[y, y])


@pytest.mark.parametrize("scales", [[100] + [1] * 9, np.geomspace(1e3, 1, 12), np.geomspace(1e5, 1, 20)])
def test_columns_of_unequal_scales_do_not_pass_for_noise(scales):
    """With few columns and little noise, least squares is about the best that can be done."""
    for seed in range(12):
        rng = np.random.default_rng(seed)
        rows = rng.standard_normal((600, len(scales)))
        X, y = rows * scales, rows.sum(axis=1) + 0.3 * rng.standard_normal(600)
        ours = SelfTrainingRegressor().fit(X[:300], np.where(np.arange(300) < 40, y[:300], np.nan))
        least_squares = LinearRegression().fit(X[:40], y[:40])
        assert error(ours, X[300:], y[300:]) < 1.5 * error(least_squares, X[300:], y[300:])


def test_the_pilot_finds_the_higher_of_two_peaks():
    for seed in range(12):
        rng = np.random.default_rng(seed)
        rows = rng.standard_normal((40, 12))
        X = rows * np.geomspace(1e3, 1, 12)
        found = pilot.Prior(X, pilot.Pool(X)).pilot(rows.sum(axis=1) + 0.3 * rng.standard_normal(40))
        assert np.mean(found.errors**2) < 0.3  # the noise's variance is 0.09, and each column's share is 1


def test_the_score_is_the_weighted_r2_of_the_labelled_rows():
    X, y, _ = spiked(s=4)
    model = SelfTrainingRegressor(max_rounds=0).fit(X, y)
    weights = np.arange(1.0, len(y) + 1)
    labels = y[::-1]  # so the labelled rows come last, and have the largest weights
    known = ~np.isnan(labels)
    errors = (labels - model.predict(X))[known]
    spreads = labels[known] - np.average(labels[known], weights=weights[known])
    expected = 1 - weights[known] @ errors**2 / (weights[known] @ spreads**2)
    assert model.score(X, labels, sample_weight=weights) == pytest.approx(expected)


@pytest.mark.parametrize("fitted_before", [False, True])
def test_a_refused_fit_leaves_no_model(fitted_before):
    X, y, _ = spiked()
    model = SelfTrainingRegressor().fit(X, y) if fitted_before else SelfTrainingRegressor()
    with pytest.raises(InputError, match="at least 2"):
        model.fit(X, y + np.nan)
    with pytest.raises(NotFittedError):
        model.predict(X)
    with pytest.raises(NotFittedError):
        check_is_fitted(model)


def test_many_outputs_hold_one_array_of_errors_for_all_ridges():
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(1000, 5)), rng.normal(size=(1000, 20))
    assert peak_memory(SelfTrainingRegressor().fit, X, Y) < 2 * 31 * Y.nbytes


@pytest.mark.parametrize("labels", [0, 1])
def test_scoring_too_few_labels_names_the_fix(labels):
    X, y, _ = spiked()
    first = np.isnan(y).argmax() - labels
    with pytest.raises(InputError, match=rf"{labels} label.*StratifiedKFold.*np.isnan\(y\)"):
        SelfTrainingRegressor().fit(X, y).score(X[first:], y[first:])


def test_a_search_over_stratified_folds_finds_the_better_candidate():
    X, y, _ = spiked(n=40, p=10, pool=360)
    folds = list(StratifiedKFold(10, shuffle=True, random_state=0).split(X, np.isnan(y)))
    model = SelfTrainingRegressor(pilot=False, max_rounds=0)
    search = GridSearchCV(model, {"ridges": [1e6, 0.01]}, cv=folds, error_score="raise").fit(X, y)
    assert search.best_params_ == {"ridges": 0.01}


def test_the_method_is_ridge_when_there_is_nothing_to_self_train_on():
    X, y, _ = spiked(p=10, pool=0)
    model = SelfTrainingRegressor([0.1], pilot=False).fit(X, y)
    assert (model.method_, model.weights_["ridge"]) == ("ridge", 1)


def test_it_works_in_a_pipeline_on_data_frames():
    X, y, _ = spiked(n=60, p=10, pool=60)
    frame = pd.DataFrame(X, columns=list("abcdefghij")).sample(frac=1, random_state=0)
    labels = pd.Series(y, dtype="Float64")[frame.index]
    pipeline = make_pipeline(StandardScaler(), SelfTrainingRegressor()).set_output(transform="pandas")
    assert cross_val_score(pipeline, frame, labels, cv=3).min() > 0.95
    assert list(pipeline.fit(frame, labels)[-1].feature_names_in_) == list("abcdefghij")
    with pytest.raises(InputError, match="different orders"):
        SelfTrainingRegressor().fit(frame, labels.sort_index())


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_units_do_not_matter(scale):
    X, y, _ = spiked()
    plain, scaled = SelfTrainingRegressor().fit(X, y), SelfTrainingRegressor().fit(X * scale, y / scale)
    np.testing.assert_allclose(scaled.predict(X * scale) * scale, plain.predict(X), rtol=1e-7)


def test_batches_stay_below_the_rank_of_the_columns():
    X, y, _ = spiked(p=20)
    model = SelfTrainingRegressor().fit(np.tile(X, 4), y)
    assert np.abs(np.diff(model.loo_[:4, 0])).min() > 1e-6


@pytest.mark.parametrize("change", ["X", "y"])
def test_constant_data_gives_the_mean(change):
    X, y, _ = spiked()
    X, y = (0 * X + 3, y) if change == "X" else (X, 0 * y + 3)
    assert SelfTrainingRegressor().fit(X, y).predict(X[:2]) == pytest.approx(np.nanmean(y))


def test_many_columns_need_no_square_matrix():
    X, y, _ = spiked(n=10, p=20_000, pool=20)
    assert peak_memory(SelfTrainingRegressor().fit, X, y) < 20 * X.nbytes


@pytest.mark.parametrize(
    ("parameters", "y", "message"),
    [
        ({}, [1, np.nan, np.nan, np.nan], "at least 2"),
        ({}, [[1, 1], [2, 2], [3, np.nan], [4, 4]], "row 2 of y"),
        ({}, [1, 2, np.inf, 4], "infinity"),
        ({"batch_size": 3}, [1, 2, np.nan, np.nan], "2 unlabelled rows"),
        ({"batch_size": 0}, [1, 2, 3, 4], "batch_size"),
        ({"max_rounds": 1.5}, [1, 2, 3, 4], "max_rounds"),
        ({"ridges": [1, -1]}, [1, 2, 3, 4], "a ridge is -1"),
        ({"pilot": "no"}, [1, 2, 3, 4], "pilot is 'no'"),
        ({"ridges": []}, [1, 2, 3, 4], "empty"),
        ({"fit_intercept": False}, [1, 2, 3, 4], "fit_intercept=True"),
    ],
)
def test_bad_input_is_named(parameters, y, message):
    with pytest.raises(ValueError, match=message):
        SelfTrainingRegressor(**parameters).fit(np.eye(4) - 0.25, y)


def test_only_the_estimator_needs_scikit_learn():
    code = """
import inspect, sys
sys.modules["sklearn"] = None
from selftrain import *
import selftrain
inspect.getmembers(selftrain)
print(self_train([[1], [2]], [1, 2], []).best_t)
selftrain.SelfTrainingRegressor()
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, cwd=project.ROOT)
    assert done.stdout.strip() == "0"
    assert "SelfTrainingRegressor needs scikit-learn" in done.stderr.splitlines()[-1]


@pytest.mark.parametrize("page", ["own-data.md", "stopping.md"])
def test_the_manuals_code_runs(page):
    blocks = re.findall(r"```python\n(.*?)```", (project.ROOT / "docs" / page).read_text("utf-8"), re.DOTALL)
    assert blocks
    exec("\n".join(blocks), {})
    pyplot.close("all")


def test_the_digits_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    errors = runpy.run_path(str(project.ROOT / "examples/digits.py"))["main"](splits=5)
    pyplot.close("all")
    assert (tmp_path / "digits.png").exists()
    assert np.mean(errors["SelfTrainingRegressor"]) < np.mean(errors["ridgeless"])


def test_a_masked_label_is_no_label():
    X, y, _ = spiked()
    masked = np.ma.masked_array(np.nan_to_num(y), np.isnan(y))
    np.testing.assert_array_equal(*(SelfTrainingRegressor().fit(X, labels).coef_ for labels in (masked, y)))
