"""The stopping rules that a dense run can score beside iGCV, for one trial."""

import reprlib
from numbers import Integral

import numpy as np

from selftrain.errors import InputError
from selftrain.generator.block import Block
from selftrain.generator.fits.leave_one_out import LeaveOneOut
from selftrain.generator.fits.ridge import Ridge, factor
from selftrain.generator.spectrum import Array
from selftrain.generator.stopping.pilot import Pool, Prior
from selftrain.generator.stopping.scores import OwnRules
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
    """Follows a trial's rounds, and gives the criteria of its config's rules and the picks of `own`."""

    def __init__(self, trial: Trial, first: Ridge, coef: Array, own: OwnRules) -> None:
        self._trial, self._rules, self._own = trial, trial.config.rules, own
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
        if "pooled" in self._rules or self._own:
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
        if self._own:
            measures["own_picks"] = np.array([self._ask(name) for name in self._own], dtype=float)
        return measures

    def _ask(self, name: str) -> int:
        """The rule gets copies, which it may change."""
        trial, where = self._trial, f'rule "{name}", trial {self._trial.index}'
        X, *unlabeled = map(np.copy, self._designs)
        try:
            picked: object = self._own[name](X, trial.y.copy(), unlabeled, np.array(self._coefs))
        except Exception as error:
            raise InputError(f"{where}: it raised {error!r}") from error
        if (
            isinstance(picked, bool)
            or not isinstance(picked, Integral)
            or not 0 <= int(picked) <= trial.config.T
        ):
            mend = f"return a whole number from 0 to {trial.config.T}"
            raise InputError(f"{where}: it returned {reprlib.repr(picked)}; {mend}")
        return int(picked)
