"""Local worker processes: they start, stop and end cleanly."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest

from selftrain import project
from selftrain.runner import compute, processes, workers
from tests.support.cases import command, config, contents, needs_posix, power_law, raw, write


def start_as_in_a_terminal(flags):
    """A build that hears Ctrl-C. One started by `pytest &` in a script would inherit that it is ignored."""
    hear_ctrl_c = None if sys.platform == "win32" else lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    return psutil.Popen(
        command(*flags), stderr=subprocess.PIPE, text=True, start_new_session=True, preexec_fn=hear_ctrl_c
    )


SENDS_CTRL_C = needs_posix("it sends SIGINT to a group of processes")


@pytest.mark.parametrize("how", [pytest.param("Ctrl-C", marks=SENDS_CTRL_C), "killed"])
def test_a_stopped_build_leaves_no_worker_and_resumes_to_the_same_bytes(cli, tmp_path, how):
    configs = write(
        tmp_path / "runs.json",
        {"a": raw(covariance=power_law(), n=200, trials=100, sweep={"seed": list(range(16))})},
    )
    flags = ["--configs", configs, "--jobs", 2, "--cache-dir", tmp_path / "cache"]
    process = start_as_in_a_terminal(flags)
    while not any((tmp_path / "cache").glob("*.run")):
        assert process.poll() is None
        time.sleep(0.01)
    children = process.children(recursive=True)
    if how == "Ctrl-C":
        os.killpg(process.pid, signal.SIGINT)  # it reaches the whole group
    else:
        process.kill()
    said = process.communicate(timeout=30)[1]  # the pipe closes only when every child has gone
    assert len(children) >= 2
    assert not (tmp_path / "out").exists()
    if how == "Ctrl-C":
        assert (process.returncode, "error: interrupted" in said, "Traceback" in said) == (130, True, False)
    assert cli(*flags)[0] == cli("--configs", configs, "--no-cache", "--out", "calm")[0] == 0
    assert contents(tmp_path / "out") == contents(tmp_path / "calm")


@SENDS_CTRL_C
def test_ctrl_c_while_workers_start_gives_the_one_line_message(tmp_path):
    configs = write(tmp_path / "runs.json", {"a": raw(covariance=power_law(), trials=10**6)})
    flags = ["--configs", configs, "--jobs", 2, "--no-cache", "--out", tmp_path / "out"]
    process = start_as_in_a_terminal(flags)
    while not any(is_loading_libraries(child) for child in process.children()):
        assert process.poll() is None
        time.sleep(0.005)
    os.killpg(process.pid, signal.SIGINT)
    assert process.communicate(timeout=60)[1] == "error: interrupted; run the same command to resume\n"


def is_loading_libraries(child):
    """Then Python has its own handler for Ctrl-C, and our initializer has yet to run."""
    with suppress(psutil.Error):
        return "--process-name" in child.cmdline() and child.memory_info().rss > 20e6
    return False


FOLLOWER = """
import os, sys, time
from selftrain.runner.processes import _follow

parent = int(sys.argv[1])
os.getppid = lambda: parent
_follow(parent)
print(flush=True)
time.sleep(60)
"""


def test_a_worker_ends_with_its_parent_though_getppid_never_changes_as_on_windows():
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as parent:
        line = [sys.executable, "-c", FOLLOWER, str(parent.pid)]
        with subprocess.Popen(line, stdout=subprocess.PIPE, cwd=project.ROOT) as worker:
            worker.stdout.readline()
            with pytest.raises(subprocess.TimeoutExpired):
                worker.wait(2 * processes.WATCH_SECONDS)
            parent.kill()
            assert worker.wait(30) == 1


IN_A_POOL = """
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from selftrain import simulate
from selftrain.runner import workers

def risk(jobs):
    workers.START_SECONDS = 0
    return simulate({config}, jobs).sim_risk.tolist()

if __name__ == "__main__":
    fork = multiprocessing.get_context("fork")
    with ProcessPoolExecutor(1, fork) as executor:
        assert executor.submit(risk, 2).result() == risk(1)
    with fork.Pool(1) as daemons:
        assert daemons.apply(risk, [2]) == risk(1)
"""


@needs_posix("it forks")
def test_a_pool_that_simulates_closes_without_waiting_for_idle_workers(tmp_path):
    (tmp_path / "pool.py").write_text(IN_A_POOL.format(config=raw()))
    line = [sys.executable, "-W", "ignore::DeprecationWarning", tmp_path / "pool.py"]
    done = subprocess.run(line, capture_output=True, timeout=120)  # they would idle for 300 seconds
    assert (done.returncode, done.stderr) == (0, b"")


def test_the_command_line_limits_accelerate_before_numpy_loads():
    script = (
        "import os, sys; from selftrain.cli import main; main(['--jobs', '0']); "
        "print(os.environ['VECLIB_MAXIMUM_THREADS'], 'numpy' in sys.modules)"
    )
    unlimited = os.environ | {"VECLIB_MAXIMUM_THREADS": "8"}
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, env=unlimited)
    assert done.stdout == "1 False\n"


def test_one_long_block_shows_a_running_clock(terminal, monkeypatch):
    summarise = workers.summarise

    def slow(*block):
        assert terminal.shows("Simulating   0%")
        return summarise(*block)

    monkeypatch.setattr(workers, "summarise", slow)
    with terminal:
        assert compute({"a": config()}, workers.Workers(1))["a"].trials == 50
