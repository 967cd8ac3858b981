"""A set of published runs, to narrow, split and name. It remembers why each run was left out."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

from selftrain.configs import OBSERVERS, Config
from selftrain.configs.fields import PowerLaw
from selftrain.experiments.kit.estimates import theory_round
from selftrain.experiments.kit.words import USUAL_SIGNAL, series, terms
from selftrain.generator.intervals import LEAST_TRIALS
from selftrain.tables.view import Run

Key = TypeVar("Key")

MOST_CURVES = 7  # in one panel; there are as many colours
NAMED = 2  # of the runs that are left out for one reason; the rest are counted
LARGE = 100  # the least n(1 − n/p) at which a statement about large n is judged


class Lacking(Exception):
    """The build lacks the runs that a finding or a claim needs. The message is published as the reason."""


class Group(list[Run]):
    def __init__(self, runs: Iterable[Run] = (), left_out: Mapping[str, str] | None = None) -> None:
        super().__init__(runs)
        self.left_out = dict(left_out or {})  # the reason, by run id

    def only(self, test: Callable[[Run], object], lack: str) -> "Group":
        """The runs that pass. `lack` says what is wrong with one that does not."""
        failing = {run.run_id: lack for run in self if not test(run)}
        kept = Group((run for run in self if run.run_id not in failing), self.left_out | failing)
        if not kept:
            raise Lacking(f"no run fits: {kept.omissions()}")
        return kept

    def where(self, test: Callable[[Run], object]) -> "Group":
        """Some of the runs, perhaps none, to look at apart. Nothing counts as left out."""
        return Group(filter(test, self))

    def omissions(self) -> str:
        by_reason = defaultdict(list)
        for run_id, reason in self.left_out.items():
            by_reason[reason].append(f"`{run_id}`")
        return "; ".join(f"{series(ids, NAMED)} ({reason})" for reason, ids in by_reason.items())

    def with_risk(self) -> "Group":
        return self.only(lambda run: not math.isnan(run.selection.gain), "no risk to remove")

    def with_theory(self) -> "Group":
        return self.with_risk().only(lambda run: run.curve.theory_source, "no theory")

    def plain(self, *allowed: str) -> "Group":
        """Runs that follow the paper's procedure for at least one round, but for the `allowed` fields."""
        free = {"covariance", "signal", *OBSERVERS, *_fields(allowed)}
        runs = self.only(lambda run: run.config.T, "no later round")
        return runs.only(lambda run: free.issuperset(run.config.departures), "another procedure")

    def one_spike(self) -> "Group":
        """Runs of the paper's main model: p > n, with all the signal on one spike."""

        def fits(run: Run) -> bool:
            config = run.config
            return len(config.spikes or ()) == config.tracked == 1 and run.facts.null_risk > 0

        runs = self.plain().only(fits, "not one spike that carries the signal")
        return runs.only(lambda run: run.config.rho > 1, "p ≤ n").with_theory()

    def power_laws(self) -> "Group":
        return self.only(lambda run: isinstance(run.config.covariance, PowerLaw), "not a power-law spectrum")

    def with_igcv(self) -> "Group":
        return (
            self.with_theory()
            .only(lambda run: run.igcv, "no iGCV")
            .only(lambda run: run.config.T, "no later round")
        )

    def scored(self) -> "Group":
        """iGCV runs with enough trials to speak of shares and regret."""
        return self.with_igcv().only(
            lambda run: run.config.trials >= LEAST_TRIALS, f"under {LEAST_TRIALS} trials"
        )

    def past_best(self, by: int = 1) -> "Group":
        """Runs that go on past the theory's best round, so that their least risk is the real one."""
        return self.only(lambda run: theory_round(run) + by <= run.config.T, "too few rounds past its best")

    def large(self) -> "Group":
        def is_large(run: Run) -> bool:
            return run.config.n * (1 - 1 / run.config.rho) >= LARGE

        return self.only(is_large, f"n(1 − n/p) under {LARGE}, too small for a statement about large n")

    def by(self, key: Callable[[Run], Key]) -> dict[Key, "Group"]:
        """Split by a key, in its order."""
        groups = defaultdict[Any, Group](Group)
        for run in self:
            groups[key(run)].append(run)
        return dict(sorted(groups.items()))

    def families(self, *free: str) -> list["Group"]:
        """Split into groups that differ only in the `free` fields, in the order of the configs."""
        groups = defaultdict[str, Group](Group)
        for run in self:
            groups[Group([run]).setting(*free)].append(run)
        return list(groups.values())

    def alike(self, *free: str, families: int = 1) -> "Group":
        """The first family, or the first few."""
        kept = {run.run_id for family in self.families(*free)[:families] for run in family}
        return self.only(lambda run: run.run_id in kept, "another setting")

    def along(self, key: Callable[[Run], Any], most: int | None = MOST_CURVES) -> "Group":
        """One run for each value of a key, in rising order: the one with the most trials."""
        chosen = [max(runs, key=lambda run: run.config.trials) for runs in self.by(key).values()]
        kept = self.only(set(chosen).__contains__, "a repeat").only(
            set(chosen[:most]).__contains__, "no room"
        )
        return Group(chosen[:most], kept.left_out)

    def setting(self, *but: str) -> str:
        """What all these runs share, such as "s = 25, n = 500", leaving out some fields."""
        return ", ".join(term for term in self.terms(*but) if term != USUAL_SIGNAL)

    def terms(self, *but: str) -> list[str]:
        each = [terms(run.config) for run in self]
        shared = (term for name, term in each[0].items() if name not in _fields(but))
        return [term for term in shared if all(term in other.values() for other in each)]

    def names(self, *but: str) -> list[str]:
        """What sets each run apart from the others, leaving out some fields."""
        each = [Group([run]).terms(*but) for run in self]
        shared = set(each[0]).intersection(*each)
        return [", ".join(term for term in own if term not in shared) or self.setting(*but) for own in each]


def _fields(names: tuple[str, ...]) -> tuple[str, ...]:
    if unknown := set(names) - Config.model_fields.keys():
        raise KeyError(f"a config has no field {unknown}")
    return names


def spike(run: Run) -> float:
    return max(run.config.spikes or (), default=math.nan)


def alpha(run: Run) -> float:
    covariance = run.config.covariance
    return covariance.alpha if isinstance(covariance, PowerLaw) else math.nan


def rho(run: Run) -> float:
    return run.config.rho


def sigma(run: Run) -> float:
    return run.config.sigma


def size(run: Run) -> int:
    return run.config.n
