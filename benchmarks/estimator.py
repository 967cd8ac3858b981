"""`SelfTrainingRegressor` against RidgeCV and PCA with ridge: error, time and memory. Needs scikit-learn."""

import tracemalloc
from functools import partial

import baselines
import numpy as np
from engines import seconds, shown
from sklearn import datasets
from sklearn.decomposition import PCA
from sklearn.linear_model import RidgeCV
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits

import selftrain

SPLITS = 200
REAL_LABELS, REAL_COLUMNS = 40, 120
LABELS, COLUMNS, POOL, HELD_OUT = 100, 200, 2000, 1000  # of the synthetic data
ALPHAS = np.logspace(-3, 5, 33)  # RidgeCV's own three would make it an easy rival
COMPONENTS = (1, 2, 4, 8, 16, 32, 64)


def hidden(y, labelled):
    return np.where(np.arange(len(y)) < labelled, y, np.nan)


def real(load, target, rng):
    """Random ReLU features of the standardised columns. A third of the rows are held out."""
    inputs, labels = load(return_X_y=True)
    inputs, labels = scale(inputs), scale(target(labels).astype(float))
    for _ in range(SPLITS):
        weights = rng.standard_normal((inputs.shape[1], REAL_COLUMNS))
        X = np.maximum(inputs @ weights, 0) / inputs.shape[1] ** 0.5
        test, train = np.split(rng.permutation(len(X)), [len(X) // 3])
        yield X[train], hidden(labels[train], REAL_LABELS), X[test], labels[test]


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

# name: its splits, and the target for our error over RidgeCV's
CASES = {
    "one spike, s = 25": (partial(synthetic, spike(25), [0]), 0.15),
    "one spike, s = 3": (partial(synthetic, spike(3), [0]), 0.5),
    "power law, ten ones": (partial(synthetic, POWER_LAW, range(10)), 0.75),
    "power law, signal in the weaker half": (partial(synthetic, POWER_LAW, range(100, COLUMNS)), 1.03),
    "s = 25, signal off the spike": (partial(synthetic, spike(25), [1]), 1.03),
    "diabetes": (partial(real, datasets.load_diabetes, lambda y: y), 1.02),
    "digits, odd or even": (partial(real, datasets.load_digits, lambda y: y % 2), 1.02),
    "breast cancer": (partial(real, datasets.load_breast_cancer, lambda y: y), 1.02),
    "wine": (partial(real, datasets.load_wine, lambda y: y), 1.02),
}


def pca_then_ridge(X, y):
    """Its predictor. The components come from all rows. Leave-one-out picks their number and the ridge."""
    known = ~np.isnan(y)
    pca = PCA(min(max(COMPONENTS), *X.shape), random_state=0).fit(X)
    scores = pca.transform(X[known])
    fits = [RidgeCV(ALPHAS).fit(scores[:, :count], y[known]) for count in COMPONENTS]
    best = max(fits, key=lambda fit: fit.best_score_)
    return lambda rows: best.predict(pca.transform(rows)[:, : best.n_features_in_])


def accuracy(name, splits, target):
    errors, methods = [], []
    for X, y, X_test, y_test in splits(np.random.default_rng(0)):
        known = ~np.isnan(y)
        ours, no_pilot = (selftrain.SelfTrainingRegressor(pilot=pilot).fit(X, y) for pilot in (True, False))
        ridge = RidgeCV(ALPHAS).fit(X[known], y[known])
        predictors = ridge.predict, ours.predict, no_pilot.predict, pca_then_ridge(X, y)
        errors.append([np.mean((predict(X_test) - y_test) ** 2) for predict in predictors])
        methods.append(ours.method_)
    ridge, *others = np.transpose(errors)
    ratios = np.mean(others, axis=1) / ridge.mean()
    spreads = np.std(others - np.outer(ratios, ridge), axis=1, ddof=1) / ridge.mean() / SPLITS**0.5
    cells = " | ".join(f"{ratio:.3f} ± {spread:.3f}" for ratio, spread in zip(ratios, spreads, strict=True))
    verdict = f"{target}, {'met' if ratios[0] <= target else 'missed'}"
    share = methods.count("pilot") / SPLITS
    print(f"| {name} | {ridge.mean():.3f} | {cells} | {share:.0%} | {verdict} |", flush=True)


def size(labelled, p, pool):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((labelled + pool, p)) / np.arange(1, p + 1) ** 0.5
    y, model = hidden(X[:, 0] + rng.standard_normal(len(X)), labelled), selftrain.SelfTrainingRegressor()
    tracemalloc.start()
    model.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    ours, rival = seconds(partial(model.fit, X, y), partial(pca_then_ridge, X, y), repeats=2)
    memory = f"{peak / 1e6:,.0f} MB | {X.nbytes / 1e6:,.0f} MB"
    print(f"| {labelled:,} | {p:,} | {pool:,} | {shown(ours)} | {ours / rival:.1f} | {memory} |", flush=True)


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
    print("| data | RidgeCV's error | estimator | `pilot=False` | PCA, then ridge | pilot chosen | target |")
    print("|---|--:|--:|--:|--:|--:|---|")
    for name, case in CASES.items():
        accuracy(name, *case)
    print("\n| labelled rows | columns | pool | time | over PCA with ridge | peak memory | X itself |")
    print("|--:|--:|--:|--:|--:|--:|--:|")
    for shape in ((LABELS, COLUMNS, POOL), (500, 1000, 5000), (50, 100_000, 200), (50_000, 50, 50_000)):
        size(*shape)
    print("\n| n | `self_train` | baseline B | speed-up |\n|--:|--:|--:|--:|")
    for n in (100, 500, 1000):
        against_baseline(n)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
