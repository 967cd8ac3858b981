"""Self-training in linear regression: theory, exact simulation and when to stop."""

__version__ = "1.0.0"
