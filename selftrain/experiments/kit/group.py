"""A set of published runs, to narrow, split and name."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

from selftrain.tables.view import Run

SYMBOLS = {
    "spikes": "s",
    "alpha": "α",
    "signal": "β",
    "n": "n",
    "rho": "ρ",
    "sigma": "σ",
    "ridge": "λ",
    "n_fresh": "later n",
    "pseudo_label_sigma": "later σ",
    "design": "design",
    "covariates": "rows",
}
USUAL = {"ridge": 0, "pseudo_label_sigma": 0, "design": "fresh", "covariates": "gaussian"}


class NoRuns(Exception):
    """The build lacks the runs that a figure, finding or claim needs."""


class Group(list[Run]):
    def where(self, test: Callable[[Run], object] = bool, **settings: object) -> "Group":
        if not (chosen := Group(run for run in self if run.has(**settings) and test(run))):
            raise NoRuns
        return chosen

    def of(self, experiment: str) -> "Group":
        """An experiment's runs, if they have a theory, error bars and a risk to speak of."""
        return self.where(
            lambda run: run.kappa is not None and (run.curve.sim_se > 0).all() and run.gain is not None,
            experiment=experiment,
        )

    def plain(self) -> "Group":
        """Runs that follow the paper's procedure for at least one round."""
        return self.where(lambda run: run.n_fresh == run.n and run.T, design="fresh", pseudo_label_sigma=0)

    def one_spike(self) -> "Group":
        """Runs of the paper's main model: ridgeless, with all signal on one spike."""
        return self.plain().where(
            lambda run: len(run.spikes or ()) == len(run.signal) == 1 and run.null_risk and run.rho > 1,
            ridge=0,
        )

    def by(self, name: str) -> dict[Any, "Group"]:
        groups = defaultdict[Any, Group](Group)
        for run in self:
            groups[getattr(run, name)].append(run)
        return dict(sorted(groups.items()))

    def along(self, name: str, most: int | None = 7) -> "Group":
        """One run for each value of `name`, in rising order, all alike in their other settings."""
        alike = Group(run for run in self if _settings(run, name) == _settings(self[0], name))
        return Group([runs[0] for runs in alike.by(name).values()][:most])

    def families(self, name: str) -> list["Group"]:
        """For each kind of covariance, all its runs along `name`."""
        return [runs.along(name, most=None) for runs in self.by("covariance").values()]

    def setting(self, but: str = "") -> str:
        """What all these runs share, such as "s = 25, n = 500", leaving out the setting `but`."""
        shared = set.intersection(*(set(_terms(run)) for run in self))
        return ", ".join(term for term in _terms(self[0], but) if term in shared)


def _settings(run: Run, but: str) -> list[object]:
    free = {but, "spikes"} if but == "spike" else {but}
    fixed = [getattr(run, name) for name in (*SYMBOLS, "covariance") if name not in {"n_fresh", "rho", *free}]
    later = None if but == "n_fresh" or run.n_fresh == run.n else run.n_fresh
    return [*fixed, later, None if but == "rho" else round(run.rho, 2)]


def _terms(run: Run, but: str = "") -> list[str]:
    usual = USUAL | {"n_fresh": run.n}
    values = {name: getattr(run, name) for name in SYMBOLS if name != but} | {"signal": _signal(run.signal)}
    return [
        f"{SYMBOLS[name]} = {shown(v)}" for name, v in values.items() if v not in (None, [], usual.get(name))
    ]


def _signal(signal: list[float]) -> str:
    if len(signal) > 1 and set(signal) == {1}:
        return f"{len(signal):,} ones"
    if not any(signal):
        return "0"
    return "e₁" if signal == [1] else f"({shown(signal).strip('()')})"


def shown(value: object) -> str:
    if isinstance(value, list):
        inner = ", ".join(map(shown, value[:6])) + ", …" * (len(value) > 6)
        return inner if len(value) == 1 else f"({inner})"
    if isinstance(value, int):
        return f"{value:,}"
    return f"{value:,.6g}" if isinstance(value, float) else str(value)
