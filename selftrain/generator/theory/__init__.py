"""Mean risk without simulation. docs/method.md derives the formulas."""

from selftrain.generator.theory.curves import Curves
from selftrain.generator.theory.equivalent import Equivalent, deterministic_equivalent
from selftrain.generator.theory.exact import exact_mean
from selftrain.generator.theory.limit import closed_form
from selftrain.generator.theory.refusals import why_no_theory
from selftrain.generator.theory.tuning import TunedRidge, tuned_ridge

__all__ = [
    "Curves",
    "Equivalent",
    "TunedRidge",
    "closed_form",
    "deterministic_equivalent",
    "exact_mean",
    "tuned_ridge",
    "why_no_theory",
]
