"""CPU time per trial-round on one core, through `simulate`, beside NumPy baselines from the same run.

Words on the command line pick the rows whose names hold them all.
"""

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
EXPECTED = {"igcv": True, "leverage": "expected"}

# name: config, and the target as a multiple of baseline A's speed (for iGCV, baseline B's)
CASES = {
    "one spike": (SPIKE | {"T": 30, "trials": 100_000}, 120_000),
    "one spike, n = 10⁶": (SPIKE | {"n": 10**6, "T": 30, "trials": 100_000}, None),
    "one spike, ridge": (SPIKE | {"ridge": 0.1, "trials": 500}, 200),
    "one spike, rescaled": (SPIKE | {"rescale": True, "momentum": 0.8, "T": 40, "trials": 1000}, 500),
    "one spike, filtered": (SPIKE | {"keep_share": 0.25, "trials": 2000}, 300),
    "filtered, signal off the spike": (SPIKE | {"signal": [0, 1], "keep_share": 0.1, "trials": 2000}, 300),
    "one spike, rescaled, ridge": (SPIKE | {"rescale": True, "ridge": 0.1, "trials": 500}, None),
    "one spike, filtered, ridge": (SPIKE | {"keep_share": 0.25, "ridge": 0.1, "trials": 500}, None),
    "power law, rescaled": (POWER | {"rescale": True, "momentum": 0.8, "trials": 42}, None),
    "power law": (POWER | {"trials": 72}, 30),
    "power law, n = 5,000": (POWER | {"n": 5000, "trials": 6}, 700),
    "expected iGCV": (SPIKE | EXPECTED | {"trials": 2000}, 2000),
    "expected iGCV, n = 10⁴": (SPIKE | EXPECTED | {"n": 10**4, "trials": 100}, None),
    "expected iGCV, n = 10⁶": (SPIKE | EXPECTED | {"n": 10**6, "trials": 1}, None),
    "expected iGCV, power law": (POWER | EXPECTED | {"trials": 42}, 25),
    "expected iGCV, power law, n = 5,000": (POWER | EXPECTED | {"n": 5000, "trials": 4}, 1000),
    "exact iGCV": (SPIKE | {"igcv": True, "T": 20, "trials": 1}, 2),
    "exact iGCV, power law": (POWER | {"igcv": True, "T": 20, "trials": 1}, 2),
    "exact iGCV, α = 3": (STEEP | {"igcv": True, "T": 20, "trials": 1}, 2),
    "expected iGCV, ridge": (SPIKE | EXPECTED | {"ridge": 0.1, "trials": 500}, None),
    "expected iGCV, five spikes": (FIVE | EXPECTED | {"trials": 1000}, None),
    "expected iGCV, n = 50": (SPIKE | EXPECTED | {"n": 50, "trials": 10_000}, None),
    "five spikes": (FIVE | {"trials": 30_000}, None),
    "one spike, T = 500, 100 trials": (SPIKE | {"T": 500, "trials": 100}, None),
    "one spike, n = 50": (SPIKE | {"n": 50, "trials": 200_000}, None),
    "power law, ridge": (POWER | {"ridge": 0.01, "trials": 50}, None),
    "power law, α = 3": (STEEP | {"trials": 16}, None),
    "power law, ρ = 1.2": (POWER | {"rho": 1.2, "trials": 60}, None),
    "power law, ρ = 8": (POWER | {"rho": 8, "trials": 10}, None),
    "power law, one trial": (POWER | {"T": 100, "trials": 1}, None),
    "power law, n = 100": (POWER | {"n": 100, "trials": 192}, None),
    "power law, n = 50": (POWER | {"n": 50, "trials": 300}, None),
    "Rademacher rows": (SPIKE | {"covariates": "rademacher", "trials": 4}, None),
    "dense engine, forced": (SPIKE | {"engine": "dense", "trials": 4}, None),
}
REPEATS = 4
# Above the first n a baseline runs round 0 alone, and once. That is B's cheapest round, so the speed-up is
# understated. Above the second it is not run.
SLOW_BASELINE, NO_BASELINE = 1000, 5000
BASELINE_ROWS = 10_000  # over all of a baseline's rounds


def seconds(*calls, repeats=REPEATS, clock=time.process_time):
    """Each call's least time. They take turns, so that a slow spell of the machine falls on all."""
    times = np.empty((repeats, len(calls)))
    for repeat, i in np.ndindex(times.shape):
        start = clock()
        calls[i]()
        times[repeat, i] = clock() - start
    return times.min(axis=0)


def shown(duration):
    units = {"s": 1, "ms": 1e-3, "µs": 1e-6, "ns": 1e-9}
    unit = next(unit for unit, size in units.items() if duration >= size)
    return f"{duration / units[unit]:.3g} {unit}"


def row(name, fields, target):
    config = selftrain.Config(**{"n": 500, "rho": 2, "T": 10, "seed": 0} | fields)
    ours, fits = partial(selftrain.simulate, config, jobs=1), config.trials * (config.T + 1)
    if config.n > NO_BASELINE:
        return [name, config.engine, shown(seconds(ours)[0] / fits), "", "", "", ""]

    letter, loop = ("B", baselines.cholesky_with_trace) if config.igcv else ("A", baselines.cholesky)
    shape = (config.n, 1 / np.arange(1.0, config.p + 1))
    if config.n > SLOW_BASELINE:
        mine, theirs, pinv = seconds(ours)[0] / fits, seconds(partial(loop, *shape, 1), repeats=1)[0], ""
    else:
        rounds = BASELINE_ROWS // config.n
        mine, theirs = seconds(ours, partial(loop, *shape, rounds)) / [fits, rounds]
        pinv = shown(seconds(partial(baselines.pseudo_inverse, *shape, 1), repeats=2)[0])
    ratio = theirs / mine
    speed_up = f"{ratio:,.0f}x" if ratio > 100 else f"{ratio:.3g}x"
    aim = f"{target:,}x" if target else ""
    return [name, config.engine, shown(mine), f"{letter} {shown(theirs)}", pinv, speed_up, aim]


if __name__ == "__main__":
    print(environment()["blas"])
    print("| work | engine | ours | baseline | pinv | speed-up | target |\n|---|---|--:|--:|--:|--:|--:|")
    with threadpool_limits(1):
        for name, case in CASES.items():
            if all(word in name for word in sys.argv[1:]):
                print(f"| {' | '.join(row(name, *case))} |", flush=True)
