"""What a section of the report is made of: its runs, its conclusions, its figure and its claims."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple

from matplotlib.figure import Figure

from selftrain.tables.view import Run

PAPER, DERIVED, OURS = "the paper", "our derivation of the paper's", "ours"
EARLIER_RELEASE = "this dataset's earlier release"
REPRODUCED, PARTLY, NOT_REPRODUCED = "reproduced", "partly", "not reproduced"
INCONCLUSIVE, NOT_TESTED = "inconclusive", "not tested"

Case = bool | None  # the claim clearly held, it clearly failed, or the evidence is too little to say


class Group(list[Run]):
    """Runs, to pick from by the columns of the `runs` table."""

    def where(self, **settings: object) -> "Group":
        return Group(run for run in self if all(run.settings[name] == settings[name] for name in settings))

    def one(self, **settings: object) -> Run:
        """The first such run."""
        if found := self.where(**settings):
            return found[0]
        raise LookupError(f"no run has {settings}")

    def by(self, setting: str) -> dict[Any, "Group"]:
        groups = defaultdict[Any, Group](Group)
        for run in self:
            groups[run.settings[setting]].append(run)
        return dict(groups)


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


class Claim(NamedTuple):
    """Someone's statement, in our words. It is given a verdict, and never stops a build."""

    statement: str
    source: str
    measure: Callable[[Any], Measured]  # from its section


def claim(statement: str, source: str) -> Callable[[Callable[[Any], Measured]], Claim]:
    """Make a section's method a claim."""
    return lambda measure: Claim(statement, source, measure)


class Section(ABC):
    """It is made from all the catalogue's runs that carry one of its `labels`.

    Its prose is in the templates, which know it by its `name` and read its attributes.
    """

    name: ClassVar[str]
    labels: ClassVar[tuple[str, ...]]

    def __init__(self, runs: Group) -> None:
        self.runs = runs

    @abstractmethod
    def conclusions(self) -> dict[str, object]:
        """Each thing that the prose concludes from the tables, and whether it is true."""

    @abstractmethod
    def draw(self, figure: Figure) -> None: ...

    @classmethod
    def claims(cls) -> list[Claim]:
        return [member for member in vars(cls).values() if isinstance(member, Claim)]
