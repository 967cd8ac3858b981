"""Each check passes clean tables, says what it leaves out, and catches a planted fault."""

import math
import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from scipy import optimize, stats

from selftrain import CheckError, validator
from selftrain.generator import intervals, theory
from selftrain.generator.engines import dense
from selftrain.generator.spectrum import leading_eigenvalues, leading_signal
from selftrain.generator.summary import summarise
from selftrain.generator.theory.equivalent import Shrinkage
from selftrain.runner import compute
from selftrain.runner.workers import Workers
from selftrain.tables.assembly import assemble
from selftrain.tables.layouts import LAYOUTS
from selftrain.tables.view import view
from selftrain.validator import against_theory, identities, invariants, logbook, tolerances, validate
from selftrain.validator.subject import Subject
from tests.support.cases import config, power_law, raw, spiked, tables_of

SMALL = {"n": 30, "p": 90, "T": 2, "trials": 45}
RUNS = {
    "u": config(n=500, T=4, trials=50_000, experiment="u_shape"),
    "note": config(covariance=spiked(5), n=400, T=7, trials=1000),
    "solver": config(T=0, trials=1),
    "ridge": config(ridge=0.5, T=1),
    "power": config(covariance=power_law(), signal=[1] * 10, n=200, T=2, trials=40),
    "spikes": config(covariance=spiked(50, 3, 8), signal=[-2, 0, 0.5], n=300, trials=150),
    "stop": config(n=40, T=4, trials=100, sigma=0.8, igcv=True, rules=["loo", "holdout"]),
    "pooled": config(**SMALL, igcv=True, rules=["pooled"]),
    "expected": config(n=300, trials=1000, igcv=True, leverage="expected"),
    "shifted": config(
        covariance=spiked(5, 2),
        covariance_fresh=power_law(0.5),
        signal=power_law(),
        n=60,
        ridge=0.1,
        pseudo_label_sigma=0.3,
        covariates="student_t",
        trials=60,
    ),
    "refit": config(ridge=0.5, design="labelled", T=2, trials=100),
    "filtered": config(**SMALL, keep_share=0.5, sigma=0, signal=[0, 1], engine="dense"),
    "confident": config(n=50, T=2, trials=45, keep_share=0.3, engine="dense"),
    "unequal": config(**SMALL, covariates="multivariate_t", igcv=True),
    "unequal_ridge": config(**SMALL, covariates="multivariate_t", ridge=0.1),
    "kept": config(**SMALL, design="accumulate"),
    "still": config(**SMALL, design="labelled"),
    "reused": config(**SMALL, design="reused"),
    "reused_ridge": config(**SMALL, design="reused", ridge=0.2, igcv=True),
    "edge": config(n_fresh=197, pseudo_label_sigma=1, trials=100),
    "few": config(covariance=spiked(9, 4), signal=[1, 1], trials=2, igcv=True, n=5),
}


@pytest.fixture(scope="module")
def summaries():
    return compute(RUNS, Workers(1))


@pytest.fixture(scope="module")
def rows(summaries):
    return validate(assemble(RUNS, summaries), RUNS)


@pytest.fixture(scope="module")
def alone(summaries):
    """By run: the tables of a build that has only that run."""
    return {run_id: assemble({run_id: run}, summaries) for run_id, run in RUNS.items()}


@pytest.fixture(autouse=True)
def every_failure_is_listed(monkeypatch):
    monkeypatch.setattr(validator, "listing", lambda lines: "".join(f"\n{line}" for line in lines))


def failures(tables, run_id):
    try:
        validate(tables, {run_id: RUNS[run_id]})
    except CheckError as error:
        return str(error)
    return ""


class Columns:
    def __init__(self, table):
        self.table = table

    def __getattr__(self, name):
        return self.table[name].to_numpy()


def edited(tables, name, nulls=True, **columns):
    """Each new column is a constant, or a function of the table's old columns."""
    table, old = tables[name], Columns(tables[name])
    for column, change in columns.items():
        values = np.broadcast_to(change(old) if callable(change) else change, len(table)).tolist()
        values = pa.array(values, table[column].type, from_pandas=nulls)
        table = table.set_column(table.column_names.index(column), column, values)
    return tables | {name: table}


def found(rows, name, run_id):
    return [row for row in rows if (row.name, row.run_id) == (name, run_id)]


# What is compared, and what is left out

