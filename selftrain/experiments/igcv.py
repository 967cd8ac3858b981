"""Iterated GCV against the true risk, for one spike."""

from matplotlib.figure import Figure

from selftrain.experiments.kit import EARLIER_CARD, PAPER, Claim, Experiment, Measured
from selftrain.experiments.kit.drawing import (
    draw_igcv,
    panels,
)
from selftrain.experiments.kit.group import Group, shown
from selftrain.experiments.kit.measures import (
    band,
    best_rounds,
    interval,
    mean_and_se,
    series,
    share,
)


def figure(runs: Group, figure: Figure) -> None:
    axes = panels(figure, len(runs), runs.setting(), sharey=True)
    for ax, run in zip(axes, runs, strict=True):
        draw_igcv(ax, run)
        ax.set_title(f"ρ = {shown(run.rho)}")
        ax.label_outer()
    axes[0].legend()


def finding(runs: Group) -> str:
    return (
        f"At ρ = {series(run.rho for run in runs)}, iGCV picks a trial's own best round in "
        f"{series(share(run.share_exact, run.trials) for run in runs)} of trials. Its mean regret is "
        f"{series(interval(run.regret, run.regret_se) for run in runs)}, on a best risk of "
        f"{series(f'{run.best_risk:.2f}' for run in runs)}."
    )


def within_one(runs: Group) -> Measured:
    words = [
        f"{share(run.share_within_1, run.trials)} of {run.trials:,} at ρ = {shown(run.rho)}" for run in runs
    ]
    return Measured("; ".join(words), [run.share_within_1 == 1 for run in runs])


def unbiased(runs: Group) -> Measured:
    errors = [
        (e, run.trials) for run in runs for e in run.by_trial("igcv") - run.sigma**2 - run.by_trial("risk")
    ]
    gaps = [(*mean_and_se(error), trials) for error, trials in errors]
    gap, se, _ = max(gaps, key=lambda found: abs(found[0]) / found[1])
    return Measured(
        f"iGCV − σ² − risk is {interval(gap, se)} in the worst of {len(gaps)} rounds, "
        f"{abs(gap) / se:.1f} s.e. from 0",
        [abs(gap) <= band(len(gaps), trials) * se for gap, se, trials in gaps],
    )


EXPERIMENT = Experiment(
    "When to stop: iterated GCV",
    order=60,
    select=lambda runs: runs.of("igcv").one_spike().where(igcv=True).along("rho", most=3),
    finding=finding,
    figure=figure,
    claims=[
        Claim("iGCV estimates risk + σ² in every round", f"{PAPER}, eqs. 11–12", unbiased),
        Claim(
            "At s = 25 and ρ = 1.5, 2, 2.5 iGCV picks round 5, 2, 1",
            EARLIER_CARD,
            lambda runs: best_rounds(runs, "t_star_igcv"),
        ),
        Claim("iGCV's round is within 1 of the best in 100% of trials", EARLIER_CARD, within_one),
    ],
)
