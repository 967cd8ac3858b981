"""Self-training on a user's own arrays, and when to stop. Only `estimator` needs scikit-learn."""

from selftrain.own_data.fit import Fit
from selftrain.own_data.training import self_train

__all__ = ["Fit", "self_train"]