EVERY = " ".join(RUNS)
IGCV = "stop pooled expected reused_ridge few unequal"
NO_THEORY = "refit filtered kept reused_ridge"
UNEQUAL = "unequal unequal_ridge"
PASSES_AND_SKIPS = {
    "theory columns": (EVERY, ""),
    "tuned ridge": (EVERY, f"few {UNEQUAL}"),
    "risk is bias plus variance": (EVERY, ""),
    "errors": (EVERY, ""),
    "means against trials": (
        "solver stop pooled reused_ridge few unequal",
        "u note ridge power spikes expected shifted refit filtered kept still reused edge confident "
        "unequal_ridge",
    ),
    "survival against bias": ("spikes", "shifted few"),
    "best rounds": (EVERY, None),
    "stopping scores": (IGCV, ""),
    "stopping scores against trials": (IGCV, "expected"),
    "invariants": (f"stop pooled shifted {NO_THEORY} still reused few confident {UNEQUAL}", ""),
    "outside values": ("note solver ridge refit", ""),
    "closed form at large n": ("u note solver spikes stop pooled expected few", UNEQUAL),
    "risk against exact mean": ("u note stop pooled expected still reused edge unequal", "solver edge"),
    "bias against exact mean": ("u note stop pooled expected still reused edge unequal", "solver edge"),
    "risk against equivalent": ("ridge power spikes shifted confident", f"{NO_THEORY} few unequal_ridge"),
    "bias against equivalent": ("ridge power spikes shifted confident", f"{NO_THEORY} few unequal_ridge"),
    "survival against equivalent": ("spikes shifted", "few"),
    "move against equivalent": ("shifted", f"stop pooled {NO_THEORY} still reused few confident {UNEQUAL}"),
    "iGCV against risk": ("stop pooled expected reused_ridge", f"few {UNEQUAL}"),
    "round 0 against the plain run": (NO_THEORY, "unequal_ridge"),
    "neutral setting": (f"{NO_THEORY} confident", ""),
}


@pytest.mark.parametrize("name", PASSES_AND_SKIPS)
def test_the_runs_that_each_check_passes_and_leaves_out(rows, name):
    for verdict, run_ids in zip(("passed", "not applicable"), PASSES_AND_SKIPS[name], strict=True):
        if run_ids is not None:
            assert {r.run_id for r in rows if (r.name, r.verdict) == (name, verdict)} == set(run_ids.split())


def test_every_row_says_what_was_demanded_or_why_it_was_left_out(rows):
    of_tables = ["schema", "complete rows", "finite values", "settings"]
    assert list(dict.fromkeys(row.name for row in rows)) == [*of_tables, *PASSES_AND_SKIPS]
    assert all(row.kind == "check" and row.source.endswith(".") for row in rows)
    assert all(row.detail for row in rows if row.verdict != "passed")
    (identity,) = found(rows, "errors", "u")
    assert np.isnan([identity.expected, identity.observed, identity.tolerance]).all()


def test_rounds_without_an_error_are_left_out_from_the_first_of_them(rows):
    compared, skipped = found(rows, "risk against exact mean", "edge")
    assert (compared.t, skipped.t) == (0, 1)
    assert [row.t for row in found(rows, "risk against exact mean", "solver")] == [None]


def test_no_description_is_a_docstring():
    """`python -OO` drops those."""
    assert not any(check.outcomes.__doc__ for check in (*validator.OF_THE_TABLES, *validator.OF_EACH_RUN))


def test_only_a_sample_of_the_runs_is_simulated_at_large_n(summaries, monkeypatch):
    monkeypatch.setattr(against_theory, "SAMPLE", 2)
    assert against_theory.enlarged_runs(view(assemble(RUNS, summaries), RUNS)) == {"u", "spikes", "pooled"}
    runs = {"near 1": config(n=10**4, p=10**4 + 9), "long": config(signal=power_law()), "second": RUNS["u"]}
    runs |= {"many": config(covariance=spiked(*[2] * 21), trials=2), "last": config()}
    monkeypatch.setattr(against_theory, "enlarged_runs", lambda _: runs.keys() - {"second"})
    rows = [row for row in validate(tables_of(runs), runs) if row.name == "closed form at large n"]
    assert [row.detail.split()[0] for row in rows] == ["too", "too", "only", "too", "closed_form_R"]


def test_a_run_meets_a_logbook_entry_by_its_whole_setting():
    later = {"ridge_fresh": 1}, {"covariance_fresh": spiked(3)}, {"keep_share": 0.5}, {"n_fresh": 90}
    runs = {str(i): config(T=1, trials=1, **fields) for i, fields in enumerate(later)}
    runs["same"] = config(T=2, trials=2, seed=9, igcv=True, experiment="mine")
    rows = [row for row in validate(tables_of(runs), runs) if row.name == "outside values"]
    assert [row.run_id for row in rows] == ["same", "same", None, None, None]
    assert [entry.values for entry in logbook.entries("best_round")] == [[5], [2], [1]]


# The published tolerances, against docs/validation.md

# Six a round, one a row of `directions`, and two a row of `stopping`.
COMPARISONS = 6 * sum(run.T + 1 for run in RUNS.values()) + (8 + 8 + 8) + 2 * (4 + 3 + 2 + 1 + 1 + 2)


def standard_errors(run, t, trials=None, skewness=None):
    trials = trials or run.config.trials
    z = stats.t.isf(0.001 / COMPARISONS / 2, trials - 1)
    return z + max(3, skewness or intervals.skewness_bound(run.config)[t]) * (2 * z**2 + 1) / (
        6 * trials**0.5
    )


def share_from_ridge(run, phase):
    """The manual's u, for one phase of a run."""
    s, beta, n = leading_eigenvalues(phase.covariance, run.p), leading_signal(run, run.p), phase.rows
    kappa = optimize.brentq(lambda kappa: phase.ridge / kappa + (s / (s + kappa)).sum() / n - 1, 1e-9, 1e9)
    q = s / (s + kappa)
    d, from_beta = 1 - q @ q / n, s @ ((1 - q) * beta) ** 2
    return from_beta / (from_beta + phase.noise**2) * (1 - d) * phase.ridge / (kappa * d)


