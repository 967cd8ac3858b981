"""Every derived column against a value that is computed here, from a trial's arrays or by hand."""

import dataclasses

import numpy as np
import pytest
from pydantic import Field
from scipy import optimize, stats

import selftrain
from selftrain.configs import Config
from selftrain.generator.summary import Summary
from selftrain.tables import assembly
from selftrain.tables.assembly import stack
from selftrain.tables.layouts import LAYOUTS, config_columns, variant
from selftrain.tables.schema import RunFacts
from selftrain.tables.view import view
from tests.support.cases import ISOTROPIC, config, power_law, raw, spiked, tables_of

TRIALS, SIGMA, RIDGE, SPIKES, SIGNAL = 150, 1.7, 0.05, np.array([30, 6, 4]), np.array([1, 0, -0.5, 0.3])
RUN = raw(
    covariance=spiked(*SPIKES),
    signal=SIGNAL,
    n=40,
    p=70,
    T=5,
    sigma=SIGMA,
    ridge=RIDGE,
    trials=TRIALS,
    igcv=True,
    rules=["loo", "holdout", "pooled"],
)
close = pytest.approx


@pytest.fixture(scope="module")
def result():
    return selftrain.simulate(RUN, jobs=1)


@pytest.fixture(scope="module")
def refitted():
    """By trial and round: the coefficients, their risk, and the RMS residual on the round's own labels."""
    coefs, residuals = np.empty((TRIALS, 6, 70)), np.empty((TRIALS, 6))
    for i in range(TRIALS):
        trial = selftrain.draw_trial(RUN, i)
        for t, X in enumerate([trial.X, *trial.unlabeled]):
            y = X @ coefs[i, t - 1] if t else trial.y
            coefs[i, t] = np.linalg.solve(X.T @ X + 40 * RIDGE * np.eye(70), X.T @ y)
            residuals[i, t] = np.sqrt(np.mean((X @ coefs[i, t] - y) ** 2))
    weights = trial.eigenvalues
    return coefs, (coefs - trial.beta) ** 2 @ weights, residuals, weights


def by_trial(result, column):
    return result.to_pandas("trials").pivot(index="trial", columns="t", values=column).to_numpy()


def test_the_trajectory(result, refitted):
    coefs, risk, residuals, weights = refitted
    moves = np.diff(coefs, axis=1) ** 2 @ weights
    assert result.t.tolist() == list(range(6))
    assert by_trial(result, "risk") == close(risk)
    assert result.sim_risk == close(risk.mean(0))
    assert result.sim_std == close(risk.std(0, ddof=1))
    assert result.sim_se == close(stats.sem(risk))
    assert (result.sim_residual, result.sim_residual_se) == (
        close(residuals.mean(0)),
        close(stats.sem(residuals)),
    )
    assert result.sim_move == close([np.nan, *moves.mean(0)], nan_ok=True)
    assert result.sim_move_se == close([np.nan, *stats.sem(moves)], nan_ok=True)


def test_bias_and_variance(result, refitted):
    coefs, risk, _, weights = refitted
    carriers = np.flatnonzero(SIGNAL)
    errors = (coefs[..., carriers] - SIGNAL[carriers]) * np.sqrt(weights[carriers])
    products = np.einsum("itj,ktj->tik", errors, errors)
    bias = products[:, ~np.eye(TRIALS, dtype=bool)].mean(axis=1)  # over distinct pairs of trials
    assert (result.sim_B, result.sim_V) == (close(bias), close(risk.mean(0) - bias))
    mean, se = errors.mean(0), stats.sem(errors)
    assert result.sim_B_se == close((2 * abs(mean) * se + 2**0.5 * se**2).sum(1))
    assert result.sim_V_se == close(result.sim_B_se + stats.sem(risk))


def test_the_directions(result, refitted):
    rows = result.to_pandas("directions")
    assert rows.direction.tolist() == [0] * 6 + [2] * 6
    for j, own in rows.groupby("direction"):
        survival = refitted[0][..., j] / SIGNAL[j]
        kept = SPIKES[j] / (SPIKES[j] + result.to_pandas("runs").kappa[0])
        assert (own.t.tolist(), set(own.eigenvalue)) == (list(range(6)), {SPIKES[j]})
        assert own.sim_survival.to_numpy() == close(survival.mean(0))
        assert own.sim_survival_se.to_numpy() == close(stats.sem(survival))
        assert own.equivalent_survival.to_numpy() == close(kept ** np.arange(1, 7))


