"""A dataset that an older release built still verifies, and can be replaced."""

import json

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from selftrain.manifest import FORMAT_VERSION
from tests.support.cases import alter, rehash, released, rewrite, write

MISREAD = ("rising", "rounded", "dipping")  # runs whose configs a later release refuses


def changed_configs(folder, change):
    configs = json.loads((folder / "configs.json").read_text())
    change(configs)
    write(folder / "configs.json", configs)
    rehash(folder)


@pytest.mark.parametrize(("name", "runs"), [("1", 9), ("1_edges", 6), ("2", 8), ("3", 10), ("4", 11)])
def test_it_verifies_in_full(cli, tmp_path, name, runs):
    old = released(name, tmp_path / "out")
    assert json.loads((old / "manifest.json").read_text())["format_version"] == int(name[0])
    status, said = cli("--verify", old)
    assert (status, f"{runs} of {runs} runs" in said) == (0, True), said
    is_older = int(name[0]) < FORMAT_VERSION
    assert ("The checks were not run" in said) == is_older
    assert "not recomputed" not in said
    assert ("REPORT.md" in said) == (name[0] != "1")
    said = cli("--verify", old, "--only", "stop")[1]
    assert f"1 of {runs} runs" in said
    assert ("source/, the values of the runs that were not recomputed." in said) == is_older


def test_runs_that_were_misread_verify_as_they_were_computed_and_are_named(cli, tmp_path):
    assert cli("--verify", released(2, tmp_path / "out"))[1].endswith("rebuild them:\n  rising\n  rounded\n")


def test_a_theory_that_would_now_be_withheld_verifies_as_it_was_given(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("selftrain.generator.theory.LARGEST_ERROR", 0.01)
    assert cli("--verify", released(4, tmp_path / "out"))[0] == 0


def test_a_later_limit_does_not_block_it(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("selftrain.configs.reader.MAX_ROWS", 1)
    monkeypatch.setattr("selftrain.configs.engine_specs.MAX_SECONDS", 0)
    assert cli("--verify", released(2, tmp_path / "out"))[0] == 0


SHARED = ["trajectories.theory_R", "trajectories.exact_R", "trajectories.sim_se", "igcv.igcv", "runs.kappa"]
SHARED += ["selection.regret", "trials.risk", "directions.sim_survival"]
SINCE_2 = ["trajectories.interval_factor", "stopping.risk_se", "trials.pooled"]


@pytest.mark.parametrize(
    ("version", "place"),
    [(1, place) for place in (*SHARED, "selection.regret_se")]
    + [(2, place) for place in (*SHARED, *SINCE_2)]
    + [(3, place) for place in (*SHARED, *SINCE_2, "selection.theory_gain")]
    + [(4, place) for place in ("trajectories.sim_risk", "trajectories.theory_R", "runs.momentum")],
)
def test_one_altered_value_is_caught_though_the_manifest_matches(cli, tmp_path, version, place):
    alter(released(version, tmp_path / "out"), *place.split("."))
    status, said = cli("--verify", "out")
    assert (status, place in said) == (1, True)


@pytest.mark.parametrize("version", [1, 2, 3])
@pytest.mark.parametrize(
    ("place", "change"),
    [
        ("selection.resolved", lambda value: not value),
        ("selection.t_star_theory", lambda value: value + 1),
        ("selection.gain", lambda _: None),
        ("trajectories.sim_se", lambda _: None),
        ("trajectories.theory_R", lambda _: None),
    ],
)
def test_so_is_a_flipped_or_a_removed_one(cli, tmp_path, version, place, change):
    alter(released(version, tmp_path / "out"), *place.split("."), change=change)
    status, said = cli("--verify", "out")
    assert (status, place in said) == (1, True)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda configs: configs.pop("power"), "runs that configs.json lacks:\n  power"),
        (lambda configs: configs["spike"].update(seed=9), "recomputed values differ"),
        (lambda configs: configs["spike"].update(ridge=1), "an engine that cannot sample them:\n  spike"),
    ],
)
def test_configs_that_are_not_the_tables_are_caught(cli, tmp_path, change, reason):
    changed_configs(released(2, tmp_path / "out"), change)
    status, said = cli("--verify", "out")
    assert (status, reason in said) == (1, True)


@pytest.mark.parametrize(
    ("version", "place"),
    [
        (1, "trajectories.theory_R"),
        (2, "trajectories.sim_B"),
        (3, "selection.tuned_ridge"),
        (3, "runs.kappa"),
        (4, "runs.kappa"),
    ],
)
def test_a_column_that_was_emptied_is_caught(cli, tmp_path, version, place):
    old = released(version, tmp_path / "out")
    name, column = place.split(".")
    table = pq.read_table(old / f"data/{name}.parquet")
    nulls = pa.nulls(len(table), table[column].type)
    rewrite(old, name, table.set_column(table.column_names.index(column), column, nulls))
    status, said = cli("--verify", old)
    assert (status, place in said) == (1, True)


@pytest.mark.parametrize("version", [1, 2, 3, 4])
@pytest.mark.parametrize("name", ["trials", "selection"])
def test_an_added_row_of_no_run_is_caught(cli, tmp_path, version, name):
    old = released(version, tmp_path / "out")
    table = pq.read_table(old / f"data/{name}.parquet")
    rows = table.to_pylist()
    rewrite(old, name, pa.Table.from_pylist([*rows, rows[0] | {"run_id": None}], table.schema))
    status, said = cli("--verify", old)
    assert (status, "runs that configs.json lacks:\n  (null)" in said) == (1, True), said


def test_a_missing_row_is_caught(cli, tmp_path):
    path = released(2, tmp_path / "out") / "data/trials.parquet"
    pq.write_table(pq.read_table(path)[1:], path)
    rehash(tmp_path / "out")
    assert cli("--verify", "out")[0] == 1


@pytest.mark.parametrize("version", [1, 2, 3, 4])
def test_its_configs_give_the_same_numbers_and_the_new_build_replaces_it(build, cli, tmp_path, version):
    old = released(version, tmp_path / "out")
    configs = json.loads((old / "configs.json").read_text())
    configs = {run_id: run for run_id, run in configs.items() if run_id not in MISREAD}
    before = pq.read_table(old / "data/trajectories.parquet").filter(pc.field("run_id").isin(list(configs)))
    assert build(configs)[0] == 0
    after = pq.read_table(old / "data/trajectories.parquet")
    assert json.loads((old / "manifest.json").read_text())["format_version"] == FORMAT_VERSION
    assert set(before.column_names) <= set(after.column_names)
    assert after["sim_risk"].to_numpy() == pytest.approx(before["sim_risk"].to_numpy(), rel=1e-7)
    assert cli("--verify", old)[0] == 0
