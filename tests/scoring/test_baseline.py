"""What the scores are measured from, and the benchmark against itself."""

import warnings

import numpy as np
import pytest

import selftrain
from tests.support.cases import ISOTROPIC, power_law, raw, spiked
from tests.support.procedures import fit, plain

SCORERS = [selftrain.score_procedures, selftrain.score_rules]
STRONG = raw(covariance=spiked(1000), n=30, rho=1.5, trials=2)
NO_THEORY = {"covariance": spiked(25, 16), "signal": [1, 1], "rescale": True}
SEEDS = 40

pytestmark = pytest.mark.filterwarnings("ignore:self-training's risk is still falling")


def twin(X, y, unlabeled):
    return plain(X, y, unlabeled[::-1])


def rescaled_twin(X, y, unlabeled):
    model = fit(X, y)
    yield model
    for batch in unlabeled[::-1]:
        model = fit(batch, batch @ model)
        predicted = X @ model
        model *= predicted @ y / (predicted @ predicted)
        yield model


@pytest.mark.parametrize(
    ("fields", "procedure"), [({"T": 3}, twin), (NO_THEORY | {"T": 5}, rescaled_twin)], ids=["theory", "none"]
)
def test_self_training_ties_with_its_twin(fields, procedure):
    """The twin reads the batches backwards, so it has the same law. Chance breaks a bound once in 200."""
    config = raw(n=30, trials=60, sweep={"seed": range(SEEDS)}, **fields)
    scores = selftrain.score_procedures(config, {"twin": procedure})
    at_best = scores.query("procedure == 'twin' and t == baseline_t")
    assert 10 <= (at_best.difference > 0).sum() <= 30
    assert ((at_best.difference_low < 0) & (at_best.difference_high > 0)).sum() >= 34


def test_an_exact_copy_neither_wins_nor_loses_by_rounding():
    scores = selftrain.score_procedures(raw(n=30, T=2, trials=60), {"copy": plain})
    copy = scores.query("procedure == 'copy' and t == baseline_t")
    assert (copy.difference.item(), np.isnan(copy.difference_low.item())) == (0, True)


@pytest.mark.filterwarnings("ignore:2 of 3 batches")
def test_a_rule_gains_nothing_from_a_round_that_changes_nothing():
    def first_or_last(X, y, unlabeled, coefs):
        return 0 if selftrain.self_train(X, y, unlabeled).best_t_igcv == 0 else 3

    config = raw(n=20, T=3, trials=60, design="reused")
    mine = selftrain.score_rules(config, {"mine": first_or_last}).iloc[-1]
    assert (mine.difference, np.isnan(mine.difference_low)) == (0, True)


def test_with_no_theory_the_baseline_is_not_the_luckiest_round():
    config = raw(n=20, T=8, trials=3, sweep={"seed": range(8)}, **NO_THEORY)
    scores = selftrain.score_procedures(config, {}).query("procedure == 'self_training'")
    assert scores.difference.min() < 0
    assert (scores.query("t == baseline_t").difference == 0).all()


def test_a_theory_that_ends_early_does_not_cut_the_baseline_off():
    config = raw(covariance=spiked(20), n=60, rho=1.35, rescale=True, T=20, trials=10)
    with pytest.warns(UserWarning, match="25% off"):
        last_with_theory = selftrain.predict_risk(config).selection["t_star_theory"]
    assert selftrain.score_procedures(config, {}).baseline_t[0] > last_with_theory + 3


@pytest.mark.parametrize("score", SCORERS)
def test_a_T_that_cuts_off_the_best_round_is_flagged_and_warned_of(score):
    best = selftrain.predict_risk(STRONG | {"T": None}).selection["t_star_theory"]
    for T in (0, best - 1):
        with pytest.warns(UserWarning, match="still falling at round T, .*raise T") as caught:
            assert score(STRONG | {"T": T}, {}).at_horizon.all()
        assert [warning.filename for warning in caught] == [__file__]
    with pytest.warns(UserWarning, match="in 1 of these runs, such as run_T1"):
        swept = score(STRONG | {"T": None, "sweep": {"T": [1, best]}}, {})
    assert swept.groupby("T").at_horizon.all().tolist() == [True, False]
    with warnings.catch_warnings(action="error"):
        for T in (best, None):
            assert not score(STRONG | {"T": T}, {}).at_horizon.any()


