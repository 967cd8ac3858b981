"""Numbers and settings as the pages print them, and the bookkeeping of runs that are left out."""

import numpy as np
import pytest

from selftrain.experiments.kit import estimates, words
from selftrain.experiments.kit.drawing import short
from selftrain.experiments.kit.estimates import Estimate
from selftrain.experiments.kit.group import Group, Lacking, rho
from selftrain.experiments.questions import QUESTIONS, load
from selftrain.experiments.survey import survey
from tests.support.cases import ISOTROPIC, config, power_law, raw, spiked
from tests.support.scripted import changed, scripted, simulated


@pytest.mark.parametrize(
    ("value", "half", "text"),
    [
        (0.63124, 0.00052, "0.6312 ± 0.0005"),
        (0.63124, 0.0029, "0.6312 ± 0.0029"),
        (0.63124, 0.0031, "0.631 ± 0.003"),
        (-1234.5, 56, "−1234 ± 56"),
        (-1e-5, 0.006, "0.000 ± 0.006"),
        (6.3e-31, 5e-32, "(6.3 ± 0.5)e−31"),
        (6.3e9, 5e8, "(6.3 ± 0.5)e9"),
        (0.0012, 0.0005, "0.0012 ± 0.0005"),
        (1, 1e-12, "1.000000 ± 0.000010"),
        (6.3e-31, np.nan, "6.30e−31"),
        (0.5, 0, "0.500"),
    ],
)
def test_an_estimate_has_the_digits_that_its_interval_supports(value, half, text):
    assert str(Estimate(value, half)) == text


def test_estimates_are_compared_by_their_intervals():
    low, high = Estimate(2, 0.6), Estimate(4, 1.6)
    assert (low.over(high).value, low.over(high).half) == pytest.approx((0.5, 0.25))
    assert estimates.change(low, high) == estimates.change(high, low) == "does not clearly change"
    assert estimates.change(low, Estimate(4, 1.3)) == "rises"
    assert estimates.change(Estimate(4, 1.3), low) == "falls"
    assert estimates.change(Estimate(9), low) == "does not clearly change"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (words.rounded(12345.6), "12,300"),
        (words.rounded(123.4), "123"),
        (words.rounded(99.94), "99.9"),
        (words.rounded(2e-15, 1), "2e−15"),
        (words.rounded(3e9, 2), "3.0e+09"),
        (words.rounded(0), "0"),
        (words.rounded(np.nan), "–"),
        (
            [words.percent(x) for x in (0, 1e-4, 0.004, 0.426, -0.426)],
            ["0%", "under 0.1%", "0.4%", "43%", "−43%"],
        ),
        (
            [words.percent(x) for x in (0.997, 0.9999, 1, 1.0001)],
            ["99.7%", "over 99.9%", "100%", "just over 100%"],
        ),
        (words.percent(np.nan), "–"),
        (estimates.share(0.5, 0.4, 0.6), "50.0% (40.0–60.0)"),
        ([words.count(n, "run") for n in (0, 1, 2000)], ["0 runs", "1 run", "2,000 runs"]),
        (
            [words.series(range(n), 2) for n in (1, 2, 3, 4)],
            ["0", "0 and 1", "0, 1 and 2", "0, 1 and 2 more"],
        ),
        (
            [words.shown(tuple(range(n))) for n in (1, 6, 7)],
            ["0", "(0, 1, 2, 3, 4, 5)", "(0, 1, 2, 3, 4, 5, …)"],
        ),
        ([short(x) for x in (1e-4, 0.001, 1000, 1e4, 2e4)], ["10⁻⁴", "0.001", "1,000", "10⁴", "20,000"]),
    ],
)
def test_numbers_as_text(text, expected):
    assert text == expected


@pytest.mark.parametrize(
    ("fields", "field", "term"),
    [
        ({}, "signal", "usual β"),
        ({"signal": []}, "signal", "β = 0"),
        ({"signal": [6, 0, 3, 3]}, "signal", "β = 6 on direction 1 and 3 on directions 3–4"),
        ({"signal": [1, 2, 3]}, "signal", "β = (1, 2, 3)"),
        ({"signal": power_law(2)}, "signal", "βᵢ = i^−2"),
        ({"signal": power_law(0)}, "signal", "βᵢ = 1"),
        ({"covariance": ISOTROPIC}, "covariance", "Σ = I"),
        ({"covariance_fresh": power_law(2)}, "covariance_fresh", "later α = 2"),
        ({"covariance": {"kind": "spectrum", "eigenvalues": [2, 1]}, "p": 2}, "covariance", "Σ = diag(2, 1)"),
        ({"n": 7, "p": 11}, "rho", "ρ = 1.57"),
    ],
)
def test_settings_as_words(fields, field, term):
    assert words.terms(config(**fields))[field] == term


