"""`score_rules`, and how a user's functions are run."""

import importlib
import os
import random
import threading

import numpy as np
import pandas as pd
import pytest

import selftrain
from tests.support.cases import raw

SCORED = raw(n=20, T=4, trials=120)

pytestmark = pytest.mark.filterwarnings("ignore:self-training's risk is still falling")


def smallest_model(X, y, unlabeled, coefs):
    return np.argmin(
        np.abs(np.vstack(unlabeled) @ coefs.T).mean(axis=0) + np.abs(X @ coefs.T - y[:, None]).mean(axis=0)
    )


def test_own_rules_are_scored_as_a_loop_over_the_trials_scores_them():
    rules = {"mine": smallest_model, "two": lambda *_: 2}
    scores = selftrain.score_rules(SCORED, rules).set_index("rule")
    picks, risks = [], []
    for i in range(SCORED["trials"]):
        trial = selftrain.draw_trial(SCORED | {"engine": "dense"}, i)
        fit = selftrain.self_train(trial.X, trial.y, trial.unlabeled)
        own = (rule(trial.X, trial.y, list(trial.unlabeled), fit.coefs) for rule in rules.values())
        picks.append([fit.best_t_igcv, fit.best_t, *own])
        risks.append(trial.risk(fit.coefs))
    picks, risks = np.array(picks), np.array(risks)
    picked = np.take_along_axis(risks, picks, axis=1)
    difference = picked - picked[:, :1]
    assert list(scores.index) == ["igcv", "loo", "mine", "two"]
    np.testing.assert_allclose(scores.regret, picked.mean(axis=0) - risks.min(axis=1).mean())
    np.testing.assert_allclose(scores.share_exact, (picks == risks.argmin(axis=1)[:, None]).mean(axis=0))
    np.testing.assert_allclose(scores.difference, difference.mean(axis=0), atol=1e-12)
    two, se = scores.loc["two"], difference[:, 3].std(ddof=1) / 120**0.5
    assert (two.difference_se, (two.difference_low + two.difference_high) / 2) == pytest.approx(
        (se, two.difference)
    )
    assert 1.96 < (two.difference_high - two.difference) / se < 3
    assert np.isnan(scores.difference_low["igcv"])
    assert set(scores.interval_factor) == {selftrain.simulate(SCORED).interval_factor[-1]}

    built = (
        selftrain.simulate(SCORED | {"igcv": True, "rules": ["loo"]}).to_pandas("stopping").set_index("rule")
    )
    pd.testing.assert_frame_equal(scores[built.columns][:2], built[:2], check_dtype=False)


def test_a_rule_that_changes_its_arguments_spoils_no_other():
    def vandal(X, y, unlabeled, coefs):
        for array in (X, y, *unlabeled, coefs):
            array[...] = 0
        return 0

    config = SCORED | {"trials": 8, "design": "reused", "sweep": {"n_fresh": [15, 20]}}
    alone, after = (
        selftrain.score_rules(config, first | {"mine": smallest_model}) for first in ({}, {"v": vandal})
    )
    assert alone.n_fresh.tolist() == [15] * 3 + [20] * 3
    pd.testing.assert_frame_equal(after.query("rule != 'v'").reset_index(drop=True), alone)


@pytest.fixture
def in_workers(monkeypatch):
    """Even quick work goes to other processes, a few trials at a time."""
    monkeypatch.setattr("selftrain.runner.workers.START_SECONDS", 0)
    monkeypatch.setattr("selftrain.scoring.running.TASK_ENTRIES", 2**16)
    monkeypatch.setattr("selftrain.scoring.running.TASKS_AHEAD", 4)


@pytest.mark.usefixtures("in_workers")
def test_rules_run_here_in_trial_order_and_score_the_same_on_any_number_of_cores():
    config, lock = SCORED | {"trials": 24}, threading.Lock()

    def scores(jobs):
        random.seed(0)
        seen = []

        def dice(X, y, unlabeled, coefs):
            with lock:  # which cannot be sent to another process
                seen.append((os.getpid(), y[0]))
            return random.randrange(5)

        return selftrain.score_rules(config, {"mine": smallest_model, "dice": dice}, jobs), seen

    (alone, _), (shared, seen) = scores(1), scores(2)
    pd.testing.assert_frame_equal(shared, alone, check_exact=True)
    assert seen == [
        (os.getpid(), selftrain.draw_trial(config | {"engine": "dense"}, i).y[0]) for i in range(24)
    ]


