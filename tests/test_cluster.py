"""`--scheduler`, against a real Dask scheduler and workers on loopback."""

import json
import os
import shutil
import socket
import subprocess
import sys
import threading
import time

import pytest
from cases import contents, power_law, raw

from selftrain import project
from selftrain.runner import cluster

RUNS = {
    "a": raw(covariance=power_law(), n=200, trials=150, sweep={"seed": list(range(10))}),
    "b": raw(igcv=True),
}


@pytest.fixture
def dask(tmp_path):
    """The scheduler's address, and a way to start a worker in a folder of its own."""
    processes = []

    def start(*arguments, package=project.ROOT):
        folder = tmp_path / f"node{len(processes)}"
        folder.mkdir()
        line = [
            sys.executable,
            "-m",
            "dask",
            *arguments,
            "--host",
            "127.0.0.1",
            "--no-dashboard",
            "--dashboard-address",
            "127.0.0.1:0",
        ]
        processes.append(
            subprocess.Popen(
                line, cwd=folder, env=os.environ | {"PYTHONPATH": str(package)}, stderr=subprocess.DEVNULL
            )
        )
        return processes[-1]

    note = tmp_path / "scheduler.json"
    scheduler = start("scheduler", "--port", "0", "--scheduler-file", note)
    while not (note.exists() and note.read_text().endswith("}")):
        assert scheduler.poll() is None
        time.sleep(0.05)
    address = json.loads(note.read_text())["address"]
    yield address, lambda **options: start("worker", address, "--nthreads", "1", "--no-nanny", **options)
    for process in processes:
        process.kill()
        process.wait()


def test_a_cluster_that_loses_a_worker_gives_the_local_bytes(build, dask, tmp_path):
    from distributed import Client

    address, worker = dask
    doomed, _ = worker(), worker()
    with Client(address) as client:
        client.wait_for_workers(2, timeout=60)
    finished_at_kill = []

    def kill_midway():
        for _ in range(3000):
            if finished := len(list((tmp_path / "cache").glob("*.run"))):
                doomed.kill()
                return finished_at_kill.append(finished)
            time.sleep(0.02)
        return None

    killer = threading.Thread(target=kill_midway)
    killer.start()
    status, said = build(RUNS, "--scheduler", address)
    killer.join()
    assert status == 0, said
    assert finished_at_kill[0] < 8
    assert build(RUNS, "--no-cache", "--out", "local")[0] == 0
    assert contents(tmp_path / "out") == contents(tmp_path / "local")


def test_a_worker_with_another_version_is_named(build, dask, tmp_path):
    address, worker = dask
    for name, path in project.source_files().items():
        (tmp_path / "other" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, tmp_path / "other" / name)
    (tmp_path / "other/selftrain/generator/__init__.py").write_text("SAMPLER_VERSION = 99")
    worker(package=tmp_path / "other")
    status, said = build(RUNS, "--scheduler", address)
    assert (status, "has another version" in said) == (2, True)


def test_an_unreachable_scheduler(build, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.3)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        status, said = build(RUNS, "--scheduler", f"127.0.0.1:{closed.getsockname()[1]}")
    assert (status, "no Dask scheduler answers" in said) == (2, True)
