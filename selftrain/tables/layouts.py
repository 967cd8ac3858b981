"""The published tables: which columns each has, and in what order.

The settings' columns follow from the fields of `Config`, so a new field is published by itself.
"""

from collections.abc import Iterator
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import pyarrow as pa
from pydantic.fields import FieldInfo

from selftrain.configs import OBSERVERS, Config
from selftrain.configs.fields import Kind, PowerLaw, Spectrum, Spiked
from selftrain.configs.messages import OBJECTS
from selftrain.configs.settings import (
    PUBLISHED_TRIALS,
    PUBLISHED_WITH_EXPECTED_LEVERAGE,
    USUAL_POWER_LAW_SIGNAL,
    USUAL_SIGNAL,
    Since,
)
from selftrain.tables import schema
from selftrain.tables.schema import ARROW_TYPES, FLOAT, TEXT, Column, Layout, columns_of

FIELDS = tuple(Config.model_fields)
LISTED = 4  # numbers in a label, before an ellipsis

Tables = dict[str, pa.Table]


def config_columns(model: type[Config] = Config) -> list[Column]:
    """A field that is an object gives a column for its kind, and one for each parameter of any kind."""
    columns = []
    for name, field in model.model_fields.items():
        forms = list(_forms(field.annotation))
        kinds = [form for form in forms if isinstance(form, type) and issubclass(form, Kind)]
        plain = [form for form in forms if form not in (*kinds, NoneType)]
        nullable = NoneType in forms or bool(plain and kinds)
        arrow_type = _arrow_type(plain[0]) if plain else TEXT
        since = Since.among(field.metadata)
        columns.append(Column(name, arrow_type, _meaning(field), nullable, since=since.version))
        parameters = {parameter: its for kind in kinds for parameter, its in kind.model_fields.items()}
        columns += [
            Column(
                _nested(name, parameter),
                _arrow_type(its.annotation),
                _meaning(its),
                nullable=True,
                since=since.later.get(parameter, since.version),
            )
            for parameter, its in parameters.items()
            if parameter != "kind"
        ]
    return columns


def _meaning(field: FieldInfo) -> str:
    if field.description is None:
        raise TypeError(f"a config field needs a description, as it is published: {field}")
    return field.description


def _forms(annotation: Any) -> Iterator[Any]:
    """The plain types that an annotation allows."""
    if get_origin(annotation) is Annotated:
        yield from _forms(get_args(annotation)[0])
    elif get_origin(annotation) in (Union, UnionType):
        for member in get_args(annotation):
            yield from _forms(member)
    else:
        yield annotation


def _arrow_type(annotation: Any) -> pa.DataType:
    (form,) = set(_forms(annotation)) - {NoneType}
    if get_origin(form) is tuple:
        return pa.list_(_arrow_type(get_args(form)[0]))
    return TEXT if get_origin(form) is Literal else ARROW_TYPES[form]


def _nested(name: str, parameter: str) -> str:
    return parameter if name == "covariance" else f"{name}_{parameter}"


SETTINGS = {
    column.name: column
    for column in (
        Column("run_id", TEXT, "the run's key in `configs.json`"),
        *config_columns(),
        Column("spike", FLOAT, "the largest spike", nullable=True),
        Column(
            "variant",
            TEXT,
            "null for the paper's procedure with our usual signal, else what differs",
            nullable=True,
            since=2,
        ),
    )
}


def described(run_id: str, config: Config) -> dict[str, Any]:
    """A run's value for each of `SETTINGS`."""
    row: dict[str, Any] = dict.fromkeys(SETTINGS)
    for name in FIELDS:
        row[name] = value = getattr(config, name)
        if name in OBJECTS and isinstance(value, Kind):
            parameters = vars(value).items()
            row |= {_nested(name, parameter): its for parameter, its in parameters if parameter != "kind"}
            row[name] = value.kind if SETTINGS[name].type == TEXT else None
    return row | {
        "run_id": run_id,
        "spike": max(config.spikes or (), default=None),
        "variant": variant(config),
    }


def has_usual_signal(config: Config) -> bool:
    """Whether the signal is a 1 on the spike, or ten leading ones where there is no unit bulk."""
    return config.signal == (USUAL_POWER_LAW_SIGNAL if config.spikes is None else USUAL_SIGNAL)


