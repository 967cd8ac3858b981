"""The estimator's candidates, which are the pilot and every ridge and round, and the choice among them."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from selftrain.generator.fits.intercept import WithIntercept, contrasts, from_contrasts, with_constant
from selftrain.generator.fits.residuals import ResidualMap, Rows
from selftrain.generator.fits.ridge import Fitter, Singular
from selftrain.generator.spectrum import Array
from selftrain.generator.stopping.pilot import Pool, Prior
from selftrain.generator.stopping.scores import best_round
from selftrain.own_data import guards

# Of the columns' rank. For the same noise removed, larger batches forget less signal but need more rounds.
BATCH_SHARE = 0.75
RIDGES, MARGIN = 30, 100  # the default grid's size, and how far it reaches past the Gram matrix's eigenvalues
# A pilot whose left-out error is this many times a ridge fit's is no guide, so leave-one-out decides alone.
REFUTED = 2


class RidgePath:
    """The current round's models and left-out errors, for every output and every ridge of round 0.

    With X = USVᵀ, each first model is a mix of V's columns and, with an intercept, the constant model.
    Later rounds are linear, so it is enough to carry those. `LeaveOneOut` explains the errors' formula.
    """

    def __init__(self, X: Array, Y: Array, ridges: Array | None, intercept: bool, groups: Sequence[Rows]):
        svd = Singular(contrasts(X) if intercept else X, 0.0)
        self.ridges = default_ridges(svd.values**2 / len(X)) if ridges is None else ridges
        penalties = len(X) * self.ridges
        penalised = svd.values**2 + penalties[:, None]
        left = from_contrasts(svd.left) if intercept else svd.left

        # Round 0's left-out errors. The fit can match only the labels in the span of `basis`.
        basis = with_constant(left, len(X) ** -0.5) if intercept else left
        self._first_errors = np.empty((len(Y), len(penalties), len(X)))
        for i, penalty in enumerate(penalties):
            root = left / np.sqrt(penalised[i])
            residual_map = ResidualMap(basis if basis.shape[1] < len(X) else None, root, penalty)
            self._first_errors[:, i] = [residual_map.left_out(y, groups) for y in Y]

        # A first model is ((y @ left) * gains) @ carried.
        gains, carried = svd.values / penalised, svd.right
        if intercept:
            slopes = np.column_stack([carried, -carried @ X.mean(axis=0)])
            carried = np.vstack([slopes, np.append(np.zeros(X.shape[1]), 1)])
            X, left, gains = with_constant(X), with_constant(left, 1 / len(X)), with_constant(gains)
        self.X, self._Y, self._groups = X, Y, groups
        self._left, self._gains, self._carried = left, gains, carried
        self._mixes = (Y @ left)[:, None] * gains

    def advance(self, fit: Fitter) -> None:
        """Run one more round, on `fit`."""
        self._carried = fit.students(self._carried)

    def models(self) -> Array:
        """Outputs × ridges × coefficients, with any intercept last."""
        return np.asarray(self._mixes @ self._carried)

    def residuals_and_errors(self) -> tuple[Array, Array]:
        """On the labelled rows, when they are fitted and when they are left out: outputs × ridges × n."""
        reach = self.X @ self._carried.T
        residuals = self._Y[:, None] - self._mixes @ reach.T
        leverages = self._gains @ (reach * self._left).T
        errors = residuals + leverages * self._first_errors
        for rows in self._groups:
            lowered = self._first_errors[..., rows] @ self._left[rows] * self._gains
            errors[..., rows] = residuals[..., rows] + lowered @ reach[rows].T
        return residuals, errors


class Search:
    """Scores each ridge and round for each row of Y, outputs × n. Round 0 is scored at once."""

    def __init__(
        self, X: Array, Y: Array, pool: Array, ridges: Array | None, intercept: bool, groups: Sequence[Rows]
    ) -> None:
        rows = np.vstack([X, pool])
        self._centre = rows.mean(axis=0) if intercept else np.zeros(X.shape[1])
        rows -= self._centre
        X, self._pool = np.split(rows, [len(X)])
        self._all_rows, self._intercept = Pool(rows), intercept
        self.path = RidgePath(X, Y, ridges, intercept, groups)

        prior = Prior(X, self._all_rows, intercept)
        self._pilots = [prior.pilot(y, groups) for y in Y]
        self._pilot_models = slopes = np.array([pilot.coef for pilot in self._pilots])
        if intercept:
            self._pilot_models = np.column_stack([slopes, Y.mean(axis=1) - slopes @ X.mean(axis=0)])
        self._pilot_residuals = Y - self._pilot_models @ self.path.X.T
        self._pilot_errors = np.array([pilot.errors for pilot in self._pilots])
        self._pilot_loo = np.square(self._pilot_errors).mean(axis=1)

        # For each round: both scores, outputs × ridges, and each output's best model.
        self.criterion, self.loo, self._leaders = list[Array](), list[Array](), list[Array]()
        independent = len(X) - sum(len(group) - 1 for group in groups)
        self.pool_misleads = guards.unlike(*self._score_round(), independent)

    def run(self, rounds: int, batch_size: int | None, rng: np.random.RandomState) -> None:
        """Score the rounds after round 0."""
        for fit in islice(later_rounds(self._pool, batch_size, self._intercept, rng), rounds):
            self.path.advance(fit)
            self._score_round()

    def choice(self, output: int, allow_pilot: bool) -> tuple[Array, float, str, float, int]:
        """An output's slopes, intercept and method, and its best self-training ridge and round."""
        criterion, p = np.array(self.criterion)[:, output], len(self._centre)
        t = int(best_round(criterion.min(axis=1)))
        place = best_round(criterion[t])
        model, method = self._leaders[t][output], "self_training"
        if allow_pilot and self._pilot_loo[output] < self.loo[t][output, place]:
            model, method = self._pilot_models[output], "pilot"
        level = float(model[p] - model[:p] @ self._centre) if self._intercept else 0.0
        return model[:p], level, method, float(self.path.ridges[place]), t

    def _score_round(self) -> tuple[Array, Array]:
        """Return the models' mean squared distances from the pilot, on all rows and on the labelled ones."""
        models, (residuals, errors) = self.path.models(), self.path.residuals_and_errors()
        gaps, p = models - self._pilot_models[:, None], len(self._centre)
        # The rows are centred, so the gaps in the slopes and in any intercept add in squares.
        distances = self._all_rows.mean_squares(gaps[..., :p]) + np.square(gaps[..., p:]).sum(axis=-1)
        # On a labelled row, only the left-out predictions are as far apart as on a new row.
        fitted_gaps = np.square(residuals - self._pilot_residuals[:, None])
        left_out_gaps = np.square(errors - self._pilot_errors[:, None])
        swap = (left_out_gaps - fitted_gaps).sum(axis=-1)
        distances += swap / self._all_rows.size

        pooled = [pilot.criterion(distances[i], errors[i]) for i, pilot in enumerate(self._pilots)]
        self.loo.append(np.square(errors).mean(axis=-1))
        refuted = self._pilot_loo > REFUTED * self.loo[0].min(axis=1)
        self.criterion.append(np.where(refuted[:, None], self.loo[-1], pooled))
        self._leaders.append(models[np.arange(len(models)), best_round(self.criterion[-1].T)])
        return distances, left_out_gaps.mean(axis=-1)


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
    if size is None:
        size = min(int(BATCH_SHARE * p), count // 2)
        if size > 1:
            probe = WithIntercept(pool[rng.permutation(count)[:size]], 0.0)
            if probe.slopes.rank < size - 1:  # then so many rows span about all that the pool does
                size = int(BATCH_SHARE * probe.slopes.rank)
    while 0 < size <= count:
        order = rng.permutation(count)
        for start in range(0, count - size + 1, size):
            yield guards.factored("X", pool[order[start : start + size]], 0.0, intercept)
        if count <= p:  # a second pass could never leave the span of these few rows
            return
