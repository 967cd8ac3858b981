"""Checks on the tables as they will be published. One failure stops the build."""

from selftrain.validator.stage import validate

__all__ = ["validate"]
