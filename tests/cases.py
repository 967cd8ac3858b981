"""Configs for tests, as plain dicts."""

from selftrain.configs import parse_config


def spiked(*spikes):
    return {"kind": "spiked", "spikes": list(spikes)}


def power_law(alpha=1):
    return {"kind": "power_law", "alpha": alpha}


ISOTROPIC = {"kind": "isotropic"}


def raw(**fields):
    """A small valid config. Giving `p` replaces the default `rho`."""
    base = {"covariance": spiked(25), "signal": [1.0], "n": 100, "T": 3, "trials": 50, "seed": 1}
    return base | ({} if "p" in fields else {"rho": 2}) | fields


def config(**fields):
    return parse_config(raw(**fields))
