"""Self-training as a user would write it, for the scorers' tests."""

import numpy as np


def fit(X, y):
    """The minimum-norm fit to fewer rows than columns."""
    return X.T @ np.linalg.solve(X @ X.T, y)


def plain(X, y, unlabeled):
    models = [fit(X, y)]
    for batch in unlabeled:
        models.append(fit(batch, batch @ models[-1]))
    return models
