"""Ridgeless self-training at its best round against one ridge fit at its best λ, both simulated."""

from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from selftrain.experiments.kit import drawing, judging
from selftrain.experiments.kit.estimates import Estimate, risk_at, theory_least, theory_round
from selftrain.experiments.kit.group import Group, Lacking, spike
from selftrain.experiments.kit.parts import PAPER, Case, Claim, Experiment, Finding, Measured
from selftrain.experiments.kit.words import count, rounded, series, shown
from selftrain.experiments.u_shape import STRONG
from selftrain.tables.view import Run

NEARLY_TUNED = 1.001  # a ridge run stands for the tuned ridge if its risk is within this factor by theory
ROUND_0 = ("covariance", "signal", "n", "p", "sigma", "covariates")


class Contest(NamedTuple):
    """Theory picks the round and λ, so that noise does not."""

    rival: Run  # the self-training run
    ridge: Run

    @property
    def ratio(self) -> Estimate:
        return risk_at(self.rival, theory_round(self.rival)).over(risk_at(self.ridge, 0))

    @property
    def predicted_ratio(self) -> float:
        return theory_least(self.rival) / float(self.ridge.curve.theory_R[0])


def _ridges(runs: Group) -> Group:
    return runs.where(lambda run: run.config.ridge)


def _rivals(runs: Group) -> Group:
    return Group(runs.where(lambda run: not run.config.ridge), runs.left_out)


def _contest(rival: Run, runs: Group) -> Contest | str:
    """Or why there is none."""
    if theory_round(rival) == rival.config.T:
        return "it ends before its best round"
    same = [
        run
        for run in _ridges(runs)
        if all(getattr(run.config, name) == getattr(rival.config, name) for name in ROUND_0)
        and run.curve.theory_R[0] <= NEARLY_TUNED * rival.selection.tuned_ridge_risk
    ]
    return (
        Contest(rival, min(same, key=lambda run: run.curve.theory_R[0])) if same else "no run has its best λ"
    )


def contests(runs: Group) -> list[Contest]:
    return [found for rival in _rivals(runs) if isinstance(found := _contest(rival, runs), Contest)]


def _with_ridges(rivals: Group, runs: Group) -> Group:
    return Group([*rivals, *_ridges(runs)], rivals.left_out)


def _one_spike_rivals(runs: Group) -> Group:
    if not _rivals(runs):
        raise Lacking("no run is ridgeless")
    return _rivals(runs).one_spike()


def select(runs: Group) -> Group:
    rivals = _one_spike_rivals(runs).alike("covariance").along(spike, most=None)
    for reason in sorted({found for rival in rivals if isinstance(found := _contest(rival, runs), str)}):
        rivals = rivals.only(lambda rival, reason=reason: _contest(rival, runs) != reason, reason)  # type: ignore[misc]
    return _with_ridges(rivals, runs)


def crossover(spikes: list[float], ratios: list[float]) -> float | None:
    """Where the ratio last falls through 1, interpolated on log scales."""
    for i in reversed(range(len(ratios) - 1)):
        if ratios[i] >= 1 > ratios[i + 1] > 0:
            return float(np.exp(np.interp(0, -np.log(ratios[i : i + 2]), np.log(spikes[i : i + 2]))))
    return None


def finding(runs: Group) -> Finding:
    found = contests(runs)
    spikes, ratios = [spike(each.rival) for each in found], [each.ratio for each in found]
    low, middle, high = (crossover(spikes, [r.value + side * r.half for r in ratios]) for side in (-1, 0, 1))
    wins = [ratio.value < 1 for ratio in ratios]
    if low and middle and high and wins == sorted(wins):
        conclusion = (
            f"At {_rivals(runs).setting('covariance')}, self-training beats tuned ridge only above s ≈ "
            f"{rounded(middle, 2)}"
        )
        notes = (
            f"The two risks cross at s ≈ {rounded(middle)} ({rounded(low)}–{rounded(high)}), between the "
            "spikes tried."
        )
    else:
        clear = sum(ratio.surely_below(Estimate(1, 0)) for ratio in ratios)
        conclusion = (
            f"Self-training clearly beats tuned ridge at {clear} of the {count(len(found), 'spike')} tried"
        )
        notes = "These runs show no one spike at which the two risks cross."
    evidence = (
        f"At s = {shown(spikes[-1])}, its risk is {ratios[-1]} times ridge's "
        f"({_rivals(runs).setting('covariance')})."
    )
    table = [
        {
            "s": shown(spike(rival)),
            "self-training": f"{risk_at(rival, theory_round(rival))} (t = {theory_round(rival)})",
            "ridge": f"{risk_at(ridge, 0)} (λ = {shown(ridge.config.ridge)})",
            "ratio": str(ratio),
        }
        for (rival, ridge), ratio in zip(found, ratios, strict=True)
    ]
    return Finding(conclusion, evidence, table, notes)


def figure(runs: Group, figure: Figure) -> None:
    found = contests(runs)
    spikes = [spike(each.rival) for each in found]
    left, right = drawing.panels(figure, 2, _rivals(runs).setting())
    sides = {
        "self-training, best round": [(each.rival, theory_round(each.rival)) for each in found],
        "ridge, best λ": [(each.ridge, 0) for each in found],
    }
    for i, (label, fits) in enumerate(sides.items()):
        drawing.line(left, i, spikes, [run.curve.theory_R[t] for run, t in fits])
        drawing.estimates(left, i, spikes, [risk_at(run, t) for run, t in fits], label)
    drawing.line(right, drawing.BLACK, spikes, [each.predicted_ratio for each in found])
    drawing.estimates(right, drawing.BLACK, spikes, [each.ratio for each in found])
    right.axhline(1, color="0.5", linewidth=0.8)
    left.set(xlabel="spike s", ylabel="risk")
    right.set(xlabel="spike s", ylabel="self-training's risk over ridge's")
    left.legend()
    drawing.log_axis(left, "y")
    for ax in (left, right):
        drawing.log_axis(ax, "x")


def strong_spikes(runs: Group) -> Group:
    rivals = _one_spike_rivals(runs).only(lambda run: spike(run) >= STRONG, f"s under {STRONG}").large()
    return _with_ridges(rivals, runs)


def beats_ridge(runs: Group) -> Measured:
    """A spike that cannot be contested is an undecided case, so leaving its runs out gains nothing."""
    rivals, cases, spikes = _rivals(runs), list[Case](), dict[str, list[float]]()
    for rival in rivals:
        found = _contest(rival, runs)
        if isinstance(found, str):
            case, outcome = None, f"is not judged, as {found},"
        else:
            ridge, t = found.ridge, theory_round(rival)
            gap = rival.curve.sim_risk[t] - ridge.curve.sim_risk[0]
            errors = (
                judging.band(len(rivals), run) * run.curve.sim_se[i] for run, i in ((rival, t), (ridge, 0))
            )
            reach = np.hypot(*errors)
            case = judging.decided(gap < -reach, gap > reach)
            outcome = {True: "wins", False: "loses", None: "is too close to call"}[case]
        cases.append(case)
        spikes.setdefault(outcome, []).append(spike(rival))
    words = "; ".join(f"{outcome} at s = {series(values)}" for outcome, values in spikes.items())
    return Measured(f"taking strong as s ≥ {STRONG}, it {words}", cases)


EXPERIMENT = Experiment(
    labels=("tuned_ridge",),
    select=select,
    finding=finding,
    figure=figure,
    claims=[
        Claim(
            "Self-training beats tuned ridge for strong spikes",
            f"{PAPER}, Fig. 3b",
            strong_spikes,
            beats_ridge,
        )
    ],
)