def share(run, kurtosis=0, **changes):
    changed = run.config.model_copy(update=changes)
    dof, n = theory.of(changed).equivalent.dof, min(phase.rows for phase in changed.phases)
    u = max(share_from_ridge(changed, phase) for phase in changed.phases)
    return ((1.5 + 3 * kurtosis) / n + (1.5 + 3 * u) / dof) * (1 + 10 / dof)


def test_the_tolerances_are_the_documented_ones(rows, summaries):
    runs = {run.run_id: run for run in view(assemble(RUNS, summaries), RUNS)}

    def published(name, run_id):
        row = found(rows, name, run_id)[0]
        return runs[run_id], runs[run_id].curve, row.t, pytest.approx(row.tolerance, rel=1e-8)

    run, curve, t, tolerance = published("risk against exact mean", "u")
    assert standard_errors(run, t) * curve.sim_se[t] + 1e-7 * curve.exact_R[t] == tolerance

    for run_id in ("u", "stop"):
        run, curve, t, tolerance = published("bias against exact mean", run_id)
        z, error = standard_errors(run, t), curve.sim_B_se[t]
        squares = min(curve.sim_V[t] / run.config.trials, error / 2**0.5)
        assert z * error + (z**2 + 1) * squares + 1e-7 * curve.exact_R[t] == tolerance

    run, curve, t, tolerance = published("risk against equivalent", "shifted")
    e_folds = math.log(curve.equivalent_R[: t + 1].max() / curve.equivalent_R[t])
    one_fit = share(run, kurtosis=1)
    allowance = ((1 + one_fit) * math.exp(one_fit * e_folds / 5) - 1 + 1e-7) * curve.equivalent_R[t]
    assert standard_errors(run, t) * curve.sim_se[t] + allowance == tolerance

    run, curve, t, tolerance = published("round 0 against the plain run", "kept")
    assert standard_errors(run, 0) * curve.sim_se[0] + 1e-7 * curve.sim_risk[0] == pytest.approx(
        tolerance.expected
    )

    run, curve, t, tolerance = published("iGCV against risk", "stop")
    dof = theory.of(run.config).equivalent.dof
    term = (6 / dof + 1e-7) * (curve.sim_risk[t] + 0.64)
    assert standard_errors(run, t) * run.igcv.igcv_gap_se[t] + term == tolerance

    run, curve, t, tolerance = published("outside values", "refit")
    allowance = share(run, T=0, design="fresh") * [0.51005261, 0.42505684][t] + 5e-9
    assert standard_errors(run, t) * curve.sim_se[t] + allowance == tolerance
    assert published("outside values", "note")[3] == 0.005

    run, curve, t, tolerance = published("survival against equivalent", "spikes")
    spike = run.directions
    (i,) = np.flatnonzero(
        spike.sim_survival == found(rows, "survival against equivalent", "spikes")[0].observed
    )
    allowance = share(run) * (1 - spike.equivalent_survival[i]) + 1e-7
    assert standard_errors(run, t) * spike.sim_survival_se[i] + allowance == tolerance

    assert published("stopping scores against trials", "expected")[3] == math.sqrt(
        math.log(2000 * COMPARISONS) / 400
    )


def test_the_terms_of_the_tolerances():
    assert tolerances.igcv_share(config(covariates="rademacher"), 100) == 0.12
    assert tolerances.numerical_error(np.array([1e12, 0]), floor=3) == pytest.approx([1e5 + 4, 4])
    assert tolerances.bias_error(3, 2**0.5, variance=50, trials=10) == pytest.approx(3 * 2**0.5 + 10)
    run = config(covariance=spiked(0.25), covariance_fresh=spiked(100), signal=[3, 4])
    assert invariants.rounding_error(run, first_risk=9) == pytest.approx(1e-8 * (5 + 6) * 10)
    assert 0 < invariants.rounding_error(config(signal=[]), first_risk=0) < 1e-60


def test_the_tolerance_at_large_n():
    runs = {"a": config(covariance=spiked(1e4), rho=3, sigma=0.01, T=5)}
    (row,) = found(validate(tables := tables_of(runs), runs), "closed form at large n", "a")
    large = config(covariance=spiked(1e4), n=10**12, rho=3, sigma=0.01, T=5, trials=100)
    z, risk = stats.t.isf(0.001 / 36 / 2, 99), tables["trajectories"]["closed_form_R"].to_numpy()
    sampling = (z + (2 * z**2 + 1) / 20) * summarise(large, range(100)).se("risk")[row.t]
    left_out = 2 * 6 * 1.5 * (1e-4 + 3 * risk.max()) / 1e12
    assert row.tolerance == pytest.approx(sampling + 1e-6 * risk[row.t] + left_out + 1e-16, rel=1e-9, abs=0)


