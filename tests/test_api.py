"""The Python interface, and the summaries behind it."""

import doctest
import json
import re
import runpy
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

import selftrain
from selftrain import project
from selftrain.generator import SAMPLER_VERSION, engines
from selftrain.generator.summary import blocks
from tests.support.cases import config, power_law, raw


def rows_of(folder, table, run_id):
    return pd.read_parquet(folder / f"data/{table}.parquet").query("run_id == @run_id").reset_index(drop=True)


@pytest.mark.parametrize("run_id", ["u_shape_rho2", "power_law_rho2", "igcv_size_n50"])
def test_simulate_and_predict_risk_give_the_published_rows(reduced, run_id):
    run, rows = (
        json.loads((reduced / "configs.json").read_text())[run_id],
        rows_of(reduced, "trajectories", run_id),
    )
    result = selftrain.simulate(selftrain.Config(**run))
    pd.testing.assert_frame_equal(result.to_pandas().iloc[:, 1:], rows.iloc[:, 1:], check_exact=True)
    assert result.sim_risk.tolist() == rows.sim_risk.tolist()
    theory = selftrain.predict_risk(run)
    assert theory.theory_R.tolist() == theory.to_arrow()["theory_R"].to_pylist() == rows.theory_R.tolist()
    assert theory.selection["t_star_theory"] == result.selection["t_star_theory"] == rows.theory_R.argmin()


@pytest.mark.parametrize("run_id", ["igcv_rho2", "igcv_joint_ridge1"])
def test_self_train_on_a_drawn_trial_gives_its_published_rows(reduced, run_id):
    run, rows = (
        json.loads((reduced / "configs.json").read_text())[run_id],
        rows_of(reduced, "trials", run_id),
    )
    trial = selftrain.draw_trial(run, 1)
    fit = selftrain.self_train(trial.X, trial.y, trial.unlabeled, run["ridge"])
    np.testing.assert_allclose(trial.risk(fit.coefs), rows.query("trial == 1").risk, rtol=1e-9)
    np.testing.assert_allclose(fit.igcv, rows.query("trial == 1").igcv, rtol=1e-6)


def test_a_drawn_trial_carries_its_later_noise():
    run = raw(n=20, igcv=True, pseudo_label_sigma=1, design="reused", trials=1)
    trial = selftrain.draw_trial(run, 0)
    fit = selftrain.self_train(trial.X, trial.y, trial.unlabeled, label_noise=trial.label_noise)
    np.testing.assert_allclose(trial.risk(fit.coefs), selftrain.simulate(run).sim_risk, rtol=1e-9)


def test_merged_blocks_equal_the_moments_of_all_trials():
    run = config(trials=20_000)
    parts = [engines.load(run.engine)(run, trials) for trials in blocks(run)]
    risk, error = (np.concatenate([part[name] for part in parts], axis=-1) for name in ("risk", "error"))
    result = selftrain.simulate(run)
    assert len(parts) > 2
    assert len(np.unique(risk[0])) == run.trials
    np.testing.assert_allclose(
        [result.sim_risk, result.sim_std], [risk.mean(1), risk.std(1, ddof=1)], rtol=1e-12
    )
    bias = (error.sum(-1) ** 2 - (error**2).sum(-1)).sum(1) / (
        run.trials * (run.trials - 1)
    )  # over distinct pairs
    np.testing.assert_allclose(result.sim_B, bias, rtol=1e-10)
    np.testing.assert_array_equal(result.to_pandas("trials").risk, risk[:, :3].T.ravel())


def test_the_stated_errors_match_the_spread_over_seeds():
    results = [selftrain.simulate(raw(seed=seed, T=1, trials=200)) for seed in range(200)]
    for value, error in (("sim_risk", "sim_se"), ("sim_B", "sim_B_se")):
        spread = np.std([getattr(result, value) for result in results], axis=0)
        assert np.mean([getattr(result, error) for result in results], axis=0) == pytest.approx(
            spread, rel=0.2
        )


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"trials": 5000}, (2, False, True)),
        ({"trials": 5000, "T": 1}, (1, True, True)),
        ({"trials": 1}, None),
        ({"rho": 0.5, "engine": "dense"}, (0, False, False)),
        ({"rho": 0.5, "engine": "dense", "sigma": 0}, (0, False, False)),
    ],
)
def test_best_rounds_are_flagged_when_cut_off_or_unresolved(fields, expected):
    row = selftrain.simulate(raw(**fields)).selection
    assert (
        (row["t_star_true"], row["at_horizon"], row["resolved"]) == expected
        if expected
        else not row["resolved"]
    )


