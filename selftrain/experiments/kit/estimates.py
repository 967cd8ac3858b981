"""Estimates with their 95% intervals, and the few that many experiments read off a run."""

import math
from dataclasses import dataclass

import numpy as np

from selftrain.experiments.kit.words import percent, rounded
from selftrain.generator import intervals
from selftrain.tables.schema import Floats, Igcv, Scores
from selftrain.tables.view import Run

STILL = 1e-7  # of the risk; an ill-conditioned fit is right to about this
MOST_DIGITS = 6  # significant ones, however narrow the interval
PLAIN_EXPONENTS = range(-3, 7)  # outside these, an estimate is written with an exponent


@dataclass(frozen=True)
class Estimate:
    value: float
    half: float = math.nan  # of the interval's width; NaN where the interval is withheld

    def __str__(self) -> str:
        """Such as 0.6312 ± 0.0005, or (6.3 ± 0.5)e−12."""
        if not 0 < self.half < math.inf:
            return rounded(self.value)
        exponent = math.floor(math.log10(max(abs(self.value), self.half)))
        unit = 1.0 if exponent in PLAIN_EXPONENTS else 10.0**exponent
        value, half = self.value / unit, max(self.half, abs(self.value) / 10 ** (MOST_DIGITS - 1)) / unit
        digits = max(0, -math.floor(math.log10(half / 3)))
        text = f"{value:z.{digits}f} ± {half:.{digits}f}"
        return (text if unit == 1 else f"({text})e{exponent}").replace("-", "−")

    def over(self, other: "Estimate") -> "Estimate":
        """The ratio to an independent estimate."""
        ratio = self.value / other.value
        return Estimate(ratio, math.hypot(self.half, ratio * other.half) / abs(other.value))

    def surely_below(self, other: "Estimate") -> bool:
        """Whether the two intervals are apart, which holds however the estimates are correlated."""
        return self.value + self.half < other.value - other.half


def change(before: Estimate, after: Estimate) -> str:
    if after.surely_below(before):
        return "falls"
    return "rises" if before.surely_below(after) else "does not clearly change"


def risk_at(run: Run, t: int) -> Estimate:
    curve = run.curve
    return Estimate(curve.sim_risk[t], curve.interval_factor[t] * curve.sim_se[t])


def least_risk(run: Run) -> Estimate:
    return risk_at(run, run.selection.t_star_true)


def best(run: Run) -> str:
    """The simulated best round, marked if it is merely the last, or if the trials do not resolve it."""
    chosen = run.selection
    mark = "≥" if chosen.at_horizon and run.config.T else "" if chosen.resolved else "≈"
    return f"{mark}{chosen.t_star_true}"


def is_still(run: Run, start: int) -> bool:
    """Whether the risk moves by no more than rounding error from round `start` on."""
    later = run.curve.sim_risk[start:]
    return bool(np.ptp(later) <= STILL * later.max())


def course(run: Run) -> str:
    """A curve's first, best and last risk."""
    points = dict.fromkeys([0, run.selection.t_star_true, run.config.T])
    return " → ".join(f"{risk_at(run, t)} (t = {t})" for t in points)


def theory_round(run: Run) -> int:
    """The best round of a run that has a theory."""
    assert run.selection.t_star_theory is not None
    return run.selection.t_star_theory


def theory_least(run: Run) -> float:
    return float(run.curve.theory_R[theory_round(run)])


def theory_gain(run: Run) -> float:
    """The share of round 0's risk that is gone by the best round, free of Monte Carlo error."""
    first = float(run.curve.theory_R[0])
    return 1 - theory_least(run) / first if first else 0.0


def igcv_of(run: Run) -> Igcv:
    """The rows of a run that has iGCV."""
    assert run.igcv is not None
    return run.igcv


def regret(scores: Scores) -> Estimate:
    return Estimate(scores.regret, scores.regret_high - scores.regret)


def share(value: float, low: float, high: float) -> str:
    return f"{percent(value, decimals=1)} ({100 * low:.1f}–{100 * high:.1f})"


def mean_over_trials(run: Run, values: Floats) -> Estimate:
    """Of a value for each of a run's published trials."""
    factor = float(intervals.interval_factor(intervals.skewness_bound(run.config)[-1], len(values)))
    error = math.nan if math.isnan(factor) else float(np.std(values, ddof=1)) / math.sqrt(len(values))
    return Estimate(float(np.mean(values)), factor * error)
