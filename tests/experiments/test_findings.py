"""Each finding on the risk, from runs whose numbers are known: its words and numbers must follow them."""

import numpy as np
import pytest

import selftrain
from selftrain.experiments import other_runs
from selftrain.experiments.kit.group import Group, Lacking
from tests.support.cases import power_law, spiked
from tests.support.scripted import (
    FALLING,
    RISING,
    U,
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
    with_theory,
)

TEN = {"covariance": power_law(), "signal": [1] * 10}


def curve(risk, s=25, se=0.05, **fields):
    """Both its simulation and its theory give `risk`, and its intervals are ±0.1."""
    fields = {"covariance": spiked(s), "T": len(risk) - 1} | fields
    tuned = {"tuned_ridge_risk": fields.pop("tuned")} if "tuned" in fields else {}
    return with_theory(scripted(risk=risk, se=se, **fields), risk, **tuned)


@pytest.mark.parametrize(
    ("risk", "se", "words"),
    [
        (U, 0.05, "first helps, then hurts"),
        (RISING, 0.05, "only hurts"),
        (FALLING, 0.05, "helps in every"),
        (U, 9, "do not show"),
    ],
)
def test_the_u_shapes_conclusion(risk, se, words):
    assert words in found("u_shape", curve(risk, se=se)).conclusion


def test_the_u_shapes_numbers_and_figure():
    parts = {
        "sim_V": np.array([3.5, 0.25, 0]),
        "sim_B": np.array([0.5, 0.75, 2]),
        "sim_B_se": np.full(3, 0.02),
    }
    runs = curve(RISING, rho=3), changed(curve(U), curve=parts), curve(FALLING, rho=1.5)
    finding = found("u_shape", *runs)
    assert "removes 75% of round 0's risk (s = 25, n = 100, ρ = 2, σ = 1)" in finding.evidence
    assert "round 1 of that run, the variance falls (3.50 ± 0.10 to 0.25 ± 0.10)" in finding.notes
    assert "bias rises (0.50 ± 0.04 to 0.75 ± 0.04)" in finding.notes
    assert cells(finding, 1) == ["2", "4.00 ± 0.10", "1", "1.00 ± 0.10", "75%", "2.00 ± 0.10 (t = 2)"]
    assert "to round 1 of" in found("u_shape", curve(RISING)).notes
    left, right = drawn("u_shape", *runs)
    assert [points(left, i)[1:] for i in range(3)] == [
        [U, [0.1] * 3],
        [[3.5, 0.25, 0], [0.1] * 3],
        [[0.5, 0.75, 2], [0.04] * 3],
    ]
    assert [(text.get_text(), text.get_position()[0] < 1) for text in left.texts] == [
        ("denoising", True),
        ("forgetting", False),
    ]
    assert right.lines[0].get_ydata().tolist() == runs[2].curve.closed_form_R.tolist()
    assert not drawn("u_shape", curve(RISING))[0].texts


def test_anisotropy():
    finding = found("anisotropy", curve(U, 9), curve(FALLING, 1), curve([5, 1, 2], 25))
    assert (finding.conclusion, "removes 80% of the mean risk at s = 25" in finding.evidence) == (
        "Without a spike there is no U",
        True,
    )
    assert cells(finding, 1) == ["9", "9.00", "4.00 ± 0.10", "1", "1", "1.00 ± 0.10"]
    assert column(
        found("anisotropy", curve(FALLING, 1), curve(RISING, 0.5), curve(U, 2)), "best round, by theory"
    ) == ["0", "none", "1"]
    assert "no U" in found("anisotropy", curve(FALLING, 1), curve(U, 2)).conclusion
    assert "for 1 of 1 spike" in found("anisotropy", curve(U)).conclusion
    assert "for 2 of 2 spike" in found("anisotropy", curve(U), curve(U, 1)).conclusion
    assert "for 0 of 1 spike" in found("anisotropy", curve(FALLING, 1)).conclusion
    assert "for 0 of 2 spike" in found("anisotropy", curve(U, se=9), curve(FALLING, 1)).conclusion


