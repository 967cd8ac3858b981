"""One run's config. Each rule sits on the last field that it reads, so all faults are found in one pass."""

from collections.abc import Mapping
from typing import Literal, Self

from pydantic import (
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)

from selftrain.configs import conflicts, engines, messages
from selftrain.configs.fields import Covariance, Design, Rules, Signal
from selftrain.configs.settings import Settings
from selftrain.errors import InputError, listing

SUMMARY = "A run. Once validated, `p`, `rho` (the real p/n), `n_fresh` and `engine` are all filled in."
# No rule on the rounds reads these, so a fault in one does not hide a fault there.
UNREAD = frozenset({"signal", "trials", "seed", "covariates"})


class Config(Settings):
    __doc__ = "\n\n".join(
        [SUMMARY, *(f"{name}: {field.description}" for name, field in Settings.model_fields.items())]
    )

    @classmethod
    def _so_far(cls, info: ValidationInfo, value: object, spared: frozenset[str] = UNREAD) -> Self | None:
        """The config up to the field in hand, or None if a field that matters was refused."""
        names = list(cls.model_fields)
        place = names.index(str(info.field_name))
        if set(names[:place]) - spared <= info.data.keys() and info.data["p"]:
            return cls.model_construct(**info.data, **{names[place]: value})  # type: ignore[arg-type]
        return None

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
        return p if n is None or rho is None else conflicts.features_from(n, rho, p)

    @field_validator("covariance", "covariance_fresh")
    @classmethod
    def _fills_p(cls, covariance: Covariance | None, info: ValidationInfo) -> Covariance | None:
        if covariance and (p := info.data.get("p")):
            conflicts.require_p_eigenvalues(covariance, p)
        return covariance

    @field_validator("signal")
    @classmethod
    def _fits_p(cls, signal: Signal, info: ValidationInfo) -> Signal:
        if isinstance(signal, tuple) and (p := info.data.get("p")) and len(signal) > p:
            raise ValueError(f"{len(signal)} coordinates do not fit in p {p}; shorten it, or raise p")
        return signal

    @field_validator("design")
    @classmethod
    def _has_rows(cls, design: Design, info: ValidationInfo) -> Design:
        if design != "fresh" and (config := cls._so_far(info, design)):
            conflicts.require_rows_to_act_on(config)
        return design

    @field_validator("ridge")
    @classmethod
    def _finite_risk(cls, ridge: float, info: ValidationInfo) -> float:
        if config := cls._so_far(info, ridge):
            conflicts.require_finite_risk(config)
        return ridge

    @field_validator("igcv")
    @classmethod
    def _valid_here(cls, igcv: bool, info: ValidationInfo) -> bool:
        if igcv and (config := cls._so_far(info, igcv)):
            conflicts.require_independent_rows(config)
        return igcv

    @field_validator("leverage", "rules")
    @classmethod
    def _needs_igcv(cls, value: str | Rules, info: ValidationInfo) -> str | Rules:
        if value != cls.model_fields[str(info.field_name)].default and info.data.get("igcv") is False:
            raise ValueError('acts only on an iGCV run; add "igcv": true, or drop it')
        return value

    @field_validator("engine")
    @classmethod
    def _can_sample(cls, engine: str, info: ValidationInfo) -> str:
        if engine != "auto" and engine not in engines.ENGINES:
            raise ValueError(f"is {engine!r}; make it auto, or one of {', '.join(engines.ENGINES)}")
        if (config := cls._so_far(info, engine, spared=frozenset())) is None:
            return engine
        if info.context == "theory":
            engines.require_room_for_theory(config)
            return engine
        return engines.resolve(config, engine)

    @model_validator(mode="after")
    def _one_spelling(self) -> Self:
        """ρ is the real p/n, and a later setting that repeats round 0's is left out."""
        object.__setattr__(self, "rho", self.p / self.n)
        if self.ridge_fresh == self.ridge:
            object.__setattr__(self, "ridge_fresh", None)
        if self.covariance_fresh == self.covariance:
            object.__setattr__(self, "covariance_fresh", None)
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
