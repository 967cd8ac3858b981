"""The theories against outside values, explicit matrices, extended precision and each other."""

from fractions import Fraction

import mpmath
import numpy as np
import pytest

from selftrain.configs import parse_config
from selftrain.generator.spectrum import Eigenspaces, leading_eigenvalues, leading_signal
from selftrain.generator.theory import of, solve, why_no_theory
from selftrain.generator.theory.exact import spike_entry
from selftrain.tables.predicted import predict
from tests.support.cases import ISOTROPIC, power_law, raw, spiked

UNEQUAL = {"covariates": "multivariate_t"}


def config(**fields):
    return parse_config(raw(**fields), "theory")


def alone(name):
    return lambda run: getattr(solve([run], [name])[0], name)


closed_form, exact_mean, deterministic_equivalent, tuned_ridge = map(
    alone, ("closed_form", "exact", "equivalent", "tuned_ridge")
)


def spectrum(*eigenvalues):
    return {"kind": "spectrum", "eigenvalues": list(eigenvalues)}


def brute_force(run, trials):
    """Risk and bias by round, each with its standard error, from the normal equations on explicit rows."""
    rng, beta = np.random.default_rng(0), leading_signal(run, run.p)
    weights = leading_eigenvalues(run.covariance, run.p)
    coef, rounds = np.tile(beta[:, None], (trials, 1, 1)), []
    for t in range(run.T + 1):
        phase = run.phase(t)
        scale = np.sqrt(leading_eigenvalues(phase.covariance, run.p))
        if t == 0 or run.design == "fresh" or (run.design == "reused" and t == 1):
            X = rng.standard_normal((trials, phase.drawn, run.p)) * scale
            if run.covariates == "multivariate_t":
                X *= np.sqrt(3 / rng.chisquare(5, (trials, phase.drawn, 1)))
            if phase.keep_share < 1:
                X = np.take_along_axis(X, np.argsort(-np.abs(X @ coef), axis=1)[:, : phase.rows], axis=1)
        y = X @ coef + phase.noise * rng.standard_normal((trials, phase.rows, 1))
        penalty = phase.rows * phase.ridge
        teacher = coef
        if phase.rows < np.count_nonzero(scale):
            coef = X.mT @ np.linalg.solve(X @ X.mT + penalty * np.eye(phase.rows), y)
        else:
            coef = np.linalg.solve(X.mT @ X + np.diag(penalty + (scale == 0)), X.mT @ y)
        if t:
            coef = run.momentum * teacher + (1 - run.momentum) * coef
        error = (coef[..., 0] - beta) * np.sqrt(weights)
        risks, mean = (error**2).sum(axis=1), error.mean(axis=0)
        floor = error.var(axis=0, ddof=1).sum() / trials
        bias_se = 2 * (error @ mean).std() / trials**0.5 + 2**0.5 * floor
        rounds.append((risks.mean(), risks.std() / trials**0.5, mean @ mean - floor, bias_se))
    return np.array(rounds).T


# The closed form


def test_closed_form_gives_the_published_table():
    risk = closed_form(config(covariance=spiked(5), n=400, T=7)).risk
    assert risk.round(2).tolist() == [1.28, 1.13, 1.29, 1.59, 1.94, 2.31, 2.66, 2.99]


def test_closed_form_survives_where_the_papers_powers_overflow():
    s, t = Fraction(10**12), 200
    bias = closed_form(config(covariance=spiked(1e12), T=t)).bias[t]
    assert bias == pytest.approx(float(s * (1 - (s / (s + 1)) ** (t + 1)) ** 2), rel=1e-12, abs=0)


@pytest.mark.parametrize(
    "theory", [closed_form, exact_mean, lambda run: deterministic_equivalent(run).curves]
)
def test_a_power_law_signal_is_its_listed_coordinates(theory):
    listed = [i**-0.7 for i in range(1, 201)]
    np.testing.assert_allclose(theory(config(signal=power_law(0.7))), theory(config(signal=listed)), 1e-12)


# The exact mean

