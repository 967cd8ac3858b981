"""Worker processes on this machine, which leave Ctrl-C to their parent and never outlive it."""

import multiprocessing
import os
import signal
import threading
import time
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from multiprocessing import resource_tracker

import joblib
import psutil
from joblib.externals.loky import get_reusable_executor

WATCH_SECONDS = 0.2  # how often a worker looks for its parent


def in_processes[Task, Result](
    work: Callable[[Task], Result], tasks: Iterable[Task], jobs: int
) -> Generator[Result]:
    """`map(work, tasks)` on `jobs` processes. The main process keeps them for its next call."""
    calls = (joblib.delayed(work)(task) for task in tasks)
    with (
        warnings.catch_warnings(),
        joblib.parallel_config("loky", inner_max_num_threads=1, initializer=_follow, initargs=(os.getpid(),)),
        ExitStack() as cleanup,
    ):
        warnings.filterwarnings("ignore", ".*adjusting the input task iterator")  # said after Ctrl-C
        with _ctrl_c_postponed():
            results = joblib.Parallel(jobs, return_as="generator", batch_size=1)(calls)
            cleanup.enter_context(closing(results))
        yield from results
    if multiprocessing.parent_process():  # a pool's process could not end until its idle workers timed out
        get_reusable_executor(reuse=True).terminate()


@contextmanager
def _ctrl_c_postponed() -> Iterator[None]:
    """Hold back Ctrl-C until the block ends. Processes that are started in the block never receive it."""
    if threading.current_thread() is not threading.main_thread() or not hasattr(signal, "pthread_sigmask"):
        yield
        return
    resource_tracker.ensure_running()  # starting it later would lift the mask
    pressed = threading.Event()
    handler = signal.signal(signal.SIGINT, lambda *_: pressed.set())
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})  # children inherit it
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        signal.signal(signal.SIGINT, handler)
    if pressed.is_set():
        signal.raise_signal(signal.SIGINT)


def _follow(parent: int) -> None:
    """In a worker: leave Ctrl-C to the parent, and exit when the parent is gone, however it ended."""

    def watch() -> None:
        # os.getppid() would not do: on Windows it stays the same after the parent has died.
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(WATCH_SECONDS)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
