"""Risk by round for one spike, at several ρ."""

from functools import partial

from selftrain.experiments.kit import EARLIER_CARD, PAPER, Claim, Experiment
from selftrain.experiments.kit.drawing import draw_risks
from selftrain.experiments.kit.group import Group
from selftrain.experiments.kit.measures import best, best_rounds, series, u_shapes


def finding(runs: Group) -> str:
    return (
        f"At {runs.setting(but='rho')} and ρ = {series(run.rho for run in runs)}, the best round is "
        f"{series(map(best, runs))}. Stopping there removes "
        f"{series(f'{run.gain:.0%}' for run in runs)} of the first fit's risk; by the last round the risk is "
        f"{series(f'{run.curve.sim_risk[-1] / run.best_risk:.1f}' for run in runs)} times its least."
    )


EXPERIMENT = Experiment(
    "The U-shape",
    order=10,
    select=lambda runs: runs.of("u_shape").one_spike().along("rho"),
    finding=finding,
    figure=partial(draw_risks, name="rho"),
    claims=[
        Claim("With a strong spike, risk is U-shaped in t", f"{PAPER}, Fig. 1b", u_shapes),
        Claim(
            "At s = 25 and ρ = 1.5, 2, 2.5 the best round is 5, 2, 1",
            EARLIER_CARD,
            lambda runs: best_rounds(runs, "t_star_true"),
        ),
    ],
)