def test_several_spikes():
    survival = {
        "equivalent_survival": np.array([0.7, 0.5, 0.9, 0.8]),
        "sim_survival": np.array([0.71, 0.51, 0.91, 0.81]),
    }
    run = changed(curve([1, 2], covariance=spiked(3, 9), signal=[1, 1]), directions=survival)
    finding = found("several_spikes", run)
    assert finding.conclusion == "Weak directions are forgotten first"
    assert (
        "round 1, the spike of 9 keeps 80% of its signal by theory, and the spike of 3 keeps 50%"
        in finding.evidence
    )
    assert "never helps here" in finding.notes
    assert "best round is 0, and the first two risks are 1.00 ± 0.10 and 2.00 ± 0.10" in finding.notes
    assert cells(finding) == ["3", "0.710", "0.510"]
    equal = found("several_spikes", curve(U, covariance=spiked(9, 9), signal=[1, 1]))
    assert ("one rate" in equal.conclusion, "least at round 1" in equal.notes) == (True, True)


def test_the_atlas_follows_the_theory_and_not_the_trials():
    quiet = [curve(U, 1.5), curve([10, 5, 1], 9), curve(RISING, 25), curve([10, 9, 10], 50)]
    quiet[0] = changed(quiet[0], selection={"t_star_true": 0, "gain": 0})
    flat = [curve(U, 1), curve([4, 2, 2], 1, sigma=2), curve(RISING, 0.5), curve(FALLING, 0.5, sigma=2)]
    runs = [curve(RISING, 5, sigma=2), *quiet, *flat]
    finding = found("atlas", *runs)
    assert "does not always help" in finding.conclusion
    assert "(σ = 1), round 0 is already the best in 25% of" in finding.evidence
    for words in (
        "has 5 runs",
        "1 still fall",
        "Of the 4 more with s ≤ 1, which the figure omits, 1 fall and then",
    ):
        assert words in finding.notes
    assert [cells(finding, 0), cells(finding, 1)] == [["1", "75%", "75%", "2"], ["2", "0%", "–", "0"]]
    axes = drawn("atlas", *runs)
    assert (image(axes[0]), image(axes[1])) == ([[1, 2, -1, 1]], [[-1]])
    assert image(axes[2]) == [[0.75, 0.9, -1, 0.1]]
    assert "in every setting" in found("atlas", curve(U)).conclusion
    assert "in no setting" in found("atlas", curve(RISING)).conclusion


def test_a_map_has_rho_upwards_and_the_spike_across():
    (ax, *_) = drawn("atlas", curve(FALLING, 9, rho=3), curve(U, 5), curve(U, 9))
    assert image(ax) == [[1, 1], [-1, 2]]
    assert [
        [tick.get_text() for tick in ticks] for ticks in (ax.get_xticklabels(), ax.get_yticklabels())
    ] == [["5", "9"], ["2", "3"]]


def test_the_ridge_map():
    def cell(s, tuned, risk=U):
        return curve(risk, s, tuned=tuned, experiment="atlas")

    atlas = [cell(2, 0.5), cell(3, 0.8), cell(4, 2), cell(5, 0.1, RISING)]
    finding = found("ridge_map", *atlas, cell(6, 0.1, FALLING), curve(U, tuned=0.9))
    assert finding.conclusion == "One ridge fit, at its best penalty, is usually better"
    assert "best round in 67% of the settings where self-training helps, and in every one" in finding.evidence
    assert ("3 cells of the atlas and 1 run" in finding.notes, cells(finding)[1:3]) == (
        True,
        ["1.00", "0.900"],
    )
    assert cells(finding, 1)[:3] == ["the atlas's best case: s = 4, ρ = 2, σ = 1", "1.00", "2.00"]
    assert image(drawn("ridge_map", *atlas)[0]) == [[2, 1.25, 0.5, -1]]
    even = found("ridge_map", *atlas[1:], curve(U, tuned=0.9), curve(U, rho=3, tuned=1.1))
    assert "not usually" in even.conclusion
    assert "best round in 50% of the settings where self-training helps, and in 1 of" in even.evidence
    with pytest.raises(Lacking, match="round 0 is best"):
        chosen("ridge_map", atlas[3])


def contest(s, ridge_risk, se=0.005):
    return curve(U, s, se, tuned=ridge_risk), curve([ridge_risk], s, 0, ridge=1)


