"""Published runs with numbers that a test chooses, so that the right verdict or conclusion is known."""

from dataclasses import replace

import numpy as np
import pytest
from matplotlib.figure import Figure

from selftrain.experiments.kit.group import Group
from selftrain.experiments.questions import load
from selftrain.tables.view import view
from tests.support.cases import config, tables_of

U, RISING, FALLING = [4, 1, 2], [1, 2, 4], [4, 2, 1]
FACTOR = 2.0  # standard errors in an interval


def simulated(run_id="run", **fields):
    runs = {run_id: config(**fields)}
    return view(tables_of(runs), runs)[0]


def changed(run, **parts):
    """Such as changed(run, curve={"sim_B": ...}, selection={"gain": ...})."""
    new = {name: replace(getattr(run, name), **values) for name, values in parts.items() if name != "config"}
    return replace(run, config=run.config.model_copy(update=parts.get("config")), **new)


def scripted(run_id="run", risk=None, se=1e-4, trials=100_000, **fields):
    """A run whose simulation gave `risk`, by default just its theory, with that standard error."""
    run = simulated(run_id, trials=1, **fields)
    risk = run.curve.theory_R if risk is None else np.array(risk, dtype=float)
    errors, best = se * np.ones_like(risk), int(risk.argmin())
    curve = {"sim_risk": risk, "sim_B": run.curve.theory_B, "sim_V": run.curve.theory_V}
    curve |= dict.fromkeys(["sim_se", "sim_B_se", "sim_V_se"], errors)
    selection = {
        "t_star_true": best,
        "at_horizon": best == len(risk) - 1,
        "resolved": bool((np.delete(risk, best) - risk[best] > 2 * FACTOR * errors[best]).all()),
        "best_risk": risk[best],
        "gain": 1 - risk[best] / risk[0],
    }
    factor = {"interval_factor": np.where(np.isnan(errors), np.nan, FACTOR)}
    return changed(run, config={"trials": trials}, curve=curve | factor, selection=selection)


def with_theory(run, risk, **more):
    """The same run, as if its theory gave `risk`."""
    risk = np.array(risk, dtype=float)
    curve = {"theory_R": risk, "exact_R": risk, "equivalent_R": risk}
    return changed(run, curve=curve, selection={"t_star_theory": int(risk.argmin()), **more})


def with_trials(run, **columns):
    """The same run with these single trials, each given as a list of curves."""
    flat = {name: np.array(curves, dtype=float).ravel() for name, curves in columns.items()}
    return changed(run, trials=flat)


def with_rule(run, rule, **scores):
    row = replace(run.stopping.get(rule, run.stopping["igcv"]), **scores)
    shared = {name: value for name, value in scores.items() if rule == "igcv" and "risk" not in name}
    return replace(changed(run, selection=shared), stopping=run.stopping | {rule: row})


def chosen(name, *runs):
    """An experiment's choice among these runs, once each has an id of its own."""
    return load(name).select(Group(replace(run, run_id=f"run{i}") for i, run in enumerate(runs)))


def found(name, *runs):
    return load(name).finding(chosen(name, *runs))


def drawn(name, *runs):
    """The axes of an experiment's figure."""
    figure = Figure()
    load(name).figure(chosen(name, *runs), figure)
    return figure.axes


def column(finding, heading):
    return [row[heading] for row in finding.table]


def cells(finding, row=0):
    return list(finding.table[row].values())


def points(ax, i=0):
    """A simulated series: x, y and the half-widths of its bars."""
    marks, _, (bars,) = ax.containers[i]
    return [
        *marks.get_xydata().T.tolist(),
        pytest.approx([np.ptp(bar[:, 1]) / 2 for bar in bars.get_segments()]),
    ]


def image(ax):
    return np.nan_to_num(ax.images[0].get_array().filled(-1), nan=-1).round(3).tolist()
