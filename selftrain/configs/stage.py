"""One round's settings."""

import math
from dataclasses import dataclass

from selftrain.configs.fields import Covariance, Design, Isotropic, Spectrum, Spiked


@dataclass(frozen=True)
class Stage:
    """What a round draws and how it fits. A run has two: round 0's, and that of all later rounds."""

    rows: int  # that the round brings; with the design "accumulate" it also fits all earlier ones
    noise: float  # the standard deviation of what is added to their labels
    ridge: float
    covariance: Covariance
    design: Design = "fresh"
    keep_share: float = 1.0

    @property
    def drawn(self) -> int:
        """The rows from which `rows` are kept: rows/keep_share to the nearest integer, halves up."""
        return math.floor(self.rows / self.keep_share + 0.5)

    @property
    def spikes(self) -> tuple[float, ...] | None:
        """The eigenvalues that stand over a unit bulk, or None if there is no such bulk."""
        if isinstance(self.covariance, Isotropic):
            return ()
        return self.covariance.spikes if isinstance(self.covariance, Spiked) else None

    def rank(self, p: int) -> int:
        """How many of the p eigenvalues are above 0."""
        return p - self.covariance.zeros if isinstance(self.covariance, Spectrum) else p