def test_the_expected_move_coordinate_by_coordinate():
    later = {"covariance_fresh": spiked(2, 3), "pseudo_label_sigma": 0.5, "n_fresh": 50}
    runs = {"a": config(n=60, signal=[1, -2], sigma=2, engine="dense", **later)}
    values = [np.r_[spikes, np.ones(118)] for spikes in ([25, 1], [2, 3])]
    mean, variance, moves = np.r_[1, -2, np.zeros(118)], np.zeros(120), []
    for s, n, noise in [(values[0], 60, 2), *[(values[1], 50, 0.5)] * 3]:
        q = s / (s + optimize.brentq(lambda k, s=s, n=n: (s / (s + k)).sum() - n, 0, 10))
        lost = (1 - q) ** 2 * (mean**2 + variance)
        taken_in = q**2 * (noise**2 + s @ lost) / (n - q @ q) / s
        moves.append(values[0] @ (lost + taken_in))
        mean, variance = q * mean, q**2 * variance + taken_in
    assert against_theory.expected_moves(runs["a"]) == pytest.approx([0, *moves[1:]])

    (row,) = found(validate(tables := tables_of(runs), runs), "move against equivalent", "a")
    (run,), z = view(tables, runs), stats.t.isf(0.001 / 24 / 2, 49)
    z += intervals.skewness_bound(run.config)[row.t] * (2 * z**2 + 1) / (6 * 50**0.5)
    allowance = share(run) * max(moves[1 : row.t + 1]) + 1e-7 * run.curve.sim_risk[row.t]
    assert row.tolerance == pytest.approx(z * run.curve.sim_move_se[row.t] + allowance, rel=1e-8)


TALL = {"covariance": spiked(9, 4), "signal": [1, 1], "p": 10, "T": 1, "trials": 400, "ridge": 1e-9}
LATE_EDGE = {"n_fresh": 197, "pseudo_label_sigma": 1, "T": 1, "trials": 400}
OK, SKIPPED = ["passed"], ["not applicable"]


@pytest.mark.parametrize(
    ("fields", "name", "verdicts"),
    [
        (TALL | {"n": 30}, "risk against equivalent", OK),  # n·d is n − p
        (TALL | {"n": 29}, "risk against equivalent", SKIPPED),
        (TALL | {"n": 29}, "survival against equivalent", SKIPPED),
        (TALL | {"n": 18, "igcv": True, "leverage": "expected"}, "iGCV against risk", OK),
        (TALL | {"n": 17, "igcv": True, "leverage": "expected"}, "iGCV against risk", SKIPPED),
        (LATE_EDGE | {"covariance": spiked(9, 4), "signal": [1, 1]}, "survival against bias", OK + SKIPPED),
        (LATE_EDGE | {"igcv": True, "leverage": "expected"}, "stopping scores", OK),
        (
            LATE_EDGE | {"igcv": True, "leverage": "expected", "pseudo_label_sigma": 0.01},
            "stopping scores",
            OK,
        ),
        (TALL | {"ridge": 0, "sigma": 0, "igcv": True, "trials": 40}, "means against trials", OK),
        ({"trials": 1, "signal": []}, "risk is bias plus variance", OK),
        ({"trials": 1, "signal": [1, 0]}, "risk is bias plus variance", OK),
        (SMALL | {"p": 10, "design": "accumulate", "trials": 2}, "invariants", OK),
        (
            SMALL | {"design": "accumulate", "sigma": 0, "ridge": 1, "ridge_fresh": 0, "T": 1},
            "invariants",
            OK,
        ),
        (
            SMALL | {"design": "labelled", "ridge": 1, "pseudo_label_sigma": 1, "T": 9, "trials": 2},
            "invariants",
            OK,
        ),
        (SMALL | {"design": "labelled", "ridge": 1, "T": 5, "sigma": 0, "trials": 2}, "invariants", OK),
    ],
)
def test_clean_runs_at_the_edge_of_a_check(fields, name, verdicts):
    runs = {"a": config(**fields)}
    rows = found(validate(tables_of(runs), runs), name, "a")
    assert [row.verdict for row in rows] == verdicts
    assert len(rows) == 1 or rows[1].t == 1


def test_rounds_within_a_billionth_tie():
    curves = np.array([[100 + 9e-8, 100 + 2e-7, 0.5], [100, 100, 0.1]])
    assert identities.earliest_best(curves).tolist() == [0, 1, 1]
    assert identities.earliest_best(curves, floor=0.5).tolist() == [0, 1, 0]


# Faults in one column

# The other tables say only where these are null, or bound them, or read only the round that they pick.
LOOSE = {"sim_residual", "sim_residual_se", "sim_move", "sim_move_se", "pilot_risk", "pilot_risk_se"}
LOOSE |= {"loo", "holdout", "pooled"}
# These rest on a quantile or a flat minimum, or are small beside what they are compared with.
COARSE = ("interval_factor", "_low", "_high", "tuned_ridge", "sim_survival_se")
# A change to these shows under another column's name.
SEEN_IN = {"tuned_ridge": "tuned_ridge_risk", "sim_survival": "sim_B", "sim_survival_se": "sim_B_se"}
SEEN_IN |= {"sim_B": "sim_risk", "sim_V": "sim_risk", "sim_B_se": "sim_V_se", "risk": "(sim_)?risk"}


def columns():
    for name, layout in LAYOUTS.items():
        if name != "checks":
            yield from (pytest.param(name, column, id=f"{name}.{column.name}") for column in layout.columns)


def nudged(value, column):
    """A value a little off, or a null filled."""
    if pa.types.is_list(column.type):
        return [*value, value[0]] if value else []
    if column.type == pa.bool_():
        return not value
    if column.type == pa.string():
        return f"x{value}"
    if column.type == pa.int64() or not value:
        return (value or 0) + 1
    return value * (1 - (1e-3 if column.name.endswith(COARSE) else 1e-6))


