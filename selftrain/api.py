"""The theory, the simulation and the stopping rules of a config, from Python."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import TYPE_CHECKING, Any, get_args

import pyarrow as pa
from numpy.typing import NDArray

from selftrain.configs import Config, Runs, parse_config, parse_runs
from selftrain.configs.engine_specs import ENGINES, matrix_engine
from selftrain.configs.settings import MAX_ROUNDS
from selftrain.errors import InputError
from selftrain.generator.theory import LARGEST_ERROR
from selftrain.generator.theory.horizon import Answer, answers, is_open_ended
from selftrain.generator.trial import Basis, Trial
from selftrain.runner import compute
from selftrain.runner.workers import Workers
from selftrain.tables.assembly import assemble, assemble_theory
from selftrain.tables.layouts import Tables

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

    from selftrain.scoring.procedures import Baseline, OwnProcedures
    from selftrain.scoring.rules import OwnRules

ConfigLike = Config | Mapping[str, object]


@dataclass(frozen=True, repr=False)
class Result:
    """The rows of the dataset's tables for one run, or for each run of a sweep.

    Each column of `trajectories` and `igcv` is also an attribute: an array by round, with NaN for null. A
    sweep's runs follow one another in it.

    >>> import selftrain
    >>> config = {"covariance": {"kind": "spiked", "spikes": [25]}, "signal": [1], "n": 500, "rho": 2}
    >>> result = selftrain.predict_risk(config | {"T": 3})
    >>> result.theory_R.round(2).tolist(), result.selection["t_star_theory"]
    ([1.08, 0.7, 0.62, 0.72], 2)
    """

    tables: Tables
    configs: Runs

    def to_arrow(self, table: str = "trajectories") -> pa.Table:
        """The rows of a table, such as "selection", "stopping" or "trials"."""
        if table not in self.tables:
            raise InputError(f'this result has no table "{table}"; it has {", ".join(self.tables)}')
        return self.tables[table]

    def to_pandas(self, table: str = "trajectories") -> "pd.DataFrame":
        """The rows of a table, as a data frame."""
        return self.to_arrow(table).to_pandas()

    @property
    def config(self) -> Config:
        """The config of a single run."""
        self._require_one_run(".configs")
        return next(iter(self.configs.values()))

    @property
    def selection(self) -> dict[str, Any]:
        """A single run's row of `selection`: its best rounds."""
        self._require_one_run('.to_pandas("selection")')
        return dict(self.to_arrow("selection").to_pylist()[0])

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the risk by round as the card does, on `ax` or a new figure, and return the axes.

        Lines are theory, points are the simulation with 95% bars, and a star marks the least risk if the
        risk rises after it. A single run also shows the squared bias, the variance, tuned ridge's risk and
        any iGCV. A sweep's legend gives the settings. Over seven runs are drawn as thin lines.
        """
        from selftrain.experiments.any_runs import plot

        return plot(self.tables, self.configs, ax)

    def _require_one_run(self, instead: str) -> None:
        if len(self.configs) > 1:
            raise InputError(f"this result has {len(self.configs):,} runs; use {instead}")

    def _by_round(self) -> dict[str, pa.ChunkedArray]:
        tables = [self.tables[name] for name in ("trajectories", "igcv") if name in self.tables]
        return {name: table[name] for table in reversed(tables) for name in table.column_names}

    def __getattr__(self, column: str) -> NDArray[Any]:
        if column == "tables" or column not in self._by_round():
            raise AttributeError(f'this result has no column "{column}" by round; see dir() and .selection')
        values: NDArray[Any] = self._by_round()[column].to_numpy().copy()
        return values

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._by_round()]

    def __repr__(self) -> str:
        return f"Result({', '.join(f'{name}: {len(table)} rows' for name, table in self.tables.items())})"


def predict_risk(config: ConfigLike) -> Result:
    """The theory for a run or a sweep, with no simulation.

    Args:
        config: The fields; see `help(selftrain.Config)`. `trials` and `seed` may be left out. So may `T`:
            each run then goes on until no later round can be better, or else to round 10,000 with a warning.

    Returns:
        `theory_R` is the exact mean risk by round where that is known, and else the deterministic equivalent.
        From the first round in which that may be over 25% off it is NaN, with a warning. If that is round 0
        or 1, the run is refused.
        `closed_form_R` is the paper's limit as n → ∞. `selection` has the best round, its risk and gain,
        whether the risk is still falling there (`theory_at_horizon`), and the tuned ridge.

    >>> import selftrain
    >>> config = {"covariance": {"kind": "spiked", "spikes": [25]}, "signal": [1], "n": 500}
    >>> best = selftrain.predict_risk(config | {"sweep": {"rho": [1.5, 2]}}).to_pandas("selection")
    >>> best[["rho", "t_star_theory", "theory_gain"]].round(2)
       rho  t_star_theory  theory_gain
    0  1.5              5         0.69
    1  2.0              2         0.42
    """
    found = answers(config)
    _warn_of_missing_rounds(found, is_open_ended(config))
    return Result(assemble_theory(found), {run_id: answer.config for run_id, answer in found.items()})


def _warn_of_missing_rounds(found: Mapping[str, Answer], is_open: bool) -> None:
    def warn(run_ids: list[str], problem: str) -> None:
        which = f"{len(run_ids):,} of these runs, such as {run_ids[0]}," if len(found) > 1 else "this run"
        warnings.warn(problem.format(which), stacklevel=4)

    cut_short = [run_id for run_id, answer in found.items() if answer.is_cut_short]
    if cut_short:
        last = found[cut_short[0]].theories.last_round
        reason = f"as the equivalent may be over {LARGEST_ERROR:.0%} off after that"
        warn(cut_short, f"the theory of {{}} ends at round {last:,}, {reason}; simulate the later rounds")
    unsure = [run_id for run_id, answer in found.items() if not (answer.is_certain or answer.is_cut_short)]
    if unsure and is_open:
        ended = f"ended at round {MAX_ROUNDS:,}; a later one may be better"
        warn(unsure, f"the search for the best round of {{}} {ended}")


def simulate(config: ConfigLike, jobs: int | None = None) -> Result:
    """The numbers that a run or a sweep has in a build. It neither reads the cache nor runs the checks.

    Args:
        config: The fields; see `help(selftrain.Config)`.
        jobs: How many cores long work may use; by default, all. The numbers do not depend on it.

    >>> import selftrain
    >>> config = {"covariance": {"kind": "spiked", "spikes": [25]}, "signal": [1], "n": 500, "rho": 2}
    >>> selftrain.simulate(config | {"T": 3, "trials": 100_000, "seed": 1}).sim_risk.round(2).tolist()
    [1.08, 0.7, 0.62, 0.72]
    """
    workers, runs = _workers(jobs), parse_runs(config)
    return Result(assemble(runs, compute(runs, workers), of_a_sweep=True), runs)


def score_rules(
    config: ConfigLike, rules: "OwnRules", jobs: int | None = None, *, basis: Basis = "random"
) -> "pd.DataFrame":
    """Score your own stopping rules beside iGCV and leave-one-out, on the same trials.

    Args:
        config: A run or a sweep, as for `simulate`. It gets iGCV and the `dense` engine. `T` may be left
            out, as for `score_procedures`.
        rules: By name, functions `rule(X, y, unlabeled, coefs)` that return a round from 0 to T. `unlabeled`
            lists the batches of rounds 1..T, and `coefs` has a row for each round's model.
        jobs: How many cores our own share of long work may use; by default, all. Your functions always run
            in your own process and in trial order, so the numbers do not depend on it.
        basis: As for `score_procedures`. `coefs` is in the same basis as the rows.

    Returns:
        The columns of the `stopping` table, with a row for each run and rule. `difference` is the rule's mean
        risk less iGCV's, with a 95% interval from `difference_low` to `difference_high`.
        `at_horizon` is true, with a warning, if the risk is still falling at `T`.

    >>> import selftrain
    >>> config = {"covariance": {"kind": "spiked", "spikes": [25]}, "signal": [1], "n": 30, "rho": 2}
    >>> rules = {"never": lambda X, y, unlabeled, coefs: 0}
    >>> scores = selftrain.score_rules(config | {"trials": 100, "seed": 1}, rules).set_index("rule")
    >>> list(scores.index), bool(scores.difference_low["never"] > 0)
    (['igcv', 'loo', 'never'], True)
    """
    from selftrain.scoring.rules import score

    return score(config, rules, _workers(jobs), _checked(basis)).to_pandas()


def score_procedures(
    config: ConfigLike,
    procedures: "OwnProcedures",
    jobs: int | None = 1,
    *,
    baseline: "Baseline" = "self_training",
    basis: Basis = "random",
) -> "pd.DataFrame":
    """Score your own procedures beside the config's procedure and tuned ridge, on the same trials.

    Args:
        config: A run or a sweep, as for `simulate`. It gets the `dense` engine. Leave out `T` to go well
            past the best round. A run needs it if it has no theory, or if its risk never turns.
        procedures: By name, functions `procedure(X, y, unlabeled)` that return one model's coefficients, or
            a list with a model for each round. `unlabeled` lists the batches of rounds 1..T.
        jobs: As for `score_rules`, but 1 by default. Most of our share is drawing the data, which must be
            done in your process, so more cores seldom help.
        baseline: What `difference` is measured from: a procedure's name, or a name and a round, such as
            `("mine", 3)`. "self_training" alone means its best round, by theory or else on other trials.
        basis: With "random", each trial's rows are turned by a rotation of their own, so that no column
            gives the signal away. With "eigen", the columns are Σ's eigenvectors.

    Returns:
        A row for each run, procedure and round `t`, with the mean `risk` and its standard error `risk_se`.
        `difference` is that risk less the risk of `baseline` at round `baseline_t`, with a paired 95%
        interval from `difference_low` to `difference_high`. Errors and intervals are NaN if the trials are
        too few for them, which is soon the case for a small n. `at_horizon` is true, with a warning, if
        self-training's risk is still falling at `T`. `tuned_ridge` is left out where its theory declines,
        as it does for few rows or rows of unequal length.

    >>> import selftrain
    >>> config = {"covariance": {"kind": "spiked", "spikes": [25]}, "signal": [1], "n": 30, "rho": 2}
    >>> procedures = {"zero": lambda X, y, unlabeled: 0 * X[0]}
    >>> scores = selftrain.score_procedures(config | {"trials": 100, "seed": 1}, procedures)
    >>> scores.procedure.unique().tolist(), float(scores.risk.iloc[-1])
    (['self_training', 'tuned_ridge', 'zero'], 25.0)
    """
    from selftrain.scoring.procedures import score

    return score(config, procedures, _workers(jobs), baseline, _checked(basis)).to_pandas()


def draw_trial(config: ConfigLike, i: int, *, basis: Basis = "eigen") -> Trial:
    """The data of one trial of a run.

    Args:
        config: A run. `T` may be left out, as for the scorers. In the eigenbasis, its engine must form
            matrices, as `dense` does.
        i: The trial, from 0 to `trials` − 1.
        basis: With "random", the arrays are those that the scorers give your functions by default, and
            `beta` and `risk` are in their basis.

    >>> import selftrain
    >>> config = {"covariance": {"kind": "isotropic"}, "signal": [1], "n": 5, "p": 10, "T": 3}
    >>> selftrain.draw_trial(config | {"trials": 1, "seed": 1, "engine": "dense"}, 0).X.shape
    (5, 10)
    """
    from selftrain.generator.rotation import RotatedTrial
    from selftrain.scoring.rounds import runs_with_rounds
    from selftrain.scoring.running import on_dense_engine

    if is_open_ended(config) and "sweep" not in dict(config):
        (config,) = runs_with_rounds(config).values()
    is_rotated = _checked(basis) == "random"
    run = on_dense_engine(parse_config(config, "theory")) if is_rotated else parse_config(config)
    if not ENGINES[run.engine].forms_matrices:
        fix = f'set "engine": "{matrix_engine()}" to draw trials'
        raise InputError(f"the {run.engine} engine forms no matrices; {fix}")
    if not isinstance(i, Integral) or not 0 <= i < run.trials:
        raise InputError(f"this run has no trial {i!r}; its trials are 0 to {run.trials - 1}")
    trial = Trial(run, int(i))
    return RotatedTrial(run, trial.index, trial) if is_rotated else trial


def _checked(basis: Basis) -> Basis:
    if basis not in get_args(Basis):
        raise InputError(f'basis is {basis!r}; make it "random" or "eigen"')
    return basis


def _workers(jobs: int | None) -> Workers:
    is_count = isinstance(jobs, Integral) and jobs >= 1
    if jobs is not None and not is_count:
        raise InputError(f"jobs is {jobs!r}; make it a whole number above 0, or None for all cores")
    return Workers(jobs)