def test_the_igcv_table(result, refitted):
    risk, igcv = refitted[1], by_trial(result, "igcv")
    trial = selftrain.draw_trial(RUN, 7)
    fit = selftrain.self_train(trial.X, trial.y, trial.unlabeled, RIDGE)
    assert igcv[7] == close(fit.igcv)
    assert (result.true_risk, result.true_risk_se) == (close(risk.mean(0)), close(stats.sem(risk)))
    assert (result.igcv, result.igcv_se) == (close(igcv.mean(0)), close(stats.sem(igcv)))
    assert result.igcv_excess == close(igcv.mean(0) - 2.89)
    assert result.igcv_gap_se == close(stats.sem(igcv - risk))
    assert result.to_pandas("igcv").t.tolist() == list(range(6))


def test_the_selection(result, refitted):
    risk, row = refitted[1], result.selection
    best = risk.mean(0).argmin()
    assert 0 < best < 5
    assert (row["t_star_true"], row["at_horizon"]) == (best, False)
    assert (row["t_star_theory"], row["t_star_igcv"]) == (result.theory_R.argmin(), result.igcv.argmin())
    assert (row["best_risk"], row["best_risk_se"]) == close((risk[:, best].mean(), stats.sem(risk[:, best])))
    assert row["gain"] == close((risk[:, 0] - risk[:, best]).mean() / risk[:, 0].mean())
    of_igcv = result.to_arrow("stopping").to_pylist()[0]
    assert all(row[name] == value for name, value in of_igcv.items() if name.startswith(("share", "regret")))


@pytest.mark.parametrize("rule", ["igcv", "loo", "holdout", "pooled", "theory"])
def test_each_rules_scores(result, refitted, rule):
    risk, row = refitted[1], result.to_pandas("stopping").set_index("rule").loc[rule]
    picks = [result.theory_R.argmin()] * TRIALS if rule == "theory" else by_trial(result, rule).argmin(1)
    chosen = np.array([risk[i, t] for i, t in enumerate(picks)])
    distances, losses = abs(picks - risk.argmin(1)), chosen - risk.min(1)
    assert {0, 1, 2} <= set(distances)
    for name, hits in (("share_exact", sum(distances == 0)), ("share_within_1", sum(distances < 2))):
        interval = stats.binomtest(hits, TRIALS).proportion_ci()
        assert (row[name], row[f"{name}_low"], row[f"{name}_high"]) == close((hits / TRIALS, *interval))
    assert (row.risk, row.risk_se) == close((chosen.mean(), stats.sem(chosen)))
    assert (row.regret, row.regret_se) == close((losses.mean(), stats.sem(losses)))
    # The misses are the sample, so the interval widens as if they were all the trials.
    widening = (result.interval_factor[-1] / stats.norm.ppf(0.975) - 1) * TRIALS / sum(distances > 0)
    half = stats.norm.ppf(0.975) * (1 + widening) * stats.sem(losses)
    assert (row.regret_low, row.regret_high) == close((losses.mean() - half, losses.mean() + half), rel=1e-5)
    assert np.isnan([row.pilot_risk, row.pilot_risk_se]).tolist() == [rule != "pooled"] * 2


def test_the_pilots_risk(result):
    from selftrain.generator import engines

    (pilot,) = engines.load("dense")(result.config, range(TRIALS))["pilot"]
    row = result.to_pandas("stopping").set_index("rule").loc["pooled"]
    assert (row.pilot_risk, row.pilot_risk_se) == close((pilot.mean(), stats.sem(pilot)))


def test_a_fixed_round_of_0_is_near_rounds_0_and_1_only():
    result = selftrain.simulate(raw(covariance=spiked(3), n=20, sigma=0.7, trials=100, igcv=True))
    best, row = by_trial(result, "risk").argmin(1), result.to_pandas("stopping").iloc[-1]
    assert (result.selection["t_star_theory"], set(best) > {0, 1}) == (0, True)
    assert (row.share_exact, row.share_within_1) == close((np.mean(best == 0), np.mean(best <= 1)))


