"""Risk by round for a power-law spectrum, where only the deterministic equivalent applies."""

from matplotlib.figure import Figure

from selftrain.experiments.kit import PAPER, Claim, Experiment, Measured
from selftrain.experiments.kit.drawing import (
    draw_risks,
    log_axes,
    panels,
)
from selftrain.experiments.kit.group import Group
from selftrain.experiments.kit.measures import (
    band,
    risk_at,
    series,
    u_shapes,
    worst_gap,
)


def figure(runs: Group, figure: Figure) -> None:
    (ax,) = panels(figure, 1)
    draw_risks(ax, runs, "rho")
    log_axes(ax, "y")


def finding(runs: Group) -> str:
    return (
        f"At {runs.setting()} and ρ = {series(run.rho for run in runs)}, the simulated best round is "
        f"{series(run.t_star_true for run in runs)} and the theory's is "
        f"{series(run.t_star_theory for run in runs)}. Stopping there removes "
        f"{series(f'{run.gain:.0%}' for run in runs)} of the risk."
    )


def later_rounds(runs: Group) -> Measured:
    curves, rounds = [run.curve for run in runs], sum(run.T for run in runs)
    gaps = [worst_gap(c.sim_risk[1:], c.equivalent_R[1:], c.sim_se[1:]) for c in curves]
    (t, z), run = max(zip(gaps, runs, strict=True), key=lambda pair: pair[0][1])
    return Measured(
        f"worst of {rounds} rounds: {risk_at(run, t + 1)} against "
        f"{run.curve.equivalent_R[t + 1]:.4g}, {z:.1f} s.e. apart",
        [z <= band(rounds, run.trials) for (_, z), run in zip(gaps, runs, strict=True)],
    )


EXPERIMENT = Experiment(
    "A power-law spectrum",
    order=50,
    select=lambda runs: runs.of("power_law").plain().where(covariance="power_law").along("rho"),
    finding=finding,
    figure=figure,
    claims=[
        Claim("Risk is U-shaped for a power-law spectrum too", f"{PAPER}, Fig. 5", u_shapes),
        Claim(
            "The deterministic equivalent holds at t ≥ 1, which the earlier release left open",
            f"{PAPER}, eqs. 8–10",
            later_rounds,
        ),
    ],
)
