"""The theory that users get: the closest one that covers a config at its own n."""

from typing import Literal

from selftrain.configs import Config
from selftrain.generator.theory import equivalent, exact
from selftrain.generator.theory.curves import Curves


def best_theory(config: Config) -> tuple[Literal["exact", "equivalent"], Curves] | None:
    """The exact mean where it is known, else the deterministic equivalent, else None; with its name."""
    if curves := exact.exact_mean(config):
        return "exact", curves
    if found := equivalent.deterministic_equivalent(config):
        return "equivalent", found.curves
    return None


def why_no_theory(config: Config) -> str:
    """Each theory's reason to refuse the config, for an error message."""
    reasons = {
        "the exact mean": exact.SUPPORT.refusal(config),
        "the deterministic equivalent": equivalent.SUPPORT.refusal(config),
    }
    return "; ".join(f"{name}: {reason}" for name, reason in reasons.items() if reason)
