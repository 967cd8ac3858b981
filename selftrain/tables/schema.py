"""Every computed column's name, type and meaning.

A dataclass is a table's layout: each field is `Annotated[type, "meaning"]`, with `Since(n)` before the
meaning if the column first came in format n. The Parquet schemas, the card and the columns that `--verify`
demands all come from here. A table is written from these classes and read back into them, so a misspelt or
forgotten column is a type error. `layouts.py` adds the columns of a config, and puts all in order.
"""

from dataclasses import dataclass, fields
from functools import cached_property
from math import nan
from typing import Annotated, Any, NamedTuple, get_args, get_type_hints

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from selftrain.configs.settings import Since

TEXT, INT, FLOAT, BOOL = pa.string(), pa.int64(), pa.float64(), pa.bool_()

# An array has an entry for each of a run's rows, and a single value stands for all of them.
Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
# In these two, NaN is published as null.
NULLABLE = object()
MaybeFloat = Annotated[float, NULLABLE]
MaybeFloats = Annotated[Floats, NULLABLE]

ARROW_TYPES: dict[object, pa.DataType] = {
    str: TEXT,
    int: INT,
    float: FLOAT,
    bool: BOOL,
    Ints: INT,
    Floats: FLOAT,
}
OPTIONAL: dict[object, type] = {str | None: str, int | None: int, bool | None: bool}


MAX_DIRECTIONS = 10
ERROR = "its standard error"
SHARE_FROM, TO = "its 95% Clopper–Pearson interval, from", "and to"
Rounds = Annotated[Ints, "the round; 0 is the fit to the real labels"]
Factor = Annotated[
    MaybeFloats, Since(2), "a 95% interval is the estimate ± this many of this row's standard errors"
]
CutOff = Annotated[bool, "self-training's risk is still falling at T, so more rounds would do better"]
RISK_FACTOR = "a 95% interval for `risk` is ± this many times `risk_se`"


class Column(NamedTuple):
    name: str
    type: pa.DataType
    meaning: str
    nullable: bool = False
    is_array: bool = False  # in its dataclass
    since: int = 1  # the first format that has it


@dataclass(frozen=True)
class Layout:
    row: str  # what one row stands for
    columns: tuple[Column, ...]
    since: int = 1  # the first format that has the table

    @cached_property
    def schema(self) -> pa.Schema:
        return pa.schema([(column.name, column.type) for column in self.columns])

    def schema_in(self, format_version: int) -> pa.Schema:
        """The columns that the table has in that format."""
        return pa.schema([(c.name, c.type) for c in self.columns if c.since <= format_version])


def columns_of(part: type[Any]) -> tuple[Column, ...]:
    """The columns that a dataclass's fields describe."""
    hints, found = get_type_hints(part, include_extras=True), []
    for field in fields(part):
        kind, *notes, meaning = get_args(hints[field.name])
        nullable = NULLABLE in notes or kind in OPTIONAL
        arrow_type = ARROW_TYPES[OPTIONAL.get(kind, kind)]
        is_array = kind in (Ints, Floats)
        found.append(Column(field.name, arrow_type, meaning, nullable, is_array, Since.among(notes).version))
    return tuple(found)


@dataclass(frozen=True, kw_only=True)
class Predicted:
    t: Rounds
    theory_R: Annotated[MaybeFloats, "mean risk by the best theory at this run's own n"]
    theory_B: Annotated[MaybeFloats, "its squared bias: forgotten signal"]
    theory_V: Annotated[MaybeFloats, "its variance: remaining noise"]
    theory_source: Annotated[str | None, "`exact` where the exact mean is known, else `equivalent`"]
    closed_form_R: Annotated[MaybeFloats, Since(2), "risk by the paper's Theorem 3.2, the limit as n → ∞"]
    closed_form_B: Annotated[MaybeFloats, Since(2), "its squared bias"]
    closed_form_V: Annotated[MaybeFloats, Since(2), "its variance"]
    equivalent_R: Annotated[MaybeFloats, "risk by the deterministic equivalent at this n and p"]
    equivalent_B: Annotated[MaybeFloats, "its squared bias"]
    exact_R: Annotated[MaybeFloats, "the exact mean risk at this n and p"]


