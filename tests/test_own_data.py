"""`self_train` and iGCV against scikit-learn, `lstsq`, and leave-one-out by refitting."""

import runpy

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from cases import power_law, raw, spiked
from sklearn.linear_model import Ridge, RidgeCV

from selftrain import InputError, draw_trial, project, self_train


def data(n, p, sizes=(9, 30, 14)):
    rng = np.random.default_rng(0)
    X, *batches = (rng.standard_normal((rows, p)) / np.sqrt(np.arange(1, p + 1)) for rows in (n, *sizes))
    return X, X[:, 0] + rng.standard_normal(n), batches


def reference(X, y, batches, penalties):
    """Coefficients by round, with each round's penalty given as scikit-learn's alpha."""
    coefs = []
    for rows, alpha in zip([X, *batches], penalties, strict=True):
        labels = rows @ coefs[-1].T if coefs else y
        model = Ridge(alpha, fit_intercept=False, solver="svd")
        coefs.append(model.fit(rows, labels).coef_ if alpha else np.linalg.lstsq(rows, labels)[0].T)
    return np.array(coefs)


def penalties(X, batches, ridge):
    return [len(rows) * ridge for rows in (X, *batches)]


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
    refits = [
        reference(np.delete(X, i, 0), np.delete(y, i), batches, penalties(X, batches, ridge))
        for i in range(n)
    ]
    left_out = np.array([y[i] - coefs @ X[i] for i, coefs in enumerate(refits)]).T
    hats, inverse = smoothers(X, batches, ridge)
    shortcut = [y - hat @ y + np.diag(hat) * (inverse @ y) / np.diag(inverse) for hat in hats]
    np.testing.assert_allclose(shortcut, left_out, atol=1e-10)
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
def test_mixed_precision_igcv_is_within_1e_6_of_float64(covariance, rho):
    trial = draw_trial(raw(covariance=covariance, n=200, rho=rho, T=6, igcv=True), 0)
    exact = igcv_in_float64(trial.X, trial.y, list(trial.unlabeled), 0)
    np.testing.assert_allclose(self_train(trial.X, trial.y, trial.unlabeled).igcv, exact, rtol=1e-6)


def test_igcv_stands_with_constant_columns():
    X, y, batches = data(20, 30)
    X[:, 8:] = 1
    np.testing.assert_allclose(self_train(X, y, batches).igcv, igcv_in_float64(X, y, batches, 0), rtol=1e-6)


DEPENDENT = {
    "repeated": lambda X: X[[0, *range(11)]],
    "centred": lambda X: X - X.mean(axis=0),
    "centred and rounded": lambda X: (X - X.mean(axis=0)).round(4),
    "centred in two groups": lambda X: np.vstack([half - half.mean(axis=0) for half in np.split(X, 2)]),
}


@pytest.mark.parametrize(
    ("flaw", "ridge"), [(flaw, ridge) for flaw in DEPENDENT for ridge in (0, 1e-8, 1e-3)]
)
def test_undefined_igcv_is_an_error_but_the_coefficients_stand(flaw, ridge):
    X, y, batches = data(12, 25)
    fit = self_train(DEPENDENT[flaw](X), y, batches, ridge)
    assert np.isfinite(fit.coefs).all()
    with pytest.raises(InputError, match="undefined"):
        _ = fit.best_t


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
    assert len(set(fit.igcv[1:])) == 1


@pytest.mark.parametrize("scale", [1e-40, 1e-9, 1e9, 1e40])
def test_units_do_not_matter(scale):
    X, y, batches = data(200, 600, sizes=[200, 210])
    plain, scaled = self_train(X, y, batches), self_train(X * scale, y, [batch * scale for batch in batches])
    np.testing.assert_allclose(scaled.coefs * scale, plain.coefs, atol=1e-10)
    np.testing.assert_allclose(scaled.igcv, plain.igcv, rtol=1e-6)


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
    assert fit.to_pandas().igcv.idxmin() == fit.best_t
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
    ],
)
def test_bad_arrays_are_named(change, message):
    with pytest.raises(InputError, match=message):
        self_train(**{"X": np.eye(3), "y": [1, 2, 3], "unlabeled": [np.eye(3)]} | change)


def test_the_digits_example_runs_and_stopping_by_igcv_helps(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = runpy.run_path(str(project.ROOT / "examples/digits.py"))
    names["plt"].close("all")
    assert (tmp_path / "digits.png").exists()
    assert np.mean(names["chosen"]) < np.mean(names["held_out"], axis=0)[0]
