"""The runs that a question to the theory stands for, with enough rounds to be sure of the best."""

from collections.abc import Mapping

import numpy as np

from selftrain.configs import Config, Runs, parse_runs
from selftrain.configs.reader import MAX_ROWS
from selftrain.configs.settings import MAX_ROUNDS
from selftrain.errors import InputError
from selftrain.generator import theory
from selftrain.generator.stopping.scores import TIE, best_round

FIRST_HORIZON, GROWTH = 16, 4
SETTLED = 1e-12  # of round 0's risk: a bias and a variance that move by less have stopped


def theory_runs(config: Config | Mapping[str, object]) -> Runs:
    """Those of a config that may lack `trials`, `seed` and `T`. It is an error if one has no theory."""
    open_ended = False
    if isinstance(config, Mapping):
        sweep = config.get("sweep")
        open_ended = config.get("T") is None and not (isinstance(sweep, Mapping) and "T" in sweep)
        config = {"trials": 1, "seed": 0, **config} | ({"T": FIRST_HORIZON} if open_ended else {})
    runs = parse_runs(config, "theory")
    for run_id, run in runs.items():
        if reason := theory.why_no_theory(run):
            which = f'run "{run_id}"' if len(runs) > 1 else "this run"
            raise InputError(f"there is no theory for {which} ({reason}); simulate it instead")
    return _far_enough(runs) if open_ended else runs


def _far_enough(runs: Runs) -> Runs:
    """Each run, with the least T that leaves its best round certain."""
    certain, unsure = Runs(), runs
    while unsure:
        if sum(run.T + 1 for run in (certain | unsure).values()) > GROWTH * MAX_ROWS:
            raise InputError(f"these runs need over {MAX_ROWS:,} rounds in all; thin the grid, or give T")
        longer = Runs()
        for (run_id, run), curves in zip(unsure.items(), _best_curves(unsure), strict=True):
            if (last := _last_round(curves)) is not None or run.T == MAX_ROUNDS:
                certain[run_id] = run.model_copy(update={"T": last or MAX_ROUNDS})
            else:
                longer[run_id] = run.model_copy(update={"T": min(GROWTH * run.T, MAX_ROUNDS)})
        unsure = longer
    return {run_id: certain[run_id] for run_id in runs}


def _best_curves(runs: Runs) -> list[theory.Curves]:
    exact = {
        run_id: each.exact
        for run_id, each in zip(runs, theory.solve([*runs.values()], ["exact"]), strict=True)
    }
    rest = iter(theory.solve([run for run_id, run in runs.items() if not exact[run_id]], ["equivalent"]))
    found = (curves or next(rest).curves("equivalent") for curves in exact.values())
    return [curves for curves in found if curves]


def _last_round(curves: theory.Curves) -> int | None:
    """The first round t ≥ 1 after which none can be better, if there is one yet.

    Forgotten signal does not come back, so no later risk is below this round's bias. Nor can the risk fall
    once nothing more is forgotten and the noise has stopped falling.
    """
    risk, settled = curves.risk, SETTLED * curves.risk[0]
    forgotten, shed = np.diff(curves.bias), -np.diff(curves.variance)
    overtaken = (forgotten >= 0) & (curves.bias >= (1 - TIE) * np.minimum.accumulate(risk))[1:]
    (sure,) = np.nonzero(overtaken | ((np.abs(forgotten) <= settled) & (shed <= settled)))
    if not len(sure):
        return None
    last = int(sure[0]) + 1
    # A risk that falls for ever has no best round. Ending where it first ties with its limit marks it so.
    while last > 1 and risk[last] < risk[last - 1] and best_round(risk[: last + 1]) < last:
        last -= 1
    return last
