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
from sklearn.linear_model import LinearRegression, Ridge, RidgeCV
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from selftrain import InputError, SelfTrainingRegressor, project
from selftrain.generator.stopping.pilot import Pool, Prior
from selftrain.own_data.search import later_rounds
from tests.support.refits import left_out, path

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def spiked(n=30, p=60, pool=300, s=400, seed=0):
    """All rows, labels that are NaN past the first n, and the clean labels."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n + pool, p)) * np.r_[s**0.5, np.ones(p - 1)] + 2
    return X, np.r_[X[:n, 0] + 5 + rng.normal(size=n), np.full(pool, np.nan)], X[:, 0] + 5


@parametrize_with_checks([SelfTrainingRegressor()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("size", [1, 4])
@pytest.mark.parametrize(("n", "p"), [(12, 30), (24, 10)])
def test_every_candidate_equals_refitting(n, p, size, intercept):
    X, y, _ = spiked(n, p, pool=50)
    Y, groups, ridges = np.c_[y, np.cos(y)], np.arange(len(y)) // size, [0, 0.3, 20]
    model = SelfTrainingRegressor(ridges, max_rounds=3, batch_size=8, fit_intercept=intercept).fit(
        X, Y, groups
    )
    batches = [fit.X for fit in islice(later_rounds(X[n:], 8, False, np.random.RandomState(0)), 3)]
    for ridge, loo in zip(ridges, model.loo_.T, strict=True):
        errors = [left_out(X[:n], y, batches, [n * ridge, 0, 0, 0], intercept, groups[:n]) for y in Y[:n].T]
        np.testing.assert_allclose(loo, np.square(errors).mean(axis=(0, 2)), rtol=1e-8)
    assert model.criterion_[model.best_t_, ridges.index(model.ridge_)] == model.criterion_.min()
    coefs, levels = path(X[:n], Y[:n], batches, [n * model.ridge_, 0, 0, 0], intercept)
    np.testing.assert_allclose(
        model.predict(X), X @ coefs[model.best_t_].T + levels[model.best_t_], atol=1e-8
    )


def test_without_unlabelled_rows_it_is_ridge():
    X, y, _ = spiked(pool=0)
    model = SelfTrainingRegressor().fit(X, y)
    assert (model.best_t_, len(model.loo_)) == (0, 1)
    np.testing.assert_allclose(model.predict(X + 1), Ridge(30 * model.ridge_).fit(X, y).predict(X + 1))


def test_it_beats_tuned_ridge_on_a_strong_spike():
    gains = []
    for seed in range(40):
        X, y, _ = spiked(seed=seed)
        models = RidgeCV(np.logspace(-2, 5, 29)).fit(X[:30], y[:30]), SelfTrainingRegressor().fit(X, y)
        test, _, clean = spiked(seed=seed + 100)
        gains.append(np.subtract(*(np.mean((model.predict(test) - clean) ** 2) for model in models)))
    assert np.mean(gains) > 2 * np.std(gains) / 40**0.5


@pytest.mark.parametrize("scales", [[100] + [1] * 9, np.geomspace(1e3, 1, 12), np.geomspace(1e5, 1, 20)])
def test_columns_of_unequal_scales_do_not_pass_for_noise(scales):
    """With few columns and little noise, least squares is about the best that can be done."""
    for seed in range(12):
        rng = np.random.default_rng(seed)
        rows = rng.standard_normal((600, len(scales)))
        X, y = rows * scales, rows.sum(axis=1) + 0.3 * rng.standard_normal(600)
        ours = SelfTrainingRegressor().fit(X[:300], np.where(np.arange(300) < 40, y[:300], np.nan))
        errors = [
            np.mean((m.predict(X[300:]) - y[300:]) ** 2)
            for m in (ours, LinearRegression().fit(X[:40], y[:40]))
        ]
        assert errors[0] < 1.5 * errors[1]


def test_the_pilot_finds_the_higher_of_two_peaks():
    for seed in range(12):
        rng = np.random.default_rng(seed)
        rows = rng.standard_normal((40, 12))
        X = rows * np.geomspace(1e3, 1, 12)
        pilot = Prior(X, Pool(X)).pilot(rows.sum(axis=1) + 0.3 * rng.standard_normal(40))
        assert np.mean(pilot.errors**2) < 0.3  # the noise's variance is 0.09, and each column's share is 1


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


def test_repeats_are_grouped_and_copies_in_the_pool_are_dropped():
    X, y, _ = spiked(n=20, s=4)
    order = np.r_[0:20, 0 : len(X)]
    twice = X[order] + 0.01 * np.random.default_rng(1).normal(size=X[order].shape)
    found, told = (SelfTrainingRegressor().fit(twice, y[order], groups) for groups in (None, order))
    np.testing.assert_allclose(found.loo_, told.loo_)
    copied = SelfTrainingRegressor().fit(X[order], np.r_[np.full(20, np.nan), y])
    np.testing.assert_allclose(copied.coef_, SelfTrainingRegressor().fit(X, y).coef_)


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
