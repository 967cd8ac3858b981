"""The simulated gap to each large-n theory at round 0, as n grows."""

from math import nan

import numpy as np
from matplotlib.figure import Figure

from selftrain.experiments.kit import drawing
from selftrain.experiments.kit.estimates import Estimate, risk_at
from selftrain.experiments.kit.group import Group, size
from selftrain.experiments.kit.parts import Experiment, Finding
from selftrain.experiments.kit.words import ABSENT, count, series
from selftrain.generator.intervals import Z
from selftrain.tables.view import Run

FAMILIES = 3
CLEAR = (
    1.5  # half-widths of its interval, or three standard errors, by which a gap must exceed 0 to be fitted
)
LEAST_POINTS = 3


def _limit(run: Run) -> tuple[str, float]:
    if run.selection.t_star_closed_form is None:
        return "the deterministic equivalent", run.curve.equivalent_R[0]
    return "Theorem 3.2", run.curve.closed_form_R[0]


def gap(run: Run) -> Estimate:
    risk = risk_at(run, 0)
    return Estimate(abs(risk.value - _limit(run)[1]), risk.half)


def _is_clear(run: Run) -> bool:
    return gap(run).value > CLEAR * gap(run).half > 0


def slope(family: Group) -> Estimate | None:
    """Weighted least squares of log gap on log n. Any lack of fit widens the interval."""
    clear = family.where(_is_clear)
    if len(clear.by(size)) < LEAST_POINTS:
        return None
    x, y = np.log([size(run) for run in clear]), np.log([gap(run).value for run in clear])
    weights = np.array([Z * gap(run).value / gap(run).half for run in clear])
    line, covariance = np.polyfit(x, y, 1, w=weights, cov="unscaled")
    misfit = np.sum((weights * (y - np.polyval(line, x))) ** 2) / (len(x) - 2)
    return Estimate(line[0], Z * np.sqrt(covariance[0, 0] * max(misfit, 1)))


def finding(runs: Group) -> Finding:
    families = runs.families("n")
    slopes = [found for family in families if (found := slope(family))]
    if not slopes:
        conclusion = "These trials resolve too few gaps to show a rate"
        evidence = (
            f"The gap at round 0 is clear in {len(runs.where(_is_clear))} of {count(len(runs), 'run')}, and "
            f"a rate needs {LEAST_POINTS} sizes."
        )
    else:
        shrinks = all(each.value + each.half < 0 for each in slopes)
        conclusion = (
            f"The gap to a large-n theory {'shrinks' if shrinks else 'does not clearly shrink'} as n grows"
        )
        evidence = f"At round 0, the fitted power of n is {series(slopes)}, in the order of the table."
    table = []
    for family in families:
        clear = family.where(_is_clear)
        sizes = list(clear.by(size))
        table.append(
            {
                "setting": family.setting("n"),
                "theory": _limit(family[0])[0],
                "gap resolved for n": f"{sizes[0]:,} to {sizes[-1]:,}" if clear else ABSENT,
                "median of n × gap": str(
                    Estimate(float(np.median([size(run) * gap(run).value for run in clear] or nan)))
                ),
                "power of n": str(slope(family) or ABSENT),
            }
        )
    return Finding(conclusion, evidence, table)


def figure(runs: Group, figure: Figure) -> None:
    families = runs.families("n")
    for ax, family in zip(drawing.panels(figure, len(families)), families, strict=True):
        family.sort(key=size)
        clear, hidden = family.where(_is_clear), family.where(lambda run: not _is_clear(run))
        if family[0].curve.theory_source == "exact":
            exact = [abs(run.curve.exact_R[0] - _limit(run)[1]) for run in family]
            drawing.line(ax, 0, list(map(size, family)), exact, label="exact mean")
        drawing.estimates(ax, 0, list(map(size, clear)), list(map(gap, clear)), "simulation")
        if hidden:
            bounds = [gap(run).value + gap(run).half for run in hidden]
            ax.plot(list(map(size, hidden)), bounds, "v", color="0.5", label="upper bound: within error")
        ax.set(title=family.setting("n"), xlabel="n", ylabel=f"gap to {_limit(family[0])[0]}")
        drawing.log_axis(ax, "x")
        drawing.log_axis(ax, "y")
        ax.legend()


EXPERIMENT = Experiment(
    labels=("finite_size",),
    select=lambda runs: runs.with_theory().alike("n", families=FAMILIES),
    finding=finding,
    figure=figure,
)
