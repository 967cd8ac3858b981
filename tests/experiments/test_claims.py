"""Every claim on data where it holds, fails, has too little evidence, or does not apply."""

from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq
import pytest

from selftrain.experiments.kit import judging
from selftrain.experiments.kit.parts import Measured
from selftrain.experiments.questions import QUESTIONS, load
from selftrain.experiments.survey import judge
from tests.support.cases import power_law, raw, spiked
from tests.support.scripted import changed, scripted, simulated, with_theory, with_trials

EXPERIMENTS = [load(name) for names in QUESTIONS.values() for name in names]
CLAIMS = {claim.statement: (claim, experiment) for experiment in EXPERIMENTS for claim in experiment.claims}
HOLDS, FAILS, PARTLY, UNSURE, MOOT = "reproduced", "not reproduced", "partly", "inconclusive", "not tested"
NAN = np.nan


def judged(start, runs):
    ((claim, experiment),) = [pair for statement, pair in CLAIMS.items() if statement.startswith(start)]
    label = {"experiment": experiment.labels[0]}
    labelled = [replace(changed(run, config=label), run_id=f"run{i}") for i, run in enumerate(runs)]
    return judge(claim, experiment, labelled)


def spike(s=25, **fields):
    return scripted(**{"covariance": spiked(s), "n": 500, "T": 4} | fields)


def three(make=spike, **fields):
    """The earlier release's settings."""
    return [make(rho=rho, T=7, **fields) for rho in (1.5, 2, 2.5)]


def power(**fields):
    return scripted(**{"covariance": power_law(), "signal": [1] * 10, "n": 200, "rho": 3, "T": 9} | fields)


def off(run, factor):
    return changed(run, curve={"sim_risk": factor * run.curve.sim_risk})


def bias(*values, **fields):
    return changed(spike(T=len(values) - 1, **fields), curve={"sim_B": np.array(values, dtype=float)})


def several(shift=0.0, se=1e-4, **fields):
    run = scripted(**{"covariance": spiked(9, 3), "signal": [1, 1], "n": 500, "T": 1} | fields)
    survival = np.array([0.9, 0.81, 0.75, 0.5625]) + shift
    return changed(run, directions={"sim_survival": survival, "sim_survival_se": np.full(4, se)})


def igcv(factor=1.0, se=1e-4, later=0, near=(1, 0.99), leverage="exact", sigma=1, **fields):
    """Its mean iGCV is `factor` times risk + σ², `later` rounds on."""
    run = spike(igcv=True, leverage="expected", sigma=sigma, **fields)
    risk, errors = run.curve.sim_risk, np.full(run.config.T + 1, se)
    mean = factor * np.roll(risk + sigma**2, later)
    wobble = se * 100_000**0.5 * np.random.default_rng(0).standard_normal((200, len(mean)))
    return changed(
        with_trials(run, igcv=mean + wobble),
        config={"leverage": leverage},
        igcv={"true_risk": risk, "igcv": mean, "igcv_se": errors, "igcv_gap_se": errors},
        selection={"share_within_1": near[0], "share_within_1_low": near[1], "t_star_igcv": mean.argmin()},
    )


def contest(s, ridge, **fields):
    return [spike(s, T=12, **fields), spike(s, T=0, ridge=ridge, **fields)]


def residual(size, **fields):
    run = scripted(**{"covariance": spiked(5), "n": 400, "T": 2} | fields)
    return changed(run, curve={"sim_residual": np.array([1, size, 1e-16])})


def note(shift=0.0, **fields):
    run = scripted(**{"covariance": spiked(5), "n": 400, "T": 7} | fields)
    return changed(run, curve={"closed_form_R": run.curve.closed_form_R + shift})


