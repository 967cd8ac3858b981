"""The algorithm as written, on explicit matrices, at O(n²p) a round."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice, repeat
from typing import NamedTuple

import numpy as np

from selftrain.configs import Config
from selftrain.generator.block import Block, stacked
from selftrain.generator.fits.ridge import Ridge, best_multiplier, factor
from selftrain.generator.spectrum import Array, signal_of
from selftrain.generator.stopping.expected_leverage import ExpectedIGCV
from selftrain.generator.stopping.igcv import IteratedGCV
from selftrain.generator.stopping.rules import Rules
from selftrain.generator.trial import Trial

# From the teacher's coefficients to a round's factored design and its labels.
TrainingSet = Callable[[Array], tuple[Ridge, Array]]


def sample(config: Config, trials: range) -> Block:
    return stacked([measure(Trial(config, index)) for index in trials])


def models(trial: Trial) -> Array:
    """One trial's coefficients, with a row for each round."""
    first = factor(trial.X, trial.config.ridge)
    return np.array([result.coef for result in train(trial, first, igcv=False)])


def measure(trial: Trial, keep_models: bool = False) -> Block:
    """One trial's measures, by round."""
    config = trial.config
    support, scale = np.flatnonzero(signal_of(config)), np.sqrt(trial.eigenvalues)
    risk, move, residual, igcv = np.empty((4, config.T + 1))
    errors, last_error = np.empty((config.T + 1, len(support))), np.zeros(config.p)
    first = factor(trial.X, config.ridge)
    rules = Rules(trial, first, first.fit(trial.y)) if config.rules else None
    kept = []
    expected = ExpectedIGCV(config, first, trial.y) if config.leverage == "expected" else None
    for t, result in enumerate(train(trial, first, igcv=config.igcv and not expected)):
        error = scale * (result.coef - trial.beta)
        step, last_error = error - last_error, error
        risk[t], move[t], errors[t] = error.dot(error), step.dot(step), error[support]
        residual[t], igcv[t] = result.residual, expected.estimate(t, result.coef) if expected else result.igcv
        if rules and t > 0:
            rules.advance(result.fit, result.coef)
        if keep_models:
            kept.append(result.coef)
    measures: Block = {"risk": risk, "error": errors, "move": move, "residual": residual}
    if config.igcv:
        measures["igcv"] = igcv
    if keep_models:
        measures["models"] = np.array(kept)
    return measures | rules.measures() if rules else measures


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


def pseudo_labelled(fit: Ridge, noise: Array | float = 0.0) -> TrainingSet:
    """The training set of a fixed design: the teacher's predictions on it, plus noise."""
    return lambda teacher: (fit, fit.X @ teacher + noise)


def train(trial: Trial, first: Ridge, igcv: bool) -> Iterator[Round]:
    """Fit the labels on round 0's design, then each later training set with the last model as teacher."""
    config = trial.config
    estimator = IteratedGCV(first, trial.y) if igcv else None

    def result(fit: Ridge, labels: Array, coef: Array) -> Round:
        residuals = fit.X @ coef - labels
        residual = float(residuals @ residuals / len(residuals)) ** 0.5
        return Round(fit, coef, residual, estimator.estimate if estimator else None)

    coef = first.fit(trial.y)
    yield result(first, trial.y, coef)
    for training_set in later_rounds(trial, first):
        fit, labels = training_set(coef)
        coef = config.momentum * coef + (1 - config.momentum) * fit.fit(labels)
        if config.rescale:
            coef *= best_multiplier(trial.X @ coef, trial.y)
        if estimator:
            estimator.advance(fit, coef)
        yield result(fit, labels, coef)


def later_rounds(trial: Trial, first: Ridge) -> Iterator[TrainingSet]:
    """The fresh, reused, filtered or accumulated training sets of rounds 1..T, given round 0's design."""
    phase = trial.config.phase(1)
    if phase.keep_share < 1 or phase.design == "accumulate":
        return _chosen_by_the_teacher(trial)
    fits = factored(first, trial.unlabeled, phase.ridge)
    if phase.design != "fresh":  # one design serves every round, so it is factored once
        fits = (same for fit in islice(fits, 1) for same in repeat(fit, trial.config.T))
    return map(pseudo_labelled, fits, trial.label_noise, strict=True)


def _chosen_by_the_teacher(trial: Trial) -> Iterator[TrainingSet]:
    """A round's design and labels are known only once the rounds before it are done."""
    phase = trial.config.phase(1)
    designs, labels = [trial.X], [trial.y]

    def training_set(batch: Array, noise: Array, teacher: Array) -> tuple[Ridge, Array]:
        predicted = batch @ teacher
        kept = np.sort(np.argsort(-np.abs(predicted), kind="stable")[: phase.rows])
        if phase.design != "accumulate":
            return factor(batch[kept], phase.ridge), predicted[kept] + noise
        designs.append(batch[kept])
        labels.append(predicted[kept] + noise)
        return factor(np.vstack(designs), phase.ridge), np.concatenate(labels)

    return (partial(training_set, *given) for given in zip(trial.unlabeled, trial.label_noise, strict=True))
