"""The validator catches planted faults, and passes clean builds."""

import numpy as np
import pyarrow as pa
import pytest
from cases import ISOTROPIC, config, power_law, raw, spiked, tables_of

from selftrain import CheckError
from selftrain.generator import theory
from selftrain.generator.theory.equivalent import Shrinkage
from selftrain.runner import compute
from selftrain.runner.workers import Workers
from selftrain.tables import assemble
from selftrain.validator import validate

RUNS = {
    "u": config(n=500, T=8, trials=100_000),
    "note": config(covariance=spiked(5), n=400, T=7, trials=1000),
    "power": config(covariance=power_law(), signal=[1] * 10, n=200, trials=100),
    "stop": config(n=50, igcv=True),
}


@pytest.fixture(scope="module")
def summaries():
    return compute(RUNS, Workers(1))


@pytest.fixture
def tables(summaries):
    return assemble(RUNS, summaries)


def edited(tables, name, run_id, **columns):
    """Each new column is a function of the run's old rows."""
    frame = tables[name].to_pandas()
    rows = frame[frame.run_id == run_id]
    table = tables[name]
    for column, change in columns.items():
        values = np.array(table[column].to_pylist(), dtype=object)
        values[rows.index] = np.broadcast_to(change(rows), len(rows)).tolist()
        table = table.set_column(
            table.column_names.index(column), column, pa.array(values, table[column].type)
        )
    return tables | {name: table}


def test_the_clean_tables_pass(tables):
    verdicts = {(record["name"], record["run_id"]): record["verdict"] for record in validate(tables, RUNS)}
    assert verdicts["logbook values", "note"] == "passed"
    assert verdicts["closed form against twin", "u"] == "passed"
    assert all(verdicts["risk against equivalent", run_id] == "passed" for run_id in RUNS)


def test_a_2_percent_error_in_simulated_variance(tables):
    wrong = edited(
        tables,
        "trajectories",
        "u",
        sim_V=lambda r: 1.02 * r.sim_V,
        sim_risk=lambda r: r.sim_risk + 0.02 * r.sim_V,
    )
    with pytest.raises(
        CheckError, match=r'against equivalent: run "u", round 0, sim_risk: expected 1\.07.* observed 1\.09'
    ):
        validate(wrong, RUNS)


def test_a_2_percent_error_in_the_closed_forms_variance(summaries, monkeypatch):
    right = theory.closed_form
    monkeypatch.setattr(
        theory, "closed_form", lambda c: (r := right(c)) and r._replace(variance=1.02 * r.variance)
    )
    with pytest.raises(CheckError, match='closed form against twin: run "u"') as caught:
        validate(assemble(RUNS, summaries), RUNS)
    assert 'logbook values: run "note"' in str(caught.value)


def test_the_variance_dropped_from_the_effective_noise(summaries, monkeypatch):
    right = Shrinkage.effective_noise
    monkeypatch.setattr(Shrinkage, "effective_noise", lambda *terms: right(*terms[:-1], 0 * terms[-1]))
    with pytest.raises(CheckError, match=r'risk against equivalent: run "power", round [123]'):
        validate(assemble(RUNS, summaries), RUNS)


def late(column):
    return lambda rows: np.append(rows[column].iloc[1:], rows[column].iloc[-1])


