"""A build's folder: what loads from it, and that no work or file is ever lost."""

import errno
import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import psutil
import pyarrow.parquet as pq
import pytest
from cases import command, contents, power_law, raw, write

from selftrain.packager.folder import Output
from selftrain.runner import workers

TWO = {"a": raw(), "b": raw(n=20, igcv=True)}


@pytest.fixture
def computed(monkeypatch):
    """The seeds of the blocks that are sampled."""
    seeds, summarise = [], workers.summarise
    monkeypatch.setattr(
        workers, "summarise", lambda config, trials: seeds.append(config.seed) or summarise(config, trials)
    )
    return seeds


@pytest.mark.usefixtures("hub")
def test_every_call_form_loads_what_was_built(reduced):
    from datasets import load_dataset

    built = {path.stem: pq.read_table(path) for path in (reduced / "data").iterdir()}
    splits = load_dataset(str(reduced))
    assert list(splits) == ["trajectories", "igcv", "selection"]
    for name, split in splits.items():
        assert split.data.table.select(built[name].column_names).equals(built[name])
    assert load_dataset(str(reduced), split="igcv")["igcv"] == built["igcv"]["igcv"].to_pylist()
    assert len(built) == 7
    for name, table in built.items():
        assert load_dataset(str(reduced), name)["train"].to_list() == table.to_pylist()
    first = next(iter(load_dataset(str(reduced), split="selection", streaming=True)))
    assert built["selection"].to_pylist()[0].items() <= first.items()


@pytest.mark.usefixtures("hub")
def test_a_rebuilt_folder_loads_fresh_values(build):
    from datasets import load_dataset

    for seed in (1, 2):
        build({"a": raw(seed=seed)})
        assert load_dataset("out", "runs")["train"]["seed"] == [seed]
        assert (
            load_dataset("out", split="trajectories")["sim_risk"]
            == pq.read_table("out/data/trajectories.parquet")["sim_risk"].to_pylist()
        )


def test_csv_files_keep_the_earlier_leading_columns(reduced):
    for name, start in {
        "trajectories": "run_id,t,theory_R,theory_B,theory_V,sim_risk,sim_std,",
        "igcv": "run_id,t,true_risk,igcv,",
        "selection_summary": "run_id,t_star_theory,t_star_true,t_star_igcv,",
    }.items():
        assert (reduced / f"{name}.csv").read_text().startswith(start)


def test_a_build_holds_no_local_path(reduced):
    for name, content in contents(reduced).items():
        assert os.fsencode(reduced.parent) not in content, name
        assert os.fsencode(Path(__file__).parent.parent) + b"/" not in content, name


def test_the_published_configs_give_the_same_bytes_with_one_job_and_no_cache(reduced, tmp_path):
    flags = ["--configs", reduced / "configs.json", "--out", tmp_path / "again", "--jobs", 1, "--no-cache"]
    subprocess.run(command(*flags), check=True, env=os.environ | {"OPENBLAS_NUM_THREADS": "2"})
    assert contents(tmp_path / "again") == contents(reduced)


def test_only_edited_and_corrupt_runs_are_recomputed(build, computed, tmp_path):
    runs = {str(seed): raw(seed=seed, T=0) for seed in (1, 2, 3)}
    build(runs)
    first = contents(tmp_path / "out")
    one, two, three = (tmp_path / "cache").iterdir()
    one.write_bytes(one.read_bytes()[:-1] + b"!")
    shutil.copy(three, two)
    computed.clear()
    build(runs)
    assert (len(computed), contents(tmp_path / "out")) == (2, first)
    computed.clear()
    build(runs | {"2": raw(seed=2, T=1)})
    assert computed == [2]


