"""The fast engines have the dense engine's law.

Dense trials are dear, so the large samples come from a stacked textbook loop, which the dense engine must
match number for number. The sizes are small, so that an error of order 1/n shows.
"""

import numpy as np
import pytest
from scipy import stats

from selftrain.configs.engine_specs import ENGINES
from selftrain.configs.support import features
from selftrain.generator import engines
from selftrain.generator.trial import Trial
from tests.support import textbook
from tests.support.cases import ISOTROPIC, config, power_law, spiked

IGCV = {"igcv": True, "leverage": "expected"}
THREE = {"covariance": spiked(9, 3, 0.5), "signal": [1, -2, 0, 1, 1]}
DECAYING = {"covariance": power_law(), "signal": [1, 1, 1]}


def spectrum(*eigenvalues):
    return {"kind": "spectrum", "eigenvalues": eigenvalues}


LAWS = [
    ("spiked", {"n": 5, "p": 11}),
    ("spiked", {"n": 5, "p": 7, "sigma": 0}),
    ("spiked", {"n": 8, "p": 16, **THREE}),
    ("spiked", {"n": 6, "p": 14, "n_fresh": 9, "pseudo_label_sigma": 0.7}),
    ("spiked", {"n": 6, "p": 12, "covariance_fresh": spiked(2, 9), "signal": power_law(0.5)}),
    ("spiked", {"n": 4, "p": 8, "covariance_fresh": ISOTROPIC}),
    ("bidiagonal", {"n": 4, "p": 8, "ridge": 0.3}),
    ("bidiagonal", {"n": 7, "p": 4, "ridge": 0.2, "n_fresh": 3, "pseudo_label_sigma": 0.5}),
    ("bidiagonal", {"n": 4, "p": 8, "ridge": 0.3, "momentum": 0.6, "pseudo_label_sigma": 0.5}),
    ("bidiagonal", {"n": 4, "p": 8, **IGCV}),
    ("bidiagonal", {"n": 4, "p": 6, "sigma": 0, **IGCV}),
    ("bidiagonal", {"n": 6, "p": 13, "ridge": 0.3, "ridge_fresh": 0, "n_fresh": 7, **THREE, **IGCV}),
    ("bidiagonal", {"n": 5, "p": 11, "ridge_fresh": 0.5, "covariance_fresh": spiked(2, 9), **IGCV}),
    ("bidiagonal", {"n": 6, "p": 5, "ridge": 0.2, "signal": power_law(), "pseudo_label_sigma": 1, **IGCV}),
    ("bidiagonal", {"n": 3, "p": 7, "signal": [], "sigma": 0, "pseudo_label_sigma": 1, **IGCV}),
    ("bidiagonal", {"n": 4, "p": 8, "rescale": True}),
    ("bidiagonal", {"n": 4, "p": 9, "signal": [0.05], "rescale": True, "momentum": 0.8}),  # signs often flip
    ("bidiagonal", {"n": 7, "p": 6, "ridge": 0.3, "rescale": True, "pseudo_label_sigma": 0.5, **THREE}),
    ("bidiagonal", {"n": 4, "p": 8, "ridge": 1e12, "covariance": spiked(1e-5), "rescale": True}),
    ("bidiagonal", {"n": 4, "p": 9, "covariance": ISOTROPIC, "signal": [], "rescale": True}),
    ("bidiagonal", {"n": 4, "p": 8, "keep_share": 0.25}),
    ("bidiagonal", {"n": 4, "p": 9, "keep_share": 0.8, "signal": [0, 1], "pseudo_label_sigma": 0.5}),
    ("bidiagonal", {"n": 6, "p": 13, "keep_share": 0.1, "ridge": 0.3, "momentum": 0.4, **THREE}),
    ("bidiagonal", {"n": 4, "p": 9, "keep_share": 0.3, "rescale": True, "covariance_fresh": spiked(2, 9)}),
    ("bidiagonal", {"n": 3, "p": 7, "keep_share": 0.2, "signal": [], "sigma": 0, "pseudo_label_sigma": 1}),
    ("matrix_free", {"n": 5, "p": 9, **DECAYING}),
    ("matrix_free", {"n": 4, "p": 8, "rescale": True, "momentum": 0.5, **DECAYING}),
    ("matrix_free", {"n": 9, "p": 5, "n_fresh": 3, "rescale": True}),
    ("matrix_free", {"n": 4, "p": 8, "ridge": 1e12, "rescale": True, **DECAYING}),
    ("matrix_free", {"n": 6, "p": 10, "covariance": power_law(2), "ridge": 0.05, "pseudo_label_sigma": 0.5}),
    ("matrix_free", {"n": 9, "p": 4, "n_fresh": 3, "ridge": 0.5}),
    (
        "matrix_free",
        {"n": 4, "p": 8, "ridge_fresh": 0.3, "covariance_fresh": power_law(), "signal": power_law()},
    ),
    ("matrix_free", {"n": 4, "p": 8, **DECAYING, **IGCV}),
    ("matrix_free", {"n": 4, "p": 8, "ridge": 0.1, "ridge_fresh": 0, "n_fresh": 5, **DECAYING, **IGCV}),
    ("matrix_free", {"n": 9, "p": 5, "n_fresh": 3, **DECAYING, **IGCV}),
    ("matrix_free", {"n": 9, "p": 5, "n_fresh": 3, **IGCV}),
    ("matrix_free", {"n": 6, "p": 4, "ridge": 0.2, "covariance": spectrum(3, 0, 1, 0.5), **IGCV}),
    (
        "matrix_free",
        {
            "n": 2,
            "p": 6,
            "covariance": spectrum(2, 0, 1, 1, 0, 3),
            "covariance_fresh": spectrum(1, 4, 0, 1, 1, 0),
            "signal": [1, 1, 1, 0, 0, 0],
            **IGCV,
        },
    ),
]
# A setting that uses each feature. Every feature that a fast engine declares is tried on it.
USING = {
    "covariance=isotropic": {"covariance": ISOTROPIC},
    "covariance=spiked": {"covariance": spiked(9, 0.5)},
    "covariance=power_law": DECAYING,
    "covariance=spectrum": {"covariance": spectrum(3, 1, 2, 1, 0.5, 1, 1, 0.1, 1)},
    "covariance_fresh=isotropic": {"covariance_fresh": ISOTROPIC},
    "covariance_fresh=spiked": {"covariance_fresh": spiked(3)},
    "covariance_fresh=power_law": {"covariance_fresh": power_law()},
    "covariance_fresh=spectrum": {"covariance_fresh": spectrum(3, 1, 2, 1, 0.5, 1, 1, 0.1, 1)},
    "zero eigenvalues": {"covariance": spectrum(3, 1, 2, 1, 0.5, 1, 1, 0, 0)},
    "signal=power_law": {"signal": power_law()},
    "ridge": {"ridge": 0.2},
    "ridge_fresh": {"ridge_fresh": 0.2},
    "n_fresh": {"n_fresh": 5},
    "pseudo_label_sigma": {"pseudo_label_sigma": 0.5},
    "momentum": {"momentum": 0.6, "pseudo_label_sigma": 0.5},
    "keep_share": {"keep_share": 0.5},
    "rescale": {"rescale": True},
    "igcv": IGCV,
    "leverage=expected": IGCV,
}


