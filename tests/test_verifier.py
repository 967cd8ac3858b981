"""`--verify`."""

import json
import os
import platform
import shutil
import subprocess

import pytest

from selftrain.cli import main
from tests.support.cases import alter, command, power_law, raw, rehash, spiked, write

RUNS = {
    "spikes": raw(covariance=spiked(25, 5), signal=[1, 1], trials=200),
    "power": raw(covariance=power_law(2), n=300, trials=3),
    "ridge": raw(covariance=spiked(1e6), n=300, ridge=0.1, trials=3),
    "stop": raw(n=200, igcv=True, trials=4),
    "steep": raw(covariance=power_law(3), igcv=True, trials=4),
    "flat": raw(n=30, rho=0.5, sigma=0, igcv=True, trials=4),
}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("original")
    assert (
        main(
            ["--configs", str(write(folder / "runs.json", RUNS)), "--out", str(folder / "out"), "--no-cache"]
        )
        == 0
    )
    return folder / "out"


@pytest.fixture
def out(original, tmp_path):
    return shutil.copytree(original, tmp_path / "out")


def test_an_untouched_build_verifies_without_the_cache(cli, out, tmp_path):
    status, said = cli("--verify", out)
    assert (status, "6 of 6 runs" in said, "card and checks table follow" in said) == (0, True, True)
    assert "1 of 6 runs" in cli("--verify", out, "--only", "stop")[1]
    assert not (tmp_path / "cache").exists()


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the kernel named is for x86")
def test_it_verifies_under_another_blas_kernel(original):
    done = subprocess.run(command("--verify", original), env=os.environ | {"OPENBLAS_CORETYPE": "Nehalem"})
    assert done.returncode == 0


def test_a_changed_file_fails_its_hash(cli, out):
    (out / "plots/runs_1.png").write_bytes(b"")
    status, said = cli("--verify", out)
    assert (status, "plots/runs_1.png" in said) == (1, True)


@pytest.mark.parametrize(
    ("name", "column", "row"),
    [
        ("trajectories", "sim_risk", 1),
        ("trajectories", "sim_B_se", 1),
        ("igcv", "igcv", 1),
        ("selection", "gain", 0),
        ("trials", "risk", 5),
        ("directions", "sim_survival", 2),
        ("checks", "observed", 0),
        ("stopping", "risk", 1),
        ("selection", "tuned_ridge_risk", 0),
        ("trajectories", "closed_form_B", 1),
    ],
)
def test_one_altered_value_is_caught_though_the_manifest_matches(cli, out, name, column, row):
    alter(out, name, column, row)
    status, said = cli("--verify", out)
    assert (status, column in said) == (1, True)


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("igcv.csv", b",200,", b",201,"),
        ("README.md", b"6 simulated", b"7 simulated"),
        ("REPORT.md", b"6 runs", b"7 runs"),
    ],
)
def test_an_altered_csv_or_card_is_caught_too(cli, out, name, old, new):
    (out / name).write_bytes((out / name).read_bytes().replace(old, new, 1))
    rehash(out)
    assert cli("--verify", out)[0] == 1


def test_a_default_split_that_is_not_its_table_is_caught(cli, out):
    shutil.copy(out / "data/default/igcv.parquet", out / "data/default/selection.parquet")
    rehash(out)
    status, said = cli("--verify", out)
    assert (status, "data/default/selection.parquet" in said) == (1, True)


def test_added_files_are_named_and_added_code_fails(cli, out):
    (out / "notes.txt").touch()
    status, said = cli("--verify", out)
    assert (status, "notes.txt" in said) == (0, True)
    (out / "source/selftrain/extra.py").touch()
    assert cli("--verify", out)[0] == 1


def test_the_datasets_code_is_never_run(cli, out):
    (out / "source/selftrain/__init__.py").write_text("open('ran', 'w')")
    rehash(out)
    status, said = cli("--verify", out)
    assert (status, "were not compared" in said, (out.parent / "ran").exists()) == (0, True, False)


def test_another_sampler_version_names_the_package_to_install(cli, out):
    rehash(out, sampler_version=99, package_version="9.9")
    status, said = cli("--verify", out)
    assert (status, "install selftrain 9.9" in said) == (2, True)


def test_a_manifest_cannot_reach_outside_its_folder(cli, out):
    manifest = json.loads((out / "manifest.json").read_text())
    write(out / "manifest.json", manifest | {"files": {"../secret": "0"}})
    assert cli("--verify", out)[0] == 2
