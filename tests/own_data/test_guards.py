"""Data on which leave-one-out misleads is fixed, or refused with the fix. Ordinary data is left alone."""

from itertools import product

import numpy as np
import pytest
from scipy.linalg import null_space
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import RidgeCV
from sklearn.preprocessing import StandardScaler

from selftrain import InputError, SelfTrainingRegressor, self_train
from selftrain.own_data import guards
from tests.support.refits import CLEARLY_WORSE, data, error, left_out, peak_memory, spiked, tuned_ridge

pytestmark = pytest.mark.filterwarnings("ignore:.*could not change the model", "error::RuntimeWarning")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def refused(fit, fix):
    assert np.isfinite(fit.coefs).all()
    for name in ("loo", "best_t", "at_horizon", "igcv", "best_t_igcv"):
        with pytest.raises(InputError, match=fix):
            getattr(fit, name)


CENTRED = {
    "exactly": lambda X: X - X.mean(axis=0),
    "then rounded": lambda X: (X - X.mean(axis=0)).round(1),
    "in float32": lambda X: StandardScaler().fit_transform(X.astype("f4")),
    "in two groups": lambda X: np.vstack([half - half.mean(axis=0) for half in np.split(X, 2)]),
}


@pytest.mark.parametrize("how", CENTRED)
@pytest.mark.parametrize("ridge", [0, 1e-8, 1e-3])
@pytest.mark.parametrize(("n", "p"), [(12, 25), (50, 150), (42, 40)])
def test_centred_columns_need_an_intercept(rng, how, ridge, n, p):
    refused(self_train(CENTRED[how](rng.normal(size=(n, p))), rng.normal(size=n), [], ridge), "intercept")


@pytest.mark.parametrize("how", ["exactly", "then rounded", "in float32"])
def test_centred_columns_give_the_slopes_and_loo_of_an_intercept(rng, how):
    X = CENTRED[how](rng.normal(size=(40, 120)))
    y = X[:, 0] + 2 + rng.normal(size=40)
    fit = self_train(X, y, [], intercept=True)
    np.testing.assert_allclose(self_train(X, y, []).coefs, fit.coefs, atol=1e-9)
    assert fit.loo[0] == pytest.approx(np.mean(left_out(X.astype(float), y, [], [0], intercept=True) ** 2))


@pytest.mark.parametrize("pool", [0, 40])
@pytest.mark.parametrize(
    ("sources", "copies", "p", "jitter", "ridge"),
    [
        (20, 2, 120, 0.05, 0),
        (20, 2, 120, 0, 0.5),
        (3, 2, 20, 0, 0),
        (100, 2, 80, 0.1, 0),
        (15, 8, 200, 0.1, 0),
    ],
)
def test_repeated_rows_need_groups(rng, pool, sources, copies, p, jitter, ridge):
    X, groups = rng.normal(size=(sources, p)), np.repeat(np.arange(sources), copies)
    y = (X[:, 0] + rng.normal(size=sources))[groups]
    X = X[groups] + jitter * rng.normal(size=(len(groups), p))
    batches = [rng.normal(size=(pool, p))] if pool else []
    refused(self_train(X, y, batches, ridge), "groups")
    fixed = self_train(X, y, batches, ridge, groups=groups)
    errors = left_out(X, y, [], [len(y) * ridge], groups=groups)
    assert fixed.loo[0] == pytest.approx(np.mean(errors**2))
    assert fixed.to_pandas().igcv.isna().all()


@pytest.mark.parametrize("ridge", [0, 1e-8, 1e-3])
def test_one_repeat_spoils_igcv_but_not_loo(ridge):
    X, y, batches = data(40, 200)
    X[1], y[1] = X[0], y[0]
    fit = self_train(X, y, batches, ridge)
    assert fit.loo[0] == pytest.approx(np.mean(left_out(X, y, [], [40 * ridge]) ** 2))
    with pytest.raises(InputError, match="Use `loo`"):
        _ = fit.igcv


