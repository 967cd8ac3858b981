"""The deterministic equivalent: any spectrum and ridge, at the run's own n and p, to a relative O(1/n)."""

from statistics import NormalDist
from typing import NamedTuple, Self

import numpy as np

from selftrain.configs.settings import OBSERVERS, Settings
from selftrain.configs.support import ANY_COVARIANCE, ANY_COVARIANCE_FRESH, ZERO_EIGENVALUES, Support
from selftrain.generator.spectrum import Array, Eigenspaces, dot
from selftrain.generator.theory.batch import SHARED_FEATURES, Batch, Curves, Fits, shared_limit

FEATURES = {
    *SHARED_FEATURES,
    *ANY_COVARIANCE,
    *ANY_COVARIANCE_FRESH,
    ZERO_EIGENVALUES,
    "covariates=rademacher",
    "covariates=student_t",
    "ridge",
    "ridge_fresh",
    "keep_share",
}
# The theory of filtering takes a teacher's direction as known. How well it is known is round 0's clarity:
# its squared mean on the spike, over its variance there. The theory's error is of order 1/clarity.
LEAST_CLARITY, CLARITY_PER_DOF = 20, 3
# Where `multivariate_t` rows have a theory, their mean risk is exactly that of Gaussian ones.
EXCESS_KURTOSIS = {"gaussian": 0, "rademacher": -2, "student_t": 1, "multivariate_t": 0}


class Equivalent(NamedTuple):
    curves: Curves
    survival: Array  # E β̂ⱼ/βⱼ, by round and spike; it has no columns for a filtered run
    kappa: float  # at round 0
    dof: float  # finite-size errors are of order 1/dof: the least n·d over the rounds, or less if filtered
    error: float  # an estimate of its relative distance from the true mean
    least_bias: Array  # by round: no later round's squared bias is below this

    def up_to(self, last_round: int) -> Self:
        rounds = slice(last_round + 1)
        curves = self.curves.up_to(last_round)
        return self._replace(
            curves=curves, survival=self.survival[rounds], least_bias=self.least_bias[rounds]
        )


def relative_error(covariates: str, rows: Array, dof: Array) -> Array:
    """How far the true mean may be from the equivalent. docs/validation.md gives the reasons.

    For a large spiked run it comes to (3 + 1.5/(ρ − 1))/n.
    """
    kurtosis = 3 * abs(EXCESS_KURTOSIS[covariates])
    return ((1.5 + kurtosis) / rows + 1.5 / dof) * (1 + 10 / dof)


class Shrinkage(NamedTuple):
    """What one round does to each eigenspace, whose eigenvalue is s. With the momentum m, η is 1 − m."""

    noise: Array
    kappa: Array
    slack: Array  # d = 1 − Σq²/n, which vanishes at the interpolation threshold
    kept: Array  # m + ηq, where q = s/(s + κ)
    lost: Array  # η (1 − q)
    unfitted: Array  # s (1 − q)², summed over the space: the label variance that a unit coefficient leaves
    intake: Array  # η²q²/(n s): the variance that a coefficient takes in from a unit of effective noise

    @classmethod
    def of(cls, fits: Fits) -> Self:
        spaces, rows, noise, ridge, momentum = fits
        kappa = spaces.kappa(rows, ridge)
        seen = spaces.values > 0  # a fit is 0 along the others, even where κ is
        scale = np.where(seen, spaces.values + kappa[:, None], 1)
        kept, lost = spaces.values / scale, np.where(seen, kappa[:, None] / scale, 1)
        spare = np.divide(ridge, kappa, out=(rows - spaces.rank) / rows, where=kappa > 0)  # 1 − Σq/n
        slack = spare + spaces.total(kept * lost) / rows
        unfitted = spaces.counts * spaces.values * lost**2
        intake = kept / scale / rows[:, None]
        step = 1 - momentum[:, None]
        return cls(
            noise, kappa, slack, momentum[:, None] + step * kept, step * lost, unfitted, step**2 * intake
        )

    def taken_in(self, mean: Array, variance: Array) -> Array:
        """The variance that each coefficient gains, given the teacher's moments.

        It comes from γ²: the label noise, plus the part of the teacher that the student cannot fit.
        """
        unfitted = dot(self.unfitted[:, : mean.shape[1]], mean * mean) + dot(self.unfitted, variance)
        return ((self.noise + unfitted) / self.slack)[:, None] * self.intake


