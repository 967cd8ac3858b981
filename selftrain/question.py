"""`--predict`: whether self-training helps at one setting, and when to stop, in words."""

import difflib
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from selftrain.configs.settings import USUAL_POWER_LAW_SIGNAL, USUAL_SIGNAL
from selftrain.errors import InputError
from selftrain.generator.spectrum import null_risk
from selftrain.generator.stopping.scores import TIE, best_round
from selftrain.generator.theory import LARGEST_ERROR, Curves
from selftrain.generator.theory.horizon import Answer, answers, last_round_that_can_help

NUMBERS = ("spike", "alpha", "n", "p", "rho", "sigma", "ridge", "T")
NUMBERS_OF_LATER_ROUNDS = ("n_fresh", "pseudo_label_sigma", "ridge_fresh", "keep_share", "momentum")
WORDS = ("design", "covariates")
KEYS = (*NUMBERS, *NUMBERS_OF_LATER_ROUNDS, *WORDS, "rescale")
FLAGS = {"true": True, "false": False}
MOMENTA = (0, 0.5, 0.8, 0.95)  # that are shown beside the one asked about
NEARLY = 0.1  # of the least risk: a run that comes this near has had most of its gain
# The best round ties with the least risk, which ties with its limit. So it is this near to that limit.
NEAR_LIMIT = 3 * TIE
DIGITS = range(3, 13)  # that a risk is printed to: the fewest that tell it from the one beside it
ROWS_A_SIDE = 4  # of the best round, in the table


def answer(settings: Sequence[str]) -> str:
    """The text that `--predict` prints, for words such as "spike=40"."""
    try:
        fields = _fields(settings)
        (found,) = answers(fields).values()
    except InputError as error:
        as_keys = str(error).replace("covariance.spikes[0]", "spike").replace("covariance.alpha", "alpha")
        raise InputError(as_keys.replace("shorten it, or raise p", "raise p")) from None
    curves = found.theories.best_curves
    best = int(best_round(curves.risk))
    lines = [*_verdict(found, best), *_rivals(found, curves.risk[best]), "", *_table(curves, best), ""]
    lines += ["Risk is the excess squared error on new rows.", _accuracy(found)]
    if found.config.T and (found.config.momentum or found.config.rescale):
        lines += _by_momentum(fields, found.config.momentum)
    return "\n".join(lines)


def _verdict(found: Answer, best: int) -> Iterator[str]:
    run, risk, last = found.config, found.theories.best_curves.risk, found.theories.last_round
    if run.T == 0:
        yield f"The risk at round 0 is {risk[0]:.3g}. Leave out T to see whether later rounds help."
        return
    yield from _helps(found, best) if best else _does_not_help(found)
    if found.is_cut_short:
        yield f"After round {last:,} the theory may be over {LARGEST_ERROR:.0%} off. Simulate those rounds."
    if not found.is_certain:
        yield f"Rounds after {last:,} were not computed, and one of them may be better."


def _does_not_help(found: Answer) -> Iterator[str]:
    run, risk = found.config, found.theories.best_curves.risk
    first, second = _told_apart(risk[0], risk[1])
    scope = "" if found.is_certain else f" up to round {found.theories.last_round:,}"
    yield f"Self-training does not help{scope}: stop at round 0, with a risk of {first}."
    if last_round_that_can_help(run) == 0 and not run.pseudo_label_sigma:
        rows = "On the labelled rows" if run.design == "labelled" else "With more rows than features"
        yield f"{rows}, a round changes nothing."
    elif risk[1] > risk[0] * (1 + TIE):
        yield f"Round 1 would make it {second}."


def _helps(found: Answer, best: int) -> Iterator[str]:
    run, risk = found.config, found.theories.best_curves.risk
    first, least = _told_apart(risk[0], risk[best])
    fall = f"from {first} at round 0 to {least}"
    if found.is_certain and abs(risk[best] - null_risk(run)) <= NEAR_LIMIT * null_risk(run):
        yield f"Self-training only shrinks the model to zero, which takes the risk {fall}."
        yield "No round does better than predicting zero."
        return
    if found.levels_off:
        advice = f"the risk has levelled off by round {best:,}"
    elif best == found.theories.last_round and not found.is_certain:
        advice = f"the risk is still falling at round {best:,}"
    else:
        advice = f"stop at round {best:,}"
    yield f"Self-training helps: {advice}."
    yield f"The risk falls {fall} there, by {100 * (1 - risk[best] / risk[0]):.3g}%."
    if last_round_that_can_help(run) == best:
        yield f"The model never changes after round {best}."