THEIR_SIX = np.array([1.25, 1.10, 1.32, 1.62, 1.98, 2.33, 2.72, 3.05])
SIX_SE = 0.01 * (6 / 100_000) ** 0.5  # so that a mean of six trials has an error of 0.01
CASES = {
    "With a strong spike": [
        (HOLDS, lambda: [spike()]),
        (FAILS, lambda: [spike(risk=[1, 2, 3, 4, 5])]),
        (FAILS, lambda: [spike(risk=[5, 4, 3, 2, 1])]),
        (PARTLY, lambda: [spike(), spike(risk=[1, 2, 3, 4, 5])]),
        (UNSURE, lambda: [spike(), spike(risk=[1, 1, 3, 4, 5])]),
        (UNSURE, lambda: [spike(risk=[5, 4, 3, 1, 1])]),
        (UNSURE, lambda: [spike(risk=[1, 2, 3, 4, 5], se=NAN)]),
        (MOOT, lambda: [spike(24), spike(n=198), spike(T=2), spike(sigma=0), spike(ridge=1), spike(rho=0.5)]),
        (HOLDS, lambda: [spike(n=200)]),
    ],
    "At s = 25 and ρ = 1.5, 2, 2.5 the best": [
        (HOLDS, three),
        (FAILS, lambda: three(risk=range(1, 9))),
        (UNSURE, lambda: three()[:2]),
        (UNSURE, lambda: three(se=0.1)),
        (HOLDS, lambda: [*three(se=0.1, trials=50), *three()]),
        (MOOT, lambda: [spike(T=2), spike(sigma=2), spike(keep_share=0.9, T=3, risk=[3, 2, 1, 2])]),
    ],
    "B grows": [
        (HOLDS, lambda: [bias(1, 2, 3)]),
        (FAILS, lambda: [bias(3, 2, 1)]),
        (PARTLY, lambda: [bias(1, 3, 2)]),
        (UNSURE, lambda: [bias(1, 2, 1.9999)]),
        (MOOT, lambda: [bias(3, 2, n=30)]),
    ],
    "With s = 1, risk is monotone": [
        (HOLDS, lambda: [spike(1, risk=[3, 2, 1, 1, 1]), spike(1, risk=[1, 2, 3, 3, 3])]),
        (FAILS, lambda: [spike(1, risk=[3, 2, 1, 2, 2])]),
        (UNSURE, lambda: [spike(1, se=1)]),
        (UNSURE, lambda: [spike(1, T=1)]),
        (MOOT, lambda: [spike(2), spike(1, n=30)]),
    ],
    "With s = 1, the mean risk": [
        (HOLDS, lambda: [spike(1, n=30)]),
        (FAILS, lambda: [off(spike(1), 1.001)]),
        (HOLDS, lambda: [off(spike(1, se=0.015), 1.02)]),
        (UNSURE, lambda: [spike(1, se=0.025)]),
        (UNSURE, lambda: [off(spike(1, se=NAN), 2)]),
        (MOOT, lambda: [spike(2)]),
    ],
    "Each spike fades": [
        (HOLDS, lambda: [several(0.009)]),
        (FAILS, lambda: [several(-0.011)]),
        (UNSURE, lambda: [several(0.009, se=1e-3)]),
        (UNSURE, lambda: [several(0.011, se=1e-3)]),
        (MOOT, lambda: [several(0.1, n=30), spike()]),
    ],
    "Any s > 1": [
        (HOLDS, lambda: [spike()]),
        (FAILS, lambda: [spike(sigma=0.1)]),
        (UNSURE, lambda: [spike(T=2)]),
        (MOOT, lambda: [spike(1), spike(0.5), spike(n=30)]),
    ],
    "Variance decays": [
        (HOLDS, lambda: [spike()]),
        (FAILS, lambda: [spike(sigma=0)]),
        (MOOT, lambda: [spike(1)]),
    ],
    "Self-training beats tuned ridge": [
        (HOLDS, lambda: contest(10_000, 9.4)),
        (FAILS, lambda: contest(25, 0.99)),
        (PARTLY, lambda: contest(25, 0.99) + contest(10_000, 9.4)),
        (UNSURE, lambda: contest(25, 0.84) + contest(10_000, 9.4)),
        (UNSURE, lambda: [spike(10_000), spike(10_000, T=0, ridge=9.4)]),
        (UNSURE, lambda: [spike(25, T=12), spike(25, T=0, ridge=0.99, sigma=0.9)]),
        (UNSURE, lambda: contest(25, 0.99, se=0.07)),
        (FAILS, lambda: contest(25, 0.99, se=0.06)),
        (UNSURE, lambda: contest(10_000, 9.4, se=0.004)),
        (MOOT, lambda: contest(5, 0.61)),
        (MOOT, lambda: contest(25, 0.99)[1:]),
    ],
    "Risk is U-shaped for a power": [
        (HOLDS, lambda: [power()]),
        (FAILS, lambda: [power(risk=range(1, 11))]),
        (UNSURE, lambda: [power(se=0.1)]),
        (MOOT, lambda: [power(T=2), power(n=100), spike(), with_theory(power(), range(1, 11))]),
    ],
    "The deterministic equivalent also": [
        (HOLDS, lambda: [off(power(), np.array([2] + [1.09] * 9))]),
        (FAILS, lambda: [off(power(), np.array([1, 0.89] + [1] * 8))]),
        (UNSURE, lambda: [power(se=0.01)]),
        (MOOT, lambda: [off(power(n=30), 2)]),
    ],
    "iGCV estimates": [
        (HOLDS, lambda: [igcv(1.09, sigma=3)]),
        (FAILS, lambda: [igcv(0.89)]),
        (HOLDS, lambda: [igcv(se=0.05)]),
        (UNSURE, lambda: [igcv(se=0.07)]),
        (MOOT, lambda: [igcv(2, n=50), igcv(2, leverage="expected"), spike()]),
    ],
    "At s = 25 and ρ = 1.5, 2, 2.5 iGCV": [
        (HOLDS, lambda: three(igcv)),
        (FAILS, lambda: three(igcv, later=1)),
        (UNSURE, lambda: three(igcv, se=0.01)),
        (UNSURE, lambda: three(igcv, later=1, se=0.1)),
        (UNSURE, lambda: three(igcv, later=1, se=NAN)),
        (MOOT, three),
    ],
    "iGCV's round is within 1": [
        (HOLDS, lambda: three(igcv)),
        (FAILS, lambda: three(igcv, near=(0.999, 0.99))),
        (UNSURE, lambda: three(igcv, near=(1, 0.97))),
        (MOOT, lambda: three(igcv, leverage="expected")),
    ],
    "A student fits": [
        (HOLDS, lambda: [residual(9e-14)]),
        (FAILS, lambda: [residual(1.05e-13)]),
        (MOOT, lambda: [residual(NAN), residual(1, n=300), note(T=0)]),
    ],
    "With p < n − 1": [
        (HOLDS, lambda: [spike(rho=0.5, risk=[250 / 249] * 5)]),
        (FAILS, lambda: [spike(rho=0.5, risk=[1] * 5)]),
        (UNSURE, lambda: [spike(rho=0.5, se=0.1)]),
        (MOOT, lambda: [spike(), spike(rho=0.5, covariates="student_t"), spike(1, rho=1.5)]),
        (MOOT, lambda: [spike(p=4, covariance={"kind": "spectrum", "eigenvalues": [1, 1, 0, 0]})]),
    ],
    "The printed closed-form": [
        (HOLDS, lambda: [note(T=2), note()]),
        (FAILS, lambda: [note(0.004)]),
        (UNSURE, lambda: [note(T=6)]),
        (MOOT, lambda: [spike()]),
    ],
    "Those risks as a mean": [
        (HOLDS, lambda: [note(risk=THEIR_SIX + 0.031, se=SIX_SE)]),
        (FAILS, lambda: [note(risk=THEIR_SIX - 0.034, se=SIX_SE)]),
        (UNSURE, lambda: [note(risk=THEIR_SIX + 1, se=NAN)]),
        (UNSURE, lambda: [note(risk=THEIR_SIX[:3], T=2)]),
    ],
    "The printed κ": [
        (HOLDS, lambda: [spike(n=100)]),
        (PARTLY, lambda: [changed(spike(n=100), facts={"kappa": 1.009313402})]),
        (FAILS, lambda: [changed(with_theory(spike(n=100), [1] * 5), facts={"kappa": 1})]),
    ],
    "Verified to 0.000": [(MOOT, lambda: [spike()])],
}


