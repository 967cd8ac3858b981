"""The deterministic equivalent of a filtered run, with all the signal on one spike."""

from statistics import NormalDist

import numpy as np

from selftrain.generator.spectrum import UNDERFLOW, Array, Eigenspaces, dot
from selftrain.generator.theory.batch import Batch
from selftrain.generator.theory.shrinkage import Course, Shrinkage, first_model


def filtered(batch: Batch, first_step: Shrinkage, first_noise: Array | float = 1.0) -> Course:
    """Keeping the rows with the largest predictions stretches their covariance along Σb, for the teacher b.

    Only the plane of the spike and the teacher's bulk changes. So each round is a plain one on that plane's
    two principal axes, and on the p − 2 other directions. Vectors in the plane are (spike, bulk).

    A filter can turn the model back towards the signal, but no round makes it longer. So the signal beyond
    the model's length is lost for good, which gives the floor.

    Round 0's bulk has its squared norm multiplied by `first_noise`.
    """
    first, later = batch.phases
    ones = np.ones(len(batch.p))
    stretch = np.array([_stretch(c.phases[1].rows / c.phases[1].drawn) for c in batch.configs])
    unfiltered = np.column_stack([later.spaces.values[:, 0], ones])
    counts = np.column_stack([ones, ones, batch.p - 2])

    mean, variance, bulk = first_model(first)
    bulk = first_noise * bulk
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
    return Course(strength * missed**2, strength * variances + bulks, floor=least_bias)


def sensitivity(batch: Batch, first_step: Shrinkage, course: Course, dof: Array) -> Array:
    """By round, the power of round 0's noise that the risk goes as. A filter can make it high.

    It is measured over one standard deviation of that noise, whose relative variance is 2/dof.
    """
    log_change = np.sqrt(2 / np.maximum(dof, 2))
    noisier = filtered(batch, first_step, np.exp(log_change))
    return np.asarray(np.log((noisier.risk + UNDERFLOW) / (course.risk + UNDERFLOW)) / log_change)


def _stretch(share: float) -> float:
    """g: the mean square of a standard normal, given that its size is in the largest `share`."""
    cut = -NormalDist().inv_cdf(share / 2)
    return 1 + 2 * cut * NormalDist().pdf(cut) / share


def _principal_axes(variances: Array, teacher: Array, stretch: Array) -> tuple[Array, Array]:
    """The eigenvalues and eigenvectors (columns) of Σ + (g − 1) Σb bᵀΣ/(bᵀΣb), for a diagonal 2 × 2 Σ."""
    whitened = np.sqrt(variances) * teacher
    angle = np.arctan2(whitened[:, 1], whitened[:, 0])
    along = np.sqrt(variances * (stretch - 1)[:, None]) * np.column_stack([np.cos(angle), np.sin(angle)])
    values, vectors = np.linalg.eigh(variances[:, None] * np.eye(2) + along[:, None] * along[:, :, None])
    return values, vectors
