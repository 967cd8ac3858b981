"""How much of the signal survives along each of several spikes."""

from matplotlib.figure import Figure

from selftrain.experiments.kit import drawing, judging
from selftrain.experiments.kit.estimates import best, risk_at, theory_round
from selftrain.experiments.kit.group import Group
from selftrain.experiments.kit.parts import DERIVED, Claim, Experiment, Finding, Measured
from selftrain.experiments.kit.words import percent, shown
from selftrain.tables.schema import Directions, Floats
from selftrain.tables.view import Run

MARGIN = 0.01  # of the signal


def several(runs: Group) -> Group:
    followed = runs.plain().only(lambda run: run.directions, "no signal on several spikes")
    return followed.only(lambda run: run.config.rho > 1, "p ≤ n").with_theory()


def _rows(run: Run) -> Directions:
    assert run.directions is not None
    return run.directions


def _by_spike(run: Run, column: Floats) -> Floats:
    return column.reshape(-1, run.config.T + 1)


def finding(runs: Group) -> Finding:
    (run,) = runs
    rows, last = _rows(run), run.config.T
    strengths, kept = _by_spike(run, rows.eigenvalue)[:, 0], _by_spike(run, rows.equivalent_survival)
    simulated = _by_spike(run, rows.sim_survival)
    strongest, weakest = strengths.argmax(), strengths.argmin()
    ordered = kept[weakest, last] < kept[strongest, last]
    conclusion = "Weak directions are forgotten first" if ordered else "These spikes fade at one rate"
    evidence = (
        f"After round {last}, the spike of {shown(strengths[strongest])} keeps "
        f"{percent(kept[strongest, last])} of its signal by theory, and the spike of "
        f"{shown(strengths[weakest])} keeps {percent(kept[weakest, last])} ({runs.setting('covariance')})."
    )
    if theory_round(run):
        notes = f"Over all directions together, the mean risk is least at round {theory_round(run)}"
    else:
        notes = (
            "Over all directions together, self-training never helps here: the mean risk is least at round 0"
        )
    notes += (
        f". The simulated best round is {best(run)}, and the first two risks are {risk_at(run, 0)} and "
        f"{risk_at(run, 1)}."
    )
    table = [
        {"s": shown(s), **{f"signal kept at round {t}, simulated": f"{path[t]:z.3f}" for t in (0, last)}}
        for s, path in zip(strengths, simulated, strict=True)
    ]
    return Finding(conclusion, evidence, table, notes)


def figure(runs: Group, figure: Figure) -> None:
    (run,) = runs
    rows, curve = _rows(run), run.curve
    left, right = drawing.panels(figure, 2, runs.setting())
    columns = (rows.eigenvalue, rows.equivalent_survival, rows.sim_survival, rows.sim_survival_se)
    for i, (s, theory, simulated, se) in enumerate(
        zip(*(_by_spike(run, each) for each in columns), strict=True)
    ):
        drawing.line(left, i, curve.t, theory)
        drawing.points(left, i, curve.t, simulated, curve.interval_factor * se, f"s = {shown(s[0])}")
    drawing.by_round(left, "share of the signal that survives")
    drawing.legend_beside(left)
    drawing.draw_risk(right, drawing.BLACK, run)


def rates(runs: Group) -> Measured:
    gaps = []
    for run in runs:
        rows = _rows(run)
        limit = (rows.eigenvalue / (rows.eigenvalue + run.config.rho - 1)) ** (rows.t + 1)
        gaps.append((run, rows.sim_survival - limit, rows.sim_survival_se))
    return judging.agreement(gaps, MARGIN, "the gap, as a share of the signal,")


EXPERIMENT = Experiment(
    labels=("several_spikes",),
    select=lambda runs: several(runs).alike().along(lambda run: run.config.T, most=1),
    finding=finding,
    figure=figure,
    claims=[
        Claim(
            "Each spike fades at its own rate, s/(s + τ) a round",
            f"{DERIVED} Theorem 3.6",
            lambda runs: several(runs).large(),
            rates,
        )
    ],
)
