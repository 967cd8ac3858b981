"""What an engine says about itself.

Costs are fixed fits to one machine's timings. They rank engines and size blocks of trials. An engine
that draws one stream for a whole block gives other numbers if its block size changes.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from selftrain.configs.settings import Settings
from selftrain.configs.support import Support

BLOCK_SECONDS = 0.1
BLOCK_FLOATS = 2**21


class Cost(NamedTuple):
    seconds: float  # per trial-round
    memory: float  # bytes


def usual_block_size(config: Settings, cost: Cost) -> float:
    """As many trials as take about a tenth of a second, and give a few MB of measures."""
    rounds = config.T + 1
    return min(BLOCK_SECONDS / (cost.seconds * rounds), BLOCK_FLOATS / (rounds * (config.signal_length + 1)))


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
    block_size: Callable[[Settings, Cost], float] = usual_block_size
    # How many of the model's coordinates it reports for each round.
    coordinates: Callable[[Settings], int] = lambda config: config.signal_length
    forms_matrices: bool = False  # so that `draw_trial` can give them
