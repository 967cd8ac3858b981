"""One run's config. Each rule sits on the last field that it reads, so all faults are found in one pass."""

import math
from collections.abc import Mapping
from fractions import Fraction
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)

from selftrain.configs import engines, messages
from selftrain.configs.fields import (
    Covariance,
    Integer,
    Isotropic,
    Name,
    Noise,
    Number,
    Rows,
    Signal,
    Spectrum,
    Spiked,
    Strict,
)
from selftrain.errors import InputError, listing

MAX_FEATURES = 10**15
MAX_DECADES = 18  # of eigenvalues; past this, float64 cannot tell a design's small singular values from 0


def _derived() -> Any:
    """A default that a validator fills in."""
    return Field(default=None, validate_default=True)


class Config(Strict):
    """A run. Once validated, `p`, `rho` (the real p/n), `n_fresh` and `engine` are all filled in."""

    n: Rows
    rho: Annotated[Number, Field(gt=0)] = _derived()
    p: Annotated[Integer, Field(ge=1, le=MAX_FEATURES)] = _derived()
    covariance: Covariance
    signal: Signal
    T: Annotated[Integer, Field(ge=0, le=10_000)]
    trials: Annotated[Integer, Field(ge=1, le=10**9)]
    seed: Annotated[Integer, Field(ge=0, lt=2**53)]
    sigma: Noise = 1.0
    n_fresh: Rows = _derived()
    pseudo_label_sigma: Noise = 0.0
    ridge: Annotated[Number, Field(ge=0, le=1e12, validate_default=True)] = 0.0
    design: Literal["fresh", "reused"] = "fresh"
    covariates: Literal["gaussian", "rademacher", "student_t"] = "gaussian"
    igcv: Annotated[bool, Field(strict=True)] = False
    engine: Literal["auto", "dense", "spiked", "matrix_free"] = Field(default="auto", validate_default=True)
    experiment: Name | None = None

    def round(self, t: int) -> tuple[int, float]:
        """Round t's row count and label noise."""
        return (self.n, self.sigma) if t == 0 else (self.n_fresh, self.pseudo_label_sigma)

    @property
    def stages(self) -> list[tuple[int, float]]:
        """Round 0 and, if there is one, round 1, which all later rounds are like."""
        return [self.round(t) for t in range(min(self.T, 1) + 1)]

    @property
    def spikes(self) -> tuple[float, ...] | None:
        """The eigenvalues that stand over a unit bulk, or None if there is no such bulk."""
        if isinstance(self.covariance, Isotropic):
            return ()
        return self.covariance.spikes if isinstance(self.covariance, Spiked) else None

    @property
    def tracked(self) -> int:
        """How many directions matter over a unit bulk: the spikes, and the rest of the signal as one more."""
        spikes = len(self.spikes or ())
        return spikes + any(self.signal[spikes:])

    @field_validator("rho", mode="wrap")
    @classmethod
    def _optional(cls, value: object, check: ValidatorFunctionWrapHandler) -> object:
        return None if value is None else check(value)

    @field_validator("n_fresh", mode="wrap")
    @classmethod
    def _same_as_n(cls, value: object, check: ValidatorFunctionWrapHandler, info: ValidationInfo) -> object:
        return info.data.get("n") if value is None else check(value)

    @field_validator("p", mode="wrap")
    @classmethod
    def _from_rho(cls, value: object, check: ValidatorFunctionWrapHandler, info: ValidationInfo) -> object:
        p = None if value is None else check(value)
        n, rho = info.data.get("n"), info.data.get("rho")
        if p is None and rho is None and "rho" in info.data:
            raise ValueError("give p or rho")
        if n is None or rho is None or (p and rho == p / n):
            return p
        implied = math.floor(Fraction(repr(rho)) * n + Fraction(1, 2))  # as typed: 1.005 × 100 is 100.5
        if not 1 <= implied <= MAX_FEATURES:
            raise ValueError(f"rho {rho} and n {n} must give a p from 1 to {MAX_FEATURES:.0e}; change rho")
        if p not in (None, implied):
            raise ValueError(f"rho {rho} and p {p} disagree for n {n}; drop one, or set p to {implied}")
        return implied

    @field_validator("covariance")
    @classmethod
    def _fills_p(cls, covariance: Covariance, info: ValidationInfo) -> Covariance:
        if not (p := info.data.get("p")):
            return covariance
        if isinstance(covariance, Spiked) and len(covariance.spikes) > p:
            raise ValueError(f"{len(covariance.spikes)} spikes do not fit in p {p}; drop some, or raise p")
        if isinstance(covariance, Spectrum) and len(covariance.eigenvalues) != p:
            raise ValueError(f"{len(covariance.eigenvalues)} eigenvalues for p {p}; give exactly p")
        smallest, largest = covariance.log10_range(p)
        if smallest < max(largest, 0) - MAX_DECADES:
            raise ValueError(
                f"eigenvalues from 10^{smallest:.3g} to 10^{largest:.3g} are past the limit; "
                f"keep the smallest within 10^{MAX_DECADES} of the largest, and of 1"
            )
        return covariance

    @field_validator("signal")
    @classmethod
    def _fits_p(cls, signal: Signal, info: ValidationInfo) -> Signal:
        if (p := info.data.get("p")) and len(signal) > p:
            raise ValueError(f"{len(signal)} coordinates do not fit in p {p}; shorten it, or raise p")
        return signal

    @field_validator("ridge")
    @classmethod
    def _finite_risk(cls, ridge: float, info: ValidationInfo) -> float:
        if 0 < ridge < 1e-30:
            raise ValueError("use 0, or at least 1e-30")
        stages = [("n", "sigma")] + [("n_fresh", "pseudo_label_sigma")] * bool(info.data.get("T"))
        for rows_field, noise_field in stages:
            p, rows, noise = (info.data.get(name) for name in ("p", rows_field, noise_field))
            if not ridge and p and rows and abs(p - rows) <= bool(noise):
                outcome = "an infinite mean risk" if noise else "no stable fit"
                raise ValueError(
                    f"a ridgeless run with p {p} and {rows_field} {rows} has {outcome}; "
                    f"set ridge above 0, or keep p at least 2 away from {rows_field}"
                )
        return ridge

    @field_validator("engine")
    @classmethod
    def _can_sample(cls, engine: str, info: ValidationInfo) -> str:
        earlier = set(cls.model_fields) - {"engine", "experiment"}
        if earlier <= set(info.data) and info.data["p"]:
            config = cls.model_construct(**info.data)
            if info.context == "theory":
                engines.require_room_for_theory(config)
            else:
                return engines.resolve(config, engine)
        return engine

    @model_validator(mode="after")
    def _real_rho(self) -> Self:
        object.__setattr__(self, "rho", self.p / self.n)
        return self


def parse_config(
    config: Config | Mapping[str, object], purpose: Literal["simulation", "theory"] = "simulation"
) -> Config:
    """One run's typed config, or an InputError that lists all its faults. Theory needs no engine."""
    try:
        return Config.model_validate(
            config.model_dump() if isinstance(config, Config) else config, context=purpose
        )
    except ValidationError as error:
        raise InputError("the config cannot be run:" + listing(explain(error))) from None


def explain(error: ValidationError) -> list[str]:
    return messages.explain(error, fields=[*Config.model_fields, "sweep", *messages.DOTTED])
