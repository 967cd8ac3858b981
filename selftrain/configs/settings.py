"""A run's fields, and what follows from them. `model.py` adds the rules that tie fields together."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import Field, TypeAdapter

from selftrain.configs.fields import (
    Covariance,
    Design,
    Flag,
    Integer,
    Isotropic,
    Name,
    Noise,
    Number,
    PowerLaw,
    Ridge,
    Rows,
    Rules,
    Signal,
    Spectrum,
    Spiked,
    Strict,
)

MAX_FEATURES, MAX_ROUNDS = 10**15, 10_000
LEAST_ROWS_TO_RESCALE = 3  # a multiplier that is fitted to fewer has an infinite mean square
T_FREEDOM = 5  # of `multivariate_t` rows
USUAL_SIGNAL, USUAL_POWER_LAW_SIGNAL = (1.0,), (1.0,) * 10
# These say how a run is measured. All others, but `experiment`, say what is measured.
MEASUREMENT = frozenset({"trials", "seed", "engine", "leverage", "rules"})
# Every engine and theory takes any value of these.
BASIC = frozenset({"n", "rho", "p", "T", "trials", "seed", "sigma", "engine", "experiment"})
# These watch a run without changing it, so a theory of the risk can ignore them.
OBSERVERS = frozenset({"igcv", "leverage", "rules"})
# The default of each of these is another field's value.
FOLLOWS = {"n_fresh": "n", "ridge_fresh": "ridge", "covariance_fresh": "covariance"}
# How many trials of a run are published one by one, where not all are.
PUBLISHED_TRIALS, PUBLISHED_WITH_EXPECTED_LEVERAGE = 3, 200
# Marks the annotation of a field that acts only in rounds t ≥ 1.
LATER = object()


class Since:
    """Marks a field's annotation with the first dataset format that has its column. No mark means format 1.

    A field that is an object also has a column for each parameter, and those that came `later` are named.
    """

    def __init__(self, version: int, **later: int) -> None:
        self.version = version
        self.later = later

    @classmethod
    def among(cls, annotations: Iterable[object]) -> Self:
        return next((mark for mark in annotations if isinstance(mark, cls)), cls(1))


@dataclass(frozen=True)
class Phase:
    """What a round draws and how it fits. A run has two: round 0's, and that of all later rounds."""

    rows: int  # that the round brings; with the design "accumulate" it also fits all earlier ones
    noise: float  # the standard deviation of what is added to their labels
    ridge: float
    covariance: Covariance
    design: Design = "fresh"
    keep_share: float = 1.0
    momentum: float = 0.0

    @property
    def drawn(self) -> int:
        """The rows from which `rows` are kept: rows/keep_share to the nearest integer, halves up."""
        return math.floor(self.rows / self.keep_share + 0.5)

    @property
    def spikes(self) -> tuple[float, ...] | None:
        """The eigenvalues that stand over a unit bulk, or None if there is no such bulk."""
        if isinstance(self.covariance, Isotropic):
            return ()
        return self.covariance.spikes if isinstance(self.covariance, Spiked) else None

    def rank(self, p: int) -> int:
        """How many of the p eigenvalues are above 0."""
        return p - self.covariance.zeros if isinstance(self.covariance, Spectrum) else p


def _optional(default: object, description: str, **limits: Any) -> Any:
    """A field whose rules also see its default."""
    return Field(default, description=description, validate_default=True, **limits)


