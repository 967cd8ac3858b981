"""One run's config, and the rules that tie its fields together.

Pydantic validates the fields in the order in which `Settings` declares them, and shows each validator only
the earlier ones. So a rule sits on the last field that it reads, and all faults are found in one pass.
"""

import math
from collections.abc import Generator, Mapping, Sized
from fractions import Fraction
from itertools import takewhile
from typing import Any, Self

from pydantic import (
    SerializerFunctionWrapHandler,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_serializer,
    model_validator,
)
from pydantic.functional_validators import ModelWrapValidatorHandler

from selftrain.configs import engine_specs, messages
from selftrain.configs.fields import (
    MAX_DECADES,
    Covariance,
    Design,
    PowerLaw,
    Purpose,
    Rules,
    Signal,
    Spectrum,
    Spiked,
)
from selftrain.configs.settings import FOLLOWS, LATER_ROUNDS, LEAST_ROWS_TO_RESCALE, MAX_FEATURES, Settings
from selftrain.configs.support import IGCV
from selftrain.errors import InputError, listing

SUMMARY = """One run's fields, checked. Wherever a config is asked for, a dict of the same fields will do.

The attributes `p`, `rho` (the real p/n), `n_fresh` and `engine` are always filled in. In a copy or a dump,
a field that was left unset stays unset:

>>> from selftrain import Config
>>> config = Config(covariance={"kind": "isotropic"}, signal=[1], n=100, rho=2, T=3, trials=50, seed=1)
>>> larger = config.model_copy(update={"n": 400})
>>> larger.p, larger.n_fresh
(800, 400)
"""
# Validation works these out from the others, or respells them.
DERIVED = ("rho", "p", "n_fresh", "ridge_fresh", "covariance_fresh")
GIVEN = "_given"  # the attribute that keeps those, and the engine, as they were given
# No rule on the rounds reads these, so a fault in one does not hide a fault there.
UNREAD = frozenset({"signal", "trials", "seed", "covariates"})


