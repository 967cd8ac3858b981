"""Time per trial-round on one core, through `simulate`, beside NumPy baselines from the same run."""

import sys
import time
from functools import partial

import baselines
import numpy as np
from threadpoolctl import threadpool_limits

import selftrain
from selftrain.runner.environment import environment

SPIKE = {"covariance": {"kind": "spiked", "spikes": [25]}, "signal": [1]}
FIVE = {"covariance": {"kind": "spiked", "spikes": [100, 50, 25, 10, 5]}, "signal": [1] * 5}
POWER = {"covariance": {"kind": "power_law", "alpha": 1}, "signal": [1] * 10}
STEEP = POWER | {"covariance": {"kind": "power_law", "alpha": 3}}

# name: config, and the target as a multiple of baseline A's speed (for iGCV, baseline B's)
CASES = {
    "one spike": (SPIKE | {"T": 30, "trials": 100_000}, 120_000),
    "one spike, n = 10⁶": (SPIKE | {"n": 10**6, "T": 30, "trials": 100_000}, None),
    "power law": (POWER | {"trials": 40}, 12),
    "power law, n = 5,000": (POWER | {"n": 5000, "trials": 8}, 700),
    "iGCV": (SPIKE | {"igcv": True, "T": 20, "trials": 2}, 2),
    "iGCV, power law": (POWER | {"igcv": True, "T": 20, "trials": 2}, 2),
    "iGCV, α = 3": (STEEP | {"igcv": True, "T": 20, "trials": 1}, 2),
    "five spikes": (FIVE | {"trials": 30_000}, None),
    "one spike, T = 500, 100 trials": (SPIKE | {"T": 500, "trials": 100}, None),
    "one spike, ridge": (SPIKE | {"ridge": 0.1, "trials": 40}, None),
    "power law, ridge": (POWER | {"ridge": 0.01, "trials": 20}, None),
    "power law, α = 3": (STEEP | {"trials": 10}, None),
    "power law, ρ = 1.2": (POWER | {"rho": 1.2, "trials": 40}, None),
    "power law, ρ = 8": (POWER | {"rho": 8, "trials": 10}, None),
    "one spike, n = 50": (SPIKE | {"n": 50, "trials": 200_000}, None),
    "power law, n = 50": (POWER | {"n": 50, "trials": 300}, None),
    "Rademacher rows": (SPIKE | {"covariates": "rademacher", "trials": 4}, None),
    "dense engine, forced": (SPIKE | {"engine": "dense", "trials": 4}, None),
}


def seconds(*calls, repeats=5):
    """Each call's least time. They take turns, so that a slow spell of the machine falls on all."""
    times = np.empty((repeats, len(calls)))
    for repeat, i in np.ndindex(times.shape):
        start = time.perf_counter()
        calls[i]()
        times[repeat, i] = time.perf_counter() - start
    return times.min(axis=0)


def shown(time):
    unit, size = next(
        (unit, size) for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6), ("ns", 1e-9)) if time >= size
    )
    return f"{time / size:.3g} {unit}"


def row(name, fields, target):
    config = selftrain.Config(**{"n": 500, "rho": 2, "T": 10, "seed": 0} | fields)
    ours, fits = partial(selftrain.simulate, config, jobs=1), config.trials * (config.T + 1)
    if config.n > 5000:
        return [name, config.engine, shown(seconds(ours)[0] / fits), "", "", "", ""]
    large, eigenvalues = config.n > 1000, 1 / np.arange(1.0, config.p + 1)
    count = 1 if large else config.T + 1 if config.igcv else 10_000 // config.n
    baseline = baselines.cholesky_with_trace if config.igcv else baselines.cholesky
    mine, theirs = seconds(
        ours, partial(baseline, config.n, eigenvalues, count), repeats=2 if large else 5
    ) / [fits, count]
    pinv = (
        ""
        if large
        else shown(seconds(partial(baselines.pseudo_inverse, config.n, eigenvalues, 1), repeats=2)[0])
    )
    ratio = f"{theirs / mine:,.{0 if theirs > 10 * mine else 2}f}x"
    return [
        name,
        config.engine,
        shown(mine),
        f"{'B' if config.igcv else 'A'} {shown(theirs)}",
        pinv,
        ratio,
        f"{target:,}x" if target else "",
    ]


if __name__ == "__main__":
    print(environment()["blas"])
    print("| work | engine | ours | baseline | pinv | speed-up | target |\n|---|---|--:|--:|--:|--:|--:|")
    with threadpool_limits(1):
        for name, case in CASES.items():
            if all(word in name for word in sys.argv[1:]):
                print(f"| {' | '.join(row(name, *case))} |", flush=True)