def variant(config: Config) -> str | None:
    """All that sets a run apart from the usual one at the same s or α, n, ρ and σ."""
    differences = {name: value for name, value in config.departures.items() if name not in OBSERVERS}
    if not isinstance(config.covariance, Spectrum) and len(config.spikes or ()) <= 1:
        del differences["covariance"]
    if has_usual_signal(config):
        del differences["signal"]
    return "; ".join(f"{name}={label(value)}" for name, value in differences.items()) or None


def label(value: object) -> str:
    """A setting's value, in a few characters."""
    match value:
        case Spiked():
            return f"spiked {label(value.spikes)}"
        case PowerLaw():
            return f"power_law {label(value.alpha)}"
        case bool():
            return str(value).lower()
        case Kind():
            return value.kind
        case tuple() if len(value) > LISTED:
            return f"{label(value[:LISTED])} ... ({len(value)})"
        case tuple():
            return " ".join(map(label, value)) or "0"
    return f"{value:g}" if isinstance(value, float) else str(value)


RUN_ID = SETTINGS["run_id"]
# The settings that are repeated beside results, so that most filters need no join.
CONTEXT = tuple(
    SETTINGS[name] for name in ("experiment", "n", "p", "rho", "sigma", "ridge", "spike", "alpha", "variant")
)
LEVERAGE = SETTINGS["leverage"]._replace(nullable=True)  # null where a run has no iGCV


def _layout(row: str, part: type, *context: Column, leading: tuple[str, ...] = (), since: int = 1) -> Layout:
    own = {column.name: column for column in columns_of(part)}
    first = [own.pop(name) for name in leading]
    return Layout(row, (RUN_ID, *first, *own.values(), *context), since)


# The leading columns are those of the earlier release's CSV files.
TRAJECTORIES_LEAD = (
    "t",
    "theory_R",
    "theory_B",
    "theory_V",
    "sim_risk",
    "sim_std",
    "sim_se",
    "sim_B",
    "sim_V",
)
SELECTION_LEAD = (
    "t_star_theory",
    "t_star_true",
    "t_star_igcv",
    "at_horizon",
    "resolved",
    "best_risk",
    "best_risk_se",
    "gain",
)

LAYOUTS = {
    "trajectories": _layout("run and round", schema.Trajectory, *CONTEXT, leading=TRAJECTORIES_LEAD),
    "igcv": _layout("iGCV run and round", schema.Igcv, LEVERAGE, *CONTEXT),
    "selection": _layout("run", schema.Selection, LEVERAGE, *CONTEXT, leading=SELECTION_LEAD),
    "stopping": _layout(
        "iGCV run and stopping rule", schema.Stopping, LEVERAGE, *CONTEXT, leading=("rule",), since=2
    ),
    "runs": Layout("run", (*SETTINGS.values(), *columns_of(schema.RunFacts))),
    "trials": _layout(
        f"run, trial and round: all trials with exact iGCV, the first {PUBLISHED_WITH_EXPECTED_LEVERAGE} "
        f"with expected leverage, and the first {PUBLISHED_TRIALS} of other runs",
        schema.Trials,
    ),
    "directions": _layout(
        f"run with several spikes, spike with signal (the first {schema.MAX_DIRECTIONS}) and round",
        schema.Directions,
    ),
    "checks": Layout(
        "check or claim; a check over many rounds shows the one nearest to failing",
        columns_of(schema.CheckRow),
    ),
}

# A sweep's tables carry any of these in which its runs differ. Seeds always do, and `igcv` names a result.
SWEEPABLE = [c for c in SETTINGS.values() if not pa.types.is_list(c.type) and c.name not in ("seed", "igcv")]
# What `predict_risk`, `score_rules` and `score_procedures` give.
THEORY_LAYOUTS = {
    "trajectories": _layout("run and round", schema.Predicted, *CONTEXT),
    "selection": _layout("run", schema.PredictedChoice, *CONTEXT),
}
RULES_LAYOUT = _layout("run and stopping rule", schema.Compared, LEVERAGE, *CONTEXT, leading=("rule",))
PROCEDURES_LAYOUT = _layout("run, procedure and round", schema.Procedure, *CONTEXT)

# The default config's splits share one schema. It leads with these, so that each opens on its own results.
SPLITS = ("trajectories", "igcv", "selection")
SPLITS_SINCE = 2  # the first format that has them
FIRST_SCREEN = (
    *("run_id", "t", "spike", "alpha", "n", "rho", "sigma", "ridge", "variant"),
    *("sim_risk", "theory_R", "true_risk", "igcv_excess", "t_star_true", "t_star_igcv", "best_risk", "gain"),
    *("t_star_theory", "sim_se", "igcv"),
)
