"""`score_procedures`, against a plain loop over the trials."""

import numpy as np
import pandas as pd
import pytest

import selftrain
from tests.support.cases import raw
from tests.support.procedures import plain

SCORED = raw(n=30, T=4, trials=60, engine="dense")
P = 60

pytestmark = pytest.mark.filterwarnings("ignore:self-training's risk is still falling")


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
    np.testing.assert_array_equal(scores.interval_factor, simulated.interval_factor[scores.t])
    assert (set(scores.baseline), set(scores.baseline_t)) == ({"self_training"}, {theory["t_star_theory"]})
    factor = simulated.interval_factor[np.maximum(scores.t, theory["t_star_theory"])]
    half = factor * differences.std(axis=0, ddof=1) / 60**0.5
    half[theory["t_star_theory"]] = np.nan  # a round has no interval against itself
    np.testing.assert_allclose(scores.difference_low, differences.mean(axis=0) - half)
    np.testing.assert_allclose(scores.difference_high, differences.mean(axis=0) + half)


def test_the_interval_covers_the_exact_difference():
    config = SCORED | {"T": 2, "sweep": {"seed": range(100)}}
    scores = selftrain.score_procedures(config, {}, basis="eigen")
    scores = scores.query("procedure == 'self_training' and t == 0")
    exact = selftrain.predict_risk(SCORED | {"T": 2}).exact_R
    truth = exact[0] - exact.min()
    assert ((scores.difference_low < truth) & (truth < scores.difference_high)).sum() >= 90


def test_a_run_with_no_theory_has_no_tuned_ridge():
    config = SCORED | {"covariates": "multivariate_t", "ridge": 0.1, "igcv": True}
    scores, risk = selftrain.score_procedures(config, {}), selftrain.simulate(config).sim_risk
    assert set(scores.procedure) == {"self_training"}
    np.testing.assert_allclose(scores.difference, risk - risk[scores.baseline_t], atol=1e-12)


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


class Tensor:
    """Like PyTorch's, it becomes an array that shares its memory, unless it has a gradient."""

    def __init__(self, values, has_gradient=False):
        self.values, self.has_gradient = values, has_gradient

    def detach(self):
        return Tensor(self.values)

    def __array__(self, dtype=None, copy=None):
        if self.has_gradient:
            raise RuntimeError("it has a gradient")
        return self.values


class OnAnotherDevice:
    def __array__(self, dtype=None, copy=None):
        raise TypeError("copy it to the host first")


def in_place(wrap):
    def models(rows):
        model = np.zeros(P)
        for row in rows:
            model[:] = row
            yield wrap(model)

    return models


FORMS = {
    "an array": np.array,
    "plain lists": lambda rows: rows.tolist(),
    "a tuple of an array's rows": tuple,
    "a list of an array's columns": lambda rows: list(rows.T.copy().T),
    "a list of one-row matrices": lambda rows: [row[None] for row in rows],
    "long doubles": lambda rows: rows.astype(np.longdouble),
    "a data frame": pd.DataFrame,
    "a tensor with a gradient": lambda rows: Tensor(rows, has_gradient=True),
    "a list of those": lambda rows: [Tensor(row, has_gradient=True) for row in rows],
    "an array updated in place": in_place(np.asarray),
    "a tensor updated in place": in_place(Tensor),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_models_are_scored_in_any_usual_form(form):
    config = SCORED | {"trials": 2}
    scores = selftrain.score_procedures(config, {"mine": lambda *data: form(np.array(plain(*data)))})
    np.testing.assert_allclose(scores.risk[-5:], selftrain.simulate(config).sim_risk)


def test_a_list_of_as_many_models_as_columns_is_in_no_doubt():
    scores = selftrain.score_procedures(
        SCORED | {"trials": 1}, {"mine": lambda *_: list(np.eye(P))}, basis="eigen"
    )
    assert scores.risk[-P:].tolist() == [0] + [26] * (P - 1)


ROWS = np.zeros((3, P))
BAD = {
    "one array twice": ([ROWS[0], ROWS[1], ROWS[0]], "share memory.*append a copy"),
    "one list twice": ([[0] * P] * 2, "share memory"),
    "one tensor's memory twice": ([Tensor(ROWS[0]), Tensor(ROWS[:1])], "share memory"),
    "overlapping views": ([ROWS.ravel()[1 : P + 1], ROWS[0]], "share memory"),
    "square": (np.eye(P), r"square array.*list\(array.T\)"),
    "unreadable": (OnAnotherDevice(), "copy it to the host first"),
    "masked": (np.ma.masked_all((2, P)), "real coefficients"),
    "an empty list": ([], r"the shape \(0,\)"),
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