def test_one_row_that_is_nearly_the_sum_of_two_others_spoils_igcv(rng):
    X = rng.normal(size=(40, 200))
    X[2] = X[0] + X[1] + 0.01 * X[2]
    with pytest.raises(InputError, match="Use `loo`"):
        _ = self_train(X, rng.normal(size=40), []).igcv


def test_a_repeat_that_takes_little_weight_leaves_igcv_alone():
    X, y, _ = data(40, 200)
    X[1] = X[0]
    fit = self_train(X, y, [], ridge=0.05)
    assert fit.igcv == pytest.approx(fit.loo, rel=0.1)


def test_neighbours_that_are_only_fairly_close_do_not_refuse_igcv(rng):
    """Independent rows have such pairs now and then, as do the images in the digits example."""
    X = rng.normal(size=(20, 200))
    X[3:6] = X[:3] + 0.4 * rng.normal(size=(3, 200))
    assert np.isfinite(self_train(X, rng.normal(size=20), []).igcv).all()


@pytest.mark.parametrize("intercept", [False, True])
def test_rows_that_are_mixed_from_others_are_refused(rng, intercept):
    X = rng.normal(size=(45, 30)) @ rng.normal(size=(30, 120)) + 0.01 * rng.normal(size=(45, 120))
    refused(
        self_train(X, X[:, 0], [rng.normal(0, 5, (60, 120))], intercept=intercept), "follow from each other"
    )


def test_rows_that_were_centred_in_just_two_groups_are_refused(rng):
    X = CENTRED["in two groups"](rng.normal(size=(40, 120)))
    refused(self_train(X, X[:, 0], [rng.normal(size=(20, 120))], intercept=True), "follow from each other")


def test_one_hot_rows_that_depend_on_each_other_by_chance_are_not_refused(rng):
    """With about as many rows as categories, one chance dependence can take in most of the rows."""
    mostly_dependent = 0
    for _ in range(100):
        X = np.hstack([np.eye(30)[rng.integers(30, size=140)] for _ in range(3)])
        mostly_dependent += np.median(np.square(null_space(X[:80].T)).sum(axis=1)) > 1e-9
        assert np.isfinite(self_train(X[:80], rng.normal(size=80), [X[80:]], intercept=True).loo).all()
    assert mostly_dependent > 10


@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize("split", [False, True])
def test_batches_must_not_hold_the_labelled_rows(rng, dtype, split):
    X, others = rng.normal(size=(40, 120)), rng.normal(size=(160, 120))
    pool = rng.permutation(np.vstack([X, others])).astype(dtype)
    refused(self_train(X, X[:, 0], np.split(pool, 4) if split else [pool] * 2, 0.5), "overlap")


def test_one_labelled_row_in_a_reused_pool_hardly_changes_loo(rng):
    X, pool = rng.normal(size=(40, 120)), rng.normal(size=(400, 120))
    with_copy, without = (self_train(X, X[:, 0], [rows] * 10, 0.5) for rows in (np.r_[pool, X[:1]], pool))
    np.testing.assert_allclose(with_copy.loo, without.loo, rtol=0.05)


def test_loo_is_unbiased_under_uneven_leverage_and_igcv_is_not(rng):
    values = []
    for _ in range(300):
        X = rng.normal(size=(30, 90)) * rng.lognormal(0, 0.8, (30, 1))
        fit = self_train(X, X[:, 0] + rng.normal(size=30), [])
        truth = 1 + np.exp(1.28) * np.square(fit.coefs[0] - np.eye(90)[0]).sum()
        values.append([fit.loo[0] - truth, fit.to_pandas().igcv[0] - truth])
    loo, igcv = np.nanmean(values, axis=0) / np.nanstd(values, axis=0) * 300**0.5
    assert abs(loo) < 3 < -igcv


def test_tall_one_hot_rows_give_the_error_of_their_groups_means(rng):
    kinds = rng.integers(5, size=1000)
    X, y, counts = np.eye(5)[kinds], kinds + rng.normal(size=1000), np.bincount(kinds)
    others = (np.bincount(kinds, y)[kinds] - y) / (counts[kinds] - 1)
    for intercept in (False, True):
        fit = self_train(X, y, [X[:3]], intercept=intercept)
        assert fit.loo[0] == pytest.approx(np.mean((y - others) ** 2))