LATER_NOISE = {"signal": [1.4, 0.5], "n": 6, "p": 15, "sigma": 0.8, "n_fresh": 8, "pseudo_label_sigma": 0.4}
SMALL = {
    "two rows": {"covariance": spiked(4), "n": 2, "p": 9},
    "one row": {"covariance": spiked(0.2), "signal": [2, 1], "n": 1, "p": 2, "sigma": 0},
    "later noise": {"covariance": spiked(9)} | LATER_NOISE,
    "shifted": {"covariance": spiked(9), "covariance_fresh": spiked(0.3)} | LATER_NOISE,
    "a spike only later": {"covariance": ISOTROPIC, "covariance_fresh": spiked(1, 30)} | LATER_NOISE,
    "tall, then wide": {"signal": [1, 1], "n": 14, "p": 6, "n_fresh": 3},
    "wide, then tall": {"n": 2, "p": 8, "n_fresh": 16, "pseudo_label_sigma": 1},
    "momentum": {"covariance": spiked(9), "momentum": 0.6} | LATER_NOISE | {"pseudo_label_sigma": 1.5},
    "momentum, then tall": {"n": 2, "p": 8, "n_fresh": 16, "pseudo_label_sigma": 2, "momentum": 0.5},
    "reused": {"n": 3, "p": 10, "design": "reused"},
    "labelled": {"n": 3, "p": 10, "design": "labelled"},
    "tall, with zeros": {
        "covariance": spectrum(4, 2, 0, 1, 0.5),
        "covariance_fresh": spectrum(1, 0, 3, 2, 0.1),
        "signal": [1, -0.5, 2, 0, 0],
        "n": 12,
        "p": 5,
        "pseudo_label_sigma": 0.7,
    },
}
SMALL["tall, with zeros and momentum"] = SMALL["tall, with zeros"] | {"momentum": 0.7}


@pytest.mark.parametrize("fields", SMALL.values(), ids=SMALL)
def test_exact_mean_against_explicit_matrices(fields):
    run = config(T=2, **fields)
    risk, risk_se, bias, bias_se = brute_force(run, 20_000)
    exact = exact_mean(run)
    assert (np.abs(exact.risk - risk) < 4 * risk_se).all()
    assert (np.abs(exact.bias - bias) < 4 * bias_se).all()
    assert (risk_se < 0.02 * risk).all()


def test_exact_mean_gives_the_values_of_a_separate_program():
    first = exact_mean(config(n=500)).risk
    assert first == pytest.approx([1.078337367, 0.700523089, 0.623028932, 0.718916235], abs=5e-10)
    strong = exact_mean(config(covariance=spiked(1e4), n=500, p=550, sigma=3, T=111)).risk
    assert strong[111] == pytest.approx(0.40035718, abs=5e-9)
    averaged = exact_mean(config(covariance=spiked(9), n=12, p=30, momentum=0.5, T=4)).risk
    assert averaged == pytest.approx([1.165009, 1.052741, 1.141910, 1.349813, 1.627782], abs=5e-7)
    noisy = exact_mean(config(covariance=spiked(9), **LATER_NOISE)).risk
    assert noisy == pytest.approx([1.773432233, 2.557781248, 3.431878818, 4.363971208], abs=5e-10)


def precise_moments(s, n, p):
    """E π, Var π, E π(1 − π) and E π(1 − π)(1 + u), from the plain density of u = χ²ₙ/χ²ₚ₋ₙ."""
    a, b, s = mpmath.mpf(n) / 2, mpmath.mpf(p - n) / 2, mpmath.mpf(s)
    if p < 1000:  # Euler's integral: E uⁱ/(1 + su)ʲ is a hypergeometric function

        def mean(i, j):
            ratio = mpmath.beta(a + i, b + j - i) / mpmath.beta(a, b)
            return ratio * mpmath.hyp2f1(j, a + i, a + b + j, 1 - s)

    else:
        width = mpmath.sqrt(1 / a + 1 / b)
        reach, step = (90, 0.125) if width > 0.1 else (16 * width, width / 3)
        logs = mpmath.arange(-reach, reach, step)
        nodes = [a / b * mpmath.exp(x) for x in logs]
        weights = [u**a / (1 + u) ** (a + b) for u in nodes]

        def mean(i, j):
            return mpmath.fdot(weights, [u**i / (1 + s * u) ** j for u in nodes]) / mpmath.fsum(weights)

    k, c, square = s * mean(1, 1), s * mean(1, 2), mean(2, 2)
    return k, s**2 * square - k**2, c, c + s * square


