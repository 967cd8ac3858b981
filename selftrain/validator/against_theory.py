"""The simulation against the theories, within the tolerances of `tolerances.py`."""

import math
from typing import Literal, TypeGuard

import numpy as np

from selftrain.configs import Config, parse_config
from selftrain.errors import InputError
from selftrain.generator import theory
from selftrain.generator.spectrum import UNDERFLOW, Array
from selftrain.generator.summary import summarise
from selftrain.generator.theory.batch import Batch
from selftrain.generator.theory.shrinkage import Shrinkage
from selftrain.tables.view import Run
from selftrain.validator import tolerances
from selftrain.validator.outcome import Outcome, Outcomes, check, compare, left_out
from selftrain.validator.subject import ANY_ROWS, EQUAL_ROWS, Subject

Column = Literal["sim_risk", "sim_B"]

DOF_PLACES = 9  # n·d is often exactly at a limit, where a last bit must not decide
NO_ERROR = "the trials are too few, for these tails, to give a standard error"
SMALL = f"n·d is under {tolerances.LEAST_DOF}: n is small, ρ is near 1, or round 0 finds the signal faintly"


# The closed form is a limit, so it is checked on an enlarged run: the same setting with this many rows.
LIMIT_ROWS, LIMIT_TRIALS = 10**12, 100
SAMPLE = 50  # runs of different kinds, and as many again spread over the build
MOST_DIRECTIONS = 20  # an enlarged run's cost grows as their cube
LEAST_RHO = 1.001  # nearer to 1, even 10¹² rows are not the limit
LIMIT_ERROR = 1e-6  # of the risk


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
    """Compare a simulated column with a theory, for as many rounds as `curves` has."""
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
    return equivalent is not None and round(equivalent.dof, DOF_PLACES) >= tolerances.LEAST_DOF


def not_compared(subject: Subject) -> Outcome:
    """The reason, for an equivalent that is not comparable."""
    reason = None if subject.theories.equivalent else theory.why_no_theory(subject.config, subject.theories)
    return left_out(reason or SMALL)


def _against_equivalent(subject: Subject, column: Column, equivalent: theory.Equivalent | None) -> Outcomes:
    if not is_comparable(equivalent):
        yield left_out(SMALL) if equivalent else not_compared(subject)
        return
    allowance = equivalent.error * np.maximum(equivalent.curves.risk, UNDERFLOW)
    yield from _against(subject, column, equivalent.curves, allowance)


@check(
    "risk against exact mean",
    "Where the exact mean is known, each round's simulated risk is within Monte Carlo error of it.",
    knows=ANY_ROWS,
)
def risk_against_exact_mean(subject: Subject) -> Outcomes:
    return _against_exact_mean(subject, "sim_risk")


@check(
    "bias against exact mean",
    "Each round's simulated bias is within Monte Carlo error of the exact one.",
    knows=ANY_ROWS,
)
def bias_against_exact_mean(subject: Subject) -> Outcomes:
    return _against_exact_mean(subject, "sim_B")


@check(
    "risk against equivalent",
    "Where there is no exact mean, each round's simulated risk is within Monte Carlo error "
    "and a finite-size allowance of the deterministic equivalent.",
    knows=ANY_ROWS,
)
def risk_against_equivalent(subject: Subject) -> Outcomes:
    if not subject.theories.exact:
        yield from _against_equivalent(subject, "sim_risk", subject.theories.equivalent)


@check(
    "bias against equivalent",
    "In those runs, so is the simulated bias, with the same allowance.",
    knows=ANY_ROWS,
)
def bias_against_equivalent(subject: Subject) -> Outcomes:
    if not subject.theories.exact:
        yield from _against_equivalent(subject, "sim_B", subject.theories.equivalent)


@check(
    "round 0 against the plain run",
    "In a run with no theory, round 0's risk and bias agree with the best theory for that round alone.",
    knows=ANY_ROWS,
)
def round_0_against_plain_run(subject: Subject) -> Outcomes:
    if subject.theories.equivalent:
        return
    for column in ("sim_risk", "sim_B"):
        if exact := subject.first_round.exact:
            yield from _against(subject, column, exact, allowance=0.0)
        else:
            yield from _against_equivalent(subject, column, subject.first_round.equivalent)


@check(
    "iGCV against risk",
    "Each round's mean iGCV is within paired Monte Carlo error and a finite-size term of risk + σ².",
    knows=EQUAL_ROWS,
)
def igcv_against_risk(subject: Subject) -> Outcomes:
    if not (rows := subject.run.igcv):
        return
    assert subject.first_round.equivalent
    config, dof = subject.config, subject.first_round.equivalent.dof
    if round(dof, DOF_PLACES) < tolerances.LEAST_IGCV_DOF:
        yield left_out(f"round 0's n·d is under {tolerances.LEAST_IGCV_DOF}: n is small or ρ is near 1")
        return
    target = rows.true_risk + config.sigma**2
    tolerance = subject.critical_value * rows.igcv_gap_se + tolerances.igcv_share(config, dof) * target
    tolerance += tolerances.numerical_error(target, subject.floor)
    yield from where_known("igcv", target, rows.igcv, tolerance)


