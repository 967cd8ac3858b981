"""Fresh Gaussian designs with any spectrum and ridge, at O(p) a round."""

import math
from typing import TYPE_CHECKING

from selftrain.configs.engines.declaration import Cost, Engine
from selftrain.configs.fields import PowerLaw, Spectrum
from selftrain.configs.support import ANY_COVARIANCE, Support

if TYPE_CHECKING:
    from selftrain.configs.model import Config

FEATURES = {*ANY_COVARIANCE, "ridge", "n_fresh", "pseudo_label_sigma"}


def _cost(config: "Config") -> Cost:
    rows, p = config.stages[-1].rows, config.p
    slope = _slope(config, min(rows, p))
    queries = 8 + 12 * slope + slope**2 + math.sqrt(len(config.spikes or ()))
    if config.ridge:
        queries *= 2
    elif p < rows:
        queries = 1
    seconds = 2e-5 + queries * (1.2e-5 + p * (8e-9 + 4e-10 * queries))
    return Cost(seconds, 8 * p * (3 * queries + 30))


def _slope(config: "Config", rank: int) -> float:
    """How steeply the spectrum falls around `rank`, as a power law's alpha. Steep ones converge slowly."""
    covariance = config.covariance
    if isinstance(covariance, PowerLaw):
        return covariance.alpha
    listed = covariance.eigenvalues if isinstance(covariance, Spectrum) else config.spikes or ()
    ordered = sorted(listed, reverse=True)
    upper, lower = (ordered[i] if i < len(ordered) else 1 for i in (rank // 2, min(2 * rank, config.p - 1)))
    return abs(math.log(upper / lower, 4))


ENGINE = Engine("matrix_free", Support(FEATURES), _cost)