def precise_curves(s, n, p, signal, sigma, T):
    """The recursion in raw second moments, whose cancellations the working precision absorbs."""
    k, w, c, e = precise_moments(s, n, p)
    (r, r_b), s = map(mpmath.mpf, signal), mpmath.mpf(s)
    m, v, b, C, rounds = r, 0, r_b, r_b**2, []
    for t in range(T + 1):
        f = mpmath.mpf(sigma) ** 2 / (p - n - 1) if sigma and t == 0 else 0
        m, v, b, C = (
            k * m,
            (k**2 + w) * v + w * m**2 + c * C / (p - 1) + f * e,
            b * (n - k) / (p - 1),
            c * (m**2 + v) + C * (n - k - c) / (p - 1) + f * (n - k * (s - 1) / s - e),
        )
        rounds.append((s * (m - r) ** 2 + (b - r_b) ** 2, s * v + C - b**2))
    return np.array(rounds, dtype=float).T


SIZES = [(2, 3), (2, 5), (7, 40), (500, 502), (2, 10**9), (10**5, 10**5 + 2), (10**6, 3 * 10**6)]
SIZES += [(10**12, 10**12 + 3), (10**12, 10**12 + 10**6), (10**12, 2 * 10**12), (10**12, 10**15)]


@pytest.mark.parametrize("s", [1e-3, 25, 1e12])
@pytest.mark.parametrize(("n", "p"), SIZES)
def test_exact_mean_against_seventy_digits(n, p, s):
    spike_alone, with_bulk = ([1, 0], 0), ([0.3, 2], 1.5 if p > n + 1 else 0)
    for signal, sigma in (spike_alone, with_bulk):
        run = config(covariance=spiked(s), n=n, p=p, signal=signal, sigma=sigma, T=30)
        with mpmath.workdps(70):
            expected = precise_curves(s, n, p, signal, sigma, run.T)
        np.testing.assert_allclose(exact_mean(run), expected, rtol=1e-11)


@pytest.mark.parametrize(("n", "p"), [(1, 2), (3, 10**15), (500, 1000), (10**12, 10**12 + 1)])
def test_with_no_spike_the_projectors_entry_is_a_beta_variate(n, p):
    spread = n * (p - n) / p**2
    expected = n / p, (p - n) / p, spread * 2 / (p + 2), spread * p / (p + 2)
    np.testing.assert_allclose(spike_entry(*np.array([[1.0], [n], [p]]))[:, 0], expected, rtol=1e-12)


@pytest.mark.parametrize("covariance", [ISOTROPIC, spiked(1), spiked(1, 1, 1)])
@pytest.mark.parametrize(("n", "p"), [(2, 4), (100, 200), (100, 40), (10**12, 3 * 10**12)])
def test_exact_mean_is_the_isotropic_formula(covariance, n, p):
    exact = exact_mean(config(covariance=covariance, signal=[1, -2, 2], n=n, p=p, sigma=0.5))
    share, t = min(n / p, 1), np.arange(4)
    noise = 0.25 * min(n, p) / (abs(p - n) - 1) * share**t
    np.testing.assert_allclose(exact.risk, 9 * (1 - share ** (t + 1)) + noise, rtol=1e-12)
    np.testing.assert_allclose(exact.bias, 9 * (1 - share ** (t + 1)) ** 2, rtol=1e-12)


def test_exact_mean_nears_the_closed_form_as_one_over_n():
    runs = [config(signal=[1, 0.5], n=n, rho=1.5, T=20) for n in (10**4, 10**6, 10**8)]
    gaps = [run.n * (exact_mean(run).risk / closed_form(run).risk - 1) for run in runs]
    np.testing.assert_allclose(gaps[0], gaps[2], atol=0.1)
    np.testing.assert_allclose(gaps[1], gaps[2], atol=0.001)
    assert 1 < np.abs(gaps[2]).max() < 100