def test_the_crossover_with_tuned_ridge():
    runs = [*contest(10, 0.5), *contest(1000, 2), *contest(2, 0.8), curve(U, 7, tuned=1), curve(FALLING, 8)]
    finding = found("tuned_ridge", *runs)
    assert (
        finding.conclusion == "At n = 100, ρ = 2, σ = 1, self-training beats tuned ridge only above s ≈ 100"
    )
    assert "At s = 1,000, its risk is 0.500 ± 0.005 times" in finding.evidence
    assert "cross at s ≈ 100 (96.7–103)" in finding.notes  # 100 × 0.99 and 1.01, to the power 3.32
    assert cells(finding, 1) == ["10", "1.000 ± 0.010 (t = 1)", "0.500 (λ = 1)", "2.000 ± 0.020"]
    omitted = "`run7` (it ends before its best round); `run6` (no run has its best λ)"
    assert chosen("tuned_ridge", *runs).omissions() == omitted
    left, right = drawn("tuned_ridge", *runs)
    assert (points(left, 1)[1], points(right)[1]) == ([0.8, 0.5, 2], [1.25, 2, 0.5])
    assert right.lines[0].get_ydata().tolist() == [1.25, 2, 0.5]
    assert "at 2 of the 3 spikes" in found("tuned_ridge", *contest(2, 2), *runs[:4]).conclusion
    assert "at 0 of the 2 spikes" in found("tuned_ridge", *runs[:2], *contest(99, 1.01, se=0.01)).conclusion


def test_ridge_first():
    def first(risk, ridge, s=25, tuned=2):
        return curve(risk, s, ridge=ridge, ridge_fresh=0, tuned=tuned)

    runs = (
        first([3, 1.5, 2], 1),
        first(U, 2),
        first(U, 1, s=9, tuned=1.25),
        first(RISING, 1, s=5),
        first(U, 1, s=3, tuned=0.9),
    )
    finding = found("ridge_first", *runs, curve(U, 2, ridge=1))
    assert "beats tuned ridge in 2 of 4 settings" in finding.conclusion
    assert "up to 50% lower (s = 25, n = 100, ρ = 2, σ = 1, λ = 2)" in finding.evidence
    assert cells(finding) == ["s = 25", "2.00", "2", "1", "1.00", "1.00 ± 0.10"]
    assert "adds nothing" in found("ridge_first", *runs[3:]).conclusion


def test_how_large_n_must_be():
    finding = found("closed_form", scripted(n=500, T=5))
    needed = int(cells(finding)[1].replace(",", ""))

    def gap(n):
        theory = selftrain.predict_risk({"covariance": spiked(25), "signal": [1], "n": n, "rho": 2, "T": 2})
        return max(abs(theory.closed_form_R / theory.exact_R - 1))

    assert gap(needed) < 0.01 < gap(round(needed / 1.3))
    assert "is close in every setting" in finding.conclusion
    assert image(drawn("closed_form", scripted(n=500, T=5))[0]) == [[needed]]
    assert image(drawn("closed_form", scripted(n=500, T=5))[1]) == [[round(100 * gap(500), 3)]]


def test_how_far_off_the_closed_form_is():
    def cell(s, closed, **fields):
        run = changed(curve([8, 2, 4], s, **fields), curve={"closed_form_R": np.array(closed)})
        return changed(run, selection={"t_star_closed_form": int(np.argmin(closed))})

    close = [cell(s, [8, 1.9, 4]) for s in (5, 500)] + [cell(5, [8, 2, 4], sigma=0.3)]
    far = [cell(9, [8, 2.3, 4]), cell(25, [8, 2, 0.5], sigma=1.8)]
    finding = found("closed_form", *close, *far, curve(FALLING, 7))
    assert ("usually close, but" in finding.conclusion, "in 60% of settings" in finding.evidence) == (
        True,
        True,
    )
    sizes = column(finding, "ρ = 2")
    assert (column(finding, "s"), f"at σ = 1: from {sizes[0]} to {sizes[2]} " in finding.notes) == (
        ["5", "9", "500"],
        True,
    )
    for words in (
        "8.0 times the formula's (s = 25, ρ = 2, σ = 1.8)",
        "Of 5 settings",
        "round in 80%",
        "at most 100%",
    ):
        assert words in finding.notes
    assert "often far off" in found("closed_form", *close[:2], *far).conclusion
    assert "at most 300%" in found("closed_form", cell(5, [1, 2, 4])).notes


