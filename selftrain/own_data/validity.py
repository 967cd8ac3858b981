"""Whether a left-out row stands for a new one. It does not if it is easier to predict from the rest."""

from functools import cached_property

import numpy as np

from selftrain.generator.fits.intercept import WithIntercept
from selftrain.generator.fits.ridge import Ridge
from selftrain.generator.spectrum import Array
from selftrain.own_data.limits import FEWEST_NEW_ROWS
from selftrain.own_data.overlap import Overlap
from selftrain.own_data.twins import Twins

NEW_ROWS = 32  # of the unlabelled rows are kept, to compare the labelled ones with
# Independent rows have the same distances as new ones, and dependent rows have none but rounding error.
NEARER = 0.01
IN_SPAN = 1e-6  # a squared distance below this share of the row's squared norm may be rounding error
# iGCV is a mean of leave-one-out's errors in which a row's weight grows with 1 − leverage. It fails if the
# median row has next to no weight, or if twins hold much more than their share of it.
LEAST_WEIGHT, MOST_EXCESS = 0.01, 0.25

CENTRED = (
    "X's columns are centred, so each row follows from the rest and none can stand as held out. "
    "Pass intercept=True"
)
TWINS = (
    "rows of X repeat, exactly or nearly, and give away each other's labels. Pass `groups`, with one name "
    "for the rows of each source, and use `loo`. If new rows repeat these just as often, pass "
    "groups=range(len(X))"
)
DEPENDENT = (
    "X's rows follow from each other far more closely than the unlabelled rows follow from them, as when "
    "rows are centred by group, or mixed from others. Pass `groups`, with one name for the rows that depend "
    "on each other. Check too that X and the batches have the same units"
)
OVERLAP = (
    "the batches overlap X: {} of its {} rows are in them, so later rounds have seen the rows that are "
    "left out. Take the labelled rows out of `unlabeled`"
)
UNEVEN = (
    "the fit passes through most rows but not through a few, such as repeated ones, so the mean leverage "
    "stands for none of them. Use `loo` and `best_t`"
)


class Audit:
    """Sees the labelled rows and then each batch, and says what would make an estimate too hopeful."""

    def __init__(
        self, X: Array, y: Array, first: Ridge | WithIntercept, centred: bool, grouped: bool
    ) -> None:
        self._X, self._y, self._first, self._centred, self._grouped = X, y, first, centred, grouped
        self._overlap: Overlap | None = None
        self._new = X[:0]

    def see(self, batch: Array, moved: bool) -> None:
        """Take in a batch, and whether it changed the model."""
        if moved:
            self._overlap = self._overlap or Overlap(self._X)
            self._overlap.see(batch)
        if (wanted := min(NEW_ROWS - len(self._new), len(batch))) > 0:
            self._new = np.vstack([self._new, batch[np.arange(wanted) * len(batch) // wanted]])

    @cached_property
    def twins(self) -> Twins:
        """Read it only after the last batch."""
        return Twins(self._X, self._new)

    def faults(self) -> tuple[str | None, str | None]:
        """Why leave-one-out is invalid, and why iGCV is; None for one that is valid."""
        if self._centred:
            return CENTRED, CENTRED
        if self._overlap and (shared := self._overlap.shared()):
            return (OVERLAP.format(shared, len(self._X)),) * 2
        flattered = self.twins.flatter(self._first.residual_map, self._y)
        fault = TWINS if flattered else DEPENDENT if self._dependent() else None
        if fault:  # groups mend leave-one-out, but iGCV has no use for them
            return None if self._grouped else fault, fault
        return None, UNEVEN if self._uneven() else None

    def _uneven(self) -> bool:
        """Whether iGCV would rest on a few dependent rows."""
        weights = self._first.residual_map.scaled_diagonal
        if np.median(weights) < LEAST_WEIGHT * weights.mean():
            return True
        if self.twins.excess_weight(weights) <= MOST_EXCESS:
            return False
        # Real data has the odd close pair, so only twins that need no unlabelled rows to confirm them count.
        return Twins(self._X, self._X[:0]).excess_weight(weights) > MOST_EXCESS

    def _dependent(self) -> bool:
        """Whether most labelled rows are far nearer to the span of the rest than most new rows are."""
        if len(self._new) < FEWEST_NEW_ROWS:
            return False
        if isinstance(self._first, WithIntercept):
            fit, new = self._first.slopes, self._new - self._first.mean
        else:
            fit, new = self._first, self._new
        ours, squares = (
            np.sort(self._first.residual_map.distances())[3 * len(self._X) // 4],
            np.vecdot(new, new),
        )
        if ours >= NEARER * (fit.penalty + squares.max()):  # no distance exceeds the row's own norm
            return False
        if np.count_nonzero(np.ptp(self._X, axis=0)) < len(self._X):  # so few columns make any rows dependent
            return False
        theirs = squares - np.vecdot(new, fit.students(new))
        theirs[theirs < IN_SPAN * squares] = 0
        return bool(ours < NEARER * (fit.penalty + np.sort(theirs)[len(theirs) // 4]))
