"""Iterated GCV against the true risk, for one spike."""

import numpy as np
from matplotlib.figure import Figure

from selftrain.experiments.kit import DERIVED, EARLIER_CARD, Claim, Experiment, Measured
from selftrain.experiments.kit.drawing import draw_igcv, panels
from selftrain.experiments.kit.group import Group, shown
from selftrain.experiments.kit.measures import agreement, best_rounds, interval, mean_and_se, series, share


def figure(runs: Group, figure: Figure) -> None:
    axes = panels(figure, len(runs), runs.setting(), sharey=True)
    for ax, run in zip(axes, runs, strict=True):
        draw_igcv(ax, run)
        ax.set_title(f"ρ = {shown(run.rho)}")
        ax.label_outer()
    axes[0].legend()


def finding(runs: Group) -> str:
    risks = [run.by_trial("risk") for run in runs]
    fixed = [risk[run.t_star_theory] - risk.min(axis=0) for run, risk in zip(runs, risks, strict=True)]
    return (
        f"At ρ = {series(run.rho for run in runs)}, iGCV picks a trial's own best round in "
        f"{series(share(run, 'share_exact') for run in runs)} of trials. Its regret, the mean risk above "
        f"that round's, is {series(interval(run.regret, run.regret_se) for run in runs)}, on a best risk of "
        f"{series(f'{run.best_risk:.2f}' for run in runs)}. Always stopping at the theory's best round, "
        f"which needs Σ, β and σ, has a regret of {series(interval(*mean_and_se(loss)) for loss in fixed)}."
    )


def within_one(runs: Group) -> Measured:
    words = [f"{share(run, 'share_within_1')} of {run.trials:,} at ρ = {shown(run.rho)}" for run in runs]
    return Measured("; ".join(words), [run.share_within_1 == 1 for run in runs])


def unbiased(runs: Group) -> Measured:
    targets = [(run.by_trial("igcv"), run.by_trial("risk") + run.sigma**2) for run in runs]
    errors = [error for igcv, target in targets for error in (igcv - target) / target.mean(axis=1)[:, None]]
    gap, se = np.array(list(map(mean_and_se, errors))).T
    text, held = agreement(gap, se, min(run.trials for run in runs), margin=0.1)
    return Measured(f"its bias by run and round is {text}", held)


EXPERIMENT = Experiment(
    "When to stop: iterated GCV",
    order=60,
    select=lambda runs: runs.of("igcv").one_spike().where(igcv=True).along("rho", most=3),
    finding=finding,
    figure=figure,
    claims=[
        Claim("iGCV estimates risk + σ² in every round", f"{DERIVED} eqs. 11–12", unbiased),
        Claim(
            "At s = 25 and ρ = 1.5, 2, 2.5 iGCV picks round 5, 2, 1",
            EARLIER_CARD,
            lambda runs: best_rounds(runs, "t_star_igcv"),
        ),
        Claim("iGCV's round is within 1 of the best in 100% of trials", EARLIER_CARD, within_one),
    ],
)
