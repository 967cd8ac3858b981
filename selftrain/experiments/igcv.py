"""Iterated GCV against the true risk, for one spike."""

import numpy as np
from matplotlib.figure import Figure

from selftrain.experiments.kit import drawing, judging
from selftrain.experiments.kit.estimates import igcv_of, regret, share
from selftrain.experiments.kit.group import Group, rho
from selftrain.experiments.kit.parts import DERIVED, EARLIER_CARD, Case, Claim, Experiment, Finding, Measured
from selftrain.experiments.kit.scoring import igcv_cells, relative_regret
from selftrain.experiments.kit.words import count, percent, shown
from selftrain.tables.view import Run

MARGIN = 0.1
PANELS = 3
ALL_BUT = 0.98  # "every trial" holds only if the share's interval starts above this


def select(runs: Group) -> Group:
    alike = runs.one_spike().scored().past_best().alike("rho")
    return alike.along(lambda run: (rho(run), run.config.leverage), most=2 * PANELS)


def finding(runs: Group) -> Finding:
    agree = runs.where(lambda run: run.selection.t_star_igcv == run.selection.t_star_true)
    which = "every run" if len(agree) == len(runs) else f"{len(agree)} of {count(len(runs), 'run')}"
    conclusion = f"Mean iGCV is least at the best round in {which}"
    worst = max(runs, key=relative_regret)
    evidence = (
        "Single trials are noisier: stopping each by its own iGCV adds up to "
        f"{percent(relative_regret(worst))} to the risk ({Group([worst]).setting()})."
    )
    table = [
        {"ρ": shown(rho(run))}
        | igcv_cells(run)
        | {"regret of the theory's round": str(regret(run.stopping["theory"]))}
        for run in runs
    ]
    return Finding(
        conclusion, evidence, table, "Always stopping at the theory's best round needs Σ, β and σ."
    )


def figure(runs: Group, figure: Figure) -> None:
    drawn = [same[0] for same in runs.by(rho).values()][
        :PANELS
    ]  # with exact leverage, where there is a choice
    axes = drawing.panels(figure, len(drawn), runs.setting("rho"), sharey=True)
    for ax, run in zip(axes, drawn, strict=True):
        drawing.draw_igcv(ax, run)
        ax.set_title(f"ρ = {shown(rho(run))}, {run.config.leverage} leverage")
        ax.label_outer()
    axes[0].legend()


def _exact(runs: Group) -> Group:
    return runs.with_igcv().only(lambda run: run.config.leverage == "exact", "expected leverage")


def unbiased(runs: Group) -> Measured:
    gaps = []
    for run in runs:
        table = igcv_of(run)
        target = table.true_risk + run.config.sigma**2
        gaps.append((run, table.igcv / target - 1, table.igcv_gap_se / target))
    return judging.agreement(gaps, MARGIN, "its bias")


def picks_round(run: Run, published: int) -> tuple[str, Case]:
    """The paired spread of each round's iGCV against the published round's comes from the single trials."""
    config, table, singles = run.config, igcv_of(run), run.by_trial(run.trials.igcv)
    text = (
        f"{run.selection.t_star_igcv}, from {count(config.trials, 'trial')} with {config.leverage} leverage"
    )
    if np.isnan(table.igcv_se).any():
        return text, None
    error = np.std(singles - singles[published], axis=1, ddof=1) / np.sqrt(config.trials)
    above, reach = (np.delete(each, published) for each in (table.igcv - table.igcv[published], error))
    reach *= judging.band(config.T, run)
    return text, judging.decided((above > reach).all(), (above < -reach).any())


def always_within_one(run: Run, published: int) -> tuple[str, Case]:
    scores = run.selection
    text = share(scores.share_within_1, scores.share_within_1_low, scores.share_within_1_high)
    case = judging.decided(scores.share_within_1_low > ALL_BUT, scores.share_within_1 < 1)
    return f"{text} of {count(run.config.trials, 'trial')}", case


EXPERIMENT = Experiment(
    labels=("igcv",),
    select=select,
    finding=finding,
    figure=figure,
    claims=[
        Claim(
            "iGCV estimates risk + σ² in every round",
            f"{DERIVED} eqs. 11–12",
            lambda runs: _exact(runs).plain("ridge").large(),
            unbiased,
        ),
        Claim(
            "At s = 25 and ρ = 1.5, 2, 2.5 iGCV picks round 5, 2, 1",
            EARLIER_CARD,
            lambda runs: judging.at_earlier_settings(runs.with_igcv()),
            lambda runs: judging.by_earlier_setting(runs, picks_round),
        ),
        Claim(
            "iGCV's round is within 1 of the best in 100% of trials",
            EARLIER_CARD,
            lambda runs: judging.at_earlier_settings(_exact(runs)),
            lambda runs: judging.by_earlier_setting(runs, always_within_one),
        ),
    ],
)
