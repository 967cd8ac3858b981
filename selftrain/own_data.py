"""Self-training on a user's own arrays, and when to stop."""

from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import dataclass, field
from itertools import repeat, starmap
from numbers import Real
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from selftrain import arrays
from selftrain.errors import InputError
from selftrain.generator.ridge import Ridge, factor
from selftrain.generator.rounds import best_round
from selftrain.generator.spectrum import Array
from selftrain.generator.threads import one_blas_thread
from selftrain.generator.training import factored, pseudo_labelled, train

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

# Below this n·p·min(n, p), the thread pools of NumPy and SciPy lose more by contending than they gain.
THREADED_WORK = 5e9


@dataclass(frozen=True, eq=False)
class Fit:
    """`coefs` has one row a round. Where iGCV is undefined, all that rests on it raises InputError."""

    coefs: Array
    _igcv: Array | None = field(repr=False)

    @property
    def igcv(self) -> Array:
        """Each round's estimated squared error on new labelled rows, their noise included."""
        if self._igcv is None:
            raise InputError(
                "iGCV is undefined here: the fit passes (nearly) through all rows, and some follow from "
                "the others (repeated rows, or centred columns), so none can stand as held out. "
                "Drop repeated rows, and centre with the unlabelled rows' means. `coefs` is still valid."
            )
        return self._igcv

    @property
    def best_t(self) -> int:
        return int(best_round(self.igcv))

    def to_arrow(self) -> "pa.Table":
        import pyarrow as pa

        return pa.table({"t": range(len(self.coefs)), "igcv": self.igcv, "coef": list(self.coefs)})

    def to_pandas(self) -> "pd.DataFrame":
        return self.to_arrow().to_pandas()


def self_train(
    X: ArrayLike,
    y: ArrayLike,
    unlabeled: Iterable[ArrayLike],
    ridge: float = 0.0,
    *,
    label_noise: Iterable[ArrayLike] | None = None,
) -> Fit:
    """Fit (X, y), then refit on each batch of `unlabeled` to the last model's own predictions.

    There is no intercept. A round of n rows has the penalty n·ridge, and ridge 0 is the minimum-norm fit.
    Batches are read one at a time. `label_noise` gives one vector a batch, to add to its pseudo-labels.
    """
    if not isinstance(ridge, Real) or not 0 <= ridge < 1e100:
        raise InputError(f"ridge is {ridge!r}; make it a number from 0 to 1e100")
    if getattr(unlabeled, "ndim", 3) != 3 or not isinstance(unlabeled, Iterable):
        raise InputError("unlabeled must give one matrix a round; split it, as in np.array_split(rows, 10)")
    arrays.require_same_order(X, y)
    design = arrays.numbers("X", X, 2)
    labels = arrays.vector("y", y, len(design))
    with one_blas_thread() if design.size * min(design.shape) < THREADED_WORK else nullcontext():
        first = factor(design, float(ridge))
        fits = factored(
            first, arrays.batches(unlabeled, arrays.column_names(X), design.shape[1]), float(ridge)
        )
        later = zip(fits, repeat(0.0)) if label_noise is None else arrays.with_noise(fits, label_noise)
        defined = _igcv_is_defined(first)
        _, coefs, _, igcv = zip(*train(first, labels, starmap(pseudo_labelled, later), defined), strict=True)
    return Fit(np.array(coefs), np.array(igcv) if defined else None)


def _igcv_is_defined(first: Ridge) -> bool:
    """Not if the fit's residuals are mostly those that dependent rows force: they say nothing of new rows.

    Rows are dependent if repeated, or where the Gram matrix's last few eigenvalues fall off a cliff.
    """
    rows = _distinct(first.X)
    if len(_distinct(first.X.T)) < len(rows):
        return True
    values = np.linalg.eigvalsh(first.X[rows] @ first.X[rows].T)
    values = values.clip(1e-14 * values[-1])[: len(rows) // 4 + 2]
    cliffs = np.flatnonzero(values[1:] > 1e4 * values[:-1])
    dependent = len(first.X) - len(rows) + (int(cliffs[-1]) + 1 if len(cliffs) else 0)
    return not dependent or len(first.X) - dependent - np.square(first.root()).sum() >= 10 * dependent


def _distinct(matrix: Array) -> list[int]:
    """One index for each distinct row."""
    return list({hash((row + 0.0).tobytes()): i for i, row in enumerate(matrix)}.values())