@pytest.mark.parametrize(
    ("start", "verdict", "runs"), [(start, *case) for start, cases in CASES.items() for case in cases]
)
def test_a_verdict_follows_the_data(start, verdict, runs):
    row = judged(start, runs())
    assert row.verdict == verdict, row.detail


CHECKS = [
    "schema",
    "complete rows",
    "finite values",
    "settings",
    "theory columns",
    "tuned ridge",
    "risk is bias plus variance",
    "errors",
    "means against trials",
    "survival against bias",
    "best rounds",
    "stopping scores",
    "stopping scores against trials",
    "invariants",
    "logbook values",
    "closed form against twin",
    "risk against exact mean",
    "bias against exact mean",
    "risk against equivalent",
    "bias against equivalent",
    "survival against equivalent",
    "move against equivalent",
    "iGCV against risk",
    "round 0 against the plain run",
    "neutral setting",
]


def test_the_catalogue_judges_just_these_claims_and_runs_these_checks(reduced):
    rows = pq.read_table(reduced / "data/checks.parquet").to_pandas()
    claims = rows.query("kind == 'claim'")
    assert len(claims) == len(CASES) == 20
    assert all(name.startswith(start) for name, start in zip(claims.name, CASES, strict=True))
    assert claims.query("verdict == 'not tested'").name.str[:8].tolist() == ["Verified"]
    assert rows.query("kind == 'check'").name.unique().tolist() == CHECKS
    assert "cannot show" not in (reduced / "REPORT.md").read_text("utf-8")