class Config(Settings):
    __doc__ = "\n\n".join(
        [SUMMARY, *(f"{name}: {field.description}" for name, field in Settings.model_fields.items())]
    )

    @classmethod
    def _so_far(cls, info: ValidationInfo, value: object, spared: frozenset[str] = UNREAD) -> Self | None:
        """The config as far as the field being validated, which has this `value`.

        It is None if an earlier field was refused, unless that field is `spared`: the rule does not read it.
        """
        in_hand = str(info.field_name)
        earlier = set(takewhile(lambda name: name != in_hand, cls.model_fields))
        refused = earlier - info.data.keys()  # pydantic leaves a refused field out of the data
        if refused - spared or info.data["p"] is None:
            return None
        return cls.model_construct(**info.data, **{in_hand: value})  # type: ignore[arg-type]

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
        return p if n is None or rho is None else features_from(n, rho, p)

    @field_validator("covariance", "covariance_fresh")
    @classmethod
    def _fills_p(cls, covariance: Covariance | None, info: ValidationInfo) -> Covariance | None:
        if covariance and (p := info.data.get("p")):
            require_p_eigenvalues(covariance, p)
        if covariance and "signal" in info.data:  # only the later covariance comes after it
            require_strongest_first(covariance, info.data["signal"])
        return covariance

    @field_validator("signal")
    @classmethod
    def _fits_p(cls, signal: Signal, info: ValidationInfo) -> Signal:
        if isinstance(signal, tuple) and (p := info.data.get("p")) and len(signal) > p:
            raise ValueError(f"{len(signal)} coordinates do not fit in p {p}; shorten it, or raise p")
        if info.data.get("covariance"):
            require_strongest_first(info.data["covariance"], signal)
        return signal

    @field_validator("design")
    @classmethod
    def _has_rows(cls, design: Design, info: ValidationInfo) -> Design:
        if design != "fresh" and (config := cls._so_far(info, design)):
            require_rows_to_act_on(config)
        return design

    @field_validator("rescale")
    @classmethod
    def _has_labels(cls, rescale: bool, info: ValidationInfo) -> bool:
        if rescale and info.data.get("n", math.inf) < LEAST_ROWS_TO_RESCALE:
            raise ValueError(
                f"the mean risk is infinite with so few labels; raise n to {LEAST_ROWS_TO_RESCALE}"
            )
        return rescale

    @field_validator("ridge")
    @classmethod
    def _finite_risk(cls, ridge: float, info: ValidationInfo) -> float:
        if config := cls._so_far(info, ridge):
            require_finite_risk(config)
        return ridge

    @field_validator("igcv")
    @classmethod
    def _valid_here(cls, igcv: bool, info: ValidationInfo) -> bool:
        if not igcv or info.context == "theory":  # a theory ignores it
            return igcv
        config = cls._so_far(info, igcv, spared=frozenset({"trials", "seed"}))
        if config and (reason := IGCV.refusal(config)):
            raise ValueError(
                f"{reason}, as it needs plain fits to later rows that are independent of the labelled ones; "
                "drop one of the two"
            )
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
        if engine != "auto" and engine not in engine_specs.ENGINES:
            raise ValueError(f"is {engine!r}; make it auto, or one of {', '.join(engine_specs.ENGINES)}")
        if (config := cls._so_far(info, engine, spared=frozenset())) is None:
            return engine
        if info.context == "theory":
            engine_specs.require_room_for_theory(config)
            return engine
        return engine_specs.resolve(config, engine)

    @model_validator(mode="wrap")
    @classmethod
    def _remembering(cls, fields: Any, check: ModelWrapValidatorHandler[Self]) -> Self:
        """Note what was given. Then ρ is the real p/n, and a later setting that repeats round 0's goes."""
        if not isinstance(fields, Mapping):
            return check(fields)
        listed = _listed_features(fields)
        config = check({**fields, "p": listed} if listed else dict(fields))

        given: dict[str, object] = {"engine": fields.get("engine", "auto")}
        for name in DERIVED:
            is_unset = fields.get(name) is None
            given[name] = None if is_unset else getattr(config, name)
        _store(config, GIVEN, given)

        _store(config, "rho", config.p / config.n)
        for later in ("ridge_fresh", "covariance_fresh"):
            if getattr(config, later) == getattr(config, FOLLOWS[later]):
                _store(config, later, None)
        return config

    def __iter__(self) -> Generator[tuple[str, Any]]:
        """The fields as they were given."""
        yield from (_values(self) | _given(self)).items()

    @model_serializer(mode="wrap")
    def _as_given(self, dump: SerializerFunctionWrapHandler) -> Any:
        return dump(self.model_construct(self.model_fields_set, **dict(self)))

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        """The config of the same fields with `update` over them, checked and filled in anew."""
        purpose = "theory" if self.engine == "auto" else "simulation"
        return self.model_validate({**dict(self), **(update or {})}, context=purpose)


def _store(config: Config, name: str, value: object) -> None:
    """Set a value of a config that is still being made. Once it has been returned, it is frozen."""
    object.__setattr__(config, name, value)


def _values(config: Config) -> dict[str, Any]:
    """Every field, filled in."""
    return {name: getattr(config, name) for name in type(config).model_fields}


def _given(config: Config) -> dict[str, Any]:
    """The derived fields as they were given. A stored config has no such record."""
    return vars(config).get(GIVEN, {})  # type: ignore[no-any-return]


def parse_config(config: Config | Mapping[str, object], purpose: Purpose = "simulation") -> Config:
    """One run's typed config, or an InputError that lists all its faults."""
    try:
        return validated(dict(config) if isinstance(config, Config) else config, purpose)
    except ValidationError as error:
        raise InputError("the config cannot be run:" + listing(explain(error))) from None


def altered(config: Config, **changes: object) -> Config:
    """The config with these changes and no others. Unlike `model_copy`, it fills in and refuses nothing."""
    copy = parse_config(_values(config) | changes, "stored")
    unchanged = {name: value for name, value in _given(config).items() if name not in changes}
    _store(copy, GIVEN, unchanged)
    return copy


