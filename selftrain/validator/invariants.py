"""What holds in every trial, and so in the means, with no theory and no Monte Carlo error."""

import math

import numpy as np

from selftrain.configs import Config
from selftrain.generator.spectrum import UNDERFLOW, Eigenspaces
from selftrain.validator.outcome import ROUNDING, Outcomes, at_most, check, within
from selftrain.validator.subject import Subject

FIT_ERROR = 1e-8  # of the coefficients' norm: a fit keeps eleven digits, less what a near-square design costs


def rounding_error(config: Config, first_risk: float) -> float:
    """How far rounding may move a prediction, given round 0's risk, which bounds that model's norm."""
    spaces = [Eigenspaces.of(config, t) for t in range(len(config.stages))]
    values, _, signal = spaces[0]
    norm = math.sqrt(np.square(signal).sum()) + math.sqrt(first_risk / values[values > 0].min())
    return FIT_ERROR * norm * math.sqrt(max(space.values.max() for space in spaces)) + math.sqrt(UNDERFLOW)


def still_after(config: Config) -> int | None:
    """The round after which the model cannot move, as it is already the least-norm fit to all it sees."""
    later = config.stage(1)
    if later.ridge or later.noise:
        return None
    if later.design == "labelled" or (later.design == "accumulate" and not config.ridge):
        return 0
    return 1 if later.design == "reused" and later.keep_share == 1 else None


@check(
    "invariants",
    "Where matrices are formed: a move spans the change in risk, a ridgeless round fits noiseless labels, "
    "and refits to the same rows stand still without ridge and settle with it.",
)
def invariants(subject: Subject) -> Outcomes:
    config, curve, later = subject.config, subject.run.curve, subject.config.stage(1)
    if np.isnan(curve.sim_residual).any():
        return
    rounding, t = rounding_error(config, abs(curve.sim_risk[0])), curve.t
    residual, move = curve.sim_residual, np.sqrt(np.abs(curve.sim_move))

    # The triangle inequality, for teacher, student and β.
    after = np.sqrt(np.abs(curve.sim_risk))
    smaller, larger = np.sort([np.roll(after, 1), after], axis=0)
    slack = ROUNDING * larger + rounding
    yield within("√sim_move", np.where(t > 0, larger, np.nan), move, smaller + slack)

    fits_first = not config.ridge and not config.sigma
    fits_later = not later.ridge and not later.noise
    if later.design == "accumulate":  # round 0's labels stay, and only round 0's own fit is sure to suit them
        fits_later = fits_later and fits_first
    yield at_most(
        "sim_residual", np.where(np.where(t > 0, fits_later, fits_first), rounding, np.inf), residual
    )

    if (last := still_after(config)) is not None:
        yield at_most("√sim_move", np.where(t > last, rounding, np.inf), move)
        yield within("√sim_risk", after[np.minimum(t, last)], after, slack * (t + 1))
    elif later.design in ("labelled", "reused") and not later.noise and later.keep_share == 1:
        # Each refit shrinks the last one's predictions by the same contraction.
        yield at_most("sim_residual", np.where(t > 1, np.roll(residual, 1) + rounding, np.inf), residual)
