"""Numbers as text."""

import math
from collections.abc import Iterable

from selftrain.configs import Config
from selftrain.tables.layouts import described

ABSENT = "–"


def shown(value: object) -> str:
    """A setting or a count, in full."""
    if isinstance(value, float):
        return f"{value:,.0f}" if value.is_integer() else f"{value:,.6g}"
    return f"{value:,}" if isinstance(value, int) else str(value)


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


def series(items: Iterable[object]) -> str:
    """Such as "1, 2 and 3"."""
    words = list(map(shown, items))
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def setting(config: Config) -> str:
    """Such as "s = 25, n = 500, ρ = 2, σ = 1"."""
    values = described("", config)
    symbols = {"spike": "s", "alpha": "α", "n": "n", "rho": "ρ", "sigma": "σ"}
    return ", ".join(
        f"{symbol} = {shown(values[c])}" for c, symbol in symbols.items() if values[c] is not None
    )
