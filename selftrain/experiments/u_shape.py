"""Risk by round for one spike, and its split into remaining noise and forgotten signal."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from selftrain.experiments.kit import drawing, judging
from selftrain.experiments.kit.estimates import Estimate, best, change, least_risk, risk_at
from selftrain.experiments.kit.group import Group, rho, spike
from selftrain.experiments.kit.parts import EARLIER_CARD, PAPER, Case, Claim, Experiment, Finding, Measured
from selftrain.experiments.kit.words import count, percent, shown
from selftrain.tables.view import Run

STRONG = 25  # the spike of the paper's first figure
OTHER_COLOURS = (2, 3, 4, 5, 0, 1)  # the first two colours stand for variance and bias
ROUNDS_PAST_BEST = 4  # how far the split is drawn


def _middle(runs: Group) -> Run:
    return runs[len(runs) // 2]


def _parts(run: Run, t: int) -> tuple[Estimate, Estimate]:
    """The variance and the squared bias."""
    curve, factor = run.curve, run.curve.interval_factor[t]
    return Estimate(curve.sim_V[t], factor * curve.sim_V_se[t]), Estimate(
        curve.sim_B[t], factor * curve.sim_B_se[t]
    )


def finding(runs: Group) -> Finding:
    run = _middle(runs)
    chosen, setting = run.selection, Group([run]).setting()
    stopping = "Stopping at the best round"
    if shape := judging.is_u_shaped(run):
        conclusion = "Self-training first helps, then hurts"
    elif shape is None:
        conclusion = "These trials do not show whether the risk falls and then rises"
        stopping = "In this sample, the best round"
    elif chosen.at_horizon:
        conclusion = "Self-training helps in every round simulated"
    else:
        conclusion = "Self-training only hurts"
    evidence = f"{stopping} removes {percent(chosen.gain)} of round 0's risk ({setting})."
    t = max(chosen.t_star_true, 1)
    (noise, bias), (later_noise, later_bias) = _parts(run, 0), _parts(run, t)
    notes = (
        f"From round 0 to round {t} of that run, the variance {change(noise, later_noise)} ({noise} to "
        f"{later_noise}) and the squared bias {change(bias, later_bias)} ({bias} to {later_bias}). "
        "The lines are Theorem 3.2."
    )
    table = [
        {
            "ρ": shown(rho(run)),
            "risk at round 0": str(risk_at(run, 0)),
            "best round": best(run),
            "risk there": str(least_risk(run)),
            "share removed": percent(run.selection.gain),
            "at the last round": f"{risk_at(run, run.config.T)} (t = {run.config.T})",
        }
        for run in runs
    ]
    return Finding(conclusion, evidence, table, notes)


def figure(runs: Group, figure: Figure) -> None:
    left, right = drawing.panels(figure, 2, runs.setting("rho"), width_ratios=[3, 2])
    _draw_split(left, _middle(runs))
    others = iter(OTHER_COLOURS)
    for run in runs:
        i = drawing.BLACK if run is _middle(runs) else next(others)
        drawing.draw_risk(right, i, run, f"ρ = {shown(rho(run))}", run.curve.closed_form_R)
    drawing.log_axis(right, "y")
    right.set(title="all rounds, on a log scale")
    right.legend()


def _draw_split(ax: Axes, run: Run) -> None:
    curve, turn = run.curve, run.selection.t_star_true
    drawing.draw_risk(ax, drawing.BLACK, run, "risk: the sum of the two", curve.closed_form_R)
    for i, label, theory, simulated, se in (
        (0, "noise that remains (variance)", curve.closed_form_V, curve.sim_V, curve.sim_V_se),
        (1, "signal forgotten (squared bias)", curve.closed_form_B, curve.sim_B, curve.sim_B_se),
    ):
        drawing.line(ax, i, curve.t, theory)
        drawing.points(ax, i, curve.t, simulated, curve.interval_factor * se, label)
    last = min(turn + ROUNDS_PAST_BEST, run.config.T)
    ax.set(xlim=(-0.3, last + 0.3), ylim=(0, 1.35 * curve.sim_risk[: last + 1].max()))
    ax.set_title(f"ρ = {shown(rho(run))}")
    if judging.is_u_shaped(run):
        for i, word, span in ((0, "denoising", (-0.3, turn)), (1, "forgetting", (turn, last + 0.3))):
            ax.axvspan(*span, color=drawing.colour(i), alpha=0.07, linewidth=0)
            look = {"color": drawing.colour(i), "ha": "center", "weight": "bold", "size": 11}
            ax.text(sum(span) / 2, 0.92, word, look, transform=ax.get_xaxis_transform())
    ax.legend(loc="upper left", bbox_to_anchor=(0, 0.88))


def where_a_u_is_predicted(runs: Group) -> Group:
    strong = runs.one_spike().only(lambda run: spike(run) >= STRONG, f"s under {STRONG}").large()
    return strong.only(
        lambda run: run.selection.t_star_closed_form not in (0, run.config.T),
        "Theorem 3.2 predicts no U within its rounds",
    )


def is_best_round(run: Run, published: int) -> tuple[str, Case]:
    chosen = run.selection
    held = chosen.resolved and chosen.t_star_true == published
    text = f"{best(run)}, from {count(run.config.trials, 'trial')}"
    return text, judging.decided(held, judging.above_least(run)[published])


def bias_grows(runs: Group) -> Measured:
    moves = [
        int(step)
        for run in runs
        for step in judging.steps(run.curve.sim_B, run.curve.sim_B_se, run, len(runs))
    ]
    up, down = moves.count(1), moves.count(-1)
    text = f"of {count(len(moves), 'step')}, B clearly rises in {up} and clearly falls in {down}"
    return Measured(text, [judging.decided(move > 0, move < 0) for move in moves])


EXPERIMENT = Experiment(
    labels=("u_shape",),
    select=lambda runs: runs.one_spike().alike("rho").along(rho),
    finding=finding,
    figure=figure,
    headline=True,
    claims=[
        Claim(
            "With a strong spike, risk is U-shaped in t",
            f"{PAPER}, Fig. 1b",
            where_a_u_is_predicted,
            judging.u_shapes,
        ),
        Claim(
            "At s = 25 and ρ = 1.5, 2, 2.5 the best round is 5, 2, 1",
            EARLIER_CARD,
            judging.at_earlier_settings,
            lambda runs: judging.by_earlier_setting(runs, is_best_round),
        ),
        Claim(
            "B grows with every round",
            f"{PAPER}, Theorem 3.2",
            lambda runs: runs.one_spike().large(),
            bias_grows,
        ),
    ],
)
