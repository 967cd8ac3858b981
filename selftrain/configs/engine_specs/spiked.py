"""Ridgeless fits to spikes over a unit bulk, at a cost that does not depend on n or p."""

from selftrain.configs.engine_specs.spec import Cost, Engine, room_for_measures
from selftrain.configs.settings import Settings
from selftrain.configs.support import Support

FEATURES = {
    "covariance=isotropic",
    "covariance=spiked",
    "covariance_fresh=isotropic",
    "covariance_fresh=spiked",
    "signal=power_law",
    "n_fresh",
    "pseudo_label_sigma",
    "momentum",
}

# A block is sampled as vectors over its trials: enough of them to pay for each call, few enough for L2.
BLOCK_OPERATIONS, LEAST_BLOCK, MATRIX_FLOATS, RESULT_FLOATS = 10**8, 1024, 2**15, 2**22


def _limit(config: Settings) -> str | None:
    k = config.tracked
    for phase in config.phases:
        least = k + 2 if phase.noise else k + 1
        if not least <= phase.rows < config.p - k:
            return f"it needs at least {least} rows a round, and p at least {k + 1} above the rows"
    return None


def _cost(config: Settings) -> Cost:
    m = config.tracked + 1
    return Cost(3e-8 * m + 5e-9 * m**2 + 2e-9 * m**3, 64 * m**2)


def _block_size(config: Settings) -> float:
    m, rounds = config.tracked + 1, config.T + 1
    by_work = BLOCK_OPERATIONS / (rounds * (30 * m + 5 * m**2 + 2 * m**3))
    wanted = max(min(by_work, room_for_measures(config, config.signal_length)), LEAST_BLOCK)
    return min(wanted, MATRIX_FLOATS / m**2, RESULT_FLOATS / (rounds * m))


ENGINE = Engine("spiked", Support(FEATURES, _limit), _cost, _block_size, lambda config: config.tracked)
