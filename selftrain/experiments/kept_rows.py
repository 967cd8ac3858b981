"""Later rounds that reuse one batch, refit the labelled rows, or keep every row so far."""

from itertools import product

from matplotlib.figure import Figure

from selftrain.experiments.kit import drawing
from selftrain.experiments.kit.estimates import best, is_still, least_risk, risk_at
from selftrain.experiments.kit.group import Group
from selftrain.experiments.kit.parts import Experiment, Finding
from selftrain.experiments.kit.words import series, shown
from selftrain.tables.view import Run

FAMILIES = 3
KEEPING = ("labelled", "accumulate")  # the designs that fit the labelled rows again


def _design(run: Run) -> str:
    return run.config.design


def _last(run: Run) -> int:
    return run.config.T


def _listed(runs: Group) -> str:
    return series(f"`{_design(run)}`" for run in runs)


def _in_words(family: Group) -> str:
    """What each design does, against round 0."""
    moving = family.where(lambda run: not is_still(run, 0))
    outcomes = {
        "the risk never changes": family.where(lambda run: is_still(run, 0)),
        "some round is clearly better than the first": moving.where(
            lambda run: least_risk(run).surely_below(risk_at(run, 0))
        ),
        "the last round is clearly worse than the first": moving.where(
            lambda run: risk_at(run, 0).surely_below(risk_at(run, _last(run)))
        ),
    }
    words = [f"{outcome} with {_listed(runs)}" for outcome, runs in outcomes.items() if runs]
    return (
        f"At λ = {shown(family[0].config.ridge)}, {'; '.join(words) or 'no design clearly changes the risk'}."
    )


def finding(runs: Group) -> Finding:
    families = runs.families("design")
    contests = [
        (run, fresh)
        for family in families
        for run, fresh in product(family, repeat=2)
        if _design(run) in KEEPING and _design(fresh) == "fresh" and _last(run) == _last(fresh)
    ]
    if contests and all(
        risk_at(run, _last(run)).surely_below(risk_at(fresh, _last(run))) for run, fresh in contests
    ):
        conclusion = "Keeping the labelled rows ends with a lower risk than fresh rows do"
    else:
        conclusion = "Keeping the labelled rows does not always end with a clearly lower risk than fresh rows"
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
        "model's own predictions, and `accumulate` fits all rows so far. The runs have "
        f"{runs.setting('design', 'ridge')}."
    )
    return Finding(conclusion, " ".join(map(_in_words, families)), table, notes)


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
