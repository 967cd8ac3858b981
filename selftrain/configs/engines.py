"""Which configs each engine samples exactly, and at what cost.

This stands apart from the samplers so that a config is judged without loading NumPy. The costs are
fixed fits to one machine's timings. They rank engines and size blocks of trials, so a change to them
changes the numbers: raise the sampler version with it.
"""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from selftrain.configs.fields import PowerLaw, Spectrum

if TYPE_CHECKING:
    from selftrain.configs.model import Config

MAX_BYTES = 8e9  # for one worker
MAX_SECONDS = 1e7  # of one core, for one run


class Cost(NamedTuple):
    seconds: float  # per trial-round
    memory: float  # bytes


def _dense(config: "Config") -> Cost | str:
    rows = [rows for rows, _ in config.stages]
    small = min(rows[-1], config.p)
    products = rows[-1] * config.p * (small + 3 * min(config.n, config.p) * config.igcv)
    return Cost(4e-5 + 1.1e-8 * rows[-1] * config.p + 1.2e-11 * products, 64 * max(rows) * config.p)


def _implicit(config: "Config") -> str | None:
    """What rules out both engines that never form a design matrix."""
    if config.igcv:
        return "iGCV needs the design matrices themselves"
    if config.covariates != "gaussian" or config.design != "fresh":
        return "it needs fresh Gaussian designs"
    return None


def _spiked(config: "Config") -> Cost | str:
    if config.spikes is None or config.ridge:
        return "it needs a spiked or isotropic covariance and no ridge"
    k = config.tracked
    if not all(k + 1 + bool(noise) <= rows < config.p - k for rows, noise in config.stages):
        return f"it needs at least {k + 2} rows a round, and p at least {k + 1} above the rows"
    m = k + 1
    return _implicit(config) or Cost(3e-8 * m + 5e-9 * m**2 + 2e-9 * m**3, 64 * m**2)


def _matrix_free(config: "Config") -> Cost | str:
    rows, p = config.stages[-1][0], config.p
    slope = _slope(config, min(rows, p))
    queries = 8 + 12 * slope + slope**2 + math.sqrt(len(config.spikes or ()))
    queries = 1 if p < rows and not config.ridge else queries * (2 if config.ridge else 1)
    seconds = 2e-5 + queries * (1.2e-5 + p * (8e-9 + 4e-10 * queries))
    return _implicit(config) or Cost(seconds, 8 * p * (3 * queries + 30))


def _slope(config: "Config", rank: int) -> float:
    """How steeply the spectrum falls around `rank`, as a power law's alpha. Steep ones converge slowly."""
    covariance = config.covariance
    if isinstance(covariance, PowerLaw):
        return covariance.alpha
    listed = covariance.eigenvalues if isinstance(covariance, Spectrum) else config.spikes or ()
    ordered = sorted(listed, reverse=True)
    upper, lower = (ordered[i] if i < len(ordered) else 1 for i in (rank // 2, min(2 * rank, config.p - 1)))
    return abs(math.log(upper / lower, 4))


ENGINES: dict[str, Callable[["Config"], Cost | str]] = {
    "spiked": _spiked,
    "matrix_free": _matrix_free,
    "dense": _dense,
}


def _judge(config: "Config", engine: str) -> Cost | str:
    """The engine's cost for this config, or why it cannot take it."""
    verdict = ENGINES[engine](config)
    if isinstance(verdict, str):
        return verdict
    memory = verdict.memory + 64 * (config.T + 1) * len(config.signal)
    if memory > MAX_BYTES:
        return f"it would need {memory / 1e9:,.0f} GB, past the limit of {MAX_BYTES / 1e9:.0f}"
    if (seconds := verdict.seconds * config.trials * (config.T + 1)) > MAX_SECONDS:
        return f"it would take {seconds / 86400:,.0f} core-days, past the limit of {MAX_SECONDS / 86400:.0f}"
    return Cost(verdict.seconds, memory)


def require_room_for_theory(config: "Config") -> None:
    distinct = config.p if config.spikes is None else len(config.spikes)
    if 64 * (distinct + (config.T + 1) * len(config.signal)) > MAX_BYTES:
        raise ValueError(f"the theory would need over {MAX_BYTES / 1e9:.0f} GB; lower p, or T")


def cost(config: "Config") -> Cost:
    """The cost of a validated config on its own engine."""
    verdict = _judge(config, config.engine)
    assert isinstance(verdict, Cost)
    return verdict


def resolve(config: "Config", engine: str) -> str:
    """`engine` if it can sample the config; for "auto", the fastest one that can."""
    verdicts = {name: _judge(config, name) for name in ENGINES}
    able = {name: verdict.seconds for name, verdict in verdicts.items() if isinstance(verdict, Cost)}
    if engine in able:
        return engine
    if not able:
        reasons = "; ".join(f"{name}: {reason}" for name, reason in verdicts.items())
        raise ValueError(f"no engine can sample this run ({reasons}); lower n, p, T or trials")
    fastest = min(able, key=able.__getitem__)
    if engine != "auto":
        raise ValueError(f'{engine} cannot sample this run: {verdicts[engine]}; use "auto" or "{fastest}"')
    return fastest
