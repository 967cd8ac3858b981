"""The estimator's candidates, which are the pilot and every ridge and round, and its blend of the best."""

from collections.abc import Iterator, Sequence
from itertools import combinations, islice
from typing import Any, NamedTuple

import numpy as np

from selftrain.generator.fits.intercept import WithIntercept, contrasts, from_contrasts, with_constant
from selftrain.generator.fits.residuals import Rows, left_out_by_penalty
from selftrain.generator.fits.ridge import Fitter, Singular, factor
from selftrain.generator.spectrum import Array
from selftrain.generator.stopping.pilot import Pilot, Pool, Prior
from selftrain.generator.stopping.scores import best_round
from selftrain.own_data.guards import slopes_of

METHODS = ("ridge", "self_training", "pilot")
# A batch's rows over the columns' rank. Larger batches forget less signal, but need more rounds.
BATCH_SHARE = 0.75
RIDGES = 30  # in the default grid
MARGIN = 100  # how far that grid reaches past the Gram matrix's eigenvalues


class RidgePath:
    """The current round's models and left-out errors, for every output and every ridge of round 0.

    With X = USVᵀ, each first model is a mix of V's columns and, with an intercept, the constant model.
    Later rounds are linear, so it is enough to carry those. `LeaveOneOut` explains the errors' formula.
    """

    def __init__(self, X: Array, Y: Array, ridges: Array | None, intercept: bool, groups: Sequence[Rows]):
        svd = Singular(contrasts(X) if intercept else X, 0.0)
        self.ridges = default_ridges(svd.values**2 / len(X)) if ridges is None else ridges
        penalties = len(X) * self.ridges
        left = from_contrasts(svd.left) if intercept else svd.left
        basis = with_constant(left, len(X) ** -0.5) if intercept else left
        self._first_errors = left_out_by_penalty(basis, left, svd.values, penalties, Y, groups)

        # A first model is ((y @ left) * gains) @ carried.
        gains = svd.values / (svd.values**2 + penalties[:, None])
        carried = svd.right
        if intercept:
            slopes = np.column_stack([carried, -carried @ X.mean(axis=0)])
            carried = np.vstack([slopes, np.append(np.zeros(X.shape[1]), 1)])
            X = with_constant(X)
            left = with_constant(left, 1 / len(X))
            gains = with_constant(gains)
        self._X, self._Y, self._groups = X, Y, groups
        self._left, self._gains, self._carried = np.asfortranarray(left), gains, carried
        self._mixes = (Y @ left)[:, None] * gains

    def advance(self, fit: Fitter) -> None:
        """Run one more round, on `fit`."""
        self._carried = fit.students(self._carried)

    def outputs(self) -> Iterator[tuple[Array, Array, Array]]:
        """Each output's models, residuals and left-out errors, with a row for each ridge.

        To save time and memory, each output's residuals and errors overwrite the last one's.
        """
        reach = self._carried @ self._X.T
        leverages = self._gains @ (reach * self._left.T)
        residuals, errors = np.empty((2, *leverages.shape))
        for y, mixes, first_errors in zip(self._Y, self._mixes, self._first_errors, strict=True):
            np.matmul(-mixes, reach, out=residuals)
            residuals += y
            np.multiply(leverages, first_errors, out=errors)
            errors += residuals
            for rows in self._groups:
                lowered = first_errors[:, rows] @ self._left[rows] * self._gains
                errors[:, rows] = residuals[:, rows] + lowered @ reach[:, rows]
            yield mixes @ self._carried, residuals, errors


class Blend(NamedTuple):
    """What the estimator shows of one output. For several, each value gains a first axis."""

    coef: Array
    intercept: Any
    weights: dict[str, Any]
    method: Any
    ridge: Any
    best_t: Any
    criterion: Array
    loo: Array


