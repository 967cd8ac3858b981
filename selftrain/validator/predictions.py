"""The columns that come from theory. Whether the theory is right is for the simulation to say."""

from math import nan

import numpy as np

from selftrain.generator import theory
from selftrain.generator.spectrum import Array
from selftrain.generator.theory.tuning import LARGEST_RIDGE
from selftrain.validator.outcome import ROUNDING, Outcomes, at_most, check, equal, same, within
from selftrain.validator.subject import Subject

# Rivals of the tuned fit, as multiples of its κ: near ones test the root, and far ones other minima.
RIVALS = np.array([0.99, 1.01, *np.logspace(-5, 5, 21)])
CHUNK_FLOATS = 2**20  # evaluated at once, so that a long spectrum needs no more memory than its run did
ROUNDING_OF_A_SUM = 1e-14  # of the terms' size


@check("theory columns", "Each theory column holds its own theory's values for the run, or else null.")
def theory_columns(subject: Subject) -> Outcomes:
    run, exact, equivalent = subject.run, subject.theories.exact, subject.theories.equivalent
    curve, absent = run.curve, theory.Curves(subject.nulls(), subject.nulls())
    approximate = equivalent.curves if equivalent else absent
    closed, best = theory.closed_form(run.config) or absent, exact or approximate
    yield same("theory_B", best.bias, curve.theory_B)
    yield same("theory_V", best.variance, curve.theory_V)
    yield same("closed_form_B", closed.bias, curve.closed_form_B)
    yield same("closed_form_V", closed.variance, curve.closed_form_V)
    yield same("equivalent_R", approximate.risk, curve.equivalent_R)
    yield same("equivalent_B", approximate.bias, curve.equivalent_B)
    yield same("exact_R", (exact or absent).risk, curve.exact_R)
    yield equal(
        "theory_source", "exact" if exact else "equivalent" if equivalent else None, curve.theory_source
    )
    yield same("kappa", equivalent.kappa if equivalent else nan, run.facts.kappa)
    yield same("null_risk", float(_energy(subject).sum()), run.facts.null_risk)
    if rows := run.directions:
        yield same("eigenvalue", subject.spaces.values[rows.direction], rows.eigenvalue)
        survival = equivalent.survival[rows.t, rows.direction] if equivalent else nan
        yield same("equivalent_survival", survival, rows.equivalent_survival)._replace(t=None)


def _energy(subject: Subject) -> Array:
    """s β² for each coordinate of the signal."""
    values, _, signal = subject.spaces
    return values[: len(signal)] * signal**2


@check("tuned ridge", "The tuned ridge has the stated risk, which no ridge on a grid about it beats.")
def tuned_ridge(subject: Subject) -> Outcomes:
    config, selection, spaces = subject.config, subject.run.selection, subject.spaces
    ridge, risk = selection.tuned_ridge, selection.tuned_ridge_risk
    if not 0 <= ridge <= LARGEST_RIDGE:
        yield equal("tuned_ridge", "a ridge that a config may have", ridge)
        return
    kappa, least = spaces.kappa(config.n, ridge), spaces.kappa(config.n, 0.0)
    rivals = np.clip((kappa or spaces.values.max()) * RIVALS, least, max(kappa, LARGEST_RIDGE))
    kappas, step = np.append(kappa, rivals), max(1, CHUNK_FLOATS // len(spaces.values))
    risks, slack = np.hstack(
        [_ridge_risks(subject, kappas[i : i + step]) for i in range(0, len(kappas), step)]
    )
    tolerance = (ROUNDING + ROUNDING_OF_A_SUM / slack) * risks + subject.floor
    yield within("tuned_ridge_risk", risks[0], risk, tolerance[0])
    yield at_most("tuned_ridge_risk against other ridges", (risks + tolerance).min(), risk)


def _ridge_risks(subject: Subject, kappas: Array) -> tuple[Array, Array]:
    """Round 0's risk by the equivalent for each κ, and its d = 1 − Σq²/n."""
    config, (values, counts, _), energy = subject.config, subject.spaces, _energy(subject)
    scale = np.where(values > 0, values + kappas[:, None], 1)
    bias = (energy * (kappas[:, None] / scale[:, : len(energy)]) ** 2).sum(axis=1)
    used = (counts * (values / scale) ** 2).sum(axis=1) / config.n
    slack = np.maximum(1 - used, ROUNDING_OF_A_SUM)
    return bias + (config.sigma**2 + bias) * used / slack, slack
