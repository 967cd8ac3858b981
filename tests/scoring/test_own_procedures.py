"""`score_procedures`, against a plain loop over the trials."""

import numpy as np
import pandas as pd
import pytest

import selftrain
from tests.support.cases import raw

SCORED = raw(n=30, T=4, trials=60, engine="dense")
P = 60


def fit(X, y):
    return np.linalg.lstsq(X, y)[0]


def plain(X, y, unlabeled):
    models = [fit(X, y)]
    for batch in unlabeled:
        models.append(fit(batch, batch @ models[-1]))
    return models


def halves(X, y, unlabeled):
    return plain(X, y, [batch[:15] for batch in unlabeled[:2]])


def test_the_scores_are_those_of_a_loop_over_the_trials():
    theory = selftrain.predict_risk(SCORED).selection
    penalty = 30 * theory["tuned_ridge"]
    procedures = {
        "self_training": plain,
        "tuned_ridge": lambda X, y, _: [np.linalg.solve(X.T @ X + penalty * np.eye(P), X.T @ y)],
        "halves": halves,
        "zero": lambda *_: [np.zeros(P)],
    }
    trials = [selftrain.draw_trial(SCORED, i) for i in range(60)]
    risks = np.array(
        [
            np.concatenate(
                [each.risk(np.array(f(each.X, each.y, list(each.unlabeled)))) for f in procedures.values()]
            )
            for each in trials
        ]
    )
    differences = risks - risks[:, [theory["t_star_theory"]]]

    scores = selftrain.score_procedures(SCORED, {"halves": halves, "zero": lambda *_: [0] * P})
    assert scores.procedure.tolist() == ["self_training"] * 5 + ["tuned_ridge"] + ["halves"] * 3 + ["zero"]
    assert scores.t.tolist() == [0, 1, 2, 3, 4, 0, 0, 1, 2, 0]
    np.testing.assert_allclose(scores.risk, risks.mean(axis=0))
    np.testing.assert_allclose(scores.risk_se, risks.std(axis=0, ddof=1) / 60**0.5, atol=1e-12)
    np.testing.assert_allclose(scores.difference, differences.mean(axis=0), atol=1e-12)

    simulated = selftrain.simulate(SCORED)
    factor = simulated.interval_factor[np.maximum(scores.t, theory["t_star_theory"])]
    half = factor * differences.std(axis=0, ddof=1) / 60**0.5
    half[theory["t_star_theory"]] = np.nan  # a round has no interval against itself
    np.testing.assert_allclose(scores.difference_low, differences.mean(axis=0) - half)
    np.testing.assert_allclose(scores.difference_high, differences.mean(axis=0) + half)


def test_the_interval_covers_the_exact_difference():
    config = SCORED | {"T": 2, "sweep": {"seed": range(100)}}
    scores = selftrain.score_procedures(config, {}).query("procedure == 'self_training' and t == 0")
    exact = selftrain.predict_risk(SCORED | {"T": 2}).exact_R
    truth = exact[0] - exact.min()
    assert ((scores.difference_low < truth) & (truth < scores.difference_high)).sum() >= 90


def test_a_run_with_no_theory_is_compared_at_its_simulated_best_round():
    config = SCORED | {"covariates": "multivariate_t", "ridge": 0.1, "igcv": True}
    scores, risk = selftrain.score_procedures(config, {}), selftrain.simulate(config).sim_risk
    assert set(scores.procedure) == {"self_training"}
    np.testing.assert_allclose(scores.difference, risk - risk.min(), atol=1e-12)


def test_the_theorys_best_round_counts_even_if_the_trials_favour_another():
    config = raw(n=30, T=4, trials=1, sweep={"seed": range(12)})
    scores = selftrain.score_procedures(config, {}).query("procedure == 'self_training'")
    best = selftrain.predict_risk(SCORED).selection["t_star_theory"]
    assert (set(scores.query("difference == 0").t), scores.difference.min() < 0) == ({best}, True)
    assert scores[["risk_se", "difference_low"]].isna().all(axis=None)


def test_a_sweep_gives_the_same_on_any_number_of_cores_and_shows_progress(monkeypatch, terminal):
    def vandal(X, y, unlabeled):
        for array in (X, y, *unlabeled):
            array[...] = 0
        yield X[0]

    config = SCORED | {"trials": 5, "sweep": {"n_fresh": [20, 30]}}
    alone = selftrain.score_procedures(config, {"halves": halves}, jobs=1)
    monkeypatch.setattr("selftrain.runner.workers.START_SECONDS", 0)
    monkeypatch.setattr("selftrain.progress.QUIET_SECONDS", 0)
    with terminal:
        shared = selftrain.score_procedures(config, {"vandal": vandal, "halves": halves}, jobs=2)
    assert "Scoring" in terminal.getvalue()
    assert alone.n_fresh.tolist() == [20] * 9 + [30] * 9
    pd.testing.assert_frame_equal(shared.query("procedure != 'vandal'").reset_index(drop=True), alone)


BAD = {
    "too short": (np.zeros(P - 1), r"the shape \(59,\); return 60 real"),
    "a column": (np.zeros((P, 1)), r"the shape \(60, 1\)"),
    "no model": (np.zeros((0, P)), r"the shape \(0, 60\)"),
    "three axes": (np.zeros((2, 1, P)), "the shape"),
    "ragged": ([np.zeros(P), np.zeros(2)], "different lengths"),
    "nothing": (None, "it returned None"),
    "complex": (np.zeros((2, P), complex), "real coefficients"),
    "NaN": ([np.zeros(P), np.full(P, np.nan)], "round 1's model has a NaN"),
    "huge": (np.full((2, P), 1e200), "too large"),
    "more rounds": (np.zeros((3, P)), "rounds went from 2 to 3"),
}


@pytest.mark.parametrize(("answer", "reason"), BAD.values(), ids=BAD)
def test_a_bad_answer_names_the_procedure_and_the_trial(answer, reason):
    answers = iter([np.zeros((2, P)), np.zeros((2, P)), answer])
    with pytest.raises(selftrain.InputError, match=f'procedure "bad", trial 2: .*{reason}'):
        selftrain.score_procedures(SCORED, {"bad": lambda *_: next(answers)})


def test_an_error_in_a_generator_names_the_procedure_and_keeps_its_cause():
    with pytest.raises(selftrain.InputError, match='procedure "bad", trial 0: it raised KeyError') as caught:
        selftrain.score_procedures(SCORED, {"bad": lambda *_: ({}[key] for key in "x")})
    assert isinstance(caught.value.__cause__, KeyError)


@pytest.mark.parametrize("procedures", [plain, {"tuned_ridge": plain}, {"mine": 2}], ids=range(3))
def test_procedures_must_be_functions_with_names_of_their_own(procedures):
    with pytest.raises(selftrain.InputError, match="function"):
        selftrain.score_procedures(SCORED, procedures)
