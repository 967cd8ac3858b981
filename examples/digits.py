"""Self-training on real data, beside tuned ridge: even against odd digits, from 50 noisy labels.

The images are Alpaydin and Kaynak's handwritten digits (UCI), as scikit-learn ships them.
"""

from collections import defaultdict

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits
from sklearn.linear_model import RidgeCV

import selftrain

N, P, ROUNDS, NOISE = 50, 150, 28, 1.0
OURS, RIVAL = "SelfTrainingRegressor", "RidgeCV"


def one_split(features, truth, rng):
    """Each method's squared error on the clean labels of held-out rows."""
    labelled, *batches, test = np.split(rng.permutation(len(truth)), N * np.arange(1, ROUNDS + 2))
    noisy = truth[labelled] + NOISE * rng.standard_normal(N)

    def error(predictions):
        return np.mean((predictions - truth[test]) ** 2, axis=-1)

    # The estimator takes all the rows at once, with NaN for each missing label.
    X = features[np.concatenate([labelled, *batches])]
    y = np.append(noisy, np.full(N * ROUNDS, np.nan))
    model = selftrain.SelfTrainingRegressor().fit(X, y)
    ridge = RidgeCV(np.logspace(-3, 5, 33)).fit(features[labelled], noisy)
    # The paper's procedure has no ridge and no intercept.
    fit = selftrain.self_train(features[labelled], noisy, (features[rows] for rows in batches))
    by_round = error(fit.coefs @ features[test].T)
    return {
        OURS: error(model.predict(features[test])),
        RIVAL: error(ridge.predict(features[test])),
        "ridgeless": by_round[0],
        "ridgeless, stopped by leave-one-out": by_round[fit.best_t],
        "ridgeless, stopped by iGCV": by_round[fit.best_t_igcv],
        "by round": by_round,
        "loo": fit.loo - NOISE**2,
    }


def theory(features, truth):
    """The ridgeless error by round. It takes Σ and β from all rows with clean labels, so it is an oracle."""
    eigenvalues, basis = np.linalg.eigh(features.T @ features / len(truth))
    beta, (squares,), *_ = np.linalg.lstsq(features, truth)
    misfit = squares / (len(truth) - P)  # what no linear model explains acts as more label noise
    model = {"covariance": {"kind": "spectrum", "eigenvalues": eigenvalues}, "signal": beta @ basis}
    sizes = {"n": N, "T": ROUNDS, "sigma": np.sqrt(NOISE**2 + misfit)}
    return selftrain.predict_risk(model | sizes).theory_R + misfit


def standard_error(values):
    return np.std(values, axis=0, ddof=1) / np.sqrt(len(values))


def draw(errors, predicted):
    _, (left, right) = plt.subplots(1, 2, figsize=(9.5, 3.9), width_ratios=(3, 2), layout="constrained")
    rounds = np.arange(ROUNDS + 1)
    left.plot(rounds, predicted, color="black", linewidth=1, label="ridgeless: theory")
    for name, label, shift in (("by round", "held out", 0), ("loo", "leave-one-out − σ²", 0.2)):
        mean, bar = np.mean(errors[name], axis=0), 1.96 * standard_error(errors[name])
        left.errorbar(rounds + shift, mean, bar, fmt="o", markersize=3, label=f"ridgeless: {label}")
    for name, style in ((RIVAL, "C3--"), (OURS, "C2-")):
        left.plot([0, ROUNDS], [np.mean(errors[name])] * 2, style, label=name)
    left.set(xlabel="round t", ylabel="squared error on clean labels", title="Means, with 95% intervals")
    left.legend(frameon=False)
    right.plot(errors[RIVAL], errors[OURS], "C2.", markersize=4)
    ends = np.min([errors[RIVAL], errors[OURS]]), np.max([errors[RIVAL], errors[OURS]])
    right.plot(ends, ends, color="black", linewidth=1)
    right.set(xlabel=RIVAL, ylabel=OURS, title="Split by split", aspect="equal")
    plt.savefig("digits.png", dpi=130)


def main(splits=200):
    rng = np.random.default_rng(0)
    images, digits = load_digits(return_X_y=True)
    features = np.maximum((images - images.mean(axis=0)) @ rng.standard_normal((64, P)), 0) / 500
    truth = np.where(digits % 2, 1.0, -1.0)
    errors = defaultdict(list)
    for _ in range(splits):
        for name, value in one_split(features, truth, rng).items():
            errors[name].append(value)
    errors[f"{RIVAL} − {OURS}"] = np.subtract(errors[RIVAL], errors[OURS])
    for name, values in errors.items():
        if np.ndim(values) == 1:
            print(f"{name}: {np.mean(values):.3f} ± {standard_error(values):.3f}")
    predicted = theory(features, truth)
    curves = {
        "held out": np.mean(errors["by round"], axis=0),
        "leave-one-out": np.mean(errors["loo"], axis=0),
    }
    for name, curve in (curves | {"theory": predicted}).items():
        print(f"ridgeless, {name}: {curve[0]:.2f} at round 0, least at {curve.argmin()}: {curve.min():.2f}")
    draw(errors, predicted)
    return errors


if __name__ == "__main__":
    main()
