"""Which sections a build has, and that every conclusion and claim can fail."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest
from matplotlib import style
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

import selftrain
from selftrain import CheckError, project
from selftrain.configs import altered, parse_runs
from selftrain.experiments import drawing
from selftrain.experiments.evidence import Estimate, below
from selftrain.experiments.igcv import IteratedGCV, excess
from selftrain.experiments.report import SECTIONS, report_on
from selftrain.experiments.section import Measured
from selftrain.experiments.u_shape import UShape
from selftrain.tables.view import view
from tests.support.cases import power_law, raw, spiked, tables_of
from tests.support.pinned import every_section


@pytest.fixture(scope="module")
def sections(published):
    return every_section(published[1])


def report_of(folder):
    return (folder / "out/REPORT.md").read_text("utf-8")


def test_every_run_of_the_catalogue_has_a_section():
    assert {
        run_id for kind in SECTIONS for run_id in (*kind.needs, *kind.background)
    } == project.catalogue().keys()


def test_a_part_of_the_catalogue_keeps_the_sections_that_it_fills(cli, tmp_path):
    assert cli("--only", "u_shape*", "--only", "anisotropy_spikes5")[0] == 0
    assert re.findall("^##+ (.*)", report_of(tmp_path), re.M) == [
        *("Why does the risk fall and then rise?", "Related work", "Other runs", "`anisotropy`", "The record")
    ]
    assert "theorems hold" not in (tmp_path / "out/README.md").read_text("utf-8")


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
    monkeypatch.setattr(
        UShape, "conclusions", lambda it: {"it is so": [below(it.main, lower=2.0, higher=Estimate(1, 0.1))]}
    )
    assert (report_on(runs).sections, list(report_on(runs).others)) == ({}, ["u_shape"])
    failure = (
        'section u_shape:\n  "it is so" is false for run "u_shape_rho2": '
        "lower = 2, higher = 1.00 ± 0.10\nRestore"
    )
    with pytest.raises(CheckError, match=failure):
        report_on([replace(run, config=project.catalogue()[run.run_id]) for run in runs])


@pytest.fixture
def edited(tmp_path, monkeypatch):
    """Replace the project's own runs by an edited copy, with one entry changed."""

    def edit(entry, **fields):
        entries = json.loads(project.CONFIGS.read_text("utf-8"))
        changed = parse_runs(entries[entry] | fields)
        before = {run_id.replace("run", entry, 1) for run_id in parse_runs(entries[entry])}
        runs = {run_id.replace("run", entry, 1): run for run_id, run in changed.items()}
        runs |= {run_id: run for run_id, run in project.catalogue().items() if run_id not in before}
        monkeypatch.setattr(project, "catalogue", lambda: runs)

    return edit


def test_a_run_that_is_added_gets_a_plain_figure_and_leaves_the_section_as_it_was(cli, tmp_path, edited):
    def section():
        return report_of(tmp_path).split("## Why")[1].split("## ")[0]

    assert cli("--only", "u_shape")[0] == 0
    before = section()
    edited("u_shape", sweep={"rho": [3, 1.75, 1.5, 2, 2.5]})
    assert cli("--only", "u_shape")[0] == 0
    assert section() == before
    assert re.findall(r"\| `(u_shape_.*)` \|", report_of(tmp_path)) == ["u_shape_rho3", "u_shape_rho1.75"]
    assert sorted(path.name for path in (tmp_path / "out/plots").iterdir()) == ["runs_1.png", "u_shape.png"]


def test_a_run_that_is_removed_is_named_before_any_computing(cli, edited, computed):
    edited("u_shape", sweep={"rho": [1.5, 2]})
    status, said = cli("--only", "u_shape")
    assert (status, computed) == (2, [])
    assert "selftrain/experiments/u_shape.py:\n  u_shape_rho2.5" in said


