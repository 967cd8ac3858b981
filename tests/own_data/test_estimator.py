"""`SelfTrainingRegressor` against refitting, and inside scikit-learn's own tools."""

import re
import runpy
import subprocess
import sys
import tracemalloc
from itertools import islice

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from sklearn import clone, config_context
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import BaggingRegressor
from sklearn.linear_model import LinearRegression, Ridge, RidgeCV
from sklearn.model_selection import GroupKFold, cross_val_score, cross_validate
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from selftrain import InputError, SelfTrainingRegressor, project
from selftrain.generator.stopping import pilot
from selftrain.own_data.search import later_rounds
from tests.support.refits import error, left_out, one_fit, path, spiked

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
    powers = [np.linalg.matrix_power(centred.T @ centred, k) for k in range(3)]
    root = np.linalg.cholesky(
        sum(a * power / np.linalg.norm(design @ power) for a, power in zip(weights, powers, strict=True))
    )
    coef, level = one_fit(X[:n] @ root, y[:n], noise, intercept)
    pilot_on_pool = X[n:] @ root @ coef + level
    (pilot_errors,) = left_out(X[:n] @ root, y[:n], [], [noise], intercept, groups[:n])
    pilot_loo = np.mean(pilot_errors**2)
    doubt = np.clip(pilot_loo / np.mean((y[:n] - intercept * y[:n].mean()) ** 2), 1 / 3, 1)

    batches = [fit.X for fit in islice(later_rounds(X[n:], 8, False, np.random.RandomState(0)), 3)]
    for ridge, loo, criterion in zip(ridges, model.loo_.T, model.criterion_.T, strict=True):
        coefs, levels = path(X[:n], y[:n], batches, [n * ridge, 0, 0, 0], intercept)
        errors = left_out(X[:n], y[:n], batches, [n * ridge, 0, 0, 0], intercept, groups[:n])
        gaps = np.c_[errors - pilot_errors, coefs @ X[n:].T + levels[:, None] - pilot_on_pool]
        cross = 2 * np.mean((errors - pilot_errors) * pilot_errors, axis=1)
        np.testing.assert_allclose(loo, np.mean(errors**2, axis=1), rtol=1e-8)
        np.testing.assert_allclose(criterion, pilot_loo + np.mean(gaps**2, axis=1) + doubt * cross, rtol=1e-8)
        if ridge == model.ridge_:
            assert criterion[model.best_t_] == model.criterion_.min()
            best_loo, expected = loo[model.best_t_], X[n:] @ coefs[model.best_t_] + levels[model.best_t_]
    assert model.method_ == "self_training"
    np.testing.assert_allclose(model.predict(X[n:]), expected, atol=1e-8)

    either = clone(model).set_params(pilot=True).fit(X, y, groups=groups)
    assert (either.ridge_, either.best_t_) == (model.ridge_, model.best_t_)
    method, expected = ("pilot", pilot_on_pool) if pilot_loo < best_loo else ("self_training", expected)
    assert either.method_ == method
    np.testing.assert_allclose(either.predict(X[n:]), expected, atol=1e-8)


def test_a_pilot_that_predicts_badly_leaves_the_choice_to_leave_one_out(monkeypatch):
    monkeypatch.setattr(pilot, "_likeliest", lambda *_: np.array([1e-9, 0, 0, 1]))  # all is noise
    model = SelfTrainingRegressor().fit(*spiked()[:2])
    assert model.method_ == "self_training"
    np.testing.assert_array_equal(model.criterion_, model.loo_)


def test_without_unlabelled_rows_self_training_is_ridge():
    X, y, _ = spiked(pool=0)
    model = SelfTrainingRegressor(pilot=False).fit(X, y)
    assert (model.best_t_, len(model.loo_)) == (0, 1)
    np.testing.assert_allclose(model.predict(X + 1), Ridge(30 * model.ridge_).fit(X, y).predict(X + 1))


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


def test_each_output_is_fitted_as_if_alone_whatever_the_others_units():
    X, y, _ = spiked()
    Y = np.c_[y, np.cos(1000 * y)]
    for unit in (1e-3, 1e3):
        together = SelfTrainingRegressor().fit(X, Y * [1, unit])
        for i, labels in enumerate((Y * [1, unit]).T):
            alone = SelfTrainingRegressor().fit(X, labels)
            assert together.method_[i] == alone.method_
            for name in ("coef_", "intercept_", "ridge_", "best_t_", "criterion_", "loo_"):
                np.testing.assert_allclose(getattr(together, name)[i], getattr(alone, name), rtol=1e-6)
        assert together.ridge_[0] < together.ridge_[1]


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


def test_scoring_rows_with_no_label_names_the_mend():
    X, y, _ = spiked()
    with pytest.raises(InputError, match="shuffle the folds"):
        SelfTrainingRegressor().fit(X, y).score(X[30:], y[30:])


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
    tracemalloc.start()
    SelfTrainingRegressor().fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 * X.nbytes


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