# The deterministic equivalent


def test_equivalent_agrees_with_outside_solvers():
    theory = deterministic_equivalent(config(T=0))
    assert (theory.kappa, theory.curves.risk[0]) == pytest.approx((1.009313403, 1.084205449), abs=5e-10)
    assert deterministic_equivalent(config(ridge=0.5)).curves.risk[0] == pytest.approx(0.51005261, abs=5e-9)


def test_equivalent_carries_the_variance_into_the_effective_noise():
    theory = deterministic_equivalent(config(covariance=power_law(), signal=[1] * 10, n=500, T=50))
    risk = theory.curves.risk
    assert risk.argmin() == 14
    assert risk[[0, 1, 14, 50]] == pytest.approx([1.321469, 0.900002, 0.158018, 0.432535], abs=5e-7)


def test_equivalent_gives_a_separate_programs_values_for_later_rounds_that_differ():
    shifted = deterministic_equivalent(config(ridge=0.3, ridge_fresh=0, covariance_fresh=spiked(100)))
    assert shifted.curves.risk == pytest.approx([0.600144, 0.384880, 0.296209, 0.272448], abs=5e-7)
    decay = {"covariance": power_law(), "signal": [1] * 10, "n": 500, "T": 30}
    assert 0.98 * 0.105 < tuned_ridge(config(**decay)).risk < 0.105  # that program searched a coarse grid
    ridge_first = (config(**decay, ridge=ridge, ridge_fresh=0) for ridge in np.geomspace(1e-3, 0.1, 20))
    least = min(deterministic_equivalent(run).curves.risk.min() for run in ridge_first)
    assert least == pytest.approx(0.088, abs=5e-4)


HALF_ZERO = spectrum(*[3, 0, 0.5, 1] * 25)
LARGER = {
    "ridge later": {"ridge_fresh": 0.5, "pseudo_label_sigma": 0.5, "n_fresh": 60},
    "shifted": {"covariance_fresh": power_law(), "ridge": 0.1, "signal": power_law(0.5)},
    "momentum": {"momentum": 0.6, "ridge": 0.2, "covariance": power_law(), "pseudo_label_sigma": 1},
    "zeros": {"covariance": HALF_ZERO, "covariance_fresh": spiked(5, 5)},
    "zeros later": {"covariance_fresh": HALF_ZERO, "n_fresh": 120, "pseudo_label_sigma": 0.5},
    "reused": {"design": "reused", "ridge": 0.3, "ridge_fresh": 0},
    "labelled": {"design": "labelled", "ridge": 0.3, "ridge_fresh": 0},
}


@pytest.mark.parametrize("fields", LARGER.values(), ids=LARGER)
def test_equivalent_against_explicit_matrices(fields):
    run = config(
        **{"covariance": spiked(5), "signal": [1] * 3 + [0] * 97, "n": 40, "p": 100, "T": 2} | fields
    )
    risk, risk_se, bias, bias_se = brute_force(run, 300)
    theory = deterministic_equivalent(run)
    allowance = theory.curves.risk / theory.dof
    assert (np.abs(theory.curves.risk - risk) < 3 * risk_se + allowance).all()
    assert (np.abs(theory.curves.bias - bias) < 3 * bias_se + allowance).all()
    assert (3 * risk_se + allowance < 0.12 * risk).all()


@pytest.mark.parametrize("fields", [{}, {"ridge": 0.2}, {"n": 400}])
def test_zero_eigenvalues_change_nothing(fields):
    values = np.arange(1.0, 201) ** -0.5
    plain = config(covariance=spectrum(*values), signal=[1, 2], p=200, **fields)
    padded = config(covariance=spectrum(0, *values, 0, 0), signal=[7, 1, 2] + [0] * 200, p=203, **fields)
    ours, theirs = deterministic_equivalent(padded), deterministic_equivalent(plain)
    np.testing.assert_allclose(ours.curves, theirs.curves, rtol=1e-12)
    assert ours[2:5] == pytest.approx(theirs[2:5], rel=1e-12)
    assert tuned_ridge(padded) == pytest.approx(tuned_ridge(plain), rel=1e-12)