def _is_filtered(config: Settings) -> bool:
    return config.phases[-1].keep_share < 1


def _limit(config: Settings) -> str | None:
    if (reason := shared_limit(config)) or not _is_filtered(config):
        return reason
    one_spike = all(phase.spikes is not None for phase in config.phases) and config.spike_count == 1
    if not (one_spike and config.tracked == 1 and config.signal_length and config.p > 2):
        return "it covers filtering only with all the signal on one spike"
    if config.design != "fresh" or config.covariates != "gaussian" or config.pseudo_label_sigma:
        return "it covers filtering only of fresh Gaussian rows, with no later noise"
    if _clarity(Batch([config]).phases[0])[0] < LEAST_CLARITY:
        return "it covers filtering only if round 0 finds the signal clearly, so raise n, s or the signal"
    return None


SUPPORT = Support(FEATURES, _limit, ignored=OBSERVERS)


def deterministic_equivalent(batch: Batch) -> list[Equivalent]:
    """The equivalent for t = 0..T.

    With a round's own eigenvalues sᵢ, ridge λ, rows n and label noise σ, let κ solve λ/κ + Σqᵢ/n = 1, where
    qᵢ = sᵢ/(sᵢ + κ), and let d = 1 − Σqᵢ²/n. The coefficients' means m and variances v start at β and 0:

        γ² = (σ² + Σ sᵢ (1 − qᵢ)² (mᵢ² + vᵢ))/d        mᵢ ← qᵢ mᵢ        vᵢ ← qᵢ² (vᵢ + γ²/(n sᵢ))

    Then B = Σ sᵢ (mᵢ − βᵢ)² and V = Σ sᵢ vᵢ, with round 0's eigenvalues. With momentum, the qᵢ that
    carries mᵢ and vᵢ becomes 1 − η + ηqᵢ, and the added variance is multiplied by η².
    """
    phases = batch.phases[: len(batch.moving_rounds)]
    steps = [Shrinkage.of(fits) for fits in phases]
    rows = np.array([fits.rows for fits in phases], dtype=float)
    dof: Array = (rows * [step.slack for step in steps]).min(axis=0)
    if _is_filtered(batch.example):
        spikes = 0
        curves, least_bias = _filtered(batch, steps[0])
        dof = np.minimum(dof, _clarity(phases[0]) / CLARITY_PER_DOF)
    else:
        spikes = batch.example.spike_count
        curves = _plain(batch, steps)
        least_bias = [each.bias for each in curves]  # forgotten signal does not come back
    t = np.array(batch.moving_rounds)[:, None, None]
    survival = batch.to_horizon(steps[0].kept[:, :spikes] * steps[-1].kept[:, :spikes] ** t)
    error = relative_error(batch.example.covariates, rows.min(axis=0), dof)
    kappa = steps[0].kappa.tolist()
    return list(map(Equivalent, curves, survival, kappa, dof.tolist(), error.tolist(), least_bias))


def _plain(batch: Batch, steps: list[Shrinkage]) -> list[Curves]:
    """The losses are summed, as β − m would cancel."""
    values, counts, mean = batch.phases[0].spaces
    weights, length = counts * values, mean.shape[1]
    missed, variance = np.zeros(mean.shape), np.zeros(weights.shape)
    biases, variances = np.empty((2, len(batch.moving_rounds), len(mean)))
    for t in batch.moving_rounds:
        if t <= 1:  # all later rounds are like round 1
            step, carried = steps[t], steps[t].kept ** 2
        variance = carried * variance + step.taken_in(mean, variance)
        mean, missed = step.kept[:, :length] * mean, missed + step.lost[:, :length] * mean
        biases[t], variances[t] = dot(weights[:, :length], missed * missed), dot(weights, variance)
    return batch.curves(biases, variances)


