"""Settings just outside the paper's, which mark the edges of its theory."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from selftrain.experiments.kit import drawing, judging
from selftrain.experiments.kit.estimates import Estimate, best, change, is_still, least_risk, risk_at
from selftrain.experiments.kit.group import Group
from selftrain.experiments.kit.parts import Claim, Experiment, Finding, Measured
from selftrain.experiments.kit.words import count, rounded
from selftrain.tables.layouts import variant
from selftrain.tables.view import Run
from selftrain.validator import logbook

PER_ROW = 3
ORDER_OF_MAGNITUDE = 10


def _over_the_rounds(run: Run, start: int = 0) -> str:
    first, last = risk_at(run, start), risk_at(run, run.config.T)
    if is_still(run, start):
        return f"from round {start} on, the risk stays at {first}"
    return f"from round {start} to round {run.config.T}, the risk {change(first, last)}: {first} to {last}"


def _later_noise(run: Run) -> str:
    collapses = run.selection.t_star_true == 0 and risk_at(run, 0).surely_below(risk_at(run, run.config.T))
    return _over_the_rounds(run) + (". No round helps, which is model collapse" if collapses else "")


def _student_and_teacher(run: Run) -> str:
    curve = run.curve
    move = Estimate(curve.sim_move[1], curve.interval_factor[1] * curve.sim_move_se[1])
    own = rounded(curve.sim_residual[1], 1)
    return (
        f"at round 1, their RMS gap is {own} on the student's rows, and their mean squared gap {move} on new "
        "rows"
    )


class Control(NamedTuple):
    title: str
    test: Callable[[Run], object]
    outcome: Callable[[Run], str]


CONTROLS = (
    Control(
        "One batch, reused", lambda run: run.config.design == "reused", lambda run: _over_the_rounds(run, 1)
    ),
    Control("Noise in every round", lambda run: run.config.pseudo_label_sigma, _later_noise),
    Control("More rows than features", lambda run: run.config.rho < 1, _over_the_rounds),
    Control("No signal", lambda run: not run.facts.null_risk, _over_the_rounds),
    Control("Student and teacher", lambda run: not np.isnan(run.curve.sim_move[1]), _student_and_teacher),
    Control(
        "Other batch sizes",
        lambda run: True,
        lambda run: f"the best round is {best(run)}, at {least_risk(run)}",
    ),
)


def _by_control(runs: Group) -> dict[Control, Group]:
    """Each run goes to the first control that it fits."""
    groups = runs.by(lambda run: next(i for i, control in enumerate(CONTROLS) if control.test(run)))
    return {CONTROLS[i]: group for i, group in groups.items()}


def select(runs: Group) -> Group:
    return runs.plain("design", "n_fresh", "pseudo_label_sigma").with_risk()


def _has_no_u(run: Run) -> bool:
    """A risk that is still falling may yet turn, unless there is no signal to forget."""
    settled = run.config.T > 1 and is_still(run, 1)
    return settled or not run.facts.null_risk or all(judging.above_least(run)[1:])


def finding(runs: Group) -> Finding:
    outside = runs.where(lambda run: variant(run.config) or run.config.rho < 1)
    turning = outside.where(lambda run: judging.is_u_shaped(run, len(outside)))
    flat = outside.where(_has_no_u)
    conclusion = (
        "Outside the paper's setting, the U can vanish"
        if flat
        else "No control outside the paper's setting clearly loses the U"
    )
    evidence = (
        f"Of {count(len(outside), 'control')} outside it, the risk clearly falls and then rises in "
        f"{len(turning)}, and clearly does not in {len(flat)}."
    )
    table = [
        {"control": control.title, "setting": Group([run]).setting(), "what happens": control.outcome(run)}
        for control, group in _by_control(runs).items()
        for run in group
    ]
    return Finding(conclusion, evidence, table)


def figure(runs: Group, figure: Figure) -> None:
    found = _by_control(runs)
    for ax, (control, group) in zip(
        drawing.rows_of_panels(figure, len(found), PER_ROW), found.items(), strict=True
    ):
        for i, run in enumerate(group):
            drawing.draw_risk(ax, i, run, f"{run.config.n_fresh:,} rows")
        ax.set(title=control.title, ylim=(0, 1.1 * ax.get_ylim()[1]))
        if len(group) > 1:
            ax.set_ylim(top=3 * max(run.curve.sim_risk[0] for run in group))
            drawing.legend_beside(ax)


def _as_in_the_note(runs: Group) -> Group:
    (entry,) = logbook.entries("residual")
    runs = runs.only(entry.matches, "another setting").only(lambda run: run.config.T, "no later round")
    return runs.only(lambda run: not np.isnan(run.curve.sim_residual).any(), "its engine forms no matrices")


def own_residual(runs: Group) -> Measured:
    """It is rounding error, so it holds if ours is no more than ten times as large."""
    (entry,) = logbook.entries("residual")
    largest = [float(run.curve.sim_residual[1:].max()) for run in runs]
    text = (
        f"the mean RMS residual is at most {max(largest):.0e}; it is rounding error, so only its order can "
        "agree"
    )
    return Measured(text, [residual <= ORDER_OF_MAGNITUDE * entry.values[0] for residual in largest])


def _tall(runs: Group) -> Group:
    tall = runs.plain().with_risk().only(lambda run: run.config.rho < 1, "p is not below n")
    tall = tall.only(lambda run: run.config.phase(0).rank(run.config.p) == run.config.p, "zero eigenvalues")
    return tall.only(lambda run: run.curve.theory_source == "exact", "no exact mean")


EXPERIMENT = Experiment(
    labels=("controls",),
    select=select,
    finding=finding,
    figure=figure,
    claims=[
        Claim(
            "A student fits its pseudo-labels to about 1e-14",
            logbook.entries("residual")[0].source,
            _as_in_the_note,
            own_residual,
        ),
        Claim(
            "With p < n − 1, the mean risk is σ²p/(n − p − 1) in every round",
            "ours",
            _tall,
            judging.meets_exact_mean,
        ),
    ],
)
