"""When to stop self-training on real data: even against odd digits, from 50 noisy labels.

The images are Alpaydin and Kaynak's handwritten digits (UCI), as scikit-learn ships them.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits

import selftrain

N, P, ROUNDS, NOISE, SPLITS = 50, 150, 28, 1.0, 200
rng = np.random.default_rng(0)
images, digits = load_digits(return_X_y=True)
features = np.maximum((images - images.mean(axis=0)) @ rng.standard_normal((64, P)), 0) / 500
truth = np.where(digits % 2, 1.0, -1.0)

held_out, igcv, chosen = [], [], []
for _ in range(SPLITS):
    labelled, *batches, test = np.split(rng.permutation(len(truth)), N * np.arange(1, ROUNDS + 2))
    noisy = truth[labelled] + NOISE * rng.standard_normal(N)
    fit = selftrain.self_train(features[labelled], noisy, (features[rows] for rows in batches))
    held_out.append(np.mean((fit.coefs @ features[test].T - truth[test]) ** 2, axis=1))
    igcv.append(fit.igcv - NOISE**2)
    chosen.append(held_out[-1][fit.best_t])

# The theory needs Σ and β. Both come from all rows with clean labels, so unlike iGCV it is an oracle.
eigenvalues, basis = np.linalg.eigh(features.T @ features / len(truth))
beta, (squares,), *_ = np.linalg.lstsq(features, truth)
misfit = squares / (len(truth) - P)  # what no linear model explains acts as more label noise
model = {"covariance": {"kind": "spectrum", "eigenvalues": eigenvalues}, "signal": beta @ basis}
sizes = {"n": N, "p": P, "T": ROUNDS, "sigma": np.sqrt(NOISE**2 + misfit)}
prediction = selftrain.predict_risk(model | sizes)
theory = prediction.theory_R + misfit

plt.figure(figsize=(7, 3.6), layout="constrained")
for name, curves, shift, style in (("held-out error", held_out, 0, "o"), ("iGCV − σ²", igcv, 0.12, "s")):
    mean, error = np.mean(curves, axis=0), 1.96 * np.std(curves, axis=0, ddof=1) / np.sqrt(SPLITS)
    plt.errorbar(prediction.t + shift, mean, error, fmt=style, markersize=4, label=name)
    print(f"{name}: {mean[0]:.3f} at round 0, least at round {mean.argmin()}: {mean.min():.3f}")
print(f"theory: {theory[0]:.3f} at round 0, least at round {theory.argmin()}: {theory.min():.3f}")
print(f"held-out error when each split stops where its own iGCV says: {np.mean(chosen):.3f}")
plt.plot(prediction.t, theory, color="black", linewidth=1, label="theory from the estimated spectrum")
plt.gca().set(xlabel="round t", ylabel="mean squared error on clean labels")
plt.legend(frameon=False)
plt.savefig("digits.png", dpi=130)
