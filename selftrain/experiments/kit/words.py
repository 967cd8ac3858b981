"""Numbers and settings as text."""

import math
from collections.abc import Iterable
from itertools import groupby

from selftrain.configs import OBSERVERS, Config
from selftrain.configs.fields import Isotropic, PowerLaw, Spectrum, Spiked
from selftrain.tables.layouts import has_usual_signal

SYMBOLS = {
    "covariance": "Σ",
    "signal": "β",
    "rho": "ρ",
    "sigma": "σ",
    "ridge": "λ",
    "n_fresh": "later n",
    "pseudo_label_sigma": "later σ",
    "covariance_fresh": "later Σ",
    "ridge_fresh": "later λ",
    "keep_share": "share kept",
    "covariates": "rows",
}
LISTED = 6  # items of a list, before an ellipsis
STRETCHES = 2  # of equal coordinates, that a signal is described by
USUAL_SIGNAL = "usual β"
ABSENT = "–"


def shown(value: object) -> str:
    """A setting, in full."""
    if isinstance(value, tuple):
        inner = ", ".join(map(shown, value[:LISTED])) + (", …" if len(value) > LISTED else "")
        return inner if len(value) == 1 else f"({inner})"
    if isinstance(value, int):
        return f"{value:,}"
    return f"{value:,.6g}" if isinstance(value, float) else str(value)


def rounded(value: float, digits: int = 3) -> str:
    """A result, to a few significant digits."""
    if math.isnan(value):
        return ABSENT
    short = float(f"{value:.{digits}g}")
    text = f"{short:,.0f}" if 10 ** (digits - 1) <= abs(short) < 1e7 else f"{short:#.{digits}g}"
    return "0" if not value else text.replace(".e", "e").replace("-", "−")


def percent(share: float, decimals: int = 0) -> str:
    """Never rounded to 0% or 100% unless it is that."""
    if math.isnan(share):
        return ABSENT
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


def series(items: Iterable[object], most: int = LISTED) -> str:
    """Such as "1, 2 and 3"."""
    words = list(map(shown, items))
    if len(words) > most + 1:
        words[most:] = [f"{len(words) - most:,} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def terms(config: Config) -> dict[str, str]:
    """By field, a run's setting as words, such as "ρ = 2". Fields at their defaults are left out."""
    asked = {name: value for name, value in config.departures.items() if name not in OBSERVERS}
    values = {name: asked.pop(name) for name in ("covariance", "signal")}
    values |= {"n": config.n, "rho": round(config.rho, 2), "sigma": config.sigma, **asked}
    words = {name: _term(name, value) for name, value in values.items()}
    return words | {"signal": USUAL_SIGNAL} if has_usual_signal(config) else words


def _term(name: str, value: object) -> str:
    later = "later " if name == "covariance_fresh" else ""
    match value:
        case PowerLaw() if name == "signal":
            return power_law_signal(value.alpha)
        case PowerLaw():
            return f"{later}α = {shown(value.alpha)}"
        case Spiked():
            return f"{later}s = {shown(value.spikes)}"
        case Isotropic():
            return f"{later}Σ = I"
        case Spectrum():
            return f"{later}Σ = diag{shown(value.eigenvalues)}"
        case tuple() if name == "signal":
            return f"β = {_signal(value)}"
    return f"{SYMBOLS.get(name, name)} = {shown(value)}"


def power_law_signal(decay: float) -> str:
    return f"βᵢ = i^−{shown(decay)}" if decay else "βᵢ = 1"


def _signal(signal: tuple[float, ...]) -> str:
    """Such as "1 on directions 1–10", or the coordinates themselves if they form many stretches."""
    stretches, first = [], 1
    for value, same in groupby(signal):
        last = first + len(list(same)) - 1
        if value:
            where = f"direction {first}" if first == last else f"directions {first}–{last}"
            stretches.append(f"{shown(value)} on {where}")
        first = last + 1
    return shown(signal) if len(stretches) > STRETCHES else " and ".join(stretches) or "0"
