"""Risk by round as the spike grows out of the bulk."""

from matplotlib.figure import Figure

from selftrain.experiments.kit import drawing, judging
from selftrain.experiments.kit.estimates import best, least_risk, risk_at, theory_gain, theory_round
from selftrain.experiments.kit.group import Group, spike
from selftrain.experiments.kit.parts import PAPER, Claim, Experiment, Finding, Measured
from selftrain.experiments.kit.words import count, percent, rounded, shown


def finding(runs: Group) -> Finding:
    turning = runs.where(lambda run: judging.is_u_shaped(run, len(runs)))
    spiked = runs.where(lambda run: spike(run) > 1)
    if turning and turning == spiked != runs:
        conclusion = "Without a spike there is no U"
    else:
        conclusion = f"The risk has a clear U for {len(turning)} of {count(len(runs), 'spike strength')}"
    strongest = runs[-1]
    evidence = (
        f"The best round removes {percent(theory_gain(strongest))} of the mean risk at s = "
        f"{shown(spike(strongest))}"
    )
    table = [
        {
            "s": shown(spike(run)),
            "risk of predicting zero": rounded(run.facts.null_risk),
            "risk at round 0": str(risk_at(run, 0)),
            "best round, by theory": shown(theory_round(run))
            if spike(run) > 1 or not theory_round(run)
            else "none",
            "simulated": best(run),
            "least risk": str(least_risk(run)),
        }
        for run in runs
    ]
    notes = "As β is fixed, a larger s is also more signal. The lines are Theorem 3.2."
    return Finding(conclusion, f"{evidence} ({runs.setting('covariance')}).", table, notes)


def figure(runs: Group, figure: Figure) -> None:
    (ax,) = drawing.panels(figure, 1, runs.setting())
    drawing.draw_risks(ax, runs, closed_form=True)
    drawing.legend_beside(ax)


def isotropic(runs: Group) -> Group:
    flat = runs.one_spike().only(lambda run: spike(run) == 1, "s is not 1")
    return flat.only(lambda run: run.curve.theory_source == "exact", "no exact mean")


def monotone(runs: Group) -> Measured:
    moves = [list(judging.steps(run.curve.sim_risk, run.curve.sim_se, run, len(runs))) for run in runs]
    falls, rises = (sum(each.count(sign) for each in moves) for sign in (-1, 1))
    text = (
        f"{count(falls, 'clear fall')} and {count(rises, 'clear rise')} in "
        f"{count(sum(map(len, moves)), 'step')}"
    )
    return Measured(
        text, [judging.decided(len(each) - each.count(0) > 1, 1 in each and -1 in each) for each in moves]
    )


EXPERIMENT = Experiment(
    labels=("anisotropy",),
    select=lambda runs: runs.one_spike().alike("covariance").along(spike),
    finding=finding,
    figure=figure,
    claims=[
        Claim(
            "With s = 1, risk is monotone in t",
            f"{PAPER}, Theorem 3.2",
            lambda runs: isotropic(runs).large(),
            monotone,
        ),
        Claim(
            "With s = 1, the mean risk follows from Wishart moments",
            "ours",
            isotropic,
            judging.meets_exact_mean,
        ),
    ],
)
