"""The columns that break the risk down, against the equivalent: survival and the moves between rounds."""

import numpy as np

from selftrain.configs import Config
from selftrain.generator.spectrum import Array, Eigenspaces
from selftrain.generator.theory import designs
from selftrain.generator.theory.equivalent import Shrinkage
from selftrain.validator import tolerances
from selftrain.validator.outcome import Outcomes, check
from selftrain.validator.statistics import is_comparable, not_compared, where_known
from selftrain.validator.subject import Subject


@check(
    "survival against equivalent",
    "Each spike's simulated survival is within Monte Carlo error and the allowance of the equivalent's.",
)
def survival_against_equivalent(subject: Subject) -> Outcomes:
    if not (rows := subject.run.directions):
        return
    config, equivalent = subject.config, subject.theories.equivalent
    if not is_comparable(equivalent):
        yield not_compared(equivalent)
        return
    columns = rows.equivalent_survival, rows.sim_survival, rows.sim_survival_se
    expected, observed, error = (column.reshape(-1, config.T + 1) for column in columns)
    tolerance = subject.critical_value * error + tolerances.SOLVER_ERROR
    tolerance += tolerances.finite_size_share(config, equivalent) * (1 - expected)
    yield from where_known("sim_survival", expected, observed, tolerance)


@check(
    "move against equivalent",
    "Each round's simulated move is within Monte Carlo error and the allowance of the equivalent's.",
)
def move_against_equivalent(subject: Subject) -> Outcomes:
    config, curve, equivalent = subject.config, subject.run.curve, subject.theories.equivalent
    if np.isnan(curve.sim_move[-1]):
        return
    if not is_comparable(equivalent):
        yield not_compared(equivalent)
        return
    expected = expected_moves(config)
    tolerance = subject.critical_value * curve.sim_move_se
    tolerance += tolerances.finite_size_share(config, equivalent) * np.maximum.accumulate(expected)
    tolerance += tolerances.numerical_error(curve.sim_risk, subject.floor)
    yield from where_known("sim_move", expected, curve.sim_move, tolerance, start=1)


def expected_moves(config: Config) -> Array:
    """By round, from 1: the share 1 − q of the teacher that is lost, and the noise that is taken in."""
    spaces = [Eigenspaces.of(config, t) for t in (0, 1)]
    first, later = (
        Shrinkage.of(space, stage.rows, stage.noise, stage.ridge)
        for space, stage in zip(spaces, config.stages, strict=True)
    )
    weights, mean = spaces[0].counts * spaces[0].values, spaces[0].signal
    variance, moves = np.zeros(len(weights)), np.zeros(config.T + 1)
    for t in designs.moving_rounds(config):
        step = later if t else first
        taken_in = step.effective_noise(mean, variance) * step.intake
        energy = variance + np.pad(mean**2, (0, len(weights) - len(mean)))
        if t:
            moves[t] = (weights * (step.lost**2 * energy + taken_in)).sum()
        mean, variance = step.kept[: len(mean)] * mean, step.kept**2 * variance + taken_in
    return moves
