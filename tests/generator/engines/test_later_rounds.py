"""Later rounds that differ from the paper's, against a separate brute-force loop."""

import numpy as np
import pytest

import selftrain
from selftrain.configs import Config, round_0_alone
from selftrain.configs.engine_specs import ENGINES
from selftrain.configs.support import IGCV, features
from selftrain.generator import engines
from tests.support.cases import config, power_law, raw, spiked

N, P, ROUNDS = 8, 20, 4


def brute_force(trial, fields):
    """The risk by round, from the words of the manual and the trial's raw draws."""

    def fit(X, y, ridge):
        return np.linalg.pinv(X.T @ X + len(X) * ridge * np.eye(P), rcond=1e-12) @ X.T @ y

    ridge, design = fields.get("ridge", 0), fields.get("design", "fresh")
    rows, labels = trial.X, trial.y
    coefs = [fit(rows, labels, ridge)]
    for batch, noise in zip(trial.unlabeled, trial.label_noise, strict=True):
        batch = trial.X if design == "labelled" else batch
        confidence = np.abs(batch @ coefs[-1])
        batch = batch[confidence >= sorted(confidence)[-fields.get("n_fresh", N)]]
        new_labels = batch @ coefs[-1] + noise
        if design == "accumulate":
            rows, labels = np.vstack([rows, batch]), np.append(labels, new_labels)
        else:
            rows, labels = batch, new_labels
        m = fields.get("momentum", 0)
        coef = m * coefs[-1] + (1 - m) * fit(rows, labels, fields.get("ridge_fresh", ridge))
        seen = trial.X @ coef
        coefs.append(coef * (seen @ trial.y) / (seen @ seen) if fields.get("rescale") else coef)
    return [(coef - trial.beta) @ np.diag(trial.eigenvalues) @ (coef - trial.beta) for coef in coefs]


@pytest.mark.parametrize(
    "fields",
    [
        {"ridge": 0.3, "ridge_fresh": 0},
        {"ridge_fresh": 0.2, "n_fresh": 30},
        {"covariance_fresh": power_law()},
        {"design": "labelled", "ridge": 0.5, "ridge_fresh": 0.1, "pseudo_label_sigma": 0.3},
        {"design": "accumulate", "ridge": 0.5, "pseudo_label_sigma": 0.3},
        {"design": "accumulate", "ridge": 0.5, "keep_share": 0.5, "n_fresh": 5},
        {"keep_share": 0.3, "pseudo_label_sigma": 0.3},
        {"keep_share": 0.5, "design": "reused", "ridge": 0.1},
        {"momentum": 0.6},
        {"rescale": True},
        {"momentum": 0.6, "rescale": True},
        {"momentum": 0.3, "ridge": 0.4, "pseudo_label_sigma": 0.3},
        {"momentum": 0.3, "rescale": True, "ridge": 0.4},
        {"momentum": 0.3, "rescale": True, "keep_share": 0.5, "design": "reused"},
        {"momentum": 0.3, "rescale": True, "ridge": 0.4, "design": "labelled"},
        {"momentum": 0.3, "rescale": True, "ridge": 0.4, "design": "accumulate"},
        {"signal": power_law(0.7)},
        {"covariance": {"kind": "spectrum", "eigenvalues": [3, 0] * 10}, "signal": [1, 1, 1] + [0] * 17},
        {
            "covariance": {"kind": "spectrum", "eigenvalues": [1] * 4 + [0] * 16},
            "covariance_fresh": spiked(4),
        },
    ],
    ids=str,
)
def test_dense_is_the_brute_force_loop(fields):
    run = config(n=N, p=P, T=ROUNDS, engine="dense", **fields)
    risk = engines.load("dense")(run, range(2))["risk"][:, 1]
    np.testing.assert_allclose(risk, brute_force(selftrain.draw_trial(run, 1), fields), rtol=1e-7)


def test_the_raw_draws_follow_the_fields():
    fields = {"covariance_fresh": spiked(1, 9), "n_fresh": 7000, "keep_share": 0.3, "signal": power_law(2)}
    trial = selftrain.draw_trial(raw(n=20_000, p=3, **fields), 0)
    batch = next(trial.unlabeled)
    assert len(batch) == 23_333
    assert trial.X.var(axis=0) == pytest.approx([25, 1, 1], rel=0.05)
    assert batch.var(axis=0) == pytest.approx([1, 9, 1], rel=0.05)
    assert trial.beta == pytest.approx([1, 1 / 4, 1 / 9])


@pytest.mark.parametrize("design", ["labelled", "accumulate"])
def test_without_ridge_or_noise_kept_rows_change_nothing(design):
    risk = engines.load("dense")(config(n=10, p=20, T=4, design=design), range(3))["risk"]
    np.testing.assert_allclose(risk, np.tile(risk[0], (5, 1)), rtol=1e-8)


