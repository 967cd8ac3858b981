"""Verdicts follow the data, and are withheld when the runs cannot give one."""

from types import SimpleNamespace

import numpy as np
import pytest
from cases import config, spiked, tables_of
from selftrain.experiments.kit.measures import agreement, is_u_shaped

from selftrain.experiments import sections
from selftrain.tables.view import view

U_SHAPE, BEST = "With a strong spike", "At s = 25"


def u_shape_runs(rhos=(1.5, 2, 2.5), **fields):
    settings = {"n": 500, "T": 12, "trials": 2000, "experiment": "u_shape"} | fields
    return view(tables_of({f"rho{rho}": config(rho=rho, **settings) for rho in rhos}))


def verdict(runs, start):
    claims = [claim for section in sections(runs) for claim in section.claims()]
    return next((claim["verdict"] for claim in claims if claim["name"].startswith(start)), None)


def test_a_verdict_follows_the_tables():
    runs = u_shape_runs()
    assert verdict(runs, U_SHAPE) == verdict(runs, BEST) == "reproduced"
    runs[0].t_star_true = 0
    assert verdict(runs, U_SHAPE) == verdict(runs, BEST) == "partly"
    runs[1].t_star_true = runs[2].t_star_true = 0
    assert verdict(runs, U_SHAPE) == verdict(runs, BEST) == "not reproduced"


def test_a_claim_is_left_out_when_the_runs_cannot_test_it():
    assert verdict(u_shape_runs(rhos=[2]), BEST) is None
    assert verdict(u_shape_runs(T=1), U_SHAPE) is None
    assert verdict(u_shape_runs(covariance=spiked(1.5), sigma=0), U_SHAPE) is None


@pytest.mark.parametrize(
    ("gap", "se", "expected"),
    [(0.02, 0.001, "reproduced"), (0.02, 0.1, "not tested"), (0.2, 0.001, "not reproduced")],
)
def test_noise_never_counts_as_agreement(gap, se, expected):
    assert agreement(np.full(5, gap), np.full(5, se), trials=100, margin=0.1).verdict == expected


@pytest.mark.parametrize(("dip", "among", "expected"), [(3, 1, False), (4, 1, True), (4, 100, False)])
def test_a_dip_that_chance_would_give_in_some_round_is_no_u(dip, among, expected):
    risk, se = np.ones(101), np.zeros(101)
    risk[0], risk[50], se[50] = 2, 1 - dip * 1e-3, 1e-3
    curve = SimpleNamespace(sim_risk=risk, sim_se=se)
    assert is_u_shaped(SimpleNamespace(curve=curve, t_star_true=50, T=100, trials=10_000), among) == expected


def test_runs_that_no_experiment_shows_get_a_section_of_their_own():
    runs = {"typo": config(experiment="ushape"), "unfit": config(experiment="u_shape", ridge=1)}
    ((name, _, shown),) = sections(view(tables_of(runs)))
    assert (name, [run.run_id for run in shown]) == ("other_runs", ["typo", "unfit"])
