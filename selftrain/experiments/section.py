"""What a section of the report is made of: its runs, its conclusions, its figure and its claims."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import product, starmap
from typing import Any, ClassVar, NamedTuple

from matplotlib.figure import Figure

from selftrain.tables.view import Run

PAPER = "the paper"
EARLIER_RELEASE = "this dataset's earlier release"
REPRODUCED, PARTLY, NOT_REPRODUCED = "reproduced", "partly", "not reproduced"
INCONCLUSIVE, NOT_TESTED = "inconclusive", "not tested"

Case = bool | None  # the claim clearly held, it clearly failed, or the evidence is too little to say


def ids(pattern: str, *values: Iterable[object]) -> list[str]:
    """The run ids of a sweep: `pattern` with each combination of the values in its braces."""
    return list(starmap(pattern.format, product(*values)))


class Finding(NamedTuple):
    """Whether a conclusion holds for one run, and the values that decide it."""

    run: Run
    holds: object
    values: Mapping[str, object]


def finding(run: Run, holds: object, **values: object) -> Finding:
    return Finding(run, holds, values)


Findings = Iterator[Finding]


class Conclusion(NamedTuple):
    """Something that the prose says of the runs. If it is false for one of them, the build stops."""

    statement: str
    findings: Callable[[Any], Findings]  # from its section


def conclusion(statement: str) -> Callable[[Callable[[Any], Findings]], Conclusion]:
    """Make a section's method a conclusion. It yields a finding for each run that this rests on."""
    return lambda findings: Conclusion(statement, findings)


class Measured(NamedTuple):
    """What was measured, in words, and how the claim fared in each case to which it applies."""

    text: str
    cases: Sequence[Case]

    @property
    def verdict(self) -> str:
        """An undecided case keeps a claim from being reproduced, and never counts against it."""
        if False in self.cases:
            return PARTLY if True in self.cases else NOT_REPRODUCED
        if None in self.cases:
            return INCONCLUSIVE
        return REPRODUCED if self.cases else NOT_TESTED


LACKING = Measured("This build lacks the runs.", [])


class Claim(NamedTuple):
    """Someone else's statement, in our words. It is given a verdict, and never stops a build."""

    statement: str
    source: str
    measure: Callable[[Any], Measured]  # from its section


def claim(statement: str, source: str) -> Callable[[Callable[[Any], Measured]], Claim]:
    """Make a section's method a claim."""
    return lambda measure: Claim(statement, source, measure)


class Section(ABC):
    """A part of the report. The templates hold its prose, find it by `name` and read its attributes."""

    name: ClassVar[str]
    needs: ClassVar[Sequence[str]]  # the ids of all the runs that it reads
    background: ClassVar[Sequence[str]] = ()  # related runs, which it leaves to the tables

    def __init__(self, runs: Mapping[str, Run]) -> None:
        self.by_id = {run_id: runs[run_id] for run_id in self.needs}
        related = [runs[run_id] for run_id in self.run_ids() if run_id in runs]
        self.experiments = list(dict.fromkeys(run.config.experiment for run in related))

    def pick(self, run_ids: Iterable[str]) -> list[Run]:
        return [self.by_id[run_id] for run_id in run_ids]

    @classmethod
    def run_ids(cls) -> list[str]:
        return [*cls.needs, *cls.background]

    def conclusions(self) -> dict[str, list[Finding]]:
        """Each conclusion's findings, by its statement."""
        declared = [member for member in vars(type(self)).values() if isinstance(member, Conclusion)]
        return {statement: list(findings(self)) for statement, findings in declared}

    @abstractmethod
    def draw(self, figure: Figure) -> None: ...

    @classmethod
    def claims(cls) -> list[Claim]:
        return [member for member in vars(cls).values() if isinstance(member, Claim)]
