"""Checks on the tables as they will be published. One failure stops the build."""

from collections.abc import Iterable
from math import nan
from typing import Any

from selftrain.configs import Runs
from selftrain.errors import CheckError, listing
from selftrain.progress import progress
from selftrain.tables.layouts import Tables
from selftrain.tables.schema import CheckRow
from selftrain.tables.view import view
from selftrain.validator import against_theory, identities, invariants, logbook, structure
from selftrain.validator.outcome import FAILED, HOLDS, Check, Outcome, left_out
from selftrain.validator.subject import Subject, subjects

OF_THE_TABLES = (structure.schema, structure.complete_rows, structure.finite_values, structure.settings)
OF_EACH_RUN = (
    identities.theory_columns,
    identities.tuned_ridge,
    identities.bias_plus_variance,
    identities.errors,
    identities.means_against_trials,
    identities.survival_against_bias,
    identities.best_rounds,
    identities.scores,
    identities.scores_against_trials,
    invariants.invariants,
    logbook.values,
    against_theory.closed_form_at_large_n,
    against_theory.risk_against_exact_mean,
    against_theory.bias_against_exact_mean,
    against_theory.risk_against_equivalent,
    against_theory.bias_against_equivalent,
    against_theory.survival_against_equivalent,
    against_theory.move_against_equivalent,
    against_theory.igcv_against_risk,
    against_theory.round_0_against_plain_run,
    invariants.neutral_setting,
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
    found: dict[Check[Subject], list[Outcome]] = {of_run: [] for of_run in OF_EACH_RUN}
    for subject in progress(subjects(runs, against_theory.enlarged_runs(runs)), "Checking", len(runs)):
        for of_run, outcomes in found.items():
            if of_run.knows and (reason := of_run.knows.refusal(subject.config)):
                results_of_run: Iterable[Outcome] = [left_out(reason)]
            else:
                results_of_run = dict.fromkeys(
                    of_run.outcomes(subject)
                )  # so identities that hold make one row
            outcomes += [outcome._replace(run_id=subject.run.run_id) for outcome in results_of_run]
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
