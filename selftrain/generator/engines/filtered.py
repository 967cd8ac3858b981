"""A round that keeps only the rows with the largest predictions, over a unit bulk, at O(n).

A filter changes only the rows' component along the teacher. So an unfiltered design becomes a filtered one if
its first column is given the length of the kept predictions, and is then turned to lie along the teacher.
"""

from typing import Protocol

import numpy as np
from scipy.special import ndtri

from selftrain.configs.settings import Phase
from selftrain.generator.engines.banded import chi_squares
from selftrain.generator.engines.spiked import Design
from selftrain.generator.spectrum import Array


class Unfiltered(Design, Protocol):
    def first_column(self) -> Array:
        """The squared norm of W's first column, by trial."""


class Filtered:
    """The design whose columns are W·Lᵀ, for an unfiltered W. The matrix L stretches, and then turns."""

    def __init__(self, rng: np.random.Generator, phase: Phase, design: Unfiltered, teachers: Array) -> None:
        columns, _, trials = design.gram.shape
        direction = np.zeros((columns, trials))  # it has nothing on the noise's column
        direction[: len(teachers)] = teachers
        length = np.linalg.norm(direction, axis=0)
        # A teacher of 0 predicts 0 for every row, so the filter keeps rows like any others.
        has_teacher = length > 0
        np.divide(direction, length, out=direction, where=has_teacher)
        stretch = np.sqrt(_kept_squares(rng, phase, trials) / design.first_column())

        self._design, self._map = design, _reflection(direction)
        self._map[:, 0] *= np.where(has_teacher, stretch, 1)
        half_turned = np.einsum("ikb,kjb->ijb", self._map, design.gram)
        self.gram = np.einsum("ikb,jkb->ijb", half_turned, self._map)

    def leak(self, weights: Array) -> Array:
        return self._design.leak(np.einsum("ijb,ib->jb", self._map, weights))


def _kept_squares(rng: np.random.Generator, phase: Phase, trials: int) -> Array:
    """The sum of the largest `rows` among `drawn` squared normals, without drawing the others.

    The largest one that is dropped has a Beta share of the normal law beyond it. Given that share, the kept
    ones are independent draws from that tail.
    """
    beyond = chi_squares(rng, 2 * (phase.rows + 1), (trials, 1))
    within = chi_squares(rng, 2 * (phase.drawn - phase.rows), (trials, 1))
    one_tail = beyond / (beyond + within) / 2
    kept = ndtri((1 - rng.random((trials, phase.rows))) * one_tail)
    return np.asarray(np.vecdot(kept, kept))


def _reflection(direction: Array) -> Array:
    """Householder's reflection, which takes the first axis to ± each trial's unit `direction`."""
    normal = direction.copy()
    normal[0] += np.copysign(1, direction[0])
    normal /= np.linalg.norm(normal, axis=0)
    return np.asarray(np.eye(len(normal))[:, :, None] - 2 * normal * normal[:, None])
