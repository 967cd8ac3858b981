"""What holds in every trial, and so in the means, with no theory and no Monte Carlo error."""

import math
from typing import Any

import numpy as np

from selftrain.configs import OBSERVERS, Config, filled_in, parse_config
from selftrain.configs.engine_specs import ENGINES
from selftrain.errors import InputError
from selftrain.generator.spectrum import UNDERFLOW, Array, Eigenspaces
from selftrain.generator.summary import summarise
from selftrain.validator.outcome import ROUNDING, Outcomes, at_most, check, left_out, within
from selftrain.validator.subject import ANY_ROWS, Subject

FIT_ERROR = 1e-8  # of the coefficients' norm: a fit keeps eleven digits, less what a near-square design costs

TRIALS = 2
KEEPS_ALL = math.nextafter(1, 0)  # a share that sends the rows through the filter, which then drops none
# By design: what makes round 1 that of a fresh run, or else leaves the model as round 0 made it.
NEUTRAL: dict[str, dict[str, Any]] = {
    "fresh": {},
    "reused": {},
    "labelled": {"ridge_fresh": 0, "pseudo_label_sigma": 0, "rescale": False},
    "accumulate": {"ridge": 0, "ridge_fresh": 0, "pseudo_label_sigma": 0, "rescale": False},
}


def rounding_error(config: Config, first_risk: float) -> float:
    """How far rounding may move a prediction, given round 0's risk, which bounds that model's norm."""
    spaces = [Eigenspaces.of(config, t) for t in range(len(config.phases))]
    values, _, signal = spaces[0]
    norm = math.sqrt(np.square(signal).sum()) + math.sqrt(first_risk / values[values > 0].min())
    return FIT_ERROR * norm * math.sqrt(max(space.values.max() for space in spaces)) + math.sqrt(UNDERFLOW)


def still_after(config: Config) -> int | None:
    """The round after which the model cannot move, as it is already the least-norm fit to all it sees."""
    later = config.phase(1)
    if later.ridge or later.noise or config.rescale:
        return None
    if later.design == "labelled" or (later.design == "accumulate" and not config.ridge):
        return 0
    return 1 if later.design == "reused" and later.keep_share == 1 and not later.momentum else None


@check(
    "invariants",
    "Where matrices are formed: a move spans the change in risk, a ridgeless round fits noiseless labels, "
    "and refits to the same rows stand still without ridge and settle with it.",
    knows=ANY_ROWS,
)
def invariants(subject: Subject) -> Outcomes:
    curve = subject.run.curve
    if np.isnan(curve.sim_residual).any():
        return
    rounding = rounding_error(subject.config, abs(curve.sim_risk[0]))
    distance, move = np.sqrt(np.abs(curve.sim_risk)), np.sqrt(np.abs(curve.sim_move))

    # The triangle inequality, for teacher, student and β.
    smaller, larger = np.sort([np.roll(distance, 1), distance], axis=0)
    slack = ROUNDING * larger + rounding
    yield within("√sim_move", np.where(curve.t > 0, larger, np.nan), move, smaller + slack)

    yield at_most(
        "sim_residual", np.where(_interpolates(subject.config), rounding, np.inf), curve.sim_residual
    )

    if (last := still_after(subject.config)) is not None:
        yield at_most("√sim_move", np.where(curve.t > last, rounding, np.inf), move)
        yield within("√sim_risk", distance[np.minimum(curve.t, last)], distance, slack * (curve.t + 1))
    elif _contracts(subject.config):
        before = np.where(curve.t > 1, np.roll(curve.sim_residual, 1) + rounding, np.inf)
        yield at_most("sim_residual", before, curve.sim_residual)


def _interpolates(config: Config) -> list[bool]:
    """By round, whether the fit is sure to match its labels."""
    first, later = (not phase.ridge and not phase.noise for phase in map(config.phase, (0, 1)))
    if config.design == "accumulate":  # round 0's labels stay, and only its own fit is sure to suit them
        later = later and first
    return [first] + [later and not config.rescale] * config.T


def _contracts(config: Config) -> bool:
    """Whether each refit shrinks the last one's predictions by the same contraction."""
    same_rows = config.design in ("labelled", "reused") and config.keep_share == 1
    return same_rows and not config.pseudo_label_sigma and not config.rescale


@check(
    "neutral setting",
    "A filtered run, or one on kept rows with no theory, starts as the plain run does. "
    "Run again through the same code with its own setting made neutral, it gives the plain run's risks.",
    knows=ANY_ROWS,
)
def neutral_setting(subject: Subject) -> Outcomes:
    run, config = subject.run, subject.config
    if config.keep_share == 1 and (subject.theories.equivalent or config.design == "fresh"):
        return
    if not ENGINES[config.engine].forms_matrices:
        yield left_out("this engine draws other numbers for a filtered round than for a plain one")
        return
    fields = {name: value for name, value in filled_in(config).items() if name not in OBSERVERS}
    fields |= {"trials": min(TRIALS, config.trials), "T": 0}
    plain = {"design": "fresh", "keep_share": 1}
    first = _distances(parse_config(fields | plain))
    published = np.sqrt(np.abs(run.by_trial(run.trials.risk).T[:TRIALS, :1]))
    yield within("√risk of the first trials", first, published, rounding_error(config, first.max() ** 2))

    fields |= NEUTRAL[config.design] | {"T": 1, "keep_share": KEEPS_ALL if config.keep_share < 1 else 1}
    stands_still = bool(NEUTRAL[config.design])
    try:
        neutral = parse_config(fields)
        reference = parse_config(fields | plain | {"T": 0 if stands_still else 1})
    except InputError:
        yield left_out("the neutral setting is not a valid config")
        return
    expected = _distances(reference)
    tolerance = rounding_error(neutral, expected.max() ** 2)
    yield within("√risk at the neutral setting", expected, _distances(neutral), tolerance)


def _distances(config: Config) -> Array:
    """The square root of the risk, by trial and round."""
    return np.sqrt(summarise(config, range(config.trials)).kept["risk"].T)
