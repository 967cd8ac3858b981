"""Each finding on stopping rules, from scores and single trials that are known."""

import numpy as np
import pytest

from selftrain.experiments.kit.group import Lacking
from tests.support.cases import power_law, spiked
from tests.support.scripted import (
    cells,
    changed,
    chosen,
    column,
    drawn,
    found,
    image,
    points,
    scripted,
    simulated,
    with_rule,
    with_theory,
    with_trials,
)

# Curves of four rounds, so that a pick can be two rounds late.
U, RISING, FALLING = [4, 1, 2, 9], [1, 2, 4, 9], [4, 2, 1, 9]


def scored(exact=0.5, near=0.8, regret=0.1, risk=U, **fields):
    """iGCV's mean risk is 1 + regret. One of its five single trials picks round 2, at a regret of 1."""
    run = with_theory(scripted(risk=risk, se=0.05, T=3, igcv=True, n=fields.pop("n", 20), **fields), risk)
    run = with_trials(run, risk=[U] * 5, igcv=[FALLING] + [U] * 4)
    scores = {"regret": regret, "regret_high": regret + 0.05, "risk": 1 + regret}
    for name, share in (("share_exact", exact), ("share_within_1", near)):
        scores |= {name: share, f"{name}_low": share - 0.05, f"{name}_high": share + 0.05}
    return with_rule(run, "igcv", **scores)


def test_the_igcv_atlas():
    runs = [
        scored(0.2, 0.6, 0.1, covariance=spiked(5)),
        scored(0.4, 0.7, 0.2, covariance=spiked(9)),
        scored(0.9, 0.95, 3.5, sigma=2),
        scored(1, 1, 0.05, RISING),
        scored(risk=FALLING, sigma=4),
        scored(trials=29, sigma=3),
    ]
    finding = found("igcv_atlas", *runs)
    assert ("usually stops near" in finding.conclusion, "in 75% of trials" in finding.evidence) == (
        True,
        True,
    )
    for words in (
        "over 3 of 4 settings",
        "at least 100,000 trials each and exact",
        "σ = 2, where it adds 350%",
        "hardest it is 60%",
        "other 1, round 0 is best, and following iGCV adds at most 5%",
    ):
        assert words in finding.notes
    assert [cells(finding, 0), cells(finding, 2)] == [
        ["1", "2", "30%", "65%", "15%", "20%"],
        ["all", "3", "50%", "75%", "20%", "350%"],
    ]
    axes = drawn("igcv_atlas", *runs)
    assert (image(axes[0]), image(axes[2])) == ([[0.2, 0.4, 1]], [[10, 20, 5]])
    assert "always stops" in found("igcv_atlas", scored(near=1)).conclusion
    assert "often fails" in found("igcv_atlas", scored(near=0.4)).conclusion


def test_igcv_beside_the_risk():
    def run(t, **fields):
        return with_rule(
            changed(scored(**fields), selection={"t_star_igcv": t}), "theory", regret=0.01, regret_high=0.014
        )

    finding = found("igcv", run(1), run(2, regret=0.3, rho=3))
    assert (
        "in 1 of 2 runs" in finding.conclusion,
        "up to 30%" in finding.evidence,
        "ρ = 3" in finding.evidence,
    ) == (True,) * 3
    assert cells(finding) == [
        "2",
        "exact",
        "100,000",
        "50.0% (45.0–55.0)",
        "80.0% (75.0–85.0)",
        "0.10 ± 0.05",
        "1.00",
        "0.010 ± 0.004",
    ]
    assert found("igcv", run(1)).conclusion.endswith("in every run")


def test_the_igcv_figure_shows_the_means_and_the_spread_of_single_trials():
    run = simulated(n=40, sigma=2, T=8, igcv=True, trials=60)
    (ax,) = drawn("igcv", run)
    assert points(ax, 1)[1:] == [
        pytest.approx(run.igcv.igcv - 4),
        run.igcv.interval_factor * run.igcv.igcv_se,
    ]
    band = ax.collections[0].get_paths()[0].vertices
    singles = run.trials.igcv[run.trials.t == 0] - 4
    assert np.unique(band[band[:, 0] == 0, 1]) == pytest.approx(np.quantile(singles, [0.1, 0.9]))


def test_igcv_as_n_grows():
    runs = scored(0.61, n=40), scored(0.5, regret=0.3)
    finding = found("igcv_size", *runs)
    assert finding.conclusion == "iGCV finds the best round more often as n grows"
    assert "in 50% of trials at n = 20, and in 61% at n = 40" in finding.evidence
    assert "no clear gain" in found("igcv_size", scored(0.59, n=40), runs[1]).conclusion
    assert "and in" not in found("igcv_size", runs[1]).evidence
    left, right = drawn("igcv_size", *runs)
    assert (points(left), points(right)) == (
        [[20, 40], [0.5, 0.61], [0.05] * 2],
        [[20, 40], [0.3, 0.1], [0.05] * 2],
    )
    assert right.lines[-1].get_ydata() == pytest.approx([0.6] * 2)  # the 90% point of 0, 0, 0, 0, 1


