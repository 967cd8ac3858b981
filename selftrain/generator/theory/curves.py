"""What every theory returns."""

from typing import NamedTuple

from selftrain.generator.spectrum import Array


class Curves(NamedTuple):
    """The mean risk's two parts, each an array over the rounds t = 0..T."""

    bias: Array  # squared: the risk of the mean model E β̂ₜ
    variance: Array

    @property
    def risk(self) -> Array:
        return self.bias + self.variance
