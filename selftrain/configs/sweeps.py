"""A sweep stands for one run per combination of values.

A point's id and seed depend on its own values alone, so neither changes when the grid grows.
"""

import itertools
import math
from collections.abc import Callable, Collection, Iterator
from typing import Any

from selftrain.configs.messages import OBJECTS
from selftrain.manifest import digest

Raw = dict[str, Any]

SEEDS = 2**53  # a larger seed would not survive a reader that takes JSON's numbers for floats
LONGEST_LABEL = 32  # of a value in an id; a longer one is replaced by a digest


def size(config: object) -> int:
    """How many runs an entry stands for. A malformed sweep is a ValueError."""
    if not isinstance(config, dict) or config.get("sweep") is None:
        return 1
    sweep = config["sweep"]
    if not isinstance(sweep, dict) or not sweep:
        raise ValueError('make it an object of lists, such as {"rho": [1.5, 2]}')
    for field, values in sweep.items():
        if not isinstance(values, list) or not values:
            raise ValueError(f'give "{field}" a list of at least one value')
        if (
            not isinstance(field, str)
            or field == "sweep"
            or ("." in field and field.partition(".")[0] not in OBJECTS)
        ):
            raise ValueError(f'"{field}" cannot be swept; name a field, or one like "covariance.spikes"')
    return math.prod(map(len, sweep.values()))


def total(config: Raw, fields: Collection[str], measure: Callable[[Raw], int]) -> int:
    """The sum of `measure` over an entry's runs. It reads only `fields`, so no other is expanded."""
    grid = config.get("sweep") or {}
    read = sorted(field for field in grid if field.partition(".")[0] in fields)
    copies = math.prod(len(values) for field, values in grid.items() if field not in read)
    combinations = itertools.product(*(grid[field] for field in read))
    points = (dict(zip(read, values, strict=True)) for values in combinations)
    return copies * sum(measure(_with_values(config, point)) for point in points)


def expand(run_id: str, config: Any) -> Iterator[tuple[str, Any]]:
    if not isinstance(config, dict):
        yield run_id, config
        return
    base = {field: value for field, value in config.items() if field != "sweep"}
    fields = sorted(config.get("sweep") or {})
    for values in itertools.product(*(config["sweep"][field] for field in fields)):
        point = dict(zip(fields, map(_canonical, values), strict=True))
        suffix = "".join(f"_{_short(field)}{_label(value)}" for field, value in point.items())
        yield run_id + suffix, _at(base, point)


def _with_values(base: Raw, point: Raw) -> Raw:
    config = dict(base)
    for field, value in point.items():
        parent, _, child = field.partition(".")
        if child:  # a missing object is made here without a kind, which validation then reports
            siblings = config[parent] if isinstance(config.get(parent), dict) else {}
            config[parent] = {**siblings, child: value}
        else:
            config[field] = value
    return config


def _at(base: Raw, point: Raw) -> Raw:
    config = _with_values(base, point)
    seed = _canonical(config.get("seed"))
    if point and type(seed) is int and 0 <= seed < SEEDS:  # any other seed is left to be reported
        config["seed"] = int(digest({**point, "seed": seed}), 16) % SEEDS
    return config


def _canonical(value: Any) -> Any:
    """One spelling of a swept value, so that 2 and 2.0, or keys in another order, give one id and seed."""
    if isinstance(value, list):
        return [_canonical(item) for item in value]
    if isinstance(value, dict):
        return {key: _canonical(value[key]) for key in sorted(value)}
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _short(field: str) -> str:
    return field.removeprefix("covariance.").replace(".", "_")


def _label(value: Any) -> str:
    if isinstance(value, dict):
        return _label(list(value.values()))
    label = "-".join(map(_label, value)) if isinstance(value, list) else str(value).lower()
    return label if len(label) <= LONGEST_LABEL else digest({"value": value})[:12]
