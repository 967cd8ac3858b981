"""Why a config has no theory at its own n."""

from selftrain.configs import Config
from selftrain.generator.theory import equivalent, exact


def why_no_theory(config: Config) -> str:
    """Each theory's reason to refuse the config, for an error message."""
    reasons = {
        "the exact mean": exact.SUPPORT.refusal(config),
        "the deterministic equivalent": equivalent.SUPPORT.refusal(config),
    }
    return "; ".join(f"{name}: {reason}" for name, reason in reasons.items() if reason)
