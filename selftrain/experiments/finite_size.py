"""The gap between simulation and theory at round 0, as n grows."""

from itertools import compress
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from selftrain.experiments.kit import Experiment
from selftrain.experiments.kit.drawing import COLOURS, draw, log_axes, panels
from selftrain.experiments.kit.group import Group
from selftrain.experiments.kit.measures import Z, interval


def gaps(family: Group) -> tuple[Any, Any, Any, Any]:
    """n, the gap, its error, and whether the gap exceeds three errors."""
    n, gap, se = np.array(
        [[r.n, r.curve.sim_risk[0] - r.curve.theory_R[0], r.curve.sim_se[0]] for r in family]
    ).T
    return n, gap, se, np.abs(gap) > 3 * se


def fitted(family: Group) -> tuple[Any, float] | None:
    """Weighted least squares of log |gap| on log n, and the slope's error, widened by any lack of fit."""
    n, gap, se, clear = gaps(family)
    if clear.sum() < 3:
        return None
    x, y, weights = np.log(n[clear]), np.log(np.abs(gap[clear])), np.abs(gap / se)[clear]
    line, covariance = np.polyfit(x, y, 1, w=weights, cov="unscaled")
    misfit = np.sum((weights * (y - np.polyval(line, x))) ** 2) / (len(x) - 2)
    return line, float(np.sqrt(covariance[0, 0] * max(misfit, 1)))


def figure(runs: Group, figure: Figure) -> None:
    found = runs.families("n")
    for ax, family in zip(panels(figure, len(found)), found, strict=True):
        n, gap, se, clear = gaps(family)
        if clear.any():
            draw(ax, 0, n[clear], None, np.abs(gap[clear]), se[clear], "gap")
        if not clear.all():
            ax.plot(
                n[~clear], (np.abs(gap) + Z * se)[~clear], "v", color="0.5", label="upper bound: within error"
            )
        if fit := fitted(family):
            ax.plot(
                n,
                np.exp(np.polyval(fit[0], np.log(n))),
                color=COLOURS[0],
                linewidth=1,
                linestyle="--",
                label="fit",
            )
        ax.set(title=family.setting(), xlabel="n", ylabel="|simulation − theory| at t = 0")
        log_axes(ax, "xy")
        ax.legend()


def finding(runs: Group) -> str:
    lines = []
    for family in runs.families("n"):
        n, _, _, clear = gaps(family)
        theory = (
            "closed form" if family[0].curve.theory_source[0] == "closed_form" else "deterministic equivalent"
        )
        line = f"- At {family.setting()}, the trials resolve round 0's gap to the {theory}"
        line += f" for n from {n[clear].min():,.0f} to {n[clear].max():,.0f}" if clear.any() else " at no n"
        if fit := fitted(family):
            resolved = list(compress(family, clear))
            rounds = min(run.T for run in resolved) + 1
            scaled = [run.n * (run.curve.sim_risk - run.curve.theory_R)[:rounds] for run in resolved]
            low, high = np.sort(np.median(scaled, axis=0))[[0, -1]]
            line += f", where it goes as n to the power {interval(fit[0][0], fit[1])}"
            line += f". Over rounds 0 to {rounds - 1} it is between {low:.1f}/n and {high:.1f}/n"
        lines.append(f"{line}.")
    return "\n".join(lines)


EXPERIMENT = Experiment(
    "Finite size", order=100, select=lambda runs: runs.of("finite_size"), finding=finding, figure=figure
)
