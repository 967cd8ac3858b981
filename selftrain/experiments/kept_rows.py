"""Later rounds that reuse one batch, refit the labelled rows, or keep every row so far."""

from itertools import product

from matplotlib.figure import Figure

from selftrain.experiments.kit import drawing
from selftrain.experiments.kit.estimates import best, is_still, least_risk, risk_at
from selftrain.experiments.kit.group import Group, Lacking
from selftrain.experiments.kit.parts import Experiment, Finding
from selftrain.experiments.kit.words import series, shown
from selftrain.tables.view import Run

FAMILIES = 3
KEEPING = ("labelled", "accumulate")  # the designs that fit the labelled rows again


def _design(run: Run) -> str:
    return run.config.design


def _last(run: Run) -> int:
    return run.config.T


def _effect(family: Group) -> str | None:
    """What the designs that keep the labelled rows do, against fresh rows."""
    keeping = family.where(lambda run: _design(run) in KEEPING)
    contests = list(product(keeping, family.where(lambda run: _design(run) == "fresh")))
    if keeping and all(is_still(run, 0) for run in keeping):
        return "stops the model from changing"
    if not contests:
        return None
    if all(least_risk(run).surely_below(least_risk(fresh)) for run, fresh in contests):
        return "lowers the least risk"
    if all(least_risk(fresh).surely_below(least_risk(run)) for run, fresh in contests):
        return "raises the least risk"
    return "has no one clear effect"


def finding(runs: Group) -> Finding:
    families = runs.families("design")
    effects = [
        f"{effect} at λ = {shown(family[0].config.ridge)}"
        for family in families
        if (effect := _effect(family))
    ]
    if not effects:
        raise Lacking("no run that keeps the labelled rows has one with fresh rows beside it")
    winner = min(runs, key=lambda run: run.selection.best_risk)
    evidence = (
        f"The least risk of all is {least_risk(winner)}, with `{_design(winner)}` at λ = "
        f"{shown(winner.config.ridge)} ({runs.setting('design', 'ridge')})."
    )
    table = [
        {
            "λ": shown(run.config.ridge),
            "design": f"`{_design(run)}`",
            "risk at round 0": str(risk_at(run, 0)),
            "best round": "any" if is_still(run, 0) else best(run),
            "risk there": str(least_risk(run)),
            "at the last round": str(risk_at(run, _last(run))),
        }
        for family in families
        for run in family
    ]
    notes = (
        "`reused` fits one unlabelled batch in every round, `labelled` refits the labelled rows to the "
        "model's own predictions, and `accumulate` fits all rows so far."
    )
    return Finding(f"Keeping the labelled rows {series(effects)}", evidence, table, notes)


def figure(runs: Group, figure: Figure) -> None:
    families = runs.families("design")
    designs = list(dict.fromkeys(map(_design, runs)))
    axes = drawing.panels(figure, len(families), runs.setting("design", "ridge"), sharey=True)
    for ax, family in zip(axes, families, strict=True):
        for run in family:
            drawing.draw_risk(ax, designs.index(_design(run)), run, _design(run))
        ax.set_title(f"λ = {shown(family[0].config.ridge)}")
        ax.label_outer()
        ax.legend()
    drawing.log_axis(axes[0], "y")


EXPERIMENT = Experiment(
    labels=("kept_rows",),
    select=lambda runs: (
        runs.plain("design", "ridge").with_risk().alike("design", "ridge").alike("design", families=FAMILIES)
    ),
    finding=finding,
    figure=figure,
)
