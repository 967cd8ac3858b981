"""Self-training on a user's own arrays, and when to stop. Only `estimator` needs scikit-learn."""

from selftrain.own_data.training import Fit, self_train

__all__ = ["Fit", "self_train"]
