"""Risk against ρ on both sides of the interpolation threshold."""

from matplotlib.figure import Figure

from selftrain.experiments.kit import drawing
from selftrain.experiments.kit.estimates import is_still, risk_at
from selftrain.experiments.kit.group import Group, rho
from selftrain.experiments.kit.parts import Experiment, Finding
from selftrain.experiments.kit.words import count, percent, shown
from selftrain.tables.view import Run

FAMILIES = 2
EARLY_ROUND = 2


def _peak(family: Group) -> Run:
    """The run nearest above the threshold."""
    return min(family.only(lambda run: rho(run) > 1, "p ≤ n"), key=rho)


def finding(runs: Group) -> Finding:
    families = runs.families("rho")
    peak = _peak(families[0])
    left = float(peak.curve.theory_R[-1] / peak.curve.theory_R[0])
    conclusion = (
        f"Self-training {'lowers' if left < 1 else 'does not lower'} the risk at the nearest ρ above 1"
    )
    tall = runs.where(lambda run: rho(run) < 1)
    if tall and all(is_still(run, 0) for run in tall):
        conclusion += ", and changes nothing with p < n"
    evidence = (
        f"By theory, round {peak.config.T} has {percent(left)} of round 0's risk at "
        f"{Group([peak]).setting()}."
    )
    table = [
        {
            "setting": family.setting("rho"),
            "runs": count(len(family), "run"),
            "nearest ρ above 1": shown(rho(run)),
            "risk at round 0": str(risk_at(run, 0)),
            "at the last round": str(risk_at(run, run.config.T)),
        }
        for family, run in zip(families, map(_peak, families), strict=True)
    ]
    return Finding(conclusion, evidence, table)


def figure(runs: Group, figure: Figure) -> None:
    families = runs.families("rho")
    axes = drawing.panels(figure, len(families), sharey=True)
    for ax, family in zip(axes, families, strict=True):
        last, ordered = min(run.config.T for run in family), Group(sorted(family, key=rho))
        for i, t in enumerate(sorted({0, min(EARLY_ROUND, last), last})):
            for side in ordered.by(lambda run: rho(run) > 1).values():
                drawing.line(ax, i, list(map(rho, side)), [run.curve.theory_R[t] for run in side])
            drawing.estimates(
                ax, i, list(map(rho, ordered)), [risk_at(run, t) for run in ordered], f"t = {t}"
            )
        ax.axvline(1, color="0.5", linewidth=0.8)
        ax.set(title=family.setting("rho"), xlabel="ρ = p/n", ylabel="risk")
    for ax in axes:
        drawing.log_axis(ax, "x")
        drawing.log_axis(ax, "y")
        ax.label_outer()
    axes[0].legend()


EXPERIMENT = Experiment(
    labels=("double_descent",),
    select=lambda runs: runs.plain().with_theory().alike("rho", families=FAMILIES),
    finding=finding,
    figure=figure,
)
