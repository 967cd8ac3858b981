"""The report's questions, in order, each with the experiments that answer it."""

from types import ModuleType

from selftrain.experiments import u_shape
from selftrain.experiments.kit.parts import Experiment


def _named(*modules: ModuleType) -> dict[str, Experiment]:
    return {module.__name__.rpartition(".")[2]: module.EXPERIMENT for module in modules}


QUESTIONS = {"Does the risk fall and then rise, and why?": _named(u_shape)}
