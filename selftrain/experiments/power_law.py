"""Risk by round for a power-law spectrum, where only the deterministic equivalent applies."""

from matplotlib.figure import Figure

from selftrain.experiments.kit import drawing, judging
from selftrain.experiments.kit.estimates import best, least_risk, risk_at, theory_round
from selftrain.experiments.kit.group import Group, rho
from selftrain.experiments.kit.parts import DERIVED, PAPER, Claim, Experiment, Finding, Measured
from selftrain.experiments.kit.words import count, percent, shown

MARGIN = 0.1


def power_laws(runs: Group) -> Group:
    return runs.plain().power_laws().with_theory()


def finding(runs: Group) -> Finding:
    shapes = [judging.is_u_shaped(run, len(runs)) for run in runs]
    if all(shapes):
        conclusion = "A power-law spectrum gives the same U"
    else:
        conclusion = (
            f"A power-law spectrum gives a clear U in {shapes.count(True)} of {count(len(runs), 'run')}"
        )
    middle = runs[len(runs) // 2]
    evidence = (
        f"The best round removes {percent(middle.selection.gain)} of the risk ({Group([middle]).setting()})."
    )
    table = [
        {
            "ρ": shown(rho(run)),
            "risk at round 0": str(risk_at(run, 0)),
            "best round, by theory": shown(theory_round(run)),
            "simulated": best(run),
            "least risk": str(least_risk(run)),
            "at the last round": str(risk_at(run, run.config.T)),
        }
        for run in runs
    ]
    return Finding(conclusion, evidence, table)


def figure(runs: Group, figure: Figure) -> None:
    (ax,) = drawing.panels(figure, 1, runs.setting())
    drawing.draw_risks(ax, runs)
    drawing.legend_beside(ax)


def where_a_u_is_predicted(runs: Group) -> Group:
    large = power_laws(runs).large()
    return large.only(
        lambda run: 0 < theory_round(run) < run.config.T, "theory predicts no U within its rounds"
    )


def later_rounds(runs: Group) -> Measured:
    gaps = []
    for run in runs:
        curve, theory = run.curve, run.curve.equivalent_R[1:]
        gaps.append((run, curve.sim_risk[1:] / theory - 1, curve.sim_se[1:] / theory))
    return judging.agreement(gaps, MARGIN, "on the power-law runs, the gap")


EXPERIMENT = Experiment(
    labels=("power_law",),
    select=lambda runs: power_laws(runs).alike("rho").along(rho),
    finding=finding,
    figure=figure,
    claims=[
        Claim(
            "Risk is U-shaped for a power-law spectrum too",
            f"{PAPER}, Fig. 5",
            where_a_u_is_predicted,
            judging.u_shapes,
        ),
        Claim(
            "The deterministic equivalent also holds at t ≥ 1",
            f"{DERIVED} eqs. 8–10",
            lambda runs: power_laws(runs).large(),
            later_rounds,
        ),
    ],
)