def test_a_changed_run_that_breaks_a_conclusion_is_named_with_its_values(cli, edited):
    edited("u_shape", sigma=0.1)
    status, said = cli("--only", "u_shape")
    assert status == 1
    assert re.search(r'falls and then rises" is false for run "u_shape_rho2": first = 0.08.*last = ', said)


def test_a_run_of_a_kind_that_its_section_cannot_use_is_no_traceback(cli, edited):
    edited("u_shape", covariance=power_law(), n=20, trials=2)
    status, said = cli("--only", "u_shape")
    assert (status, "cannot use its changed runs" in said) == (1, True)


def test_a_changed_run_that_keeps_its_conclusions_is_drawn_and_its_sources_claims_lapse(
    cli, tmp_path, edited
):
    edited("u_shape", covariance=spiked(30))
    assert cli("--only", "u_shape")[0] == 0
    assert "At s = 30, n = 500" in report_of(tmp_path)
    assert re.search(r"the best round is 5, 2 and 1 .*not tested", report_of(tmp_path))


def test_other_spikes_get_their_own_colours(sections):
    changed = altered(sections["spikes"].several.config, covariance=spiked(100, 25, 5, 3))
    (run,) = view(tables_of(runs := {"several_spikes": changed}), runs)
    type(sections["spikes"])(sections["spikes"].by_id | {run.run_id: run}).draw(figure := Figure())
    assert [text.get_text() for text in figure.axes[1].get_legend().get_texts()][-1] == "s = 3"


@pytest.mark.parametrize("name", [kind.name for kind in SECTIONS])
def test_no_legend_lies_over_a_panel_or_off_the_page(sections, name):
    with style.context(["default", drawing.STYLE]):
        sections[name].draw(figure := Figure())
        FigureCanvasAgg(figure).draw()
    for legend in filter(None, [*figure.legends, *(ax.get_legend() for ax in figure.axes)]):
        box = legend.get_window_extent()
        assert not any(box.overlaps(ax.bbox) for ax in figure.axes)
        assert figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max)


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


def configured(**fields):
    return lambda runs: [replace(run, config=altered(run.config, **fields)) for run in runs]


def only(part_of_id, change):
    """The change, made to just the runs with that in their id."""
    return lambda runs: [change([run])[0] if part_of_id in run.run_id else run for run in runs]


def section_of(kind, runs):
    return kind({run.run_id: run for run in runs})


def with_risk(run, risk, **columns):
    error, factor = 1e-4 * risk, np.full(len(risk), 2.0)
    curve = replace(run.curve, sim_risk=risk, sim_se=error, sim_B_se=error, interval_factor=factor, **columns)
    best = {"t_star_true": int(risk.argmin()), "best_risk": risk.min(), "resolved": True}
    return replace(run, curve=curve, selection=replace(run.selection, **best))


def cut_off(runs):
    return each("selection", lambda _: True, "theory_at_horizon")(runs)


def other_seeds(runs):
    return [replace(run, config=altered(run.config, seed=i)) for i, run in enumerate(runs)]