@pytest.mark.parametrize(
    ("exact", "regret", "words"),
    [
        (0.44, 0.24, "often misses the very best round, at little cost"),
        (0.46, 0.26, "may find the very best round, and a miss can"),
    ],
)
def test_igcv_on_power_laws(exact, regret, words):
    finding = found(
        "igcv_power_law",
        scored(0.9, 1, regret, covariance=power_law(2)),
        scored(exact, covariance=power_law()),
    )
    assert words in finding.conclusion
    assert f"in {exact:.0%} of trials at α = 1" in finding.evidence
    assert (f"at most {regret:.0%}" in finding.evidence, column(finding, "α")) == (True, ["1", "2"])


def test_ridge_and_round_together():
    def ridged(ridge, risk, igcv, **fields):
        return with_trials(scored(ridge=ridge, n=100, **fields), risk=[risk] * 40, igcv=[igcv] * 40)

    plain = ridged(0, [9, 5, 7, 9], [6, 4, 5, 9])
    finding = found("igcv_ridge", plain, ridged(1, [6, 3, 2, 9], [5, 1, 2, 9]), ridged(2, U, U, seed=2))
    assert ("beats picking either" in finding.conclusion, "saves is 3.00 against" in finding.evidence) == (
        True,
        True,
    )
    assert column(finding, "mean risk") == ["5.00", "6.00", "3.00", "2.00"]
    assert "not clearly" in found("igcv_ridge", plain, ridged(1, [6, 3, 2, 9], [5, 6, 7, 9])).conclusion


def test_the_two_kinds_of_leverage():
    def pair(expected, **fields):
        return scored(**fields), with_trials(
            scored(leverage="expected", engine="dense", **fields), igcv=expected
        )

    close = pair([FALLING, [4, 3, 2, 9], U, U, [4, 2, 2.5, 9]])
    finding = found("leverage", *close, *pair([FALLING] + [U] * 4, n=40))
    assert (
        "mostly picks the same" in finding.conclusion,
        "n = 20, ρ = 2, σ = 1: in 80%" in finding.evidence,
    ) == (True, True)
    assert cells(finding)[1:] == [
        "20",
        "1.0",
        "20",
        "80%",
        "0.100",
        "0.200",
    ]  # the gaps in round 1 are 2 and 1
    assert drawn("leverage", *close)[0].lines[0].get_ydata() == pytest.approx([0.4])
    assert "often picks another" in found("leverage", *pair([RISING] * 5)).conclusion
    with pytest.raises(Lacking, match="no run has its trials"):
        chosen("leverage", close[0], with_trials(close[1], risk=[RISING] * 5))


def benchmark(igcv, pooled, pooled_regret, pilot=1, **fields):
    run = with_trials(scored(n=100, **fields), risk=[U] * 40, igcv=[igcv] * 40, pooled=[pooled] * 40)
    scores = {"regret": pooled_regret, "regret_high": pooled_regret + 0.005}
    run = with_rule(run, "pooled", **scores, pilot_risk=pilot, pilot_risk_se=0.05)
    return changed(run, selection={"tuned_ridge_risk": 0.7})


def test_the_benchmark_of_stopping_rules():
    wins = benchmark(FALLING, U, 0.02), benchmark(FALLING, U, 0.04, sigma=2)
    loses, ties = benchmark(U, FALLING, 0.3, signal=[0, 1]), benchmark(U, U, 0.1, sigma=3)
    finding = found("stopping", *wins, loses, scored(), benchmark(U, U, 0, regret=0, sigma=4))
    assert finding.conclusion.endswith("stops better with the paper's signal, but not with the others tried")
    assert "from 0.20 to 3.0 times" in finding.evidence
    assert "Of 3 settings, it is clearly better than iGCV in 2 and clearly worse in 1" in finding.notes
    assert cells(finding)[1:5] + cells(finding)[6:] == ["0.10 ± 0.05", "–", "–", "0.020 ± 0.005", "0.20"]
    assert found("stopping", *wins).conclusion.endswith("in 2 of 2 settings")
    assert found("stopping", *wins, ties, loses).conclusion.endswith("in 2 of 4 settings")
    assert found("stopping", loses).conclusion.endswith("in 0 of 1 setting")
    assert "in 0 and clearly worse in 0" in found("stopping", ties).notes


def test_a_saving_within_its_interval_is_not_clear():
    mixed = with_trials(benchmark(U, U, 0.1), igcv=[FALLING] * 3 + [U] * 37, pooled=[U] * 39 + [FALLING])
    assert "in 0 and clearly worse in 0" in found("stopping", mixed).notes


def test_the_pilot_against_self_training():
    runs = [benchmark(U, U, 0.1, pilot, sigma=sigma) for pilot, sigma in ((0.75, 1), (0.5, 2), (0.85, 3))]
    finding = found("pilot", *runs, benchmark(U, U, 0.1, 0.1, risk=[4, 3, 2, 1], sigma=4))
    assert ("are better used directly" in finding.conclusion, "in 2 of 3 settings" in finding.evidence) == (
        True,
        True,
    )
    assert "tuned ridge in 1." in finding.notes
    assert cells(finding) == ["σ = 1", "1.00 ± 0.10 (round 1)", "0.700", "0.75 ± 0.10"]
    assert "not clearly better" in found("pilot", *runs[1:]).conclusion
    (ax,) = drawn("pilot", *runs)
    assert [series[0].get_xdata().tolist() for series in ax.containers] == [
        [1] * 3,
        [0.7] * 3,
        [0.75, 0.5, 0.85],
    ]
