"""A ridge fit first, then ridgeless rounds, against the best single ridge fit."""

from matplotlib.figure import Figure

from selftrain.experiments.kit import drawing
from selftrain.experiments.kit.estimates import risk_at, theory_least, theory_round
from selftrain.experiments.kit.group import Group
from selftrain.experiments.kit.parts import Experiment, Finding
from selftrain.experiments.kit.words import count, percent, rounded, shown
from selftrain.tables.view import Run

SETTINGS = 6  # each has a panel
PER_ROW = 3


def select(runs: Group) -> Group:
    runs = runs.plain("ridge", "ridge_fresh").with_theory().past_best()
    runs = runs.only(
        lambda run: run.config.ridge and run.config.ridge_fresh == 0, "not ridge, then ridgeless rounds"
    )
    return runs.only(lambda run: run.selection.tuned_ridge_risk > 0, "ridge has no risk").alike(
        "ridge", families=SETTINGS
    )


def _saving(run: Run) -> float:
    """The share of tuned ridge's risk that the best round removes. It is negative if that round is worse."""
    return 1 - theory_least(run) / run.selection.tuned_ridge_risk


def finding(runs: Group) -> Finding:
    winners = Group(min(family, key=theory_least) for family in runs.families("ridge"))
    better = winners.where(lambda run: theory_round(run) and _saving(run) > 0)
    if better:
        conclusion = (
            f"Ridge first, then self-training, beats tuned ridge in {len(better)} of "
            f"{count(len(winners), 'setting')}"
        )
        top = max(better, key=_saving)
        evidence = (
            f"By theory its risk is up to {percent(_saving(top))} lower "
            f"({Group([top]).setting('ridge_fresh')})."
        )
    else:
        conclusion = "Self-training after a ridge fit adds nothing to tuned ridge here"
        evidence = f"By theory, no later round beats it in {count(len(winners), 'setting')}."
    table = [
        {
            "setting": name,
            "tuned ridge": rounded(run.selection.tuned_ridge_risk),
            "best λ tried": shown(run.config.ridge),
            "its best round": shown(theory_round(run)),
            "risk there": rounded(theory_least(run)),
            "simulated": str(risk_at(run, theory_round(run))),
        }
        for name, run in zip(winners.names("ridge"), winners, strict=True)
    ]
    return Finding(
        conclusion, evidence, table, "Only the λs in the figure were tried, so a finer grid could gain more."
    )


def figure(runs: Group, figure: Figure) -> None:
    families = runs.families("ridge")
    names = Group(family[0] for family in families).names("ridge")
    figure.suptitle(f"{runs.setting()}. Dashed: the best single ridge fit.")
    for ax, family, name in zip(
        drawing.rows_of_panels(figure, len(families), PER_ROW), families, names, strict=True
    ):
        drawing.draw_risks(ax, family)
        tuned = family[0].selection.tuned_ridge_risk
        ax.axhline(tuned, color="black", linestyle="--", linewidth=0.9)
        ax.set(title=name, yscale="linear", ylim=(0, 3 * max(tuned, min(map(theory_least, family)))))
        ax.legend(loc="upper right", fontsize=7.5, handletextpad=0, frameon=True, framealpha=1)


EXPERIMENT = Experiment(labels=("ridge_first",), select=select, finding=finding, figure=figure)
