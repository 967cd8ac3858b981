"""Settings just outside the paper's, which mark the edges of its theory."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
from matplotlib.figure import Figure

from selftrain.experiments.kit import Claim, Experiment, Measured
from selftrain.experiments.kit.drawing import by_round, draw, draw_risk, log_axes
from selftrain.experiments.kit.group import SYMBOLS, Group, NoRuns, shown
from selftrain.experiments.kit.measures import exact_mean, interval, risk_at, series
from selftrain.tables.view import Run
from selftrain.validator import logbook

Control = tuple[Group, str]  # its runs, and what they show


def _later_change(run: Run, start: int) -> str:
    return f"{np.ptp(run.curve.sim_risk[start:]):.0e}".replace("0e+00", "0")


def reused(runs: Group) -> Control:
    run = runs.where(lambda run: run.T > 1, design="reused")[0]
    return Group([run]), f"after round 1 the risk moves by at most {_later_change(run, 1)}"


def tall(runs: Group) -> Control:
    run = runs.plain().where(lambda run: run.rho < 1)[0]
    return Group([run]), f"the risk starts at {risk_at(run, 0)} and moves by at most {_later_change(run, 0)}"


def collapse(runs: Group) -> Control:
    noisy = runs.where(lambda run: run.pseudo_label_sigma and run.T)[0]
    pair = Group([noisy, *runs]).along("pseudo_label_sigma", most=2)
    t = min(max(pair[0].t_star_true, 1), *(run.T for run in pair))
    return pair, (
        f"this is model collapse. With a later σ of {series(run.pseudo_label_sigma for run in pair)}, "
        f"the risk at t = {t} is {series(risk_at(run, t) for run in pair)}, "
        f"from {risk_at(noisy, 0)} at t = 0"
    )


def no_signal(runs: Group) -> Control:
    run = runs.plain().where(null_risk=0)[0]
    last = f"{risk_at(run, run.T)} by round {run.T}"
    return Group([run]), f"with nothing to forget, the risk goes from {risk_at(run, 0)} to {last}"


def more_rows(runs: Group) -> Control:
    first = runs.where(lambda run: run.n_fresh != run.n and run.T)[0]
    found = Group([first, *runs]).where(lambda run: run.T).along("n_fresh")
    return found, (
        f"with {series(run.n_fresh for run in found)} rows a round, the best round is "
        f"{series(run.t_star_true for run in found)}, "
        f"at a risk of {series(f'{run.best_risk:.2f}' for run in found)}"
    )


def student(runs: Group) -> Control:
    run = runs.plain().where(lambda run: run.rho > 1, engine="dense", ridge=0)[0]
    curve = run.curve
    return Group([run]), (
        f"at round 1 their RMS gap is {curve.sim_residual[1]:.0e} on the student's own rows, while their "
        f"mean squared gap on new rows is {interval(curve.sim_move[1], curve.sim_move_se[1])}"
    )


CONTROLS: dict[str, Callable[[Group], Control]] = {
    "A reused design": reused,
    "p < n": tall,
    "Noise in every round": collapse,
    "No signal": no_signal,
    "More unlabelled rows": more_rows,
    "Student and teacher": student,
}


def present(runs: Group) -> dict[str, Control]:
    found = {}
    for title, control in CONTROLS.items():
        with suppress(NoRuns):
            found[title] = control(runs)
    if not found:
        raise NoRuns
    return found


def figure(runs: Group, figure: Figure) -> None:
    found = present(runs)
    rows = (len(found) + 2) // 3
    figure.set_size_inches(8, 2.6 * rows)
    for place, (title, (group, _)) in enumerate(found.items(), 1):
        ax = figure.add_subplot(rows, min(len(found), 3), place, title=title)
        if CONTROLS[title] is student:
            curve = group[0].curve
            move = np.sqrt(curve.sim_move[1:])
            draw(ax, 0, curve.t[1:], None, move, curve.sim_move_se[1:] / (2 * move), "on new rows")
            draw(
                ax, 1, curve.t[1:], None, curve.sim_residual[1:], curve.sim_residual_se[1:], "on its own rows"
            )
            by_round(ax, "RMS gap")
            log_axes(ax, "y")
            ax.legend()
        else:
            varied = "n_fresh" if CONTROLS[title] is more_rows else "pseudo_label_sigma"
            for i, run in enumerate(group):
                draw_risk(ax, i, run, shown(getattr(run, varied)), "equivalent_R")
            last = min(run.T for run in group)
            ax.set_xlim(-0.04 * last - 0.1, 1.04 * last + 0.1)
            if len(group) == 1:
                ax.set_ylim(0, 1.1 * ax.get_ylim()[1])
            else:
                log_axes(ax, "y")
                ax.set_ylim(top=6 * ax.get_ylim()[1])  # room for the legend
                ax.legend(
                    title=SYMBOLS[varied], loc="upper center", ncols=2, columnspacing=0.5, handletextpad=0
                )


def finding(runs: Group) -> str:
    return "\n".join(f"- *{title}*: {text}." for title, (_, text) in present(runs).items())


def own_residual(runs: Group) -> Measured:
    """An order of magnitude holds if ours is no more than ten times as large."""
    (entry,) = logbook.entries("residual")
    residual = runs.where(lambda run: run.T, **entry.setting)[0].curve.sim_residual[1:]
    text = f"mean RMS residual from {residual.min():.0e} to {residual.max():.0e} over {len(residual)} rounds"
    return Measured(
        f"{text}; it is rounding error, so only its order can agree", residual <= 10 * entry.values[0]
    )


EXPERIMENT = Experiment(
    "Controls",
    order=110,
    select=lambda runs: runs.of("controls"),
    finding=finding,
    figure=figure,
    claims=[
        Claim(
            "A student fits its pseudo-labels to about 1e-14",
            logbook.entries("residual")[0].source,
            own_residual,
        ),
        Claim(
            "p < n − 1: E R = σ²p/(n − p − 1) in every round",
            "ours, from Wishart moments",
            lambda runs: exact_mean(tall(runs)[0]),
        ),
    ],
)