def sharpened(run):
    """The run as very many trials would give it, where its theory says how that is."""
    if run.config.rescale and not run.curve.theory_source:
        risk = 0.9 + (run.curve.t - 10) ** 2 / 300
        return replace(with_risk(run, risk), config=altered(run.config, trials=10**4))
    if run.run_id.startswith(("filter_off", "filter_dense")):  # a filter keeps more signal, and more noise
        kept = 1 - run.config.keep_share
        parts = np.outer([0.6 - 0.2 * kept, 0.2 + (0.1 + 0.5 * run.config.sigma) * kept], run.curve.t > 0)
        parts[:, 0] = 0.25  # round 0 has no filter
        return with_risk(run, parts.sum(axis=0), sim_B=parts[0], sim_V=parts[1], sim_V_se=1e-4 * parts[1])
    if not run.curve.theory_source:
        return run
    risk, error = run.curve.theory_R, 1e-4 * run.curve.theory_R
    run = with_risk(run, risk, sim_B=run.curve.theory_B)
    if run.config.experiment not in ("igcv_atlas", "igcv_fewer_rows", "igcv_ridge", "leverage", "stopping"):
        run = replace(run, config=altered(run.config, trials=10**4))
    if run.config.experiment in ("igcv_atlas", "igcv_fewer_rows"):  # iGCV ends a little above the best round
        constant = 0.5 if run.settings["spike"] == 5 else 2.1
        added = constant * (run.config.sigma**2 + risk.min()) / run.config.n
        run = distorted(run, "stopping", lambda _: risk.min() + added, "risk")
    if run.config.experiment == "igcv_ridge":  # on 200 trials, in which iGCV is right and ridge helps
        trial, t = np.indices((200, run.config.T + 1)).reshape(2, -1)
        trials = replace(run.trials, trial=trial, t=t, risk=risk[t], igcv=risk[t])
        run = replace(run, config=altered(run.config, trials=200), trials=trials)
    if run.config.experiment in ("igcv", "igcv_ridge"):
        igcv = replace(
            run.igcv, true_risk=risk, igcv=risk + run.config.sigma**2, igcv_se=error, igcv_gap_se=error
        )
        trials = replace(run.trials, igcv=igcv.igcv[run.trials.t])
        selection = replace(run.selection, t_star_igcv=int(risk.argmin()))
        run = replace(run, igcv=igcv, trials=trials, selection=selection)
    if run.config.experiment == "leverage":
        run = replace(run, trials=replace(run.trials, igcv=run.trials.risk))
    if run.config.rules:  # the hold-out split picks the worst round, and the pooled rule the best or iGCV's
        pooled = run.trials.igcv if run.settings["variant"] else run.trials.risk
        if "mixed" in run.run_id:  # where it picks the worst
            pooled = 1 / run.trials.risk
        pilot = (1.2 if run.settings["variant"] else 0.5) * run.selection.tuned_ridge_risk
        scores = {"regret": 0.1, "regret_high": 0.12, "pilot_risk": pilot, "pilot_risk_se": 1e-3}
        stopping = {rule: replace(row, **scores) for rule, row in run.stopping.items()}
        run = distorted(run, "selection", lambda _: 0.1, "regret")
        run = replace(
            run, trials=replace(run.trials, holdout=1 / run.trials.risk, pooled=pooled), stopping=stopping
        )
    if run.config.experiment == "logbook":  # whose errors stand for the spread of single trials
        run = replace(run, curve=replace(run.curve, sim_se=10 * error))
    return run


@pytest.fixture(scope="module")
def sharp(published):
    return every_section(list(map(sharpened, published[1])))


