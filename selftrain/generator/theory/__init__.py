"""Mean risk without simulation. docs/method.md derives the formulas."""

from selftrain.configs import Config
from selftrain.generator.theory import equivalent, exact
from selftrain.generator.theory.best_ridge import TunedRidge, tuned_ridge
from selftrain.generator.theory.curves import Curves
from selftrain.generator.theory.equivalent import Equivalent, deterministic_equivalent
from selftrain.generator.theory.exact import exact_mean
from selftrain.generator.theory.theorem import closed_form

__all__ = [
    "Curves",
    "Equivalent",
    "TunedRidge",
    "closed_form",
    "deterministic_equivalent",
    "exact_mean",
    "tuned_ridge",
    "why_no_theory",
]


def why_no_theory(config: Config) -> str:
    """Each theory's reason to refuse the config, for an error message."""
    reasons = {
        "the exact mean": exact.SUPPORT.refusal(config),
        "the deterministic equivalent": equivalent.SUPPORT.refusal(config),
    }
    return "; ".join(f"{name}: {reason}" for name, reason in reasons.items() if reason)
