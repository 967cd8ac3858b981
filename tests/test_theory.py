"""The formulas against outside values, each other and extended precision."""

from fractions import Fraction

import numpy as np
import pytest
from cases import ISOTROPIC, config, power_law, spiked

from selftrain.generator.spectrum import Eigenspaces, leading_eigenvalues
from selftrain.generator.theory import closed_form, deterministic_equivalent, exact_risk, finite_variance


def test_closed_form_gives_the_published_table():
    risk = closed_form(config(covariance=spiked(5), n=400, T=7)).risk
    assert risk.round(2).tolist() == [1.28, 1.13, 1.29, 1.59, 1.94, 2.31, 2.66, 2.99]


def test_equivalent_agrees_with_an_outside_solver():
    theory = deterministic_equivalent(config(T=0))
    assert (theory.kappa, theory.curves.risk[0]) == pytest.approx((1.009313403, 1.084205449), abs=5e-10)


def test_equivalent_carries_the_variance_into_the_effective_noise():
    theory = deterministic_equivalent(config(covariance=power_law(), signal=[1] * 10, n=500, T=50))
    risk = theory.curves.risk
    assert risk.argmin() == 14
    assert risk[[0, 1, 14, 50]] == pytest.approx([1.321469, 0.900002, 0.158018, 0.432535], abs=5e-7)


@pytest.mark.parametrize("covariance", [ISOTROPIC, spiked(25), spiked(100, 10, 0.5)])
def test_equivalent_tends_to_the_closed_form(covariance):
    run = config(covariance=covariance, signal=[1, -2, 0, 0.5, 0.5], n=10**12, rho=1.5, T=40)
    np.testing.assert_allclose(deterministic_equivalent(run).curves, closed_form(run), rtol=1e-8)


def test_closed_form_survives_where_the_papers_powers_overflow():
    s, t = Fraction(10**12), 200
    bias = closed_form(config(covariance=spiked(1e12), T=t)).bias[t]
    assert bias == pytest.approx(float(s * (1 - (s / (s + 1)) ** (t + 1)) ** 2), rel=1e-12)


@pytest.mark.parametrize("ridge", [0, 1e-30, 1e-3, 1e12])
@pytest.mark.parametrize(
    "fields", [{"covariance": power_law(7)}, {"covariance": spiked(*[1e12] * 100)}, {"p": 102}]
)
def test_kappa_solves_its_equation_in_exact_arithmetic(fields, ridge):
    run = config(ridge=ridge, **fields)
    values = [Fraction(value) for value in leading_eigenvalues(run.covariance, run.p)]
    kappa = Eigenspaces.of(run).kappa(run.n, ridge)
    below, above = (
        Fraction(ridge) / k + sum(value / (value + k) for value in values) / run.n
        for k in (Fraction(kappa * (1 - 1e-11)), Fraction(kappa * (1 + 1e-11)))
    )
    assert below > 1 > above


@pytest.mark.parametrize("rho", [0.4, 3])
def test_exact_risk_tends_to_the_equivalent(rho):
    run = config(covariance=ISOTROPIC, n=10**6, rho=rho, n_fresh=700_000, pseudo_label_sigma=0.3)
    np.testing.assert_allclose(exact_risk(run), deterministic_equivalent(run).curves.risk, rtol=2e-5)


def test_each_theory_declines_what_it_does_not_cover():
    for fields in (
        {"ridge": 1},
        {"rho": 0.5},
        {"n_fresh": 50},
        {"covariance": power_law()},
        {"design": "reused"},
    ):
        assert closed_form(config(**fields)) is None
    assert deterministic_equivalent(config(design="reused", ridge=1)) is None
    assert exact_risk(config()) is None


def test_variance_is_infinite_from_the_first_noisy_round_near_the_threshold():
    assert finite_variance(config(p=104)).all()
    assert not finite_variance(config(p=103)).any()
    assert finite_variance(config(n_fresh=197, pseudo_label_sigma=1)).tolist() == [True, False, False, False]
