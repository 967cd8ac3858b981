"""Self-training by brute force, with scikit-learn's ridge and `lstsq`."""

import tracemalloc

import numpy as np
from sklearn.linear_model import RidgeCV, ridge_regression

CLEARLY_WORSE = 1.1  # an error over tuned ridge's


def data(n, p, sizes=(9, 30, 14), seed=0):
    rng = np.random.default_rng(seed)
    X, *batches = (rng.standard_normal((rows, p)) / np.sqrt(np.arange(1, p + 1)) for rows in (n, *sizes))
    return X, X[:, 0] + rng.standard_normal(n), batches


def spiked(n=30, p=60, pool=300, s=400, seed=0):
    """All rows, labels that are NaN past the first n, and the clean labels."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n + pool, p)) * np.r_[s**0.5, np.ones(p - 1)] + 2
    return X, np.r_[X[:n, 0] + 5 + rng.normal(size=n), np.full(pool, np.nan)], X[:, 0] + 5


def error(model, X, y):
    return np.mean((model.predict(X) - y) ** 2)


def tuned_ridge(X, y):
    """scikit-learn's leave-one-out ridge, on the labelled rows."""
    known = ~np.isnan(y)
    return RidgeCV(np.logspace(-6, 6, 37)).fit(X[known], y[known])


def peak_memory(function, *arguments):
    tracemalloc.start()
    try:
        function(*arguments)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def penalties(X, batches, ridge):
    return [len(rows) * ridge for rows in (X, *batches)]


def one_fit(rows, labels, alpha, intercept):
    centre, level = (rows.mean(axis=0), labels.mean(axis=0)) if intercept else (0 * rows[0], 0)
    if alpha:
        coef = ridge_regression(rows - centre, labels - level, alpha, solver="svd", check_input=False)
    else:
        coef = np.linalg.lstsq(rows - centre, labels - level, rcond=1e-12)[0].T
    return coef, level - coef @ centre


def path(X, y, batches, alphas, intercept=False, noises=None):
    """Coefficients and intercepts by round, with each round's penalty given as scikit-learn's alpha."""
    fits = [one_fit(X, y, alphas[0], intercept)]
    for rows, alpha, noise in zip(batches, alphas[1:], noises or [0] * len(batches), strict=True):
        coef, level = fits[-1]
        fits.append(one_fit(rows, rows @ coef.T + level + noise, alpha, intercept))
    return tuple(map(np.array, zip(*fits, strict=True)))


def left_out(X, y, batches, alphas, intercept=False, groups=None, noises=None):
    """Rounds × rows: each row's error when the whole path is run without its group."""
    groups = np.arange(len(y)) if groups is None else np.asarray(groups)
    errors = np.empty((len(batches) + 1, len(y)))
    for group in set(groups):
        out = groups == group
        coefs, levels = path(X[~out], y[~out], batches, alphas, intercept, noises)
        errors[:, out] = y[out] - coefs @ X[out].T - levels[:, None]
    return errors