def _rivals(found: Answer, least: float) -> Iterator[str]:
    """What predicting zero and tuned ridge would do."""
    run, tuned = found.config, found.theories.trusted_ridge
    zero = null_risk(run)
    if least > zero * (1 + NEAR_LIMIT):
        yield f"Predicting zero does better, with a risk of {_told_apart(zero, least)[0]}."
    else:
        yield f"Predicting zero has a risk of {zero:.3g}."
    if not found.theories.tuned_ridge:
        yield "Tuned ridge has no theory for rows of unequal length."
    elif not tuned:
        yield "Tuned ridge has no reliable theory with so few rows, or with p so near n."
    elif tuned.ridge == run.ridge == 0:
        yield "By the equivalent, the best ridge is 0, so tuned ridge is round 0's own fit."
    else:
        risk = f"about {tuned.risk:.3g}, which may be {_percent(tuned.error)} off"
        yield f"One tuned ridge fit (ridge={tuned.ridge:.3g}) has a risk of {risk}."
        if run.rescale:
            yield "That ridge fit is not rescaled, and it uses no unlabelled rows."


def _accuracy(found: Answer) -> str:
    if found.theories.exact:
        return "The rounds' risks are exact means."
    error = _percent(_largest_error(found))
    return f"The rounds' risks are an approximation for large n, and may be up to {error} off."


def _largest_error(found: Answer) -> float:
    assert found.theories.equivalent
    return float(found.theories.equivalent.error[: found.theories.last_round + 1].max())


def _percent(share: float) -> str:
    return f"{100 * share:.2g}%"


def _by_momentum(fields: Mapping[str, object], asked: float) -> list[str]:
    """What each momentum gives a rescaled model, and at what cost. It is empty where that has no theory."""
    sweep = {"momentum": sorted({*MOMENTA, asked})}
    rescaled = {name: value for name, value in fields.items() if name != "momentum"} | {"rescale": True}
    try:
        found = answers(rescaled | {"sweep": sweep})
    except InputError:
        return []
    heading = f"With rescale=true, the least risk and the batches that it takes to come within {NEARLY:.0%}:"
    lines = ["", heading, f"{'momentum':>9} {'least risk':>11} {'batches':>8} {'may be off by':>14}"]
    for each in found.values():
        risk, error = each.theories.best_curves.risk, _percent(_largest_error(each))
        batches = np.argmax(risk <= (1 + NEARLY) * risk.min())
        note = "" if each.is_certain else f"  (only up to round {each.theories.last_round:,})"
        lines.append(f"{each.config.momentum:>9g} {risk.min():>#11.3g} {batches:>8} {error:>14}{note}")
    return lines


def _told_apart(one: float, other: float) -> tuple[str, str]:
    """Two risks in print, with enough digits to differ unless they tie."""
    for digits in DIGITS:
        printed = f"{one:.{digits}g}", f"{other:.{digits}g}"
        if printed[0] != printed[1] or abs(one - other) <= TIE * one:
            break
    return printed


def _table(curves: Curves, best: int) -> Iterator[str]:
    """The first round, the best and the last, and a few between them."""
    risk, last = curves.risk, len(curves.risk) - 1
    before = np.geomspace(1, best + 1, ROWS_A_SIDE + 1).round() - 1
    after = np.geomspace(1, last - best + 1, ROWS_A_SIDE + 1).round() - 1 + best
    yield f"{'round':>6} {'risk':>10} {'forgotten signal':>17} {'remaining noise':>16}"
    for t in np.union1d(before, after).astype(int):
        mark = "  <- best" if t == best else ""
        yield f"{t:>6} {risk[t]:>#10.4g} {curves.bias[t]:>#17.4g} {curves.variance[t]:>#16.4g}{mark}"


def _fields(settings: Sequence[str]) -> dict[str, object]:
    """The config that the settings stand for, with our usual signal."""
    fields: dict[str, object] = {}
    for setting in settings:
        key, equals, value = setting.partition("=")
        if not equals:
            raise InputError(f'"{setting}" has no value; write KEY=VALUE with no spaces, such as spike=25')
        if key not in KEYS:
            close = difflib.get_close_matches(key, KEYS, n=1)
            fix = f'did you mean "{close[0]}"?' if close else f"use one of {', '.join(KEYS)}"
            raise InputError(f'"{key}" is not a setting; {fix}')
        if key in fields:
            raise InputError(f"{key} is given twice; keep one")
        fields[key] = _value(key, value)
    if ("spike" in fields) == ("alpha" in fields):
        raise InputError("give either spike, for one spike over a bulk of ones, or alpha, for a power law")
    if "spike" in fields:
        covariance: dict[str, object] = {"kind": "spiked", "spikes": [fields.pop("spike")]}
        return fields | {"covariance": covariance, "signal": USUAL_SIGNAL}
    covariance = {"kind": "power_law", "alpha": fields.pop("alpha")}
    return fields | {"covariance": covariance, "signal": USUAL_POWER_LAW_SIGNAL}


def _value(key: str, text: str) -> object:
    if key in WORDS:
        return text
    if key == "rescale":
        if text.lower() not in FLAGS:
            raise InputError(f'rescale is "{text}"; write true or false')
        return FLAGS[text.lower()]
    try:
        return float(text)
    except ValueError:
        raise InputError(f'{key} is "{text}"; write a plain number, such as 2.5') from None
