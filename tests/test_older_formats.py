"""A dataset that release 1 built still verifies, rebuilds, and can be replaced."""

import json

import pyarrow.parquet as pq
import pytest

from tests.support.cases import alter, format1, rehash


@pytest.fixture
def old(tmp_path):
    return format1(tmp_path / "out")


def test_it_verifies_in_full(cli, old):
    assert json.loads((old / "manifest.json").read_text())["format_version"] == 1
    status, said = cli("--verify", old)
    assert (status, "9 of 9 runs" in said) == (0, True), said
    assert "1 of 9 runs" in cli("--verify", old, "--only", "stop")[1]


@pytest.mark.parametrize(
    ("table", "column"),
    [
        ("trajectories", "theory_R"),
        ("trajectories", "exact_R"),
        ("trajectories", "sim_se"),
        ("igcv", "igcv"),
        ("selection", "regret_se"),
        ("runs", "kappa"),
        ("trials", "risk"),
        ("directions", "sim_survival"),
    ],
)
def test_one_altered_value_is_caught_though_the_manifest_matches(cli, old, table, column):
    alter(old, table, column)
    status, said = cli("--verify", old)
    assert (status, f"{table}.{column}" in said) == (1, True)


def test_a_run_that_its_configs_do_not_name_is_caught(cli, old):
    configs = json.loads((old / "configs.json").read_text())
    del configs["few"]
    (old / "configs.json").write_text(json.dumps(configs))
    rehash(old)
    status, said = cli("--verify", old)
    assert (status, "few" in said) == (1, True)


def test_its_configs_give_the_same_numbers_and_the_new_build_replaces_it(cli, old, tmp_path):
    before = pq.read_table(old / "data/trajectories.parquet")
    (tmp_path / "runs.json").write_bytes((old / "configs.json").read_bytes())
    assert cli("--configs", "runs.json")[0] == 0
    after = pq.read_table(old / "data/trajectories.parquet")
    assert json.loads((old / "manifest.json").read_text())["format_version"] == 2
    assert set(before.column_names) < set(after.column_names)
    assert after["sim_risk"].to_numpy() == pytest.approx(before["sim_risk"].to_numpy(), rel=1e-7)
    assert cli("--verify", old)[0] == 0
