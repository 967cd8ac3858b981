"""Spikes over a unit bulk, with ridge, a filter, rescaling or iGCV's expected leverage, at O(n) a round."""

from selftrain.configs.engine_specs import spiked
from selftrain.configs.engine_specs.spec import (
    BLOCK_FLOATS,
    Cost,
    Engine,
    refuse_exact_igcv,
    room_for_measures,
    whole_batches,
)
from selftrain.configs.settings import Settings
from selftrain.configs.support import Support

FEATURES = {*spiked.FEATURES, "ridge", "ridge_fresh", "keep_share", "rescale", "igcv", "leverage=expected"}

# With fewer columns than rows BBᵀ is singular, and a fit is accurate to about 1e-16 over the ridge.
LEAST_TALL_RIDGE = 1e-6
BLOCK_ROWS = 2**22  # over a block's trials and rounds
BATCH_FLOATS = 2**18  # in a batch's explicit columns: enough to pay for each call, and a few MB in all

# Seconds for one row of a design: its entries of B, and each explicit column's draw and solve.
BIDIAGONAL, COLUMN, COLUMN_PAIR = 2.5e-8, 1.4e-8, 3e-11
SCORED, SCORED_COLUMN = 1e-8, 2e-10  # the same, to try a round's model on the labelled rows
KEPT_PREDICTION = 2e-8  # the same, to draw a prediction that a filter keeps
BATCH_COLUMN = 4e-5  # seconds for the calls that a batch shares in a round, by column


def _limit(config: Settings) -> str | None:
    k = config.tracked
    if config.p < k + 2 or any(phase.rows < k + 2 for phase in config.phases):
        return f"it needs p, and each round's rows, to be at least {k + 2}"
    if any(phase.rows >= config.p - k and phase.ridge < LEAST_TALL_RIDGE for phase in config.phases):
        return f"it needs p at least {k + 1} above the rows, or a ridge of at least {LEAST_TALL_RIDGE:g}"
    return refuse_exact_igcv(config)


def _explicit_rows(config: Settings) -> int:
    """The longest vectors that it forms. A plain ridgeless round forms none, unless its rows are kept."""
    lengths = [phase.rows for phase in config.phases if phase.ridge or phase.keep_share < 1]
    if config.keeps_labelled_rows:
        lengths.append(config.n)
    return max(lengths, default=1)


def batch_size(config: Settings) -> int:
    """How many trials are sampled at once. It fixes the random streams."""
    columns = config.tracked + 2
    by_design = BATCH_FLOATS // (columns * (_explicit_rows(config) + columns))
    return max(1, min(by_design, BLOCK_FLOATS // (columns * (config.T + 1))))


def _cost(config: Settings) -> Cost:
    columns = config.tracked + 2
    small_solve = spiked.ENGINE.cost(config).seconds + BATCH_COLUMN * columns / batch_size(config)
    per_row = BIDIAGONAL + COLUMN * columns + COLUMN_PAIR * columns**2
    first = config.n * per_row if config.ridge or config.keeps_labelled_rows else 0
    later = config.n_fresh * per_row if config.phase(1).ridge else 0
    if config.keep_share < 1:
        later += config.n_fresh * KEPT_PREDICTION
    scoring = config.n * (SCORED + SCORED_COLUMN * columns) if config.keeps_labelled_rows else 0
    seconds = small_solve + scoring + (first + config.T * later) / (config.T + 1)
    vectors = 5 * columns + 25  # of round 0's design and a later one, with their factors and solves
    return Cost(seconds, 8 * vectors * _explicit_rows(config) + spiked.ENGINE.cost(config).memory)


def _block_size(config: Settings) -> float:
    by_work = BLOCK_ROWS / ((config.T + 1) * _explicit_rows(config))
    return whole_batches(min(by_work, room_for_measures(config, config.tracked + 1)), batch_size(config))


ENGINE = Engine("bidiagonal", Support(FEATURES, _limit), _cost, _block_size, lambda config: config.tracked)
