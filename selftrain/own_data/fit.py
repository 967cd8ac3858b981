"""The result of `self_train`."""

from dataclasses import dataclass, field
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from selftrain.errors import InputError
from selftrain.generator.spectrum import Array
from selftrain.generator.stopping.scores import best_round
from selftrain.own_data import arrays

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False)
class Fit:
    """The models of rounds 0..T, and estimates of their errors.

    `coefs` has shape (T + 1, p), and `intercepts` (T + 1,). `idle_rounds` lists the rounds whose batch could
    not change the model. Where the data would make an estimate misleading, reading it or anything that
    rests on it raises InputError, with the cause and the mend.
    """

    coefs: Array
    intercepts: Array
    idle_rounds: tuple[int, ...]
    _loo: Array | str = field(repr=False)  # the estimate, or why there is none
    _igcv: Array | str = field(repr=False)
    _columns: list[Any] = field(repr=False)

    @property
    def loo(self) -> Array:
        """Each round's exact leave-one-out (or leave-one-group-out) squared error, label noise included."""
        return _valid("Leave-one-out", self._loo)

    @property
    def best_t(self) -> int:
        """The earliest round with the least `loo`."""
        return int(best_round(self.loo))

    @property
    def at_horizon(self) -> bool:
        """Whether no round after `best_t` changed the model, so that more or smaller batches might help."""
        return set(range(self.best_t + 1, len(self.coefs))) <= set(self.idle_rounds)

    @property
    def igcv(self) -> Array:
        """The paper's estimate of the same error: leave-one-out with every leverage set to their mean."""
        return _valid("iGCV", self._igcv)

    @property
    def best_t_igcv(self) -> int:
        """The earliest round with the least `igcv`."""
        return int(best_round(self.igcv))

    def predict(self, X: ArrayLike, t: int | None = None) -> Array:
        """The predictions of round t, by default `best_t`, with one value for each row of the m × p X."""
        last = len(self.coefs) - 1
        if t is None:
            t = self.best_t if last else 0
        if not isinstance(t, Integral) or not 0 <= t <= last:
            raise InputError(f"t is {t!r}; this fit has rounds 0 to {last}")
        rows = arrays.aligned("X_new", X, self._columns, self.coefs.shape[1])
        return np.asarray(rows @ self.coefs[int(t)] + self.intercepts[int(t)])

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw both estimates by round, and mark `best_t`, on `ax` or on a new figure. Returns the Axes."""
        from matplotlib import pyplot, ticker

        loo, best, idle = self.loo, self.best_t, list(self.idle_rounds)
        if ax is None:
            _, ax = pyplot.subplots(figsize=(6, 3.6), layout="constrained")
        (line,) = ax.plot(loo, "o-", markersize=4, label="leave-one-out")
        if not isinstance(self._igcv, str):
            ax.plot(self._igcv, "s--", markersize=3, linewidth=1, label="iGCV")
        label = f"best round, {best}" + (" (at the horizon)" if self.at_horizon else "")
        ax.plot(best, loo[best], "o", markersize=12, fillstyle="none", color=line.get_color(), label=label)
        if idle:
            ax.plot(idle, loo[idle], "kx", markersize=9, label="the batch could change nothing")
        ax.xaxis.set_major_locator(ticker.MaxNLocator(integer=True, min_n_ticks=1))
        ax.set(xlabel="round t", ylabel="estimated squared error")
        ax.legend(frameon=False)
        return ax

    def to_arrow(self) -> "pa.Table":
        """A row for each round: `t`, `igcv` (null where it is undefined), `coef`, `intercept` and `loo`."""
        import pyarrow as pa

        rounds = len(self.coefs)
        igcv = pa.nulls(rounds, pa.float64()) if isinstance(self._igcv, str) else self._igcv
        model = {"coef": list(self.coefs), "intercept": self.intercepts}
        return pa.table({"t": range(rounds), "igcv": igcv, **model, "loo": self.loo})

    def to_pandas(self) -> "pd.DataFrame":
        """The table of `to_arrow`."""
        return self.to_arrow().to_pandas()


def _valid(name: str, estimate: Array | str) -> Array:
    if isinstance(estimate, str):
        raise InputError(f"{name} is undefined here: {estimate}. `coefs` is still valid.")
    return estimate
