"""The random basis, against uniform rotations and against the eigenbasis."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.fft import dct

import selftrain
from tests.support.cases import power_law, raw, spiked
from tests.support.procedures import plain

# Between them they take each kind of rotation, with even, odd and prime p.
ROWS = {
    "one spike": {"p": 31},
    "signal off the spikes": {"covariance": spiked(25, 9), "signal": [0, 0, 1], "p": 30},
    "a small power law": {"covariance": power_law(), "signal": [1] * 10, "p": 23},
    "a power law": {"covariance": power_law(), "signal": [1] * 10, "p": 64},
    "a signal in every column": {"signal": [1] * 54, "p": 54},
    "Rademacher rows": {"covariates": "rademacher", "p": 79},
}
LEVEL = 1e-4  # of each of 60 comparisons

pytestmark = pytest.mark.filterwarnings("ignore:self-training's risk is still falling")


def features(X, beta):
    """What a procedure could gain from, by accident."""
    unit, cosines = beta / np.linalg.norm(beta), dct(beta, norm="ortho")
    return {
        "first coefficient": unit[0],
        "second coefficient": unit[1],
        "last coefficient": unit[-1],
        "largest coefficient": np.abs(unit).max(),
        "likeness to its signs": np.abs(unit).sum(),
        "likeness of neighbours": unit[1:] @ unit[:-1],
        "largest cosine": np.abs(cosines).max(),
        "longest column": np.square(X).sum(axis=0).max(),
        "shortest column": np.square(X).sum(axis=0).min(),
        "most even column": np.abs(X).std(axis=0).min(),
    }


@pytest.mark.parametrize("fields", ROWS.values(), ids=ROWS)
def test_a_trial_looks_as_it_would_after_a_uniform_rotation(fields):
    config, rng = (
        selftrain.Config(**raw(n=10, T=0, trials=200, engine="dense", **fields)),
        np.random.default_rng(0),
    )
    ours, uniform = [], []
    for i in range(config.trials):
        trial = selftrain.draw_trial(config, i, basis="random")
        ours.append(features(trial.X, trial.beta))
        trial, rotation = selftrain.draw_trial(config, i), stats.ortho_group.rvs(config.p, random_state=rng)
        uniform.append(features(trial.X @ rotation, trial.beta @ rotation))
    ours, uniform = pd.DataFrame(ours), pd.DataFrame(uniform)
    assert [name for name in ours if stats.ks_2samp(ours[name], uniform[name]).pvalue < LEVEL] == []


@pytest.mark.parametrize("fields", [*ROWS.values(), {"p": 1}, {"p": 2, "signal": [1, 2]}], ids=str)
def test_the_rows_beta_and_risk_are_turned_by_one_rotation(fields):
    config = raw(n=100, T=2, engine="dense", **fields)
    eigen, turned = (selftrain.draw_trial(config, 3, basis=basis) for basis in ("eigen", "random"))
    rotation, p = np.linalg.lstsq(eigen.X, turned.X)[0], fields["p"]
    np.testing.assert_allclose(rotation.T @ rotation, np.eye(p), atol=1e-10)
    np.testing.assert_allclose(list(turned.unlabeled), list(eigen.unlabeled) @ rotation, atol=1e-10)
    np.testing.assert_allclose(turned.beta, eigen.beta @ rotation, atol=1e-10)
    np.testing.assert_array_equal(turned.y, eigen.y)
    models = np.asfortranarray(np.random.default_rng(0).standard_normal((3, p)))
    errors, covariance = models - turned.beta, rotation.T * eigen.eigenvalues @ rotation
    np.testing.assert_allclose(turned.risk(models), np.diag(errors @ covariance @ errors.T))
    assert turned.risk(models[0]).shape == ()


@pytest.mark.parametrize("design", ["fresh", "reused", "labelled"])
@pytest.mark.parametrize("fields", [ROWS["one spike"], ROWS["Rademacher rows"]], ids=["spike", "Rademacher"])
def test_a_procedure_that_ignores_the_basis_scores_the_same_in_both(fields, design):
    config = raw(n=15, trials=4, design=design, **fields)
    eigen, turned = (
        selftrain.score_procedures(config, {"mine": plain}, basis=b) for b in ("eigen", "random")
    )
    pd.testing.assert_frame_equal(turned, eigen, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("fields", [{"p": 31, "T": None}, ROWS["a power law"]], ids=["spike", "power law"])
def test_both_scorers_show_the_arrays_that_draw_trial_gives(fields):
    config, seen = raw(n=15, trials=2, **fields), []

    def rule(X, y, unlabeled, coefs):
        seen.append((X, y, unlabeled))
        np.testing.assert_allclose(coefs, plain(X, y, unlabeled), atol=1e-9)
        return 0

    def procedure(X, y, unlabeled):
        seen.append((X, y, unlabeled))
        return X[0]

    selftrain.score_rules(config, {"mine": rule})
    selftrain.score_procedures(config, {"mine": procedure})
    for i, arrays in zip([0, 1, 0, 1], seen, strict=True):
        trial = selftrain.draw_trial(config, i, basis="random")
        np.testing.assert_equal(arrays, (trial.X, trial.y, list(trial.unlabeled)))


def test_fitting_the_first_column_wins_only_in_the_eigenbasis():
    def first_column(X, y, unlabeled):
        return np.eye(X.shape[1])[0] * (X[:, 0] @ y) / (X[:, 0] @ X[:, 0])

    config, mine = raw(n=30, T=None, trials=60), {"mine": first_column}
    assert selftrain.score_procedures(config, mine, basis="eigen").difference_high.iloc[-1] < 0
    assert selftrain.score_procedures(config, mine).difference_low.iloc[-1] > 0


@pytest.mark.parametrize(
    ("call", "second"),
    [(selftrain.score_rules, {}), (selftrain.score_procedures, {}), (selftrain.draw_trial, 0)],
)
def test_an_unknown_basis_is_refused(call, second):
    with pytest.raises(selftrain.InputError, match='make it "random" or "eigen"'):
        call(raw(engine="dense"), second, basis="Random")