@pytest.mark.usefixtures("in_workers")
def test_a_rule_is_scored_as_it_stands_after_an_edit(tmp_path, monkeypatch):
    config, file = SCORED | {"trials": 12}, tmp_path / "my_rules.py"
    by_round = selftrain.simulate(config | {"engine": "dense"}).sim_risk

    def risk():
        return selftrain.score_rules(config, {"mine": module.mine}, jobs=2).risk.iloc[-1]

    monkeypatch.syspath_prepend(tmp_path)
    file.write_text("def mine(*_): return 4\n")
    module = importlib.import_module("my_rules")
    assert risk() == pytest.approx(by_round[4])
    file.write_text("ROUND = 2\ndef mine(*_): return ROUND\n")
    importlib.reload(module)
    assert risk() == pytest.approx(by_round[2])
    module.ROUND = 0
    assert risk() == pytest.approx(by_round[0])


def test_the_configs_own_rules_are_scored_too():
    scores = selftrain.score_rules(SCORED | {"trials": 2, "rules": ["holdout"]}, {"mine": smallest_model})
    assert scores.rule.tolist() == ["igcv", "loo", "holdout", "mine"]


@pytest.mark.parametrize("score", [selftrain.score_rules, selftrain.score_procedures])
def test_a_typo_is_reported_as_a_typo(score):
    with pytest.raises(selftrain.InputError, match=r'^the config cannot be run:\n  sigm: .*"sigma"\?$'):
        score(SCORED | {"sigm": 1}, {})


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"n": 2000, "T": 100}, "batches would need over 8 GB; lower n, p or T"),
        ({"n": 20_000, "leverage": "expected"}, "past the limit of 8"),
        ({"keep_share": 0.5}, "compares your rules with iGCV, but it does not support keep_share"),
    ],
)
def test_a_run_that_cannot_be_scored_is_refused_with_the_reason(fields, reason):
    with pytest.raises(selftrain.InputError, match=reason):
        selftrain.score_rules(SCORED | fields, {"mine": smallest_model})


class Tensor:
    def __array__(self, dtype=None, copy=None):
        return np.array(2)


@pytest.mark.parametrize("answer", [np.array(2), np.uint8(2), Tensor()], ids=["array", "scalar", "tensor"])
def test_a_round_may_come_from_an_array_library(answer):
    config = SCORED | {"trials": 2, "engine": "dense"}
    scores = selftrain.score_rules(config, {"mine": lambda *_: answer})
    assert scores.risk.iloc[-1] == pytest.approx(selftrain.simulate(config).sim_risk[2])


@pytest.mark.parametrize(
    "answer", [-1, 5, 1.5, None, True, "2", np.array([1, 2]), float("nan"), np.array(True), 10**30], ids=repr
)
def test_a_rule_that_names_no_round_is_named_with_its_trial(answer):
    answers = iter([0, 4, answer])
    with pytest.raises(selftrain.InputError, match=r'rule "bad", trial 2: it returned .*from 0 to 4'):
        selftrain.score_rules(SCORED, {"bad": lambda *_: next(answers)}, jobs=1)


def test_a_rule_that_raises_keeps_its_error_as_the_cause():
    with pytest.raises(selftrain.InputError, match='rule "bad", trial 0: it raised KeyError') as caught:
        selftrain.score_rules(SCORED, {"bad": lambda *_: {}["x"]})
    assert isinstance(caught.value.__cause__, KeyError)


@pytest.mark.parametrize("rules", [[min], {"igcv": min}, {"mine": 2}, {1: min}], ids=range(4))
def test_rules_must_be_functions_with_names_of_their_own(rules):
    with pytest.raises(selftrain.InputError, match="function"):
        selftrain.score_rules(SCORED, rules)
