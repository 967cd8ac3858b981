"""Another computer gets other last bits. No round, verdict, count or word of `--verify` may turn on them."""

import numpy as np
import pytest

from selftrain.cli import main
from selftrain.generator import intervals, theory
from selftrain.generator.stopping.scores import TIE
from selftrain.validator.outcome import FAILED, compare
from tests.support.cases import ISOTROPIC, raw, write

NUDGE = 1e-13
# Each is a share of the nudge for every round. The slopes tip a flat curve either way.
SHAPES = {
    "up": np.ones_like,
    "down": lambda t: -np.ones_like(t),
    "rising": lambda t: t / max(t.max(), 1),
    "falling": lambda t: -t / max(t.max(), 1),
    "zigzag": lambda t: (-1.0) ** t,
}
ON_AN_EDGE = {
    "flat": raw(design="labelled", n=40, T=6),
    "flat_from_round_1": raw(design="reused", n=40, T=6),
    "least_squares": raw(n=50, rho=0.5, igcv=True),
    "no_risk": raw(n=30, rho=0.5, sigma=0, igcv=True),
    "needs_just_100_trials": raw(covariance=ISOTROPIC, n=18, T=1, trials=100),
    "needs_just_135_trials": raw(covariance=ISOTROPIC, n=16, T=1, trials=135),
    "n_times_d_is_20": raw(covariance=ISOTROPIC, n=40, T=1, covariates="rademacher"),
    "n_times_d_is_8": raw(covariance=ISOTROPIC, n=16, T=1, igcv=True),
    "error_of_ridge_is_a_quarter": raw(covariance=ISOTROPIC, n=30, T=1, sigma=0),
}


def nudged(value, shape):
    """The same arrays and floats, at any depth of named tuples, but for their last bits."""
    if isinstance(value, tuple):
        return type(value)(*(nudged(part, shape) for part in value))
    if isinstance(value, np.ndarray) and value.dtype == float and value.size:
        shares = shape(np.arange(value.size, dtype=float)).reshape(value.shape)
        return value * (1 + NUDGE * shares)
    if isinstance(value, float):
        return value * (1 + NUDGE * float(shape(np.zeros(1))[0]))
    return value


@pytest.fixture
def nudge(monkeypatch):
    """Move every number of the theories, and the bound on the skewness."""

    def apply(name):
        shape = SHAPES[name]
        solve, bound = theory.solve, intervals.skewness_bound
        monkeypatch.setattr(theory, "solve", lambda *given: [nudged(each, shape) for each in solve(*given)])
        monkeypatch.setattr(intervals, "skewness_bound", lambda config: nudged(bound(config), shape))

    return apply


@pytest.fixture(scope="module")
def on_an_edge(tmp_path_factory):
    folder = tmp_path_factory.mktemp("edges")
    configs = write(folder / "runs.json", ON_AN_EDGE)
    assert main(["--configs", str(configs), "--out", str(folder / "out"), "--no-cache"]) == 0
    return folder / "out"


@pytest.mark.parametrize("shape", SHAPES)
def test_runs_on_an_edge_verify_with_a_nudged_theory(cli, on_an_edge, nudge, shape):
    nudge(shape)
    status, said = cli("--verify", on_an_edge)
    assert (status, "card and checks table follow" in said) == (0, True), said


def test_so_does_the_catalogue_with_its_checks_claims_and_pages(cli, reduced, nudge):
    nudge("zigzag")
    status, said = cli("--verify", reduced, "--only", "kept_rows*")
    assert (status, "card and checks table follow" in said) == (0, True), said


@pytest.mark.parametrize("shape", ["rising", "falling"])
def test_a_best_round_on_the_very_edge_of_a_tie_verifies(build, cli, monkeypatch, nudge, shape):
    """Every curve that levels off crosses that edge. Here a flat one is lifted onto it, but for its end."""
    solve, lift = theory.solve, np.array([1 + TIE] * 6 + [1])

    def lifted(theories):
        bias, variance = theories.exact
        return theories._replace(exact=theory.Curves(lift * bias, lift * variance))

    monkeypatch.setattr(theory, "solve", lambda *given: list(map(lifted, solve(*given))))
    assert build({"flat": ON_AN_EDGE["flat"]})[0] == 0
    nudge(shape)
    status, said = cli("--verify", "out")
    assert status == 0, said


def test_a_check_shows_the_first_of_tied_rounds_but_never_hides_a_failure():
    assert compare("risk", 0, [0.1, 0.5, 0.5 + NUDGE], 1).t == 1
    assert compare("risk", 0, [0.1, 0.5, 0.501], 1).t == 2
    failure = compare("risk", 0, [1 - NUDGE, 1 + NUDGE], 1)
    assert (failure.verdict, failure.t) == (FAILED, 1)