def test_equivalent_takes_its_error_from_the_least_rows_and_degrees_of_freedom():
    theory = deterministic_equivalent(config(covariance=spiked(1), n_fresh=190))
    assert (theory.kappa, theory.dof) == pytest.approx((1, 190 * 10 / 200))
    assert theory.error[0] == pytest.approx((1.5 / 100 + 1.5 / 9.5) * (1 + 10 / 9.5))
    assert theory.survival[:, 0] == pytest.approx(0.5 * 0.95 ** np.arange(4))


@pytest.mark.parametrize("covariance", [ISOTROPIC, spiked(25), spiked(100, 10, 0.5)])
def test_equivalent_tends_to_the_closed_form(covariance):
    run = config(covariance=covariance, signal=[1, -2, 0, 0.5, 0.5], n=10**12, rho=1.5, T=40)
    np.testing.assert_allclose(deterministic_equivalent(run).curves, closed_form(run), rtol=1e-8)


@pytest.mark.parametrize("momentum", [0, 0.7])
@pytest.mark.parametrize("rho", [0.4, 3])
def test_equivalent_tends_to_the_exact_mean(rho, momentum):
    later = {
        "momentum": momentum,
        "n_fresh": 700_000,
        "pseudo_label_sigma": 0.3,
        "covariance_fresh": spiked(3),
    }
    run = config(signal=[1, 1], n=10**6, rho=rho, **later)
    np.testing.assert_allclose(deterministic_equivalent(run).curves, exact_mean(run), rtol=2e-5)


@pytest.mark.parametrize("ridge", [0, 1e-30, 1e-3, 1e12])
@pytest.mark.parametrize(
    "fields", [{"covariance": power_law(7)}, {"covariance": spiked(*[1e12] * 100)}, {"p": 102}]
)
def test_kappa_solves_its_equation_in_extended_precision(fields, ridge):
    run = config(ridge=ridge, **fields)
    kappa = float(Eigenspaces.of(run).kappa(run.n, ridge))
    with mpmath.workdps(60):
        values = [mpmath.mpf(value) for value in leading_eigenvalues(run.covariance, run.p)]
        below, above = (
            ridge / k + sum(value / (value + k) for value in values) / run.n
            for k in (mpmath.mpf(kappa * (1 - 1e-11)), mpmath.mpf(kappa * (1 + 1e-11)))
        )
        assert below > 1 > above


# Tuned ridge


def ridge_risk(fields, ridge):
    return deterministic_equivalent(config(T=0, ridge=ridge, **fields)).curves.risk[0]


@pytest.mark.parametrize("sigma", [1e-3, 1, 1e3])
@pytest.mark.parametrize(("n", "p"), [(100, 30), (100, 100), (100, 200), (10**12, 10**12 + 2), (1, 10**5)])
def test_tuned_ridge_is_the_bayes_ridge_for_an_isotropic_covariance(n, p, sigma):
    tuned = tuned_ridge(config(covariance=ISOTROPIC, signal=[2], n=n, p=p, sigma=sigma, ridge=1))
    bayes = sigma**2 * p / (4 * n)
    assert tuned.ridge == pytest.approx(bayes, rel=1e-8, abs=0)


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"covariance": power_law(), "signal": [1] * 10, "n": 500},
        {"covariance": spiked(1e12)},
        {"covariance": power_law(3), "signal": power_law()},
        {"rho": 0.5},
    ],
)
def test_no_ridge_on_a_grid_beats_the_tuned_one(fields):
    tuned = tuned_ridge(config(**fields))
    assert tuned.risk == pytest.approx(ridge_risk(fields, tuned.ridge), rel=1e-10)
    others = [0, *np.geomspace(1e-12, 1e12, 49), *(tuned.ridge * np.array([0.999, 1.001]))]
    assert all(tuned.risk <= ridge_risk(fields, ridge) * (1 + 1e-12) for ridge in others)


