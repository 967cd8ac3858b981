"""Which runs each engine samples exactly, and at what cost; and the choice of one, within the limits.

The specs stand apart from the samplers so that a config is judged without loading NumPy.
"""

from selftrain.configs.engine_specs import bidiagonal, dense, matrix_free, spiked
from selftrain.configs.engine_specs.spec import Cost, Engine
from selftrain.configs.settings import Settings

__all__ = [
    "ENGINES",
    "MAX_BYTES",
    "Cost",
    "cost",
    "dense",
    "matrix_engine",
    "refusal",
    "require_room_for_theory",
    "resolve",
]

ENGINES = {each.name: each for each in (spiked.ENGINE, bidiagonal.ENGINE, matrix_free.ENGINE, dense.ENGINE)}

MAX_BYTES = 8e9  # for one worker
MAX_SECONDS = 1e7  # of one core, for one run
BYTES_PER_VALUE = 64  # a float, and the copies that are made of it on its way
DAY = 86_400


def matrix_engine() -> str:
    """The name of an engine that forms the matrices, for a message to suggest."""
    return next(name for name, engine in ENGINES.items() if engine.forms_matrices)


def cost(config: Settings) -> Cost:
    """The cost of a validated config on its own engine."""
    return _cost(config, ENGINES[config.engine])


def _cost(config: Settings, engine: Engine) -> Cost:
    seconds, memory = engine.cost(config)
    return Cost(seconds, memory + BYTES_PER_VALUE * (config.T + 1) * config.signal_length)


def _judge(config: Settings, engine: Engine) -> Cost | str:
    """The engine's cost for this config, or why it cannot take it."""
    if reason := engine.support.refusal(config):
        return reason
    each = _cost(config, engine)
    if each.memory > MAX_BYTES:
        return f"it would need {each.memory / 1e9:,.0f} GB, past the limit of {MAX_BYTES / 1e9:.0f}"
    if (seconds := each.seconds * config.trials * (config.T + 1)) > MAX_SECONDS:
        return f"it would take {seconds / DAY:,.0f} core-days, past the limit of {MAX_SECONDS / DAY:.0f}"
    return each


def refusal(config: Settings, engine: str) -> str | None:
    """Why that engine cannot sample the config, or None if it can."""
    verdict = _judge(config, ENGINES[engine])
    return verdict if isinstance(verdict, str) else None


def resolve(config: Settings, engine: str) -> str:
    """`engine` if it can sample the config; for "auto", the fastest one that can."""
    verdicts = {name: _judge(config, declared) for name, declared in ENGINES.items()}
    able = {name: verdict.seconds for name, verdict in verdicts.items() if isinstance(verdict, Cost)}
    if engine in able:
        return engine
    if not able:
        reasons = "; ".join(f"{name}: {reason}" for name, reason in verdicts.items())
        too_large = any(declared.support.refusal(config) is None for declared in ENGINES.values())
        fix = "lower n, p, T or trials" if too_large else "drop one of the fields that they name"
        raise ValueError(f"no engine can sample this run ({reasons}); {fix}")
    fastest = min(able, key=able.__getitem__)
    if engine != "auto":
        raise ValueError(f'{engine} cannot sample this run: {verdicts[engine]}; use "auto" or "{fastest}"')
    return fastest


def require_room_for_theory(config: Settings) -> None:
    distinct = max(config.p if phase.spikes is None else len(phase.spikes) for phase in config.phases)
    if BYTES_PER_VALUE * (distinct + config.signal_length) > MAX_BYTES:
        raise ValueError(f"the theory would need over {MAX_BYTES / 1e9:.0f} GB; lower p")
