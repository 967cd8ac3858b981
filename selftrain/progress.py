"""Progress bars. They go to stderr, only in a terminal or a notebook, and only for work that lasts."""

import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager

from tqdm import tqdm

QUIET_SECONDS = 1.0  # work that ends sooner shows nothing
TICK_SECONDS = 0.5  # how often the clock is redrawn while one step goes on


def progress[T](items: Iterable[T], label: str, total: int | None = None) -> Iterator[T]:
    """Yield `items` under a bar. `total` is their number, if they have no length."""
    if total is None and isinstance(items, Sized):
        total = len(items)
    with meter(label, total) as advance:
        for item in items:
            yield item
            advance(1)


@contextmanager
def meter(label: str, total: float | None = None) -> Iterator[Callable[[float], object]]:
    """Show a bar while the block runs, and yield the function that advances it.

    With no total, the bar is only a clock. The clock ticks however long one step takes, so that the
    program never looks stuck.
    """
    layout = "{desc} {percentage:3.0f}% |{bar}| {elapsed}<{remaining}" if total else "{desc} {elapsed}"
    with tqdm(
        desc=label,
        total=total,
        bar_format=layout,
        delay=QUIET_SECONDS,
        disable=False if "ipykernel" in sys.modules else None,
        leave=False,
        miniters=0,
        smoothing=0,
    ) as bar:
        if bar.disable:
            yield lambda amount: None
            return
        updating, finished = threading.Lock(), threading.Event()

        def advance(amount: float) -> None:
            with updating:
                bar.update(min(amount, total - bar.n) if total else amount)  # estimates can overshoot

        def tick() -> None:
            while not finished.wait(TICK_SECONDS):
                advance(0)

        ticker = threading.Thread(target=tick, daemon=True)
        ticker.start()
        try:
            yield advance
        finally:
            finished.set()
            ticker.join()
