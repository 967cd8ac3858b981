"""Findings and verdicts over runs that disagree: "all" must not mean "any", nor the worst case the best."""

import numpy as np
import pytest
from scipy import stats
from test_claims import FAILS, NAN, SIX_SE, THEIR_SIX, UNSURE, igcv, judged, note, off, power, spike, three
from test_findings import TEN, contest, curve, filtered
from test_stopping_findings import scored

from selftrain.experiments import finite_size, other_runs
from selftrain.experiments.kit import judging
from selftrain.experiments.kit.group import Group, Lacking
from selftrain.experiments.kit.scoring import relative_regret
from tests.support.cases import spiked
from tests.support.scripted import (
    RISING,
    U,
    cells,
    changed,
    chosen,
    found,
    scripted,
    with_rule,
    with_theory,
    with_trials,
)


def test_the_headline_run_is_the_middle_one():
    runs = [curve([10, rho, 20], rho=rho) for rho in (2, 3, 4, 5, 6)]
    assert "removes 60%" in found("u_shape", *runs).evidence


def test_a_flat_curve_that_dips_late_is_no_u_and_one_that_rises_is():
    notes = found(
        "atlas", curve(U), curve([4, 1, 1, 1], 1), curve([4, 2, 1, 2], 0.5), curve([4, 2, 1, 2], 0.7)
    ).notes
    assert "omits, 2 fall and then rise" in notes


def test_other_rows():
    def rows(covariates, risk, se=0.01):
        return with_theory(scripted(risk=[9, risk, 9], se=se, T=2, covariates=covariates), [9, 1, 9])

    good = rows("gaussian", 1)
    assert "also holds" in found("covariates", good, rows("student_t", 1.079)).conclusion
    unsure = found("covariates", good, rows("student_t", 1.085))
    assert ("cannot tell" in unsure.conclusion, "within 10.5%" in unsure.evidence) == (True, True)
    assert "clearly off" in found("covariates", good, rows("student_t", 1.125)).conclusion
    assert "too few trials" in found("covariates", good, rows("student_t", 1, NAN)).evidence
    with pytest.raises(Lacking, match="decays to 0"):
        chosen("covariates", with_theory(good, [2, 1, 0]))


def test_p_under_n_changes_nothing_only_if_no_run_moves_in_any_round():
    still, above = curve([9, 9, 9], rho=0.9), curve([2, 1, 3], rho=1.5)
    conclusion = found("double_descent", still, curve([9, 8, 8], rho=0.5), above).conclusion
    assert conclusion == "Self-training does not lower the risk at the nearest ρ above 1"


def test_filtering():
    plain = filtered(4, 4)
    assert (
        "can speed"
        in found(
            "filtering", plain, filtered(4, 5, keep_share=0.5), filtered(4, 4, keep_share=0.2)
        ).conclusion
    )
    best_last = found("filtering", plain, filtered(3, 1, keep_share=0.5), filtered(1, 1, keep_share=0.2))
    assert "20% with the largest predictions cuts the least risk by 75%" in best_last.evidence
    longer = changed(
        scripted(risk=[9, 1, 9, 9], se=0.05, keep_share=0.5), curve={"sim_B": np.array([0, 0, 1, 9.0])}
    )
    assert "slows" in found("filtering", plain, longer).conclusion
    unsure = scripted(risk=[9, 1, 9], se=np.array([0.1, 0.1, NAN]), T=2, keep_share=0.5)
    with pytest.raises(Lacking):
        chosen("filtering", plain, unsure)


def test_a_gap_shrinks_only_if_it_does_in_every_family():
    def family(gaps, **fields):
        runs = [scripted(n=n, T=0, **fields) for n in (10, 100, 1000)]
        limits = [run.curve.equivalent_R if fields else run.curve.closed_form_R for run in runs]
        return [
            changed(run, curve={"sim_risk": limit + gap})
            for run, limit, gap in zip(runs, limits, gaps, strict=True)
        ]

    shrinking = family([0.1, 0.02, 0.009])
    finding = found("finite_size", *shrinking, *family([0.01, 0.02, 0.04], **TEN))
    assert ("does not clearly shrink" in finding.conclusion, cells(finding)[3]) == (True, "2.00")
    assert "theory shrinks" in found("finite_size", *shrinking).conclusion


def test_keeping_the_labelled_rows():
    fresh, still = curve(U), curve([4, 4, 4], design="labelled")
    assert (
        "no one clear effect"
        in found("kept_rows", fresh, still, curve([4, 0.5, 2], design="accumulate")).conclusion
    )


def test_a_shift_compares_the_weakest_with_the_strongest():
    runs = [curve([9, least, 9], covariance_fresh=spiked(2, s)) for s, least in ((3, 2), (5, 3), (7, 1))]
    assert "2.00 with a later spike of 3, and 1.00 with one of 7" in found("shift", *runs).evidence


def test_the_ridge_that_stands_for_the_tuned_one_is_the_best_of_them():
    rival, tuned = contest(10, 0.5)
    assert cells(found("tuned_ridge", rival, curve([0.5004], 10, 0, ridge=2), tuned))[2] == "0.500 (λ = 1)"


def test_the_igcv_atlas_names_its_leverage_and_its_worst_harm():
    rising = [scored(regret=regret, risk=[0.8, 2, 4, 9], sigma=sigma) for regret, sigma in ((0, 2), (0.2, 3))]
    finding = found("igcv_atlas", scored(leverage="expected", trials=50), *rising)
    assert ("traces approximated" in finding.evidence, "at least 50 trials" in finding.notes) == (True, True)
    assert "adds at most 50% to its risk" in finding.notes
    assert "approximated" not in found("igcv_atlas", scored()).evidence


