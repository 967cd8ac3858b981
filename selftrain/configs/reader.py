"""Read a configs file into runs, and report all its faults at once."""

import json
from collections import Counter
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from selftrain.configs import sweep
from selftrain.configs.engines import ENGINES
from selftrain.configs.fields import check_name
from selftrain.configs.model import Config, explain
from selftrain.errors import InputError, listing

Runs = dict[str, Config]

MAX_RUNS = 100_000
MAX_ROWS = 5_000_000  # rounds over all runs, counting each published trial of an iGCV run
MAX_TRACKED = 10**8  # the mean of each signal coordinate in each round is held until the tables are made


class _Object(dict[str, Any]):
    """A JSON object that remembers the keys that it was given twice."""

    def __init__(self, pairs: list[tuple[str, Any]]) -> None:
        super().__init__(pairs)
        self.repeated = [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]


def read_runs(path: Path) -> Runs:
    entries = _load(path)
    runs: Runs = {}
    problems = [f"run {_quote(run_id)}: this id is used twice; rename one" for run_id in entries.repeated]
    for run_id, entry in entries.items():
        faults = _add(runs, run_id, entry)
        problems += [f"run {_quote(where)}: {fault}" for fault, where in faults.items()]
    rows = sum((run.T + 1) * (run.published_trials if run.igcv else 1) for run in runs.values())
    if rows > MAX_ROWS:
        problems.append(f"{rows:,} rows are past the limit of {MAX_ROWS:,}; lower T, or trials of iGCV runs")
    if sum((run.T + 1) * ENGINES[run.engine].coordinates(run) for run in runs.values()) > MAX_TRACKED:
        problems.append(f"rounds times signal coordinates pass {MAX_TRACKED:,}; build fewer runs at a time")
    if problems:
        raise InputError(f"{path} cannot be built:{listing(problems, most=200)}")
    return runs


def select(runs: Runs, globs: list[str] | None) -> Runs:
    chosen = set[str]()
    for glob in globs or ["*"]:
        if not (matched := {run_id for run_id in runs if fnmatchcase(run_id, glob)}):
            raise InputError(f'--only "{glob}" matches no run; use * and ? to match:{listing(list(runs), 8)}')
        chosen |= matched
    return {run_id: run for run_id, run in runs.items() if run_id in chosen}


def expanded(runs: Runs) -> dict[str, dict[str, Any]]:
    """The runs as plain JSON values, with every default filled in."""
    return {run_id: run.model_dump(mode="json") for run_id, run in runs.items()}


def _load(path: Path) -> _Object:
    try:
        entries = json.loads(path.read_bytes(), object_pairs_hook=_Object)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}, line {error.lineno}, column {error.colno}: {error.msg}; "
            "JSON takes straight double quotes, and no comments or trailing commas"
        ) from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON in UTF-8 ({error}); save it as such") from None
    if not isinstance(entries, _Object) or not entries or {"covariance", "signal"} <= entries.keys():
        raise InputError(f'{path} holds no runs; make it an object keyed by run id: {{"my_run": {{...}}}}')
    return entries


def _add(runs: Runs, run_id: str, entry: object) -> dict[str, str]:
    """Add one entry's runs. Return each distinct fault, with the first run that has it."""
    faults = {f"{field}: is given twice; keep one": run_id for field in _repeated(entry)}
    try:
        if len(runs) + (count := sweep.size(entry)) > MAX_RUNS:
            raise ValueError(f"{count:,} more runs pass the limit of {MAX_RUNS:,} a file; thin the grid")
    except ValueError as error:
        return faults | {f"sweep: {error}": run_id}
    for point_id, config in sweep.expand(run_id, entry):
        if point_id in runs:
            faults[f"id: {point_id} is made twice; rename a run, or drop the repeated value"] = run_id
        try:
            check_name(point_id)
        except ValueError as error:
            faults.setdefault(f"id: {error}", point_id)
        try:
            runs[point_id] = Config.model_validate(config)
        except ValidationError as error:
            for fault in explain(error):
                faults.setdefault(fault, point_id)
    return faults


def _repeated(value: object) -> list[str]:
    if isinstance(value, list):
        return [key for item in value for key in _repeated(item)]
    return value.repeated + _repeated(list(value.values())) if isinstance(value, _Object) else []


def _quote(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
