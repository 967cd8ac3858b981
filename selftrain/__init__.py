"""Self-training in linear regression: theory, exact simulation and when to stop."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "1.0.0"

if TYPE_CHECKING:
    from selftrain.api import Result, draw_trial, predict_risk, simulate
    from selftrain.configs import Config
    from selftrain.errors import CheckError, InputError
    from selftrain.generator.engines.dense import Trial
    from selftrain.own_data import Fit, self_train

__all__ = [
    "CheckError",
    "Config",
    "Fit",
    "InputError",
    "Result",
    "Trial",
    "draw_trial",
    "predict_risk",
    "self_train",
    "simulate",
]

if not TYPE_CHECKING:

    def __getattr__(name):
        """Names load on first use, so that the command line starts without NumPy."""
        if name in __all__:
            for home in ("errors", "configs", "own_data", "generator.engines.dense", "api"):
                if hasattr(module := import_module(f"selftrain.{home}"), name):
                    return getattr(module, name)
        raise AttributeError(f"module 'selftrain' has no attribute {name!r}")

    def __dir__():
        return __all__
