"""Estimates in words, and the tests that claims share. Every interval is a 95% one."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from selftrain.experiments.kit import Measured
from selftrain.experiments.kit.group import Group, shown
from selftrain.tables.view import Run
from selftrain.validator import logbook
from selftrain.validator.statistics import bonferroni

Z = 1.96


def interval(value: float, se: float) -> str:
    """Such as 0.6312 ± 0.0005."""
    half = Z * se
    if not 0 < half < math.inf:
        return f"{value:.3g}"
    digits = max(0, -math.floor(math.log10(max(half / 3, 1e-6 * abs(value)))))
    return f"{value:.{digits}f} ± {half:.{digits}f}".replace("-", "−")


def risk_at(run: Run, t: int) -> str:
    return interval(run.curve.sim_risk[t], run.curve.sim_se[t])


def point(run: Run, t: int) -> list[float]:
    """The deterministic equivalent, the simulated risk and its standard error."""
    return [run.curve.equivalent_R[t], run.curve.sim_risk[t], run.curve.sim_se[t]]


def mean_and_se(values: Any) -> tuple[float, float]:
    return float(np.mean(values)), float(np.std(values, ddof=1) / math.sqrt(len(values)))


def share(run: Run, column: str) -> str:
    value, low, high = (100 * getattr(run, column + end) for end in ("", "_low", "_high"))
    return f"{value:.1f}% ({low:.1f}–{high:.1f})"


def best(run: Run) -> str:
    """The best round, marked as approximate if the trials do not resolve it."""
    return f"{'' if run.resolved else '≈'}{run.t_star_true}"


def series(values: Iterable[object]) -> str:
    return ", ".join(map(shown, values))


def band(comparisons: int, trials: int) -> float:
    """How many standard errors make a band that holds for all the comparisons at once."""
    return bonferroni(0.05, comparisons, trials)


def rises(values: Any, se: Any, trials: int) -> Any:
    """By step: 1 for a rise and -1 for a fall beyond the errors at its two ends, else 0."""
    step = np.diff(values)
    return np.sign(step) * (np.abs(step) > band(len(values), trials) * (se[1:] + se[:-1]))


def is_u_shaped(run: Run, among: int = 1) -> bool:
    """Whether the least risk lies clearly below both the first round's and the last's.

    On flat curves some round dips by chance, so the band covers every round of the `among` runs looked at.
    """
    risk, se, ends, least = run.curve.sim_risk, run.curve.sim_se, [0, run.T], run.t_star_true
    reach = band(among * (run.T + 1), run.trials) * (se[ends] + se[least])
    return bool((risk[ends] - risk[least] > reach).all())


def course(run: Run) -> str:
    """A curve's first, best and last risk."""
    points = dict.fromkeys([0, run.t_star_true, run.T])
    return " → ".join(f"{risk_at(run, t)} (t = {t})" for t in points)


def worst_gap(observed: Any, expected: Any, se: Any) -> tuple[int, float]:
    """The round at which the gap is the most standard errors, and how many."""
    z = np.abs(observed - expected) / se
    return int(z.argmax()), float(z.max())


def agreement(gap: Any, se: Any, trials: int, margin: float, unit: str = ".1%") -> Measured:
    """Holds if all gaps are surely within the margin, and fails if one is surely outside it."""
    reach = band(len(gap), trials) * se
    most, least = float((np.abs(gap) + reach).max()), float((np.abs(gap) - reach).max())
    text = f"at most {most:{unit}} in all {len(gap)} cases, against our margin of {margin:{unit}}"
    return Measured(text, [True] * (most <= margin) + [False] * (least > margin))


def u_shapes(runs: Group) -> Measured:
    """Among the runs for which the theory predicts a U within the rounds simulated."""
    runs = runs.where(lambda run: 0 < run.t_star_theory < run.T)
    text = "; ".join(f"ρ = {shown(run.rho)}: {course(run)}" for run in runs)
    return Measured(text, list(map(is_u_shaped, runs)))


def best_rounds(runs: Group, column: str) -> Measured:
    """The best rounds in `column` against the logbook's, if the runs cover them all."""
    entries = logbook.entries("best_round")
    matched = [
        runs.where(**entry.setting).where(lambda run: run.t_star_theory < run.T)[0] for entry in entries
    ]
    return Measured(
        f"{series(getattr(run, column) for run in matched)}, from the mean of at least "
        f"{min(run.trials for run in matched):,} trials each",
        [[getattr(run, column)] == entry.values for run, entry in zip(matched, entries, strict=True)],
    )


def exact_mean(runs: Group) -> Measured:
    run = runs.where(lambda run: np.isfinite(run.curve.exact_R).all())[0]
    _, z = worst_gap(run.curve.sim_risk, run.curve.exact_R, run.curve.sim_se)
    text = f"{risk_at(run, 0)} against {run.curve.exact_R[0]:.5g} at t = 0; the worst of {run.T + 1} rounds"
    return Measured(f"{text} is {z:.1f} standard errors off", [z <= band(run.T + 1, run.trials)])