@dataclass(frozen=True, kw_only=True)
class Trajectory(Predicted):
    sim_risk: Annotated[Floats, "mean simulated risk"]
    sim_std: Annotated[MaybeFloats, "standard deviation of the risk over trials"]
    sim_se: Annotated[MaybeFloats, "standard error of `sim_risk`"]
    sim_B: Annotated[MaybeFloats, "unbiased estimate of the squared bias; it can dip below 0"]
    sim_V: Annotated[MaybeFloats, "`sim_risk` − `sim_B`"]
    sim_B_se: Annotated[MaybeFloats, "upper estimate of the standard error of `sim_B`"]
    sim_V_se: Annotated[MaybeFloats, "the same for `sim_V`"]
    sim_residual: Annotated[MaybeFloats, "dense runs: mean RMS residual on the round's own rows and labels"]
    sim_residual_se: Annotated[MaybeFloats, ERROR]
    sim_move: Annotated[MaybeFloats, "dense runs, t ≥ 1: mean squared student–teacher gap on new rows"]
    sim_move_se: Annotated[MaybeFloats, ERROR]
    interval_factor: Factor


@dataclass(frozen=True, kw_only=True)
class Igcv:
    t: Rounds
    true_risk: Annotated[Floats, "mean simulated risk"]
    igcv: Annotated[Floats, "mean iGCV, which estimates risk + σ²"]
    igcv_excess: Annotated[Floats, "`igcv` − σ²"]
    true_risk_se: Annotated[MaybeFloats, "standard error of `true_risk`"]
    igcv_se: Annotated[MaybeFloats, "standard error of `igcv` and `igcv_excess`"]
    igcv_gap_se: Annotated[MaybeFloats, Since(2), "standard error of `igcv` − `true_risk`, paired by trial"]
    interval_factor: Factor


@dataclass(frozen=True, kw_only=True)
class Scores:
    """How a stopping rule does, over all of a run's trials. In `selection`, the rule is iGCV."""

    share_exact: Annotated[MaybeFloat, "share of trials in which the rule picks that trial's best round"] = (
        nan
    )
    share_exact_low: Annotated[MaybeFloat, SHARE_FROM] = nan
    share_exact_high: Annotated[MaybeFloat, TO] = nan
    share_within_1: Annotated[MaybeFloat, "share in which it is at most one round off"] = nan
    share_within_1_low: Annotated[MaybeFloat, SHARE_FROM] = nan
    share_within_1_high: Annotated[MaybeFloat, TO] = nan
    regret: Annotated[MaybeFloat, "mean risk at the rule's round less that at the trial's best"] = nan
    regret_se: Annotated[MaybeFloat, ERROR] = nan
    regret_low: Annotated[MaybeFloat, Since(2), "its 95% interval, from"] = nan
    regret_high: Annotated[MaybeFloat, Since(2), TO] = nan


@dataclass(frozen=True, kw_only=True)
class PredictedChoice:
    t_star_theory: Annotated[int | None, "best round of `theory_R`: the earliest within 1e-9 of the minimum"]
    t_star_closed_form: Annotated[int | None, Since(2), "best round of `closed_form_R`"]
    tuned_ridge: Annotated[
        MaybeFloat, Since(2), "the best λ for one fit to the labelled rows, by the equivalent"
    ]
    tuned_ridge_risk: Annotated[MaybeFloat, Since(2), "that fit's risk, by the equivalent"]
    theory_best_risk: Annotated[MaybeFloat, Since(3), "`theory_R` at `t_star_theory`"]
    theory_gain: Annotated[MaybeFloat, Since(3), "the share of round 0's `theory_R` that is gone by then"]
    theory_at_horizon: Annotated[
        bool | None, Since(3), "`t_star_theory` is only the last round with a `theory_R`"
    ]


@dataclass(frozen=True, kw_only=True)
class Selection(Scores, PredictedChoice):
    t_star_true: Annotated[int, "best round of `sim_risk`"]
    t_star_igcv: Annotated[int | None, "best round of mean iGCV"]
    at_horizon: Annotated[bool, "`t_star_true` is only the last round simulated"]
    resolved: Annotated[bool, "every other round is worse by more than a paired 95% interval"]
    best_risk: Annotated[float, "`sim_risk` at `t_star_true`"]
    best_risk_se: Annotated[MaybeFloat, ERROR]
    gain: Annotated[MaybeFloat, "the share of round 0's risk that is gone by `t_star_true`"]