def test_tuned_ridge_takes_the_lower_of_two_minima():
    winners = []
    for weak_signal in (0.5, 0.7):
        covariance = spectrum(*[1e4] * 20, *[1.0] * 20)
        fields = {"covariance": covariance, "signal": [3e-3] + [0] * 19 + [weak_signal], "n": 100, "p": 40}
        ridges = np.geomspace(1e-3, 1e6, 90)
        risks = np.array([ridge_risk(fields, ridge) for ridge in ridges])
        dips = ridges[1:-1][(risks[1:-1] < risks[:-2]) & (risks[1:-1] < risks[2:])]
        tuned = tuned_ridge(config(**fields))
        assert len(dips) == 2
        assert tuned.risk <= risks.min()
        winners.append(np.abs(np.log(dips / tuned.ridge)).argmin())
    assert winners == [1, 0]


def test_tuned_ridge_at_the_ends_of_its_range():
    assert tuned_ridge(config(signal=[]))[:2] == pytest.approx(
        (1e12, ridge_risk({"signal": []}, 1e12)), abs=0
    )
    assert tuned_ridge(config(signal=[], sigma=0)) == (0, 0, 0)
    assert tuned_ridge(config(rho=0.5, sigma=0)) == (0, 0, 0)
    for rho in (1.01, 1.5, 2, 3, 7, 100):  # the slope is 0 at the end itself
        tuned = tuned_ridge(config(covariance=ISOTROPIC, rho=rho, sigma=0))
        assert tuned[:2] == (0, pytest.approx(1 - 1 / rho, rel=1e-12))


def test_tuned_ridge_is_well_conditioned():
    """Another machine rounds differently, much as if the inputs had moved in their last digits."""
    rng = np.random.default_rng(0)
    for _ in range(100):
        s, sigma, rho = 10 ** rng.uniform([-3, -3, -1], [12, 2, 2])
        one, other = (
            tuned_ridge(config(covariance=spiked(s * nudge), sigma=sigma / nudge, rho=rho, ridge=1))
            for nudge in (1, 1 + 1e-15)
        )
        assert one == pytest.approx(other, rel=1e-9, abs=0)


# What each theory takes