@pytest.mark.parametrize(
    ("start", "runs", "words"),
    [
        (
            "With a strong spike",
            lambda: [spike(risk=[3, 1, 2, 3, 4], se=0.1)],
            "3.00 ± 0.20 (t = 0) → 1.00 ± 0.20 (t = 1) → 4.00",
        ),
        ("With a strong spike", lambda: [spike(), spike(1.2)], "Not judged: `run1` (s under 25)"),
        ("With a strong spike", lambda: [spike(sigma=1 + i / 10) for i in range(6)], "(t = 4); and 2 more"),
        ("With a strong spike", lambda: [spike(n=30)], "no run fits: `run0` (n(1 − n/p) under 100"),
        (
            "At s = 25 and ρ = 1.5, 2, 2.5 the best",
            lambda: three()[1:],
            "ρ = 1.5: no run; ρ = 2: 2, from 100,000 trials",
        ),
        ("B grows", lambda: [bias(1, 2, 3, 3, 1)], "of 4 steps, B clearly rises in 2 and clearly falls in 1"),
        (
            "With s = 1, risk is monotone",
            lambda: [spike(1, risk=[3, 2, 1, 2, 2])],
            "2 clear falls and 1 clear rise in 4",
        ),
        ("With s = 1, the mean risk", lambda: [spike(1)], "1.50200 ± 0.00020 against 1.5020 at t = 0"),
        (
            "Each spike fades",
            lambda: [several(0.004, se=0.002)],
            "at most 0.9%, over 4 values; our margin is 1%",
        ),
        ("Each spike fades", lambda: [several(se=NAN)], "cannot be bounded"),
        (
            "Any s > 1",
            lambda: [
                spike(),
                spike(5),
                spike(sigma=0.2),
                spike(sigma=0.1),
                spike(9, sigma=0),
                spike(rho=3, sigma=0),
                spike(T=1),
            ],
            "2 of 7 runs have a U, 4 are best at round 0, and 1 end too soon to say. "
            "At s = 25, n = 500, ρ = 2, σ = 0.1, the first round takes the risk from 0.0847 to 0.202",
        ),
        (
            "Variance decays",
            lambda: [spike(), spike(5), spike(sigma=0)],
            "V rises in some round of 1 of 3 runs, and by Theorem 3.2 in 1",
        ),
        (
            "Self-training beats",
            lambda: contest(25, 0.84) + contest(10_000, 9.4),
            "no run has its best λ, at s = 25; wins at s = 10,000",
        ),
        ("Self-training beats", lambda: contest(25, 0.99), "it loses at s = 25"),
        ("A student fits", lambda: [residual(3e-15), residual(1e-15)], "at most 3e-15"),
        (
            "The printed κ",
            lambda: [spike(n=100)],
            "Theirs: 1.009313403; 1.084205449. Ours: 1.0093134030; 1.0842054489",
        ),
        (
            "Those risks",
            lambda: [note(risk=THEIR_SIX + np.eye(8)[3] * 0.02, se=SIX_SE)],
            "furthest at t = 3: 1.62 against our 1.64000 ± 0.00015, "
            "where such a mean has a standard error of 0.01",
        ),
    ],
)
def test_the_ledger_says_what_was_measured_and_what_was_not(start, runs, words):
    assert words in judged(start, runs()).detail


