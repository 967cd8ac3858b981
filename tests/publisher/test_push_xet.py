"""Transfers through the real hf_xet, and whole builds pushed from the command line."""

import _thread
import json
import shutil
import signal
import subprocess
import sys
import threading
import time
from queue import Queue

import datasets
import numpy as np
import pyarrow.parquet as pq
import pytest

from selftrain import project
from selftrain.errors import HubError
from selftrain.manifest import Manifest
from selftrain.publisher import Target, connection, publish, writing
from tests.support.cases import raw, rehash, released, write
from tests.support.pushes import MORE_RUNS, REPO, read, stored
from tests.support.standin import Reply, refusal


@pytest.mark.parametrize("route", ["xet_token", "xorb", "shard"])
@pytest.mark.parametrize("fault", [429, 503, "drop", "hang"])
def test_a_passing_fault_in_xet_is_announced_and_retried(
    hub, repo, tiny_build, monkeypatch, capsys, route, fault
):
    if fault == "hang":
        monkeypatch.setattr(connection, "TIMEOUT", 1)
    hub.fail(route, fault, times=2)
    publish(tiny_build(MORE_RUNS), Target(REPO))
    assert stored(repo) == read(tiny_build(MORE_RUNS))
    assert "trying again in" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("route", "cause"),
    [
        ("xet_token", "answered 503"),
        ("xorb", "Xet storage failed.*503"),
        ("shard", "Xet storage failed.*503"),
    ],
)
def test_a_lasting_fault_in_xet_ends_the_push_with_its_cause(hub, repo, tiny_build, route, cause):
    hub.fail(route, 503, times=99)
    with pytest.raises(HubError, match=rf"(?s){cause}.*5 tries.*Nothing was committed"):
        publish(tiny_build(MORE_RUNS), Target(REPO))
    assert len(repo.commits) == 1


def test_a_rate_limit_on_xets_token_is_waited_out(hub, repo, tiny_build, waits, monkeypatch, capsys):
    def sleep(seconds):
        waits.append(seconds)
        if sum(waits) > 290:
            hub.faults.clear()

    monkeypatch.setattr(connection, "sleep", sleep)
    hub.fail("xet_token", Reply({"error": "Slow down"}, 429, {"RateLimit": '"api";r=0;t=290'}), times=99)
    publish(tiny_build(MORE_RUNS), Target(REPO))
    assert (waits, stored(repo)) == ([291], read(tiny_build(MORE_RUNS)))
    assert "(Slow down); trying again in 291 seconds" in capsys.readouterr().err


@pytest.mark.parametrize(("status", "reason"), [(401, "The token has expired"), (403, "The storage is full")])
def test_a_refusal_of_xets_token_stops_at_once_with_its_reason(hub, repo, tiny_build, waits, status, reason):
    hub.fail("xet_token", refusal(status, reason), times=99)
    with pytest.raises(HubError, match=rf"{status} .*\({reason}\).*\nNothing was committed"):
        publish(tiny_build(MORE_RUNS), Target(REPO))
    assert (waits, len(repo.commits)) == ([], 1)


def test_a_fault_in_xet_is_no_refusal_to_the_author_of_a_pull_request(hub, tiny_build, waits):
    repo = hub.create("other/data")
    hub.fail("shard", 503)
    publish(tiny_build(), Target("other/data", create_pr=True))
    assert (waits, stored(repo, "refs/pr/1")) == ([2], read(tiny_build()))


STALLED = """
import sys
from pathlib import Path
from selftrain.errors import HubError
from selftrain.publisher import Target, connection, publish
connection.TIMEOUT, connection.ATTEMPTS, connection.LONGEST_WAIT = 2, 1, 0
try:
    publish(Path(sys.argv[1]), Target(sys.argv[2]))
except HubError as error:
    print(error)
    sys.exit(error.status)
"""


