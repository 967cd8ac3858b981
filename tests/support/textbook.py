"""Self-training and iGCV with expected leverage, from the manual's words, on stacks of explicit matrices."""

import numpy as np
from scipy import optimize

from selftrain.generator.spectrum import leading_eigenvalues, leading_signal


def eigenvalues(run, t):
    return leading_eigenvalues(run.phase(t).covariance, run.p)


def fit(X, y, ridge):
    """One design's coefficients, by least squares on the rows and the penalty's."""
    if ridge:
        X = np.vstack([X, np.sqrt(len(X) * ridge) * np.eye(X.shape[1])])
        y = np.append(y, np.zeros(X.shape[1]))
    return np.linalg.lstsq(X, y)[0]


def influence(X, ridge):
    """H, such that the fit to y is Hy."""
    n, seen = X.shape[1], X[0].any(axis=0)
    if n <= seen.sum():
        return np.linalg.solve(X @ X.mT + n * ridge * np.eye(n), X).mT
    return np.linalg.solve(X.mT @ X + np.diag(np.where(seen, n * ridge, 1)), X.mT)


def equivalent(run, t):
    """κ and q."""
    s, rows, ridge = eigenvalues(run, t), run.phase(t).rows, run.phase(t).ridge
    if not ridge and np.count_nonzero(s) < rows:
        return 0, np.sign(s)
    kappa = optimize.brentq(lambda k: ridge / k + (s / (s + k)).sum() / rows - 1, 1e-30, 1e15, xtol=1e-40)
    return kappa, s / (s + kappa)


def expected_igcv(run, X, y, coefs):
    """X is (trials, n, p), y is (trials, n) and coefs is (rounds, trials, p)."""
    n, (kappa, diagonal) = run.n, equivalent(run, 0)
    residuals = y - np.einsum("bnp,tbp->tbn", X, coefs)
    if run.spikes is not None:
        diagonal = np.einsum("bpn,bnp->bp", influence(X, run.ridge), X)
    if n > np.count_nonzero(eigenvalues(run, 0)):
        g = residuals[0] / (1 - diagonal.sum(axis=-1, keepdims=True) / n)
    else:
        inverse = np.linalg.inv(X @ X.mT + n * run.ridge * np.eye(n))
        trace = 1 / kappa if run.spikes is None else np.einsum("bii->b", inverse)[:, None]
        g = n * np.einsum("bij,bj->bi", inverse, y) / trace
    q = equivalent(run, 1)[1]
    leverages = [(q**t * diagonal).sum(axis=-1, keepdims=True) / n for t in range(len(coefs))]
    return np.array([np.mean((r + h * g) ** 2, axis=1) for r, h in zip(residuals, leverages, strict=True)])


def measures(run, designs, noises):
    """As an engine gives them, from each round's stacked designs and label noise."""
    beta, coefs = leading_signal(run, run.p), []
    for t, (X, noise) in enumerate(zip(designs, noises, strict=True)):
        teacher = (coefs[-1] if t else beta)[..., None]
        if X.shape[1] > noise.shape[1]:
            most_confident = np.argsort(-np.abs(X @ teacher), axis=1, kind="stable")[:, : noise.shape[1]]
            X = np.take_along_axis(X, np.sort(most_confident, axis=1), axis=1)
        labels = X @ teacher + noise[..., None]
        fitted = (influence(X, run.phase(t).ridge) @ labels)[..., 0]
        coefs.append(run.momentum * coefs[-1] + (1 - run.momentum) * fitted if t else fitted)
        if t and run.rescale:
            y = designs[0] @ beta + noises[0]
            coefs[-1] *= (np.linalg.pinv(designs[0] @ coefs[-1][..., None]) @ y[..., None])[..., 0]
    errors = np.sqrt(eigenvalues(run, 0)) * (np.array(coefs) - beta)
    block = {"risk": (errors**2).sum(axis=2), "error": errors[..., beta != 0].swapaxes(1, 2)}
    if run.igcv:
        block["igcv"] = expected_igcv(run, designs[0], designs[0] @ beta + noises[0], np.array(coefs))
    return block


def sample(run, trials):
    rng, phases = np.random.default_rng(0), list(map(run.phase, range(run.T + 1)))
    designs = [
        rng.normal(size=(trials, phase.drawn, run.p)) * eigenvalues(run, t) ** 0.5
        for t, phase in enumerate(phases)
    ]
    return measures(run, designs, [rng.normal(0, phase.noise, (trials, phase.rows)) for phase in phases])
