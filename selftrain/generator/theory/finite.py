"""Where a run's risk has a standard error."""

import numpy as np
from numpy.typing import NDArray

from selftrain.configs import Config


def finite_variance(config: Config) -> NDArray[np.bool_]:
    """By round. Noise fitted with no ridge and |p − n| ≤ 3 gives the risk an infinite variance for good."""
    stages = map(config.stage, range(config.T + 1))
    wild = [not stage.ridge and stage.noise > 0 and abs(config.p - stage.rows) <= 3 for stage in stages]
    return ~np.logical_or.accumulate(wild)