@pytest.mark.parametrize(("hits", "interval"), [(0, (0, 1 - 0.025**0.1)), (10, (0.025**0.1, 1))])
def test_a_shares_interval_at_its_ends(hits, interval):
    assert assembly._clopper_pearson(hits, 10) == close(interval)


def test_shares_and_regret_use_the_trials_that_are_not_published():
    from selftrain.generator import engines
    from selftrain.generator.summary import blocks

    run = config(n=30, trials=700, igcv=True, leverage="expected")
    result, parts = selftrain.simulate(run), [engines.load(run.engine)(run, trials) for trials in blocks(run)]
    risk, igcv = (np.hstack([part[name] for part in parts]) for name in ("risk", "igcv"))
    assert by_trial(result, "igcv") == close(igcv[:, :200].T)
    assert result.selection["share_exact"] == close(np.mean(igcv.argmin(0) == risk.argmin(0)))
    assert result.selection["regret"] == close(np.mean(risk[igcv.argmin(0), range(700)] - risk.min(0)))
    assert set(result.leverage) == {result.selection["leverage"]} == {"expected"}


@pytest.mark.parametrize(
    ("gap", "step_error", "error", "factor", "resolved"),
    [
        (0.21, 0.1, 1, [2, 2, 2], True),  # the steps' errors are the tighter bound
        (0.19, 0.1, 1, [2, 2, 2], False),
        (0.41, 1, 0.1, [2, 2, 2], True),  # the two ends' errors are
        (0.39, 1, 0.1, [2, 2, 2], False),
        (0.21, 0.1, 1, [2, 3, 2], False),  # the wider of two factors counts
        (0.21, 0.1, 1, [2, 2, 3], False),
        (9, 0.1, 1, [2, 2, np.nan], False),
        (1e-12, 0, 0, [2, 2, 2], False),  # a tie
        (1e-8, 0, 0, [2, 2, 2], True),
    ],
)
def test_resolved_needs_every_other_round_to_be_surely_worse(gap, step_error, error, factor, resolved):
    squares = {"risk": np.full(3, 2 * error**2), "rise": np.full(2, 2 * step_error**2)}  # of two trials
    for risk in ([9, 1, 1 + gap], [1 + gap, 1, 9]):
        summary = Summary(2, {"risk": np.array(risk, dtype=float)}, squares, {})
        assert assembly._is_resolved(config(T=2), summary, np.array(factor), 1) == resolved
        factor = factor[::-1]


def test_the_theory_columns_of_one_spike():
    result = selftrain.predict_risk(raw(n=500))
    k = 25 / 26
    assert result.theory_R == close([1.078337367, 0.700523089, 0.623028932, 0.718916235], abs=1e-9)
    assert result.exact_R.tolist() == result.theory_R.tolist() == (result.theory_B + result.theory_V).tolist()
    assert result.theory_B == close(result.closed_form_B, rel=0.02)
    assert result.closed_form_B == close(25 * (1 - k ** np.arange(1, 5)) ** 2)
    assert result.closed_form_V[0] == close(1 + 25 / 26**2)
    assert result.closed_form_R == close(result.closed_form_B + result.closed_form_V)
    assert set(result.theory_source) == {"exact"}


def test_the_two_theories_pick_their_own_rounds():
    result = selftrain.predict_risk(raw(covariance=spiked(1e4), n=10, rho=1.3, T=90))
    row = result.selection
    assert (row["t_star_theory"], row["t_star_closed_form"]) == (
        result.exact_R.argmin(),
        result.closed_form_R.argmin(),
    )
    assert row["t_star_theory"] != row["t_star_closed_form"]


def test_the_equivalent_stands_in_where_no_exact_mean_is_known():
    result = selftrain.simulate(raw(covariance=power_law(), signal=[1, 2], trials=1))
    values = 1 / np.arange(1, 201)
    kappa = optimize.brentq(lambda kappa: np.mean(values / (values + kappa)) - 0.5, 1e-6, 1)
    assert result.equivalent_B[0] == close((values[:2] * [1, 4] * (kappa / (values[:2] + kappa)) ** 2).sum())
    assert (result.theory_R, result.theory_B) == (close(result.equivalent_R), close(result.equivalent_B))
    assert np.isnan([result.exact_R, result.closed_form_R, result.closed_form_B, result.closed_form_V]).all()
    assert (set(result.theory_source), result.selection["t_star_closed_form"]) == ({"equivalent"}, None)
    assert result.to_pandas("runs").loc[0, ["null_risk", "kappa"]].tolist() == close([3, kappa])


