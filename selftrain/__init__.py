"""Self-training in linear regression: theory, exact simulation and when to stop."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

__version__ = "5.0.0"

if TYPE_CHECKING:
    from selftrain.api import Result, draw_trial, predict_risk, score_procedures, score_rules, simulate
    from selftrain.configs import Config
    from selftrain.errors import CheckError, InputError
    from selftrain.generator.trial import Trial
    from selftrain.own_data import Fit, self_train
    from selftrain.own_data.estimator import SelfTrainingRegressor as SelfTrainingRegressor

# Each public name's module. It loads on first use, so that the command line starts without NumPy.
_HOMES = {
    "CheckError": "errors",
    "Config": "configs",
    "Fit": "own_data",
    "InputError": "errors",
    "Result": "api",
    "SelfTrainingRegressor": "own_data.estimator",
    "Trial": "generator.trial",
    "draw_trial": "api",
    "predict_risk": "api",
    "score_procedures": "api",
    "score_rules": "api",
    "self_train": "own_data",
    "simulate": "api",
}

# The estimator is left out, as it needs scikit-learn, which is optional and slow to load.
__all__ = [
    "CheckError",
    "Config",
    "Fit",
    "InputError",
    "Result",
    "Trial",
    "draw_trial",
    "predict_risk",
    "score_procedures",
    "score_rules",
    "self_train",
    "simulate",
]

if not TYPE_CHECKING:

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module 'selftrain' has no attribute {name!r}")
        return getattr(import_module(f"selftrain.{_HOMES[name]}"), name)

    def __dir__():
        return list(_HOMES) if find_spec("sklearn") else __all__
