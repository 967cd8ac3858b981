"""`SelfTrainingRegressor` with its defaults against RidgeCV, and its time and memory. Needs scikit-learn."""

import time
import tracemalloc
from functools import partial

import baselines
import numpy as np
from engines import seconds, shown
from sklearn import datasets
from sklearn.linear_model import RidgeCV
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits

import selftrain

LABELLED, FEATURES, SPLITS = 40, 120, 200
ALPHAS = np.logspace(-3, 5, 33)  # RidgeCV's own three would make it an easy rival


def real(load, target, rng):
    """Random ReLU features of the standardised columns. A third of the rows are held out."""
    inputs, labels = load(return_X_y=True)
    inputs, labels = scale(inputs), scale(target(labels).astype(float))
    for _ in range(SPLITS):
        X = np.maximum(inputs @ rng.standard_normal((inputs.shape[1], FEATURES)), 0) / inputs.shape[1] ** 0.5
        test, train = np.split(rng.permutation(len(X)), [len(X) // 3])
        yield X[train], labels[train], X[test], labels[test]


def spiked(s, rng):
    """The paper's model, with unit signal and noise. The held-out labels are clean."""
    for _ in range(SPLITS):
        X, test = rng.standard_normal((2, 1000, FEATURES)) * np.r_[s**0.5, np.ones(FEATURES - 1)]
        yield X, X[:, 0] + rng.standard_normal(len(X)), test, test[:, 0]


# name: its splits, and the target for our error over RidgeCV's
CASES = {
    "diabetes": (partial(real, datasets.load_diabetes, lambda y: y), 1),
    "digits, odd or even": (partial(real, datasets.load_digits, lambda y: y % 2), 1),
    "breast cancer": (partial(real, datasets.load_breast_cancer, lambda y: y), 1),
    "wine": (partial(real, datasets.load_wine, lambda y: y), 1),
    "one spike, s = 1,000": (partial(spiked, 1000), 0.8),
}


def hidden(y, labelled):
    return np.where(np.arange(len(y)) < labelled, y, np.nan)


def accuracy(name, splits, target):
    errors, rounds = [], []
    for X, y, X_test, y_test in splits(np.random.default_rng(0)):
        ours = selftrain.SelfTrainingRegressor().fit(X, hidden(y, LABELLED))
        plain = selftrain.SelfTrainingRegressor(max_rounds=0).fit(X, hidden(y, LABELLED))
        ridge = RidgeCV(ALPHAS).fit(X[:LABELLED], y[:LABELLED])
        errors.append([np.mean((model.predict(X_test) - y_test) ** 2) for model in (ours, plain, ridge)])
        rounds.append(ours.best_t_)
    ours, plain, ridge = np.transpose(errors)
    ratio = ours.mean() / ridge.mean()
    error = np.std(ours - ratio * ridge, ddof=1) / ridge.mean() / SPLITS**0.5
    print(
        f"| {name} | {ridge.mean():.3f} | {ours.mean():.3f} | {ratio:.3f} ± {error:.3f} "
        f"| {target}, {'met' if ratio <= target else 'missed'} | {plain.mean() / ridge.mean():.3f} "
        f"| {np.median(rounds):g} |",
        flush=True,
    )


def size(labelled, p, pool):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((labelled + pool, p)) / np.arange(1, p + 1) ** 0.5
    y, model = hidden(X[:, 0] + rng.standard_normal(len(X)), labelled), selftrain.SelfTrainingRegressor()
    tracemalloc.start()
    start = time.process_time()
    model.fit(X, y)
    taken, peak = time.process_time() - start, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    memory = f"{peak / 1e6:,.0f} MB | {X.nbytes / 1e6:,.0f} MB"
    print(f"| {labelled:,} | {p:,} | {pool:,} | {shown(taken)} | {memory} |", flush=True)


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
    print("| data | RidgeCV | ours | ratio | target | ratio with no rounds | median round |")
    print("|---|--:|--:|--:|---|--:|--:|")
    for name, case in CASES.items():
        accuracy(name, *case)
    print("\n| labelled rows | columns | pool | time | peak memory | X itself |\n|--:|--:|--:|--:|--:|--:|")
    for shape in ((500, 1000, 5000), (50, 100_000, 200), (50_000, 50, 50_000)):
        size(*shape)
    print("\n| n | `self_train` | baseline B | speed-up |\n|--:|--:|--:|--:|")
    for n in (100, 500, 1000):
        against_baseline(n)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