def test_a_program_whose_transfer_stalls_for_good_still_exits(hub, repo, tiny_build):
    hub.fail("shard", "hang", times=99)
    line = [sys.executable, "-c", STALLED, tiny_build(MORE_RUNS), REPO]
    done = subprocess.run(line, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (3, "")
    assert "did not end within 2 seconds" in done.stdout


def test_ctrl_c_cancels_a_transfer_that_is_under_way(hub, repo, tiny_build, monkeypatch):
    cancelled, was_cancelled = threading.Event(), Queue()

    def stalled_transfer(*_, **__):
        time.sleep(0.2)  # for the main thread to start waiting
        _thread.interrupt_main()  # like Ctrl-C on Windows, this wakes no thread that waits
        was_cancelled.put(cancelled.wait(20))

    monkeypatch.setattr("huggingface_hub.HfApi.preupload_lfs_files", stalled_transfer)
    monkeypatch.setattr(writing, "_cancel_transfers", cancelled.set)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # `pytest &` would ignore it
    try:
        with pytest.raises(KeyboardInterrupt):
            publish(tiny_build(MORE_RUNS), Target(REPO))
    finally:
        signal.signal(signal.SIGINT, handler)
    assert (was_cancelled.get(), len(repo.commits)) == (True, 1)


def test_files_go_in_batches(hub, tiny_build, monkeypatch):
    monkeypatch.setattr(writing, "BATCH_BYTES", 150_000)
    floats = np.random.default_rng(0).random(50_000, np.float32).reshape(2, -1)  # Xet regroups their bytes
    folder = tiny_build(extra={f"plots/{i}.png": part.tobytes() for i, part in enumerate(floats)})
    publish(folder, Target(REPO))
    assert stored(hub.repos[REPO]) == read(folder)
    assert (hub.requests.count("shard"), hub.requests.count("commit")) == (2, 1)


@pytest.mark.parametrize("xet_only", [False, True], ids=["with SHA-256", "Xet hashes only"])
def test_a_pull_request_a_push_verifying_and_loading_all_work_through_xet(hub, cli, tmp_path, xet_only):
    hub.xet_only = xet_only
    repo = hub.create(REPO)
    push = [
        "--configs",
        write(tmp_path / "runs.json", {"a": raw(seed=int(xet_only))}),
        "--push",
        "--repo-id",
        REPO,
    ]
    assert cli(*push, "--create-pr")[0] == 0
    built = read(tmp_path / "out")
    (tmp_path / "out/.DS_Store").touch()
    assert cli(*push)[0] == 0
    assert stored(repo) == stored(repo, "refs/pr/1") == built
    repo.commit({"data/.DS_Store": b""})
    assert cli("--verify", REPO)[0] == 0
    risks = pq.read_table(tmp_path / "out/data/trajectories.parquet")["sim_risk"].to_pylist()
    assert datasets.load_dataset(REPO, split="trajectories")["sim_risk"] == risks
    assert {"xorb", "shard", "reconstruction", "fetch"} <= set(hub.requests)
    assert not {"batch", "upload"} & set(hub.requests)


def test_a_plain_push_replaces_a_format_1_release_which_keeps_its_tag(hub, cli, tmp_path):
    old = released(1, tmp_path / "old")
    repo = hub.create(REPO, read(old))
    runs = json.loads((old / "configs.json").read_text())
    next(iter(runs.values()))["seed"] += 1
    status, said = cli("--configs", write(tmp_path / "runs.json", runs), "--push", "--repo-id", REPO)
    assert (status, "Runs measured anew (1)" in said) == (0, True), said
    assert stored(repo) == read(tmp_path / "out")
    assert stored(repo, Manifest.read(old).release) == read(old)


def test_a_plain_push_of_the_same_runs_replaces_a_format_2_release(hub, cli, tmp_path):
    old = tmp_path / "old"
    shutil.unpack_archive(project.ROOT / "tests/data/format2.zip", old)
    runs = json.loads((old / "configs.json").read_text())
    del runs["rising"], runs["rounded"]  # later releases refuse the one, and read the other differently
    configs = write(old / "configs.json", runs)
    rehash(old)
    repo = hub.create(REPO, read(old))
    status, said = cli("--configs", configs, "--push", "--repo-id", REPO)
    assert (status, "anew" in said) == (0, False), said
    assert stored(repo) == read(tmp_path / "out") != read(old)
    assert stored(repo, Manifest.read(old).release) == read(old)