@pytest.mark.parametrize(("name", "column"), list(columns()))
def test_no_column_can_change_unnoticed(alone, name, column):
    run_id = "spikes" if name == "directions" else "stop"
    table = alone[run_id][name]

    def said(values):
        place, array = table.column_names.index(column.name), pa.array(values, column.type)
        return failures(alone[run_id] | {name: table.set_column(place, column.name, array)}, run_id)

    values = table[column.name].to_pylist()
    if values[-1] is not None:
        assert said([None] * len(values))
    if values[-1] is None or column.name not in LOOSE:
        prefix = (
            "theory: " if name == "stopping" and column.name.startswith(("share", "regret", "risk")) else ""
        )
        named = prefix + SEEN_IN.get(column.name, column.name).replace("regret", "(risk less )?regret")
        assert re.search(rf"\b{named}\b", said([nudged(value, column) for value in values]))


def late(column):
    return lambda c: np.append(getattr(c, column)[1:], getattr(c, column)[-1])


def at(t, column, change):
    return {column: lambda c: np.where(c.t == t, change(getattr(c, column)), getattr(c, column))}


SWAPPED = {"sim_B": lambda c: c.sim_V, "sim_V": lambda c: c.sim_B}
A_ROUND_OFF = {column: late(column) for column in ("sim_risk", "sim_B", "sim_V")}
MORE_RISK = at(0, "sim_risk", lambda risk: 3 * risk)
RISK, SELECTION, STOPPING = "trajectories", "selection", "stopping"

