"""What an experiment is made of: its runs, its finding, its figure and its claims."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from matplotlib.figure import Figure

from selftrain.experiments.kit.group import Group

PAPER, DERIVED, EARLIER_CARD = "the paper", "our derivation of the paper's", "this dataset's earlier release"
REPRODUCED, PARTLY, NOT_REPRODUCED = "reproduced", "partly", "not reproduced"
INCONCLUSIVE, NOT_TESTED = "inconclusive", "not tested"

Case = bool | None  # the claim clearly held, it clearly failed, or the evidence is too little to say
Table = list[dict[str, str]]  # rows, by heading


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
    statement: str
    source: str
    applies: Callable[[Group], Group]  # narrows the experiment's runs to those that the claim is about
    measure: Callable[[Group], Measured]


class Finding(NamedTuple):
    conclusion: str  # a short sentence in plain words, with no full stop
    evidence: str  # a sentence with the number behind it
    table: Table
    notes: str = ""


@dataclass(frozen=True, kw_only=True)
class Experiment:
    """`select` gets the runs that carry one of the `labels`. `finding` and `figure` get its choice."""

    labels: tuple[str, ...]
    select: Callable[[Group], Group]
    finding: Callable[[Group], Finding]
    figure: Callable[[Group, Figure], None] | None = None
    claims: Sequence[Claim] = ()
    headline: bool = False  # whether the card opens with its conclusion