ORDINARY = {
    "isotropic": lambda rng, rows, p: rng.normal(size=(rows, p)),
    "one common factor": lambda rng, rows, p: rng.normal(size=(rows, p)) + 30 * rng.normal(size=(rows, 1)),
    "steep": lambda rng, rows, p: rng.normal(size=(rows, p)) / np.arange(1, p + 1) ** 1.5,
    "one-hot": lambda rng, rows, p: np.eye(p)[rng.integers(p, size=rows)],
    "sparse": lambda rng, rows, p: rng.random((rows, p)) < 2 / p,
    "clusters": lambda rng, rows, p: (
        rng.normal(size=(rows, p)) + 4 * np.cos(np.outer(rng.integers(6, size=rows), range(p)))
    ),
}


@pytest.mark.parametrize("kind", ORDINARY)
def test_independent_rows_are_seldom_refused(rng, kind):
    refusals = 0
    for n, p in [(12, 3), (12, 25), (40, 39), (40, 41), (40, 120)]:
        for i in range(24):
            X, *batches = (ORDINARY[kind](rng, rows, p) for rows in [n, 20, 20][: 1 + i % 3])
            y = X @ rng.normal(size=p) + rng.normal(size=n)
            try:
                _ = self_train(X, y, batches, 0.1 * (i % 2), intercept=i >= 12).loo
            except InputError:
                refusals += 1
    assert refusals <= 2


def test_columns_of_very_different_scales_are_refused_or_right(rng):
    minutes = np.arange(50.0)
    X = np.c_[1.7e9 + 60 * minutes, np.ones(50)]
    with pytest.raises(InputError, match="scales too far apart"):
        self_train(X, 3 + minutes, [])
    assert self_train(X, 3 + minutes, [], intercept=True).coefs[0] == pytest.approx([1 / 60, 0])
    wide = rng.normal(size=(10, 30))
    with pytest.raises(InputError, match=r"unlabeled\[0\]'s columns have scales .* column 0 reaches"):
        self_train(wide, wide[:, 1], [wide * np.r_[1e18, np.ones(29)]], 0.1)


