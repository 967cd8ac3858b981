"""One trial of self-training as people write it in NumPy. Each draws a fresh Gaussian matrix a round."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve


def rounds(n, eigenvalues, count):
    rng, scale = np.random.default_rng(0), np.sqrt(eigenvalues)
    for _ in range(count):
        X = rng.standard_normal((n, len(scale)))
        X *= scale
        yield X


def cholesky(n, eigenvalues, count):
    """Baseline A: Gram matrix and Cholesky."""
    coef = np.ones(len(eigenvalues))
    for X in rounds(n, eigenvalues, count):
        coef = X.T @ cho_solve(cho_factor(X @ X.T), X @ coef)


def cholesky_with_trace(n, eigenvalues, count):
    """Baseline B: A, carrying the p × n map through each solve in float64 for iGCV's trace."""
    coef, first, carried = np.ones(len(eigenvalues)), None, None
    for X in rounds(n, eigenvalues, count):
        factor = cho_factor(X @ X.T)
        coef = X.T @ cho_solve(factor, X @ coef)
        if first is None:
            first, carried = X, cho_solve(factor, X).T
        else:
            carried = X.T @ cho_solve(factor, X @ carried)
        np.einsum("ij,ji", first, carried)


def pseudo_inverse(n, eigenvalues, count):
    """What most scripts do."""
    coef = np.ones(len(eigenvalues))
    for X in rounds(n, eigenvalues, count):
        coef = np.linalg.pinv(X) @ (X @ coef)
