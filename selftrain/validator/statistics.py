"""The simulation against the theories, within the tolerances of `tolerances.py`."""

from typing import Literal, TypeGuard

import numpy as np

from selftrain.generator import theory
from selftrain.generator.spectrum import Array
from selftrain.validator import tolerances
from selftrain.validator.outcome import Outcome, Outcomes, check, compare, left_out
from selftrain.validator.subject import Subject

Column = Literal["sim_risk", "sim_B"]

NO_ERROR = "the trials are too few, for these tails, to give a standard error"
NO_THEORY = "there is no theory for the later rounds"
SMALL = f"n·d is under {tolerances.LEAST_DOF}: n is small or ρ is near 1"


def where_known(detail: str, expected: Array, observed: Array, tolerance: Array, start: int = 0) -> Outcomes:
    """Compare the rounds from `start` until a tolerance is NaN. Rounds lie on the last axis."""
    known = ~np.isnan(np.atleast_2d(tolerance)[0, start:])
    stop = start + (len(known) if known.all() else int(known.argmin()))
    if stop > start:
        outcome = compare(detail, *(values[..., start:stop] for values in (expected, observed, tolerance)))
        yield outcome._replace(t=start + (outcome.t or 0))
    if not known.all():
        yield left_out(NO_ERROR, stop if stop > start else None)


def _against(subject: Subject, column: Column, curves: theory.Curves, allowance: Array | float) -> Outcomes:
    """For as many rounds as `curves` has."""
    curve, risk, z = subject.run.curve, curves.risk, subject.critical_value
    if column == "sim_risk":
        expected, observed, sampling = risk, curve.sim_risk, z * curve.sim_se
    else:
        expected, observed = curves.bias, curve.sim_B
        sampling = tolerances.bias_error(z, curve.sim_B_se, curve.sim_V, subject.config.trials)
    tolerance = sampling[: len(risk)] + tolerances.numerical_error(risk, subject.floor) + allowance
    return where_known(column, expected, observed, tolerance)


def _against_exact_mean(subject: Subject, column: Column) -> Outcomes:
    if exact := subject.theories.exact:
        yield from _against(subject, column, exact, allowance=0.0)


def is_comparable(equivalent: theory.Equivalent | None) -> TypeGuard[theory.Equivalent]:
    """Whether there is an equivalent, and its finite-size allowance holds."""
    return equivalent is not None and equivalent.dof >= tolerances.LEAST_DOF


def not_compared(equivalent: theory.Equivalent | None) -> Outcome:
    """The reason, for an equivalent that is not comparable."""
    return left_out(SMALL if equivalent else NO_THEORY)


def _against_equivalent(subject: Subject, column: Column, equivalent: theory.Equivalent | None) -> Outcomes:
    if not is_comparable(equivalent):
        yield not_compared(equivalent)
        return
    yield from _against(subject, column, equivalent.curves, tolerances.allowance(subject.config, equivalent))


@check(
    "risk against exact mean",
    "Where the exact mean is known, each round's simulated risk is within Monte Carlo error of it.",
)
def risk_against_exact_mean(subject: Subject) -> Outcomes:
    return _against_exact_mean(subject, "sim_risk")


@check("bias against exact mean", "Each round's simulated bias is within Monte Carlo error of the exact one.")
def bias_against_exact_mean(subject: Subject) -> Outcomes:
    return _against_exact_mean(subject, "sim_B")


@check(
    "risk against equivalent",
    "Where there is no exact mean, each round's simulated risk is within Monte Carlo error "
    "and a finite-size allowance of the deterministic equivalent.",
)
def risk_against_equivalent(subject: Subject) -> Outcomes:
    if not subject.theories.exact:
        yield from _against_equivalent(subject, "sim_risk", subject.theories.equivalent)


@check("bias against equivalent", "In those runs, so is the simulated bias, with the same allowance.")
def bias_against_equivalent(subject: Subject) -> Outcomes:
    if not subject.theories.exact:
        yield from _against_equivalent(subject, "sim_B", subject.theories.equivalent)


@check(
    "round 0 against the plain run",
    "In a run with no theory, round 0's risk and bias agree with the best theory for that round alone.",
)
def round_0_against_plain_run(subject: Subject) -> Outcomes:
    if subject.theories.equivalent:
        return
    exact = theory.exact_mean(subject.first_config)
    for column in ("sim_risk", "sim_B"):
        if exact:
            yield from _against(subject, column, exact, allowance=0.0)
        else:
            yield from _against_equivalent(subject, column, subject.first_round)


@check(
    "iGCV against risk",
    "Each round's mean iGCV is within paired Monte Carlo error and a finite-size term of risk + σ².",
)
def igcv_against_risk(subject: Subject) -> Outcomes:
    if not (rows := subject.run.igcv):
        return
    config, dof = subject.config, subject.first_round.dof
    if dof < tolerances.LEAST_IGCV_DOF:
        yield left_out(f"round 0's n·d is under {tolerances.LEAST_IGCV_DOF}: n is small or ρ is near 1")
        return
    target = rows.true_risk + config.sigma**2
    tolerance = subject.critical_value * rows.igcv_gap_se + tolerances.igcv_share(config, dof) * target
    tolerance += tolerances.numerical_error(target, subject.floor)
    yield from where_known("igcv", target, rows.igcv, tolerance)
