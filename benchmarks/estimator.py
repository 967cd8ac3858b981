"""`SelfTrainingRegressor` against RidgeCV and PCA with ridge: error, time and memory. Needs scikit-learn."""

import tracemalloc
from functools import partial
from unittest.mock import patch

import baselines
import numpy as np
from engines import seconds, shown
from scipy.stats import gmean
from sklearn import datasets
from sklearn.decomposition import PCA
from sklearn.linear_model import RidgeCV
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits

import selftrain

SPLITS = 200
REAL_LABELS, REAL_COLUMNS = 40, 120
LABELS, COLUMNS, POOL, HELD_OUT = 100, 200, 2000, 1000  # of the synthetic data
ALPHAS = np.logspace(-6, 6, 37)  # RidgeCV's own three would make it an easy rival
COMPONENTS = (1, 2, 4, 8, 16, 32, 64)


def hidden(y, labelled):
    return np.where(np.arange(len(y)) < labelled, y, np.nan)


def random_features(inputs, rng):
    """ReLU features of the standardised columns."""
    weights = rng.standard_normal((inputs.shape[1], REAL_COLUMNS))
    return np.maximum(scale(inputs) @ weights, 0) / inputs.shape[1] ** 0.5


FORMS = {
    "raw": lambda inputs, _: inputs,
    "standardised": lambda inputs, _: scale(inputs),
    "random features": random_features,
}


