"""Numbers and settings as text."""

import math
from collections.abc import Iterable

from selftrain.configs import Config, Runs
from selftrain.tables.layouts import SETTINGS, described, label

ABSENT = "–"
SURE_DIGITS = 9  # of a result, which are the same on any computer
SYMBOLS = {"spike": "s", "alpha": "α", "rho": "ρ", "sigma": "σ", "ridge": "λ"}
MAIN_SETTINGS = ("spike", "alpha", "n", "rho", "sigma")
LAST_RESORTS = ("T", "trials", "engine", "seed", "run_id")  # these also differ for reasons of their own


def shown(value: object) -> str:
    """A setting or a count, in full."""
    if isinstance(value, float):
        return f"{value:,.0f}" if value.is_integer() else f"{value:,.6g}"
    return f"{value:,}" if isinstance(value, int) else str(value)


def _settled(value: float) -> float:
    """A result without its last digits, so that they cannot decide which way a half is rounded."""
    return float(f"{value:.{SURE_DIGITS}g}")


def rounded(value: float, digits: int = 3) -> str:
    """A result, to a few significant digits."""
    if math.isnan(value):
        return ABSENT
    short = float(f"{_settled(value):.{digits}g}")
    text = f"{short:,.0f}" if 10 ** (digits - 1) <= abs(short) < 1e7 else f"{short:#.{digits}g}"
    return "0" if not value else text.replace(".e", "e").replace("-", "−")


def percent(share: float, decimals: int = 0) -> str:
    """A share as a percentage, which is never rounded to 0% or 100% unless it is that."""
    if math.isnan(share):
        return ABSENT
    share = _settled(share)
    if share in (0, 1):
        return f"{share:z.0%}"
    for places in (decimals, 1):
        if round(100 * share, places) not in (0, 100):
            return f"{share:,.{places}%}".replace("-", "−")
    if share > 1:
        return "just over 100%"
    return "over 99.9%" if share > 0.5 else "under 0.1%"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def series(items: Iterable[object]) -> str:
    """Items as a list in words, such as "1, 2 and 3"."""
    words = list(map(shown, items))
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def setting(config: Config) -> str:
    """A run's main settings, such as "s = 25, n = 500, ρ = 2, σ = 1"."""
    values = described("", config)
    return ", ".join(_named(name, values[name]) for name in MAIN_SETTINGS if values[name] is not None)


def differences(configs: Runs) -> list[list[str]]:
    """For each run, the settings that tell it from the others, such as ["s = 25", "σ = 0.3"].

    A setting is left out if it follows from those before it, as p does from n and ρ.
    """
    rows = [described(run_id, config) for run_id, config in configs.items()]
    other_settings = [name for name in SETTINGS if name not in MAIN_SETTINGS + LAST_RESORTS]
    names = [*MAIN_SETTINGS, *other_settings, *LAST_RESORTS]
    found: list[list[str]] = [[] for _ in rows]
    kinds = 1
    for name in names:
        longer = [[*so_far, _named(name, row[name])] for so_far, row in zip(found, rows, strict=True)]
        if (more := len(set(map(tuple, longer)))) > kinds:
            found, kinds = longer, more
        if kinds == len(rows):
            break
    return found


def _named(name: str, value: object) -> str:
    text = label(value) if isinstance(value, tuple) else shown(value)
    return f"{SYMBOLS.get(name, name)} = {text}"
