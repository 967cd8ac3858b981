"""Values from outside this project. A run meets an entry by its whole setting, never by its id."""

import json
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from selftrain import project
from selftrain.configs import Config, parse_config
from selftrain.configs.settings import MEASUREMENT
from selftrain.generator.spectrum import Array
from selftrain.tables.view import Run
from selftrain.validator.against_theory import where_known
from selftrain.validator.outcome import Outcome, Outcomes, check, compare, left_out
from selftrain.validator.subject import Subject

# These do not change what a round's risk is. A run must share every other field with an entry.
FREE = MEASUREMENT | {"T", "igcv", "experiment"}


class Entry(NamedTuple):
    name: str
    what: str
    source: str
    deterministic: bool  # such values are checks; simulated ones are claims
    setting: dict[str, Any]  # a config's fields, with the defaults filled in
    column: str
    values: list[float]  # from round 0 on
    precision: float  # one unit in the last printed place

    def matches(self, run: Run) -> bool:
        return all(getattr(run.config, name) == value for name, value in self.setting.items())

    def pairs(self, runs: Iterable[Run]) -> Iterator[tuple[Run, Array, Array]]:
        """Each run with this setting, then the entry's values and the run's, for the rounds in both."""
        for run in filter(self.matches, runs):
            columns = vars(run.facts) | vars(run.selection) | vars(run.curve)
            ours = np.atleast_1d(columns[self.column])[: len(self.values)]
            yield run, np.array(self.values[: len(ours)]), ours


@cache
def entries(name: str | None = None) -> list[Entry]:
    """The logbook's entries of that name, or all of them."""
    found = []
    for entry in json.loads(project.LOGBOOK.read_bytes()):
        if name in (None, entry["name"]):
            config = parse_config(entry["setting"] | {"T": 1, "trials": 1, "seed": 0}, "theory")
            setting = {field: getattr(config, field) for field in Config.model_fields if field not in FREE}
            found.append(Entry(**entry | {"setting": setting}))
    return found


def best_rounds(runs: list[Run]) -> list[tuple[Run, int]]:
    """The earlier release's best rounds, each after a run at its setting. Empty if any run is lacking."""
    published = entries("best_round")
    found = [(run, int(entry.values[0])) for entry in published for run in runs if entry.matches(run)]
    return found if len(found) == len(published) else []


@check(
    "outside values",
    "Values that other programs computed are met to their printed precision. One that we have no theory for "
    "is within Monte Carlo error and the finite-size allowance of the simulation.",
    knows=None,
)
def values(subject: Subject) -> Outcomes:
    for entry in entries():
        if not entry.deterministic or not entry.matches(subject.run):
            continue
        ((run, theirs, ours),) = entry.pairs([subject.run])
        detail, printed = f"{entry.column} by {entry.source}", entry.precision / 2
        if entry.column != "sim_risk":
            yield compare(detail, theirs, ours, printed)
            continue
        sampling = (subject.critical_value * run.curve.sim_se)[: len(theirs)]
        assert subject.first_round.equivalent
        allowance = subject.first_round.equivalent.one_fit_error * theirs
        yield from where_known(detail, theirs, ours, sampling + allowance + printed)


def unmet(runs: list[Run]) -> list[Outcome]:
    """One for each deterministic entry whose setting no run has."""
    missed = [entry for entry in entries() if entry.deterministic and not any(map(entry.matches, runs))]
    return [left_out(f"no run has the setting of this entry: {entry.what}") for entry in missed]
