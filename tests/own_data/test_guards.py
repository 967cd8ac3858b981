"""Data on which leave-one-out misleads is mended, or refused with a mend. Ordinary data is left alone."""

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import RidgeCV
from sklearn.preprocessing import StandardScaler

from selftrain import InputError, SelfTrainingRegressor, self_train
from tests.support.refits import data, error, left_out, spiked

pytestmark = pytest.mark.filterwarnings("ignore:.*could not change the model", "error::RuntimeWarning")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def refused(fit, mend):
    assert np.isfinite(fit.coefs).all()
    for name in ("loo", "best_t", "at_horizon", "igcv", "best_t_igcv"):
        with pytest.raises(InputError, match=mend):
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
    mended = self_train(X, y, batches, ridge, groups=groups)
    errors = left_out(X, y, [], [len(y) * ridge], groups=groups)
    assert mended.loo[0] == pytest.approx(np.mean(errors**2))
    assert mended.to_pandas().igcv.isna().all()


@pytest.mark.parametrize("ridge", [0, 1e-8, 1e-3])
def test_one_repeat_spoils_igcv_but_not_loo(ridge):
    X, y, batches = data(40, 200)
    X[1], y[1] = X[0], y[0]
    fit = self_train(X, y, batches, ridge)
    assert fit.loo[0] == pytest.approx(np.mean(left_out(X, y, [], [40 * ridge]) ** 2))
    with pytest.raises(InputError, match="Use `loo`"):
        _ = fit.igcv


@pytest.mark.parametrize("intercept", [False, True])
def test_rows_that_are_mixed_from_others_are_refused(rng, intercept):
    X = rng.normal(size=(45, 30)) @ rng.normal(size=(30, 120)) + 0.01 * rng.normal(size=(45, 120))
    refused(
        self_train(X, X[:, 0], [rng.normal(0, 5, (60, 120))], intercept=intercept), "follow from each other"
    )


@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize("split", [False, True])
def test_batches_must_not_hold_the_labelled_rows(rng, dtype, split):
    X, others = rng.normal(size=(40, 120)), rng.normal(size=(160, 120))
    pool = rng.permutation(np.vstack([X, others])).astype(dtype)
    refused(self_train(X, X[:, 0], np.split(pool, 4) if split else [pool] * 2, 0.5), "overlap")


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


@pytest.mark.parametrize("factor", [0, 0.1, 6, 1000])
def test_a_pool_in_other_units_gives_the_fit_of_no_pool(rng, factor):
    X = rng.normal(size=(330, 20)) * np.r_[np.ones(30), np.full(300, factor)][:, None]
    y = np.r_[X[:30, :5].sum(axis=1) + rng.normal(size=30), np.full(300, np.nan)]
    model = SelfTrainingRegressor().fit(X, y)
    assert list(model.dropped_rows_) == list(range(30, 330))
    np.testing.assert_array_equal(model.coef_, SelfTrainingRegressor().fit(X[:30], y[:30]).coef_)


@pytest.mark.parametrize("kind", ORDINARY)
def test_an_ordinary_pool_is_used_whole(rng, kind):
    for p in (10, 80):
        X = ORDINARY[kind](rng, 240, p)
        y = np.r_[X[:40] @ rng.normal(size=p) + rng.normal(size=40), np.full(200, np.nan)]
        model = SelfTrainingRegressor(max_rounds=0).fit(X, y)
        assert (list(model.dropped_rows_), model.grouped_rows_) == ([], [])
