"""Which configs each engine samples exactly, and at what cost: one declaration a file.

These stand apart from the samplers so that a config is judged without loading NumPy.
"""

from selftrain.configs.engines.choice import ENGINES, cost, matrix_engine, require_room_for_theory, resolve
from selftrain.configs.engines.declaration import Cost

__all__ = ["ENGINES", "Cost", "cost", "matrix_engine", "require_room_for_theory", "resolve"]
