"""What an engine says about itself.

Costs are fits to one machine's timings. They rank engines and plan the work, and may be refitted freely.
Block and batch sizes fix the random streams and the order of the sums, so they follow from the config's
sizes alone, and a change to one changes the numbers.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from selftrain.configs.settings import Settings
from selftrain.configs.support import Support

BLOCK_FLOATS = 2**21


class Cost(NamedTuple):
    seconds: float  # per trial-round
    memory: float  # bytes


def room_for_measures(config: Settings, coordinates: int) -> float:
    """How many trials give a few MB of measures, at this many coordinates a round."""
    return BLOCK_FLOATS / ((config.T + 1) * (coordinates + 1))


def whole_batches(trials: float, batch: int) -> int:
    """About that many trials, for an engine that samples `batch` of them at once."""
    return batch * max(1, round(trials / batch))


def refuse_exact_igcv(config: Settings) -> str | None:
    """A limit of each engine that has iGCV but forms no matrix."""
    if config.igcv and config.leverage == "exact":
        return 'exact iGCV needs the matrices themselves, which "leverage": "expected" does without'
    return None


@dataclass(frozen=True)
class Engine:
    name: str  # also that of its sampler, in selftrain.generator.engines
    support: Support
    cost: Callable[[Settings], Cost]  # asked only of a config that it supports
    block_size: Callable[[Settings], float]  # in trials
    # How many of the model's coordinates it reports for each round.
    coordinates: Callable[[Settings], int] = lambda config: config.signal_length
    forms_matrices: bool = False  # so that `draw_trial` can give them
