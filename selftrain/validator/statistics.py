"""Checks of the numbers against the logbook and the formulas. docs/validation.md derives the tolerances."""

import math
from collections.abc import Iterator
from functools import cache

import numpy as np
from scipy import special

from selftrain.configs import Config, Runs, parse_config
from selftrain.errors import InputError
from selftrain.generator.spectrum import Array, rounding_floor
from selftrain.generator.summary import summarise
from selftrain.generator.theory import Equivalent, deterministic_equivalent
from selftrain.tables.view import Run
from selftrain.validator import logbook
from selftrain.validator.outcome import NOT_APPLICABLE, Outcome, compare

FALSE_ALARM = 1e-3  # the chance that a correct build fails any Monte Carlo comparison
SKEWNESS = 3  # a risk is a quadratic form in nearly Gaussian errors, and χ²₁ has 2.83
MIN_TRIALS = 30
MIN_DOF = 20
TWIN_N, TWIN_TRIALS, TWINS, TWIN_SPIKES = 10**12, 100, 50, 20
EXCESS_KURTOSIS = {"gaussian": 0, "rademacher": -2, "student_t": 1}


def bonferroni(level: float, comparisons: int, trials: int) -> float:
    """The two-sided Student quantile that shares `level` among the comparisons."""
    return -float(special.stdtrit(trials - 1, level / (2 * comparisons)))


@cache
def critical_value(trials: int, comparisons: int) -> float:
    """Bonferroni's quantile, plus the Cornish–Fisher term for a skewed mean."""
    z = bonferroni(FALSE_ALARM, comparisons, trials)
    return z + SKEWNESS * (2 * z**2 + 1) / (6 * math.sqrt(trials))


def _comparisons(configs: Runs) -> int:
    """At most four a round: risk, bias, exact mean and twin."""
    return 4 * sum(config.T + 1 for config in configs.values())


def finite_size_allowance(config: Config, theory: Equivalent) -> Array:
    """The true mean's distance from the equivalent: (3 + 1.5/(ρ − 1))/n of it, for a large spiked run."""
    kurtosis = 3 * abs(EXCESS_KURTOSIS[config.covariates])
    share = ((1.5 + kurtosis) / theory.rows + 1.5 / theory.dof) * (1 + 10 / theory.dof)
    return share * theory.curves.risk


def _negligible(config: Config, risk: Array, dof: float) -> float:
    """Risk that has decayed this far is rounding error, or rests on trials too rare to be sampled."""
    return rounding_floor(config) + max(1e-12, math.exp(-dof / 5)) * float(risk.max())


def _outside_regime(config: Config, theory: Equivalent) -> str | None:
    if config.trials < MIN_TRIALS:
        return f"fewer than {MIN_TRIALS} trials"
    if theory.dof < MIN_DOF:
        return f"n·d under {MIN_DOF}: n is small or ρ is near 1"
    return None


def _against(runs: list[Run], configs: Runs, column: str, simulated: str, error: str) -> Iterator[Outcome]:
    comparisons = _comparisons(configs)
    for run in runs:
        config, curve = configs[run.run_id], vars(run.curve)
        exact = column == "exact_R"
        if exact and np.isnan(curve[column]).all():
            continue
        theory = deterministic_equivalent(config)
        reason = _outside_regime(config, theory) if theory else "no theory for this reused design"
        if theory is None or reason or np.isnan(curve[error]).any():
            yield Outcome(NOT_APPLICABLE, run.run_id, reason or "the risk has infinite variance")
            continue
        tolerance = critical_value(config.trials, comparisons) * curve[error]
        tolerance += _negligible(config, theory.curves.risk, theory.dof)
        tolerance += 1e-7 * curve[column] if exact else finite_size_allowance(config, theory)
        yield compare(run.run_id, simulated, curve[column], curve[simulated], tolerance)


def risk_against_equivalent(runs: list[Run], configs: Runs) -> Iterator[Outcome]:
    """Each round's simulated risk is within Monte Carlo error and the finite-size allowance."""
    return _against(runs, configs, "equivalent_R", "sim_risk", "sim_se")


def bias_against_equivalent(runs: list[Run], configs: Runs) -> Iterator[Outcome]:
    """So is each round's simulated bias, with the same allowance in absolute terms."""
    return _against(runs, configs, "equivalent_B", "sim_B", "sim_B_se")


def risk_against_exact_mean(runs: list[Run], configs: Runs) -> Iterator[Outcome]:
    """Isotropic and p < n runs are within Monte Carlo error of their exact means, with no allowance."""
    return _against(runs, configs, "exact_R", "sim_risk", "sim_se")


def closed_form_against_twin(runs: list[Run], configs: Runs) -> Iterator[Outcome]:
    """The closed form is within Monte Carlo error of a twin at n = 10¹², for runs spread over the build."""
    closed = [run for run in runs if run.selection.t_star_closed_form is not None]
    one_of_each_kind = {(run.config.experiment, configs[run.run_id].tracked): run for run in closed}
    for run in {run.run_id: run for run in _spread([*one_of_each_kind.values()]) + _spread(closed)}.values():
        config = configs[run.run_id]
        if twin := _twin(config):
            summary, formula = summarise(twin, range(TWIN_TRIALS)), run.curve.closed_form_R
            tolerance = critical_value(TWIN_TRIALS, _comparisons(configs)) * summary.se("risk")
            tolerance += 1e-6 * formula + _variance_floor(twin, formula)
            yield compare(run.run_id, "closed_form_R", summary.means["risk"], formula, tolerance)
        else:
            yield Outcome(NOT_APPLICABLE, run.run_id, "too many spikes, or too extreme a ρ, for a twin")


def _spread(runs: list[Run]) -> list[Run]:
    return runs[:: math.ceil(len(runs) / TWINS) or 1]


def _twin(config: Config) -> Config | None:
    if config.tracked > TWIN_SPIKES or config.rho < 1.001:
        return None
    scale = TWIN_N // config.n  # a whole number, which keeps p/n exactly
    same = config.model_dump(include={"covariance", "signal", "sigma", "T", "seed"})
    try:
        return parse_config(same | {"n": scale * config.n, "p": scale * config.p, "trials": TWIN_TRIALS})
    except InputError:
        return None


def _variance_floor(twin: Config, risk: Array) -> float:
    """A bound on what the limit leaves out: each round adds (effective noise)/n to each spike."""
    tau = twin.rho - 1
    effective_noise = twin.rho / tau * (twin.sigma**2 + (1 + tau) * float(risk.max()))
    return (twin.tracked + 1) * (twin.T + 1) * effective_noise / twin.n + rounding_floor(twin)


def logbook_values(runs: list[Run], configs: Runs) -> Iterator[Outcome]:
    """The logbook's deterministic values are met to their printed precision."""
    for entry in logbook.entries():
        if entry.deterministic:
            pairs = list(entry.pairs(runs))
            for run, theirs, ours in pairs:
                yield compare(
                    run.run_id, f"{entry.column} by {entry.source}", theirs, ours, entry.precision / 2
                )
            if not pairs:
                yield Outcome(NOT_APPLICABLE, detail="no run has the setting of a logbook entry")
