"""Self-training as a scikit-learn estimator."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from selftrain.errors import InputError
from selftrain.generator.spectrum import Array
from selftrain.own_data import arrays, guards
from selftrain.own_data.search import Blend, Search
from selftrain.own_data.training import suitable_threads

try:
    from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
    from sklearn.metrics import r2_score
    from sklearn.utils import check_array, check_consistent_length, check_random_state
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError(
        "SelfTrainingRegressor needs scikit-learn. Install it with `pip install -U scikit-learn`, or install "
        "selftrain with its `sklearn` extra"
    ) from error

LABELS = {"dtype": np.float64, "ensure_2d": False, "ensure_all_finite": "allow-nan"}


class SelfTrainingRegressor(MultiOutputMixin, RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Linear regression that learns from unlabelled rows too. NaN in y marks an unlabelled row.

    The model is a blend of three fits, with the weights that give it the least leave-one-out error:

    - Ridge regression, which minimises ‖y − Xβ − b‖² + n·ridge·‖β‖² on the n labelled rows. Leave-one-out
      picks the ridge.
    - Self-training. Round 0 is such a ridge fit, and each later round is the minimum-norm fit to the last
      model's predictions on a batch of unlabelled rows. The pooled rule picks the ridge and the round.
    - The pilot, a Bayesian fit whose prior can favour the directions in which all the rows vary most.

    Args:
        ridges: The ridges to try. By default, 0 and a grid that spans the labelled rows' spectrum.
        pilot: Whether the pilot may have any weight in the blend.
        max_rounds: The most rounds after round 0.
        batch_size: The rows of a later round. By default, 3/4 of the columns' rank, or half of the
            unlabelled rows if that is less.
        fit_intercept: Whether to fit b, which is not penalised.
        random_state: The seed, or `RandomState`, that shuffles the unlabelled rows.

    Attributes:
        coef_: β. Each output of a 2-D y is fitted separately, so the attributes from here to `loo_` then
            gain a first axis for the outputs. In `weights_`, each value does.
        intercept_: b.
        weights_: A dict of the weights of "ridge", "self_training" and "pilot". They sum to 1.
        method_: The name of the heaviest of `weights_`.
        ridge_: The ridge of the best self-training candidate. scikit-learn's `alpha` is n times it.
        best_t_: That candidate's round.
        criterion_: The pooled rule's estimate of each self-training candidate's error, rounds × ridges.
        loo_: Each self-training candidate's exact leave-one-out squared error, rounds × ridges.
        ridges_: The ridges that were tried.
        grouped_rows_: For each set of labelled rows that were left out together, their positions in X.
        dropped_rows_: The positions in X of the unlabelled rows that were not used.

    Examples:
        >>> import numpy as np
        >>> from selftrain import SelfTrainingRegressor
        >>> rng = np.random.default_rng(0)
        >>> X = rng.standard_normal((500, 60)) * np.r_[5, np.ones(59)]  # one strong direction
        >>> y = X[:, 0] + rng.standard_normal(500)
        >>> y[40:] = np.nan
        >>> model = SelfTrainingRegressor().fit(X, y)
        >>> model.method_, model.score(X, X[:, 0]) > 0.99
        ('pilot', True)
    """

    def __init__(
        self,
        ridges: ArrayLike | None = None,
        *,
        pilot: bool = True,
        max_rounds: int = 20,
        batch_size: int | None = None,
        fit_intercept: bool = True,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.ridges = ridges
        self.pilot = pilot
        self.max_rounds = max_rounds
        self.batch_size = batch_size
        self.fit_intercept = fit_intercept
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, *, groups: ArrayLike | None = None) -> Self:
        """Fit the model to the m × p X. y has shape (m,) or (m, outputs), and is NaN in unlabelled rows.

        `groups` has a name or number for each row. Labelled rows that share one are left out together.
        Without it, rows are grouped only if there is evidence that they repeat.
        """
        self.__dict__.pop("coef_", None)  # if this fit is refused, an earlier one must not stand in for it
        ridges = self._checked_parameters()
        intercept = bool(self.fit_intercept)
        arrays.require_same_order(X, y=y, groups=groups)
        X, y = arrays.unmasked(X), arrays.unmasked(y)
        rows, labels = validate_data(self, X, y, validate_separately=({"dtype": np.float64}, LABELS))
        check_consistent_length(rows, labels)
        rows = arrays.numbers("X", rows, 2)
        known = _labelled(labels)
        labelled, unlabelled = np.flatnonzero(known), np.flatnonzero(~known)
        if (n := len(labelled)) < 2:
            raise InputError(f"y has a label for {n} sample(s), and NaN marks the rest; label at least 2")
        if self.batch_size is not None and self.batch_size > len(unlabelled) > 0:
            raise InputError(f"batch_size is {self.batch_size}, past the {len(unlabelled)} unlabelled rows")
        design = rows[labelled]
        Y = arrays.numbers("y", labels[labelled].reshape(n, -1).T, 2)
        if known.all():
            guards.refuse_marked(Y)

        with suitable_threads(rows):
            pool = rows[unlabelled]
            if (dropped := guards.unusable(design, pool)).any():
                pool = pool[~dropped]
            first = guards.factored("X", design, 0.0, intercept)
            if groups is None:
                together = guards.found_groups(design, Y, pool, first)
            else:
                together = arrays.grouped(groups, known)
            del first  # it holds copies of the labelled rows
            search = Search(design, Y, pool, ridges, intercept, together)
            search.run(self.max_rounds, self.batch_size, check_random_state(self.random_state))

        self.ridges_ = search.path.ridges
        blends = [output.blended(self.ridges_, search.centre, self.pilot) for output in search.outputs]
        fitted = blends[0]
        if labels.ndim > 1:
            fitted = Blend(*map(_stacked, zip(*blends, strict=True)))
        self.coef_ = fitted.coef
        self.intercept_ = fitted.intercept
        self.weights_ = fitted.weights
        self.method_ = fitted.method
        self.ridge_ = fitted.ridge
        self.best_t_ = fitted.best_t
        self.criterion_ = fitted.criterion
        self.loo_ = fitted.loo
        self.grouped_rows_ = [labelled[group] for group in together]
        self.dropped_rows_ = unlabelled[dropped]
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    def predict(self, X: ArrayLike) -> Array:
        """The predictions for the m × p X, of shape (m,) or (m, outputs)."""
        check_is_fitted(self)
        rows = validate_data(self, arrays.unmasked(X), dtype=np.float64, reset=False)
        return np.asarray(rows @ self.coef_.T + self.intercept_)

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: Any = None) -> float:
        """R² on the labelled rows, so that cross-validation can be given the unlabelled ones too."""
        labels = check_array(arrays.unmasked(y), input_name="y", **LABELS)
        predicted = self.predict(X)
        check_consistent_length(labels, predicted, sample_weight)
        known = _labelled(labels)
        if known.sum() < 2:
            raise InputError(
                f"y has {known.sum()} label(s) to score, and R² needs 2; stratify the folds, as in "
                "cv=list(StratifiedKFold(5, shuffle=True).split(X, np.isnan(y)))"
            )
        weights = None if sample_weight is None else np.asarray(sample_weight)[known]
        return float(r2_score(labels[known], predicted[known], sample_weight=weights))

    def _checked_parameters(self) -> Array | None:
        """Refuse any parameter that is out of range, and return the ridges."""
        if not isinstance(self.max_rounds, Integral) or self.max_rounds < 0:
            raise InputError(f"max_rounds is {self.max_rounds!r}; make it a whole number, 0 or more")
        if self.batch_size is not None and (not isinstance(self.batch_size, Integral) or self.batch_size < 1):
            raise InputError(f"batch_size is {self.batch_size!r}; make it a whole number above 0, or None")
        arrays.require_flag("pilot", self.pilot)
        arrays.require_flag("fit_intercept", self.fit_intercept)
        if self.ridges is None:
            return None
        if not np.size(self.ridges):
            raise InputError("ridges is empty; give at least one, or None")
        return np.array([arrays.penalty("a ridge", ridge) for ridge in np.ravel(self.ridges).tolist()])


def _stacked(values: Sequence[Any]) -> Any:
    """The outputs' values along a first axis. Dicts are stacked key by key."""
    if isinstance(values[0], dict):
        return {key: _stacked([value[key] for value in values]) for key in values[0]}
    return np.array(values)


def _labelled(labels: Array) -> NDArray[np.bool_]:
    missing = np.isnan(labels).reshape(len(labels), -1)
    if (partial := missing.any(axis=1) & ~missing.all(axis=1)).any():
        raise InputError(
            f"row {partial.argmax()} of y has some outputs but not others; give a row all its labels "
            "or none, or fit the outputs one by one"
        )
    return np.asarray(~missing[:, 0])