def test_tuned_ridge_is_the_textbook_optimum_for_isotropic_rows():
    row = selftrain.predict_risk(raw(covariance=ISOTROPIC, signal=[2], sigma=3)).selection
    assert row["tuned_ridge"] == close(2 * 9 / 4, rel=1e-3)  # ρσ²/r²
    fit = selftrain.predict_risk(raw(covariance=ISOTROPIC, signal=[2], sigma=3, ridge=4.5))
    assert row["tuned_ridge_risk"] == close(fit.equivalent_R[0])


@pytest.mark.parametrize(
    ("fields", "table", "nulls"),
    [
        (
            {"trials": 1},
            "trajectories",
            ["sim_std", "sim_se", "sim_B", "sim_V", "sim_residual", "sim_move_se"],
        ),
        (
            {"trials": 29, "engine": "dense"},
            "trajectories",
            ["sim_se", "sim_B_se", "sim_V_se", "sim_move_se"],
        ),
        ({"trials": 9, "igcv": True}, "igcv", ["igcv_se", "true_risk_se", "igcv_gap_se", "interval_factor"]),
        (
            {"trials": 9, "igcv": True, "rules": ["pooled"]},
            "stopping",
            ["regret_se", "risk_se", "pilot_risk_se"],
        ),
        ({"trials": 9, "covariance": spiked(9, 3)}, "directions", ["sim_survival_se"]),
        ({"keep_share": 0.5, "covariance": spiked(9, 3)}, "directions", ["equivalent_survival"]),
        ({"design": "accumulate"}, "trajectories", ["theory_R", "theory_B", "theory_source", "equivalent_R"]),
        (
            {"design": "accumulate"},
            "selection",
            [
                "t_star_theory",
                "theory_best_risk",
                "theory_gain",
                "theory_at_horizon",
                "t_star_igcv",
                "regret",
                "leverage",
            ],
        ),
        (
            {"design": "accumulate"},
            "runs",
            ["kappa", "ridge_fresh", "covariance_fresh", "alpha", "signal_alpha"],
        ),
        ({"rho": 0.5, "sigma": 0}, "selection", ["gain", "theory_gain"]),
        ({"covariates": "multivariate_t"}, "selection", ["tuned_ridge", "tuned_ridge_risk"]),
        ({}, "trials", ["igcv", "loo", "holdout", "pooled"]),
    ],
)
def test_what_does_not_apply_is_null(fields, table, nulls):
    rows = selftrain.simulate(raw(n=40, **fields)).to_arrow(table)
    assert [rows[name].null_count for name in nulls] == [len(rows)] * len(nulls)


def test_a_rule_has_no_interval_if_any_round_that_it_may_pick_has_none():
    late = raw(n=20, p=60, T=30, trials=200, igcv=True, leverage="expected", sigma=3)
    result = selftrain.simulate(late)
    assert np.isnan(result.sim_se[[1, -1]]).tolist() == [False, True]
    assert result.to_pandas("stopping").risk_se.isna().tolist() == [True, True]


def test_which_columns_may_be_null():
    required = {name: [c.name for c in LAYOUTS[name].columns if not c.nullable] for name in LAYOUTS}
    context = ["n", "p", "rho", "sigma", "ridge"]
    assert required["trajectories"] == ["run_id", "t", "sim_risk", *context]
    assert required["selection"] == ["run_id", "t_star_true", "at_horizon", "resolved", "best_risk", *context]
    assert not {"signal", "spikes", "ridge_fresh", "covariance_fresh"} & set(required["runs"])


def test_only_spikes_with_signal_are_followed_and_at_most_ten():
    assert "directions" not in selftrain.simulate(raw(signal=[1, 1])).tables
    many = selftrain.simulate(raw(covariance=spiked(*range(2, 15)), signal=[0] + [1] * 20, trials=2))
    assert many.to_pandas("directions").direction.unique().tolist() == list(range(1, 11))