# For each conclusion, a change to the tables that makes it false.
REFUTATIONS = {
    # u_shape
    "the risk falls and then rises": each("curve", np.sort, "sim_risk"),
    "Theorem 3.2 is close to the exact mean": each("curve", times(1.03), "closed_form_R"),
    "the theorem's V runs low": each("curve", times(1.1), "closed_form_V"),
    "the last model, rescaled, is far better than the best round": each("curve", times(4), "theory_V"),
    "a fixed multiplier leaves a U": each("curve", lambda v: 0.5 ** np.arange(len(v)), "theory_V"),
    # spikes
    "with no spike the risk never turns": each("curve", lambda risk: np.roll(risk, 3), "theory_R"),
    "weak spikes fade first": each("directions", reverse, "sim_survival"),
    "with signal on weak spikes too, round 0 is best": only(
        "several", each("selection", lambda _: 1, "t_star_true")
    ),
    "the direction settles at PCA's overlap": each("curve", times(1.1), "theory_V"),
    "the power law gives a U": only_rising,
    "tuned ridge is better on the power laws with a small ρ": each(
        "selection", times(1.5), "tuned_ridge_risk"
    ),
    "self-training has all the rounds that it needs on those power laws": cut_off,
    "the rounds lower the peak where ρ is above 1": each("curve", reverse, "sim_risk"),
    "they change nothing where ρ is below 1": each("curve", np.cumsum, "sim_risk"),
    "far from the peak they can hurt": each("curve", reverse, "sim_risk"),
    "self-training is better on the wide power law": each("selection", times(0.8), "tuned_ridge_risk"),
    # averaged
    "on the strong spike the risk does not rise again": only(
        "strong_momentum", lambda runs: [with_risk(runs[0], runs[0].curve.sim_risk + runs[0].curve.t / 1e3)]
    ),
    "on one spike, more momentum ends lower": only("weak_momentum0.5", each("curve", times(5), "sim_risk")),
    "more momentum takes more rounds": only("strong_momentum0.8", each("curve", times(0.5), "sim_risk")),
    "on one spike it ends below the best plain round and rescaled ridge": only(
        "strong_momentum", each("curve", times(6), "sim_risk")
    ),
    "the plain run with fewer rounds has passed its best": cut_off,
    "on one spike, no rescaled run clearly leaves its theory": each("curve", times(1.2), "sim_risk"),
    "rescaling explicit matrices gives the same risks": only("dense", each("curve", times(1.01), "sim_risk")),
    "with the most momentum, the weaker spikes are still falling": each("curve", np.sort, "sim_risk"),
    "the faint spike is below PCA's threshold": only("faint", configured(covariance=spiked(2.5))),
    "momentum alone helps, but less": only("unscaled", each("curve", times(1.5), "sim_risk")),
    "momentum alone leaves a U": only("unscaled", only_rising),
    "the top component is better still": each("curve", times(0.5), "sim_risk"),
    "without momentum, each single spike ends above rescaled ridge": each("curve", times(0.6), "sim_risk"),
    "with noiseless labels, the settled risk can exceed round 0's": only(
        "strong_momentum", configured(rho=4, p=400)
    ),
    "on two spikes the U comes back": only("two_spikes", only_rising),
    "tuned ridge is better on the power law and off the spike": each(
        "selection", times(1.2), "tuned_ridge_risk"
    ),
    # when_it_helps
    "the inequality says whether a later round is best": each(
        "selection", lambda t: max(t - 1, 0), "t_star_theory"
    ),
    "no run ends before its best round": cut_off,
    # ridge
    "the formula's round is at most one off": each(
        "selection", lambda t: t and t + (t > 20), "t_star_theory"
    ),
    "self-training wins in one window or in none": only("rival_spikes25", configured(n=10**5, p=2 * 10**5)),
    "the main setting has a window, and some other has none": only("rival_spikes25", configured(n=60, p=120)),
    "no simulated contest clearly goes against the window": only(
        "rival", each("curve", times(3), "sim_risk")
    ),
    "ridge first beats both on the power law": each("selection", times(0.8), "tuned_ridge_risk"),
    # finite_n
    "the gap falls as 1/n": each("curve", lambda risk: risk - 1e-4, "closed_form_R"),
    "the theorem is far off for a spike above n": by_setting(
        "curve", "closed_form_R", lambda run: run.curve.theory_R
    ),
    "the equivalent is close to the exact mean": each("curve", times(1.02), "equivalent_R"),
    "the one term closes the gap": each("curve", times(1.02), "theory_R"),
    "it does less well nearer to ρ = 1": only("descent", each("curve", times(1.03), "closed_form_R")),
    "the theorem's round costs little": each("selection", lambda _: 0, "t_star_closed_form"),
    # igcv
    "mean iGCV is least at the best round": only(
        "expected_rho", each("selection", lambda t: t + 1, "t_star_igcv")
    ),
    "it ends little above the best round in the median setting": each("stopping", times(1.1), "risk"),
    "it does worse with fewer rows": only("_n100_", each("stopping", times(1.5), "risk")),
    "the rule of thumb holds in the median setting": only("_n50_", each("stopping", times(1.2), "risk")),
    "single settings can lie far from it": by_setting(
        "stopping",
        "risk",
        lambda run: run.selection.best_risk + (run.config.sigma**2 + run.selection.best_risk),
    ),
    "every n has the same rounds to choose from, and the best is not the last": only(
        "_n100_", configured(T=100)
    ),
    "paired runs share their data": other_seeds,
    "expected leverage mostly picks exact iGCV's round": only("_exact_", each("trials", np.negative, "igcv")),
    "a choice among ridges lowers the risk": by_setting(
        "trials", "risk", lambda run: run.trials.risk + run.config.ridge
    ),
    # other_rules
    "leave-one-out has about iGCV's regret": each("selection", times(0.5), "regret"),
    "a hold-out split is worse": by_setting("trials", "holdout", lambda run: run.trials.risk),
    "pooled is better in strong directions": by_setting("trials", "pooled", lambda run: run.trials.igcv),
    "pooled is not clearly better elsewhere": by_setting("trials", "pooled", lambda run: run.trials.risk),
    "pooled is worse with signal in both kinds of direction": by_setting(
        "trials", "pooled", lambda run: run.trials.igcv
    ),
    "the pilot beats both in strong directions": each("stopping", times(3), "pilot_risk"),
    "the pilot loses to ridge elsewhere": each("stopping", times(0.5), "pilot_risk"),
    # other_procedures
    "filtering helps on the spike": only("on_spike_keep", each("curve", times(2), "sim_risk")),
    "a filter beats fitting all that it draws": only("fresh160", each("curve", times(0.5), "sim_risk")),
    "on the spike, each run has all the rounds that it needs": cut_off,
    "no filtered run clearly leaves its theory": each("curve", times(1.1), "theory_R"),
    "filtering explicit matrices gives the same risks": only("dense", each("curve", times(1.01), "sim_risk")),
    "off the spike, a filter keeps more signal and more noise": only(
        "quiet_keep_share1", each("curve", times(2), "sim_V")
    ),
    "that hurts with noisy labels": only("off_spike_keep", each("curve", times(0.5), "sim_risk")),
    "that helps with clean labels": only("quiet_keep_share0", each("curve", times(1.2), "sim_risk")),
    "off the spike, no filter lowers the least risk": only(
        "off_spike_keep", each("curve", times(0.5), "sim_risk")
    ),
    "with clean labels, round 0 is better than round 1": only("quiet", each("curve", reverse, "sim_risk")),
    "independent entries follow the Gaussian theory": each("curve", times(1.1), "theory_R"),
    "unequal rows do not": each("curve", times(0.6), "sim_risk"),
    "their own exact mean holds": each("curve", times(1.01), "theory_R"),
}


