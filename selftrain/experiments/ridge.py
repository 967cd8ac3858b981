"""The best round of a strong spike, and the window of s in which self-training beats tuned ridge."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from scipy.optimize import brentq

from selftrain.experiments import atlas, drawing
from selftrain.experiments.drawing import BLUE, RED
from selftrain.experiments.evidence import Estimate, below, decided, risk_at, theory_round
from selftrain.experiments.section import (
    PAPER,
    Case,
    Findings,
    Measured,
    Section,
    claim,
    conclusion,
    finding,
    ids,
)
from selftrain.experiments.words import rounded, series
from selftrain.generator.theory.horizon import answers
from selftrain.generator.theory.laws import OneSpike
from selftrain.tables.schema import Floats
from selftrain.tables.view import Run

# By spike: the ridges that were simulated, of which the middle one is about the best.
RIDGES = {
    2: (0.69, 0.81, 0.93),
    5: (0.52, 0.61, 0.7),
    25: (0.84, 0.99, 1.1),
    100: (1.5, 1.8, 2.1),
    300: (2.4, 2.8, 3.2),
    500: (2.9, 3.4, 3.9),
    1000: (3.7, 4.4, 5.1),
    3000: (5.4, 6.4, 7.4),
    10000: (8, 9.4, 11),
}
# The id of each simulated self-training run, with those of the ridge fits that it meets.
CONTESTS = {
    f"ridge_rival_spikes{s}": ids("ridge_spikes{}_ridge{}", [s], ridges) for s, ridges in RIDGES.items()
}
CONTESTS |= {f"ridge_rival_strong_spikes{s}": [f"ridge_spikes{s}"] for s in (10**5, 10**6)}
RIDGE_FITS = list(chain.from_iterable(CONTESTS.values()))
MAIN = "ridge_rival_spikes25"
RIDGE_FIRST = ids("ridge_first_power_law_ridge{}", (0.005, 0.01, 0.02))
LEAST_STRONG = 100  # the least spike at which the formulas are judged
STRONG = atlas.cells(spikes=tuple(s for s in atlas.SPIKES if s >= LEAST_STRONG))

SPIKES = np.geomspace(2, 2e7, 43)  # between which the window's ends are looked for


class Contest(NamedTuple):
    """Both sides simulated at one spike. Theory picks the round and the ridge, so that noise does not."""

    run: Run
    self_training: Estimate
    ridge: Estimate

    @property
    def is_won(self) -> Case:
        """Whether self-training clearly wins, or clearly loses."""
        return decided(
            self.self_training.surely_below(self.ridge), self.ridge.surely_below(self.self_training)
        )


@dataclass(frozen=True)
class Setting:
    """All but the spike. Self-training's risk is the exact mean, and tuned ridge's is by the equivalent."""

    n: int
    rho: float
    sigma: float
    n_fresh: int | None = None

    def risks(self, spikes: Floats) -> tuple[Floats, Floats]:
        """Self-training's risk at its best round, and tuned ridge's."""
        fields = {"n": self.n, "rho": self.rho, "sigma": self.sigma, "n_fresh": self.n_fresh, "signal": [1]}
        found = answers(
            fields | {"covariance": {"kind": "spiked"}, "sweep": {"covariance.spikes": spikes[:, None]}}
        )
        solved = [answer.theories for answer in found.values()]
        ridge = [each.tuned_ridge.risk for each in solved if each.tuned_ridge]
        return np.array([each.best_curves.risk.min() for each in solved]), np.array(ridge)

    @cached_property
    def scan(self) -> tuple[Floats, Floats]:
        """The two risks over `SPIKES`."""
        return self.risks(SPIKES)

    @cached_property
    def window(self) -> list[float]:
        """The spikes at which the lead changes hands, in rising order."""

        def lead(log_spike: float) -> float:
            self_training, ridge = self.risks(np.exp([log_spike]))
            return float(np.log(ridge[0] / self_training[0]))

        self_training, ridge = self.scan
        (changes,) = np.nonzero(np.diff(self_training < ridge))
        logs = np.log(SPIKES)
        return [float(np.exp(brentq(lead, logs[i], logs[i + 1], xtol=1e-4))) for i in changes]

    @property
    def has_one_window(self) -> bool:
        self_training, ridge = self.scan
        return bool(ridge[0] < self_training[0]) and len(self.window) in (0, 2)


class AgainstRidge(Section):
    name = "ridge"
    needs = tuple(chain(CONTESTS, RIDGE_FITS, RIDGE_FIRST, STRONG))
    background = ids("ridge_first_spikes{}_ridge{}", (25, 100, 1000, 10000), (0.3, 1, 3))
    least_strong = LEAST_STRONG

    def __init__(self, runs: Mapping[str, Run]) -> None:
        super().__init__(runs)
        self.contests = [_contest(self.by_id[ours], self.pick(ridges)) for ours, ridges in CONTESTS.items()]
        self.run = self.by_id[MAIN]
        config = self.run.config
        self.main = Setting(config.n, config.rho, config.sigma)
        self.settings = [
            self.main,
            replace(self.main, sigma=2 * config.sigma),
            replace(self.main, n_fresh=round(0.9 * config.p)),
            replace(self.main, rho=1.2),
            replace(self.main, n=50),
            replace(self.main, n=50, rho=4),
        ]

        self.ridge_first = min(self.pick(RIDGE_FIRST), key=lambda run: run.selection.theory_best_risk)
        (answer,) = answers(dict(self.ridge_first.config) | {"ridge": 0, "T": None}).values()
        self.ridgeless = float(answer.theories.best_curves.risk.min())

        self.strong = list(filter(theory_round, self.pick(STRONG)))
        laws = [(OneSpike.of(run.config), run.selection) for run in self.strong]
        self.round_errors = [abs(round(law.best_round) - exact.t_star_theory) for law, exact in laws]
        self.risk_errors = [abs(law.least_risk / exact.theory_best_risk - 1) for law, exact in laws]
        self.median_error = float(np.median(self.risk_errors))

    @conclusion("the formula's round is at most one off")
    def round_is_near(self) -> Findings:
        for run, error in zip(self.strong, self.round_errors, strict=True):
            yield finding(run, error <= 1, rounds_off=error)

    @conclusion("self-training wins in one window or in none")
    def one_window(self) -> Findings:
        for setting in self.settings:
            yield finding(self.run, setting.has_one_window, setting=setting, ends=setting.window)

    @conclusion("the main setting has a window, and some other has none")
    def windows_differ(self) -> Findings:
        all_have_one = all(setting.window for setting in self.settings)
        yield finding(self.run, self.main.window and not all_have_one, ends=self.main.window)

    @conclusion("no simulated contest clearly goes against the window")
    def contests_agree(self) -> Findings:
        window = self.main.window
        for contest in self.contests:
            run, self_training, ridge = contest
            is_inside = bool(window) and window[0] < run.settings["spike"] < window[-1]
            yield finding(run, contest.is_won in (None, is_inside), self_training=self_training, ridge=ridge)

    @conclusion("ridge first beats both on the power law")
    def both_together(self) -> Findings:
        combined = self.ridge_first.selection
        for rival in (self.ridgeless, combined.tuned_ridge_risk):
            yield below(self.ridge_first, lower=combined.theory_best_risk, higher=rival)

    def draw(self, figure: Figure) -> None:
        ax = figure.subplots()
        spikes = [each.run.settings["spike"] for each in self.contests]
        strong = SPIKES[SPIKES >= LEAST_STRONG]
        law = replace(OneSpike.of(self.run.config), s=strong)
        self_training, ridge = self.main.scan

        ax.plot(SPIKES, self_training, color=BLUE)
        ax.plot(strong, law.least_risk, ":", color=BLUE)
        simulated = [each.self_training for each in self.contests]
        drawing.estimates(ax, BLUE, spikes, simulated, "self-training, best round")

        ax.plot(SPIKES, ridge, color=RED)
        ax.plot(strong, law.tuned_ridge_risk, ":", color=RED)
        drawing.estimates(ax, RED, spikes, [each.ridge for each in self.contests], "ridge, best λ")

        ax.axvspan(*self.main.window, color="0.94", zorder=0, label="self-training wins")
        ax.set(xlabel="spike s", ylabel="risk")
        drawing.log_axes(ax, "x", "y")
        drawing.legend(ax, columns=3)

    @claim("Self-training can beat optimally tuned ridge once s is large", f"{PAPER}, Fig. 3b")
    def can_beat_ridge(self) -> Measured:
        wins = [each.run.settings["spike"] for each in self.contests if each.is_won]
        text = f"In simulation it clearly wins at s = {series(wins)}." if wins else "It never clearly wins."
        if self.main.window:
            ends = " to ".join(rounded(spike, 2) for spike in self.main.window)
            text += f" At our n = {self.main.n}, theory says that it wins from s ≈ {ends}."
        return Measured(text, [decided(wins, all(each.is_won is False for each in self.contests))])


def _contest(rival: Run, ridges: list[Run]) -> Contest:
    ridge = min(ridges, key=lambda run: run.curve.theory_R[0])
    return Contest(rival, risk_at(rival, theory_round(rival)), risk_at(ridge, 0))
