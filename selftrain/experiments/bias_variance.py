"""The U-shape's runs, split into forgotten signal and remaining noise."""

import numpy as np
from matplotlib.figure import Figure

from selftrain.experiments.kit import PAPER, Claim, Experiment, Measured
from selftrain.experiments.kit.drawing import draw, draw_risk, panels
from selftrain.experiments.kit.group import Group, shown
from selftrain.experiments.kit.measures import interval, rises


def figure(runs: Group, figure: Figure) -> None:
    axes = panels(figure, len(runs), runs.setting(), sharey=True)
    for ax, run in zip(axes, runs, strict=True):
        curve = run.curve
        draw_risk(ax, 0, run, "risk R")
        draw(ax, 1, curve.t, curve.theory_B, curve.sim_B, curve.sim_B_se, "bias B")
        draw(ax, 2, curve.t, curve.theory_V, curve.sim_V, curve.sim_V_se, "variance V")
        ax.set(title=f"ρ = {shown(run.rho)}", xlim=(-0.5, min(run.T, 12) + 0.5))
        ax.label_outer()
    axes[0].set_ylim(0, 1.1 * max(run.curve.sim_risk[0] for run in runs) + 0.5 * runs[0].best_risk)
    axes[0].legend()


def finding(runs: Group) -> str:
    run = runs[len(runs) // 2]
    curve, t = run.curve, max(run.t_star_true, 1)
    V, B = (
        [interval(a[i], se[i]) for i in (0, t)]
        for a, se in ((curve.sim_V, curve.sim_V_se), (curve.sim_B, curve.sim_B_se))
    )
    return (
        f"At ρ = {shown(run.rho)}, from round 0 to round {t}, the variance goes from {V[0]} to {V[1]} "
        f"and the squared bias from {B[0]} to {B[1]}."
    )


def bias_grows(runs: Group) -> Measured:
    steps = np.concatenate([rises(run.curve.sim_B, run.curve.sim_B_se, run.trials) for run in runs])
    up, down = (steps > 0).sum(), (steps < 0).sum()
    text = f"of {len(steps)} steps, B rises beyond its error in {up} and falls in {down}"
    return Measured(text, steps[steps != 0] > 0)


EXPERIMENT = Experiment(
    "Denoising against forgetting",
    order=20,
    select=lambda runs: runs.of("u_shape").one_spike().along("rho", most=3),
    finding=finding,
    figure=figure,
    claims=[Claim("B grows with every round", f"{PAPER}, Theorem 3.2", bias_grows)],
)