def _first_model(fits: Fits) -> tuple[Array, Array, Array]:
    """For a signal on one spike: round 0's mean and variance there, and the squared norm of its bulk."""
    step, (_, counts, signal) = Shrinkage.of(fits), fits.spaces
    variance = step.taken_in(signal, np.zeros(counts.shape))
    return step.kept[:, 0] * signal[:, 0], variance[:, 0], dot(counts[:, 1:], variance[:, 1:])


def _clarity(fits: Fits) -> Array:
    mean, variance, _ = _first_model(fits)
    return np.divide(mean**2, variance, out=np.where(mean, np.inf, 0), where=variance > 0)


def _filtered(batch: Batch, first_step: Shrinkage) -> tuple[list[Curves], list[Array]]:
    """Keeping the rows with the largest predictions stretches their covariance along Σb, for the teacher b.

    Only the plane of the spike and the teacher's bulk changes. So each round is a plain one on that plane's
    two principal axes, and on the p − 2 other directions. Vectors in the plane are (spike, bulk).

    It returns the curves, and the least bias that is still possible. A filter can turn the model back towards
    the signal, but no round makes it longer. So the signal beyond the model's length is lost for good.
    """
    first, later = batch.phases
    ones = np.ones(len(batch.p))
    stretch = np.array([_stretch(c.phases[1].rows / c.phases[1].drawn) for c in batch.configs])
    unfiltered = np.column_stack([later.spaces.values[:, 0], ones])
    counts = np.column_stack([ones, ones, batch.p - 2])

    mean, variance, bulk = _first_model(first)
    history = [(first_step.lost[:, 0] * first.spaces.signal[:, 0], variance, bulk)]
    for _ in batch.moving_rounds[1:]:
        teacher = np.column_stack([mean, np.sqrt(bulk)])
        values, axes = _principal_axes(unfiltered, teacher, stretch)
        step = Shrinkage.of(
            later._replace(spaces=Eigenspaces(np.column_stack([values, ones]), counts, teacher))
        )
        kept, lost = step.kept[:, :2], step.lost[:, :2]

        on_axes = dot(axes.swapaxes(1, 2), teacher[:, None])
        scatter = axes[:, 0] * np.sqrt(variance)[:, None]  # the spike's standard deviation, on the axes
        taken_in = step.taken_in(on_axes, np.column_stack([scatter**2, 0 * ones]))
        student = dot(axes, (kept * on_axes)[:, None])
        spread = dot(axes, (kept * scatter)[:, None]) ** 2 + dot(axes**2, taken_in[:, None, :2])

        mean, variance = student[:, 0], spread[:, 0]
        bulk = student[:, 1] ** 2 + spread[:, 1] + counts[:, 2] * taken_in[:, 2]
        history.append((history[-1][0] + dot(axes[:, 0], lost * on_axes), variance, bulk))
    missed, variances, bulks = np.array(history).swapaxes(0, 1)
    strength, signal = first.spaces.values[:, 0], first.spaces.signal[:, 0]
    length = np.sqrt((signal - missed) ** 2 + variances + bulks)
    least_bias = strength * np.maximum(np.abs(signal) - length, 0) ** 2
    curves = batch.curves(strength * missed**2, strength * variances + bulks)
    return curves, list(batch.to_horizon(least_bias))


def _stretch(share: float) -> float:
    """g: the mean square of a standard normal, given that its size is in the largest `share`."""
    cut = -NormalDist().inv_cdf(share / 2)
    return 1 + 2 * cut * NormalDist().pdf(cut) / share


def _principal_axes(variances: Array, teacher: Array, stretch: Array) -> tuple[Array, Array]:
    """The eigenvalues and eigenvectors (columns) of Σ + (g − 1) Σb bᵀΣ/(bᵀΣb), for a diagonal 2 × 2 Σ."""
    whitened = np.sqrt(variances) * teacher
    angle = np.arctan2(whitened[:, 1], whitened[:, 0])
    along = np.sqrt(variances * (stretch - 1)[:, None]) * np.column_stack([np.cos(angle), np.sin(angle)])
    return np.linalg.eigh(variances[:, None] * np.eye(2) + along[:, None] * along[:, :, None])
