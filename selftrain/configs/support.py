"""What a config asks for, and whether an engine or a theory can give it.

A feature is a field that is not at its default, such as "ridge" or "design=reused". Each engine and theory
lists the features that it implements. A new field, or a new value of one, is thus refused by all of them
until they say otherwise.
"""

from collections.abc import Callable, Iterator, Set
from dataclasses import dataclass

from selftrain.configs.fields import Kind, Spectrum
from selftrain.configs.settings import Settings

# Every engine and theory takes any value of these.
BASIC = frozenset({"n", "rho", "p", "T", "trials", "seed", "sigma", "engine", "experiment"})
# These watch a run without changing it, so a theory of the risk can ignore them.
OBSERVERS = frozenset({"igcv", "leverage", "rules"})
# The default of each of these is another field's value.
FOLLOWS = {"n_fresh": "n", "ridge_fresh": "ridge", "covariance_fresh": "covariance"}

KINDS = ("isotropic", "spiked", "power_law", "spectrum")
ANY_COVARIANCE = frozenset(f"covariance={kind}" for kind in KINDS)
ANY_COVARIANCE_FRESH = frozenset(f"covariance_fresh={kind}" for kind in KINDS)
ZERO_EIGENVALUES = "zero eigenvalues"


def departures(config: Settings) -> Iterator[tuple[str, object]]:
    """The fields, apart from the basic ones, that have no default or are not at it."""
    for name, field in type(config).model_fields.items():
        if name in BASIC or (value := getattr(config, name)) == field.default:
            continue
        if name not in FOLLOWS or value != getattr(config, FOLLOWS[name]):
            yield name, value


def features(config: Settings, ignored: Set[str] = frozenset()) -> list[str]:
    """All that the config asks for, leaving out the `ignored` fields."""
    found = []
    for name, value in departures(config):
        if name in ignored:
            continue
        if isinstance(value, Kind):
            found.append(f"{name}={value.kind}")
            if isinstance(value, Spectrum) and value.zeros:
                found.append(ZERO_EIGENVALUES)
        elif isinstance(value, str):
            found.append(f"{name}={value}")
        elif name == "rules":
            found += [f"{name}={rule}" for rule in config.rules]
        elif name != "signal":  # a listed signal is basic
            found.append(name)
    return list(dict.fromkeys(found))


@dataclass(frozen=True)
class Support:
    features: Set[str]
    # Any further reason to refuse. It is asked only of configs whose features are all supported.
    limit: Callable[[Settings], str | None] = lambda config: None
    ignored: Set[str] = frozenset()  # fields

    def refusal(self, config: Settings) -> str | None:
        """Why the config cannot be taken, or None if it can."""
        if lacking := [name for name in features(config, self.ignored) if name not in self.features]:
            return f"it does not support {', '.join(lacking)}"
        return self.limit(config)