# The check, and then the run, the table and the changed columns. After the name comes what the message says.
FAULTS = [
    ('complete rows: run "u", round 0, row of traj', "u", RISK, {"t": lambda c: c.t + 1}),
    ('finite values: run "u", round 0, .*sim_risk.*observed null', "u", RISK, {"sim_risk": None}),
    (
        "finite values: .*round 3.*observed NaN",
        "u",
        RISK,
        {"nulls": False} | at(3, "sim_B", lambda _: np.nan),
    ),
    ("finite values: .*observed inf", "u", SELECTION, {"gain": np.inf}),
    ('settings: run "stop", igcv.rho: expected 2, observed 3', "stop", "igcv", {"rho": 3.0}),
    ("settings: .*runs.seed: expected 1, observed 7", "u", "runs", {"seed": 7}),
    ("settings: .*selection.leverage", "u", SELECTION, {"leverage": "exact"}),
    ("settings: .*runs.variant", "filtered", "runs", {"variant": None}),
    ("theory columns: .*theory_B", "u", RISK, {"theory_B": lambda c: c.closed_form_B}),
    ("theory columns: .*theory_source", "power", RISK, {"theory_source": "exact"}),
    ("theory columns: .*exact_R", "power", RISK, {"exact_R": lambda c: c.equivalent_R}),
    ("theory columns: .*kappa", "kept", "runs", {"kappa": 1.0}),
    ("tuned ridge: .*tuned_ridge:", "u", SELECTION, {"tuned_ridge": -1.0}),
    ("tuned ridge: .*tuned_ridge:", "u", SELECTION, {"tuned_ridge": 2e12}),
    ("tuned ridge: .*tuned_ridge_risk:", "u", SELECTION, {"tuned_ridge_risk": 0.1}),
    ("risk is bias plus variance: .*sim_risk", "u", RISK, {"sim_V": lambda c: c.sim_V + 1e-6}),
    ("risk is bias plus variance: .*sim_B of one", "solver", RISK, {"sim_B": 0.1}),
    ("risk is bias plus variance: .*sim_V of one", "solver", RISK, {"sim_V": 0.1}),
    ("errors: .*sim_se", "u", RISK, {"sim_se": lambda c: c.sim_std}),
    ("errors: .*round 1, sim_se", "edge", RISK, {"sim_se": lambda c: c.sim_std / 10}),
    ("errors: .*sim_std", "solver", RISK, {"sim_std": 0.0}),
    ("errors: .*sim_B_se", "u", RISK, {"sim_B_se": lambda c: -c.sim_B_se}),
    ("errors: .*interval_factor", "u", RISK, {"interval_factor": lambda c: c.interval_factor / 1.96}),
    ("errors: .*sim_move are null", "u", RISK, at(1, "sim_move", lambda _: 1)),
    ("errors: .*round 0, sim_move:", "stop", RISK, at(0, "sim_move", lambda _: 1)),
    ("errors: .*sim_residual:", "stop", RISK, {"sim_residual": None}),
    ("errors: .*sim_survival_se", "few", "directions", {"sim_survival_se": 0.1}),
    ("errors: .*igcv_se", "few", "igcv", {"igcv_se": 0.1}),
    ("errors: .*true_risk:", "expected", "igcv", {"true_risk": lambda c: c.igcv_excess}),
    (
        "errors: .*igcv_gap_se",
        "expected",
        "igcv",
        {"igcv_gap_se": lambda c: c.igcv_se + 1.1 * c.true_risk_se},
    ),
    ("errors: .*igcv_gap_se", "expected", "igcv", {"igcv_gap_se": 0.0}),
    ("means against trials: .*sim_risk", "stop", "trials", {"risk": lambda c: c.risk + (c.trial == 9)}),
    ("means against trials: .*sim_std", "few", RISK, {"sim_std": lambda c: c.sim_std / 2**0.5}),
    ("means against trials: .*igcv:", "few", "trials", {"igcv": lambda c: c.igcv + 1e-6}),
    ("survival against bias: .*sim_B:", "spikes", RISK, {"sim_B": lambda c: c.sim_B * 1.0001}),
    ("survival against bias: .*sim_B_se", "spikes", RISK, {"sim_B_se": lambda c: c.sim_B_se * 1.001}),
    ("best rounds: .*theory_gain", "u", SELECTION, {"theory_gain": lambda c: -c.theory_gain}),
    ("best rounds: .*theory_best_risk", "u", SELECTION, {"theory_best_risk": lambda c: c.best_risk}),
    ("best rounds: .*theory_at_horizon", "u", SELECTION, {"theory_at_horizon": True}),
    ("tuned ridge: .*tuned_ridge", "unequal", SELECTION, {"tuned_ridge_risk": 0.4}),
    ("risk against equivalent", "confident", RISK, {"sim_risk": lambda c: c.sim_risk * (1 + 2 * c.t)}),
    ("best rounds: .*gain", "u", SELECTION, {"gain": lambda c: 1 - c.gain}),
    ("best rounds: .*t_star_true: expected 2, observed 3", "u", SELECTION, {"t_star_true": 3}),
    ("best rounds: .*t_star_true", "still", SELECTION, {"t_star_true": 1}),
    ("best rounds: .*t_star_igcv", "u", SELECTION, {"t_star_igcv": 2}),
    ("best rounds: .*resolved: expected True", "u", SELECTION, {"resolved": False}),
    ("best rounds: .*resolved: expected False", "still", SELECTION, {"resolved": True}),
    ("best rounds: .*resolved: expected False", "few", SELECTION, {"resolved": True}),
    ("best rounds: .*selection.regret", "u", SELECTION, {"regret": 0.0}),
    ("stopping scores: .*minus regret", "expected", STOPPING, {"regret": lambda c: -c.regret}),
    ("stopping scores: .*theory: risk less regret:", "expected", STOPPING, {"regret": 0.1}),
    (
        "stopping scores: .*risk less regret, at most",
        "expected",
        STOPPING,
        {"regret": lambda c: c.regret - 1},
    ),
    ("stopping scores: .*theory: risk:", "expected", STOPPING, {"risk": lambda c: c.risk * 0.999}),
    ("stopping scores: .*theory: risk_se:", "expected", STOPPING, {"risk_se": lambda c: c.risk_se * 2}),
    ("stopping scores: .*share_exact: expected a share", "expected", STOPPING, {"share_exact": 72.0}),
    ("stopping scores: .*share_exact: expected a share", "expected", STOPPING, {"share_exact": None}),
    ("stopping scores: .*share_exact: expected 0.5,? ", "expected", STOPPING, {"share_exact": 0.5001}),
    ("stopping scores: .*share_exact, at most", "expected", STOPPING, {"share_within_1": 0.1}),
    ("stopping scores: .*share_exact_low: expected 0,", "expected", STOPPING, {"share_exact": 0.0}),
    ("stopping scores: .*share_exact_high: expected 1,", "expected", STOPPING, {"share_exact": 1.0}),
    ("stopping scores: .*share_exact: expected a share", "expected", STOPPING, {"share_exact": 1.5}),
    (
        "stopping scores: .*igcv: risk less regret, at most",
        "expected",
        STOPPING,
        {"risk": lambda c: c.risk + 0.1},
    ),
    ("stopping scores: .*regret_se is given", "few", STOPPING, {"regret_se": 0.1}),
    ("stopping scores: .*pooled: pilot_risk is given", "pooled", STOPPING, {"pilot_risk": None}),
    ("stopping scores against trials: .*loo: share_exact", "stop", "trials", {"loo": lambda c: c.holdout}),
    ("stopping scores against trials: .*holdout: risk:", "stop", "trials", {"holdout": lambda c: c.igcv}),
    ("stopping scores against trials: .*pooled: regret:", "pooled", "trials", {"pooled": lambda c: c.risk}),
    ("stopping scores against trials: .*share_within_1", "stop", STOPPING, {"share_within_1": 1.0}),
    ("stopping scores against trials: .*share_exact", "expected", STOPPING, {"share_exact": 0.2}),
    ("stopping scores against trials: .*share_within_1", "expected", STOPPING, {"share_within_1": 0.7}),
    ("invariants: .*round 1, √sim_move:", "refit", RISK, at(1, "sim_move", lambda _: 2.2)),
    ("invariants: .*round 1, √sim_move:", "filtered", RISK, at(1, "sim_move", lambda _: 0)),
    ("invariants: .*round 0, sim_residual", "filtered", RISK, at(0, "sim_residual", lambda _: 1e-6)),
    ("invariants: .*round 1, sim_residual", "filtered", RISK, at(1, "sim_residual", lambda _: 1e-6)),
    ("invariants: .*round 2, sim_residual", "refit", RISK, {"sim_residual": lambda c: 1.0 + (c.t == 2)}),
    ("invariants: .*round 2, sim_residual", "refit", RISK, {"sim_residual": [3.0, 1.0, 2.0]}),
    ("stopping scores against trials: .*loo: risk_se", "stop", STOPPING, {"risk_se": 0.1}),
    ("invariants: .*round 2, sim_residual", "reused_ridge", RISK, at(2, "sim_residual", lambda _: 9)),
    ("invariants: .*round 1, √sim_move, at most", "kept", RISK, at(1, "sim_move", lambda _: 1e-10)),
    ("invariants: .*round 1, √sim_move, at most", "still", RISK, at(1, "sim_move", lambda _: 1e-10)),
    ("invariants: .*round 2, √sim_move, at most", "reused", RISK, at(2, "sim_move", lambda _: 1e-10)),
    ("invariants: .*round 2, √sim_risk", "kept", RISK, at(2, "sim_risk", lambda risk: risk + 1e-5)),
    ("invariants: .*round 1, sim_residual", "stop", RISK, at(1, "sim_residual", lambda _: 1e-6)),
    ("outside values: .*kappa", "solver", "runs", {"kappa": lambda c: c.kappa + 1e-9}),
    ("outside values: .*equivalent_R", "ridge", RISK, {"equivalent_R": lambda c: c.equivalent_R + 1e-8}),
    ("outside values: .*round 1, sim_risk", "refit", RISK, at(1, "sim_risk", lambda risk: 1.5 * risk)),
    ("closed form at large n", "u", RISK, {"closed_form_R": lambda c: c.closed_form_R * 1.00001}),
    ("risk against exact mean", "u", RISK, A_ROUND_OFF),
    ("bias against exact mean", "u", RISK, {"sim_B": lambda c: c.sim_B * 1.02}),
    ("risk against equivalent", "power", RISK, A_ROUND_OFF),
    ("bias against equivalent", "power", RISK, SWAPPED),
    ("survival against equivalent", "spikes", "directions", {"sim_survival": lambda c: 2 - c.sim_survival}),
    ("move against equivalent: .*round 3", "shifted", RISK, {"sim_move": lambda c: np.nancumsum(c.sim_move)}),
    ("iGCV against risk", "expected", "igcv", {"igcv": lambda c: c.igcv * 1.1}),
    ("round 0 against the plain run: .*sim_risk", "kept", RISK, MORE_RISK),
    ("round 0 against the plain run: .*sim_B", "refit", RISK, SWAPPED),
    (
        "neutral setting: .*first trials",
        "filtered",
        "trials",
        {"risk": lambda c: c.risk + (c.trial == 1) / 1e5},
    ),
]


