"""One run's part of each table, as columns. A scalar stands for every row, and NaN or None for null."""

from typing import Any

import numpy as np

from selftrain.configs import Config
from selftrain.generator import theory
from selftrain.generator.rounds import TIE, best_round
from selftrain.generator.spectrum import Array, null_risk, rounding_floor, signal_of
from selftrain.generator.summary import Summary
from selftrain.tables.schema import MAX_DIRECTIONS

Part = dict[str, Any]


def described(run_id: str, config: Config) -> Part:
    """The config, flat."""
    flat = config.model_dump()
    covariance = flat["covariance"]
    spike = max(config.spikes or (), default=None)
    derived = {"covariance": covariance["kind"], "spike": spike, "null_risk": null_risk(config)}
    return {**flat, **covariance, **derived, "run_id": run_id}


def predicted(config: Config) -> Part:
    """All that the theory gives, for whichever table has a column for it."""
    exact = theory.exact_mean(config)
    part: Part = {"t": np.arange(config.T + 1), "exact_R": exact.risk if exact else None}
    if equivalent := theory.deterministic_equivalent(config):
        closed = theory.closed_form(config)
        curves = closed or equivalent.curves
        part |= {
            "theory_R": curves.risk,
            "theory_B": curves.bias,
            "theory_V": curves.variance,
            "theory_source": "closed_form" if closed else "equivalent",
            "equivalent_R": equivalent.curves.risk,
            "equivalent_B": equivalent.curves.bias,
            "t_star_theory": int(best_round(curves.risk)),
            "kappa": equivalent.kappa,
            "survival": equivalent.survival[:, followed_directions(config)],
        }
    return part


def parts(run_id: str, config: Config, summary: Summary) -> dict[str, Part]:
    """By table. A table in which this run has no rows is absent."""
    common = described(run_id, config) | predicted(config)
    defined = np.where(theory.finite_variance(config), 1, np.nan)
    se: dict[str, Array] = {
        name: (summary.se(name).T * defined).T
        for name in summary.means
        if name in ("risk", "error", "igcv", "move", "residual")
    }
    found = {
        "runs": common,
        "trajectories": common | _trajectory(summary, se),
        "selection": common | _selection(config, summary, se["risk"]),
        "trials": _trials(run_id, summary),
    }
    if config.igcv:
        igcv = summary.means["igcv"]
        means = {"true_risk": summary.means["risk"], "igcv": igcv, "igcv_excess": igcv - config.sigma**2}
        found["igcv"] = common | means | {"true_risk_se": se["risk"], "igcv_se": se["igcv"]}
    if len(directions := followed_directions(config)):
        found["directions"] = _directions(config, directions, common, summary.means["error"], se["error"])
    return found


def followed_directions(config: Config) -> np.ndarray[Any, np.dtype[np.intp]]:
    spikes = len(config.spikes or ())
    return np.flatnonzero(signal_of(config)[:spikes] if spikes > 1 else ())[:MAX_DIRECTIONS]


def _trajectory(summary: Summary, se: dict[str, Array]) -> Part:
    """A direction without signal has mean 0 by symmetry, so the bias is in the others alone."""
    risk, error = summary.means["risk"], summary.means["error"]
    bias = (error**2 - summary.se("error") ** 2).sum(axis=1)
    bias_se = (2 * np.abs(error) * se["error"] + 2**0.5 * se["error"] ** 2).sum(axis=1)
    part = {"sim_risk": risk, "sim_std": summary.std("risk"), "sim_se": se["risk"]}
    part |= {"sim_B": bias, "sim_V": risk - bias, "sim_B_se": bias_se, "sim_V_se": bias_se + se["risk"]}
    if "move" in se:
        part |= {"sim_residual": summary.means["residual"], "sim_residual_se": se["residual"]}
        part |= {
            "sim_move": np.r_[np.nan, summary.means["move"][1:]],
            "sim_move_se": np.r_[np.nan, se["move"][1:]],
        }
    return part


def best_simulated(config: Config, curves: Array) -> Any:
    """Rounds whose risk is only rounding error are ties."""
    return best_round(np.maximum(curves, rounding_floor(config)))


def _selection(config: Config, summary: Summary, se: Array) -> Part:
    risk = summary.means["risk"]
    best = int(best_simulated(config, risk))
    path = np.append(0, summary.se("rise").cumsum())  # bounds the paired error between any two rounds
    margin = 2 * np.minimum(np.abs(path - path[best]), se + se[best]) + TIE * risk + rounding_floor(config)
    part = {
        "t_star_true": best,
        "at_horizon": best == config.T,
        "resolved": bool(np.delete(risk - risk[best] > margin, best).all()),
        "best_risk": risk[best],
        "best_risk_se": se[best],
        "gain": 1 - risk[best] / risk[0] if risk[0] > rounding_floor(config) else None,
    }
    if config.igcv:
        part["t_star_igcv"] = int(best_simulated(config, summary.means["igcv"]))
        scores = stopping_scores(config, summary.kept["risk"], summary.kept["igcv"])
        part |= {name: values.mean() for name, values in scores.items()}
        if np.isfinite(se).all():
            part["regret_se"] = scores["regret"].std(ddof=1) / config.trials**0.5
        for name in ("share_exact", "share_within_1"):
            part[f"{name}_low"], part[f"{name}_high"] = _clopper_pearson(scores[name].sum(), config.trials)
    return part


def _clopper_pearson(hits: float, trials: int) -> tuple[float, float]:
    """A 95% interval for a share. Unlike a standard error, it does not vanish at 100%."""
    from scipy.special import betaincinv

    low = betaincinv(hits, trials - hits + 1, 0.025) if hits else 0.0
    return float(low), float(betaincinv(hits + 1, trials - hits, 0.975)) if hits < trials else 1.0


def stopping_scores(config: Config, risk: Array, igcv: Array) -> dict[str, Array]:
    """Trial by trial, how iGCV's choice compares with that trial's own best round."""
    best, chosen, trials = best_simulated(config, risk), best_simulated(config, igcv), range(risk.shape[1])
    return {
        "share_exact": 1.0 * (chosen == best),
        "share_within_1": 1.0 * (np.abs(chosen - best) <= 1),
        "regret": risk[chosen, trials] - risk[best, trials],
    }


def _trials(run_id: str, summary: Summary) -> Part:
    trial, t = np.indices(summary.kept["risk"].T.shape).reshape(2, -1)
    return {"run_id": run_id, "trial": trial, "t": t} | {
        name: a.T.ravel() for name, a in summary.kept.items()
    }


def _directions(config: Config, directions: Any, common: Part, error: Array, se: Array) -> Part:
    place, t = np.indices((len(directions), config.T + 1)).reshape(2, -1)
    direction = directions[place]
    eigenvalue = np.array(config.spikes)[direction]
    size = np.sqrt(eigenvalue) * signal_of(config)[direction]
    return {
        "run_id": common["run_id"],
        "direction": direction,
        "t": t,
        "eigenvalue": eigenvalue,
        "equivalent_survival": common["survival"][t, place] if "survival" in common else None,
        "sim_survival": 1 + error[t, place] / size,
        "sim_survival_se": se[t, place] / np.abs(size),
    }