def real(load, target, form, rng):
    """A table's columns in one of the forms. A third of the rows are held out."""
    inputs, labels = load(return_X_y=True)
    labels = scale(target(labels).astype(float))
    for _ in range(SPLITS):
        X = form(inputs, rng)
        test, train = np.split(rng.permutation(len(X)), [len(X) // 3])
        yield X[train], hidden(labels[train], REAL_LABELS), X[test], labels[test]


def accounts(rng):
    """A made-up table of credit accounts, whose columns range from 0-or-1 flags to sums in the thousands."""
    for _ in range(SPLITS):
        pay = rng.lognormal(3.6, 0.6, 400)
        limit = 50 * pay + rng.normal(2400, 1400, 400)
        rating = limit / 15 + rng.normal(0, 12, 400)
        others = rng.normal([3, 55, 13], [1.4, 17, 3], (400, 3))
        X = np.c_[pay, limit, rating, others, rng.random((400, 4)) < 0.3]
        y = X @ [-0.08, 0.002, 0.01, 0.18, 0, 0, 3, 0, 0, 0] + rng.standard_normal(400)
        yield X[:250], hidden(y[:250], REAL_LABELS), X[250:], y[250:]


def synthetic(eigenvalues, ones, rng):
    """The paper's model, with unit noise, and β 1 in the columns `ones`. The held-out labels are clean."""
    for _ in range(SPLITS):
        rows = rng.standard_normal((LABELS + POOL + HELD_OUT, COLUMNS)) * eigenvalues**0.5
        test, X = np.split(rows, [HELD_OUT])
        y = X[:, ones].sum(axis=1) + rng.standard_normal(len(X))
        yield X, hidden(y, LABELS), test, test[:, ones].sum(axis=1)


def spike(s):
    return np.r_[s, np.ones(COLUMNS - 1)]


POWER_LAW = 1 / np.arange(1, COLUMNS + 1)

SYNTHETIC = {
    "one spike, s = 25": partial(synthetic, spike(25), [0]),
    "one spike, s = 3": partial(synthetic, spike(3), [0]),
    "power law, ten ones": partial(synthetic, POWER_LAW, range(10)),
    "power law, signal in the weaker half": partial(synthetic, POWER_LAW, range(100, COLUMNS)),
    "s = 25, signal off the spike": partial(synthetic, spike(25), [1]),
    "made-up accounts, raw": accounts,
}
TABLES = {
    "diabetes": partial(real, partial(datasets.load_diabetes, scaled=False), lambda y: y),
    "digits": partial(real, datasets.load_digits, lambda y: y % 2),
    "breast cancer": partial(real, datasets.load_breast_cancer, lambda y: y),
    "wine": partial(real, datasets.load_wine, lambda y: y),
}


def pca_then_ridge(X, y):
    """Its predictor. The components come from all rows. Leave-one-out picks their number and the ridge."""
    known = ~np.isnan(y)
    pca = PCA(min(max(COMPONENTS), *X.shape), random_state=0).fit(X)
    scores = pca.transform(X[known])
    fits = [RidgeCV(ALPHAS).fit(scores[:, :count], y[known]) for count in COMPONENTS]
    best = max(fits, key=lambda fit: fit.best_score_)
    return lambda rows: best.predict(pca.transform(rows)[:, : best.n_features_in_])


def without_self_training(X, y):
    """The estimator's blend of its other two fits."""
    with patch("selftrain.own_data.search.METHODS", ("ridge", "pilot")):
        return selftrain.SelfTrainingRegressor(max_rounds=0).fit(X, y)


def accuracy(name, splits):
    """Print a row of the table, and return the estimator's error over RidgeCV's."""
    errors, pilot_weights = [], []
    for X, y, X_test, y_test in splits(np.random.default_rng(0)):
        known = ~np.isnan(y)
        ours, no_pilot = (selftrain.SelfTrainingRegressor(pilot=pilot).fit(X, y) for pilot in (True, False))
        ridge = RidgeCV(ALPHAS).fit(X[known], y[known])
        models = ridge, ours, no_pilot, without_self_training(X, y)
        predictors = [*(model.predict for model in models), pca_then_ridge(X, y)]
        errors.append([np.mean((predict(X_test) - y_test) ** 2) for predict in predictors])
        pilot_weights.append(ours.weights_["pilot"])
    ridge, *others = np.transpose(errors)
    ratios = np.mean(others, axis=1) / ridge.mean()
    spreads = np.std(others - np.outer(ratios, ridge), axis=1, ddof=1) / ridge.mean() / SPLITS**0.5
    cells = " | ".join(f"{ratio:.3f} ± {spread:.3f}" for ratio, spread in zip(ratios, spreads, strict=True))
    print(f"| {name} | {cells} | {np.mean(pilot_weights):.2f} |", flush=True)
    return ratios[0]


def ridge_for_each_output(X, Y):
    known = ~np.isnan(Y[:, 0])
    return RidgeCV(ALPHAS, alpha_per_target=True).fit(X[known], Y[known])


def size(labelled, p, pool, outputs=1):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((labelled + pool, p)) / np.arange(1, p + 1) ** 0.5
    Y = X[:, :outputs] + rng.standard_normal((len(X), outputs))
    Y[labelled:] = np.nan
    fit = partial(selftrain.SelfTrainingRegressor().fit, X, Y)
    tracemalloc.start()
    fit()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    ours, rival = seconds(fit, partial(ridge_for_each_output, X, Y), repeats=2)
    shape = f"{labelled:,} | {p:,} | {pool:,} | {outputs}"
    memory = f"{peak / 1e6:,.0f} MB | {X.nbytes / 1e6:,.0f} MB"
    print(f"| {shape} | {shown(ours)} | {ours / rival:.1f} | {memory} |", flush=True)


def against_baseline(n, rounds=10):
    """Both draw their own matrices."""
    eigenvalues = 1 / np.arange(1.0, 2 * n + 1)

    def ours():
        designs = baselines.rounds(n, eigenvalues, rounds + 1)
        X = next(designs)
        return selftrain.self_train(X, X.sum(axis=1), designs).loo

    theirs = partial(baselines.cholesky_with_trace, n, eigenvalues, rounds + 1)
    mine, baseline = seconds(ours, theirs, repeats=max(2, 2000 // n))
    print(f"| {n:,} | {shown(mine)} | {shown(baseline)} | {baseline / mine:.2f}x |", flush=True)


def main():
    print("| data | estimator | no pilot | no self-training | PCA, then ridge | pilot's weight |")
    print("|---|--:|--:|--:|--:|--:|")
    for name, splits in SYNTHETIC.items():
        accuracy(name, splits)
    means = {}
    for name, form in FORMS.items():
        ratios = [accuracy(f"{table}, {name}", partial(TABLES[table], form)) for table in TABLES]
        means[name] = gmean(ratios)
    print()
    for name, mean in means.items():
        print(f"Geometric mean, {name}: {mean:.3f}")

    print("\n| labelled rows | columns | pool | outputs | time | over RidgeCV's | peak memory | X itself |")
    print("|--:|--:|--:|--:|--:|--:|--:|--:|")
    for shape in ((LABELS, COLUMNS, POOL), (500, 1000, 5000), (50, 100_000, 200), (50_000, 50, 50_000)):
        size(*shape)
    for rows in (2000, 20_000):
        size(rows, 50, rows, outputs=40)
    print("\n| n | `self_train` | baseline B | speed-up |\n|--:|--:|--:|--:|")
    for n in (100, 500, 1000):
        against_baseline(n)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
