"""The published tables: their columns, how they are filled, and how they are read back."""

from selftrain.tables.assembly import assemble, stack

__all__ = ["assemble", "stack"]
