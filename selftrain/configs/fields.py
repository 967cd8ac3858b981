"""The types and ranges of config values, and the four kinds of covariance."""

import math
import re
from array import array
from collections.abc import Mapping
from itertools import pairwise
from typing import Annotated, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    Tag,
    ValidationInfo,
    model_validator,
)

MAX_DECADES = 18  # of eigenvalues; past this, float64 cannot tell a design's small singular values from 0
LEAST_RIDGE = 1e-30  # a smaller one would underflow in the theory

# An eigensolver leaves a zero within these shares of the largest eigenvalue, in float32 and in float64.
SINGLE_ROUNDING, DOUBLE_ROUNDING = 1e-6, 1e-14
# A gap is a step down by this factor, which is also this many times the step before it.
GAP, GAP_OVER_LAST_STEP = 30, 3
RAGGED = 1.01  # a formula's steps only grow or only shrink; noise has them do both, by this factor

# What a config is read for. A theory needs no engine, and a stored config is taken as it was computed.
Purpose = Literal["simulation", "theory", "stored"]
Design = Literal["fresh", "reused", "labelled", "accumulate"]
Rule = Literal["loo", "holdout", "pooled"]


def _plain(value: object) -> object:
    """NumPy scalars and arrays as their Python equals."""
    return value.tolist() if hasattr(value, "tolist") else value


def _whole(value: object) -> object:
    value = _plain(value)
    return int(value) if isinstance(value, float) and value.is_integer() else value


def check_name(name: str) -> str:
    """Names go into Markdown, figures, CSV cells and globs, so they hold nothing that those act on."""
    if not re.fullmatch(r"[^\W_][\w.+-]{0,199}", name, re.ASCII):
        raise ValueError("use 1 to 200 ASCII letters, digits and _ . + -, starting with a letter or a digit")
    return name


def _check_ridge(ridge: float) -> float:
    if 0 < ridge < LEAST_RIDGE:
        raise ValueError(f"use 0, or at least {LEAST_RIDGE:g}")
    return ridge


def _zeros_restored(eigenvalues: tuple[float, ...], rank: int | None) -> tuple[float, ...]:
    """An estimated spectrum's zeros come out as tiny numbers, which a ridgeless fit would take for real."""
    falling = sorted(eigenvalues, reverse=True)
    if not falling or falling[0] <= 0:
        raise ValueError("give at least one eigenvalue above 0")
    if falling[-1] < -SINGLE_ROUNDING * falling[0]:
        raise ValueError(
            f"{falling[-1]:g} is too far below 0 to be rounding error; a covariance has none such"
        )
    if rank is None:
        rank = _apparent_rank(falling)
        _refuse_noisy_tail(falling[:rank], known_error=-falling[-1])
    elif rank > len(falling) or falling[rank - 1] <= 0:
        raise ValueError(f"fewer than {rank} eigenvalues are above 0; lower rank")
    elif rank < len(falling) and falling[rank] == falling[rank - 1]:
        raise ValueError(f"rank {rank} falls between two equal eigenvalues; set the zeros to 0 yourself")
    return tuple(value if value >= falling[rank - 1] else 0.0 for value in eigenvalues)


def _apparent_rank(falling: list[float]) -> int:
    """How many of the eigenvalues are real. Below a gap, the rest are rounding error or else in doubt."""
    largest, known_error = falling[0], -falling[-1]
    positive = [value for value in falling if value > known_error and value >= largest / 10**MAX_DECADES]
    last_step = 1.0
    for rank, (above, below) in enumerate(pairwise(positive), 1):
        step = above / below
        if below < SINGLE_ROUNDING * largest and step >= max(GAP, GAP_OVER_LAST_STEP * last_step):
            if below <= max(DOUBLE_ROUNDING * largest, GAP * known_error):
                return rank
            if not below == positive[-1] == 1:  # a bulk of ones was written, not estimated
                raise ValueError(
                    f"after the largest {rank}, the eigenvalues drop from {above:.2g} to {below:.2g}, as "
                    f'rounded zeros do; add "rank": {rank} if the rest are 0, or "rank": {len(positive)} '
                    "if they are real"
                )
        last_step = step
    return len(positive)