def declared_cases():
    """A case for each feature that an engine declares, and that none of its cases above has."""
    for name, engine in ENGINES.items():
        covered = {used for its, fields in LAWS if its == name for used in features(config(T=2, **fields))}
        for feature in [] if engine.forms_matrices else sorted(engine.support.features - covered):
            yield name, {"n": 4, "p": 9} | USING[feature]


LAWS += list(declared_cases())
TRIALS = {"spiked": 20_000, "bidiagonal": 20_000, "matrix_free": 2500, "dense": 2000}
TEXTBOOK_TRIALS = 10_000
MOST_STATISTICS = 20  # of a case
LEVEL = 0.01 / (MOST_STATISTICS * len(LAWS))  # Bonferroni


def sample(engine, **fields):
    run = config(engine=engine, T=2, **fields)
    return engines.load(engine)(run, range(TRIALS[engine]))


def statistics(block):
    """Each round's measures, and combinations that depend on how rounds and measures go together."""
    risk = block["risk"]
    rows = [risk, np.diff(risk, axis=0), *block["error"].swapaxes(0, 1)[:1]]
    if "igcv" in block:
        igcv = block["igcv"]
        rows += [igcv, np.diff(igcv, axis=0), igcv - risk, np.diff(igcv - risk, axis=0)]
    return np.vstack(rows).round(10)  # a value that the algebra fixes is then the same in both samples


