"""Ridgeless fits to spikes over a unit bulk, at a cost that does not depend on n or p."""

from selftrain.configs import Config
from selftrain.generator.block import Block, stream
from selftrain.generator.tracked import Models, Wishart


def sample(config: Config, trials: range) -> Block:
    """A block's trials share one stream, so they depend on where the block starts and ends."""
    rng, models = stream(config.seed, trials.start), Models(config, len(trials))
    stages, others = config.stages, config.p - config.tracked - 1
    for t in range(config.T + 1):
        models.refit(t, Wishart(rng, len(trials), stages[min(t, 1)].rows, models.columns(t), others))
    return models.block