def test_theory_needs_no_engine():
    huge = selftrain.predict_risk(raw(n=10**10, ridge=1e-12, igcv=True))
    assert huge.theory_R == pytest.approx(selftrain.predict_risk(raw()).closed_form_R, rel=1e-7)
    with pytest.raises(selftrain.InputError, match="GB"):
        selftrain.predict_risk(raw(n=10**10, covariance=power_law()))


def test_requests_that_cannot_be_met_say_why():
    with pytest.raises(selftrain.InputError, match='"engine": "dense"'):
        selftrain.draw_trial(raw(), 0)
    with pytest.raises(selftrain.InputError, match="0 to 49"):
        selftrain.draw_trial(raw(engine="dense"), 50)
    with pytest.raises(selftrain.InputError, match="no theory"):
        selftrain.predict_risk(raw(design="reused", ridge=1))
    with pytest.raises(AttributeError, match="sim_risk"):
        _ = selftrain.predict_risk(raw()).sim_risk


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_manuals_code_runs(page):
    pyplot.switch_backend("agg")
    names = {}
    for block in re.findall(r"```python\n(.*?)```", (project.ROOT / page).read_text("utf-8"), re.DOTALL):
        exec(block, names)
    assert names["result"].sim_risk == pytest.approx(names["result"].equivalent_R, rel=0.2)


@pytest.fixture
def legend_of():
    pyplot.switch_backend("agg")
    yield lambda ax: [text.get_text() for text in ax.get_legend().get_texts()]
    pyplot.close("all")


def stars(ax):
    return [line.get_xydata()[0].tolist() for line in ax.lines if line.get_marker() == "*"]


def test_plot_draws_a_simulation_as_the_card_does(legend_of):
    result = selftrain.simulate(raw(trials=1000))
    ax = result.plot()
    points, _, (bars,) = ax.containers[0]
    assert ax.lines[0].get_ydata().tolist() == result.theory_R.tolist()
    assert points.get_ydata().tolist() == result.sim_risk.tolist()
    halves = [np.ptp(bar[:, 1]) / 2 for bar in bars.get_segments()]
    assert halves == pytest.approx(result.interval_factor * result.sim_se)
    assert stars(ax) == [[2, result.sim_risk.min()]]
    assert ax.get_title().startswith("s = 25, n = ")
    assert "mean iGCV − σ²" in legend_of(selftrain.simulate(raw(n=20, igcv=True)).plot())


def test_plot_draws_a_theory_with_its_star_its_parts_and_tuned_ridge(legend_of):
    result, ax = selftrain.predict_risk(raw(T=None)), pyplot.subplots()[1]
    assert result.plot(ax) is ax
    assert stars(ax) == [[2, result.selection["theory_best_risk"]]]
    lines = {
        line.get_label(): list(line.get_ydata()) for line in ax.lines if line.get_label() in legend_of(ax)
    }
    assert lines == {
        "risk, B + V": result.theory_R.tolist(),
        "forgotten signal, B": result.theory_B.tolist(),
        "remaining noise, V": result.theory_V.tolist(),
        "tuned ridge": [result.selection["tuned_ridge_risk"]] * 2,
    }


@pytest.mark.parametrize(
    ("sweep", "labels"),
    [
        ({"covariance.spikes": [[25]], "sigma": [0.3, 1]}, ["σ = 0.3", "σ = 1"]),
        (
            {"covariance.spikes": [[5], [25]], "sigma": [0.3, 1]},
            ["s = 5, σ = 0.3", "s = 5, σ = 1", "s = 25, σ = 0.3", "s = 25, σ = 1"],
        ),
        ({"n": [100, 1000]}, ["n = 100", "n = 1,000"]),
        ({"covariance.spikes": [[25, 2], [25, 9]]}, ["spikes = 25 2", "spikes = 25 9"]),
        ({"momentum": [0, 0.5]}, ["momentum = 0", "momentum = 0.5"]),
        ({"rho": [2, 3], "sigma": range(1, 31)}, ["ρ = 2", "ρ = 3"]),
    ],
    ids=range(6),
)
def test_a_sweeps_legend_gives_the_settings(legend_of, sweep, labels):
    assert legend_of(selftrain.predict_risk(raw(T=None, sweep=sweep)).plot()) == labels