@pytest.mark.parametrize(
    ("risk", "se", "text"),
    [([3, 1, 2], 0.1, "1"), ([3, 1, 2], 1, "≈1"), ([3, 2, 1], 0.1, "≥2"), ([3], 0.1, "0")],
)
def test_a_best_round_is_marked_if_unresolved_or_cut_off(risk, se, text):
    assert estimates.best(scripted(T=len(risk) - 1, risk=risk, se=se)) == text


def test_a_mean_over_single_trials_has_the_runs_own_interval():
    run = simulated(n=60, trials=40, igcv=True)
    mean = estimates.mean_over_trials(run, run.by_trial(run.trials.risk)[-1])
    assert (mean.value, mean.half) == pytest.approx(tuple(vars(estimates.risk_at(run, 3)).values()))
    assert np.isnan(estimates.mean_over_trials(run, np.arange(29.0)).half)


def test_a_mean_over_single_trials_is_as_wary_as_the_last_round():
    assert np.isnan(estimates.mean_over_trials(scripted(n=20, p=60, T=30), np.arange(200.0)).half)


def test_a_group_keeps_the_reason_for_each_run_that_it_drops():
    settings = [
        {"rho": 3},
        {"rho": 2, "trials": 9},
        {"rho": 2},
        {"rho": 4},
        {"sigma": 2},
        {"ridge": 1},
        {"T": 0},
    ]
    runs = Group(scripted(name, **fields) for name, fields in zip("abcdefg", settings, strict=True))
    kept = runs.plain().alike("rho").along(rho, most=2)
    assert [run.run_id for run in kept] == ["c", "a"]
    assert kept.omissions() == (
        "`g` (no later round); `f` (another procedure); `e` (another setting); `b` (a repeat); `d` (no room)"
    )
    assert (kept.setting(), kept.names()) == ("s = 25, n = 100, σ = 1", ["ρ = 2", "ρ = 3"])
    with pytest.raises(Lacking, match=r"no run fits: `a`, `b` and 5 more \(odd\)"):
        runs.only(lambda run: False, "odd")
    with pytest.raises(KeyError, match="rhoo"):
        runs.alike("rhoo")


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"signal": [1, 1]}, "not one spike"),
        ({"signal": [0]}, "not one spike"),
        ({"covariance": spiked(9, 3)}, "not one spike"),
        ({"covariance": ISOTROPIC}, "not one spike"),
        ({"rho": 0.5}, "p ≤ n"),
    ],
)
def test_the_papers_main_model_is_one_spike_with_p_above_n(fields, reason):
    with pytest.raises(Lacking, match=reason):
        Group([scripted(**fields)]).one_spike()


def test_runs_without_a_risk_or_a_theory_are_named():
    runs = Group(
        [changed(scripted("a"), selection={"gain": np.nan}), simulated("b", keep_share=0.5, trials=1)]
    )
    with pytest.raises(Lacking, match=r"`a` \(no risk to remove\); `b` \(no theory\)"):
        runs.with_theory()


def test_the_card_opens_with_these_experiments():
    names = [name for names in QUESTIONS.values() for name in names if load(name).headline]
    assert names == ["u_shape", "atlas", "ridge_map", "closed_form", "igcv_atlas", "pilot", "filtering"]


def test_runs_that_no_experiment_shows_get_a_section_of_their_own():
    runs = [scripted("typo", experiment="ushape"), scripted("unfit", experiment="u_shape", ridge=1)]
    found = survey([*runs, scripted("fit", experiment="anisotropy")])
    assert [(section.name, len(section.runs)) for section in found.sections] == [
        ("anisotropy", 1),
        ("other_runs", 2),
    ]
    assert found.skipped["u_shape"] == "no run fits: `unfit` (another procedure)"
    assert found.skipped["igcv_power_law"] == "no run has the experiment `igcv_power_law` or `igcv_alpha`"


def test_the_report_shows_every_reason_and_writes_tiny_numbers_with_exponents(build, tmp_path):
    tiny = raw(experiment="u_shape", signal=[1e-15], sigma=1e-15, trials=100)
    assert build({"tiny": tiny, "other": tiny | {"n": 50}, "ridge": raw(experiment="power_law")})[0] == 0
    report = (tmp_path / "out/REPORT.md").read_text("utf-8")
    assert "Left out here: `other` (another setting)" in report
    assert "| power_law | no run fits: `ridge` (not a power-law spectrum) |" in report
    assert (")e−30" in report, "0000000" in report) == (True, False)
