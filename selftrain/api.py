"""One config at a time from Python: its theory, its simulation, or the data of one trial."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import TYPE_CHECKING, Any

import pyarrow as pa
from numpy.typing import NDArray

from selftrain.configs import Config, parse_config
from selftrain.configs.engines import ENGINES
from selftrain.errors import InputError
from selftrain.runner import compute
from selftrain.runner.workers import Workers
from selftrain.tables import assemble, rows, stack
from selftrain.tables.schema import LAYOUTS, Tables

if TYPE_CHECKING:
    import pandas as pd

    from selftrain.generator.trial import Trial

ConfigLike = Config | Mapping[str, object]


@dataclass(frozen=True, repr=False)
class Result:
    """One run's rows of the dataset's tables.

    Each column of `trajectories` and `igcv` is also an attribute: an array by round, with NaN for null.
    """

    tables: Tables

    def to_arrow(self, table: str = "trajectories") -> pa.Table:
        if table not in self.tables:
            raise InputError(f'this result has no table "{table}"; it has {", ".join(self.tables)}')
        return self.tables[table]

    def to_pandas(self, table: str = "trajectories") -> "pd.DataFrame":
        return self.to_arrow(table).to_pandas()

    @property
    def selection(self) -> dict[str, Any]:
        """The run's one row of `selection`: its best rounds."""
        return dict(self.to_arrow("selection").to_pylist()[0])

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
    """The theory for one config, with no simulation. `trials` and `seed` may be left out."""
    run = parse_config(
        {"trials": 1, "seed": 0, **config} if isinstance(config, Mapping) else config, "theory"
    )
    part = rows.predicted(run)
    if "theory_R" not in part:
        raise InputError("there is no theory for a reused design with ridge or later noise; use simulate")
    schemas = {name: pa.schema([f for f in LAYOUTS[name].schema if f.name in part]) for name in LAYOUTS}
    return Result({name: stack(schemas[name], [part]) for name in ("trajectories", "selection")})


def simulate(config: ConfigLike, jobs: int | None = None) -> Result:
    """The numbers that this run has in a build, computed on `jobs` cores; by default, all."""
    if jobs is not None and not (isinstance(jobs, Integral) and jobs >= 1):
        raise InputError(f"jobs is {jobs!r}; make it a whole number above 0, or None for all cores")
    runs = {"run": parse_config(config)}
    return Result(assemble(runs, compute(runs, Workers(jobs))))


def draw_trial(config: ConfigLike, i: int) -> "Trial":
    """The very arrays of trial `i` of a dense run."""
    from selftrain.generator.trial import Trial

    run = parse_config(config)
    if not ENGINES[run.engine].forms_matrices:
        able = next(name for name, engine in ENGINES.items() if engine.forms_matrices)
        raise InputError(f'the {run.engine} engine forms no matrices; set "engine": "{able}" to draw trials')
    if not isinstance(i, Integral) or not 0 <= i < run.trials:
        raise InputError(f"this run has no trial {i!r}; its trials are 0 to {run.trials - 1}")
    return Trial(run, int(i))