@pytest.mark.parametrize(
    ("fields", "risks"),
    [
        ({"momentum": 0.5, "rescale": True}, [0.850, 0.630, 0.482, 0.384]),
        ({"keep_share": 0.25}, [0.786, 0.704, 0.767, 0.904]),
    ],
    ids=str,
)
def test_a_fast_engine_gives_the_risks_of_a_separate_program(fields, risks):
    result = selftrain.simulate(raw(covariance=spiked(9), n=12, p=30, T=4, trials=100_000, **fields))
    assert result.config.engine == "bidiagonal"
    assert (abs(result.sim_risk[1:] - risks) < 3 * result.sim_se[1:] + 0.002).all()


@pytest.mark.parametrize("engine", ["bidiagonal", "matrix_free", "dense"])
@pytest.mark.parametrize(
    "fields",
    [{"signal": [0], "sigma": 0}, {"signal": [1e-200], "sigma": 0}, {"ridge": 1e12, "T": 30}],
    ids=str,
)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_model_of_no_length_is_rescaled_without_a_nan(fields, engine):
    run = raw(n=10, trials=2, rescale=True, engine=engine, **fields)
    assert np.isfinite(selftrain.simulate(run).sim_risk).all()


def test_round_0_alone_keeps_no_setting_of_the_later_rounds():
    later = {"n_fresh": 50, "pseudo_label_sigma": 1, "covariance_fresh": spiked(2), "ridge_fresh": 1}
    later |= {"keep_share": 0.5, "design": "reused", "momentum": 0.5, "rescale": True}
    assert features(round_0_alone(config(ridge=0.1, **later))) == features(config(ridge=0.1))


def test_a_later_setting_that_repeats_round_0s_is_the_plain_run():
    assert config(ridge=1, ridge_fresh=1, covariance_fresh=spiked(25), keep_share=1) == config(ridge=1)


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"design": "labelled", "n_fresh": 50}, "draws no new rows, so n_fresh"),
        ({"design": "labelled", "keep_share": 0.5}, "keep_share cannot act"),
        ({"design": "labelled", "covariance_fresh": spiked(2)}, "covariance_fresh cannot act"),
        ({"design": "labelled", "igcv": True}, "independent of the labelled"),
        ({"design": "accumulate", "igcv": True}, "independent of the labelled"),
        ({"keep_share": 0.5, "igcv": True}, "independent of the labelled"),
        ({"momentum": 0.5, "igcv": True}, "igcv: it does not support momentum"),
        ({"rescale": True, "igcv": True}, "igcv: it does not support rescale"),
        ({"rescale": True, "n": 2, "rho": 5}, "infinite with so few labels"),
        ({"rescale": True, "engine": "spiked"}, "does not support rescale"),
        ({"momentum": 1}, "momentum: is 1"),
        ({"design": "accumulate", "pseudo_label_sigma": 1}, "accumulated rows 200 has an infinite"),
        ({"ridge": 1, "ridge_fresh": 0, "n_fresh": 200}, "set ridge_fresh above 0"),
        ({"covariance": {"kind": "spectrum", "eigenvalues": [1] * 100 + [0] * 100}}, "rank 100 and n 100"),
        ({"covariance": {"kind": "spectrum", "eigenvalues": [1, -0.1] * 100}}, "too far below 0"),
        ({"covariance": {"kind": "spectrum", "eigenvalues": [0] * 200}}, "one eigenvalue above 0"),
        ({"covariance_fresh": spiked(*[2] * 201)}, "covariance_fresh: 201 spikes"),
        ({"keep_share": 0}, "keep_share: is 0"),
        ({"keep_share": 0.5, "engine": "spiked"}, "does not support keep_share"),
        ({"leverage": "expected", "igcv": True, "design": "reused"}, "drop one of the fields"),
        ({"leverage": "expected"}, 'add "igcv": true'),
        ({"rules": ["loo"]}, 'add "igcv": true'),
        ({"rules": ["best"], "igcv": True}, r"rules[0]: is 'best'"),
        ({"signal": {"kind": "power_law"}}, "signal.alpha: is required"),
        ({"engine": "fast"}, "make it auto, or one of"),
    ],
    ids=str,
)
def test_a_combination_that_makes_no_sense_exits_2_with_the_reason(build, fields, reason):
    status, said = build({"a": raw(**fields)})
    assert (status, reason in said) == (2, True), said


def test_a_field_that_nothing_declares_is_refused_by_igcv_and_every_engine():
    class WithDropout(Config):
        dropout: float = 0.0

    plain = config(engine="dense")
    asked = WithDropout.model_construct(**dict(plain) | {"p": 200, "n_fresh": 100}, dropout=0.5)
    unasked = WithDropout.model_construct(**dict(plain) | {"p": 200, "n_fresh": 100})
    for support in (IGCV, *(engine.support for engine in ENGINES.values())):
        assert support.refusal(asked) == "it does not support dropout"
        assert support.refusal(unasked) is None