@pytest.mark.parametrize(("said", "run_id", "table", "changes"), FAULTS, ids=[fault[0] for fault in FAULTS])
def test_a_planted_fault_is_caught(alone, said, run_id, table, changes):
    assert re.search(f"\n{said}", failures(edited(alone[run_id], table, **changes), run_id))


def test_every_check_has_a_planted_fault():
    assert {fault[0].split(":")[0] for fault in FAULTS} >= PASSES_AND_SKIPS.keys()


@pytest.mark.parametrize("run_id", RUNS)
def test_each_run_passes_alone(alone, run_id):
    assert not failures(alone[run_id], run_id)


@pytest.mark.parametrize("name", [name for name in LAYOUTS if name != "checks"])
def test_a_missing_row_or_table(alone, name):
    run_id = "spikes" if name == "directions" else "stop"
    tables = alone[run_id]
    for wrong in (tables | {name: tables[name][1:]}, {key: tables[key] for key in tables if key != name}):
        assert f'complete rows: run "{run_id}"' in failures(wrong, run_id)


def test_columns_in_another_order_or_missing(alone):
    table = alone["stop"]["igcv"]
    for names in (table.column_names[::-1], table.column_names[:-1]):
        assert "schema: column" in failures(alone["stop"] | {"igcv": table.select(names)}, "stop")


# Faults in the code that makes the numbers


def spoil(monkeypatch, name, change):
    support, right = theory.THEORIES[name]
    monkeypatch.setitem(theory.THEORIES, name, (support, lambda batch: map(change, right(batch))))


def test_a_2_percent_error_in_the_closed_forms_variance(summaries, monkeypatch):
    spoil(monkeypatch, "closed_form", lambda curves: curves._replace(variance=1.02 * curves.variance))
    said = failures(assemble({"note": RUNS["note"]}, summaries), "note")
    assert 'closed form at large n: run "note"' in said
    assert 'outside values: run "note"' in said


def test_the_variance_dropped_from_the_effective_noise(summaries, monkeypatch):
    right = Shrinkage.taken_in
    monkeypatch.setattr(Shrinkage, "taken_in", lambda step, mean, variance: right(step, mean, 0 * variance))
    said = failures(assemble({"power": RUNS["power"]}, summaries), "power")
    assert re.search('risk against equivalent: run "power", round [12]', said)


def two_minima(weak_signal):
    """The risk dips at a ridge near 1, and again where the weak directions are given up."""
    covariance = {"kind": "spectrum", "eigenvalues": [1e4] * 20 + [1.0] * 20}
    return {"covariance": covariance, "signal": [3e-3] + [0] * 19 + [weak_signal], "p": 40}