def holds(findings):
    return bool(findings) and all(each.holds for each in findings)


@pytest.mark.parametrize("kind", SECTIONS, ids=lambda kind: kind.name)
def test_each_conclusion_holds_on_sharp_tables_and_is_false_on_tables_that_refute_it(kind, sharp):
    section = sharp[kind.name]
    conclusions = section.conclusions()
    assert [name for name, findings in conclusions.items() if not holds(findings)] == []
    refuted = {name: section_of(kind, REFUTATIONS[name](section.by_id.values())) for name in conclusions}
    assert [name for name in conclusions if holds(refuted[name].conclusions()[name])] == []


def test_every_refutation_has_its_conclusion(sharp):
    assert sorted(name for section in sharp.values() for name in section.conclusions()) == sorted(REFUTATIONS)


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


# For each claim, by the name of its method, a change to the tables on which it clearly fails.
COUNTER_EXAMPLES = {
    "has_a_u": only_rising,
    "bias_grows": each("curve", reverse, "sim_B"),
    "best_rounds": lambda runs: [with_risk(run, np.roll(run.curve.sim_risk, 1)) for run in runs],
    "monotone": each("curve", lambda risk: risk + np.arange(len(risk)) / 20, "sim_risk"),
    "rates": each("directions", times(0.95), "sim_survival"),
    "later_rounds": each("curve", times(1.11), "sim_risk"),
    "always_a_u": each("selection", lambda _: 0, "t_star_theory"),
    "u_on_the_grid": each("selection", lambda _: 0, "t_star_theory"),
    "variance_decays": each("curve", reverse, "closed_form_V"),
    "variance_vanishes": each("curve", reverse, "theory_V"),
    "lowers_the_peak": each("curve", reverse, "sim_risk"),
    "picks_the_ridge": REFUTATIONS["a choice among ridges lowers the risk"],
    "can_beat_ridge": only("rival", each("curve", times(9), "sim_risk")),
    "limit": each("curve", times(1.02), "sim_risk"),
    "formula": each("curve", times(1.01), "closed_form_R"),
    "solver": each("facts", times(1 + 1e-8), "kappa"),
    "unbiased": each("igcv", times(1.11), "igcv"),
    "picks": each("igcv", reverse, "igcv"),
}
# These report on a source's own trials, so tables that disagree with them decide nothing.
DISAGREEMENTS = {
    "six_trials": each("curve", times(1.2), "sim_risk"),
    "own_residual": each("curve", times(1e4), "sim_residual"),
}
UNTESTABLE = ("their_source", "always_near")
NEED_NOISE = ("u_on_the_grid", "variance_decays")  # these fail for the grid's cleanest labels
CLAIMS = {
    f"{kind.name}.{claim.measure.__name__}": (kind, claim) for kind in SECTIONS for claim in kind.claims()
}


