"""What a build does to the runs that a repo has published."""

from collections.abc import Mapping
from dataclasses import dataclass

from packaging.version import InvalidVersion, Version

from selftrain.configs import MEASUREMENT, parse_config
from selftrain.errors import InputError

Run = Mapping[str, object]
Configs = Mapping[str, Run]


@dataclass(frozen=True)
class RunChanges:
    """One line for each published run that the build does not keep as it is."""

    lost: list[str]  # dropped, or given another setting
    remeasured: list[str]  # the same setting, with other trials, seed, engine and the like


def run_changes(published: Configs, built: Configs) -> RunChanges:
    changes = RunChanges(lost=[], remeasured=[])
    for run_id, old in published.items():
        if run_id not in built:
            changes.lost.append(f'run "{run_id}" would be dropped')
        elif fields := _differing(old, built[run_id]):
            if setting := [field for field in fields if field not in MEASUREMENT]:
                changes.lost.append(f'run "{run_id}" would be redefined: {", ".join(setting)}')
            else:
                changes.remeasured.append(f'run "{run_id}": {", ".join(fields)}')
    return changes


def is_newer(version: str, than: str) -> bool:
    try:
        return Version(version) > Version(than)
    except InvalidVersion:
        return False


def _differing(old: Run, new: Run) -> list[str]:
    if old == new:
        return []
    old, new = _with_defaults(old), _with_defaults(new)
    return [field for field in {**old, **new} if old.get(field) != new.get(field)]


def _with_defaults(run: Run) -> Run:
    """An older release does not write the fields that came after it."""
    try:
        return parse_config(run, "theory").model_dump(mode="json")  # for theory, its engine is left as it is
    except InputError:
        return run