def test_the_rate_at_which_the_gap_shrinks():
    def sized(n, gap, share=0.01, **fields):
        limit = scripted(n=n, T=0, **fields).curve
        return scripted(
            n=n,
            T=0,
            risk=(limit.equivalent_R if fields else limit.closed_form_R) - gap,
            se=share * gap,
            **fields,
        )

    runs = [sized(n, 3 / n) for n in (10, 100, 1000)]
    finding = found("finite_size", *runs, sized(10_000, 0.1, share=0.34))
    # Three points a factor of 10 apart, each good to 2%, give the slope to 0.02/(√2 ln 10).
    assert (finding.conclusion, finding.evidence[37:51]) == (
        "The gap to a large-n theory shrinks as n grows",
        "−1.000 ± 0.006",
    )
    assert cells(finding)[1:4] == ["Theorem 3.2", "10 to 1,000", "3.00"]
    bent = found("finite_size", *(sized(n, gap, **TEN) for n, gap in ((10, 0.01), (100, 0.1), (1000, 0.01))))
    assert ("does not clearly shrink" in bent.conclusion, cells(bent)[1]) == (
        True,
        "the deterministic equivalent",
    )
    assert cells(bent)[4] == "0.0 ± 1.1"  # the misfit gives an error of 1/√3
    few = found("finite_size", *runs[:2])
    assert ("too few gaps" in few.conclusion, "clear in 2 of 2" in few.evidence) == (True, True)


def test_a_power_law():
    finding = found("power_law", curve(U, **TEN), curve([5, 1, 2], rho=3, **TEN))
    assert (finding.conclusion.endswith("the same U"), "removes 80%" in finding.evidence) == (True, True)
    assert cells(finding) == ["2", "4.00 ± 0.10", "1", "1", "1.00 ± 0.10", "2.00 ± 0.10"]
    assert "in 1 of 2 runs" in found("power_law", curve(U, **TEN), curve(U, se=9, rho=3, **TEN)).conclusion


def test_the_gain_by_decay():
    def cell(alpha, decay, least, tuned=2.5):
        return curve([10, least, 9], covariance=power_law(alpha), signal=power_law(decay), tuned=tuned)

    runs = [cell(1, 0, 4), cell(2, 0, 2), cell(1, 1, 5), cell(2, 1, 3), curve(U, **TEN)]
    finding = found("decay", *runs)
    assert (
        finding.conclusion
        == "The gain grows as the spectrum decays faster, and shrinks as the signal decays faster"
    )
    assert ("from 50% to 80%" in finding.evidence, "in 1 of 4 settings" in finding.notes) == (True, True)
    assert cells(finding) == ["1", "60% at round 1", "50% at round 1"]
    assert "has no one direction as the signal" in found("decay", *runs[:3], cell(2, 1, 1)).conclusion
    assert found("decay", *runs[:2]).conclusion == "The gain grows as the spectrum decays faster"
    with pytest.raises(Lacking, match="no two runs"):
        found("decay", runs[0], runs[3])


def filtered(least, bias, signal=(1,), **fields):
    run = scripted(risk=[9, least, 9], se=0.05, T=2, signal=signal, **fields)
    return changed(run, curve={"sim_B": np.array([0, 0, bias], dtype=float)})


