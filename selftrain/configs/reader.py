"""Reads a configs file, or a config with a sweep, into runs. All faults are reported at once.

Where possible, the limits on the total size are checked before any sweep is expanded.
"""

import json
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from itertools import islice
from operator import length_hint
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from selftrain.configs import sweeps
from selftrain.configs.engine_specs import ENGINES
from selftrain.configs.fields import Kind, Purpose, check_name
from selftrain.configs.model import Config, explain, parse_config, validated
from selftrain.configs.settings import filled_in
from selftrain.configs.sweeps import Raw
from selftrain.errors import InputError, listing
from selftrain.progress import meter

Runs = dict[str, Config]

RUN_ID = "run"  # of a config that is given from Python

MOST_FAULTS = 200  # no more are shown, and a sweep is read no further once this many of its runs have one

MAX_RUNS = 100_000
MAX_ROWS = 5_000_000  # rounds over all runs, counting each published trial of an iGCV run
MAX_LISTED = 20_000_000  # each run's lists are held in memory, and written out in full in the dataset
MAX_TRACKED = 10**8  # the mean of each signal coordinate in each round is held until the tables are made

_ROW_FIELDS = ("T", "trials", "igcv", "leverage")
_LIST_FIELDS = ("signal", "covariance", "covariance_fresh")


class _Object(dict[str, Any]):
    """A JSON object that remembers the keys that it was given twice."""

    def __init__(self, pairs: list[tuple[str, Any]]) -> None:
        super().__init__(pairs)
        self.repeated = [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]


def read_runs(path: Path, purpose: Purpose = "simulation") -> Runs:
    return _runs(_load(path), purpose, f"{path} cannot be built")


def parse_runs(config: Config | Mapping[str, object], purpose: Purpose = "simulation") -> Runs:
    """The runs that one config stands for: itself, or those of its sweep."""
    if isinstance(config, Mapping) and "sweep" in config:
        return _runs(_Object([(RUN_ID, _as_json(config))]), purpose, "the sweep cannot be run")
    return {RUN_ID: parse_config(config, purpose)}


def _runs(entries: _Object, purpose: Purpose, heading: str) -> Runs:
    problems = [_fault(run_id, "this id is used twice; rename one") for run_id in entries.repeated]
    sizes = _sizes(entries, problems)
    limited = [
        entries[run_id] for run_id in sizes if isinstance(entries[run_id], dict) and purpose != "stored"
    ]
    excesses = _excesses_as_written(limited)
    runs: Runs = {}
    tally = _Tally()
    with meter("Reading the configs", sum(sizes.values())) as advance:
        for run_id in sizes:
            points = sweeps.expand(run_id, entries[run_id])
            if excesses:  # nothing can be built, but one run of each entry still shows most other faults
                points = islice(points, 1)
            for run in _add(runs, points, purpose, problems):
                advance(1)
                if purpose == "simulation" and not excesses and (excess := tally.excess_with(run)):
                    excesses = [excess]
                    break
    if problems or excesses:
        raise InputError(f"{heading}:{listing(excesses + problems, MOST_FAULTS)}")
    return runs


def _as_json(value: object, field: str = "", longest: int = MAX_LISTED) -> Any:
    """`value` with any mapping as a dict, any sequence or array as a list, and NumPy's numbers as Python's.

    A sequence is measured before it is copied, as a range of any length costs nothing to make.
    """
    if isinstance(value, Mapping | Kind):
        limit = MAX_RUNS if field == "sweep" else MAX_LISTED
        return {key: _as_json(inner, key, limit) for key, inner in dict(value).items()}
    if isinstance(value, str | bytes):
        return value
    if _length(value) > longest:
        raise InputError(f'the sweep cannot be run: "{field}" has over {longest:,} values; give it fewer')
    if hasattr(value, "tolist"):
        return value.tolist()
    return [_as_json(item, field) for item in value] if isinstance(value, Sequence) else value


def _length(value: object) -> float:
    """How many items `value` has, which is 0 for a number."""
    try:
        return length_hint(value)
    except OverflowError:
        return math.inf


def select(runs: Runs, globs: list[str] | None) -> Runs:
    """The runs that `--only` asks for. A pattern that matches no id is tried on the experiments."""
    experiments = {run_id: run.experiment for run_id, run in runs.items() if run.experiment}
    chosen = set[str]()
    for glob in globs or ["*"]:
        matched = {run_id for run_id in runs if fnmatchcase(run_id, glob)}
        if not matched:
            matched = {run_id for run_id, name in experiments.items() if fnmatchcase(name, glob)}
        if not matched:
            raise InputError(_no_match(glob, runs, sorted(set(experiments.values()))))
        chosen |= matched
    return {run_id: run for run_id, run in runs.items() if run_id in chosen}


