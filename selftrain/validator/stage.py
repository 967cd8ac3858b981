"""Every check, in order, and the rows that they give the `checks` table."""

from collections.abc import Iterable
from math import nan
from typing import Any

from selftrain.configs import Runs
from selftrain.errors import CheckError, listing
from selftrain.progress import progress
from selftrain.tables.layouts import Tables
from selftrain.tables.schema import CheckRow
from selftrain.tables.view import view
from selftrain.validator import (
    choices,
    details,
    estimates,
    invariants,
    logbook,
    neutral,
    predictions,
    settings,
    statistics,
    stopping,
    structure,
    tolerances,
    twin,
)
from selftrain.validator.outcome import FAILED, HOLDS, Check, Outcome
from selftrain.validator.subject import Subject

OF_THE_TABLES = (structure.schema, structure.complete_rows, structure.finite_values, settings.settings)
OF_EACH_RUN = (
    predictions.theory_columns,
    predictions.tuned_ridge,
    estimates.bias_plus_variance,
    estimates.errors,
    estimates.means_against_trials,
    estimates.survival_against_bias,
    choices.best_rounds,
    stopping.scores,
    stopping.scores_against_trials,
    invariants.invariants,
    logbook.values,
    twin.closed_form_against_twin,
    statistics.risk_against_exact_mean,
    statistics.bias_against_exact_mean,
    statistics.risk_against_equivalent,
    statistics.bias_against_equivalent,
    details.survival_against_equivalent,
    details.move_against_equivalent,
    statistics.igcv_against_risk,
    statistics.round_0_against_plain_run,
    neutral.neutral_setting,
)

Result = tuple[Check[Any], Outcome]


def validate(tables: Tables, configs: Runs) -> list[CheckRow]:
    """The checks' rows, check by check. Raises CheckError, which lists the failures, if there is any."""
    results: list[Result] = []
    for of_tables in OF_THE_TABLES:  # each counts on those before it
        failures = of_tables.outcomes(structure.Dataset(tables, configs))
        _require_no_failure((of_tables, outcome) for outcome in failures)
        results.append((of_tables, HOLDS))

    runs = view(tables, configs)
    comparisons, twinned = tolerances.comparisons(runs), twin.chosen(runs)
    found: dict[Check[Subject], list[Outcome]] = {of_run: [] for of_run in OF_EACH_RUN}
    for run in progress(runs, "Checking"):
        subject = Subject(run, comparisons, has_twin=run.run_id in twinned)
        for of_run, outcomes in found.items():
            distinct = dict.fromkeys(of_run.outcomes(subject))  # so identities that hold make one row
            outcomes += [outcome._replace(run_id=run.run_id) for outcome in distinct]
    found[logbook.values] += logbook.unmet(runs)
    results += [(of_run, outcome) for of_run, outcomes in found.items() for outcome in outcomes]
    _require_no_failure(results)
    return [_row(check, outcome) for check, outcome in results]


def _require_no_failure(results: Iterable[Result]) -> None:
    if failures := [f"{check.name}: {outcome}" for check, outcome in results if outcome.verdict == FAILED]:
        raise CheckError(f"the results fail their checks:{listing(failures)}")


def _row(check: Check[Any], outcome: Outcome) -> CheckRow:
    return CheckRow(
        kind="check",
        name=check.name,
        source=check.demand,
        verdict=outcome.verdict,
        run_id=outcome.run_id,
        t=outcome.t,
        detail=outcome.detail,
        expected=nan if outcome.expected is None else outcome.expected,
        observed=nan if outcome.observed is None else outcome.observed,
        tolerance=nan if outcome.tolerance is None else outcome.tolerance,
    )
