"""What every experiment is made of: its runs, its figure, its finding and its claims."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from matplotlib.figure import Figure

from selftrain.experiments.kit.group import Group

PAPER, DERIVED, EARLIER_CARD = "the paper", "our derivation of the paper's", "the earlier release's card"
REPRODUCED, PARTLY, NOT_REPRODUCED, NOT_TESTED = "reproduced", "partly", "not reproduced", "not tested"


class Measured(NamedTuple):
    """What was measured, in words, and whether the claim held in each case that was looked at."""

    text: str
    held: Iterable[object]

    @property
    def verdict(self) -> str:
        outcomes = set(map(bool, self.held))
        if len(outcomes) == 1:
            return REPRODUCED if True in outcomes else NOT_REPRODUCED
        return PARTLY if outcomes else NOT_TESTED


class Claim(NamedTuple):
    statement: str
    source: str
    measure: Callable[[Group], Measured]


@dataclass(frozen=True)
class Experiment:
    """Each function gets the runs that `select` picks, and is left out if it asks for absent ones."""

    title: str
    order: int  # its place on the card
    select: Callable[[Group], Group] | None  # None takes the runs that no earlier experiment picked
    finding: Callable[[Group], str] | None = None
    figure: Callable[[Group, Figure], None] | None = None
    claims: list[Claim] = field(default_factory=list)
