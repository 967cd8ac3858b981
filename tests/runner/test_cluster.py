"""`--scheduler`, against a real Dask scheduler and workers on loopback."""

import ctypes
import json
import os
import shutil
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import psutil
import pytest
from distributed import Client

from selftrain import project
from selftrain.runner import cluster, compute
from selftrain.runner.workers import Workers
from tests.support.cases import config, contents, power_law, raw

RUNS = {"a": raw(covariance=power_law()), "b": raw(n=20, igcv=True)}
UNDER_WINE = sys.platform == "win32" and hasattr(ctypes.windll.ntdll, "wine_get_version")

pytestmark = pytest.mark.skipif(UNDER_WINE, reason="Dask waits for ever for Wine's clock to repeat a reading")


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
        environment = os.environ | {"PYTHONPATH": str(package), "DASK_TEMPORARY_DIRECTORY": str(folder)}
        processes.append(subprocess.Popen(line, cwd=folder, env=environment, stderr=subprocess.DEVNULL))
        return processes[-1]

    note = tmp_path / "scheduler.json"
    scheduler = start("scheduler", "--port", "0", "--scheduler-file", note)
    until(lambda: scheduler.poll() is not None or (note.exists() and note.read_text().endswith("}")))
    address = json.loads(note.read_text())["address"]
    yield address, lambda **options: start("worker", address, "--nthreads", "1", "--no-nanny", **options)
    for process in processes:
        process.kill()
        process.wait()


def test_workers_that_join_late_all_get_work_and_one_may_be_lost(dask, computed, monkeypatch):
    address, worker = dask
    runs = {
        str(seed): config(covariance=power_law(), seed=seed, trials=2)
        for seed in range(3 * cluster.UNITS_AHEAD)
    }
    monkeypatch.setattr("selftrain.runner.UNIT_SECONDS", 0)  # a unit for each run
    first = worker()

    def grow_then_shrink(client):
        """The first worker is frozen, with work in hand, until two more have joined and both computed."""
        try:
            until(lambda: any(client.processing().values()))
            worker(), worker()
            until(lambda: sum(map(bool, client.has_what().values())) == 2)
        finally:
            first.kill()

    with (
        closing(cluster.Cluster(address)) as workers,
        Client(address) as client,
        ThreadPoolExecutor() as aside,
    ):
        psutil.Process(first.pid).suspend()
        change = aside.submit(grow_then_shrink, client)
        there = compute(runs, workers)
        change.result()
    assert computed == []
    here = compute(runs, Workers(1))
    assert all(np.array_equal(there[run].means["risk"], here[run].means["risk"]) for run in runs)


def until(condition):
    assert any(condition() or time.sleep(0.05) for _ in range(1200))


def test_a_cluster_of_one_worker_gives_the_local_bytes_and_the_client_computes_nothing(
    build, dask, computed, tmp_path
):
    address, worker = dask
    worker()
    status, said = build(RUNS, "--scheduler", address)
    assert (status, computed) == (0, []), said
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
