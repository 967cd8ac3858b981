"""Estimates in words, and the tests that claims share. Every interval is a 95% one."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy import special

from selftrain.experiments.kit import Measured
from selftrain.experiments.kit.group import Group, shown
from selftrain.tables.view import Run
from selftrain.validator import logbook

Z = 1.96


def interval(value: float, se: float) -> str:
    """Such as 0.6312 ± 0.0005."""
    half = Z * se
    if not 0 < half < math.inf:
        return f"{value:.3g}"
    digits = max(0, -math.floor(math.log10(half / 3)))
    if digits > 7:
        return f"{value:.8g} ± {half:.0e}"
    return f"{value:.{digits}f} ± {half:.{digits}f}".replace("-", "−")


def risk_at(run: Run, t: int) -> str:
    return interval(run.curve.sim_risk[t], run.curve.sim_se[t])


def mean_and_se(values: Any) -> tuple[float, float]:
    return float(np.mean(values)), float(np.std(values, ddof=1) / math.sqrt(len(values)))


def share(fraction: float, trials: int) -> str:
    """With its Clopper–Pearson interval, which stays honest at 100%."""
    hits = round(fraction * trials)
    low = special.betaincinv(hits, trials - hits + 1, 0.025) if hits else 0
    high = special.betaincinv(hits + 1, trials - hits, 0.975) if hits < trials else 1
    return f"{100 * fraction:.1f}% ({100 * low:.1f}–{100 * high:.1f})"


def series(values: Iterable[object]) -> str:
    return ", ".join(map(shown, values))


def band(comparisons: int, trials: int) -> float:
    """How many standard errors make a band that holds for all the comparisons at once."""
    return -float(special.stdtrit(trials - 1, 0.025 / comparisons))


def rises(values: Any, se: Any, trials: int) -> Any:
    """By step: 1 for a rise and -1 for a fall beyond the errors at its two ends, else 0."""
    step = np.diff(values)
    return np.sign(step) * (np.abs(step) > band(len(values), trials) * (se[1:] + se[:-1]))


def is_u_shaped(run: Run) -> bool:
    """Whether the least risk lies clearly below both the first round's and the last's."""
    points = [0, run.t_star_true, run.T]
    return bool(rises(run.curve.sim_risk[points], run.curve.sim_se[points], run.trials).tolist() == [-1, 1])


def course(run: Run) -> str:
    """A curve's first, best and last risk."""
    points = dict.fromkeys([0, run.t_star_true, run.T])
    return " → ".join(f"{risk_at(run, t)} (t = {t})" for t in points)


def worst_gap(observed: Any, expected: Any, se: Any) -> tuple[int, float]:
    """The round at which the gap is the most standard errors, and how many."""
    z = np.abs(observed - expected) / se
    return int(z.argmax()), float(z.max())


def u_shapes(runs: Group) -> Measured:
    text = "; ".join(f"ρ = {shown(run.rho)}: {course(run)}" for run in runs)
    return Measured(text, list(map(is_u_shaped, runs)))


def best_rounds(runs: Group, column: str) -> Measured:
    """The best rounds in `column` against the logbook's."""
    pairs = [
        (run, value) for entry in logbook.entries("best_round") for run, (value,), _ in entry.pairs(runs)
    ]
    matched = Group(run for run, _ in pairs).where()
    return Measured(
        f"{series(getattr(run, column) for run in matched)} at ρ = {series(run.rho for run in matched)}, "
        f"from the mean of {min(run.trials for run in matched):,} trials each",
        [getattr(run, column) == value for run, value in pairs],
    )


def exact_mean(runs: Group) -> Measured:
    run = runs.where(lambda run: np.isfinite(run.curve.exact_R).all())[0]
    t, z = worst_gap(run.curve.sim_risk, run.curve.exact_R, run.curve.sim_se)
    text = f"worst of {run.T + 1} rounds: {risk_at(run, t)} against {run.curve.exact_R[t]:.6g}"
    return Measured(f"{text}, {z:.1f} s.e. apart", [z <= band(run.T + 1, run.trials)])