@pytest.mark.parametrize(("kind", "claim"), CLAIMS.values(), ids=CLAIMS)
def test_each_claim_holds_on_sharp_tables_and_not_on_a_counter_example(kind, claim, sharp):
    name, section = claim.measure.__name__, sharp[kind.name]
    verdicts = dict.fromkeys(UNTESTABLE, "not tested") | dict.fromkeys(NEED_NOISE, "partly")
    assert claim.measure(section).verdict == verdicts.get(name, "reproduced")
    if name not in UNTESTABLE:
        spoilt = claim.measure(
            section_of(kind, (COUNTER_EXAMPLES | DISAGREEMENTS)[name](section.by_id.values()))
        )
        assert spoilt.verdict in (["inconclusive"] if name in DISAGREEMENTS else ["not reproduced", "partly"])
        assert spoilt.verdict != claim.measure(section).verdict


@pytest.mark.parametrize(("column", "verdict"), [("igcv_se", "reproduced"), ("igcv_gap_se", "inconclusive")])
def test_the_bound_on_igcvs_bias_rests_on_the_paired_error(sharp, column, verdict):
    section = section_of(IteratedGCV, each("igcv", times(1000), column)(sharp["igcv"].by_id.values()))
    assert IteratedGCV.unbiased.measure(section).verdict == verdict


def test_how_far_igcv_ends_above_the_best_round_is_that_of_the_single_trials(published):
    (run,) = (run for run in published[1] if run.run_id == "stopping_spike")
    risk, picked = run.by_trial(run.trials.risk), run.by_trial(run.trials.igcv).argmin(axis=0)
    assert excess(run) == pytest.approx(np.choose(picked, risk).mean() / risk.mean(axis=1).min() - 1)


def test_the_rule_of_thumbs_constant_is_that_which_the_sharp_tables_were_given(sharp):
    assert [each.constant for each in sharp["igcv"].by_rows] == pytest.approx([2.1] * 3)


def test_the_lead_changes_hands_at_the_ends_of_the_window(sharp):
    for end, lead in zip(sharp["ridge"].main.window, ([-1, 1], [1, -1]), strict=True):
        sweep = {"covariance.spikes": [[0.99 * end], [1.01 * end]]}
        best = selftrain.predict_risk(raw(n=500, T=40, sweep=sweep)).to_pandas("selection")
        assert np.sign(best.tuned_ridge_risk - best.theory_best_risk).tolist() == lead
