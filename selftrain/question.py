"""`--predict`: whether self-training helps at one setting, and when to stop, in words."""

import difflib
from collections.abc import Sequence

from selftrain.configs.settings import PAPERS_POWER_LAW_SIGNAL, PAPERS_SIGNAL
from selftrain.errors import InputError
from selftrain.generator import theory
from selftrain.generator.spectrum import null_risk
from selftrain.generator.stopping.scores import best_round
from selftrain.generator.theory.horizon import theory_runs

NUMBERS = ("spike", "alpha", "n", "p", "rho", "sigma", "ridge", "T")
NUMBERS_OF_LATER_ROUNDS = ("n_fresh", "pseudo_label_sigma", "ridge_fresh", "keep_share")
WORDS = ("design", "covariates")
KEYS = (*NUMBERS, *NUMBERS_OF_LATER_ROUNDS, *WORDS)
SOURCES = {
    "exact": "exact means",
    "equivalent": "by the deterministic equivalent, an approximation for large n",
}
ALIKE = 1e-6  # two risks within this share of each other


def answer(settings: Sequence[str]) -> str:
    """From words such as "spike=40"."""
    fields = _fields(settings)
    try:
        (run,) = theory_runs(fields).values()
    except InputError as error:
        as_keys = str(error).replace("covariance.spikes[0]", "spike").replace("covariance.alpha", "alpha")
        raise InputError(as_keys.replace("shorten it, or raise p", "raise p")) from None
    theories = theory.of(run)
    curves = theories.curves(theories.best)
    assert curves and theories.best
    risk, zero = curves.risk, null_risk(run)
    best = int(best_round(risk))
    least, first = risk[best], risk[0]
    fall = f"from {first:.3g} at round 0 to {least:.3g}"

    if run.T == 0:
        lines = [f"The risk at round 0 is {first:.3g}. Leave out T to see whether later rounds help."]
    elif best == 0:
        lines = [f"Self-training does not help: stop at round 0, with a risk of {first:.3g}."]
        lines.append(f"Round 1 would make it {risk[1]:.3g}.")
    elif abs(least - zero) <= ALIKE * zero:
        lines = [f"Self-training only shrinks the model to zero, which takes the risk {fall}."]
        lines.append("No round does better than predicting zero.")
    else:
        if best < run.T:
            stop = f"stop at round {best}"
        elif risk[-2] - least <= ALIKE * least:
            stop = f"the risk has levelled off by round {best}"
        else:
            stop = f"the risk is still falling at round {best}"
        lines = [f"Self-training helps: {stop}.", f"The risk falls {fall} there, by {1 - least / first:.1%}."]
    if least > zero * (1 + ALIKE):
        lines.append(f"Predicting zero does better, with a risk of {zero:.3g}.")

    if tuned := theories.tuned_ridge:
        lines.append(f"One tuned ridge fit (ridge={tuned.ridge:.3g}) has a risk of about {tuned.risk:.3g}.")
    else:
        lines.append("Tuned ridge has no theory for rows of unequal length.")
    lines.append(
        f"Risk is the excess squared error on new rows. The rounds' risks are {SOURCES[theories.best]}."
    )
    return "\n".join(lines)


def _fields(settings: Sequence[str]) -> dict[str, object]:
    """The config that they stand for, with the paper's signal."""
    fields: dict[str, object] = {}
    for setting in settings:
        key, equals, value = setting.partition("=")
        if not equals:
            raise InputError(f'"{setting}" has no value; write KEY=VALUE with no spaces, such as spike=25')
        if key not in KEYS:
            close = difflib.get_close_matches(key, KEYS, n=1)
            mend = f'did you mean "{close[0]}"?' if close else f"use one of {', '.join(KEYS)}"
            raise InputError(f'"{key}" is not a setting; {mend}')
        if key in fields:
            raise InputError(f"{key} is given twice; keep one")
        try:
            fields[key] = value if key in WORDS else float(value)
        except ValueError:
            raise InputError(f'{key} is "{value}"; write a plain number, such as 2.5') from None
    if ("spike" in fields) == ("alpha" in fields):
        raise InputError("give either spike, for one spike over a bulk of ones, or alpha, for a power law")
    if "spike" in fields:
        covariance: dict[str, object] = {"kind": "spiked", "spikes": [fields.pop("spike")]}
        return fields | {"covariance": covariance, "signal": PAPERS_SIGNAL}
    covariance = {"kind": "power_law", "alpha": fields.pop("alpha")}
    return fields | {"covariance": covariance, "signal": PAPERS_POWER_LAW_SIGNAL}