def test_relative_regret_is_a_share_of_the_trials_own_least_risk():
    assert relative_regret(with_rule(scored(regret=1), "igcv", risk=5)) == 0.25
    assert relative_regret(scored(regret=0)) == 0


def test_igcv_improves_with_n_only_if_it_does_in_every_family():
    runs = scored(0.2), scored(0.9, n=40), scored(0.5, sigma=2), scored(0.5, n=40, sigma=2)
    assert "no clear gain" in found("igcv_size", *runs).conclusion


def test_the_round_alone_is_picked_at_the_least_ridge():
    def ridged(ridge, risk):
        return with_trials(scored(ridge=ridge, n=100), risk=[risk] * 40, igcv=[risk] * 40)

    finding = found("igcv_ridge", ridged(0, [9, 5, 7, 9]), ridged(1, [6, 3, 2, 9]))
    assert cells(finding) == ["iGCV picks t, at λ = 0", "5.00"]


def test_leverages_are_paired_only_on_the_same_trials_and_the_worst_pair_is_named():
    def expected(**fields):
        return scored(leverage="expected", engine="dense", **fields)

    wrong = with_trials(expected(n=40), igcv=[[*RISING, 9]] * 5)
    assert (
        "n = 40, ρ = 2, σ = 1: in 0%" in found("leverage", scored(), expected(), scored(n=40), wrong).evidence
    )
    for risk in ([[*U, 9]] * 4, np.array([[*U, 9]] * 5) + 1e-3):
        with pytest.raises(Lacking):
            chosen("leverage", scored(), with_trials(expected(), risk=risk))


def test_a_long_list_of_other_runs_says_that_the_figure_stops():
    assert [bool(other_runs.finding(Group([curve(U)] * count)).notes) for count in (7, 8)] == [False, True]


def test_one_round_that_is_off_is_enough_to_fail_a_claim():
    one = np.eye(8)[3]
    assert judged("With s = 1, the mean risk", [off(spike(1), 1 + one[:5] / 100)]).verdict == FAILS
    assert judged("Those risks", [note(risk=THEIR_SIX + one / 10, se=SIX_SE)]).verdict == FAILS


def test_one_round_with_no_interval_is_enough_to_leave_a_claim_open():
    se = np.append(np.full(7, SIX_SE), NAN)
    assert judged("Those risks", [note(risk=THEIR_SIX, se=se)]).verdict == UNSURE
    runs = [changed(run, igcv={"igcv_se": se}) for run in three(igcv)]
    assert judged("At s = 25 and ρ = 1.5, 2, 2.5 iGCV", runs).verdict == UNSURE


def test_the_six_trials_are_compared_with_the_longest_run_and_its_own_error_counts():
    # With six trials of our own too, the gap's error is √2 of ours.
    ours = note(risk=THEIR_SIX, se=0.1, trials=6)
    assert "standard error of 0.1" in judged("Those risks", [note(T=2), ours]).detail
    assert "standard error of 0.2" in judged("Those risks", [note(risk=THEIR_SIX, se=0.11, trials=6)]).detail
    uneven = note(risk=THEIR_SIX + 0.1, se=SIX_SE * np.arange(8, 0, -1))
    assert "furthest at t = 7" in judged("Those risks", [uneven]).detail


def test_igcvs_round_is_judged_by_paired_errors():
    """Noise that every round of a trial shares does not hide the best one."""
    shared = 100 * np.random.default_rng(0).standard_normal((200, 1))
    runs = [with_trials(run, igcv=run.igcv.igcv + shared) for run in three(igcv)]
    assert judged("At s = 25 and ρ = 1.5, 2, 2.5 iGCV", runs).verdict == "reproduced"


def test_an_agreement_quotes_its_loosest_bound():
    runs = [off(power(se=0), factor) for factor in (1.02, 1.05)]
    assert "at most 5.0%" in judged("The deterministic equivalent also", runs).detail


def test_a_band_covers_every_round_of_every_run():
    flat = spike(1, se=1e-3)
    near = changed(
        flat, curve={"sim_risk": flat.curve.exact_R + 3e-3}
    )  # the band is 2.6 for 5, and 3.3 for 50
    assert judging.meets_exact_mean(Group([near])).cases == [False]
    assert judging.meets_exact_mean(Group([near] * 10)).cases == [True] * 10


def test_a_u_at_round_1_is_judged_and_a_run_that_ends_at_the_published_round_is_not():
    assert (
        judged("Risk is U-shaped for a power", [with_theory(power(), [3, 1, *range(2, 10)])]).verdict
        != "not tested"
    )
    assert judged("At s = 25 and ρ = 1.5, 2, 2.5 the best", [spike(T=2)]).verdict == "not tested"


def test_a_poor_fit_gives_the_rate_the_error_of_ordinary_least_squares():
    sizes, gaps = [10, 100, 1000, 10_000], [0.1, 0.05, 0.001, 0.0005]
    limits = [scripted(n=n, T=0).curve.closed_form_R for n in sizes]
    runs = [
        scripted(n=n, T=0, risk=r + gap, se=gap / 100) for n, r, gap in zip(sizes, limits, gaps, strict=True)
    ]
    line, rate = stats.linregress(np.log(sizes), np.log(gaps)), finite_size.slope(Group(runs))
    assert (rate.value, rate.half) == pytest.approx((line.slope, 1.96 * line.stderr), rel=1e-4)