class Settings(Strict):
    """The descriptions are published, as those of the `runs` table's columns."""

    n: Rows = Field(description="labelled rows")
    rho: Annotated[Number, Field(gt=0)] = _optional(None, "ρ = p/n")
    p: Annotated[Integer, Field(ge=1, le=MAX_FEATURES)] = _optional(None, "features")
    covariance: Annotated[Covariance, Since(1, rank=3)] = Field(
        description="Σ: `isotropic`, `spiked`, `power_law` or `spectrum`"
    )
    signal: Annotated[Signal, Since(1, alpha=2)] = Field(
        description="β's leading coordinates, with the rest 0, or a `power_law`"
    )
    T: Integer = Field(ge=0, le=MAX_ROUNDS, description="the last round")
    trials: Integer = Field(ge=1, le=10**9, description="independent repetitions")
    seed: Integer = Field(ge=0, lt=2**53, description="with the other fields, it fixes every draw")
    sigma: Noise = _optional(1.0, "σ, the label noise in round 0")
    n_fresh: Annotated[Rows, LATER] = _optional(None, "rows in rounds t ≥ 1")
    pseudo_label_sigma: Annotated[Noise, LATER] = _optional(0.0, "label noise in rounds t ≥ 1")
    covariance_fresh: Annotated[Covariance | None, LATER, Since(2, rank=3)] = _optional(
        None, "the rows' covariance in rounds t ≥ 1, if it is not Σ; the risk stays under Σ"
    )
    ridge_fresh: Annotated[Ridge | None, LATER, Since(2)] = _optional(
        None, "the ridge in rounds t ≥ 1, if it is not `ridge`"
    )
    keep_share: Annotated[Number, Field(ge=1e-6, le=1), LATER, Since(2)] = _optional(
        1.0, "a later round fits this share of the rows that it draws: those with the largest predictions"
    )
    design: Annotated[Design, LATER] = _optional(
        "fresh",
        "later rounds take `fresh` rows, round 1's (`reused`), round 0's (`labelled`), "
        "or all so far with the labels that they were given (`accumulate`)",
    )
    momentum: Annotated[Number, Field(ge=0, lt=1), LATER, Since(4)] = _optional(
        0.0, "m; a later round's model is m times the last one, plus 1 − m times the new fit"
    )
    rescale: Annotated[Flag, LATER, Since(4)] = _optional(
        False, "whether a later round's model is then multiplied by the number that best fits the real labels"
    )
    ridge: Ridge = _optional(0.0, "λ; a fit to n rows has the penalty nλ, and 0 is the minimum-norm fit")
    covariates: Literal["gaussian", "rademacher", "student_t", "multivariate_t"] = _optional(
        "gaussian",
        "independent `gaussian`, `rademacher` or `student_t` entries (10 degrees of freedom), or "
        "`multivariate_t` rows of unequal length (5 degrees); all have the covariance Σ",
    )
    igcv: Flag = _optional(False, "whether iGCV is computed")
    leverage: Annotated[Literal["exact", "expected"], Since(2)] = _optional(
        "exact", "iGCV's traces: `exact`, or their `expected` values, for which no matrix is needed"
    )
    rules: Annotated[Rules, Since(2)] = _optional(
        (), "more stopping rules to score beside iGCV: `loo`, `holdout`, `pooled`"
    )
    engine: Annotated[str, Field(strict=True)] = _optional("auto", "the sampler; all give the same law")
    experiment: Name | None = _optional(None, "the group that the report shows the run in")

    def phase(self, t: int) -> Phase:
        """Round t's settings."""
        if t == 0:
            return Phase(self.n, self.sigma, self.ridge, self.covariance)
        ridge = self.ridge if self.ridge_fresh is None else self.ridge_fresh
        covariance = self.covariance_fresh or self.covariance
        return Phase(
            rows=self.n_fresh,
            noise=self.pseudo_label_sigma,
            ridge=ridge,
            covariance=covariance,
            design=self.design,
            keep_share=self.keep_share,
            momentum=self.momentum,
        )

    @cached_property
    def phases(self) -> list[Phase]:
        """Round 0 and, if there is one, round 1, which all later rounds are like."""
        return [self.phase(t) for t in range(min(self.T, 1) + 1)]

    def fitted_rows(self, t: int) -> int:
        """How many rows round t fits. This decides whether the mean risk is finite, and how skewed it is."""
        return self.n + t * self.n_fresh if self.design == "accumulate" else self.phase(t).rows

    @property
    def is_filtered(self) -> bool:
        return self.T > 0 and self.keep_share < 1

    @property
    def is_rescaled(self) -> bool:
        return self.T > 0 and self.rescale

    @property
    def keeps_labelled_rows(self) -> bool:
        """Whether later models are tried on round 0's rows, so that a fast engine must keep that design."""
        return self.igcv or self.rescale

    @property
    def spikes(self) -> tuple[float, ...] | None:
        """The spikes of Σ, or None if it has no unit bulk."""
        return self.phases[0].spikes

    @property
    def signal_length(self) -> int:
        """How many of β's coordinates are given; the rest are 0."""
        return self.p if isinstance(self.signal, PowerLaw) else len(self.signal)

    @property
    def spike_count(self) -> int:
        """How many leading directions are spikes in some round."""
        return max(len(phase.spikes or ()) for phase in self.phases)

    @property
    def tracked(self) -> int:
        """How many directions matter over a unit bulk: the spikes, and the rest of the signal as one more."""
        spikes = self.spike_count
        in_bulk = self.p > spikes if isinstance(self.signal, PowerLaw) else any(self.signal[spikes:])
        return spikes + 1 if in_bulk else spikes

    @cached_property
    def departures(self) -> dict[str, object]:
        """The fields, apart from the basic ones, that have no default or are not at it."""
        found = {}
        for name, default in _defaults(type(self)).items():
            value = getattr(self, name)
            only_follows = name in FOLLOWS and value == getattr(self, FOLLOWS[name])
            if value != default and not only_follows:
                found[name] = value
        return found

    @property
    def published_trials(self) -> int:
        """How many trials are published one by one: all of a run with exact iGCV, which are dear."""
        if not self.igcv:
            return min(self.trials, PUBLISHED_TRIALS)
        return self.trials if self.leverage == "exact" else min(self.trials, PUBLISHED_WITH_EXPECTED_LEVERAGE)


LATER_ROUNDS = frozenset(name for name, field in Settings.model_fields.items() if LATER in field.metadata)


@cache
def _defaults(model: type[Settings]) -> dict[str, object]:
    return {name: field.default for name, field in model.model_fields.items() if name not in BASIC}


_AS_SETTINGS = TypeAdapter(Settings)


def filled_in(config: Settings) -> dict[str, Any]:
    """Every field as a plain JSON value, with those that were left unset filled in."""
    fields: dict[str, Any] = _AS_SETTINGS.dump_python(config, mode="json")
    return fields
