"""Rows that are not Gaussian, against the Gaussian theory."""

import math

from matplotlib.figure import Figure

from selftrain.experiments.kit import drawing
from selftrain.experiments.kit.estimates import Estimate, risk_at, theory_round
from selftrain.experiments.kit.group import Group
from selftrain.experiments.kit.parts import Experiment, Finding
from selftrain.experiments.kit.words import ABSENT
from selftrain.tables.view import Run

NAMES = {"gaussian": "Gaussian", "rademacher": "Rademacher", "student_t": "Student t"}
FAMILIES = 2
MARGIN = 10  # percent, as for the claims about the equivalent


def excess(run: Run, t: int) -> Estimate:
    """The simulated risk above the deterministic equivalent, in percent."""
    risk, theory = risk_at(run, t), run.curve.equivalent_R[t]
    return Estimate(100 * (risk.value / theory - 1), 100 * risk.half / theory)


def select(runs: Group) -> Group:
    runs = runs.with_theory().only(lambda run: run.curve.equivalent_R.min() > 0, "its risk decays to 0")
    runs.only(lambda run: run.config.covariates != "gaussian", "Gaussian rows")  # or there is nothing to show
    return runs.alike("covariates", families=FAMILIES)


def finding(runs: Group) -> Finding:
    gaps = [excess(run, theory_round(run)) for run in runs]
    bounds = [abs(gap.value) + gap.half for gap in gaps]
    if any(abs(gap.value) - gap.half > MARGIN for gap in gaps):
        conclusion = "The Gaussian theory is clearly off for some of these rows"
    elif all(bound <= MARGIN for bound in bounds):
        conclusion = "The Gaussian theory also holds for other rows"
    else:
        conclusion = "These trials cannot tell whether the Gaussian theory holds for other rows"
    if any(map(math.isnan, bounds)):
        evidence = "Some run has too few trials for an interval."
    else:
        evidence = (
            f"At the best round, every interval lies within {max(bounds):.1f}% of the deterministic "
            "equivalent."
        )
    table = [
        {"setting": family.setting("covariates")}
        | dict.fromkeys(NAMES.values(), ABSENT)
        | {NAMES[run.config.covariates]: str(excess(run, theory_round(run))) for run in family}
        for family in runs.families("covariates")
    ]
    return Finding(
        conclusion, evidence, table, f"The table gives that gap in percent. Our margin is {MARGIN}%."
    )


def figure(runs: Group, figure: Figure) -> None:
    families = runs.families("covariates")
    axes = drawing.panels(figure, len(families), sharey=True)
    for ax, family in zip(axes, families, strict=True):
        for run in family:
            i, rounds = list(NAMES).index(run.config.covariates), run.curve.t
            gaps = [excess(run, t) for t in rounds]
            drawing.estimates(ax, i, rounds + drawing.BESIDE * (i - 1), gaps, NAMES[run.config.covariates])
        ax.axhline(0, color="0.3", linewidth=1)
        drawing.by_round(ax, "simulation above Gaussian theory, %")
        ax.set_title(family.setting("covariates"))
        ax.label_outer()
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside right center")


EXPERIMENT = Experiment(labels=("covariates",), select=select, finding=finding, figure=figure)
