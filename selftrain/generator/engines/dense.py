"""The algorithm as written, on explicit matrices, at O(n²p) a round."""

import numpy as np

from selftrain.configs import Config
from selftrain.generator.block import Block
from selftrain.generator.lessons import lessons
from selftrain.generator.leverage import ExpectedIGCV
from selftrain.generator.ridge import factor
from selftrain.generator.rules import Rules
from selftrain.generator.spectrum import signal_of
from selftrain.generator.training import train
from selftrain.generator.trial import Trial


def sample(config: Config, trials: range) -> Block:
    measured = [_measure(Trial(config, index)) for index in trials]
    return {name: np.stack([one[name] for one in measured], axis=-1) for name in measured[0]}


def _measure(trial: Trial) -> Block:
    """One trial's measures, by round."""
    config = trial.config
    support, scale = np.flatnonzero(signal_of(config)), np.sqrt(trial.eigenvalues)
    risk, move, residual, igcv = np.empty((4, config.T + 1))
    errors, last_error = np.empty((config.T + 1, len(support))), np.zeros(config.p)
    first = factor(trial.X, config.ridge)
    rules = Rules(trial, first, first.fit(trial.y)) if config.rules else None
    expected = ExpectedIGCV(config, first, trial.y) if config.leverage == "expected" else None
    for t, result in enumerate(train(first, trial.y, lessons(trial, first), config.igcv and not expected)):
        error = scale * (result.coef - trial.beta)
        step, last_error = error - last_error, error
        risk[t], move[t], errors[t] = error.dot(error), step.dot(step), error[support]
        residual[t], igcv[t] = result.residual, expected.estimate(t, result.coef) if expected else result.igcv
        if rules and t > 0:
            rules.advance(result.fit, result.coef)
    measures: Block = {"risk": risk, "error": errors, "move": move, "residual": residual}
    if config.igcv:
        measures["igcv"] = igcv
    return measures | rules.measures() if rules else measures
