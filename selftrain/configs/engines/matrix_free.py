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
LARGEST_BATCH, BATCH_FLOATS = 96, 2**21
WORKING_VECTORS = 16  # of length p, beside the bases


def _limit(config: "Config") -> str | None:
    if config.igcv and config.leverage != "expected":
        return 'exact iGCV needs the matrices themselves, which "leverage": "expected" does without'
    if config.igcv and config.spikes is not None:
        return "over a unit bulk the expected leverage keeps round 0's own traces, which it cannot sample"
    return None


def batch_size(config: "Config") -> int:
    """How many trials are sampled at once. It does not change their numbers."""
    measures = (config.T + 1) * config.signal_length
    return max(1, min(LARGEST_BATCH, int(BATCH_FLOATS / (_floats(config) + measures))))


def _floats(config: "Config") -> float:
    """What one trial holds: its bases' vectors and weights, with round 0's kept if there is iGCV."""
    p, floats = config.p, []
    for t, stage in enumerate(config.stages):
        kept, size = config.igcv and t == 0, 2 * _queries(stage, p)
        if kept:
            size += min(config.T, p)
        bases = 2 if stage.ridge or kept else 1
        floats.append(bases * size * (p + size))
    return WORKING_VECTORS * p + (sum(floats) if config.igcv else max(floats))


def _cost(config: "Config") -> Cost:
    p, batch = config.p, batch_size(config)

    def step(size: float) -> float:
        """Adding a direction and its partner to bases of that size."""
        return 2.6e-6 + 5.5e-5 / batch + 8e-9 * p + 3e-10 * size * (p + 3 * size)

    seconds = []
    for t, stage in enumerate(config.stages):
        queries = _queries(stage, p)
        steps = 2 * queries if stage.ridge or (config.igcv and t == 0) else queries
        seconds.append(1e-5 + 4e-9 * p + steps * step(min(queries, p)))
    mean = (seconds[0] + config.T * seconds[-1]) / (config.T + 1)
    if config.igcv:
        mean += step(min(2 * _queries(config.stage(0), p) + config.T / 2, p))
    return Cost(mean, 20 * _floats(config))  # a basis that grows is held 2.5 times over


def _queries(stage: Stage, p: int) -> float:
    """About how many a round takes. The series converges slowly where the spectrum is steep."""
    if stage.rows > stage.rank(p) and not stage.ridge:
        return 0
    if stage.spikes is not None:
        return 1 + 6 * math.pow(len(stage.spikes), 0.25) + 14 * _slope(stage, p)
    queries = 6 + 14 * _slope(stage, p)
    return 0.8 * queries if stage.ridge else queries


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
