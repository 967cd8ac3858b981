"""How many rounds to score, and which of self-training's is the best, without a look at the scored trials."""

import warnings
from collections.abc import Mapping
from typing import NamedTuple

from selftrain.configs import Config, Runs, altered, parse_runs
from selftrain.configs.engine_specs import resolve
from selftrain.configs.model import require_finite_risk
from selftrain.configs.settings import MAX_ROUNDS
from selftrain.errors import InputError
from selftrain.generator import theory
from selftrain.generator.stopping.scores import best_round, best_simulated
from selftrain.generator.theory.horizon import answers, is_open_ended
from selftrain.runner import compute
from selftrain.runner.workers import Workers

OTHER_SEED = 2**52  # flipping this bit of a seed gives one that nobody is likely to score
CALLER = 4  # the stack level of the user's call to a scorer
GIVE_T = 'give "T", the last round to score'


class Outlook(NamedTuple):
    best_t: int  # up to T
    at_horizon: bool
    tuned_ridge: theory.TunedRidge | None


def runs_with_rounds(config: Config | Mapping[str, object]) -> Runs:
    """The config's runs. Where T is left out, they go well past the theory's best round."""
    if not is_open_ended(config):
        return parse_runs(config, "theory")
    runs = parse_runs({**dict(config), "T": 1}, "theory")  # so that the only fault left is to have no theory
    try:
        found = answers(config)
    except InputError as error:
        problem = str(error).rsplit(";", 1)[0]  # its fix is for those who want only the theory
        raise InputError(f"{problem}; {GIVE_T}") from None
    for run_id, answer in found.items():
        if answer.levels_off or not answer.is_certain:
            raise InputError(f'the risk of run "{run_id}" is not sure to turn at any round; {GIVE_T}')
        best = int(best_round(answer.theories.best_curves.risk))
        # A single trial's best round can be much later than the mean risk's.
        runs[run_id] = altered(runs[run_id], T=min(2 * best + 2, MAX_ROUNDS))
    return runs


def outlooks(runs: Runs, workers: Workers) -> dict[str, Outlook]:
    """From each run's mean risk by theory, or else on as many other trials. It warns if T cuts a run off."""
    longer = {run_id: _one_round_longer(run) for run_id, run in runs.items()}
    solved = dict(zip(runs, theory.solve(list(longer.values())), strict=True))
    unsolved = {i: _on_other_trials(run) for i, run in longer.items() if not _covers(solved[i], run)}
    simulated = compute(unsolved, workers)
    found = {}
    for run_id, run in runs.items():
        theories = solved[run_id]
        risk = simulated[run_id].means["risk"] if run_id in unsolved else theories.best_curves.risk
        best_t = int(best_simulated(run, risk[: run.T + 1]))
        at_horizon = int(best_simulated(run, risk)) > run.T
        found[run_id] = Outlook(best_t, at_horizon, theories.trusted_ridge)
    if cut_off := [run_id for run_id in found if found[run_id].at_horizon]:
        which = f" in {len(cut_off):,} of these runs, such as {cut_off[0]}" if len(runs) > 1 else ""
        problem = f"self-training's risk is still falling at round T{which}, so more rounds would do better"
        warnings.warn(f"{problem}; raise T, or leave it out if the risk has a best round", stacklevel=CALLER)
    return found


def _one_round_longer(run: Config) -> Config:
    """That round, if it can be run, tells a best round at T from a risk that is still falling there."""
    longer = altered(run, T=min(run.T + 1, MAX_ROUNDS), igcv=False, leverage="exact", rules=())
    try:
        require_finite_risk(longer)
    except ValueError:
        return altered(longer, T=run.T)
    return longer


def _covers(theories: theory.Theories, run: Config) -> bool:
    """Whether the run has a theory for every round. One that ends early could miss the best."""
    return theories.best is not None and theories.last_round == run.T


def _on_other_trials(run: Config) -> Config:
    return altered(run, seed=run.seed ^ OTHER_SEED, engine=resolve(run, "auto"))
