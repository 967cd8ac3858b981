"""The types and ranges of config values, and the four kinds of covariance."""

import math
import re
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field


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
Signal = Annotated[tuple[Annotated[Number, Field(ge=-1e6, le=1e6)], ...], BeforeValidator(_plain)]
Eigenvalues = Annotated[tuple[Annotated[Number, Field(gt=0, le=1e12)], ...], BeforeValidator(_plain)]


class Strict(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Isotropic(Strict):
    kind: Literal["isotropic"]

    def log10_range(self, p: int) -> tuple[float, float]:
        return 0.0, 0.0


class Spiked(Strict):
    kind: Literal["spiked"]
    spikes: Eigenvalues

    def log10_range(self, p: int) -> tuple[float, float]:
        values = (*self.spikes, 1.0)
        return math.log10(min(values)), math.log10(max(values))


class PowerLaw(Strict):
    kind: Literal["power_law"]
    alpha: Annotated[Number, Field(ge=0)]

    def log10_range(self, p: int) -> tuple[float, float]:
        return -self.alpha * math.log10(p), 0.0


class Spectrum(Strict):
    kind: Literal["spectrum"]
    eigenvalues: Eigenvalues

    def log10_range(self, p: int) -> tuple[float, float]:
        return math.log10(min(self.eigenvalues)), math.log10(max(self.eigenvalues))


Covariance = Annotated[Isotropic | Spiked | PowerLaw | Spectrum, Field(discriminator="kind")]