@pytest.mark.parametrize("name", dir(selftrain))
def test_every_public_name_has_an_example_that_runs(name):
    test = doctest.DocTestParser().get_doctest(getattr(selftrain, name).__doc__, {}, name, None, 0)
    failed, attempted = doctest.DocTestRunner().run(test)
    assert (failed, attempted > 0) == (0, True)


def test_the_configs_help_lists_every_field():
    assert all(f"{field}: " in selftrain.Config.__doc__ for field in selftrain.Config.model_fields)


def test_the_package_loads_neither_matplotlib_nor_datasets():
    code = f"import sys; from selftrain import *; simulate({raw()}); "
    code += "sys.exit('matplotlib' in sys.modules or 'datasets' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_the_numbers_change_only_with_the_sampler_version():
    cases = [
        raw(trials=10_000),
        raw(covariance=power_law(), n=200, trials=2, engine="matrix_free"),
        raw(engine="dense", trials=2),
    ]
    risks = [selftrain.simulate(run).sim_risk[-1] for run in cases]
    assert risks == pytest.approx({1: [0.75362185, 0.56791667, 0.57196925]}[SAMPLER_VERSION], rel=1e-6)


# Sweeps


def test_a_sweep_gives_the_rows_of_a_build_of_it(build):
    entry = raw(n=20, igcv=True, trials=3, sweep={"rho": [1.5, 2], "covariance.spikes": [[5], [25]]})
    assert build({"run": entry})[0] == 0
    arrays = {"rho": np.array([1.5, 2]), "covariance.spikes": np.array([[5], [25]])}
    result, theory = (
        call(entry | {"sweep": arrays}) for call in (selftrain.simulate, selftrain.predict_risk)
    )
    for name in result.tables:
        built = pd.read_parquet(f"out/data/{name}.parquet")
        pd.testing.assert_frame_equal(result.to_pandas(name)[built.columns], built, check_exact=True)
    for name in ("trajectories", "selection"):
        predicted = theory.to_pandas(name)
        pd.testing.assert_frame_equal(predicted, result.to_pandas(name)[predicted.columns], check_exact=True)


@pytest.mark.parametrize("call", [selftrain.simulate, selftrain.predict_risk])
def test_every_table_of_a_sweep_carries_the_swept_settings(call):
    result = call(raw(sweep={"n_fresh": range(50, 71, 20), "covariance.spikes": [[5], [np.int64(9)]]}))
    for name in result.tables:
        settings = result.to_pandas(name)[["spike", "n_fresh"]].drop_duplicates()
        assert settings.to_numpy().tolist() == [[5, 50], [5, 70], [9, 50], [9, 70]]
    with pytest.raises(selftrain.InputError, match=r'4 runs; use .to_pandas\("selection"\)'):
        _ = result.selection
    pyplot.switch_backend("agg")
    assert len(result.plot().get_legend().get_texts()) == 4
    pyplot.close("all")


@pytest.mark.parametrize(
    ("sweep", "reason"),
    [
        ({"rho": 2}, 'give "rho" a list'),
        ({"rho": [2, 1]}, 'run "run_rho1": ridge'),
        ({"design": ["fresh", "accumulate"]}, 'no theory for run "run_designaccumulate"'),
        ({"sigma": range(1000), "n": range(10, 1010)}, "pass the limit"),
    ],
)
def test_a_bad_sweep_names_the_cause(sweep, reason):
    with pytest.raises(selftrain.InputError, match=reason):
        selftrain.predict_risk(raw(sweep=sweep))


def test_a_long_sweep_shows_progress(terminal, monkeypatch):
    monkeypatch.setattr("selftrain.progress.QUIET_SECONDS", 0)
    with terminal:
        selftrain.predict_risk(raw(sweep={"sigma": np.linspace(0, 1, 1000)}))
    assert "Working out the theory" in terminal.getvalue()


def test_the_example_on_real_rows_shows_that_their_lengths_cause_the_gap():
    real, equalised = runpy.run_path(str(project.ROOT / "examples/real_rows.py"))["main"](trials=500)
    assert (real < 0.6, 0.85 < equalised < 1.15) == (True, True)
