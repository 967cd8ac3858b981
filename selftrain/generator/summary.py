"""Trials reduced to moments, block by block, so that memory does not grow with their number."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from selftrain.configs import Config
from selftrain.configs.engine_specs import ENGINES
from selftrain.generator import engines
from selftrain.generator.blas import one_blas_thread
from selftrain.generator.block import Block, Measure
from selftrain.generator.spectrum import Array
from selftrain.generator.stopping import scores


@dataclass(frozen=True)
class Summary:
    """By measure: means, sums of squared deviations, and the trials that are published one by one."""

    trials: int
    means: Block
    squares: Block
    kept: Block

    def std(self, measure: Measure) -> Array:
        """Over trials. NaN, which the tables publish as null, if there is only one."""
        return np.sqrt(self.squares[measure] / (self.trials - 1 or np.nan))

    def se(self, measure: Measure) -> Array:
        return np.asarray(self.std(measure) / np.sqrt(self.trials))


def blocks(config: Config) -> Iterator[range]:
    """Blocks of trials, fixed by the config alone."""
    step = max(1, int(ENGINES[config.engine].block_size(config)))
    return (range(start, min(start + step, config.trials)) for start in range(0, config.trials, step))


def summarise(config: Config, trials: range) -> Summary:
    """Sample one block."""
    sample = engines.load(config.engine)
    with one_blas_thread():
        block = sample(config, trials)
    return reduce(config, block, trials.start)


def reduce(config: Config, block: Block, first_trial: int) -> Summary:
    """The moments of a block, whose arrays it uses up."""
    keep = max(0, config.published_trials - first_trial)
    published: list[Measure] = ["risk", *scores.scored_rules(config)]
    kept = {name: block[name][:, :keep].copy() for name in published}
    block["rise"] = np.diff(block["risk"], axis=0)
    if config.igcv:
        block |= scores.scores(config, block)
    means, squares = Block(), Block()
    for name, values in block.items():
        means[name] = values.mean(axis=-1)
        values -= means[name][..., None]
        squares[name] = np.einsum("...b,...b->...", values, values)
    return Summary(block["risk"].shape[-1], means, squares, kept)


def merge(summaries: Iterable[Summary]) -> Summary:
    """Pool a run's blocks in order, by the update of Chan, Golub and LeVeque."""
    count, means, squares, kept = 0, Block(), Block(), []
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
