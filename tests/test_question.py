"""`--predict`, and the horizon that it and `predict_risk` find by themselves."""

import re
import subprocess
import warnings

import numpy as np
import pytest

import selftrain
from selftrain import question
from selftrain.configs import parse_config
from selftrain.generator import theory
from tests.support.cases import ISOTROPIC, command, power_law, spiked

SPIKE = {"covariance": spiked(100), "signal": [1], "n": 500, "rho": 1.1}


def test_a_short_horizon_is_marked_and_an_open_one_finds_the_best_round():
    short, open_ended = (selftrain.predict_risk(SPIKE | T).selection for T in ({"T": 10}, {}))
    assert (short["t_star_theory"], short["theory_at_horizon"]) == (10, True)
    assert (open_ended["t_star_theory"], open_ended["theory_at_horizon"]) == (49, False)


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"sigma": 0.01},
        {"covariance": spiked(1e6, 3), "signal": [1, 0.2], "sigma": 4},
        {"covariance": power_law(1.5), "signal": [1] * 10},
        {"covariance": spiked(2), "signal": [0.1], "ridge": 0.05},
        {"pseudo_label_sigma": 0.5, "sigma": 3},
        {"design": "reused"},
        {"design": "labelled"},
        {"keep_share": 0.2, "n": 5000},
        {"n_fresh": 5000, "pseudo_label_sigma": 1},
    ],
    ids=str,
)
def test_the_open_horizons_best_round_is_that_of_a_far_longer_run(fields):
    sweep = SPIKE | fields | {"sweep": {"rho": [0.5, 1.1, 2, 8]}}
    found, far = (selftrain.predict_risk(sweep | T).to_pandas("selection") for T in ({}, {"T": 2000}))
    assert found.t_star_theory.tolist() == far.t_star_theory.tolist()
    assert found.theory_best_risk.tolist() == far.theory_best_risk.tolist()
    assert not found.theory_at_horizon.any()


