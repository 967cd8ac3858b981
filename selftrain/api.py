"""One config at a time from Python: its theory, its simulation, or the data of one trial."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import TYPE_CHECKING, Any

import pyarrow as pa
from numpy.typing import NDArray

from selftrain.configs import Config, parse_config
from selftrain.configs.engine_specs import ENGINES, matrix_engine
from selftrain.errors import InputError
from selftrain.generator import theory
from selftrain.generator.trial import Trial
from selftrain.runner import compute
from selftrain.runner.workers import Workers
from selftrain.tables import assemble, stack
from selftrain.tables.layouts import Tables
from selftrain.tables.predicted import predict
from selftrain.tables.schema import columns_of
from selftrain.tables.view import view

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

ConfigLike = Config | Mapping[str, object]
RUN_ID = "run"


@dataclass(frozen=True, repr=False)
class Result:
    """One run's rows of the dataset's tables.

    Each column of `trajectories` and `igcv` is also an attribute: an array by round, with NaN for null.
    """

    tables: Tables
    config: Config

    def to_arrow(self, table: str = "trajectories") -> pa.Table:
        """The run's rows of a table, such as "selection", "stopping" or "trials"."""
        if table not in self.tables:
            raise InputError(f'this result has no table "{table}"; it has {", ".join(self.tables)}')
        return self.tables[table]

    def to_pandas(self, table: str = "trajectories") -> "pd.DataFrame":
        """The same as a data frame."""
        return self.to_arrow(table).to_pandas()

    @property
    def selection(self) -> dict[str, Any]:
        """The run's one row of `selection`: its best rounds."""
        return dict(self.to_arrow("selection").to_pylist()[0])

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the risk by round as the card does, on `ax` or a new figure, and return the axes.

        The line is `theory_R`, the points are the simulation with 95% bars, and a star marks the least risk.
        An iGCV run also shows iGCV − σ².
        """
        from matplotlib import pyplot, style

        from selftrain.experiments.kit import drawing, words

        with style.context(drawing.STYLE):
            ax = ax or pyplot.subplots()[1]
            if "runs" not in self.tables:
                drawing.line(ax, 0, self.t, self.theory_R, label="theory")
                drawing.by_round(ax, "risk")
            elif self.config.igcv:
                drawing.draw_igcv(ax, *view(self.tables, {RUN_ID: self.config}))
            else:
                drawing.draw_risk(ax, 0, view(self.tables, {RUN_ID: self.config})[0], "simulation")
            ax.set_title(", ".join(words.terms(self.config).values()))
            ax.legend()
        return ax

    def _by_round(self) -> dict[str, pa.ChunkedArray]:
        tables = [self.tables[name] for name in ("trajectories", "igcv") if name in self.tables]
        return {name: table[name] for table in tables for name in table.column_names}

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
    """The theory for one run, with no simulation.

    Args:
        config: The run's fields; see `help(selftrain.Config)`. `trials` and `seed` may be left out.

    Returns:
        `theory_R` is the exact mean risk by round where that is known, and else the deterministic equivalent.
        `closed_form_R` is the paper's limit as n → ∞. `selection` has their best rounds, and the tuned ridge.
    """
    fields = {"trials": 1, "seed": 0, **config} if isinstance(config, Mapping) else config
    run = parse_config(fields, "theory")
    prediction = predict(run)
    if prediction.by_round.theory_source is None:
        raise InputError(f"there is no theory for this run ({theory.why_no_theory(run)}); use simulate")
    parts = {"trajectories": prediction.by_round, "selection": prediction.choice}
    return Result({name: stack(columns_of(type(part)), [vars(part)]) for name, part in parts.items()}, run)


def simulate(config: ConfigLike, jobs: int | None = None) -> Result:
    """The numbers that a run has in a build. It neither reads the cache nor runs the checks.

    Args:
        config: The run's fields; see `help(selftrain.Config)`.
        jobs: How many cores a long run may use; by default, all. The numbers do not depend on it.
    """
    if jobs is not None and not (isinstance(jobs, Integral) and jobs >= 1):
        raise InputError(f"jobs is {jobs!r}; make it a whole number above 0, or None for all cores")
    runs = {RUN_ID: parse_config(config)}
    return Result(assemble(runs, compute(runs, Workers(jobs))), runs[RUN_ID])


def draw_trial(config: ConfigLike, i: int) -> Trial:
    """The very arrays of one trial of a run.

    Args:
        config: A run whose engine forms matrices, as `dense` does.
        i: The trial, from 0 to `trials` − 1.
    """
    run = parse_config(config)
    if not ENGINES[run.engine].forms_matrices:
        mend = f'set "engine": "{matrix_engine()}" to draw trials'
        raise InputError(f"the {run.engine} engine forms no matrices; {mend}")
    if not isinstance(i, Integral) or not 0 <= i < run.trials:
        raise InputError(f"this run has no trial {i!r}; its trials are 0 to {run.trials - 1}")
    return Trial(run, int(i))
