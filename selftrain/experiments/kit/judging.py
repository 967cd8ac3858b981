"""The tests that claims share. Each says that a claim held, that it failed, or that it cannot tell.

A withheld standard error is NaN, against which every comparison is false, so it decides nothing.
"""

from collections.abc import Callable

import numpy as np

from selftrain.experiments.kit.estimates import course, risk_at
from selftrain.experiments.kit.group import Group
from selftrain.experiments.kit.parts import Case, Measured
from selftrain.experiments.kit.words import count, percent, rounded, shown
from selftrain.generator import intervals
from selftrain.tables.schema import Floats, Ints
from selftrain.tables.view import Run
from selftrain.validator import logbook

LEVEL = 0.05
FORMULA_MARGIN = (
    0.05  # an exact formula counts as confirmed only if the trials would show an error this large
)
DETAILED = 4  # cases that a claim's text spells out


def decided(held: object, failed: object) -> Case:
    if failed:
        return False
    return True if held else None


def band(comparisons: int, run: Run) -> float:
    """How many standard errors make a 95% band that holds for all the comparisons at once."""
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


def is_u_shaped(run: Run, among: int = 1) -> Case:
    """It holds if both ends are clearly above the least risk, and fails if one end is clearly the least."""
    above = above_least(run, among)
    return decided(above[0] and above[-1], all(above[1:]) or all(above[:-1]))


def u_shapes(runs: Group) -> Measured:
    cases = [is_u_shaped(run, len(runs)) for run in runs]
    return Measured(_each(runs, course), cases)


def _each(runs: Group, describe: Callable[[Run], str]) -> str:
    words = [f"{name}: {describe(run)}" for name, run in zip(runs.names(), runs[:DETAILED], strict=False)]
    return "; ".join(words) + (f"; and {len(runs) - DETAILED:,} more" if len(runs) > DETAILED else "")


def agreement(gaps: list[tuple[Run, Floats, Floats]], margin: float, what: str) -> Measured:
    """From each run's relative gaps and their errors. A run holds if all are surely within the margin."""
    total = sum(len(gap) for _, gap, _ in gaps)
    cases, bounds = [], []
    for run, gap, se in gaps:
        reach = band(total, run) * se
        bounds.append(np.max(np.abs(gap) + reach))
        cases.append(decided(bounds[-1] <= margin, (np.abs(gap) - reach > margin).any()))
    bound = float(np.max(bounds))
    extent = "cannot be bounded with these trials" if np.isnan(bound) else f"is at most {bound:.1%}"
    return Measured(f"{what} {extent}, over {count(total, 'value')}; our margin is {percent(margin)}", cases)


def meets_exact_mean(runs: Group) -> Measured:
    def case(run: Run) -> Case:
        curve = run.curve
        reach = band(len(runs) * len(curve.t), run) * curve.sim_se + 1e-9 * curve.exact_R
        off = np.abs(curve.sim_risk - curve.exact_R) > reach
        return decided((reach <= FORMULA_MARGIN * curve.exact_R).all(), off.any())

    def first_round(run: Run) -> str:
        return f"{risk_at(run, 0)} against {rounded(run.curve.exact_R[0], 5)} at t = 0"

    return Measured(f"{_each(runs, first_round)}; every round is compared", list(map(case, runs)))


def at_earlier_settings(runs: Group) -> Group:
    """The runs at the settings of the earlier release's best rounds, if they go past those rounds."""
    entries = logbook.entries("best_round")
    runs = runs.only(lambda run: any(entry.matches(run) for entry in entries), "another setting")
    return runs.only(
        lambda run: all(entry.values[0] < run.config.T for entry in entries if entry.matches(run)),
        "too few rounds",
    )


def by_earlier_setting(runs: Group, judge: Callable[[Run, int], tuple[str, Case]]) -> Measured:
    """Judge the run with the most trials at each of those settings, given the round that was published."""
    words, cases = [], []
    for entry in logbook.entries("best_round"):
        run = max(runs.where(entry.matches), key=lambda run: run.config.trials, default=None)
        text, case = judge(run, int(entry.values[0])) if run else ("no run", None)
        words.append(f"ρ = {shown(entry.setting['p'] / entry.setting['n'])}: {text}")
        cases.append(case)
    return Measured("; ".join(words), cases)
