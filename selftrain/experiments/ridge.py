"""The best round of a strong spike, and the window of s in which self-training beats tuned ridge."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from selftrain.configs import Config, altered, parse_config
from selftrain.experiments import drawing, evidence
from selftrain.experiments.drawing import BLACK, BLUE, GREEN, GREY, PINK, RED, YELLOW
from selftrain.experiments.evidence import Estimate, decided, risk_at, theory_round
from selftrain.experiments.section import OURS, PAPER, Case, Group, Measured, Section, claim
from selftrain.experiments.words import percent, rounded, series
from selftrain.generator import theory
from selftrain.generator.theory.laws import OneSpike
from selftrain.tables.schema import Floats
from selftrain.tables.view import Run

SPIKES = np.geomspace(2, 2e7, 113)  # over which the equivalent looks for the window
ROUNDS = 120  # past the best round of all of those
LARGE_BATCH = 0.9  # of p


class Contest(NamedTuple):
    """Both sides simulated at one spike. Theory picks the round and the ridge, so that noise does not."""

    spike: float
    self_training: Estimate
    ridge: Estimate


class Scan(NamedTuple):
    """Both sides' risks over `SPIKES`."""

    self_training: Floats
    ridge: Floats

    @classmethod
    def of(cls, runs: list[Config]) -> "Scan":
        """By the equivalent."""
        solved = theory.solve(runs, ["equivalent", "tuned_ridge"])
        risks = [(rounds.curves.risk.min(), fit.risk) for _, rounds, _, fit in solved if rounds and fit]
        return cls(*np.array(risks).T)

    @property
    def window(self) -> list[float]:
        """The spikes at which the lead changes hands, in rising order."""
        lead, x = np.log(self.ridge / self.self_training), np.log(SPIKES)
        (at,) = np.nonzero(np.diff(lead > 0))
        return list(np.exp(x[at] - lead[at] * np.diff(x)[at] / np.diff(lead)[at]))


class RidgeFirst(NamedTuple):
    """Ridge in round 0 and ridgeless rounds after it, at the best ridge tried, by the equivalent."""

    run: Run
    ridgeless: float  # self-training's least risk with no ridge at all

    @property
    def wins(self) -> bool:
        return self.run.selection.theory_best_risk < min(self.ridgeless, self.run.selection.tuned_ridge_risk)