COVERED = {
    "plain": ({}, "closed exact equivalent"),
    "watched": ({"igcv": True, "rules": ["loo"]}, "closed exact equivalent"),
    "no later round": ({"T": 0, "n_fresh": 50}, "closed exact equivalent"),
    "two spikes": ({"covariance": spiked(25, 5)}, "closed equivalent"),
    "not Gaussian": ({"covariates": "rademacher"}, "closed equivalent"),
    "tall": ({"rho": 0.5, "covariance": power_law()}, "exact equivalent"),
    "other rows": ({"n_fresh": 50}, "exact equivalent"),
    "later noise": ({"pseudo_label_sigma": 1}, "exact equivalent"),
    "another strength": ({"covariance_fresh": spiked(5)}, "exact equivalent"),
    "reused": ({"design": "reused"}, "exact equivalent"),
    "labelled": ({"design": "labelled"}, "exact equivalent"),
    "momentum": ({"momentum": 0.5}, "exact equivalent"),
    "momentum with ridge": ({"momentum": 0.5, "ridge": 1}, "equivalent"),
    "momentum on one batch": ({"momentum": 0.5, "design": "reused"}, ""),
    "momentum with a filter": ({"momentum": 0.5, "keep_share": 0.5}, ""),
    "rescaled": ({"rescale": True}, "equivalent"),
    "rescaled, with momentum and ridge": ({"rescale": True, "momentum": 0.5, "ridge": 1}, "equivalent"),
    "rescaled, with no later round": ({"rescale": True, "T": 0, "covariance": power_law()}, "equivalent"),
    "rescaled and filtered": ({"rescale": True, "keep_share": 0.5}, ""),
    "rescaled, on two spikes": ({"rescale": True, "covariance": spiked(25, 5)}, ""),
    "rescaled, partly off the spike": ({"rescale": True, "signal": [1, 1]}, ""),
    "rescaled, with a faint signal": ({"rescale": True, "signal": [0.1]}, ""),
    "rescaled, with later noise": ({"rescale": True, "pseudo_label_sigma": 1}, ""),
    "another direction": ({"covariance_fresh": spiked(1, 25)}, "equivalent"),
    "tall, then wide": ({"n": 400, "p": 200, "covariance": power_law(), "n_fresh": 80}, "equivalent"),
    "power law": ({"covariance": power_law()}, "equivalent"),
    "ridge": ({"ridge": 1}, "equivalent"),
    "ridge later": ({"ridge_fresh": 1}, "equivalent"),
    "reused with ridge": ({"design": "reused", "ridge": 1}, ""),
    "labelled with noise": ({"design": "labelled", "pseudo_label_sigma": 1}, ""),
    "accumulate": ({"design": "accumulate"}, ""),
    "filtered": ({"keep_share": 0.5}, "equivalent"),
    "filtered off the spike": ({"keep_share": 0.5, "signal": [0, 1]}, ""),
    "filtered, partly off the spike": ({"keep_share": 0.5, "signal": [1, 1]}, ""),
    "filtered, with a faint signal": ({"keep_share": 0.5, "signal": [0.1]}, ""),
    "filtered, with no signal or noise": ({"keep_share": 0.5, "signal": [0], "sigma": 0}, ""),
    "filtered with later noise": ({"keep_share": 0.5, "pseudo_label_sigma": 1}, ""),
    "filtered from one batch": ({"keep_share": 0.5, "design": "reused"}, ""),
    "unequal rows": (UNEQUAL, "closed exact equivalent"),
    "unequal rows with ridge": (UNEQUAL | {"ridge_fresh": 1}, ""),
    "unequal rows, filtered": (UNEQUAL | {"keep_share": 0.5}, ""),
    "unequal rows, tall and noisy": (UNEQUAL | {"rho": 0.5}, ""),
    "unequal rows, then tall": (UNEQUAL | {"n_fresh": 300}, "exact equivalent"),
}


@pytest.mark.parametrize(("fields", "expected"), COVERED.values(), ids=COVERED)
def test_each_theory_declines_what_it_does_not_cover(fields, expected):
    run = config(**fields)
    equivalent = deterministic_equivalent(run)
    found = {
        "closed": closed_form(run),
        "exact": exact_mean(run),
        "equivalent": equivalent and equivalent.curves,
    }
    assert [name for name, curves in found.items() if curves] == expected.split()
    published = predict(run, of(run)).by_round
    if expected:
        source, curves = published.theory_source, (published.theory_B, published.theory_V)
        assert source == ("exact" if "exact" in expected else "equivalent")
        assert np.array_equal(curves, found[source])
        assert np.shape(curves) == (2, run.T + 1)
    else:
        assert published.theory_source is None


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"design": "reused", "ridge": 1}, "the reused design only if later rounds have no ridge"),
        ({"keep_share": 0.5, "signal": [0, 1]}, "filtering only with all the signal on one spike"),
        (UNEQUAL | {"ridge": 1}, "rows of unequal length"),
    ],
)
def test_the_reasons_for_no_theory(fields, reason):
    assert reason in why_no_theory(config(**fields), of(config(**fields)))


@pytest.mark.parametrize("n", [6, 20, 60, 500])
def test_the_equivalent_is_the_answer_only_where_it_is_near_the_exact_mean(n):
    """A power law of exponent 0 is isotropic, but only the equivalent takes it."""
    offered = []
    for p in [*range(n + 2, n + 30), 3 * n, 30 * n]:
        flat = config(covariance=power_law(0), n=n, p=p)
        risk = predict(flat, of(flat)).by_round.theory_R
        offered.append(not np.isnan(risk[0]))
        if offered[-1]:
            exact, given = exact_mean(config(covariance=ISOTROPIC, n=n, p=p)).risk, ~np.isnan(risk)
            np.testing.assert_allclose(risk[given], exact[given], rtol=0.1)
    assert (any(offered[:5]), offered[-1]) == (False, n >= 20)


