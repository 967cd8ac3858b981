"""The grid of s, ρ and σ on which several sections compare their formulas with the exact mean."""

from selftrain.experiments.section import ids

SPIKES = (1.5, 2, 3, 5, 10, 25, 50, 100, 250, 500, 1000, 3000, 10000)
NOISES = (0.1, 0.3, 0.5, 1, 2, 3)
RHOS = {"low": (1.1, 1.2, 1.3), "mid": (1.5, 1.75, 2), "high": (2.5, 3, 4, 5, 6, 8)}  # by entry


def cells(spikes: tuple[float, ...] = SPIKES, noises: tuple[float, ...] = NOISES) -> list[str]:
    """The ids of the grid's runs with these spikes and noises, at every ρ."""
    return [
        run_id
        for entry, rhos in RHOS.items()
        for run_id in ids("atlas_{}_spikes{}_rho{}_sigma{}", [entry], spikes, rhos, noises)
    ]
