"""The Gaussian theory on real rows, where it is far too hopeful because their lengths differ.

The rows are the Wisconsin breast cancer measurements of Wolberg, Mangasarian and Street (UCI), as
scikit-learn ships them. The labels are made up: the leading principal component, plus noise.
"""

import numpy as np
from scipy.optimize import brentq
from sklearn.datasets import load_breast_cancer

import selftrain

N, ROUNDS = 15, 3


def spectrum(rows):
    values, basis = np.linalg.eigh(rows.T @ rows / len(rows))
    return values[::-1], basis[:, ::-1]


def gaussian_theory(rows, trials):
    """The deterministic equivalent for this spectrum, and the simulated risk of Gaussian rows with it."""
    values, _ = spectrum(rows)
    config = {
        "covariance": {"kind": "spectrum", "eigenvalues": values},
        "signal": [values[0] ** -0.5],
        "n": N,
    }
    result = selftrain.simulate(config | {"T": ROUNDS, "trials": trials, "seed": 0})
    return result.equivalent_R, result.sim_risk


def real_risk(rows, trials):
    """The mean risk by round, with every batch drawn from the rows themselves, and its standard error."""
    rng, (values, basis) = np.random.default_rng(0), spectrum(rows)
    beta, risks = basis[:, 0] / values[0] ** 0.5, []
    for _ in range(trials):
        X, *batches = rng.choice(rows, (ROUNDS + 1, N), replace=False)
        coefs = selftrain.self_train(X, X @ beta + rng.standard_normal(N), batches).coefs
        risks.append((((coefs - beta) @ rows.T) ** 2).mean(axis=1))
    return np.mean(risks, axis=0), np.std(risks, axis=0) / trials**0.5


def of_equal_length(rows):
    """Divide each row by its length as a fit to N rows sees it, until that changes nothing."""
    for _ in range(50):
        values, basis = spectrum(rows)
        kappa = brentq(lambda kappa, values=values: (values / (values + kappa)).sum() - N, 0, values[0])
        lengths = np.sqrt(((rows @ basis) ** 2 / (values + kappa)).sum(axis=1) / N)
        rows = rows / lengths[:, None]
    return rows


def main(trials=5000):
    """Prints both risks by round, and returns the theory's share of the real one at round 0."""
    rows, _ = load_breast_cancer(return_X_y=True)
    rows = (rows - rows.mean(axis=0)) / rows.std(axis=0)
    shares = []
    for name, these in (("real rows", rows), ("the same, made equal in length", of_equal_length(rows))):
        predicted, gaussian = gaussian_theory(these, trials)
        risk, error = real_risk(these, trials)
        print(f"{name}\n  theory:        {predicted.round(2)}\n  Gaussian rows: {gaussian.round(2)}")
        print(f"  these rows:    {risk.round(2)} ± {error.round(2)}")
        shares.append(predicted[0] / risk[0])
    return shares


if __name__ == "__main__":
    main()
