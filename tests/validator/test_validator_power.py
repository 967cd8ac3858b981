"""The Monte Carlo checks catch small errors, and pass clean builds."""

from dataclasses import replace

import pytest

from selftrain import CheckError
from selftrain.generator.stopping.igcv import IteratedGCV
from selftrain.runner import compute
from selftrain.runner.workers import Workers
from selftrain.tables.assembly import assemble
from selftrain.validator import tolerances, validate
from tests.support.cases import ISOTROPIC, config, power_law, spiked, tables_of

RHOS = (1.1, 2, 8)


@pytest.mark.parametrize("rho", RHOS)
def test_half_a_percent_in_the_risk_is_caught(rho, monkeypatch):
    monkeypatch.setattr(tolerances, "comparisons", lambda runs: 10**6)  # more than the default build has
    runs = {"u": config(n=500, rho=rho, T=8, trials=100_000)}
    (summary,) = compute(runs, Workers(1)).values()
    validate(assemble(runs, {"u": summary}), runs)
    for factor in (0.995, 1.005):
        wrong = replace(summary, means=summary.means | {"risk": factor * summary.means["risk"]})
        with pytest.raises(CheckError, match='risk against exact mean: run "u"'):
            validate(assemble(runs, {"u": wrong}), runs)


@pytest.mark.parametrize("seed", range(20))
def test_a_reseeded_clean_build_passes(seed):
    cases = [
        *({"n": 500, "rho": rho, "T": 8, "trials": 100_000} for rho in RHOS),
        {"covariance": spiked(1e4), "sigma": 0, "rho": 50, "trials": 10_000},
        {"covariance": spiked(100, 5), "signal": [1, 1], "T": 30, "trials": 100},
        {"covariance": ISOTROPIC, "signal": [], "T": 60, "trials": 1000},
        {"covariance": power_law(), "signal": [1] * 10, "trials": 40},
        {"ridge": 0.5, "n": 40, "covariates": "student_t"},
        {"rho": 0.5, "trials": 100},
        {"n": 10, "p": 30, "trials": 5000},
    ]
    runs = {str(i): config(seed=100 * seed + i, **fields) for i, fields in enumerate(cases)}
    rows = validate(tables_of(runs), runs)
    assert [row.verdict for row in rows if row.name.startswith("risk against")] == ["passed"] * len(cases)


EXPECTED = {"leverage": "expected", "trials": 2000}
IGCV = [
    {"n": 30, "trials": 200, "sigma": 3},
    {"n": 30, "trials": 200, "covariance": power_law(3), "sigma": 0.1, "ridge": 1e-4},
    {"n": 30, "covariance": spiked(1e4), "sigma": 0.1} | EXPECTED,
    {"n": 200, "rho": 1.1, "T": 20} | EXPECTED,
    {"n": 300, "ridge": 0.3} | EXPECTED,
]


@pytest.mark.parametrize("fields", IGCV)
def test_igcv_is_within_its_finite_size_term(fields):
    runs = {"a": config(igcv=True, **fields)}
    rows = validate(tables_of(runs), runs)
    assert [row.verdict for row in rows if row.name == "iGCV against risk"] == ["passed"]


def test_igcv_whose_leverage_stays_at_round_0_is_caught(monkeypatch):
    monkeypatch.setattr(IteratedGCV, "_trace", lambda self: 1.0)
    runs = {"a": config(igcv=True, T=2, trials=100)}
    with pytest.raises(
        CheckError, match=r'their checks:\n  iGCV against risk: run "a", round [12], igcv: .*$'
    ):
        validate(tables_of(runs), runs)
