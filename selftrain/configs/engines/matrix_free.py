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
    floats = _basis_floats(config) + WORKING_VECTORS * config.p + (config.T + 1) * config.signal_length
    return max(1, min(LARGEST_BATCH, int(BATCH_FLOATS / floats)))


def _basis_floats(config: "Config") -> float:
    """The vectors and weights of one trial's bases. iGCV keeps round 0's beside each later round's."""
    p, floats = config.p, []
    for t, stage in enumerate(config.stages):
        kept, size = config.igcv and t == 0, 2 * _queries(stage, p)
        if kept:
            size += min(config.T, p)
        bases = 2 if stage.ridge or kept else 1
        floats.append(bases * size * (p + size))
    return sum(floats) if config.igcv else max(floats)


def _cost(config: "Config") -> Cost:
    p, batch = config.p, batch_size(config)

    def step(size: float) -> float:
        """Adding a direction and its partner to bases of that size."""
        return 2.2e-6 + 5.5e-5 / batch + 8e-9 * p + 2.7e-10 * size * (p + 9 * size)

    seconds = []
    for t, stage in enumerate(config.stages):
        queries = _queries(stage, p)
        steps = 2 * queries if stage.ridge or (config.igcv and t == 0) else queries
        drawing = 1e-5 + 1e-8 * p if queries or stage.noise else 0
        seconds.append(drawing + 2e-9 * p + 5e-7 + steps * step(min(queries, p)))
    mean = (seconds[0] + config.T * seconds[-1]) / (config.T + 1)
    if config.igcv:
        mean += step(min(2 * _queries(config.stage(0), p) + config.T / 2, p))
    return Cost(mean, 8 * (2 * _basis_floats(config) + WORKING_VECTORS * p))  # a growing basis is copied


def _queries(stage: Stage, p: int) -> float:
    """About how many a round takes: more on a steep spectrum, and fewer when the fit keeps most of it."""
    left_out = 1 - stage.rows / stage.rank(p)
    if left_out < 0 and not stage.ridge:
        return 0
    flat = 6 if stage.spikes is None else 1 + 6 * math.pow(len(stage.spikes), 0.25)
    return (flat + 14 * _slope(stage, p)) * (0.75 if stage.ridge else math.pow(2 * left_out, 0.35))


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
