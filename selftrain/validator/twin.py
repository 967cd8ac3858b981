"""The closed form is a limit, so it is checked on a run's twin: the same setting at n = 10¹²."""

import math

import numpy as np

from selftrain.configs import Config, parse_config
from selftrain.errors import InputError
from selftrain.generator.spectrum import Array
from selftrain.generator.summary import summarise
from selftrain.tables.view import Run
from selftrain.validator import tolerances
from selftrain.validator.outcome import Outcomes, check, compare, left_out
from selftrain.validator.subject import Subject

ROWS, TRIALS = 10**12, 100
SAMPLE = 50  # runs of different kinds, and as many again spread over the build
MOST_DIRECTIONS = 20  # a twin's cost grows as their cube
LEAST_RHO = 1.001  # nearer to 1, even 10¹² rows are not the limit
LIMIT_ERROR = 1e-6  # of the risk


def chosen(runs: list[Run]) -> set[str]:
    """Runs with a closed form: one of each experiment and number of directions, and more at even steps."""
    closed = [run for run in runs if _has_closed_form(run)]
    kinds = {(run.config.experiment, run.config.tracked): run for run in closed}
    return {run.run_id for group in (list(kinds.values()), closed) for run in _spread(group)}


def _has_closed_form(run: Run) -> bool:
    return not math.isnan(run.curve.closed_form_R[0])


def _spread(runs: list[Run]) -> list[Run]:
    return runs[:: max(1, math.ceil(len(runs) / SAMPLE))]


@check(
    "closed form against twin",
    "The closed form is within Monte Carlo error of a twin at n = 10¹², for runs spread over the build.",
)
def closed_form_against_twin(subject: Subject) -> Outcomes:
    if not _has_closed_form(subject.run):
        return
    if not subject.has_twin:
        yield left_out("twins are simulated for a sample of the runs")
    elif twin := _twin(subject.config):
        summary, formula = summarise(twin, range(TRIALS)), subject.run.curve.closed_form_R
        z = tolerances.critical_value(TRIALS, subject.comparisons, skewness=np.zeros(1))
        tolerance = z * summary.se("risk") + LIMIT_ERROR * formula + _left_out(twin, formula) + subject.floor
        yield compare("closed_form_R", summary.means["risk"], formula, tolerance)
    else:
        yield left_out("too many directions with signal, or too extreme a ρ, for a twin")


def _twin(config: Config) -> Config | None:
    if config.tracked > MOST_DIRECTIONS or config.rho < LEAST_RHO:
        return None
    scale = ROWS // config.n  # a whole number, which keeps p/n exactly
    kept = config.model_dump(include={"covariance", "signal", "sigma", "T", "seed"})
    try:
        return parse_config(kept | {"n": scale * config.n, "p": scale * config.p, "trials": TRIALS})
    except InputError:
        return None


def _left_out(twin: Config, risk: Array) -> float:
    """A bound on the variance that the limit leaves out: each round adds γ²/n to each direction."""
    effective_noise = twin.rho / (twin.rho - 1) * (twin.sigma**2 + twin.rho * float(risk.max()))
    return (twin.tracked + 1) * (twin.T + 1) * effective_noise / twin.n