@pytest.mark.parametrize(
    ("fields", "label"),
    [
        ({"igcv": True, "leverage": "expected", "n_fresh": 100, "sigma": 2}, None),
        ({"covariance": power_law(2), "signal": [1] * 10}, None),
        ({"covariance": ISOTROPIC}, None),
        ({"ridge": 0.5, "ridge_fresh": 0}, "ridge_fresh=0; ridge=0.5"),
        ({"signal": []}, "signal=0"),
        ({"covariance": spiked(9, 3), "signal": [1, 0, 1, 2]}, "covariance=spiked 9 3; signal=1 0 1 2"),
        ({"signal": [1] * 10}, "signal=1 1 1 1 ... (10)"),
        ({"covariance": power_law(), "signal": power_law(2)}, "signal=power_law 2"),
        ({"covariance": {"kind": "spectrum", "eigenvalues": [1] * 200}}, "covariance=spectrum; signal=1"),
        ({"design": "reused", "n_fresh": 50}, "n_fresh=50; design=reused"),
    ],
)
def test_variant_says_what_differs_from_the_paper(fields, label):
    assert variant(config(**fields)) == label


def test_the_runs_table_holds_every_setting():
    fields = {
        "covariance": spiked(4, 9),
        "covariance_fresh": power_law(2),
        "signal": power_law(3),
        "ridge_fresh": 1,
    }
    (row,) = selftrain.simulate(raw(trials=1, **fields)).to_arrow("runs").to_pylist()
    assert set(Config.model_fields) <= set(row)
    expected = {
        "covariance": "spiked",
        "spikes": [4, 9],
        "spike": 9,
        "alpha": None,
        "ridge_fresh": 1,
        "rules": [],
    }
    expected |= {
        "covariance_fresh": "power_law",
        "covariance_fresh_alpha": 2,
        "signal": None,
        "signal_alpha": 3,
    }
    assert row.items() >= (expected | {"leverage": "exact", "n": 100, "p": 200, "run_id": "run"}).items()


def test_a_new_field_reaches_the_runs_table_by_itself():
    class Described(Config):
        dropout: float | None = Field(None, description="the share dropped")

    class Undescribed(Config):
        dropout: float = 0

    assert config_columns(Described)[-1][:4] == ("dropout", "double", "the share dropped", True)
    with pytest.raises(TypeError, match="needs a description"):
        config_columns(Undescribed)


def test_a_misspelt_column_fails_and_is_not_published_as_null():
    with pytest.raises(TypeError, match="kapa"):
        RunFacts(null_risk=1, kapa=1)
    with pytest.raises(KeyError, match="kappa"):
        stack(LAYOUTS["runs"].columns[-2:], [{"null_risk": 1, "kapa": 1}])


def test_the_view_gives_back_each_runs_own_rows():
    runs = {
        "a": config(n=20, igcv=True, trials=4),
        "b": config(covariance=spiked(9, 3), T=1),
        "c": config(T=0),
    }
    for run in view(tables_of(runs), runs):
        alone = selftrain.simulate(runs[run.run_id])
        assert run.curve.sim_risk.tolist() == alone.sim_risk.tolist()
        assert run.by_trial(run.trials.risk).T.tolist() == by_trial(alone, "risk").tolist()
        for name, value in dataclasses.asdict(run.selection).items():
            assert value == alone.selection[name] or (np.isnan(value) and alone.selection[name] is None)
        assert (list(run.stopping), run.igcv is None) == (
            (["igcv", "theory"], False) if run.config.igcv else ([], True)
        )
        assert (run.directions is not None) == (run.run_id == "b")


@pytest.mark.parametrize(("T", "best", "still_falling"), [(1, 1, True), (3, 1, False)])
def test_the_theorys_best_risk_and_gain_by_a_separate_programs_values(T, best, still_falling):
    fields = raw(covariance=spiked(9), n=12, p=30, T=T, sigma=(5 / 3) ** 0.5)
    row = selftrain.simulate(fields).selection
    assert (row["t_star_theory"], row["theory_at_horizon"]) == (best, still_falling)
    assert (row["theory_best_risk"], row["theory_gain"]) == close(
        (1.575733, 1 - 1.575733 / 1.671397), abs=1e-6
    )
