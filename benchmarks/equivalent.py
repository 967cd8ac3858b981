"""How far the theories of filtering and rescaling are from the simulated mean risk, in random settings.

The command line may give the number of settings, and then a seed.
"""

import sys
from itertools import islice

import numpy as np

import selftrain
from selftrain.generator import theory

ROUNDS, TRIALS = 150, 1000
NEAR = 0.1  # of the mean risk: a value this near to it would have been worth giving
STANDARD_ERRORS = 4  # that the simulation may be off by


def random_fields(rng, is_filtered):
    def between(low, high):
        return float(np.exp(rng.uniform(np.log(low), np.log(high))))

    n = round(between(30, 400))
    fields = {"covariance": {"kind": "spiked", "spikes": [between(1.5, 1000)]}, "signal": [1], "n": n}
    fields |= {"rho": 1 + between(0.05, 6), "sigma": between(0.03, 3)}
    fields |= {"T": ROUNDS, "trials": TRIALS, "seed": int(rng.integers(2**53))}
    if is_filtered:
        fields["keep_share"] = between(0.02, 0.9)
    else:
        fields |= {"rescale": True, "momentum": rng.choice([0, rng.uniform(0, 0.95)])}
    if rng.random() < 0.15:
        fields["ridge"] = between(0.01, 3)
    if rng.random() < 0.15:
        fields["n_fresh"] = round(n * between(0.5, 1))
    return fields


def settings(seed, is_filtered):
    """Runs that the theory covers, whether or not it then gives their rounds."""
    rng = np.random.default_rng([seed, is_filtered])
    while True:
        try:
            run = selftrain.Config(**random_fields(rng, is_filtered))
        except ValueError:
            continue
        if run.engine == "bidiagonal" and theory.of(run).equivalent:
            yield run


def row(name, runs):
    gaps, given, understated = [], [], 0
    for run in runs:
        result, estimate = selftrain.simulate(run, jobs=1), theory.of(run).equivalent.error
        apart = np.abs(result.equivalent_R - result.sim_risk)
        gaps.append(apart / result.sim_risk)
        given.append(~np.isnan(result.theory_R))
        noise = STANDARD_ERRORS * result.sim_std / TRIALS**0.5
        understated += (apart - noise > estimate * result.equivalent_R).any()
    gaps, given = np.array(gaps), np.array(given)
    worst = np.where(given, gaps, 0).max(axis=1)[given.any(axis=1)]
    wasted = (gaps[~given] < NEAR).sum() / gaps.size
    cells = len(gaps), f"{given.mean():.0%}", f"{np.median(worst):.1%}", f"{worst.max():.0%}", understated
    return f"| {name} | {' | '.join(map(str, cells))} | {wasted:.0%} |"


if __name__ == "__main__":
    count, seed = [*map(int, sys.argv[1:]), *(500, 0)[len(sys.argv) - 1 :]]
    print(
        "| runs | settings | rounds given | median gap | largest gap | past the estimate | withheld, near |"
    )
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name, is_filtered in {"filtered": True, "rescaled": False}.items():
        print(row(name, islice(settings(seed, is_filtered), count // 2)), flush=True)