@pytest.mark.parametrize("changed", ["sampler_code", "numpy", "blas"])
def test_another_environment_does_not_reuse_the_cache(build, computed, monkeypatch, changed):
    build({"a": raw()})
    other = workers.environment() | {changed: "other"}
    monkeypatch.setattr(workers, "environment", lambda: other)
    build({"a": raw()})
    assert computed == [1, 1]


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_build_leaves_no_worker_and_resumes_to_the_same_bytes(cli, tmp_path, how):
    configs = write(
        tmp_path / "runs.json",
        {"a": raw(covariance=power_law(), n=200, trials=100, sweep={"seed": list(range(16))})},
    )
    flags = ["--configs", configs, "--jobs", 2, "--cache-dir", tmp_path / "cache"]
    process = psutil.Popen(command(*flags), stderr=subprocess.PIPE, start_new_session=True)
    while not any((tmp_path / "cache").glob("*.run")):
        assert process.poll() is None
        time.sleep(0.01)
    children = process.children(recursive=True)
    (os.killpg if how == signal.SIGINT else os.kill)(process.pid, how)  # Ctrl-C reaches the whole group
    said = process.communicate(timeout=30)[1].decode()  # the pipe closes only when every child has gone
    assert len(children) >= 2
    assert not (tmp_path / "out").exists()
    if how == signal.SIGINT:
        assert (process.returncode, "error: interrupted" in said, "Traceback" in said) == (130, True, False)
    assert cli(*flags)[0] == cli("--configs", configs, "--no-cache", "--out", "calm")[0] == 0
    assert contents(tmp_path / "out") == contents(tmp_path / "calm")


def test_a_full_disk_leaves_the_previous_dataset(build, tmp_path, monkeypatch):
    build(TWO)
    before = contents(tmp_path / "out")

    def full(*arguments):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(shutil, "copyfile", full)
    status, said = build({"c": raw()})
    assert (status, "No space left" in said) == (2, True)
    assert contents(tmp_path / "out") == before
    assert not (tmp_path / ".out.selftrain/new").exists()


def test_a_second_build_is_turned_away(build, tmp_path):
    with Output(tmp_path / "out").claimed():
        status, said = build(TWO)
    assert (status, "another build" in said) == (2, True)


def test_a_kill_between_the_two_renames_is_undone(build, tmp_path):
    build(TWO)
    before = contents(tmp_path / "out")
    (tmp_path / "out").rename(tmp_path / ".out.selftrain/old")
    (tmp_path / ".out.selftrain/new").mkdir()
    with Output(tmp_path / "out").claimed():
        assert contents(tmp_path / "out") == before


def test_a_rebuild_drops_the_files_of_runs_that_are_gone(build, tmp_path):
    build(TWO)
    assert (tmp_path / "out/igcv.csv").exists()
    assert build({"a": raw()})[0] == 0
    assert set(contents(tmp_path / "out")) == {
        "manifest.json",
        *json.loads((tmp_path / "out/manifest.json").read_text())["files"],
    }
    assert not (tmp_path / "out/igcv.csv").exists()


@pytest.mark.parametrize(
    ("previous", "mine"),
    [(False, "notes.txt"), (False, "manifest.json"), (True, "plots/mine.png"), (True, "README.md")],
)
def test_a_users_file_is_never_touched(build, computed, tmp_path, previous, mine):
    if previous:
        build(TWO)
    (tmp_path / "out").mkdir(exist_ok=True)
    (tmp_path / "out" / mine).write_text("mine")
    before = contents(tmp_path / "out")
    computed.clear()
    status, said = build({"c": raw(seed=9)})
    assert (status, mine in said, computed) == (2, True, [])
    assert contents(tmp_path / "out") == before


def test_a_file_added_during_the_build_is_kept(build, tmp_path, monkeypatch):
    (tmp_path / "out").mkdir()
    summarise = workers.summarise
    monkeypatch.setattr(
        workers, "summarise", lambda *block: (tmp_path / "out/late").touch() or summarise(*block)
    )
    assert build(TWO)[0] == 2
    assert list(contents(tmp_path / "out")) == ["late"]


@pytest.mark.parametrize("out", [".", "..", "runs.json"])
def test_out_cannot_be_the_working_folder_or_a_file(build, tmp_path, out):
    assert build(TWO, "--out", out)[0] == 2
    assert list(contents(tmp_path)) == ["runs.json"]