class AgainstRidge(Section):
    name, labels = "ridge", ("tuned_ridge", "ridge_first", "atlas")
    least_strong = 100  # the least spike at which the law is judged
    few_rows = 50  # an n at which there is no window

    def __init__(self, runs: Group) -> None:
        super().__init__(runs)
        simulated = runs.where(experiment="tuned_ridge")
        self.contests = [_contest(spike, same) for spike, same in simulated.by("spike").items()]
        self.config = config = simulated.one(ridge=0).config
        self.large_batch = round(LARGE_BATCH * config.p)
        fields = {"n": config.n, "p": config.p, "sigma": config.sigma, "signal": config.signal}
        self.main, self.noisier, self.fixed_energy, self.large_batches, self.small = (
            Scan.of([_theory_run(fields | change(s), s) for s in SPIKES])
            for change in (
                lambda s: {},
                lambda s: {"sigma": 2 * config.sigma},
                lambda s: {"signal": [s**-0.5]},
                lambda s: {"n_fresh": self.large_batch},
                lambda s: {"n": self.few_rows, "p": round(config.rho * self.few_rows)},
            )
        )
        law = replace(OneSpike.of(config), s=SPIKES)
        self.by_law = Scan(law.least_risk, law.tuned_ridge_risk)

        first = runs.where(experiment="ridge_first").by("spike").values()
        self.ridge_first = [
            _ridge_first(min(same, key=lambda run: run.selection.theory_best_risk)) for same in first
        ]

        self.strong = [
            run
            for run in runs.where(experiment="atlas")
            if run.settings["spike"] >= self.least_strong and theory_round(run)
        ]
        self.round_errors, self.risk_errors, self.risk_margins = np.array(
            list(map(_against_law, self.strong))
        ).T
        self.median_error = float(np.median(self.risk_errors))

    def conclusions(self) -> dict[str, object]:
        window = self.main.window
        return {
            "the law's round is never more than one off": self.round_errors.max() <= 1,
            "self-training wins in one window": len(window) == 2
            and self.main.ridge[0] < self.main.self_training[0],
            "so it does by the formulas, and for a fixed signal": len(self.by_law.window)
            == len(self.fixed_energy.window)
            == 2,
            "no simulated contest clearly goes against the window": False not in self._window_cases(),
            "noise, a fixed signal and large batches each bring it nearer": all(
                scan.window[0] < window[0] for scan in (self.noisier, self.fixed_energy, self.large_batches)
            ),
            "ridge first beats both in all settings but the weakest spike": [
                each.wins for each in self.ridge_first
            ]
            == [False, True, True, True, True],
            "with few rows, ridge wins at every spike": (self.small.ridge < self.small.self_training).all(),
        }

    def draw(self, figure: Figure) -> None:
        left, right = figure.subplots(1, 2)
        spikes, *sides = zip(*self.contests, strict=True)
        strong = self.least_strong <= SPIKES
        labels = "self-training, best round", "ridge, best λ"
        for colour, label, line, formula, side in zip(
            (BLUE, RED), labels, self.main, self.by_law, sides, strict=True
        ):
            left.plot(SPIKES, line, color=colour)
            left.plot(SPIKES[strong], formula[strong], ":", color=colour)
            drawing.estimates(left, colour, spikes, side, label)
        left.axvspan(
            self.main.window[0], self.main.window[-1], color="0.94", zorder=0, label="self-training wins"
        )
        left.set(xlabel="spike s", ylabel="risk")
        right.axhline(1, color=GREY, linewidth=0.8)
        for colour, label, scan in (
            (BLACK, "as on the left", self.main),
            (GREEN, "twice the σ", self.noisier),
            (PINK, "r²s = 1", self.fixed_energy),
            (YELLOW, f"later batches of {self.large_batch}", self.large_batches),
        ):
            right.plot(SPIKES, scan.self_training / scan.ridge, color=colour, label=label)
        right.set(xlabel="spike s", ylabel="self-training's risk over ridge's")
        for ax in (left, right):
            drawing.log_axes(ax, "x", "y")
        left.legend(loc="lower left")
        right.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)

    def _outcomes(self) -> dict[float, Case]:
        """By spike: whether self-training clearly wins, or clearly loses."""
        return {
            s: decided(ours.surely_below(ridge), ridge.surely_below(ours)) for s, ours, ridge in self.contests
        }

    def _window_cases(self) -> list[Case]:
        low, high = self.main.window[0], self.main.window[-1]
        return [wins == (low < s < high) for s, wins in self._outcomes().items() if wins is not None]

    @claim("Self-training can beat optimally tuned ridge once s is large", f"{PAPER}, Fig. 3b")
    def can_beat_ridge(self) -> Measured:
        outcomes = self._outcomes()
        wins = [spike for spike, outcome in outcomes.items() if outcome]
        text = f"In simulation it clearly wins at s = {series(wins)}." if wins else "It never clearly wins."
        ends = " to ".join(rounded(spike, 2) for spike in self.main.window)
        text += f" Our own finding is that the win lasts from s ≈ {ends}."
        return Measured(text, [decided(wins, set(outcomes.values()) == {False})])

    @claim("A strong spike's best round follows from the Lambert function", OURS)
    def lambert_round(self) -> Measured:
        text = (
            f"Of {len(self.strong)} settings, it is the exact mean's in {(self.round_errors == 0).sum()}, "
            f"and at most {self.round_errors.max():.0f} off. Our margin is one round."
        )
        return Measured(text, (self.round_errors <= 1).tolist())

    @claim("The Lambert function also gives a strong spike's least risk", OURS)
    def lambert_risk(self) -> Measured:
        within = self.risk_errors <= self.risk_margins
        text = (
            f"It is within our estimate of the dropped terms in {within.sum()} of {len(within)} settings. "
            f"Its median error is {percent(self.median_error)}, and its worst "
            f"{percent(self.risk_errors.max())}."
        )
        return Measured(text, within.tolist())

    @claim("At a finite n, self-training beats tuned ridge only in a window of s", OURS)
    def only_in_a_window(self) -> Measured:
        cases = self._window_cases()
        text = f"Of {len(self.contests)} simulated contests, {len(cases)} have a clear winner"
        return Measured(f"{text}, and the window names it in {cases.count(True)}.", cases or [None])


def _contest(spike: float, runs: Group) -> Contest:
    rival = runs.one(ridge=0)
    ridge = min((run for run in runs if run.config.ridge), key=lambda run: run.curve.theory_R[0])
    return Contest(spike, risk_at(rival, theory_round(rival)), risk_at(ridge, 0))


def _theory_run(fields: dict[str, Any], spike: float) -> Config:
    covariance = {"kind": "spiked", "spikes": [spike]}
    return parse_config(fields | {"covariance": covariance, "T": ROUNDS, "trials": 1, "seed": 0}, "theory")


def _ridge_first(run: Run) -> RidgeFirst:
    return RidgeFirst(run, Scan.of([altered(run.config, ridge=0, T=ROUNDS)]).self_training[0])


def _against_law(run: Run) -> tuple[float, float, float]:
    """The law's error in the best round and in the least risk, and a bound on the latter.

    It drops terms of the relative size 2τ(t + 1)/s, takes t for a real number, and is a limit for large n.
    """
    law = OneSpike.of(run.config)
    expansion = 2 * law.tau * (law.best_round + 1) / law.s
    whole_rounds = np.log(law.rho) ** 2 * (1 + law.w * np.sqrt(law.rho)) / (4 * law.w * (law.w + 2))
    return (
        abs(round(law.best_round) - theory_round(run)),
        abs(law.least_risk / run.selection.theory_best_risk - 1),
        expansion + whole_rounds + evidence.finite_size_margin(run),
    )