def test_tuned_ridge_is_withheld_where_the_equivalent_may_be_far_off():
    run = config(n=10, p=14, sigma=0.05)
    assert of(run).tuned_ridge.risk < 0.8 * exact_mean(run).risk[0]  # though the two are the same fit
    choice = predict(run, of(run)).choice
    assert np.isnan([choice.tuned_ridge, choice.tuned_ridge_risk]).all()


def test_a_runs_numbers_do_not_depend_on_its_batch():
    rng = np.random.default_rng(0)
    runs = [
        config(**{"covariance": spiked(10 ** rng.uniform(0, 9)), "sigma": rng.uniform(), "n": n} | fields)
        for fields, _ in COVERED.values()
        for n in (100, 100, 100, 102, 1000)
    ]
    runs += [config(covariance=power_law(rng.uniform(0, 2)), n=n) for n in (40, 600, 5000) for _ in range(3)]
    np.testing.assert_equal(solve(runs), list(map(of, runs)))


# Filtering


def test_filtering_gives_a_separate_programs_values():
    expected = [1.084205, 0.575258, 0.322458, 0.202193, 0.150923, 0.136248]
    assert deterministic_equivalent(config(keep_share=0.1, T=5)).curves.risk == pytest.approx(
        expected, abs=5e-7
    )


@pytest.mark.parametrize(
    "fields",
    [
        {"covariance": spiked(12), "signal": [-1.5], "keep_share": 0.3, "n": 40, "rho": 2.5, "sigma": 0.8},
        {"covariance_fresh": spiked(4), "keep_share": 0.4, "n": 40, "n_fresh": 30, "ridge": 0.2},
    ],
    ids=str,
)
def test_filtering_against_explicit_matrices(fields):
    run = config(T=3, **fields)
    theory, (risk, risk_se, bias, bias_se) = deterministic_equivalent(run), brute_force(run, 1000)
    allowance = theory.curves.risk / theory.dof
    assert (np.abs(theory.curves.risk - risk) < 3 * risk_se + allowance).all()
    assert (np.abs(theory.curves.bias - bias) < 3 * bias_se + allowance).all()
    unfiltered = deterministic_equivalent(run.model_copy(update={"keep_share": 1})).curves.risk
    assert abs(unfiltered[-1] - risk[-1]) > 3 * risk_se[-1] + allowance[-1]


def test_a_filter_that_drops_next_to_nothing_is_the_plain_run():
    fields = {"n": 10**9, "T": 6, "ridge_fresh": 0.1}
    filtered, plain = (deterministic_equivalent(config(keep_share=f, **fields)).curves for f in (1 - 1e-9, 1))
    np.testing.assert_allclose(filtered, plain, rtol=1e-7)


# Rows of unequal length


def test_unequal_rows_give_a_separate_programs_values():
    risk = exact_mean(config(covariance=spiked(9), n=12, p=30, **UNEQUAL)).risk
    assert risk == pytest.approx([1.671397, 1.575733, 1.982301, 2.593512], abs=5e-7)


def test_unequal_rows_against_explicit_matrices():
    fields = {"covariance": spiked(6), "signal": [1, 0.5], "n": 5, "p": 16, "pseudo_label_sigma": 0.7}
    risk, risk_se, *_ = brute_force(config(**fields, **UNEQUAL), 40_000)
    assert (np.abs(exact_mean(config(**fields, **UNEQUAL)).risk - risk) < 3.5 * risk_se).all()
    assert (np.abs(exact_mean(config(**fields)).risk - risk) > 10 * risk_se).all()


def test_least_squares_weighs_unequal_rows_so_a_larger_noise_does_not_stand_for_them():
    risk, risk_se, *_ = brute_force(config(n=30, p=5, T=0, **UNEQUAL), 20_000)
    assert 5 / 3 * 5 / (30 - 5 - 1) - risk[0] > 10 * risk_se[0]


def test_tuned_ridge_declines_unequal_rows():
    assert tuned_ridge(config(**UNEQUAL)) is None