def least_p_value(one, other):
    pairs = zip(statistics(one), statistics(other), strict=True)
    return min(stats.ks_2samp(a, b, method="asymp").pvalue for a, b in pairs)


@pytest.mark.parametrize(("engine", "fields"), LAWS, ids=str)
def test_the_engine_has_the_law_of_the_loop_that_dense_computes(engine, fields):
    run = config(engine="dense", T=2, **fields)
    trial = Trial(run, 0)
    designs = [X[None] for X in (trial.X, *trial.unlabeled)]
    noises = [noise[None] for noise in (trial.y - trial.X @ trial.beta, *trial.label_noise)]
    dense = engines.load("dense")(run, range(1))
    for name, values in textbook.measures(run, designs, noises).items():
        np.testing.assert_allclose(dense[name], values, rtol=1e-6, atol=1e-12)

    assert least_p_value(sample(engine, **fields), textbook.sample(run, TEXTBOOK_TRIALS)) > LEVEL


@pytest.mark.parametrize(
    ("engine", "fields"),
    [
        ("spiked", {}),
        ("bidiagonal", {"ridge": 0.1, **IGCV}),
        ("bidiagonal", {"keep_share": 0.3, "rescale": True}),
        ("matrix_free", DECAYING | IGCV),
    ],
    ids=str,
)
def test_the_law_is_that_of_dense_trials_and_the_test_can_tell_one_more_row(engine, fields):
    dense = sample("dense", n=3, p=8, seed=2, **fields)
    assert least_p_value(sample(engine, n=3, p=8, **fields), dense) > LEVEL
    assert least_p_value(sample(engine, n=4, p=8, **fields), dense) < LEVEL


@pytest.mark.parametrize("feature", USING)
@pytest.mark.parametrize("name", ENGINES)
def test_an_engine_refuses_just_the_features_that_it_does_not_declare(name, feature):
    support, run = ENGINES[name].support, config(n=4, p=9, engine="dense", **USING[feature])
    assert feature in features(run)
    assert ("does not support" in (support.refusal(run) or "")) == bool({*features(run)} - support.features)


def test_the_law_test_can_tell_the_two_kinds_of_expected_trace_apart():
    listed = config(n=4, p=8, T=2, covariance=spectrum(25, *[1] * 7), **IGCV)
    assert least_p_value(sample("bidiagonal", n=4, p=8, **IGCV), textbook.sample(listed, 10_000)) < LEVEL


@pytest.mark.parametrize(
    ("engine", "trials"),
    [("spiked", 400_000), ("bidiagonal", 50_000), ("matrix_free", 3000), ("dense", 2000)],
)
def test_isotropic_mean_is_the_wishart_formula(engine, trials):
    n, p, t = 8, 20, np.arange(4)
    observers = IGCV if engine == "bidiagonal" else {}  # or else it would draw as the spiked engine does
    run = config(engine=engine, covariance=ISOTROPIC, signal=[0.6, 0.8], n=n, p=p, sigma=2, **observers)
    risk = engines.load(engine)(run, range(trials))["risk"]
    exact = 1 - (n / p) ** (t + 1) + 4 * (n / p) ** t * n / (p - n - 1)
    assert np.abs(stats.ttest_1samp(risk, exact[:, None], axis=1).statistic).max() < 4


@pytest.mark.parametrize("engine", ["matrix_free", "dense"])
def test_tall_mean_is_the_wishart_formula(engine):
    risk = sample(engine, covariance=power_law(), n=20, p=8)["risk"]
    assert np.abs(stats.ttest_1samp(risk, 8 / 11, axis=1).statistic).max() < 4
