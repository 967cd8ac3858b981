"""Reads what a user's function returned, whichever array library it comes from."""

import reprlib
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from selftrain.generator.spectrum import Array


class Unscorable(Exception):
    """Its message says what is wrong with an answer, and what to return."""


def as_round(last: int, answer: object) -> int:
    fix = f"return a whole number from 0 to {last}"
    t = _numbers(answer, fix)
    if t.ndim or t.dtype.kind == "f" or not 0 <= t <= last:
        raise Unscorable(f"it returned {reprlib.repr(answer)}; {fix}")
    return int(t)


def as_models(p: int, answer: object) -> Array:
    """A row for each round."""
    fix = f"return {p} real coefficients, or a list of such models"
    if isinstance(answer, Iterator):  # a generator may update its model in place once it goes on
        models = _stacked([_numbers(model, fix).copy() for model in answer], fix)
    elif isinstance(answer, Sequence) and not isinstance(answer, str):
        arrays = [_numbers(model, fix) for model in answer]
        models = _stacked(arrays, fix)
        if models.ndim > 1 and _share_memory(answer, arrays):
            problem = "its models share memory, so later rounds may have overwritten earlier ones"
            raise Unscorable(f"{problem}; append a copy of each model, or yield it")
    else:
        models = _numbers(answer, fix)
        if models.shape == (p, p) and p > 1:
            problem = "it returned a square array, whose models could be its rows or its columns"
            raise Unscorable(f"{problem}; return list(array) for the rows, or list(array.T) for the columns")
    if models.ndim not in (1, 2) or models.shape[-1] != p or not models.size:
        raise Unscorable(f"it returned an array of the shape {models.shape}; {fix}")
    return np.atleast_2d(models).astype(float)


def _numbers(value: Any, fix: str) -> NDArray[Any]:
    try:
        # PyTorch does not hand over a tensor that has a gradient.
        array = np.asarray(value.detach() if hasattr(value, "detach") else value)
    except Exception as error:
        raise Unscorable(f"NumPy cannot read its answer ({error}); {fix}") from error
    if array.dtype.kind not in "iuf" or np.ma.is_masked(value):
        raise Unscorable(f"it returned {reprlib.repr(value)}; {fix}")
    return array


def _stacked(models: list[NDArray[Any]], fix: str) -> NDArray[Any]:
    # Many libraries keep the model of one output as a matrix with one row.
    rows = [model[0] if model.shape[:-1] == (1,) else model for model in models]
    if len({row.shape for row in rows}) > 1:
        raise Unscorable(f"it returned models of different lengths; {fix}")
    return np.array(rows)


def _share_memory(models: Sequence[object], arrays: list[NDArray[Any]]) -> bool:
    if len(set(map(id, models))) < len(models):  # a plain list has no memory in common with its array
        return True
    by_address = sorted(arrays, key=lambda array: array.ctypes.data)
    return any(np.shares_memory(*neighbours) for neighbours in pairwise(by_address))