@pytest.mark.parametrize(
    ("cases", "verdict"),
    [
        ([], MOOT),
        ([None], UNSURE),
        ([True, None], UNSURE),
        ([False, None], FAILS),
        ([True, False, None], PARTLY),
    ],
)
def test_an_undecided_case_never_improves_a_verdict(cases, verdict):
    assert Measured("", cases).verdict == verdict


@pytest.mark.parametrize(("dip", "among", "expected"), [(3, 1, None), (4, 1, True), (4, 100, None)])
def test_a_dip_that_chance_would_give_in_some_round_is_no_u(dip, among, expected):
    risk, se = np.ones(101), np.zeros(101)
    risk[0], risk[50], se[50] = 2, 1 - dip * 1e-3, 1e-3
    assert judging.is_u_shaped(spike(T=100, risk=risk, se=se), among) is expected


def test_a_step_is_clear_only_beyond_the_errors_at_both_its_ends():
    run, se = spike(), np.array([0.1, 0.3, 0.1, 0.1, 0.1])  # the band is 2.6 for five rounds, and 3.9 for 500
    assert judging.steps(np.array([0, 1, 2.1, 1.6, 1]), se, run).tolist() == [0, 1, 0, -1]
    assert judging.steps(np.array([0, 1, 2.1, 1.6, 1]), se, run, among=100).tolist() == [0] * 4


@pytest.mark.parametrize(
    ("fields", "verdict"),
    [
        ({"trials": 3}, UNSURE),
        ({"trials": 1000, "sweep": {"rho": [1.5, 2], "sigma": [0.5, 1]}}, UNSURE),
        ({"trials": 1000, "covariance": spiked(1.2)}, MOOT),
        ({"trials": 1000}, HOLDS),
    ],
)
def test_a_build_with_little_evidence_does_not_contradict_the_paper(build, tmp_path, fields, verdict):
    assert build({"w": raw(experiment="u_shape", n=500, T=15, **fields)})[0] == 0
    rows = pq.read_table("out/data/checks.parquet").to_pandas().query("kind == 'claim'")
    assert rows.verdict.iloc[0] == verdict
    assert not {FAILS, PARTLY} & set(rows.verdict)
    assert all(detail in (tmp_path / "out/REPORT.md").read_text("utf-8") for detail in rows.detail)


def test_real_trials_give_the_verdicts_too():
    runs = [simulated(n=500, rho=rho, T=7, trials=20_000) for rho in (1.5, 2, 2.5)]
    starts = ("With a strong spike", "At s = 25 and ρ = 1.5, 2, 2.5 the best", "B grows")
    assert [judged(start, runs).verdict for start in starts] == [HOLDS] * 3
