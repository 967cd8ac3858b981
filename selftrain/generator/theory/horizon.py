"""The theory of a config, with enough rounds to be sure of the best. docs/method.md has the argument."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from selftrain.configs import Config, Runs, altered, parse_runs
from selftrain.configs.reader import MAX_ROWS
from selftrain.configs.settings import MAX_ROUNDS
from selftrain.errors import InputError
from selftrain.generator import theory
from selftrain.generator.spectrum import Array, space_count
from selftrain.generator.stopping.scores import TIE
from selftrain.generator.theory import Theories
from selftrain.generator.theory.batch import LAST_NEW_ROWS

HORIZONS = (16, 80, 400, 2000, MAX_ROUNDS)  # tried in turn where T is left out
MAX_STEPS = 2 * 10**10  # a run's rounds times its distinct eigenvalues, which is about a minute's work
BY_ROUND = ("exact", "equivalent", "closed_form")


class Answer(NamedTuple):
    config: Config
    theories: Theories
    is_certain: bool  # that no round after T is better
    levels_off: bool = False  # the search ended while the risk was falling, as it was within TIE of its limit
    is_cut_short: bool = False  # the theory ends early, as the equivalent may be far off after that


def answers(config: Config | Mapping[str, object]) -> dict[str, Answer]:
    """Each run's answer, for a config that may lack `trials`, `seed` and `T`. It raises if one has none."""
    is_open = is_open_ended(config)
    if isinstance(config, Mapping):
        config = {"trials": 1, "seed": 0, **config} | ({"T": HORIZONS[0]} if is_open else {})
    runs = parse_runs(config, "theory")
    for run in runs.values():
        _require_time_for(run, MAX_ROUNDS if is_open else run.T)
    solved = dict(zip(runs, theory.solve(list(runs.values())), strict=True))
    for run_id, run in runs.items():
        if reason := theory.why_no_theory(run, solved[run_id]):
            which = f'run "{run_id}"' if len(runs) > 1 else "this run"
            raise InputError(f"there is no theory for {which} ({reason}); simulate it instead")
    if is_open:
        return _search(runs, solved)
    last_rounds = _last_rounds(runs, solved)
    found = {}
    for run_id, run in runs.items():
        is_certain, is_cut_short = last_rounds[run_id] is not None, solved[run_id].last_round < run.T
        found[run_id] = Answer(run, solved[run_id], is_certain, is_cut_short=is_cut_short)
    return found


def _require_time_for(run: Config, rounds: int) -> None:
    most_rounds = MAX_STEPS // space_count(run)
    if rounds > most_rounds:
        raise InputError(
            f"the theory of {space_count(run):,} eigenvalues would take too long over {rounds:,} rounds; "
            f"give a T of at most {most_rounds:,}, or lower p"
        )


def is_open_ended(config: Config | Mapping[str, object]) -> bool:
    """Whether the config leaves T to be found."""
    if not isinstance(config, Mapping):
        return False
    sweep = config.get("sweep")
    is_swept = isinstance(sweep, Mapping) and "T" in sweep
    return config.get("T") is None and not is_swept


def _search(runs: Runs, solved: dict[str, Theories]) -> dict[str, Answer]:
    """Each run ends once no later round can be better, or else with its theory or at the limit."""
    found: dict[str, Answer] = {}
    unsure = runs
    for horizon in HORIZONS:
        if horizon != HORIZONS[0]:
            unsure = {run_id: altered(run, T=horizon) for run_id, run in unsure.items()}
            for run_id, longer in zip(unsure, theory.solve(list(unsure.values()), BY_ROUND), strict=True):
                solved[run_id] = longer._replace(tuned_ridge=solved[run_id].tuned_ridge)
        for run_id, last in _last_rounds(unsure, solved).items():
            run, theories = unsure[run_id], solved[run_id]
            if last is not None:
                found[run_id] = _ended(run, theories, max(last, 1))
            elif (end := theories.last_round) < horizon:
                shorter = altered(run, T=end)
                found[run_id] = Answer(shorter, theories.up_to(end), is_certain=False, is_cut_short=True)
        unsure = {run_id: run for run_id, run in unsure.items() if run_id not in found}
        rows_found = sum(each.config.T + 1 for each in found.values())
        if rows_found + (horizon + 1) * len(unsure) > MAX_ROWS:
            raise InputError(f"these runs need over {MAX_ROWS:,} rounds in all; thin the grid, or give T")
        if not unsure:
            break
    found |= {run_id: Answer(run, solved[run_id], is_certain=False) for run_id, run in unsure.items()}
    return {run_id: found[run_id] for run_id in runs}


def _ended(run: Config, theories: Theories, last: int) -> Answer:
    risk = theories.best_curves.risk[: last + 1]
    levels_off = bool(risk.argmin() == last) and last_round_that_can_help(run) is None
    if last == last_round_that_can_help(run):
        last += 1  # which shows that the risk has stopped falling
    return Answer(altered(run, T=last), theories.up_to(last), is_certain=True, levels_off=levels_off)


def last_round_that_can_help(run: Config) -> int | None:
    """The round after which the model stands still or only takes in noise, if the procedure has one."""
    later = run.phase(1)
    if not later.ridge and later.rows > later.rank(run.p):  # least squares returns all that its rows can see
        if later.covariance == run.covariance or later.rank(run.p) == run.p:
            return 1 if run.rescale else 0
        return None if later.momentum else 1
    return LAST_NEW_ROWS.get(run.design)


def _last_rounds(runs: Runs, solved: Mapping[str, Theories]) -> dict[str, int | None]:
    """For each run, the first round after which none can be better, if its rounds reach that far."""
    later_noise = _later_noise(runs, solved)
    found: dict[str, int | None] = {}
    for run_id, run in runs.items():
        if (last := last_round_that_can_help(run)) is not None:
            found[run_id] = last if last <= run.T else None
            continue
        floor = solved[run_id].floor
        if run_id in later_noise:
            floor = floor + later_noise[run_id][: len(floor)]
        least_so_far = np.minimum.accumulate(solved[run_id].best_curves.risk)
        (sure,) = np.nonzero(floor >= (1 - TIE) * least_so_far)
        found[run_id] = int(sure[0]) if len(sure) else None
    return found


def _later_noise(runs: Runs, solved: Mapping[str, Theories]) -> dict[str, Array]:
    """By round, the variance that comes from the later rounds' label noise alone. It never falls."""
    noisy = {
        run_id: altered(run, signal=[], sigma=0) for run_id, run in runs.items() if run.pseudo_label_sigma
    }
    found: dict[str, Array] = {}
    for source in ("exact", "equivalent"):
        if ids := [run_id for run_id in noisy if solved[run_id].best == source]:
            alone = theory.solve([noisy[run_id] for run_id in ids], [source])
            for run_id, each in zip(ids, alone, strict=True):
                curves = each.curves(source)
                assert curves
                found[run_id] = curves.variance
    return found
