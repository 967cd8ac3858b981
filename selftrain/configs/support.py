"""What a config asks for, and whether an engine or a theory can give it.

A feature is a field that is not at its default, such as "ridge" or "design=reused". Each engine, theory and
check lists the features that it knows, and so does iGCV. A new field, or a new value of one, is thus refused
by all of them until they say otherwise.
"""

from collections.abc import Callable, Set
from dataclasses import dataclass

from selftrain.configs.fields import Kind, Spectrum
from selftrain.configs.settings import OBSERVERS, Settings

KINDS = ("isotropic", "spiked", "power_law", "spectrum")
ANY_COVARIANCE = frozenset(f"covariance={kind}" for kind in KINDS)
ANY_COVARIANCE_FRESH = frozenset(f"covariance_fresh={kind}" for kind in KINDS)
ZERO_EIGENVALUES, UNEQUAL_ROWS = "zero eigenvalues", "covariates=multivariate_t"


def features(config: Settings, ignored: Set[str] = frozenset()) -> list[str]:
    """All that the config asks for, leaving out the `ignored` fields."""
    found = []
    for name, value in config.departures.items():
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
            if lacking == [UNEQUAL_ROWS]:
                return "it assumes rows of about equal length, which multivariate_t rows are not"
            return f"it does not support {', '.join(lacking)}"
        return self.limit(config)


# iGCV and leave-one-out hold a labelled row out of round 0 alone, and follow it through plain linear fits.
IGCV = Support(
    {
        *ANY_COVARIANCE,
        *ANY_COVARIANCE_FRESH,
        ZERO_EIGENVALUES,
        "signal=power_law",
        "ridge",
        "ridge_fresh",
        "n_fresh",
        "pseudo_label_sigma",
        "design=reused",
        "covariates=rademacher",
        "covariates=student_t",
        UNEQUAL_ROWS,
    },
    ignored=OBSERVERS,
)