def test_filtering():
    runs = [
        filtered(4, 4),
        filtered(1, 2, keep_share=0.625),
        filtered(2, 1, keep_share=0.5),
        filtered(1, 1, n_fresh=160),
    ]
    off = [filtered(2, 2, [0, 1]), filtered(3, 2, [0, 1], keep_share=0.5)]
    finding = found("filtering", *runs, *off)
    assert finding.conclusion.endswith("slows the forgetting")
    assert (
        "62% with the largest predictions cuts the least risk by 75%" in finding.evidence,
        finding.evidence.endswith("With no extra rows, filtering speeds the forgetting."),
    ) == (True, True)
    assert "rows fitted, filtering slows the forgetting and lowers the least risk" in finding.notes
    assert (
        "rows drawn, filtering speeds the forgetting and does not clearly change the least risk"
        in finding.notes
    )
    assert cells(finding, 1) == ["usual β", "160", "100", "9.00 ± 0.10", "1", "1.00 ± 0.10", "2.00"]
    assert (
        "direction 2, for as many rows fitted, filtering does not clearly change the forgetting and raises"
        in finding.notes
    )
    worse = found("filtering", filtered(4, 4), filtered(5, 2, keep_share=0.5))
    assert (
        worse.conclusion.endswith("slows the forgetting"),
        "raises the least risk by 25%" in worse.evidence,
    ) == (True, True)
    assert "can slow the" in found("filtering", *runs[:2], filtered(4, 4, keep_share=0.5)).conclusion
    assert "can slow or speed" in found("filtering", *runs[:2], filtered(4, 5, keep_share=0.5)).conclusion
    with pytest.raises(Lacking, match="no filtered run has"):
        chosen("filtering", runs[1], runs[3])


def test_a_shift():
    weak, strong = (
        curve([4, 2, 3], covariance_fresh={"kind": "isotropic"}),
        curve(U, covariance_fresh=spiked(99)),
    )
    finding = found("shift", strong, weak)
    assert "rows lowers the least" in finding.conclusion
    assert "2.00 with a later spike of 1, and 1.00 with one of 99" in finding.evidence
    assert cells(finding) == ["1", "1", "2.00", "2.00 ± 0.10", "3.00 ± 0.10"]
    assert "does not lower" in found("shift", strong, curve(U)).conclusion
    with pytest.raises(Lacking, match="no two runs"):
        chosen("shift", strong, curve(U, covariance_fresh=power_law()))


@pytest.mark.parametrize(
    ("labelled", "accumulate", "effect"),
    [
        ([4, 0.5, 2], [4, 0.7, 2], "lowers the least risk"),
        ([4, 2, 2], [4, 3, 3], "raises the least risk"),
        ([4, 0.5, 2], [4, 1, 2], "has no one clear effect"),
        ([4, 4, 4], [4, 4, 4 + 1e-9], "stops the model from changing"),
    ],
)
def test_keeping_the_labelled_rows(labelled, accumulate, effect):
    runs = (
        curve(U),
        curve(labelled, design="labelled"),
        curve(accumulate, design="accumulate"),
        curve([4, 9, 9], design="reused"),
    )
    finding = found("kept_rows", *runs)
    assert finding.conclusion == f"Keeping the labelled rows {effect} at λ = 0"
    assert f"is {min(1, *labelled):.2f} ± 0.10" in finding.evidence
    assert cells(finding) == ["0", "`fresh`", "4.00 ± 0.10", "1", "1.00 ± 0.10", "2.00 ± 0.10"]
    with pytest.raises(Lacking, match="fresh rows beside it"):
        found("kept_rows", runs[0], runs[3])
    assert (column(finding, "best round")[1] == "any") == effect.startswith("stops")


@pytest.mark.parametrize(
    ("risk", "fields", "title", "outcome"),
    [
        (
            [4, 1, 1],
            {"design": "reused"},
            "One batch, reused",
            "from round 1 on, the risk stays at 1.00 ± 0.10",
        ),
        (
            RISING,
            {"pseudo_label_sigma": 1},
            "Noise in every round",
            "to 4.00 ± 0.10. No round helps, which is model collapse",
        ),
        (
            FALLING,
            {"pseudo_label_sigma": 0.01},
            "Noise in every round",
            "the risk falls: 4.00 ± 0.10 to 1.00 ± 0.10",
        ),
        (
            [2, 1, 4],
            {"pseudo_label_sigma": 1},
            "Noise in every round",
            "the risk rises: 2.00 ± 0.10 to 4.00 ± 0.10",
        ),
        (
            [1, 1.1, 1.1],
            {"pseudo_label_sigma": 1},
            "Noise in every round",
            "clearly change: 1.00 ± 0.10 to 1.10 ± 0.10",
        ),
        (
            [1, 1, 1],
            {"rho": 0.5},
            "More rows than features",
            "from round 0 on, the risk stays at 1.00 ± 0.10",
        ),
        (
            FALLING,
            {"signal": []},
            "No signal",
            "from round 0 to round 2, the risk falls: 4.00 ± 0.10 to 1.00 ± 0.10",
        ),
        (U, {"n_fresh": 50}, "Other batch sizes", "the best round is 1, at 1.00 ± 0.10"),
    ],
)
def test_a_controls_words_follow_its_result(risk, fields, title, outcome):
    row = cells(found("controls", curve(risk, **fields)))
    assert (row[0], row[2].endswith(outcome)) == (title, True), row


