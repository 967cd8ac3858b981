"""Runs the generator's blocks on local cores or a cluster, and keeps finished runs."""

from selftrain.runner.schedule import compute

__all__ = ["compute"]