def _refuse_noisy_tail(falling: list[float], known_error: float) -> None:
    """Real eigenvalues may run into the rounded zeros with no gap between them."""
    in_float32 = array("f", falling).tolist() == falling
    rounding = (SINGLE_ROUNDING if in_float32 else DOUBLE_ROUNDING) * falling[0]
    tail = [value for value in falling if value < rounding]
    steps = [above / below for above, below in pairwise(tail)]
    changes = [later / earlier for earlier, later in pairwise(steps)]
    ragged = changes and max(changes) > RAGGED and min(changes) < 1 / RAGGED
    floored = 1 in steps and tail[-1] != 1  # a bulk of ones was written, not estimated
    if ragged or floored or falling[-1] <= GAP * known_error:
        raise ValueError(
            'the smallest eigenvalues look like noise, as rounded zeros do; add "rank" to say how many '
            "are real, which for a sample covariance is at most its rows"
        )


def _in_order(rules: tuple[Rule, ...]) -> tuple[Rule, ...]:
    return tuple(rule for rule in get_args(Rule) if rule in rules)


Flag = Annotated[bool, Field(strict=True), BeforeValidator(_plain)]
Rules = Annotated[tuple[Rule, ...], BeforeValidator(_plain), AfterValidator(_in_order)]
Name = Annotated[str, Field(strict=True), AfterValidator(check_name)]
Integer = Annotated[int, Field(strict=True), BeforeValidator(_whole)]
Number = Annotated[
    float,
    Field(strict=True, allow_inf_nan=False),
    BeforeValidator(_plain),
    AfterValidator(lambda value: value + 0.0),  # -0.0 and 0.0 are one config
]
Rows = Annotated[Integer, Field(ge=1, le=10**12)]
Noise = Annotated[Number, Field(ge=0, le=1e6)]
Ridge = Annotated[Number, Field(ge=0, le=1e12), AfterValidator(_check_ridge)]
Coordinates = Annotated[tuple[Annotated[Number, Field(ge=-1e6, le=1e6)], ...], BeforeValidator(_plain)]
Spikes = Annotated[tuple[Annotated[Number, Field(gt=0, le=1e12)], ...], BeforeValidator(_plain)]
Eigenvalues = Annotated[tuple[Annotated[Number, Field(le=1e12)], ...], BeforeValidator(_plain)]


class Strict(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Kind(Strict):
    """A value that is written as an object, whose "kind" says which other fields it has."""

    kind: str


class Isotropic(Kind):
    kind: Literal["isotropic"]

    def log10_range(self, p: int) -> tuple[float, float]:
        return 0.0, 0.0


class Spiked(Kind):
    kind: Literal["spiked"]
    spikes: Spikes = Field(description="the eigenvalues that stand over a bulk of ones")

    def log10_range(self, p: int) -> tuple[float, float]:
        values = (*self.spikes, 1.0)
        return math.log10(min(values)), math.log10(max(values))


class PowerLaw(Kind):
    kind: Literal["power_law"]
    alpha: Number = Field(ge=0, description="the power law's exponent α: entry i is i^−α")

    def log10_range(self, p: int) -> tuple[float, float]:
        return -self.alpha * math.log10(p), 0.0


class Spectrum(Kind):
    kind: Literal["spectrum"]
    eigenvalues: Eigenvalues = Field(description="all p eigenvalues")
    rank: Annotated[Integer, Field(ge=1)] | None = Field(
        default=None, description="how many of them are real, if the config says so; the smaller ones are 0"
    )

    @model_validator(mode="after")
    def _without_rounding(self, info: ValidationInfo) -> Self:
        if info.context != "stored":
            object.__setattr__(self, "eigenvalues", _zeros_restored(self.eigenvalues, self.rank))
        return self

    @property
    def zeros(self) -> int:
        return self.eigenvalues.count(0)

    def log10_range(self, p: int) -> tuple[float, float]:
        return math.log10(min(filter(None, self.eigenvalues))), math.log10(max(self.eigenvalues))


Covariance = Annotated[Isotropic | Spiked | PowerLaw | Spectrum, Field(discriminator="kind")]


def _form(signal: object) -> str:
    return "power_law" if isinstance(signal, Mapping | PowerLaw) else "listed"


Signal = Annotated[
    Annotated[Coordinates, Tag("listed")] | Annotated[PowerLaw, Tag("power_law")], Discriminator(_form)
]
