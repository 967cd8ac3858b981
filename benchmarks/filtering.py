"""How far the theory of filtering is from the mean risk, as n grows.

The dense engine cannot afford enough trials to show that, so this samples the same law in the plane of the
spike and the teacher's bulk. The first line holds the sampler to the dense engine.
"""

import numpy as np
from scipy import special, stats

import selftrain

SPIKE, ROUNDS, TRIALS, BATCH = 25, 8, 40_000, 2000
BASE = {"covariance": {"kind": "spiked", "spikes": [SPIKE]}, "signal": [1], "rho": 2, "T": ROUNDS}


def risks(n, share, rng):
    """By round and trial. A design is its two columns in that plane, the noise, and a Wishart matrix."""
    scale, model, found = np.sqrt([SPIKE, 1]), np.tile([1.0, 0], (BATCH, 1)), []
    for t in range(ROUNDS + 1):
        noise, columns = float(t == 0), rng.standard_normal((BATCH, n, 3))
        if t:  # along the teacher, the kept rows lie in the two tails beyond the largest that is dropped
            tails = rng.beta(n + 1, round(n / share) - n, (BATCH, 1))
            columns[..., 0] = special.ndtri(rng.random((BATCH, n)) * tails / 2)
            along = model * scale / np.linalg.norm(model * scale, axis=1, keepdims=True)
            columns[..., :2] = columns[..., :2] @ np.stack([along, along[:, ::-1] * [-1, 1]], axis=1)
        columns[..., :2] *= scale
        root = np.linalg.cholesky(columns.mT @ columns)
        gram = root @ np.linalg.solve(stats.wishart(n + 1, np.eye(3)).rvs(BATCH, rng), root.mT)
        lost = np.linalg.solve(np.eye(2) + gram[:, :2, :2], (model - noise * gram[:, :2, 2])[..., None])[
            ..., 0
        ]
        weights = np.column_stack([lost, np.full(BATCH, noise)])
        model = model - lost
        model[:, 1] = np.sqrt(model[:, 1] ** 2 + np.einsum("bi,bij,bj->b", weights, gram, weights))
        found.append(SPIKE * (model[:, 0] - 1) ** 2 + model[:, 1] ** 2)
    return found


def mean_risk(n, share):
    rng = np.random.default_rng(0)
    samples = np.hstack([risks(n, share, rng) for _ in range(TRIALS // BATCH)])
    return samples.mean(axis=1), samples.std(axis=1) / TRIALS**0.5


if __name__ == "__main__":
    dense = selftrain.simulate(BASE | {"n": 20, "keep_share": 0.25, "trials": 10_000, "seed": 1})
    mean, error = mean_risk(20, 0.25)
    apart = np.abs(mean - dense.sim_risk) / np.hypot(error, dense.sim_se)
    print(f"At n = 20 the two samplers are at most {apart.max():.1f} standard errors apart.\n")
    print("| n | keep 62.5% | keep 25% | keep 10% |\n|--:|--:|--:|--:|")
    for n in (50, 100, 400):
        cells = []
        for share in (0.625, 0.25, 0.1):
            mean, error = mean_risk(n, share)
            gaps = np.abs(selftrain.predict_risk(BASE | {"n": n, "keep_share": share}).theory_R / mean - 1)
            cells.append(f"{gaps.max():.1%} ± {(error / mean)[gaps.argmax()]:.1%}")
        print(f"| {n} | {' | '.join(cells)} |", flush=True)
