"""Which round is best, and how a stopping rule's choice compares with it."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from selftrain.configs import Config
from selftrain.configs.fields import Rule
from selftrain.generator.block import Block
from selftrain.generator.spectrum import Array, rounding_floor

TIE = 1e-9  # rounds within this share of the minimum are equally good


def best_round(curves: Array) -> NDArray[np.intp]:
    """Along the first axis, the earliest round that ties with the minimum."""
    least = curves.min(axis=0)
    return np.asarray((curves <= least + TIE * np.abs(least)).argmax(axis=0))


def best_simulated(config: Config, curves: Array) -> NDArray[np.intp]:
    """The best round of simulated curves, in which values that are only rounding error tie too."""
    return best_round(np.maximum(curves, rounding_floor(config)))


def scored_rules(config: Config) -> list[Rule | Literal["igcv"]]:
    """The rules whose criteria a run computes."""
    return ["igcv", *config.rules] if config.igcv else []


def scores(config: Config, block: Block) -> Block:
    """Trial by trial, each round and each rule's choice against that trial's own best round."""
    risk = block["risk"]
    rounds, trials = np.arange(config.T + 1), np.arange(risk.shape[1])
    best = best_simulated(config, risk)
    picked = np.array([best_simulated(config, block[rule]) for rule in scored_rules(config)])
    if "own_picks" in block:
        picked = np.vstack([picked, block["own_picks"].astype(int)])
    excess = risk - risk[best, trials]
    return {
        "igcv_gap": block["igcv"] - risk,
        "excess": excess,
        "is_best": (rounds[:, None] == best).astype(float),
        "hit": (picked == best).astype(float),
        "near": (np.abs(picked - best) <= 1).astype(float),
        "regret": excess[picked, trials],
        "picked_risk": risk[picked, trials],
    }
