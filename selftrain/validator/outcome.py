"""One result of a check, and the comparison that gives most of them."""

from typing import Any, NamedTuple

import numpy as np

PASSED, FAILED, NOT_APPLICABLE = "passed", "failed", "not applicable"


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
        within = f" ± {self.tolerance:.2g}" if self.tolerance else ""
        expected, observed = (_shown(value) for value in (self.expected, self.observed))
        place = ", ".join(filter(None, [*where, self.detail]))
        return f"{place}: expected {expected}{within}, observed {observed}"


def _shown(value: object) -> str:
    if value is None or value != value:
        return "null"
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def compare(run_id: str, detail: str, expected: Any, observed: Any, tolerance: Any = 0.0) -> Outcome:
    """Compare by round, or single values. The outcome shows the round that is worst against its tolerance.

    A null agrees only with a null.
    """
    by_round = np.ndim(observed) > 0
    expected, observed, tolerance = np.broadcast_arrays(
        *(np.array(values, dtype=float, ndmin=1) for values in (expected, observed, tolerance))
    )
    gap = np.where(np.isnan(expected) & np.isnan(observed), 0, np.abs(observed - expected))
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        strain = np.where(gap == 0, 0, gap / tolerance)
    t = int(strain.argmax())  # NaN counts as the largest
    numbers = float(expected[t]), float(observed[t]), float(np.nan_to_num(tolerance[t]))
    return Outcome(PASSED if strain[t] <= 1 else FAILED, run_id, detail, t if by_round else None, *numbers)
