"""The types and ranges of config values, and the four kinds of covariance."""

import math
import re
from collections.abc import Mapping
from typing import Annotated, Literal, get_args

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Discriminator, Field, Tag

MAX_DECADES = 18  # of eigenvalues; past this, float64 cannot tell a design's small singular values from 0
ROUNDING = 1e-6  # of the largest eigenvalue: how far below 0 an eigensolver leaves a zero, even in float32
LEAST_RIDGE = 1e-30  # a smaller one would underflow in the theory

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


def _zeros_restored(eigenvalues: tuple[float, ...]) -> tuple[float, ...]:
    """An estimated spectrum's zeros come out as tiny numbers of either sign."""
    largest, smallest = max(eigenvalues, default=0), min(eigenvalues, default=0)
    if largest <= 0:
        raise ValueError("give at least one eigenvalue above 0")
    if smallest < -ROUNDING * largest:
        raise ValueError(f"{smallest:g} is too far below 0 to be rounding error; a covariance has none such")
    least = largest / 10**MAX_DECADES
    return tuple(value if value > -smallest and value >= least else 0.0 for value in eigenvalues)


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
Eigenvalues = Annotated[
    tuple[Annotated[Number, Field(le=1e12)], ...], BeforeValidator(_plain), AfterValidator(_zeros_restored)
]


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
