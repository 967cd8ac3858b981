"""A run's rows of the tables that have one for each round."""

from math import nan

import numpy as np

from selftrain.configs import Config
from selftrain.generator.block import Measure
from selftrain.generator.spectrum import leading_eigenvalues, signal_of
from selftrain.generator.summary import Summary
from selftrain.tables.columns import Floats
from selftrain.tables.predicted import Prediction, followed_directions
from selftrain.tables.schema import Directions, Igcv, Predicted, Trajectory, Trials


def published_error(summary: Summary, measure: Measure, factor: Floats) -> Floats:
    """The standard error by round. It is withheld wherever the interval's `factor` is."""
    error = summary.se(measure)
    error[np.isnan(factor)] = nan
    return error


def trajectory(predicted: Predicted, summary: Summary, factor: Floats) -> Trajectory:
    """A direction without signal has mean 0 by symmetry, so the bias is in the others alone."""
    risk, risk_se = summary.means["risk"], published_error(summary, "risk", factor)
    error, error_se = summary.means["error"], summary.se("error")
    bias = (error**2 - error_se**2).sum(axis=1)
    bias_se = (2 * np.abs(error) * error_se + np.sqrt(2) * error_se**2).sum(axis=1)
    bias_se[np.isnan(factor)] = nan
    residual, residual_se = _if_measured(summary, "residual", factor)
    move, move_se = _if_measured(summary, "move", factor)
    move[0] = move_se[0] = nan  # round 0 has no teacher
    return Trajectory(
        **vars(predicted),
        sim_risk=risk,
        sim_std=summary.std("risk"),
        sim_se=risk_se,
        sim_B=bias,
        sim_V=risk - bias,
        sim_B_se=bias_se,
        sim_V_se=bias_se + risk_se,
        sim_residual=residual,
        sim_residual_se=residual_se,
        sim_move=move,
        sim_move_se=move_se,
        interval_factor=factor,
    )


def _if_measured(summary: Summary, measure: Measure, factor: Floats) -> tuple[Floats, Floats]:
    if measure not in summary.means:
        return np.full_like(factor, nan), np.full_like(factor, nan)
    return summary.means[measure].copy(), published_error(summary, measure, factor)


def igcv(config: Config, summary: Summary, factor: Floats) -> Igcv:
    return Igcv(
        t=np.arange(config.T + 1),
        true_risk=summary.means["risk"],
        igcv=summary.means["igcv"],
        igcv_excess=summary.means["igcv"] - config.sigma**2,
        true_risk_se=published_error(summary, "risk", factor),
        igcv_se=published_error(summary, "igcv", factor),
        igcv_gap_se=published_error(summary, "igcv_gap", factor),
        interval_factor=factor,
    )


def trials(summary: Summary) -> Trials:
    trial, t = np.indices(summary.kept["risk"].T.shape).reshape(2, -1)

    def kept(measure: Measure) -> Floats:
        return summary.kept[measure].T.ravel() if measure in summary.kept else np.full(len(t), nan)

    return Trials(
        trial=trial,
        t=t,
        risk=kept("risk"),
        igcv=kept("igcv"),
        loo=kept("loo"),
        holdout=kept("holdout"),
        pooled=kept("pooled"),
    )


def directions(config: Config, prediction: Prediction, summary: Summary, factor: Floats) -> Directions:
    followed = followed_directions(config)
    place, t = np.indices((len(followed), config.T + 1)).reshape(2, -1)
    direction = followed[place]
    eigenvalue = leading_eigenvalues(config.covariance, config.signal_length)[direction]
    size = np.sqrt(eigenvalue) * signal_of(config)[direction]
    return Directions(
        direction=direction,
        t=t,
        eigenvalue=eigenvalue,
        equivalent_survival=prediction.survival[t, place],
        sim_survival=1 + summary.means["error"][t, place] / size,
        sim_survival_se=published_error(summary, "error", factor)[t, place] / np.abs(size),
    )