@pytest.mark.parametrize(("T", "cut_off"), [(1, True), (8, False)])
def test_with_no_theory_other_trials_show_whether_T_cuts_the_run_off(T, cut_off):
    config = raw(n=30, T=T, trials=60, sigma=3, covariates="multivariate_t", ridge=0.01)
    assert set(selftrain.score_procedures(config, {}).at_horizon) == {cut_off}


@pytest.mark.parametrize("score", SCORERS)
def test_a_run_is_not_cut_off_if_its_next_round_has_no_stable_fit(score):
    assert not score(raw(n=30, n_fresh=60, T=0, trials=2), {}).at_horizon.any()


def test_each_run_of_a_sweep_goes_past_its_own_best_round():
    config = STRONG | {"T": None, "sweep": {"sigma": [0, 1, 3]}}
    best = selftrain.predict_risk(config).to_pandas("selection").t_star_theory.tolist()
    by_run = selftrain.score_procedures(config, {}).groupby("sigma")
    assert by_run.baseline_t.max().tolist() == best
    assert by_run.t.max().tolist() == [2 * t + 2 for t in best]


@pytest.mark.parametrize("score", SCORERS)
@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"covariates": "multivariate_t", "ridge": 0.1}, "there is no theory for this run"),
        ({"covariance": ISOTROPIC}, "is not sure to turn"),
    ],
)
def test_a_run_with_no_best_round_needs_T(score, fields, reason):
    with pytest.raises(selftrain.InputError, match=f'{reason}.*; give "T"'):
        score(raw(T=None, **fields), {})


def halves(X, y, unlabeled):
    return [model / 2 for model in plain(X, y, unlabeled)]


@pytest.mark.parametrize(
    ("baseline", "name", "t"),
    [
        ("tuned_ridge", "tuned_ridge", 0),
        ("once", "once", 0),
        (("halves", np.int64(1)), "halves", 1),
        (("self_training", 0), "self_training", 0),
    ],
)
def test_any_procedure_and_round_can_be_the_baseline(baseline, name, t):
    procedures = {"halves": halves, "once": lambda X, y, _: 0.9 * fit(X, y)}
    scores = selftrain.score_procedures(raw(n=30, trials=3), procedures, baseline=baseline)
    assert (set(scores.baseline), set(scores.baseline_t)) == ({name}, {t})
    risk = scores.set_index(["procedure", "t"]).risk[name, t]
    np.testing.assert_allclose(scores.difference, scores.risk - risk, atol=1e-12)


def test_the_interval_is_paired_with_the_chosen_baseline():
    config = raw(n=30, T=1, trials=60, engine="dense")
    row = selftrain.score_procedures(config, {"halves": halves}, baseline=("halves", 1)).iloc[0]
    differences = []
    for i in range(60):
        trial = selftrain.draw_trial(config, i)
        first, second = plain(trial.X, trial.y, trial.unlabeled)
        differences.append(trial.risk(first) - trial.risk(second / 2))
    half = selftrain.simulate(config).interval_factor[1] * np.std(differences, ddof=1) / 60**0.5
    assert [row.difference_low, row.difference_high] == pytest.approx(
        np.mean(differences) + np.array([-half, half])
    )


@pytest.mark.parametrize(
    ("baseline", "reason"),
    [
        ("halves", r'rounds 0 to 3; choose one, as in baseline=\("halves", 3\)'),
        (("halves", 4), "rounds 0 to 3"),
        (("self_training", -1), "rounds 0 to 3"),
        ("half", "make it one of self_training, tuned_ridge, halves, or a pair"),
        (("halves", 1.0), "or a pair"),
        (None, "or a pair"),
    ],
    ids=str,
)
def test_a_baseline_that_is_not_one_model_is_refused_without_running_all_trials(baseline, reason):
    with pytest.raises(selftrain.InputError, match=reason):
        selftrain.score_procedures(raw(n=20, trials=10**7), {"halves": halves}, baseline=baseline)


def test_tuned_ridge_is_refused_as_the_baseline_where_it_has_no_theory():
    config = raw(covariance=power_law(), n=20, trials=2, covariates="multivariate_t")
    with pytest.raises(selftrain.InputError, match="tuned ridge has no theory"):
        selftrain.score_procedures(config, {}, baseline="tuned_ridge")
