"""The stopping rules that a dense run can score beside iGCV, for one trial."""

import numpy as np

from selftrain.generator.block import Block
from selftrain.generator.fits.leave_one_out import LeaveOneOut
from selftrain.generator.fits.ridge import Ridge, factor
from selftrain.generator.spectrum import Array
from selftrain.generator.stopping.pilot import Pool, Prior
from selftrain.generator.trial import Trial

HELD_OUT_SHARE = 0.2  # of the labelled rows


class Holdout:
    """The error on the last fifth of the labelled rows, of self-training from the other four."""

    def __init__(self, trial: Trial, coef: Array) -> None:
        held = max(1, round(HELD_OUT_SHARE * len(trial.y)))
        self._X, self._y = trial.X[-held:], trial.y[-held:]
        # The two paths get the same label noise, so their gap follows the rounds without it.
        self._gap = factor(trial.X[:-held], trial.config.ridge).fit(trial.y[:-held]) - coef
        self.estimates = [self._error(coef)]

    def _error(self, coef: Array) -> float:
        return float(np.mean((self._y - self._X @ (coef + self._gap)) ** 2))

    def advance(self, fit: Ridge, coef: Array) -> None:
        self._gap = fit.fit(fit.X @ self._gap)
        self.estimates.append(self._error(coef))


class Rules:
    """Follows a trial's rounds, and gives the criteria of its config's rules."""

    def __init__(self, trial: Trial, first: Ridge, coef: Array) -> None:
        self._trial = trial
        self._rules = trial.config.rules
        self._holdout = Holdout(trial, coef) if "holdout" in self._rules else None
        self._loo = LeaveOneOut(first, trial.y, coef) if {"loo", "pooled"} & set(self._rules) else None
        self._errors = [self._loo.errors] if self._loo else []
        self._coefs, self._designs = [coef], [first.X]

    def advance(self, fit: Ridge, coef: Array) -> None:
        """Take in a round that was fitted on `fit` and gave `coef`."""
        if self._holdout:
            self._holdout.advance(fit, coef)
        if self._loo:
            self._loo.advance(fit, coef)
            self._errors.append(self._loo.errors)
        if "pooled" in self._rules:
            self._coefs.append(coef)
            self._designs.append(fit.X)

    def measures(self) -> Block:
        """Each rule's criterion by round and, with the pooled rule, the risk of its pilot."""
        measures: Block = {}
        if "loo" in self._rules:
            measures["loo"] = np.square(self._errors).mean(axis=1)
        if self._holdout:
            measures["holdout"] = np.array(self._holdout.estimates)
        if "pooled" in self._rules:
            pool = Pool(
                np.vstack(self._designs[:2] if self._trial.config.design == "reused" else self._designs)
            )
            pilot = Prior(self._trial.X, pool).pilot(self._trial.y)
            distances = pool.mean_squares(np.array(self._coefs) - pilot.coef)
            criterion = pilot.criterion(distances, np.array(self._errors))
            measures["pooled"] = criterion - min(criterion.min(), 0)  # values below 0 would be read as ties
            measures["pilot"] = self._trial.risk(pilot.coef[None])
        return measures