def round_0_alone(config: Config) -> Config:
    """The run without its later rounds, and with their settings at the defaults."""
    defaults = {name: Settings.model_fields[name].default for name in LATER_ROUNDS}
    followed = {name: getattr(config, first) for name, first in FOLLOWS.items()}
    return altered(config, T=0, **defaults | followed)


def validated(fields: object, purpose: Purpose) -> Config:
    """A stored config has every field filled in, and meets no rule but those of its types."""
    if purpose == "stored":
        return Config.model_construct(**dict(Settings.model_validate(fields, context=purpose)))
    return Config.model_validate(fields, context=purpose)


def explain(error: ValidationError) -> list[str]:
    return messages.explain(error, fields=[*Config.model_fields, "sweep", *messages.DOTTED])


def _listed_features(fields: Mapping[str, Any]) -> int | None:
    """p, where it is left out and the covariance lists every eigenvalue."""
    if fields.get("p") is not None or fields.get("rho") is not None:
        return None
    covariance = fields.get("covariance")
    listed = dict(covariance).get("eigenvalues") if isinstance(covariance, Mapping | Spectrum) else None
    return len(listed) if isinstance(listed, Sized) else None


# Values that are each valid, but make no sense together. Each function raises ValueError with the fix.


def features_from(n: int, rho: float, p: int | None) -> int:
    """ρn to the nearest integer, halves up, which must be `p` if that is given too."""
    if p and rho == p / n:
        return p
    implied = math.floor(Fraction(repr(rho)) * n + Fraction(1, 2))  # as typed: 1.005 × 100 is 100.5
    if not 1 <= implied <= MAX_FEATURES:
        raise ValueError(f"rho {rho} and n {n} must give a p from 1 to {MAX_FEATURES:.0e}; change rho")
    if p not in (None, implied):
        raise ValueError(f"rho {rho} and p {p} disagree for n {n}; drop one, or set p to {implied}")
    return implied


def require_p_eigenvalues(covariance: Covariance, p: int) -> None:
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


def require_strongest_first(covariance: Covariance, signal: Signal) -> None:
    """A signal that does not list all its coordinates is meant for the leading, strongest directions."""
    if not isinstance(covariance, Spectrum):
        return
    values = covariance.eigenvalues
    leading = values[: 1 if isinstance(signal, PowerLaw) else len(signal)]
    has_signal = isinstance(signal, PowerLaw) or any(signal)
    if has_signal and max(leading) < max(values):
        raise ValueError(
            "the eigenvalues do not start with the strongest, so the signal would lie on weaker directions; "
            "sort them in falling order (eigvalsh's need [::-1]), or list all p coordinates of the signal"
        )


def require_rows_to_act_on(config: Settings) -> None:
    if config.design != "labelled":
        return
    about_new_rows = {
        "n_fresh": config.n_fresh != config.n,
        "covariance_fresh": config.phase(1).covariance != config.covariance,
        "keep_share": config.keep_share != 1,
    }
    given = [name for name, is_set in about_new_rows.items() if is_set]
    if given:
        raise ValueError(f'"labelled" draws no new rows, so {" and ".join(given)} cannot act; drop either')


def require_finite_risk(config: Settings) -> None:
    """A ridgeless fit to about as many rows as directions is unstable, and magnifies noise without bound."""
    accumulates = config.design == "accumulate"
    for t in range(config.T + 1 if accumulates else len(config.phases)):
        phase, rows = config.phase(t), config.fitted_rows(t)
        noisy, name = bool(phase.noise), "n_fresh" if t else "n"
        if t and accumulates:
            if not phase.noise and not config.ridge:
                return  # round 0's fit already suits every later row
            noisy, name = True, "accumulated rows"
        rank = phase.rank(config.p)
        if not phase.ridge and abs(rank - rows) <= (1 if noisy else 0):
            size = "p" if rank == config.p else "rank"
            outcome = "an infinite mean risk" if noisy else "no stable fit"
            field = "ridge_fresh" if t and config.ridge_fresh is not None else "ridge"
            raise ValueError(
                f"a ridgeless run with {size} {rank} and {name} {rows} has {outcome}; "
                f"set {field} above 0, or keep {size} at least 2 away from {name}"
            )
