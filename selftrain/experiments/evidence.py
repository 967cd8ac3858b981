"""Estimates with their 95% intervals, and the tests that conclusions and claims share.

A withheld standard error is NaN, against which every comparison is false, so it decides nothing.
"""

import math
from dataclasses import dataclass

import numpy as np

from selftrain.experiments.section import Case, Finding, Measured, finding
from selftrain.experiments.words import count, percent, rounded, setting
from selftrain.generator import intervals
from selftrain.generator.stopping.scores import best_simulated
from selftrain.generator.theory import Curves
from selftrain.tables.schema import Floats, Igcv, Ints
from selftrain.tables.view import Run

LEVEL = 0.05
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

    def surely_below(self, other: Estimate | float) -> bool:
        """Whether the intervals are apart, which holds however two estimates are correlated."""
        least = other.value - other.half if isinstance(other, Estimate) else other
        return bool(self.value + self.half < least)


def below(run: Run, *, lower: Estimate | float, higher: Estimate | float) -> Finding:
    """The finding that `lower` is surely below `higher`."""
    estimate = lower if isinstance(lower, Estimate) else Estimate(lower, 0)
    return finding(run, estimate.surely_below(higher), lower=lower, higher=higher)


def risk_at(run: Run, t: int) -> Estimate:
    curve = run.curve
    return Estimate(curve.sim_risk[t], curve.interval_factor[t] * curve.sim_se[t])


def least_risk(run: Run) -> Estimate:
    return risk_at(run, run.selection.t_star_true)


def last_risk(run: Run) -> Estimate:
    return risk_at(run, run.config.T)


def regret(run: Run, rule: str) -> Estimate:
    row = run.stopping[rule]
    return Estimate(row.regret, row.regret_high - row.regret)


def best(run: Run) -> str:
    """The simulated best round, marked if it is merely the last, or if the trials do not resolve it."""
    chosen = run.selection
    if run.config.T and is_still(run, 0):
        return "any"
    if run.config.T and chosen.at_horizon:
        return f"≥{chosen.t_star_true}"
    return f"{chosen.t_star_true}" if chosen.resolved else f"≈{chosen.t_star_true}"


def theory_round(run: Run) -> int:
    """The best round of a run that has a theory."""
    assert run.selection.t_star_theory is not None
    return run.selection.t_star_theory


def theory_curves(run: Run) -> Curves:
    return Curves(run.curve.theory_B, run.curve.theory_V)


def igcv_of(run: Run) -> Igcv:
    """The rows of a run that has iGCV."""
    assert run.igcv is not None
    return run.igcv


def picked_risks(run: Run, criterion: Floats) -> Floats:
    """For each published trial, the risk at the round where a column of `trials` is least."""
    risk, picked = run.by_trial(run.trials.risk), best_simulated(run.config, run.by_trial(criterion))
    return risk[picked, np.arange(len(picked))]


def mean_over_trials(run: Run, values: Floats) -> Estimate:
    """The mean of values that come one from each of a run's published trials."""
    factor = float(intervals.interval_factor(intervals.skewness_bound(run.config)[-1], len(values)))
    error = math.nan if math.isnan(factor) else float(np.std(values, ddof=1)) / math.sqrt(len(values))
    return Estimate(float(np.mean(values)), factor * error)


def decided(held: object, failed: object) -> Case:
    if failed:
        return False
    return True if held else None


def band(comparisons: int, run: Run) -> float:
    """How many standard errors make a 95% band that holds for all the comparisons at once."""
    if run.config.trials == 1:
        return math.nan
    return float(intervals.simultaneous_factor(LEVEL, comparisons, run.config.trials))


def steps(values: Floats, se: Floats, run: Run, among: int = 1) -> Ints:
    """From each round to the next: 1 for a clear rise, −1 for a clear fall, else 0."""
    step, reach = np.diff(values), band(among * len(values), run) * (se[1:] + se[:-1])
    return np.select([step > reach, step < -reach], [1, -1])


def above_least(run: Run, among: int = 1) -> list[bool]:
    """By round, whether the risk is clearly above the least.

    On flat curves some round dips by chance, so the band covers every round of the `among` runs looked at.
    """
    risk, se, least = run.curve.sim_risk, run.curve.sim_se, run.selection.t_star_true
    return list(risk - risk[least] > band(among * len(risk), run) * (se + se[least]))


def is_still(run: Run, start: int) -> bool:
    """Whether the risk moves by no more than rounding error from round `start` on."""
    later = run.curve.sim_risk[start:]
    return bool(np.ptp(later) <= STILL * later.max())


def u_shapes(runs: list[Run]) -> list[Case]:
    """A U holds if both ends are clearly above the least risk, and fails if one end is clearly the least."""
    rounds = (above_least(run, len(runs)) for run in runs)
    return [decided(above[0] and above[-1], all(above[1:]) or all(above[:-1])) for above in rounds]


def has_a_u(runs: list[Run]) -> list[Finding]:
    return [
        finding(run, case, first=risk_at(run, 0), least=least_risk(run), last=last_risk(run))
        for run, case in zip(runs, u_shapes(runs), strict=True)
    ]


def follows_theory(run: Run, margin: float) -> Finding:
    """Whether no round's risk is clearly further from its theory than the relative `margin`."""
    curve = run.curve
    reach = band(len(curve.t), run) * curve.sim_se
    clear_gap = ((np.abs(curve.sim_risk - curve.theory_R) - reach) / curve.theory_R).max()
    return finding(run, clear_gap <= margin, gap_beyond_noise=clear_gap, margin=margin)


def same_risks(control: Run, run: Run) -> Finding:
    """Whether a control with fewer trials is within Monte Carlo error of the run in every round."""
    error = np.hypot(control.curve.sim_se, run.curve.sim_se)
    errors_apart = (np.abs(control.curve.sim_risk - run.curve.sim_risk) / error).max()
    limit = band(len(error), control)
    return finding(control, errors_apart <= limit, standard_errors_apart=errors_apart, limit=limit)


def courses(runs: list[Run]) -> str:
    """Each curve's setting, with its first, best and last risk."""
    return " ".join(
        f"At {setting(run.config)}, it goes from {risk_at(run, 0)} to {least_risk(run)} "
        f"at round {best(run)}, and then to {last_risk(run)}."
        for run in runs
    )


def agreement(gaps: list[tuple[Run, Floats, Floats]], margin: float, what: str) -> Measured:
    """Judge a formula by each run's gaps and their errors. It holds if all are surely within the margin."""
    total = sum(len(gap) for _, gap, _ in gaps)
    cases, bounds = [], []
    for run, gap, se in gaps:
        reach = band(total, run) * se
        bounds.append(np.max(np.abs(gap) + reach))
        cases.append(decided(bounds[-1] <= margin, (np.abs(gap) - reach > margin).any()))
    bound = float(np.max(bounds))
    extent = (
        "cannot be bounded with these trials" if np.isnan(bound) else f"is at most {rounded(100 * bound, 2)}%"
    )
    return Measured(f"{what} {extent}, over {count(total, 'value')}; our margin is {percent(margin)}.", cases)


def finite_size_margin(run: Run) -> float:
    """How far a limit for large n may be from one spike's exact mean, as a share of it.

    The validator allows a share of (3 + 1.5/τ)/n between the mean and the equivalent. The equivalent is as
    far again from its own limit.
    """
    return 2 * (3 + 1.5 / (run.config.rho - 1)) / run.config.n


def in_words(moves: list[int]) -> str:
    """The result of `steps`, as a sentence."""
    return f"Of {len(moves)} steps, it clearly rises in {moves.count(1)} and falls in {moves.count(-1)}."