class Output:
    """The scores of one output's candidates, by round and ridge, and the best candidate of each method."""

    def __init__(self, X: Array, y: Array, pilot: Pilot, all_rows: Pool, intercept: bool) -> None:
        self._pilot = pilot
        self._all_rows = all_rows
        residuals = y - X @ pilot.coef
        self._pilot_residuals = residuals - intercept * residuals.mean()
        # By method: its model, with any intercept last, and its left-out errors.
        self._models = {"pilot": np.append(pilot.coef, residuals.mean()) if intercept else pilot.coef}
        self._errors = {"pilot": pilot.errors}
        self._criterion: list[Array] = []
        self._loo: list[Array] = []

    def score(self, models: Array, residuals: Array, errors: Array) -> None:
        """Take in the next round. Each argument has a row for each ridge."""
        slopes, levels = np.hsplit(models - self._models["pilot"], [len(self._pilot.coef)])
        # The rows are centred, so the gaps in the slopes and in any intercept add in squares.
        distances = self._all_rows.squared_predictions(slopes) + _squares(levels)
        # On a labelled row, only the left-out predictions are as far apart as on a new row.
        correction = _apart(errors, self._pilot.errors) - _apart(residuals, self._pilot_residuals)
        self._criterion.append(self._pilot.criterion(distances + correction / self._all_rows.size, errors))
        self._loo.append(_squares(errors) / errors.shape[1])

        t = len(self._loo) - 1
        places = {"ridge": best_round(self._loo[0])} if t == 0 else {}
        if best_round(np.min(self._criterion, axis=1)) == t:
            self._t = t
            self._place = places["self_training"] = best_round(self._criterion[t])
        for method, place in places.items():
            self._models[method] = models[place].copy()
            self._errors[method] = errors[place].copy()

    def blended(self, ridges: Array, centre: Array, allow_pilot: bool) -> Blend:
        """The blend, with the candidates' scores. `centre` was taken from every row."""
        methods = [method for method in METHODS if allow_pilot or method != "pilot"]
        shares = blend(np.array([self._errors[method] for method in methods]))
        weights = dict.fromkeys(METHODS, 0.0) | dict(zip(methods, shares.tolist(), strict=True))
        coef, level = np.split(shares @ [self._models[method] for method in methods], [len(centre)])
        return Blend(
            coef=coef,
            intercept=float(level[0] - coef @ centre) if len(level) else 0.0,
            weights=weights,
            method=max(weights, key=weights.__getitem__),
            ridge=float(ridges[self._place]),
            best_t=self._t,
            criterion=np.array(self._criterion),
            loo=np.array(self._loo),
        )


class Search:
    """Scores each ridge and round for each row of Y, outputs × n."""

    def __init__(
        self, X: Array, Y: Array, pool: Array, ridges: Array | None, intercept: bool, groups: Sequence[Rows]
    ) -> None:
        rows = np.vstack([X, pool])
        self._intercept = intercept
        self.centre = rows.mean(axis=0) if intercept else np.zeros(X.shape[1])
        rows -= self.centre
        X, self._pool = np.split(rows, [len(X)])
        all_rows = Pool(rows)
        prior = Prior(X, all_rows, intercept, sharp=True)
        self.outputs = [Output(X, y, prior.pilot(y, groups), all_rows, intercept) for y in Y]
        self.path = RidgePath(X, Y, ridges, intercept, groups)

    def run(self, rounds: int, batch_size: int | None, rng: np.random.RandomState) -> None:
        """Score round 0, and up to `rounds` more."""
        self._score_round()
        for fit in islice(later_rounds(self._pool, batch_size, self._intercept, rng), rounds):
            self.path.advance(fit)
            self._score_round()

    def _score_round(self) -> None:
        for output, candidates in zip(self.outputs, self.path.outputs(), strict=True):
            output.score(*candidates)


def blend(errors: Array) -> Array:
    """The weights, at least 0 and summing to 1, whose mix of the rows has the least mean square.

    That mix is the least-squares one of some subset of the rows. A tie goes to the fewest and earliest rows.
    """
    mixes = list(np.eye(len(errors)))
    for size in range(2, len(errors) + 1):
        for first, *rest in combinations(range(len(errors)), size):
            weights = np.zeros(len(errors))
            weights[rest] = np.linalg.lstsq((errors[first] - errors[rest]).T, errors[first])[0]
            weights[first] = 1 - weights.sum()
            if weights.min() >= 0:
                mixes.append(weights)
    return mixes[int(best_round(_squares(np.array(mixes) @ errors)))]


def _squares(rows: Array) -> Array:
    return np.asarray(np.vecdot(rows, rows))


def _apart(rows: Array, vector: Array) -> Array:
    """Each row's squared distance from the vector. Forming the differences would take longer."""
    return np.asarray(_squares(rows) - 2 * (rows @ vector) + vector @ vector)


def default_ridges(eigenvalues: Array) -> Array:
    """No ridge, then a grid from one that changes next to nothing to one that keeps next to nothing."""
    if not len(eigenvalues):
        return np.zeros(1)
    return np.append(0, np.geomspace(eigenvalues.min() / MARGIN, eigenvalues.max() * MARGIN, RIDGES))


def later_rounds(
    pool: Array, size: int | None, intercept: bool, rng: np.random.RandomState
) -> Iterator[Fitter]:
    """Ridgeless fits on batches of the shuffled pool, for as long as it can change the model."""
    count, p = pool.shape
    on_trial = size is None  # then the first batch shows whether the columns' rank calls for smaller ones
    if size is None:
        size = min(int(BATCH_SHARE * p), count // 2)
    while 0 < size <= count:
        order = rng.permutation(count)
        for start in range(0, count - size + 1, size):
            fit = (WithIntercept if intercept else factor)(pool[order[start : start + size]], 0.0)
            if on_trial and (rank := slopes_of(fit).rank) < size - 1:
                yield from later_rounds(pool, int(BATCH_SHARE * rank), intercept, rng)
                return
            on_trial = False
            yield fit
        if count <= p:  # a second pass could never leave the span of these few rows
            return
