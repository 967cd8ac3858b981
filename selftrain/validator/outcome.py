"""A check, one result of it, and the comparisons that give most results."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from selftrain.configs.support import Support

PASSED, FAILED, NOT_APPLICABLE = "passed", "failed", "not applicable"
ROUNDING = 1e-9  # the relative gap left to two ways of working out the same number
UNDERFLOW = 1e-300  # near the end of float64's range, numbers lose their relative precision
TIED_STRAIN = 1e-4  # of the tolerance: gaps that are this close are equally near to failing


class Outcome(NamedTuple):
    verdict: str
    run_id: str | None = None
    detail: str | None = None
    t: int | None = None
    expected: Any = None
    observed: Any = None
    tolerance: float | None = None

    def __str__(self) -> str:
        where = [
            f'run "{self.run_id}"' if self.run_id else None,
            None if self.t is None else f"round {self.t}",
        ]
        within = f" ± {self.tolerance:.2g}" if self.tolerance and self.tolerance > UNDERFLOW else ""
        expected, observed = (_shown(value) for value in (self.expected, self.observed))
        place = ", ".join(filter(None, [*where, self.detail]))
        return f"{place}: expected {expected}{within}, observed {observed}"


def _shown(value: object) -> str:
    if value is None or value != value:
        return "null"
    return f"{value:.10g}" if isinstance(value, float) else str(value)


Outcomes = Iterator[Outcome]
HOLDS = Outcome(PASSED)  # an identity that holds has no numbers worth publishing


@dataclass(frozen=True, eq=False)
class Check[Checked]:
    name: str
    demand: str  # published beside each result
    outcomes: Callable[[Checked], Outcomes]
    knows: Support | None  # the runs that it can judge; None if it holds whatever the procedure is


def check[Checked](
    name: str, demand: str, *, knows: Support | None
) -> Callable[[Callable[[Checked], Outcomes]], Check[Checked]]:
    """Make a function a check. It yields nothing where the columns that it reads do not exist."""
    return lambda outcomes: Check(name, demand, outcomes, knows)


def left_out(reason: str, t: int | None = None) -> Outcome:
    """A comparison that is not made. If only later rounds are left out, `t` is the first of them."""
    return Outcome(NOT_APPLICABLE, detail=reason, t=t)


def compare(detail: str, expected: ArrayLike, observed: ArrayLike, tolerance: ArrayLike) -> Outcome:
    """Compare single values, or arrays whose last axis is the round. A null agrees only with a null.

    The outcome shows the entry that is worst against its tolerance, or the first of several that tie.
    """
    wanted, found, allowed = np.broadcast_arrays(expected, observed, tolerance)
    gap = np.where(np.isnan(wanted) & np.isnan(found), 0, np.abs(found - wanted))
    with np.errstate(all="ignore"):
        strain = np.where(gap == 0, 0, gap / np.maximum(allowed, 0))
    worst = int(strain.argmax())  # NaN counts as the largest
    verdict = PASSED if strain.flat[worst] <= 1 else FAILED
    if verdict == PASSED:  # this row is published, so on a flat curve rounding must not pick its round
        worst = int(np.argmax(strain >= strain.max() - TIED_STRAIN))
    t = worst % strain.shape[-1] if strain.ndim else None
    numbers = float(wanted.flat[worst]), float(found.flat[worst]), float(allowed.flat[worst])
    return Outcome(verdict, None, detail, t, *numbers)


def within(detail: str, expected: Any, observed: Any, tolerance: Any) -> Outcome:
    """As `compare`, for an identity. It is quick where that holds."""
    agree = (abs(observed - expected) <= tolerance) | ((expected != expected) & (observed != observed))
    holds = agree.all() if isinstance(agree, np.ndarray) else agree
    return HOLDS if holds else compare(detail, expected, observed, tolerance)


def same(detail: str, expected: Any, observed: Any, scale: Any = None) -> Outcome:
    """Equal but for rounding error in numbers of the size `scale`; by default, the expected ones."""
    return within(
        detail, expected, observed, ROUNDING * abs(expected if scale is None else scale) + UNDERFLOW
    )


def at_most(detail: str, limit: Any, observed: Any) -> Outcome:
    return within(f"{detail}, at most", np.minimum(limit, observed), observed, 0.0)


def equal(detail: str, expected: object, observed: object) -> Outcome:
    return HOLDS if expected == observed else Outcome(FAILED, None, detail, None, expected, observed)
