"""One exact sampler a module, each with `sample(config, trials) -> Block`.

`selftrain.configs.engine_specs` says which configs each one takes.
"""

from collections.abc import Callable
from importlib import import_module

from selftrain.configs import Config
from selftrain.generator.block import Block


def load(engine: str) -> Callable[[Config, range], Block]:
    """Only the engine in use is imported, so the spiked one starts without SciPy."""
    sample: Callable[[Config, range], Block] = import_module(f"{__name__}.{engine}").sample
    return sample
