"""Which sections a build has, and that every conclusion and claim can fail."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest
from matplotlib.figure import Figure

import selftrain
from selftrain import CheckError, project
from selftrain.configs import altered
from selftrain.experiments.igcv import IteratedGCV, captured
from selftrain.experiments.report import SECTIONS, report_on
from selftrain.experiments.section import Group, Measured
from selftrain.experiments.u_shape import UShape
from tests.support.cases import power_law, raw, spiked
from tests.support.pinned import every_section


@pytest.fixture(scope="module")
def sections(published):
    return every_section(published[1])


def report_of(folder):
    return (folder / "out/REPORT.md").read_text("utf-8")


def test_every_run_of_the_catalogue_has_a_section(sections):
    assert {run.run_id for section in sections.values() for run in section.runs} == project.catalogue().keys()


def test_a_part_of_the_catalogue_keeps_the_sections_that_it_fills(cli, tmp_path):
    assert cli("--only", "u_shape*", "--only", "anisotropy_spikes5")[0] == 0
    assert re.findall("^##+ (.*)", report_of(tmp_path), re.M) == [
        *("Why does the risk fall and then rise?", "Other runs", "`anisotropy`", "The record")
    ]
    assert "results reproduce" not in (tmp_path / "out/README.md").read_text("utf-8")


def test_runs_that_only_borrow_the_catalogues_names_get_no_conclusion(build, tmp_path):
    entries = json.loads(project.CONFIGS.read_text("utf-8"))
    configs = {
        "u_shape": entries["u_shape"] | {"sigma": 0.1, "trials": 50},
        "many": raw(experiment="atlas", sweep={"sigma": list(range(30))}),
        "plain": raw(covariance=power_law(), T=0, trials=1),
        "zero": raw(covariance=spiked(2), signal=[], sigma=0),
    }
    assert build(configs)[0] == 0
    report, run_ids = report_of(tmp_path), json.loads((tmp_path / "out/configs.json").read_text())
    assert re.findall("^##+ (.*)", report, re.M) == [
        "The results",
        "`u_shape`",
        "`atlas`",
        "No experiment",
        "The record",
    ]
    assert all(report.count(f"| `{run_id}` |") == 1 for run_id in run_ids)
    assert set(re.findall(r"\| \*\*(.*)\*\* \|", report)) == {"not tested"}
    assert sorted(path.name for path in (tmp_path / "out/plots").iterdir()) == [
        f"runs_{i}.png" for i in (1, 2, 3)
    ]


def test_a_false_conclusion_stops_the_catalogues_own_runs_and_drops_the_section_of_others(
    published, monkeypatch
):
    runs = [run for run in published[1] if run.config.experiment == "u_shape"]
    assert list(report_on(runs).sections) == ["u_shape"]
    monkeypatch.setattr(UShape, "conclusions", lambda _: {"it is so": False})
    assert (report_on(runs).sections, list(report_on(runs).others)) == ({}, ["u_shape"])
    with pytest.raises(CheckError, match="section u_shape:\n  it is so"):
        report_on([replace(run, config=project.catalogue()[run.run_id]) for run in runs])


def test_a_catalogue_that_lost_a_run_names_the_mend(published, monkeypatch):
    runs = [run for run in published[1] if run.run_id == "u_shape_rho1.5"]
    monkeypatch.setattr(project, "catalogue", lambda: {run.run_id: run.config for run in runs})
    with pytest.raises(CheckError, match="pass it with --configs"):
        report_on(runs)


def test_no_curve_is_clipped(sections):
    for section in sections.values():
        section.draw(figure := Figure())
        for ax in figure.axes:
            for line in (line for line in ax.lines if line.get_transform() is ax.transData):
                for values, limits in zip(line.get_xydata().T, (ax.get_xlim(), ax.get_ylim()), strict=True):
                    assert not ((values < min(limits)) | (values > max(limits))).any(), section.name


# Tables that have gone wrong


def distorted(run, part, change, *columns):
    rows = getattr(run, part)
    if part == "stopping":
        return replace(
            run, stopping={rule: distorted_rows(row, change, columns) for rule, row in rows.items()}
        )
    return replace(run, **{part: distorted_rows(rows, change, columns)}) if rows else run


def distorted_rows(rows, change, columns):
    return replace(rows, **{column: change(getattr(rows, column)) for column in columns})


def each(part, change, *columns):
    return lambda runs: [distorted(run, part, change, *columns) for run in runs]


def by_setting(part, column, value):
    return lambda runs: [distorted(run, part, lambda _, run=run: value(run), column) for run in runs]


def reverse(values):
    return values[::-1]


def times(factor):
    return lambda values: factor * values


def only_rising(runs):
    return each("selection", lambda _: 0, "t_star_true")(each("curve", np.sort, "sim_risk")(runs))


def far_more_rows(runs):
    return [replace(run, config=altered(run.config, n=10**5, n_fresh=10**5, p=2 * 10**5)) for run in runs]


def other_seeds(runs):
    return [replace(run, config=altered(run.config, seed=i)) for i, run in enumerate(runs)]


def sharpened(run):
    """The run as very many trials would give it, where its theory says how that is."""
    curve = run.curve
    if not curve.theory_source:
        return run
    risk, error, factor = curve.theory_R, 1e-4 * curve.theory_R, np.full(len(curve.t), 2.0)
    curve = replace(
        curve, sim_risk=risk, sim_se=error, sim_B=curve.theory_B, sim_B_se=error, interval_factor=factor
    )
    best = {"t_star_true": run.selection.t_star_theory, "best_risk": risk.min(), "resolved": True}
    run = replace(run, curve=curve, selection=replace(run.selection, **best))
    if run.config.experiment in ("igcv", "power_law", "logbook", "controls", "covariates"):
        run = replace(run, config=altered(run.config, trials=10**4))
    if run.config.experiment == "igcv":
        igcv = replace(
            run.igcv, true_risk=risk, igcv=risk + run.config.sigma**2, igcv_se=error, igcv_gap_se=error
        )
        trials = replace(run.trials, igcv=igcv.igcv[run.trials.t])
        selection = replace(run.selection, t_star_igcv=best["t_star_true"], share_within_1=1.0)
        run = replace(run, igcv=igcv, trials=trials, selection=selection)
    if run.config.experiment == "leverage":
        run = replace(run, trials=replace(run.trials, igcv=run.trials.risk))
    if run.config.rules:  # the hold-out split picks the worst round, and the pooled rule the best or iGCV's
        pooled = run.trials.igcv if run.settings["variant"] else run.trials.risk
        pilot = (1.2 if run.settings["variant"] else 0.5) * run.selection.tuned_ridge_risk
        scores = {"regret": 0.1, "regret_high": 0.12, "pilot_risk": pilot, "pilot_risk_se": 1e-3}
        stopping = {rule: replace(row, **scores) for rule, row in run.stopping.items()}
        run = replace(
            run, trials=replace(run.trials, holdout=1 / run.trials.risk, pooled=pooled), stopping=stopping
        )
    if run.config.experiment == "logbook":  # whose errors stand for the spread of single trials
        run = replace(run, curve=replace(curve, sim_se=10 * error))
    return run


@pytest.fixture(scope="module")
def sharp(published):
    return every_section(list(map(sharpened, published[1])))


# For each conclusion, a change to the tables that makes it false.
REFUTATIONS = {
    "u_shape": [
        each("curve", np.sort, "sim_risk"),
        each("curve", reverse, "theory_B"),
        each("curve", times(1.03), "closed_form_R"),
        each("curve", np.sort, "theory_V"),
        each("curve", times(0.5), "theory_V"),
        None,
        each("curve", times(1.1), "closed_form_V"),
    ],
    "spikes": [
        each("curve", reverse, "theory_R"),
        each("selection", lambda _: 0, "t_star_true"),
        each("directions", reverse, "sim_survival"),
        each("curve", reverse, "sim_risk"),
        each("curve", times(1.1), "theory_V"),
    ],
    "when_it_helps": [
        each("selection", lambda t: max(t - 1, 0), "t_star_theory"),
        lambda runs: [run for run in runs if run.config.rho <= 2 and run.config.sigma >= 1],
        each("selection", lambda _: True, "theory_at_horizon"),
    ],
    "ridge": [
        each("selection", lambda t: t and t + (t > 20), "t_star_theory"),
        far_more_rows,
        far_more_rows,
        by_setting("curve", "sim_risk", lambda run: run.curve.sim_risk * (3 if run.config.T else 1)),
        None,
        each("selection", times(0.9), "tuned_ridge_risk"),
        None,
    ],
    "finite_n": [
        each("curve", lambda risk: risk - 1e-4, "closed_form_R"),
        by_setting("curve", "closed_form_R", lambda run: run.curve.theory_R),
        each("curve", times(1.02), "theory_R"),
        each("selection", lambda _: 0, "t_star_closed_form"),
    ],
    "power_laws": [
        each("selection", lambda _: 0, "t_star_true"),
        each("facts", times(1.5), "kappa"),
        each("selection", times(1.5), "tuned_ridge_risk"),
        each("selection", lambda t: t * (t > 2), "t_star_theory"),
    ],
    "igcv": [
        each("selection", lambda t: t + 1, "t_star_igcv"),
        each("stopping", times(1.3), "risk"),
        each("selection", lambda _: 0.5, "theory_gain"),
        each("stopping", times(1.2), "risk"),
        each("selection", lambda _: 0.1, "regret", "regret_low"),
        by_setting("selection", "share_within_1", lambda run: 1 / run.config.rho),
        other_seeds,
        by_setting(
            "trials",
            "igcv",
            lambda run: run.trials.igcv * (1 + run.trials.t * (run.config.leverage == "exact")),
        ),
        by_setting("trials", "risk", lambda run: run.trials.risk + run.config.ridge),
        each("stopping", times(0.01), "regret"),
    ],
    "other_rules": [
        by_setting("stopping", "regret_high", lambda _: 0),
        by_setting("trials", "holdout", lambda run: run.trials.risk),
        by_setting("trials", "pooled", lambda run: run.trials.igcv),
        by_setting("trials", "pooled", lambda run: run.trials.risk),
        each("stopping", times(3), "pilot_risk"),
        each("stopping", times(0.5), "pilot_risk"),
    ],
    "other_procedures": [
        by_setting("curve", "sim_risk", lambda run: run.curve.sim_risk / run.config.keep_share),
        by_setting("curve", "sim_risk", lambda run: run.curve.sim_risk * run.config.keep_share),
        each("selection", times(0.9), "best_risk"),
        each("curve", times(1.1), "theory_R"),
        each("curve", times(0.6), "sim_risk"),
        each("curve", times(2), "exact_R"),
        by_setting("curve", "sim_risk", lambda run: run.curve.sim_risk / run.config.keep_share),
        each("curve", times(1.1), "theory_R"),
    ],
}


@pytest.mark.parametrize("kind", SECTIONS, ids=lambda kind: kind.name)
def test_each_conclusion_is_false_on_tables_that_refute_it(kind, sharp):
    section = sharp[kind.name]
    assert all(section.conclusions().values())
    for conclusion, refute in zip(section.conclusions(), REFUTATIONS[kind.name], strict=True):
        if refute:  # else it rests on the theory alone
            assert not kind(Group(refute(section.runs))).conclusions()[conclusion], conclusion


@pytest.mark.parametrize(
    ("cases", "verdict"),
    [
        ([True, True], "reproduced"),
        ([True, False, None], "partly"),
        ([False, None], "not reproduced"),
        ([True, None], "inconclusive"),
        ([], "not tested"),
    ],
)
def test_a_verdict_follows_its_cases(cases, verdict):
    assert Measured("", cases).verdict == verdict


# For the start of each claim, a change to the tables on which it clearly fails.
COUNTER_EXAMPLES = {
    "With a strong spike, the risk": only_rising,
    "The bias grows": each("curve", reverse, "sim_B"),
    "At s = 25 and ρ = 1.5, 2 and 2.5, the best": lambda runs: each(
        "selection", lambda t: t + 1, "t_star_true"
    )(each("curve", lambda x: np.roll(x, 1), "sim_risk")(runs)),
    "With no spike, the risk is monotone": each(
        "curve", lambda risk: risk + np.arange(len(risk)) / 20, "sim_risk"
    ),
    "Each spike fades": each("directions", times(0.95), "sim_survival"),
    "With no spike, the mean": each("curve", times(1.05), "sim_risk"),
    "The model's direction": each("curve", times(1.1), "theory_V"),
    "Self-training helps exactly": each("selection", lambda _: 1, "t_star_theory"),
    "Any s > 1": each("selection", lambda _: 0, "t_star_theory"),
    "The variance decays": each("curve", reverse, "theory_V"),
    "Self-training can beat": by_setting(
        "curve", "sim_risk", lambda run: run.curve.sim_risk * (9 if run.config.T else 1)
    ),
    "A strong spike's best round": each("selection", lambda t: t and t + (t > 20), "t_star_theory"),
    "The Lambert function also": each("selection", times(1.2), "theory_best_risk"),
    "At a finite n": by_setting(
        "curve", "sim_risk", lambda run: run.curve.sim_risk * (9 if run.config.T else 1)
    ),
    "One added term": each("curve", times(1.02), "theory_R"),
    "Theorem 3.2's risks": each("curve", times(1.01), "closed_form_R"),
    "Those risks as a mean": each("curve", times(1.2), "sim_risk"),
    "κ and the first risk": each("facts", times(1 + 1e-8), "kappa"),
    "The risk is U-shaped for a power": only_rising,
    "The deterministic equivalent gives": each("curve", times(1.11), "sim_risk"),
    "iGCV estimates": each("igcv", times(1.11), "igcv"),
    "At s = 25 and ρ = 1.5, 2 and 2.5, iGCV": each("igcv", reverse, "igcv"),
    "At s = 25, iGCV's round": each("selection", lambda _: 0.99, "share_within_1"),
    "A student fits": each("curve", times(1e4), "sim_residual"),
    "With p < n − 1": each("curve", times(1.01), "sim_risk"),
}
CLAIMS = [
    (kind, claim)
    for kind in SECTIONS
    for claim in kind.claims()
    if not claim.statement.startswith("Its numbers")
]


@pytest.mark.parametrize(("kind", "claim"), CLAIMS, ids=[claim.statement for _, claim in CLAIMS])
def test_each_claim_holds_on_sharp_tables_and_fails_on_a_counter_example(kind, claim, sharp):
    (spoil,) = (change for start, change in COUNTER_EXAMPLES.items() if claim.statement.startswith(start))
    before, after = (
        claim.measure(each).cases for each in (sharp[kind.name], kind(Group(spoil(sharp[kind.name].runs))))
    )
    assert True in before
    assert after.count(False) > before.count(False)


@pytest.mark.parametrize(("column", "verdict"), [("igcv_se", "reproduced"), ("igcv_gap_se", "inconclusive")])
def test_the_bound_on_igcvs_bias_rests_on_the_paired_error(sharp, column, verdict):
    section = IteratedGCV(Group(each("igcv", times(1000), column)(sharp["igcv"].runs)))
    assert IteratedGCV.unbiased.measure(section).verdict == verdict


def test_the_share_of_the_gain_that_igcv_captures(sharp):
    run = sharp["igcv"].exact[0]
    first, least = run.curve.sim_risk[0], run.curve.sim_risk.min()
    quarter = distorted(run, "stopping", lambda _: 0.75 * first + 0.25 * least, "risk")
    assert captured(quarter) == pytest.approx(0.25)


def test_the_lead_changes_hands_at_the_ends_of_the_window(sharp):
    for end, lead in zip(sharp["ridge"].main.window, ([-1, 1], [1, -1]), strict=True):
        sweep = {"covariance.spikes": [[0.95 * end], [1.05 * end]]}
        result = selftrain.predict_risk(raw(n=500, T=40, sweep=sweep))
        ours = result.to_pandas().groupby("spike").equivalent_R.min().to_numpy()
        assert np.sign(result.to_pandas("selection").tuned_ridge_risk - ours).tolist() == lead
