"""Checks a built or published dataset. Only its data and its pages are read; its code is never run."""

from selftrain.verifier.verification import verify

__all__ = ["verify"]