@dataclass(frozen=True, kw_only=True)
class Stopping(Scores):
    rule: Annotated[str, "`igcv`, `loo`, `holdout`, `pooled`, or `theory`: always `t_star_theory`"]
    risk: Annotated[float, "mean risk at the rule's round"]
    risk_se: Annotated[MaybeFloat, ERROR]
    pilot_risk: Annotated[MaybeFloat, "`pooled` only: mean risk of its pilot fit, with no self-training"] = (
        nan
    )
    pilot_risk_se: Annotated[MaybeFloat, ERROR] = nan


@dataclass(frozen=True, kw_only=True)
class Compared(Stopping):
    """A rule beside iGCV on the same trials, as `score_rules` gives it."""

    difference: Annotated[float, "mean risk at the rule's round less that at iGCV's, paired by trial"]
    difference_se: Annotated[MaybeFloat, ERROR]
    difference_low: Annotated[MaybeFloat, "its 95% interval, from"]
    difference_high: Annotated[MaybeFloat, TO]
    at_horizon: CutOff
    interval_factor: Annotated[MaybeFloat, RISK_FACTOR]


@dataclass(frozen=True, kw_only=True)
class Procedure:
    """A procedure beside a baseline on the same trials, as `score_procedures` gives it."""

    procedure: Annotated[str, "`self_training`, `tuned_ridge`, or the user's name for it"]
    t: Rounds
    risk: Annotated[Floats, "mean risk"]
    risk_se: Annotated[MaybeFloats, ERROR]
    difference: Annotated[Floats, "`risk` less that of `baseline` at `baseline_t`"]
    difference_low: Annotated[MaybeFloats, "its 95% interval, paired by trial, from"]
    difference_high: Annotated[MaybeFloats, TO]
    baseline: Annotated[str, "the procedure that `difference` is measured from"]
    baseline_t: Annotated[int, "and its round"]
    at_horizon: CutOff
    interval_factor: Annotated[MaybeFloats, RISK_FACTOR]


@dataclass(frozen=True, kw_only=True)
class RunFacts:
    null_risk: Annotated[float, "βᵀΣβ, the risk of predicting zero"]
    kappa: Annotated[MaybeFloat, "κ, the effective regularisation at round 0"]


@dataclass(frozen=True, kw_only=True)
class Trials:
    trial: Annotated[Ints, "counted from 0"]
    t: Rounds
    risk: Annotated[Floats, "this trial's exact risk"]
    igcv: Annotated[MaybeFloats, "this trial's iGCV"]
    loo: Annotated[MaybeFloats, Since(2), "its leave-one-out error, if that rule was asked for"]
    holdout: Annotated[MaybeFloats, Since(2), "likewise, its hold-out error"]
    pooled: Annotated[MaybeFloats, Since(2), "likewise, the pooled rule's criterion"]


@dataclass(frozen=True, kw_only=True)
class Directions:
    direction: Annotated[Ints, "the spike's index"]
    t: Rounds
    eigenvalue: Annotated[Floats, "its strength"]
    equivalent_survival: Annotated[MaybeFloats, "E β̂_j / β_j by the deterministic equivalent"]
    sim_survival: Annotated[Floats, "the same, simulated"]
    sim_survival_se: Annotated[MaybeFloats, ERROR]


@dataclass(frozen=True, kw_only=True)
class CheckRow:
    kind: Annotated[str, "`check` (blocks a release) or `claim` (never does)"]
    name: Annotated[str, "what is checked or claimed"]
    run_id: Annotated[str | None, "the run concerned"] = None
    t: Annotated[int | None, "the round concerned"] = None
    expected: Annotated[MaybeFloat, "the value to meet"] = nan
    observed: Annotated[MaybeFloat, "ours"] = nan
    tolerance: Annotated[MaybeFloat, "the largest gap that counts as agreement"] = nan
    verdict: Annotated[str, "`passed`, `not applicable`, or a verdict of the ledger"]
    source: Annotated[str, "where the expectation comes from"]
    detail: Annotated[str | None, "what was measured, or why the check does not apply"] = None
