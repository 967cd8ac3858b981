"""Self-training on explicit matrices: the one loop behind the dense engine and `self_train`."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from selftrain.generator.igcv import IteratedGCV
from selftrain.generator.ridge import Ridge, factor
from selftrain.generator.spectrum import Array

TIE = 1e-9  # rounds within this share of the minimum are equally good


class Round(NamedTuple):
    coef: Array
    residual: float  # root mean square, on the round's own labels
    igcv: float | None


def factored(first: Ridge, batches: Iterable[Array], ridge: float) -> Iterator[Ridge]:
    """Factor each batch, in float32 only while all rounds have been well conditioned.

    The first round counts, as its conditioning sets how much iGCV magnifies later rounding.
    """
    benign = first.benign
    for batch in batches:
        fit = factor(batch, ridge, try_single=benign)
        benign = benign and fit.benign
        yield fit


def train(
    first: Ridge, y: Array, later: Iterable[tuple[Ridge, Array | float]], igcv: bool
) -> Iterator[Round]:
    """Fit y, then fit each later design to the last model's predictions plus that round's label noise."""
    estimator = IteratedGCV(first, y) if igcv else None

    def result(fit: Ridge, labels: Array, coef: Array) -> Round:
        misfit = fit.X @ coef - labels
        residual = float(misfit @ misfit / len(misfit)) ** 0.5
        return Round(coef, residual, estimator.estimate if estimator else None)

    coef = first.fit(y)
    yield result(first, y, coef)
    for fit, noise in later:
        labels = fit.X @ coef + noise
        coef = fit.fit(labels)
        if estimator:
            estimator.advance(fit, coef)
        yield result(fit, labels, coef)


def best_round(curves: Array) -> NDArray[np.intp]:
    """Along the first axis, the earliest round that ties with the minimum."""
    least = curves.min(axis=0)
    return np.asarray((curves <= least + TIE * np.abs(least)).argmax(axis=0))
