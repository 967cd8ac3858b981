"""Self-training on explicit matrices: the dense engine's loop."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from selftrain.generator.igcv import IteratedGCV
from selftrain.generator.ridge import Ridge, factor
from selftrain.generator.spectrum import Array

# From the teacher's coefficients to a round's factored design and its labels.
Lesson = Callable[[Array], tuple[Ridge, Array]]


class Round(NamedTuple):
    fit: Ridge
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


def pseudo_labelled(fit: Ridge, noise: Array | float = 0.0) -> Lesson:
    """The lesson of a fixed design: the teacher's predictions on it, plus noise."""
    return lambda teacher: (fit, fit.X @ teacher + noise)


def train(first: Ridge, y: Array, later: Iterable[Lesson], igcv: bool) -> Iterator[Round]:
    """Fit y, then fit each later lesson, with the last model as its teacher."""
    estimator = IteratedGCV(first, y) if igcv else None

    def result(fit: Ridge, labels: Array, coef: Array) -> Round:
        misfit = fit.X @ coef - labels
        residual = float(misfit @ misfit / len(misfit)) ** 0.5
        return Round(fit, coef, residual, estimator.estimate if estimator else None)

    coef = first.fit(y)
    yield result(first, y, coef)
    for lesson in later:
        fit, labels = lesson(coef)
        coef = fit.fit(labels)
        if estimator:
            estimator.advance(fit, coef)
        yield result(fit, labels, coef)