@pytest.mark.parametrize("groups", [None, np.arange(40) // 2])
def test_the_estimator_refuses_scales_that_would_lose_a_column(rng, groups):
    X = rng.normal(size=(40, 3))
    with pytest.raises(InputError, match="scales too far apart"):
        SelfTrainingRegressor().fit(X * [1e18, 1, 1], X[:, 1], groups=groups)


def test_a_column_that_repeats_another_in_other_units_is_not_refused(rng):
    """A text file keeps only so many digits, so the two differ by more than float64's rounding."""
    metres = rng.uniform(1000, 2000, 20)
    miles = [float(f"{length / 1609.344:.13g}") for length in metres]
    fit = self_train(np.c_[metres, miles], 2 * metres, [])
    np.testing.assert_allclose(fit.predict([[1609.344, 1]]), [2 * 1609.344])


@pytest.mark.parametrize("pool", [0, 2, 8])
@pytest.mark.parametrize("jitter", [0, 0.01])
@pytest.mark.parametrize("classes", [False, True])
def test_a_few_doses_are_no_repeats_however_small_the_pool(rng, pool, jitter, classes):
    for _ in range(10):
        dose = rng.choice([0, 1, 2, 4, 8, 16], 24 + pool) + jitter * rng.normal(size=24 + pool)
        X = np.c_[dose / 4, dose**2 / 64, dose**3 / 1000]
        y = 1.0 * (dose[:24] > 3) if classes else np.log1p(dose[:24]) + 0.2 * rng.normal(size=24)
        fit = self_train(X[:24], y, X[24:].reshape(-1, 2, 3), intercept=True)
        assert np.isfinite(fit.loo).all()


@pytest.mark.parametrize("pool", [0, 1, 5])
def test_clusters_are_not_grouped_however_small_the_pool(rng, pool):
    errors = []
    for _ in range(12):
        X = 3 * rng.normal(size=(12, 60))[rng.integers(12, size=235)] + 0.3 * rng.normal(size=(235, 60))
        y = X @ rng.normal(size=60) / 60**0.5 + 0.5 * rng.normal(size=235)
        model = SelfTrainingRegressor().fit(X[: 30 + pool], np.r_[y[:30], np.full(pool, np.nan)])
        assert model.grouped_rows_ == []
        ridge = RidgeCV(np.logspace(-4, 4, 33)).fit(X[:30], y[:30])
        errors.append([error(fit, X[35:], y[35:]) for fit in (model, ridge)])
    ours, ridges = np.mean(errors, axis=0)
    assert ours < 1.2 * ridges


@pytest.mark.parametrize(("evidence", "pool"), [("labels", 0), ("equal rows", 0), ("the pool", 12)])
def test_the_estimator_groups_repeats_on_evidence_and_says_which(rng, evidence, pool):
    sources = np.r_[20 : 20 + pool, 0:20, 0:20]
    X, y = rng.normal(size=(20 + pool, 60))[sources], rng.normal(size=20 + pool)[sources]
    X += 0.05 * (evidence != "equal rows") * rng.normal(size=X.shape)
    y = {"labels": y, "equal rows": np.sign(y), "the pool": y + 0.1 * rng.normal(size=len(y))}[evidence]
    y[:pool] = np.nan
    found, told = (SelfTrainingRegressor().fit(X, y, groups=groups) for groups in (None, sources))
    for model in (found, told):
        assert [list(rows) for rows in model.grouped_rows_] == [[i, i + 20] for i in range(pool, pool + 20)]
    np.testing.assert_allclose(found.loo_, told.loo_)


def test_copies_that_differ_by_rounding_stay_in_one_group(rng):
    X, y = np.repeat(rng.normal(size=(10, 60)), 4, axis=0), np.repeat(rng.normal(size=10), 4)
    X *= 1 + 1e-8 * rng.normal(size=X.shape)
    groups = SelfTrainingRegressor().fit(X, y).grouped_rows_
    np.testing.assert_array_equal(groups, np.arange(40).reshape(10, 4))


@pytest.mark.parametrize(("n", "p", "times_x"), [(5000, 4, 30), (1000, 50, 12)])
def test_looking_for_repeats_takes_little_memory(rng, n, p, times_x):
    X = rng.normal(size=(n, p))
    assert peak_memory(self_train, X, X[:, 0], []) < times_x * X.nbytes


def test_repeats_in_any_output_are_grouped(rng):
    X, copied = np.tile(rng.normal(size=(20, 60)), (2, 1)), np.tile(rng.normal(size=20), 2)
    assert len(SelfTrainingRegressor().fit(X, np.c_[np.ones(40), 1e-6 * copied]).grouped_rows_) == 20


def test_the_estimator_refuses_rows_that_were_centred_by_group(rng):
    X = rng.normal(size=(20, 4, 80))
    X, y = np.vstack(X - X.mean(axis=1, keepdims=True)), np.r_[rng.normal(size=40), np.full(40, np.nan)]
    with pytest.raises(InputError, match="Pass `groups`"):
        SelfTrainingRegressor().fit(X, y)
    assert len(SelfTrainingRegressor().fit(X, y, groups=np.arange(80) // 4).grouped_rows_) == 10


def test_copies_of_the_labelled_rows_are_dropped_from_the_pool():
    X, y, _ = spiked(n=20, s=4)
    copied = SelfTrainingRegressor().fit(np.r_[X[:20], X], np.r_[np.full(20, np.nan), y])
    assert list(copied.dropped_rows_) == list(range(20))
    np.testing.assert_allclose(copied.coef_, SelfTrainingRegressor().fit(X, y).coef_)


@pytest.mark.parametrize("rows", [[20], range(20, 379, 3)])
@pytest.mark.parametrize("column", [0, 4, 30])
def test_rows_with_a_wild_cell_are_dropped(rng, rows, column):
    """The columns have unequal units, and the last is constant, so a row's length would not show it."""
    X, y = load_breast_cancer(return_X_y=True)
    order = rng.permutation(379)
    X, y = np.c_[X[order], np.zeros(379)], np.r_[y[order[:20]], np.full(359, np.nan)]
    X[rows, column] = -999
    model = SelfTrainingRegressor().fit(X, y)
    assert list(model.dropped_rows_) == list(rows)
    without = SelfTrainingRegressor().fit(np.delete(X, rows, axis=0), np.delete(y, rows))
    np.testing.assert_array_equal(model.coef_, without.coef_)


def test_wild_cells_would_cost_the_gain_on_a_spike(monkeypatch):
    errors = []
    for seed, ranges in product(range(10), (guards.WILD_RANGES, 1e6)):
        X, y, clean = spiked(s=25, seed=seed)
        spoiled = X.copy()
        spoiled[30::3, 5] = -999
        monkeypatch.setattr(guards, "WILD_RANGES", ranges)
        errors.append(error(SelfTrainingRegressor(max_rounds=2).fit(spoiled, y), X, clean))
    dropped, kept = np.reshape(errors, (-1, 2)).mean(axis=0)
    assert kept > 2 * dropped


@pytest.mark.parametrize("factor", [0, 0.1, 6])
def test_a_pool_in_other_units_is_not_clearly_worse_than_tuned_ridge(rng, factor):
    errors = []
    for _ in range(15):
        X = rng.normal(size=(330, 20))
        clean = X[:, :5].sum(axis=1)
        y = np.r_[clean[:30] + rng.normal(size=30), np.full(300, np.nan)]
        models = SelfTrainingRegressor().fit(np.r_[X[:30], factor * X[30:]], y), tuned_ridge(X, y)
        errors.append([error(model, X[30:], clean[30:]) for model in models])
    ours, ridges = np.mean(errors, axis=0)
    assert ours < CLEARLY_WORSE * ridges


def with_minus_one(labels, count):
    return np.r_[np.full(count, -1), labels[count:]]


NORMAL = np.random.default_rng(1).normal(size=100)
MARKED = {
    "most of the rows": with_minus_one(NORMAL, 80),
    "a few of the rows": with_minus_one(NORMAL, 20),
    "positive labels": with_minus_one(np.exp(NORMAL), 20),
    "two classes": with_minus_one(NORMAL > 0, 80),
    "two outputs": np.c_[with_minus_one(NORMAL, 80), with_minus_one(-NORMAL, 80)],
}
UNMARKED = {
    "±1": np.sign(NORMAL),
    "±1, mostly −1": np.sign(NORMAL - 1),
    "±1 for each of three classes": 2 * np.eye(4)[np.digitize(NORMAL, [1, 1.3, 1.6]), 1:] - 1,
    "three levels": NORMAL.round().clip(-1, 1),
    "whole numbers": (2 * NORMAL - 1).round(),
    "clipped at −1": NORMAL.clip(-1),
    "a few by chance": with_minus_one(NORMAL, 3),
    "NaN is the marker": np.r_[MARKED["most of the rows"][:-1], np.nan],
}


@pytest.mark.parametrize("kind", MARKED)
def test_minus_one_for_unlabelled_rows_is_refused(rng, kind):
    with pytest.raises(InputError, match="with NaN"):
        SelfTrainingRegressor().fit(rng.normal(size=(100, 3)), MARKED[kind])


@pytest.mark.parametrize("kind", UNMARKED)
def test_minus_one_as_a_real_label_is_fitted_like_any_other(rng, kind):
    X, y = rng.normal(size=(100, 3)), UNMARKED[kind]
    plain, shifted = (SelfTrainingRegressor().fit(X, labels).predict(X) for labels in (y, y + 10))
    np.testing.assert_allclose(plain + 10, shifted, rtol=1e-6)


@pytest.mark.parametrize("kind", ORDINARY)
def test_an_ordinary_pool_is_used_whole(rng, kind):
    for p in (10, 80):
        X = ORDINARY[kind](rng, 240, p)
        y = np.r_[X[:40] @ rng.normal(size=p) + rng.normal(size=40), np.full(200, np.nan)]
        model = SelfTrainingRegressor(max_rounds=0).fit(X, y)
        assert (list(model.dropped_rows_), model.grouped_rows_) == ([], [])
