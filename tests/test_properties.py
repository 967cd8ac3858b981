"""Any valid config builds, with finite numbers, and passes its checks. SELFTRAIN_CASES widens the search."""

import os
from contextlib import suppress

import numpy as np
import pyarrow.parquet as pq
import pytest

from selftrain import InputError, project
from selftrain.build import judged
from selftrain.configs import expanded, parse_config, read_runs
from selftrain.configs.engine_specs import ENGINES, cost
from tests.support.cases import ISOTROPIC, affordable, power_law, spiked, tables_of

CASES = int(os.environ.get("SELFTRAIN_CASES", "4"))
EXPERIMENTS = [None, "mine", *sorted({run.experiment for run in read_runs(project.CONFIGS).values()})]


def random_run(rng, seconds, **fixed):
    def pick(*options):
        return options[rng.integers(len(options))]

    def covariance(p):
        eigenvalues = 10 ** (pick(0.1, 1, 4) * rng.uniform(-1, 1, p)) * (rng.random(p) < pick(1, 1, 0.7))
        eigenvalues = pick(np.sort(eigenvalues)[::-1], eigenvalues)
        spikes = spiked(*(pick(1e-3, 0.5, 1, 5, 25, 1e4, 1e12) for _ in range(pick(1, 1, 1, 2, 6))))
        spectrum = {"kind": "spectrum", "eigenvalues": eigenvalues}
        return pick(ISOTROPIC, spikes, spikes, power_law(pick(0, 1, 3, 6)), spectrum)

    while True:
        n = pick(1, 2, 5, 12, 40, 60, 100, 400)
        p = max(1, pick(n // 3, n - 2, n, n + 1, n + 3, n + n // 4, 2 * n, 2 * n, 2 * n, 3 * n, 50 * n))
        listed = [pick(0, 1, 1, 1, -3, 1e-4, 1e4) for _ in range(pick(0, 1, 1, 1, 3))]
        watched = pick({}, {"leverage": "expected"}, {"rules": pick(["loo"], ["holdout", "pooled"])})
        fields = {
            "covariance": covariance(p),
            "signal": pick(*[listed] * 6, power_law(pick(0, 0.5, 2))),
            "n": n,
            "p": p,
            "T": pick(0, 1, 3, 8, 40),
            "trials": pick(1, 2, 30, 10**6, 10**6),
            "seed": rng.integers(2**53),
            "sigma": pick(0, 0.1, 1, 1, 1e3),
            "ridge": pick(0, 0, 0, 0, 1e-12, 0.01, 1, 1e6),
            "n_fresh": pick(n, n, n, n, 2 * n, n // 2),
            "pseudo_label_sigma": pick(0, 0, 0, 0, 0.5),
            "ridge_fresh": pick(*[None] * 5, 0, 0.1),
            "covariance_fresh": pick(*[None] * 4, covariance(p)),
            "keep_share": pick(*[1] * 9, 0.3),
            "momentum": pick(*[0] * 5, 0.5, 0.99),
            "rescale": pick(*[False] * 8, True),
            "design": pick(*["fresh"] * 9, "reused", "labelled", "accumulate"),
            "covariates": pick(*["gaussian"] * 5, "rademacher", "student_t", "multivariate_t"),
            "engine": pick("auto", "auto", "auto", "auto", *ENGINES),
            "experiment": pick(*EXPERIMENTS),
        } | pick({}, {}, {"igcv": True} | watched)
        with suppress(InputError):
            run = affordable(parse_config(fields | fixed), seconds)
            if cost(run).seconds * (run.T + 1) < seconds:
                return run


@pytest.mark.parametrize("seed", range(CASES))
def test_any_valid_runs_pass_their_checks(seed):
    rng = np.random.default_rng([1, seed])
    runs = {f"run{i}": random_run(rng, seconds=0.03) for i in range(60)}
    tables, report = judged(tables_of(runs), runs)
    assert np.isfinite(tables["trajectories"]["sim_risk"]).all()
    assert (report.sections, sum(map(len, report.others.values()))) == ({}, len(runs))


@pytest.mark.parametrize("seed", range(CASES // 2))
def test_any_valid_file_builds_whatever_its_experiments(build, reduced, seed):
    rng = np.random.default_rng([2, seed])
    runs = {f"run{i}": random_run(rng, seconds=0.004) for i in range(60)}
    ours = {
        name: run
        for name, run in read_runs(reduced / "configs.json").items()
        if run.n <= 500 and rng.random() < 0.02
    }
    status, said = build(expanded(runs | ours if seed % 2 else ours | runs))
    assert status == 0, said
    assert pq.read_table("out/data/runs.parquet").num_rows == len(runs | ours)