def _no_match(glob: str, runs: Runs, experiments: list[str]) -> str:
    message = f'--only "{glob}" matches no run or experiment; use * and ? to match:{listing(list(runs), 8)}'
    if experiments:
        message += f"\nor name an experiment:{listing(experiments)}"
    return message


def expanded(runs: Runs) -> dict[str, dict[str, Any]]:
    """The runs as plain JSON values, with every default filled in."""
    return {run_id: filled_in(run) for run_id, run in runs.items()}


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


def _sizes(entries: _Object, problems: list[str]) -> dict[str, int]:
    """How many runs each entry stands for. One that cannot be expanded goes to `problems` instead."""
    sizes, room = {}, MAX_RUNS
    for run_id, entry in entries.items():
        problems += [_fault(run_id, f"{field}: is given twice; keep one") for field in _repeated(entry)]
        try:
            if (count := sweeps.size(entry)) > room:
                raise ValueError(f"{count:,} more runs pass the limit of {MAX_RUNS:,} a file; thin the grid")
        except ValueError as error:
            problems.append(_fault(run_id, f"sweep: {error}"))
        else:
            sizes[run_id], room = count, room - count
    return sizes


def _add(
    runs: Runs, points: Iterable[tuple[str, Any]], purpose: Purpose, problems: list[str]
) -> Iterator[Config]:
    """Add one entry's runs, and yield each. Each distinct fault is noted with the first run that has it."""
    seen, faulty = set[str](), 0
    for run_id, config in points:
        run, faults = _validated(run_id, config, purpose)
        if run_id in runs:
            faults.append(f"id: {run_id} is made twice; rename a run, or drop the repeated value")
        problems += [_fault(run_id, fault) for fault in faults if fault not in seen]
        seen.update(faults)
        if run:
            runs[run_id] = run
            yield run
        if faults and (faulty := faulty + 1) >= MOST_FAULTS:
            return


def _validated(run_id: str, config: object, purpose: Purpose) -> tuple[Config | None, list[str]]:
    faults = []
    try:
        check_name(run_id)
    except ValueError as error:
        faults.append(f"id: {error}")
    try:
        return validated(config, purpose), faults
    except ValidationError as error:
        return None, list(dict.fromkeys(faults + explain(error)))


def _repeated(value: object) -> list[str]:
    if isinstance(value, list):
        return [key for item in value for key in _repeated(item)]
    return value.repeated + _repeated(list(value.values())) if isinstance(value, _Object) else []


def _fault(run_id: str, text: str) -> str:
    return f"run {json.dumps(run_id, ensure_ascii=False)}: {text}"


def _excesses_as_written(entries: list[Raw]) -> list[str]:
    """The limits that the entries exceed, found without expanding or validating them.

    Their sweeps must be well formed. Any other faulty value is left out of the count.
    """
    rows = sum(sweeps.total(entry, _ROW_FIELDS, _rows) for entry in entries)
    listed = sum(sweeps.total(entry, _LIST_FIELDS, _listed) for entry in entries)
    excesses = [_too_many_rows(rows)] if rows > MAX_ROWS else []
    if listed > MAX_LISTED:
        excesses.append(
            f"the runs list {listed:,} eigenvalues and signal coordinates, past the limit of {MAX_LISTED:,}; "
            "thin the grid"
        )
    return excesses


class _Tally:
    """Adds up the sizes of validated runs, for the limits that depend on their engines and defaults."""

    def __init__(self) -> None:
        self._rows = self._tracked = 0

    def excess_with(self, run: Config) -> str | None:
        self._rows += (run.T + 1) * (run.published_trials if run.igcv else 1)
        self._tracked += (run.T + 1) * ENGINES[run.engine].coordinates(run)
        if self._rows > MAX_ROWS:
            return _too_many_rows(self._rows)
        if self._tracked > MAX_TRACKED:
            return f"rounds times signal coordinates pass {MAX_TRACKED:,}; build fewer runs at a time"
        return None


def _too_many_rows(rows: int) -> str:
    return f"{rows:,} or more rows are past the limit of {MAX_ROWS:,}; lower T, or trials of iGCV runs"


def _rows(run: Raw) -> int:
    all_published = run.get("igcv") is True and run.get("leverage", "exact") == "exact"
    return (_count(run.get("T")) + 1) * (_count(run.get("trials")) if all_published else 1)


def _count(value: object) -> int:
    return int(value) if isinstance(value, int | float) and 0 <= value < math.inf else 0


def _listed(run: Raw) -> int:
    values = [run.get(field) for field in _LIST_FIELDS]
    values += [inner for value in values if isinstance(value, dict) for inner in value.values()]
    return sum(len(value) for value in values if isinstance(value, list))