@check(
    "survival against equivalent",
    "Each spike's simulated survival is within Monte Carlo error and the allowance of the equivalent's.",
    knows=ANY_ROWS,
)
def survival_against_equivalent(subject: Subject) -> Outcomes:
    if not (rows := subject.run.directions):
        return
    config, equivalent = subject.config, subject.theories.equivalent
    if not is_comparable(equivalent):
        yield not_compared(subject)
        return
    columns = rows.equivalent_survival, rows.sim_survival, rows.sim_survival_se
    expected, observed, error = (column.reshape(-1, config.T + 1) for column in columns)
    tolerance = subject.critical_value * error + tolerances.SOLVER_ERROR
    tolerance += equivalent.one_fit_error * (1 - expected)
    yield from where_known("sim_survival", expected, observed, tolerance)


@check(
    "move against equivalent",
    "Each round's simulated move is within Monte Carlo error and the allowance of the equivalent's.",
    knows=ANY_ROWS,
)
def move_against_equivalent(subject: Subject) -> Outcomes:
    config, curve, equivalent = subject.config, subject.run.curve, subject.theories.equivalent
    if np.isnan(curve.sim_move[-1]):
        return
    if not is_comparable(equivalent):
        yield not_compared(subject)
        return
    if config.is_filtered or config.is_rescaled:
        yield left_out("the theories of filtering and rescaling do not give the moves")
        return
    expected = expected_moves(config)
    tolerance = subject.critical_value * curve.sim_move_se
    tolerance += equivalent.one_fit_error * np.maximum.accumulate(expected)
    tolerance += tolerances.numerical_error(curve.sim_risk, subject.floor)
    yield from where_known("sim_move", expected, curve.sim_move, tolerance, start=1)


def expected_moves(config: Config) -> Array:
    """By round, from 1: the share 1 − q of the teacher that is lost, and the noise that is taken in."""
    batch = Batch([config])
    first, later = map(Shrinkage.of, batch.phases)
    values, counts, mean = batch.phases[0].spaces
    variance, moves, length = np.zeros(values.shape), np.zeros(config.T + 1), mean.shape[1]
    for t in batch.moving_rounds:
        step = later if t else first
        taken_in, energy = step.taken_in(mean, variance), variance.copy()
        energy[:, :length] += mean**2
        if t:
            moves[t] = (counts * values * (step.lost**2 * energy + taken_in)).sum()
        mean, variance = step.kept[:, :length] * mean, step.kept**2 * variance + taken_in
    return moves


def enlarged_runs(runs: list[Run]) -> set[str]:
    """Runs with a closed form: one of each experiment and number of directions, and more at even steps."""
    closed = [run for run in runs if _has_closed_form(run)]
    kinds = {(run.config.experiment, run.config.tracked): run for run in closed}
    return {run.run_id for group in (list(kinds.values()), closed) for run in _spread(group)}


def _has_closed_form(run: Run) -> bool:
    return not math.isnan(run.curve.closed_form_R[0])


def _spread(runs: list[Run]) -> list[Run]:
    return runs[:: max(1, math.ceil(len(runs) / SAMPLE))]


@check(
    "closed form at large n",
    "The closed form is within Monte Carlo error of the same setting simulated at n = 10¹².",
    knows=EQUAL_ROWS,
)
def closed_form_at_large_n(subject: Subject) -> Outcomes:
    if not _has_closed_form(subject.run):
        return
    if not subject.is_enlarged:
        yield left_out("only a sample of the runs is simulated again at n = 10¹²")
    elif enlarged := _enlarged(subject.config):
        summary, formula = summarise(enlarged, range(LIMIT_TRIALS)), subject.run.curve.closed_form_R
        z = tolerances.critical_value(LIMIT_TRIALS, subject.comparisons, skewness=np.zeros(1))
        tolerance = (
            z * summary.se("risk")
            + LIMIT_ERROR * formula
            + _finite_size_variance(enlarged, formula)
            + subject.floor
        )
        yield compare("closed_form_R", summary.means["risk"], formula, tolerance)
    else:
        yield left_out("too many directions with signal, or too extreme a ρ, to simulate at n = 10¹²")


def _enlarged(config: Config) -> Config | None:
    if config.tracked > MOST_DIRECTIONS or config.rho < LEAST_RHO:
        return None
    scale = LIMIT_ROWS // config.n  # a whole number, which keeps p/n exactly
    kept = config.model_dump(include={"covariance", "signal", "sigma", "T", "seed"})
    try:
        return parse_config(kept | {"n": scale * config.n, "p": scale * config.p, "trials": LIMIT_TRIALS})
    except InputError:
        return None


def _finite_size_variance(enlarged: Config, risk: Array) -> float:
    """A bound on the variance that the limit leaves out: each round adds γ²/n to each direction."""
    effective_noise = (
        enlarged.rho / (enlarged.rho - 1) * (enlarged.sigma**2 + enlarged.rho * float(risk.max()))
    )
    return (enlarged.tracked + 1) * (enlarged.T + 1) * effective_noise / enlarged.n
