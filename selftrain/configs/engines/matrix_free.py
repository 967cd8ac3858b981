"""Fresh Gaussian designs with any spectrum and ridge, at O(p) a round."""

import math
from typing import TYPE_CHECKING

from selftrain.configs.engines.declaration import Cost, Engine, usual_block_size, whole_batches
from selftrain.configs.fields import PowerLaw, Spectrum
from selftrain.configs.stage import Stage
from selftrain.configs.support import ANY_COVARIANCE, ANY_COVARIANCE_FRESH, ZERO_EIGENVALUES, Support

if TYPE_CHECKING:
    from selftrain.configs.model import Config

FEATURES = {
    *ANY_COVARIANCE,
    *ANY_COVARIANCE_FRESH,
    ZERO_EIGENVALUES,
    "signal=power_law",
    "ridge",
    "ridge_fresh",
    "n_fresh",
    "pseudo_label_sigma",
    "igcv",
    "leverage=expected",
}

# A batch has enough trials to pay for each call, and few enough for their bases to stay in the cache.
LARGEST_BATCH, BATCH_FEATURES = 64, 2**15


def _limit(config: "Config") -> str | None:
    if config.igcv and config.leverage != "expected":
        return 'exact iGCV needs the matrices themselves, which "leverage": "expected" does without'
    if config.igcv and config.spikes is not None:
        return "over a unit bulk the expected leverage keeps round 0's own traces, which it cannot sample"
    return None


def batch_size(config: "Config") -> int:
    """How many trials are sampled at once. It does not change their numbers."""
    return max(1, min(LARGEST_BATCH, BATCH_FEATURES // config.p))


def _cost(config: "Config") -> Cost:
    stage, p = config.stages[-1], config.p
    slope = _slope(stage, p)
    queries = 8 + 12 * slope + slope**2 + math.sqrt(len(stage.spikes or ()))
    if stage.ridge:
        queries *= 2
    elif p < stage.rows:
        queries = 1
    seconds = 2e-5 + queries * (5e-6 + p * (8e-9 + 2e-10 * queries))
    return Cost(seconds, 8 * p * (3 * queries + 30) * (2 if config.igcv else 1))


def _slope(stage: Stage, p: int) -> float:
    """How steeply the spectrum falls around the fit's rank, as a power law's α."""
    covariance, rank = stage.covariance, stage.rank(p)
    if isinstance(covariance, PowerLaw):
        return covariance.alpha
    listed = covariance.eigenvalues if isinstance(covariance, Spectrum) else stage.spikes or ()
    ordered, fitted = sorted(listed, reverse=True), min(stage.rows, rank)
    upper, lower = (ordered[i] if i < len(ordered) else 1 for i in (fitted // 2, min(2 * fitted, rank - 1)))
    return abs(math.log(upper / lower, 4))


def _block_size(config: "Config", cost: Cost) -> float:
    return whole_batches(usual_block_size(config, cost), batch_size(config))


ENGINE = Engine("matrix_free", Support(FEATURES, _limit), _cost, _block_size)
