"""Ridgeless fits to spikes over a unit bulk, at a cost that does not depend on n or p."""

from typing import TYPE_CHECKING

from selftrain.configs.engines.declaration import Cost, Engine, usual_block_size
from selftrain.configs.support import Support

if TYPE_CHECKING:
    from selftrain.configs.model import Config

FEATURES = {
    "covariance=isotropic",
    "covariance=spiked",
    "covariance_fresh=isotropic",
    "covariance_fresh=spiked",
    "signal=power_law",
    "n_fresh",
    "pseudo_label_sigma",
}

# A block is sampled as vectors over its trials: enough of them to pay for each call, few enough for L2.
LEAST_BLOCK, MATRIX_FLOATS, RESULT_FLOATS = 1024, 2**15, 2**22


def _limit(config: "Config") -> str | None:
    k = config.tracked
    for stage in config.stages:
        least = k + 2 if stage.noise else k + 1
        if not least <= stage.rows < config.p - k:
            return f"it needs at least {least} rows a round, and p at least {k + 1} above the rows"
    return None


def _cost(config: "Config") -> Cost:
    """It sizes the blocks, and so fixes the random streams: a change to it changes the numbers."""
    m = config.tracked + 1
    return Cost(3e-8 * m + 5e-9 * m**2 + 2e-9 * m**3, 64 * m**2)


def _block_size(config: "Config", cost: Cost) -> float:
    m = config.tracked + 1
    wanted = max(usual_block_size(config, cost), LEAST_BLOCK)
    return min(wanted, MATRIX_FLOATS / m**2, RESULT_FLOATS / ((config.T + 1) * m))


ENGINE = Engine("spiked", Support(FEATURES, _limit), _cost, _block_size, lambda config: config.tracked)