FAULTS = {
    "rounds renumbered": ("trajectories", "u", {"t": lambda r: r.t + 1}, "complete rows"),
    "simulation a round off": (
        "trajectories",
        "u",
        {c: late(c) for c in ("sim_risk", "sim_B", "sim_V")},
        "risk against",
    ),
    "theory a round off": (
        "trajectories",
        "u",
        {c: late(c) for c in ("theory_R", "theory_B", "theory_V")},
        "with configs",
    ),
    "theory swapped": (
        "trajectories",
        "u",
        {"theory_B": lambda r: r.theory_V, "theory_V": lambda r: r.theory_B},
        "with configs",
    ),
    "simulation swapped": (
        "trajectories",
        "u",
        {"sim_B": lambda r: r.sim_V, "sim_V": lambda r: r.sim_B},
        "bias against",
    ),
    "errors swapped": (
        "trajectories",
        "u",
        {"sim_se": lambda r: r.sim_std, "sim_std": lambda r: r.sim_se},
        "tables agree",
    ),
    "igcv swapped": (
        "igcv",
        "stop",
        {"igcv": lambda r: r.true_risk, "true_risk": lambda r: r.igcv},
        "tables agree",
    ),
    "NaN": (
        "trajectories",
        "u",
        {"sim_B": lambda r: np.where(r.t == 3, np.nan, r.sim_B)},
        "round 3.*observed NaN",
    ),
    "null": ("trajectories", "u", {"sim_risk": lambda r: None}, "finite values"),
    "undue null": ("trajectories", "u", {"sim_se": lambda r: None}, "tables agree"),
    "B + V": ("trajectories", "u", {"sim_V": lambda r: r.sim_V + 1e-6}, "bias plus variance"),
    "setting": ("igcv", "stop", {"rho": lambda r: 3.0}, "with configs"),
    "seed": ("runs", "u", {"seed": lambda r: 7}, "with configs"),
    "best round": ("selection", "u", {"t_star_true": lambda r: 3}, "tables agree"),
    "one trial": ("trials", "stop", {"risk": lambda r: r.risk + (r.trial == 9)}, "tables agree"),
}


@pytest.mark.parametrize(("table", "run_id", "columns", "check"), FAULTS.values(), ids=FAULTS)
def test_a_planted_fault_is_caught(tables, table, run_id, columns, check):
    with pytest.raises(CheckError, match=check) as caught:
        validate(edited(tables, table, run_id, **columns), RUNS)
    assert f'run "{run_id}"' in str(caught.value)


@pytest.mark.parametrize("name", ["trajectories", "igcv", "selection", "runs", "trials"])
def test_a_missing_row(tables, name):
    with pytest.raises(CheckError, match=f"complete rows.*row of {name}"):
        validate(tables | {name: tables[name].slice(1)}, RUNS)


def test_columns_in_another_order(tables):
    table = tables["igcv"]
    with pytest.raises(CheckError, match="schema"):
        validate(tables | {"igcv": table.select(table.column_names[::-1])}, RUNS)


@pytest.mark.parametrize("seed", range(20))
def test_a_reseeded_clean_build_passes(seed):
    cases = [
        *({"n": 500, "rho": rho, "T": 8, "trials": 20_000} for rho in (1.1, 2, 8)),
        {"covariance": spiked(1e4), "sigma": 0, "rho": 50, "trials": 50_000},
        {"covariance": spiked(100, 5), "signal": [1, 1], "T": 30, "trials": 30},
        {"covariance": ISOTROPIC, "signal": [], "T": 60, "trials": 1000},
        {"covariance": power_law(), "signal": [1] * 10, "trials": 30},
        {"ridge": 0.5, "n": 40, "covariates": "student_t"},
        {"rho": 0.5, "trials": 1000},
        {"n": 50, "igcv": True, "trials": 30},
    ]
    runs = {str(i): config(seed=100 * seed + i, **fields) for i, fields in enumerate(cases)}
    compared = [
        r["verdict"] for r in validate(tables_of(runs), runs) if r["name"] == "risk against equivalent"
    ]
    assert compared == ["passed"] * len(cases)


def test_runs_outside_the_regime_build_and_are_counted_on_the_card(build, tmp_path):
    assert build({"tiny": raw(n=5), "edge": raw(p=103), "few": raw(trials=1), "logbook": raw()})[0] == 0
    card = (tmp_path / "out/README.md").read_text("utf-8")
    assert "1 (fewer than 30 trials)" in card
    assert "2 (n·d under 20" in card


def test_a_failed_check_exits_1_and_leaves_the_previous_dataset(build, tmp_path, monkeypatch):
    build({"a": raw()})
    before = (tmp_path / "out/manifest.json").read_bytes()
    monkeypatch.setattr(Shrinkage, "effective_noise", lambda *terms: 9.0)
    status, said = build({"b": raw()})
    assert (status, 'run "b", round' in said) == (1, True)
    assert (tmp_path / "out/manifest.json").read_bytes() == before
