"""`self_train` against scikit-learn, `lstsq`, and leave-one-out by refitting."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from matplotlib import pyplot
from sklearn.linear_model import RidgeCV

from selftrain import InputError, draw_trial, self_train
from selftrain.generator.engines import dense
from tests.support.cases import power_law, raw, spiked
from tests.support.refits import data, left_out, path, penalties

pytestmark = pytest.mark.filterwarnings("ignore:.*could not change the model", "error::RuntimeWarning")


def reference(X, y, batches, alphas):
    return path(X, y, batches, alphas)[0]


def smoothers(X, batches, ridge):
    """X₀H_t by round, from fits to each unit vector of labels, and K⁻¹."""
    maps = reference(X, np.eye(len(X)), batches, penalties(X, batches, ridge))
    if ridge or np.linalg.matrix_rank(X) == len(X):
        left, values, _ = np.linalg.svd(X)
        spectrum = np.pad(values**2, (0, len(X) - len(values))) + len(X) * ridge
        return X @ maps.transpose(0, 2, 1), left / spectrum @ left.T
    return X @ maps.transpose(0, 2, 1), np.eye(len(X)) - X @ maps[0].T  # K⁻¹'s limit, up to scale


def igcv_in_float64(X, y, batches, ridge):
    hats, inverse = smoothers(X, batches, ridge)
    return [np.mean((y - hat @ y + np.trace(hat) * inverse @ y / np.trace(inverse)) ** 2) for hat in hats]


SHAPES = pytest.mark.parametrize(("n", "p"), [(12, 25), (25, 12)])
RIDGES = pytest.mark.parametrize("ridge", [0, 0.05])


@SHAPES
@RIDGES
@pytest.mark.parametrize("flaw", ["none", "repeated rows", "constant columns"])
def test_coefficients_match_scikit_learn_and_lstsq(n, p, ridge, flaw):
    X, y, batches = data(n, p)
    for rows in (X, *batches):
        if flaw == "repeated rows":
            rows[1:4] = rows[0]
        if flaw == "constant columns":
            rows[:, 2:5] = [0, 1, 1]
    fit = self_train(X, y, (batch.tolist() for batch in batches), ridge)
    np.testing.assert_allclose(fit.coefs, reference(X, y, batches, penalties(X, batches, ridge)), atol=1e-11)


@SHAPES
@RIDGES
def test_igcv_is_leave_one_out_with_leverages_averaged(n, p, ridge):
    X, y, batches = data(n, p)
    hats, inverse = smoothers(X, batches, ridge)
    shortcut = [y - hat @ y + np.diag(hat) * (inverse @ y) / np.diag(inverse) for hat in hats]
    np.testing.assert_allclose(shortcut, left_out(X, y, batches, penalties(X, batches, ridge)), atol=1e-10)
    np.testing.assert_allclose(
        self_train(X, y, batches, ridge).igcv, igcv_in_float64(X, y, batches, ridge), 1e-6
    )


def test_igcv_equals_scikit_learns_leave_one_out_when_leverages_are_equal():
    X = np.array([np.roll(np.arange(8.0) ** 0.5, i) for i in range(8)])
    y = np.random.default_rng(1).standard_normal(8)
    loo = RidgeCV([8 * 0.1], fit_intercept=False, store_cv_results=True).fit(X, y).cv_results_.mean()
    assert self_train(X, y, [], 0.1).igcv == pytest.approx([loo], rel=1e-10)


@pytest.mark.parametrize("rho", [1.05, 1.5, 3])
@pytest.mark.parametrize("covariance", [spiked(25), spiked(1e3), spiked(1e6), *map(power_law, (1, 2, 3, 6))])
def test_igcv_is_within_1e_6_in_the_dense_engine_and_self_train(covariance, rho):
    trial = draw_trial(raw(covariance=covariance, n=200, rho=rho, T=6, igcv=True), 0)
    exact = igcv_in_float64(trial.X, trial.y, list(trial.unlabeled), 0)
    np.testing.assert_allclose(dense.sample(trial.config, range(1))["igcv"][:, 0], exact, rtol=1e-6)
    np.testing.assert_allclose(self_train(trial.X, trial.y, trial.unlabeled).igcv, exact, rtol=1e-6)


def test_igcv_stands_with_constant_columns():
    X, y, batches = data(20, 30)
    X[:, 8:] = 1
    np.testing.assert_allclose(self_train(X, y, batches).igcv, igcv_in_float64(X, y, batches, 0), rtol=1e-6)


def test_igcv_stands_for_centred_data_under_a_real_ridge():
    X, y, batches = data(40, 100)
    X -= X.mean(axis=0)
    np.testing.assert_allclose(
        self_train(X, y, batches, 0.5).igcv, igcv_in_float64(X, y, batches, 0.5), rtol=1e-6
    )


def test_rounds_that_change_nothing_are_never_chosen():
    X, y, batches = data(200, 600, sizes=[200])
    fit = self_train(X, y, batches * 6)
    assert fit.best_t == 1
    assert len(set(fit.igcv[1:])) == len(set(fit.loo[1:])) == 1
    assert (fit.idle_rounds, fit.at_horizon) == ((2, 3, 4, 5, 6), True)


@pytest.mark.parametrize("scale", [1e-40, 1e-9, 1e9, 1e40])
def test_units_do_not_matter(scale):
    X, y, batches = data(200, 600, sizes=[200, 210])
    plain, scaled = self_train(X, y, batches), self_train(X * scale, y, [batch * scale for batch in batches])
    np.testing.assert_allclose(scaled.coefs * scale, plain.coefs, atol=1e-10)
    np.testing.assert_allclose(scaled.igcv, plain.igcv, rtol=1e-6)
    np.testing.assert_allclose(scaled.loo, plain.loo, rtol=1e-9)


def test_data_frames_are_aligned_by_column_name():
    X, y, batches = data(12, 25)
    names = [f"x{i}" for i in range(24)] + [0.5]
    frames = [pd.DataFrame(batch, columns=names)[names[::-1]] for batch in batches]
    fit = self_train(pd.DataFrame(X, columns=names), pd.DataFrame(y), frames)
    np.testing.assert_array_equal(fit.coefs, self_train(X, y, batches).coefs)
    arrow = [
        pa.table({str(name): frame[name] for name in frame})
        for frame in [pd.DataFrame(X, columns=names), *frames]
    ]
    np.testing.assert_array_equal(self_train(arrow[0], y, arrow[1:]).coefs, fit.coefs)
    assert fit.to_pandas()[["loo", "igcv"]].idxmin().tolist() == [fit.best_t, fit.best_t_igcv]
    np.testing.assert_array_equal(fit.predict(frames[0]), fit.predict(batches[0]))
    with pytest.raises(InputError, match="x3"):
        self_train(pd.DataFrame(X, columns=names), y, [frames[0].drop(columns="x3")])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y": [1, np.nan, 3]}, r"y has nan at \[1\]"),
        ({"y": np.ma.masked_equal([1, 2, 3], 2)}, "y has nan"),
        ({"y": [1, 2]}, "2 values for 3 rows"),
        ({"X": np.eye(3) * 1j}, "real numbers"),
        ({"X": [["a"] * 3] * 3}, "real numbers"),
        ({"X": np.eye(3) * 1e200}, "rescale"),
        ({"unlabeled": np.eye(3)}, "one matrix a round"),
        ({"unlabeled": [np.eye(3), np.eye(4)]}, r"unlabeled\[1\] has 4 columns"),
        ({"unlabeled": [np.empty((0, 3))]}, "empty"),
        ({"unlabeled": [np.full((2, 3), np.inf)]}, "inf"),
        ({"label_noise": []}, r"label_noise\[0\]"),
        ({"label_noise": [[0, 0, 0]] * 2}, r"label_noise\[1\]"),
        ({"unlabeled": iter([])}, "already used"),
        ({"X": pd.DataFrame(np.eye(3))[::-1], "y": pd.Series([1, 2, 3])}, "different orders"),
        ({"ridge": -1}, "ridge"),
        ({"intercept": "no"}, "True or False"),
        ({"X": [[1, 2, 3]], "y": [1], "intercept": True}, "at least 2"),
        ({"groups": [1, 2]}, "one name or number a row"),
        ({"groups": ["a", None, "b"]}, r"no value at \[1\]"),
        ({"groups": [7, 7, 7]}, "only one group"),
        ({"groups": [{}, {}, {}]}, "names or numbers"),
        ({"X": pd.DataFrame(np.eye(3))[::-1], "groups": pd.Series([1, 1, 3])}, "groups.loc"),
    ],
)
def test_bad_arrays_are_named(change, message):
    with pytest.raises(InputError, match=message):
        self_train(**{"X": np.eye(3), "y": [1, 2, 3], "unlabeled": [np.eye(3)]} | change)


FLAWS = {
    "none": lambda X: X,
    "repeated rows": lambda X: X[np.arange(len(X)) * 3 // 4],
    "a column that one row has": lambda X: np.c_[X[:, 1:], np.arange(len(X)) == 0],
    "a column that one group has": lambda X: np.c_[X[:, 1:], np.arange(len(X)) < 2],
    "constant columns": lambda X: np.c_[X[:, 2:], np.ones((len(X), 2))],
    "an offset": lambda X: X + 5,
}


@SHAPES
@RIDGES
@pytest.mark.parametrize("flaw", FLAWS)
@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("size", [1, 5])
def test_loo_equals_refitting_without_each_group(n, p, ridge, flaw, intercept, size):
    X, y, batches = data(n, p, sizes=(9, 30, 1, 6))
    X, groups, alphas = FLAWS[flaw](X), np.arange(n) // size, penalties(X, batches, ridge)
    noises = [np.cos(np.arange(len(batch))) for batch in batches]
    names = [f"site {group}" for group in groups]
    fit = self_train(X, y + 3, batches, ridge, intercept=intercept, groups=names, label_noise=noises)
    coefs, levels = path(X, y + 3, batches, alphas, intercept, noises)
    np.testing.assert_allclose(fit.coefs, coefs, atol=1e-9)
    np.testing.assert_allclose(fit.intercepts, levels, atol=1e-9)
    errors = left_out(X, y + 3, batches, alphas, intercept, groups, noises)
    np.testing.assert_allclose(fit.loo, np.mean(errors**2, axis=1), rtol=1e-8)


@SHAPES
def test_loo_with_an_intercept_is_scikit_learns_and_ignores_offsets(n, p):
    X, y, batches = data(n, p)
    fit = self_train(X, y, batches, 0.1, intercept=True)
    assert fit.loo[0] == pytest.approx(RidgeCV([n * 0.1], store_cv_results=True).fit(X, y).cv_results_.mean())
    moved = self_train(X + 1e6, y - 1e6, [batch + 1e6 for batch in batches], 0.1, intercept=True)
    np.testing.assert_allclose([moved.loo, moved.igcv], [fit.loo, fit.igcv], rtol=1e-6)


def test_predict_plot_and_at_horizon_follow_loo():
    trial = draw_trial(raw(T=8, igcv=True), 0)
    fit = self_train(trial.X, trial.y + 4, trial.unlabeled, intercept=True)
    best = fit.loo.argmin()
    assert (0 < best < 8, fit.best_t, fit.at_horizon) == (True, best, False)
    assert self_train(trial.X, trial.y + 4, list(trial.unlabeled)[:best], intercept=True).at_horizon
    np.testing.assert_allclose(fit.predict(trial.X), trial.X @ fit.coefs[best] + fit.intercepts[best])
    np.testing.assert_allclose(fit.predict(trial.X, t=0), trial.y + 4)
    with pytest.raises(InputError, match="rounds 0 to 8"):
        fit.predict(trial.X, 9)
    _, mine = pyplot.subplots()
    assert fit.plot(mine) is mine is not fit.plot()
    assert [list(line.get_ydata()) for line in mine.lines] == [list(fit.loo), list(fit.igcv), [fit.loo[best]]]
    pyplot.close("all")


@pytest.mark.parametrize("dummy", [False, True])
def test_batches_that_can_change_nothing_are_not_evidence_against_self_training(dummy):
    X, y, batches = data(40, 10, sizes=(30, 30))
    if dummy:  # the batches lack full column rank, but span all that X does
        X, *batches = (np.c_[rows, rows[:, 0]] for rows in (X, *batches))
    with pytest.warns(UserWarning, match="2 of 2 batches could not change the model"):
        fit = self_train(X, y, batches)
    assert (fit.idle_rounds, fit.best_t, fit.at_horizon) == ((1, 2), 0, True)
    assert self_train(X, y, batches, ridge=0.1).idle_rounds == ()


@pytest.mark.parametrize("table", [pd.DataFrame, pa.table])
def test_the_advice_for_a_whole_pool_keeps_its_column_names(table):
    X, y, (rows,) = data(4, 8, sizes=[12])
    labelled = table(dict(zip("abcdefgh", X.T, strict=True)))
    pool = table(dict(zip("hgfedcba", rows.T[::-1], strict=True)))
    with pytest.raises(InputError, match="one matrix a round") as refusal:
        self_train(labelled, y, pool)
    advice = re.search(r"\[pool.*\]", str(refusal.value))[0]
    fit = self_train(labelled, y, eval(advice, {"pool": pool, "m": 4}))
    np.testing.assert_array_equal(fit.coefs, self_train(X, y, np.split(rows, 3)).coefs)


@pytest.mark.parametrize("intercept", [False, True])
def test_a_model_that_has_faded_away_makes_no_batch_idle(intercept):
    X, y, batches = data(6, 10, sizes=[3] * 300)
    fit = self_train(X, y, batches, intercept=intercept)
    assert (fit.idle_rounds, fit.at_horizon) == ((), False)
    assert np.abs(fit.coefs[-1]).max() < 1e-9