def random_setting(seed):
    """Steep spectra, p near n, p under n, ridges and noisy later rounds, as `--predict` takes them."""
    rng = np.random.default_rng(seed)
    n = int(rng.choice([150, 400]))
    words = {"alpha": rng.uniform(0, 4)} if seed % 2 else {"spike": 10 ** rng.uniform(-1, 5)}
    words |= {
        "n": n,
        "p": rng.choice([n // 2, n - 20, n + 20, n + 60, 3 * n]),
        "sigma": 10 ** rng.uniform(-2, 1),
    }
    options = {
        "pseudo_label_sigma": (0.4, 10 ** rng.uniform(-3, 0)),
        "ridge": (0.3, 10 ** rng.uniform(-8, 0)),
        "n_fresh": (0.2, rng.choice([n // 3, 2 * n])),
        "design": (0.1, rng.choice(["reused", "labelled"])),
        "T": (0.2, rng.integers(1, 30)),
        "momentum": (0.2, rng.uniform(0, 0.95)),
    }
    return words | {key: value for key, (chance, value) in options.items() if rng.random() < chance}


def as_config(words):
    fields = {key: value for key, value in words.items() if key not in ("spike", "alpha")}
    if "spike" in words:
        return fields | {"covariance": spiked(words["spike"]), "signal": [1]}
    return fields | {"covariance": power_law(words["alpha"]), "signal": [1] * 10}


def far_curves(config, T=10_000):
    run = parse_config(config | {"T": T, "trials": 1, "seed": 0}, "theory")
    (exact,) = theory.solve([run], ["exact"])
    return exact.exact or theory.solve([run], ["equivalent"])[0].equivalent.curves


def false_sentences(said, curves, last, zero):
    """Those of an answer that 10,000 rounds contradict. `last` is the last round that it computed."""
    risk, tie = curves.risk, 1 + 4e-9
    best = int(re.search(r"(\d+) .*<- best", said)[1])
    seen = risk[: last + 1] if "were not computed" in said else risk

    def printed(text, value):
        digits = len(re.sub(r"e.*|\.", "", text).lstrip("0"))
        return float(text) == float(f"{value:.{max(digits, 3)}g}")

    tests = {
        r"Self-training does not help( up to round \S+)?: stop at round 0, with a risk of (\S+)\.": (
            lambda scope, first: best == 0 and printed(first, risk[0]) and bool(scope) == (seen is not risk)
        ),
        r"Round 1 would make it (\S+)\.": lambda second: (
            printed(second, risk[1]) and f"of {second}." not in said
        ),
        r".*, a round changes nothing\.": lambda: np.ptp(risk) == 0,
        r"The model never changes after round 1\.": lambda: np.ptp(risk[1:]) == 0,
        r"Self-training helps: stop at round (\S+)\.": lambda t: t == f"{best:,}" and best > 0,
        r"Self-training helps: the risk is still falling at round (\S+)\.": (
            lambda t: t == f"{last:,}" and risk[last] < risk[last - 1]
        ),
        r"Self-training helps: the risk has levelled off by round (\S+)\.": (
            lambda t: t == f"{best:,}" and np.ptp(risk[best:]) < 1e-8 * risk[best]
        ),
        r"The risk falls from (\S+) at round 0 to (\S+) there, by (\S+)%\.": lambda first, least, gain: (
            printed(first, risk[0])
            and printed(least, risk[best])
            and printed(gain, 100 - 100 * risk[best] / risk[0])
        ),
        r".* only shrinks the model to zero, which takes the risk from (\S+) at round 0 to (\S+)\.": (
            lambda first, least: (
                printed(first, risk[0]) and printed(least, zero) and curves.variance[-1] < 1e-8 * zero
            )
        ),
        r"Predicting zero has a risk of (\S+)\.": lambda it: printed(it, zero),
        r"No round does better than predicting zero\.": lambda: risk.min() * tie >= zero,
        r"Predicting zero does better, with a risk of (\S+)\.": lambda it: (
            printed(it, zero) and zero < seen.min()
        ),
        r"After round (\S+) the theory may be over 25% off\. Simulate those rounds\.": (
            lambda t: t == f"{last:,}"
        ),
        r"Rounds after (\S+) were not computed, and one of them may be better\.": lambda t: t == f"{last:,}",
        r" *(\d+) +(\S+) +(\S+) +(\S+)(?:  <- best)?": lambda t, *row: np.allclose(
            np.array(row, float), [risk[int(t)], curves.bias[int(t)], curves.variance[int(t)]], 1e-3, 0
        ),
    }
    if risk[best] > seen.min() * tie:
        yield f"round {best} is the best"
    for line in said.split("With rescale=true")[0].splitlines():
        found = [(match, test) for pattern, test in tests.items() if (match := re.fullmatch(pattern, line))]
        if found and not all(test(*match.groups()) for match, test in found):
            yield line
        if not found and not re.match(r"$| round |Risk is|The rounds' risks|.*[Tt]uned ridge", line):
            yield f"untested: {line}"


@pytest.mark.parametrize("seed", range(40))
def test_the_best_round_and_every_sentence_hold_over_ten_thousand_rounds(seed):
    words = random_setting(seed)
    config = as_config(words)
    try:
        said = question.answer([f"{key}={value}" for key, value in words.items()])
    except selftrain.InputError as error:
        assert re.search("no theory|cannot act", str(error))
        return
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        result = selftrain.predict_risk(config)
    far, last = far_curves(config), np.count_nonzero(~np.isnan(result.theory_R)) - 1
    zero = words.get("spike") or np.sum(np.arange(1.0, 11) ** -words["alpha"])
    assert list(false_sentences(said, far, last, zero)) == []
    assert result.theory_R[: last + 1].tolist() == far.risk[: last + 1].tolist()
    if "T" not in words:
        least = far.risk[: last + 1].min() if "25% off. Simulate" in said else far.risk.min()
        assert result.selection["theory_best_risk"] == pytest.approx(least, rel=3e-9, abs=0)
        assert bool(warned) == ("were not computed" in said)


def test_a_variance_that_rises_at_first_does_not_end_the_search():
    config = {"covariance": power_law(3), "signal": [1] * 10, "n": 500, "rho": 1.1}
    with pytest.warns(UserWarning, match="ended at round 10,000; a later one may be better"):
        chosen = selftrain.predict_risk(config).selection
    assert (chosen["theory_at_horizon"], chosen["theory_gain"] > 0.86) == (True, True)


@pytest.mark.parametrize(
    "fields", [{"sigma": 3, "n": 4000, "rho": 4}, {"covariance": spiked(5), "rho": 3}], ids=str
)
def test_a_filter_can_bring_back_signal_but_none_beyond_the_models_length(fields):
    run = parse_config(SPIKE | fields | {"keep_share": 0.02, "T": 200, "trials": 1, "seed": 0}, "theory")
    equivalent = theory.of(run).equivalent
    bias = equivalent.curves.bias
    assert np.diff(bias).min() < 0
    assert (equivalent.floor <= np.minimum.accumulate(bias[::-1])[::-1]).all()


def test_the_answer_gives_the_largest_error_of_its_rounds(cli):
    run = parse_config(SPIKE | {"ridge": 0.01, "T": 20, "trials": 1, "seed": 0}, "theory")
    said = cli("--predict", "spike=100", "n=500", "rho=1.1", "ridge=0.01", "T=20")[1]
    printed = float(re.search(r"may be up to (\S+)% off", said)[1])
    assert printed == pytest.approx(100 * theory.of(run).equivalent.error.max(), rel=0.05)


@pytest.mark.filterwarnings("ignore:the search for the best round")
def test_momentum_goes_on_shedding_what_the_later_rows_cannot_see():
    later = {"kind": "spectrum", "eigenvalues": [1] * 5 + [0] * 995}
    fields = SPIKE | {"rho": 2, "covariance_fresh": later, "momentum": 0.9}
    found, far = (selftrain.predict_risk(fields | T).selection for T in ({}, {"T": 500}))
    assert found["t_star_theory"] > 20
    assert found["theory_best_risk"] == pytest.approx(far["theory_best_risk"], rel=3e-9)


@pytest.mark.parametrize("asked", ["momentum=0.7", "momentum=0.7 rescale=true"])
def test_the_answer_says_what_each_momentum_gives_and_how_many_batches_it_takes(cli, asked):
    said = cli("--predict", "spike=25", "n=100", "rho=2", *asked.split())[1]
    rows = [line.split() for line in said.split("may be off by\n")[1].splitlines()]
    assert [row[0] for row in rows] == ["0", "0.5", "0.7", "0.8", "0.95"]
    fields = SPIKE | {"covariance": spiked(25), "n": 100, "rho": 2, "rescale": True, "T": 1000}
    for momentum, least, batches, _ in rows:
        risk = selftrain.predict_risk(fields | {"momentum": float(momentum)}).theory_R
        assert float(least) == pytest.approx(risk.min(), rel=5e-3)
        assert risk[int(batches)] <= 1.1 * risk.min() < risk[int(batches) - 1]


def test_a_swept_last_round_is_kept():
    result = selftrain.predict_risk(SPIKE | {"sweep": {"T": [3, 200]}})
    assert [run.T for run in result.configs.values()] == [3, 200]


def test_each_theory_is_solved_once(monkeypatch):
    solved = []
    for name, (support, solver) in theory.THEORIES.items():
        counted = lambda batch, name=name, solver=solver: solved.append(name) or solver(batch)  # noqa: E731
        monkeypatch.setitem(theory.THEORIES, name, (support, counted))
    selftrain.predict_risk(SPIKE | {"rho": 2})
    assert solved == list(theory.THEORIES)


@pytest.mark.filterwarnings("ignore:the search for the best round")  # a risk that falls to 0 never levels off
@pytest.mark.parametrize(("fields", "limit"), [({"covariance": ISOTROPIC}, 1), ({"signal": [0]}, 0)])
def test_a_risk_that_falls_for_ever_is_marked_as_still_falling(fields, limit):
    chosen = selftrain.predict_risk(SPIKE | fields).selection
    assert (chosen["theory_at_horizon"], chosen["theory_best_risk"]) == (True, pytest.approx(limit, abs=1e-6))


def test_the_horizon_stops_at_the_most_rounds_that_a_run_may_have():
    with pytest.warns(UserWarning, match="10,000"):
        chosen = selftrain.predict_risk(SPIKE | {"n": 10**6, "rho": 1.0001}).selection
    assert (chosen["t_star_theory"], chosen["theory_at_horizon"]) == (10_000, True)


def test_the_answer_gives_the_theorys_numbers(cli):
    fields = {"covariance": spiked(40), "signal": [1], "n": 300, "rho": 2.2, "sigma": 0.7, "T": 20}
    result = selftrain.predict_risk(fields)
    risk, best = result.theory_R, np.argmin(result.theory_R)
    status, said = cli("--predict", "spike=40", "n=300", "rho=2.2", "sigma=0.7")
    assert status == 0
    assert (
        f"helps: stop at round {best}.\nThe risk falls from {risk[0]:.3g} at round 0 to {risk[best]:.3g}"
        in said
    )
    assert f"by {1 - risk[best] / risk[0]:.1%}" in said
    ridge, ridge_risk = result.selection["tuned_ridge"], result.selection["tuned_ridge_risk"]
    assert f"(ridge={ridge:.3g}) has a risk of about {ridge_risk:.3g}" in said


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("spike=25 n=500 rho=2 sigma=0.1", "does not help: stop at round 0, with a risk of 0.0847"),
        ("spike=25 n=500 rho=0.5", "With more rows than features, a round changes nothing"),
        ("spike=25 n=100 rho=0.5 ridge=1e-7", "still falling at round 10,000"),
        ("spike=25 n=100 rho=2 design=reused T=1", "The model never changes after round 1"),
        ("spike=25 n=10 p=14 sigma=0.05", "Tuned ridge has no reliable theory"),
        ("spike=25 n=500 rho=2 sigma=0", "tuned ridge is round 0's own fit"),
        ("spike=1 n=500 rho=2 T=100", "only shrinks the model to zero"),
        ("spike=1 n=500 rho=2", "only shrinks the model to zero"),
        ("spike=100 n=500 rho=1.1 T=10", "still falling at round 10"),
        ("spike=0.5 n=300 rho=1.2 pseudo_label_sigma=0.1", "has levelled off"),
        ("spike=0.5 n=300 rho=1.2 pseudo_label_sigma=0.1", "Predicting zero does better, with a risk of 0.5"),
        ("spike=25 n=500 rho=2 T=0", "Leave out T"),
        ("alpha=1 n=5e2 rho=2", "stop at round 14"),
        ("alpha=1 n=500 rho=2", "an approximation for large n, and may be up to"),
        ("spike=25 n=100 rho=2", "about 0.454, which may be 3.7% off"),
        ("spike=25 n=100 rho=1.25 rescale=True", "the theory may be over 25% off. Simulate those rounds"),
        ("spike=25 n=100 rho=2 rescale=true", "That ridge fit is not rescaled"),
        ("spike=25 n=500 rho=2 covariates=multivariate_t", "Tuned ridge has no theory"),
    ],
)
def test_each_kind_of_answer(cli, setting, words):
    status, said = cli("--predict", *setting.split())
    assert (status, words in said) == (0, True), said


@pytest.mark.parametrize(
    ("setting", "reason"),
    [
        ("spik=25 n=500 rho=2", 'did you mean "spike"'),
        ("spike n=500", "write KEY=VALUE"),
        ("spike=2,5 n=500 rho=2", "write a plain number"),
        ("spike=-1 n=500 rho=2", "spike: is -1"),
        ("spike=nan n=500 rho=2", "make it a finite number"),
        ("spike=2 n=1.5 rho=2", "a whole number"),
        ("spike=2 n=500 rho=2 rescale=yes", "write true or false"),
        ("alpha=1 n=500 rho=2 rescale=true", "rescaling only with all the signal on one spike"),
        ("spike=2 n=50 rho=2 sigma=3 rescale=true", "only if round 0 finds the signal clearly"),
        ("alpha=2 n=1e7 rho=2", "give a T of at most 1,000, or lower p"),
        ("alpha=2 n=1e7 rho=2 T=5000", "give a T of at most 1,000, or lower p"),
        ("spike=2 spike=3", "given twice"),
        ("n=500 rho=2", "give either spike"),
        ("spike=2 alpha=1 n=500 rho=2", "give either spike"),
        ("spike=2 n=500", "give p or rho"),
        ("spike=2 n=500 rho=1", "infinite mean risk"),
        ("spike=2 n=500 rho=2 design=accumulate", "no theory"),
        (
            "alpha=0 n=500 p=503",
            "over 25% off, as a round fits few rows, or nearly as many rows as features); simulate",
        ),
        ("spike=100 n=40 rho=2 keep_share=0.25 n_fresh=2", "simulate it instead"),
    ],
)
def test_a_bad_setting_exits_2_with_the_reason(cli, setting, reason):
    status, said = cli("--predict", *setting.split())
    assert (status, reason in said) == (2, True), said


def test_it_loads_nothing_heavier_than_numpy():
    python, *rest = command("--predict", "spike=40", "n=300", "rho=2.2")
    imports = subprocess.run([python, "-X", "importtime", *rest], capture_output=True, text=True).stderr
    loaded = {line.split("|")[-1].strip() for line in imports.splitlines()}
    assert loaded & {"numpy", "scipy", "pyarrow", "pandas", "matplotlib"} == {"numpy"}
