"""Risk by round as the spike grows out of the bulk."""

from functools import partial

from selftrain.experiments.kit import PAPER, Claim, Experiment, Measured
from selftrain.experiments.kit.drawing import draw_risks
from selftrain.experiments.kit.group import Group
from selftrain.experiments.kit.measures import exact_mean, is_u_shaped, rises, risk_at, series


def finding(runs: Group) -> str:
    return (
        f"At {runs.setting(but='spikes')} and s = {series(run.spike for run in runs)}, "
        f"the least risk is {series(f'{run.best_risk:.2f}' for run in runs)}. The curve is U-shaped for "
        f"s = {series(run.spike for run in runs if is_u_shaped(run)) or 'none of these'}. As β is fixed, "
        "a larger s is also more signal: predicting zero has a risk of "
        f"{series(run.null_risk for run in runs)}."
    )


def monotone(runs: Group) -> Measured:
    run = runs.where(spike=1)[0]
    steps = rises(run.curve.sim_risk, run.curve.sim_se, run.trials)
    return Measured(
        f"{risk_at(run, 0)} → {run.curve.sim_risk[-1]:.4f}, with {(steps < 0).sum()} falls and "
        f"{(steps > 0).sum()} rises beyond error in {run.T} steps",
        [steps.min() * steps.max() >= 0],
    )


EXPERIMENT = Experiment(
    "Anisotropy",
    order=30,
    select=lambda runs: runs.of("anisotropy").one_spike().along("spike"),
    finding=finding,
    figure=partial(draw_risks, name="spikes"),
    claims=[
        Claim("With s = 1, risk is monotone in t", f"{PAPER}, Theorem 3.2", monotone),
        Claim(
            "Isotropic: E R = r²(1 − ρ^−(t+1)) + σ²ρ^−t n/(p − n − 1)",
            "ours, from Wishart moments",
            exact_mean,
        ),
    ],
)