@pytest.mark.parametrize(
    ("fields", "ridges"),
    [
        ({}, [0]),
        ({}, "3% under"),
        ({"covariance": power_law()}, "3% over"),
        (two_minima(0.5), np.geomspace(0.1, 10, 200)),
        (two_minima(0.7), np.geomspace(1e3, 1e5, 200)),
    ],
)
def test_a_ridge_that_is_not_the_best(monkeypatch, fields, ridges):
    runs = {"a": config(T=0, trials=1, **fields)}
    if isinstance(ridges, str):
        ridges = [theory.of(runs["a"]).tuned_ridge.ridge * (0.97 if "under" in ridges else 1.03)]
    fits = [(ridge, runs["a"].model_copy(update={"ridge": ridge})) for ridge in ridges]
    risk, ridge = min((theory.of(run).equivalent.curves.risk[0], ridge) for ridge, run in fits)
    spoil(monkeypatch, "tuned_ridge", lambda _: theory.TunedRidge(ridge, risk, 0))
    with pytest.raises(CheckError, match=r"checks:\ntuned ridge: .* against other ridges.*$"):
        validate(assemble(runs, compute(runs, Workers(1))), runs)


@pytest.mark.parametrize("run_id", NO_THEORY.split())
def test_a_code_path_that_spoils_its_labels(alone, monkeypatch, run_id):
    right = dense.later_rounds

    def spoiled(trial, first):
        plain = trial.config.design == "fresh" and trial.config.keep_share == 1
        for lesson in right(trial, first):
            yield lambda teacher, lesson=lesson: lesson(teacher * (1 if plain else 1.0001))

    monkeypatch.setattr("selftrain.generator.engines.dense.later_rounds", spoiled)
    assert re.search("neutral setting: .*round 1, √risk at the neutral", failures(alone[run_id], run_id))


def test_checks_that_reason_about_the_procedure_decline_a_field_that_they_do_not_know(alone, monkeypatch):
    """With such a field, kept rows might well move the model."""
    run = RUNS["still"].model_copy()
    vars(run)["departures"] = run.departures | {"dropout": 0.5}
    monkeypatch.setattr(validator, "OF_THE_TABLES", ())
    monkeypatch.setattr(
        validator, "OF_EACH_RUN", [check for check in validator.OF_EACH_RUN if check.knows] + [logbook.values]
    )
    rows = [row for row in validate(edited(alone["still"], RISK, sim_move=1.0), {"still": run}) if row.run_id]
    assert {(row.verdict, row.detail) for row in rows} == {("not applicable", "it does not support dropout")}
    assert {"invariants", "neutral setting", "round 0 against the plain run"} < {row.name for row in rows}


def test_a_neutral_setting_that_cannot_be_run_is_left_out():
    runs = {"square": config(n=20, p=20, ridge=1, design="labelled", trials=2)}
    rows = found(validate(tables_of(runs), runs), "neutral setting", "square")
    assert [row.verdict for row in rows] == ["passed", "not applicable"]


def selected(risks, published):
    """The rows of "best rounds" for both values of `resolved`, given a run's risks by round and trial."""
    run = config(n=1000, T=len(risks) - 1, trials=risks.shape[1], igcv=published)
    spread = risks.std(axis=1, ddof=1) / run.trials**0.5
    (model,) = view(tables_of({"a": config(T=run.T)}), {"a": run})
    curve = replace(
        model.curve, sim_risk=risks.mean(axis=1), sim_se=spread, interval_factor=np.array([2, 1, 2, 2])
    )
    for resolved in (True, False):
        parts = {"selection": replace(model.selection, resolved=resolved), "curve": curve}
        subject = Subject(
            replace(model, **parts, trials=replace(model.trials, risk=risks.T.ravel())), None, None, 1, False
        )
        yield [o.verdict for o in identities.best_rounds.outcomes(subject) if "resolved" in (o.detail or "")]


@pytest.mark.parametrize(
    ("means", "published", "if_resolved", "if_not"),
    [
        # The rounds' errors are 0.3, 0.2, 0.1 and 0.2, and all move together.
        ([1.41, 1.21, 1, 1.21], True, [], ["failed"]),
        ([1.39, 1.21, 1, 1.21], True, ["failed"], []),
        ([1.41, 1.19, 1, 1.21], True, ["failed"], []),
        ([1.41, 1.21, 1, 1.19], True, ["failed"], []),
        ([1.81, 1.61, 1, 1.61], False, [], ["failed"]),
        ([1.79, 1.61, 1, 1.61], False, ["not applicable"], ["not applicable"]),
        ([1.41, 1.21, 1, 1.21], False, ["not applicable"], ["not applicable"]),
        ([1.39, 1.21, 1, 1.21], False, ["failed"], []),
    ],
)
def test_resolved_turns_at_two_paired_errors(means, published, if_resolved, if_not):
    unit_error = np.array([1, -1] * 5) * 3
    risks = np.array(means)[:, None] + np.outer([0.3, 0.2, 0.1, 0.2], unit_error)
    assert list(selected(risks, published)) == [if_resolved, if_not]


def test_a_failed_check_exits_1_and_leaves_the_previous_dataset(build, tmp_path, monkeypatch):
    assert build({"a": raw(trials=1)})[0] == 0
    before = (tmp_path / "out/manifest.json").read_bytes()
    monkeypatch.setattr(Shrinkage, "taken_in", lambda step, *moments: 9 * step.intake)
    status, said = build({"b": raw()})
    assert (status, 'run "b", round' in said) == (1, True)
    assert (tmp_path / "out/manifest.json").read_bytes() == before
