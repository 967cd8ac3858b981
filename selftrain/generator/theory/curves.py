"""What every theory returns, and what it makes of designs that come back to the same rows.

A ridgeless, noiseless round projects its teacher onto the span of its rows. A model that was fitted to
those rows already lies in that span, whatever its own ridge was, and so stays as it is.
"""

from typing import NamedTuple

import numpy as np

from selftrain.configs.settings import Settings
from selftrain.generator.spectrum import Array

# The last round that sees new rows.
LAST_NEW_ROWS = {"labelled": 0, "reused": 1}
DESIGNS = frozenset(f"design={design}" for design in LAST_NEW_ROWS)


class Curves(NamedTuple):
    """The mean risk's two parts, each an array over the rounds t = 0..T."""

    bias: Array  # squared: the risk of the mean model E β̂ₜ
    variance: Array

    @property
    def risk(self) -> Array:
        return self.bias + self.variance


def design_refusal(config: Settings) -> str | None:
    later = config.phase(1)
    if later.design in LAST_NEW_ROWS and (later.ridge or later.noise):
        return f"it covers the {later.design} design only if later rounds have no ridge and no noise"
    return None


def moving_rounds(config: Settings) -> range:
    """The rounds that can change the model. All later ones repeat the last of these."""
    return range(min(config.T, LAST_NEW_ROWS.get(config.design, config.T)) + 1)


def to_horizon(config: Settings, values: Array) -> Array:
    """Values for the moving rounds, on the first axis, carried on to round T."""
    if len(values) == config.T + 1:
        return values
    return values[np.minimum(np.arange(config.T + 1), len(values) - 1)]