def test_the_controls_together():
    gaps = {"sim_move": np.array([np.nan, 0.7, np.nan]), "sim_move_se": np.array([np.nan, 0.02, 9])}
    student = changed(curve(U), curve=gaps | {"sim_residual": np.array([9, 3e-15, 9])})
    undecided = curve(U, se=9, n_fresh=8), curve(FALLING, n_fresh=7), curve([4, 1], n_fresh=6)
    lost = (
        curve(RISING, n_fresh=9),
        curve([4, 1, 1], design="reused"),
        curve(FALLING, signal=[]),
        curve([1, 1, 1], rho=0.9),
    )
    finding = found("controls", student, curve(U, rho=1.5), curve(U, n_fresh=5), *undecided, *lost)
    assert "can vanish" in finding.conclusion
    assert (
        "Of 8 controls outside it, the risk clearly falls and then rises in 1, and clearly does not in 4"
        in finding.evidence
    )
    assert "is 3e−15 on the student's rows, and their mean squared gap 0.70 ± 0.04" in cells(finding, 3)[2]
    assert column(finding, "control").count("More rows than features") == 1
    assert "No control" in found("controls", student, *undecided).conclusion


def test_double_descent():
    runs = curve([9, 9, 9], rho=0.9), curve([8, 3, 2], rho=1.1), curve(RISING, rho=3)
    finding = found("double_descent", *runs)
    assert (
        finding.conclusion
        == "Self-training lowers the risk at the nearest ρ above 1, and changes nothing with p < n"
    )
    assert "round 2 has 25% of round 0's risk" in finding.evidence
    assert cells(finding)[1:] == ["3 runs", "1.1", "8.00 ± 0.10", "2.00 ± 0.10"]
    assert found("double_descent", curve(U, rho=0.9), runs[2]).conclusion.endswith(
        "does not lower the risk at the nearest ρ above 1"
    )


@pytest.mark.parametrize(
    ("risk", "se", "conclusion", "evidence"),
    [
        (0.95, 0.02, "also holds", "within 9.0%"),
        (0.95, 0.03, "cannot tell", "within 11.0%"),
        (0.87, 0.02, "cannot tell", "within 17.0%"),
        (0.85, 0.02, "clearly off", "within 19.0%"),
        (0.5, np.nan, "cannot tell", "too few trials"),
    ],
)
def test_other_rows_against_the_gaussian_theory(risk, se, conclusion, evidence):
    run = with_theory(scripted(risk=[9, 2 * risk, 9], se=2 * se, T=2, covariates="student_t"), [9, 2, 9])
    finding = found("covariates", run)
    assert (conclusion in finding.conclusion, evidence in finding.evidence) == (True, True)
    assert finding.table[0]["Student t"].startswith(f"−{100 - 100 * risk:.0f}")


def test_outside_values():
    finding = found("outside_values", scripted())
    assert ("give the values" in finding.conclusion, cells(finding)[2:]) == (
        True,
        ["1.009313403", "1.0093134030"],
    )
    wrong = found("outside_values", changed(scripted(), facts={"kappa": 1}))
    assert ("differ from ours" in wrong.conclusion, "Of 2 comparisons, 1 differ" in wrong.evidence) == (
        True,
        True,
    )


def test_other_runs():
    finding = other_runs.finding(Group([curve(U), curve([1.1, 1, 2]), simulated(trials=1)]))
    assert ("has 3 runs" in finding.conclusion, "round 0's in 1 of" in finding.evidence) == (True, True)
    assert cells(finding) == ["`run`", "4.00 ± 0.10", "1", "1.00 ± 0.10", "2.00 ± 0.10"]
