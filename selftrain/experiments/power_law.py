"""Risk by round for a power-law spectrum, where only the deterministic equivalent applies."""

from functools import partial

import numpy as np

from selftrain.experiments.kit import DERIVED, PAPER, Claim, Experiment, Measured
from selftrain.experiments.kit.drawing import draw_risks
from selftrain.experiments.kit.group import Group
from selftrain.experiments.kit.measures import agreement, best, series, u_shapes


def finding(runs: Group) -> str:
    return (
        f"At {runs.setting(but='rho')} and ρ = {series(run.rho for run in runs)}, "
        f"the simulated best round is {series(map(best, runs))} and the theory's is "
        f"{series(run.t_star_theory for run in runs)}. Stopping there removes "
        f"{series(f'{run.gain:.0%}' for run in runs)} of the risk."
    )


def later_rounds(runs: Group) -> Measured:
    shares = [
        np.array([run.curve.sim_risk, run.curve.sim_se])[:, 1:] / run.curve.equivalent_R[1:] for run in runs
    ]
    ratio, se = np.hstack(shares)
    text, held = agreement(ratio - 1, se, min(run.trials for run in runs), margin=0.1)
    return Measured(f"on the power-law runs, the gap by run and round is {text}", held)


EXPERIMENT = Experiment(
    "A power-law spectrum",
    order=50,
    select=lambda runs: runs.of("power_law").plain().where(covariance="power_law").along("rho"),
    finding=finding,
    figure=partial(draw_risks, name="rho"),
    claims=[
        Claim("Risk is U-shaped for a power-law spectrum too", f"{PAPER}, Fig. 5", u_shapes),
        Claim(
            "The deterministic equivalent also holds at t ≥ 1, which the earlier release left open",
            f"{DERIVED} eqs. 8–10",
            later_rounds,
        ),
    ],
)
