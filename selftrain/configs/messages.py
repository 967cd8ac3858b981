"""Pydantic's errors as `field: what is wrong; the fix`."""

import difflib
import reprlib

from pydantic import ValidationError
from pydantic_core import ErrorDetails

COVARIANCE_FIELDS = {"spiked": ["spikes"], "power_law": ["alpha"], "spectrum": ["eigenvalues", "rank"]}
DOTTED = [f"covariance.{name}" for names in COVARIANCE_FIELDS.values() for name in names]
OBJECTS = ("covariance", "covariance_fresh", "signal")  # pydantic puts their kind in an error's path
KINDS = 'an object whose "kind" is isotropic, spiked, power_law or spectrum'
EXPECTED = {
    "int_type": "a whole number",
    "float_type": "a number",
    "bool_type": "true or false",
    "tuple_type": "a list",
    "model_type": "an object of fields",
    "model_attributes_type": KINDS,
    "union_tag_invalid": KINDS,
    "union_tag_not_found": KINDS,
}


def explain(error: ValidationError, fields: list[str]) -> list[str]:
    return [_explain(fault, fields) for fault in error.errors()]


def _explain(fault: ErrorDetails, fields: list[str]) -> str:
    path = list(fault["loc"])
    if len(path) > 1 and path[0] in OBJECTS:
        fields = ["kind", *COVARIANCE_FIELDS.get(str(path.pop(1)), [])]
    field = _field(path)
    match fault["type"]:
        case "missing":
            return f"{field}: is required; add it"
        case "extra_forbidden":
            return f"{field}: {_unknown(str(path[-1]), fields)}"
        case "value_error":
            return f"{field}: {fault['ctx']['error']}"
    expected = EXPECTED.get(fault["type"], fault["msg"].removeprefix("Input should be "))
    return f"{field}: is {reprlib.repr(fault['input'])}; make it {expected}"


def _field(path: list[int | str]) -> str:
    """A fault's place, such as covariance.spikes[0]."""
    if not path:
        return "config"
    text = str(path[0])
    for part in path[1:]:
        text += f"[{part}]" if isinstance(part, int) else f".{part}"
    return text


def _unknown(name: str, fields: list[str]) -> str:
    if name == "sweep" and name in fields:
        return "stands for many runs, and this takes one; drop it"
    by_lower = {field.lower().removeprefix("covariance."): field for field in fields}
    for close in difflib.get_close_matches(name.lower(), by_lower, n=1):
        return f'is not a field; did you mean "{by_lower[close]}"?'
    return f"is not a field; use one of {', '.join(fields)}"
