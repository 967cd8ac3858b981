"""Checks on the tables as they will be published. One failure stops the build."""

from collections.abc import Callable, Iterator
from typing import Any

from selftrain.configs import Runs
from selftrain.errors import CheckError, listing
from selftrain.tables.layouts import Tables
from selftrain.tables.schema import CheckRow
from selftrain.tables.view import view
from selftrain.validator import consistency, statistics, structure
from selftrain.validator.outcome import FAILED, PASSED, Outcome

Check = Callable[..., Iterator[Outcome]]
Record = dict[str, Any]  # a row of the checks table

OF_FORM = (structure.schema, structure.complete_rows, structure.finite_values)
OF_EACH_RUN = (consistency.risk_is_bias_plus_variance, consistency.tables_agree)
OF_NUMBERS = (
    statistics.logbook_values,
    statistics.closed_form_against_twin,
    statistics.risk_against_equivalent,
    statistics.bias_against_equivalent,
    statistics.risk_against_exact_mean,
)


def validate(tables: Tables, configs: Runs) -> list[CheckRow]:
    """The checks' rows. A check's docstring is its published description."""
    records = []
    for of_form in OF_FORM:
        records += _passing(_recorded(of_form, list(of_form(tables, configs)) or [Outcome(PASSED)]))
    runs = view(tables, configs)
    for of_run in OF_EACH_RUN:
        failures = [o for run in runs for o in of_run(run, configs[run.run_id]) if o.verdict == FAILED]
        records += _recorded(of_run, failures or [Outcome(PASSED)])
    for of_numbers in OF_NUMBERS:
        records += _recorded(of_numbers, list(of_numbers(runs, configs)))
    return [
        CheckRow(**{k: v for k, v in r.items() if k != "outcome" and v is not None})
        for r in _passing(records)
    ]


def _recorded(check: Check, outcomes: list[Outcome]) -> list[Record]:
    about = {"kind": "check", "name": check.__name__.replace("_", " "), "source": check.__doc__}
    return [about | outcome._asdict() | {"outcome": outcome} for outcome in outcomes]


def _passing(records: list[Record]) -> list[Record]:
    if failures := [f"{r['name']}: {r['outcome']}" for r in records if r["verdict"] == FAILED]:
        raise CheckError(f"the results fail their checks:{listing(failures)}")
    return records
