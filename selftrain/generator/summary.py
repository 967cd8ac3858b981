"""Trials reduced to moments, block by block, so that memory does not grow with their number."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from selftrain.configs import Config
from selftrain.configs.engines import cost
from selftrain.generator import engines
from selftrain.generator.block import Block
from selftrain.generator.spectrum import Array
from selftrain.generator.threads import one_blas_thread

KEPT_TRIALS = 3  # published one by one; an iGCV run keeps all


@dataclass(frozen=True)
class Summary:
    """By measure: means, sums of squared deviations, and the kept trials.

    The measures are the block's, and `rise`: the risk's change from each round to the next.
    """

    trials: int
    means: dict[str, Array]
    squares: dict[str, Array]
    kept: Block

    def std(self, measure: str) -> Array:
        """Over trials. NaN, which the tables publish as null, if there is only one."""
        return np.sqrt(self.squares[measure] / (self.trials - 1 or np.nan))

    def se(self, measure: str) -> Array:
        return np.asarray(self.std(measure) / np.sqrt(self.trials))


def blocks(config: Config) -> Iterator[range]:
    """Blocks of trials, fixed by the config alone: about a tenth of a second and a few MB each."""
    rounds = config.T + 1
    size = min(0.1 / (cost(config).seconds * rounds), 2**21 / (rounds * (len(config.signal) + 1)))
    if config.engine == "spiked":  # vectorised over trials: enough to pay for each call, few enough for L2
        size = min(
            max(size, 1024), 2**15 / (config.tracked + 1) ** 2, 2**22 / (rounds * (config.tracked + 1))
        )
    step = max(1, int(size))
    return (range(start, min(start + step, config.trials)) for start in range(0, config.trials, step))


def summarise(config: Config, trials: range) -> Summary:
    """Sample one block."""
    sample = engines.load(config.engine)
    with one_blas_thread():
        block = sample(config, trials)
    keep = len(trials) if config.igcv else max(0, KEPT_TRIALS - trials.start)
    kept: Block = {name: block[name][:, :keep].copy() for name in ("risk", "igcv") if name in block}
    block["rise"] = np.diff(block["risk"], axis=0)
    means, squares = {}, {}
    for name, values in block.items():
        means[name] = values.mean(axis=-1)
        values -= means[name][..., None]
        squares[name] = np.einsum("...b,...b->...", values, values)
    return Summary(len(trials), means, squares, kept)


def merge(summaries: Iterable[Summary]) -> Summary:
    """Pool a run's blocks in order, by the update of Chan, Golub and LeVeque."""
    count, means, squares, kept = 0, dict[str, Array](), dict[str, Array](), []
    for block in summaries:
        share = block.trials / (count + block.trials)
        for name, mean in block.means.items():
            shift = mean - means.get(name, 0.0)
            means[name] = means.get(name, 0.0) + share * shift
            squares[name] = squares.get(name, 0.0) + block.squares[name] + count * share * shift**2
        count += block.trials
        if block.kept["risk"].size:
            kept.append(block.kept)
    return Summary(count, means, squares, {name: np.hstack([k[name] for k in kept]) for name in kept[0]})
