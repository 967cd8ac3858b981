"""How often the published 95% intervals hold the true mean, and how often a resolved best round is wrong."""

import sys

import numpy as np

from selftrain.configs import parse_config
from selftrain.generator import engines, intervals, theory
from selftrain.generator.blas import one_blas_thread
from selftrain.generator.stopping.scores import scores
from selftrain.generator.summary import Summary
from selftrain.tables.assembly import assemble
from selftrain.tables.view import view

BASE = {
    "covariance": {"kind": "spiked", "spikes": [25]},
    "signal": [1],
    "n": 500,
    "p": 1000,
    "T": 6,
    "seed": 1,
}
STRONG = {"covariance": {"kind": "spiked", "spikes": [1e4]}}
# name: fields, and the numbers of trials to try
CASES = {
    "s = 25, ρ = 2": ({}, [10, 30, 100, 1000]),
    "s = 10⁴, at its most skewed": (STRONG | {"T": 12}, [30, 100, 1000]),
    "p = n + 4": ({"p": 504}, [30, 1000]),
    "p = n + 7": ({"p": 507}, [100, 1000]),
    "p = n + 12": ({"p": 512}, [30, 100, 1000]),
    "n = 10, s = 10⁴, ρ = 50": (STRONG | {"n": 10, "p": 500}, [30, 100, 1000]),
    "n = 20, no signal, 40 rounds": ({"n": 20, "p": 60, "signal": [], "T": 40}, [100, 1000]),
    "multivariate t rows, n = 20": ({"n": 20, "p": 60, "T": 3, "covariates": "multivariate_t"}, [30, 100]),
    "rounds 2 and 3 all but tied": ({"sigma": 1.3293}, [2, 30, 1000]),
}
IGCV = {"n": 100, "p": 200, "igcv": True, "leverage": "expected"}


def summaries(config, repeats):
    """Independent repeats of a run, cut from one long sample."""
    with one_blas_thread():
        block = engines.load(config.engine)(config, range(repeats * config.trials))
    block["rise"] = np.diff(block["risk"], axis=0)
    if config.igcv:
        block |= scores(config, block)
    for start in range(0, repeats * config.trials, config.trials):
        own = {name: values[..., start : start + config.trials] for name, values in block.items()}
        means = {name: values.mean(axis=-1) for name, values in own.items()}
        squares = {name: config.trials * values.var(axis=-1) for name, values in own.items()}
        yield Summary(config.trials, means, squares, {"risk": own["risk"][:, :1]})


def published(config, repeats):
    """Each repeat as a run of the tables."""
    repeated = dict(zip(map(str, range(repeats)), summaries(config, repeats), strict=True))
    runs = dict.fromkeys(repeated, config)
    return view(assemble(runs, repeated), runs)


def coverage(fields, repeats):
    """By round with an interval, the coverage of risk and of bias; and the share resolved wrongly."""
    config = parse_config(BASE | fields)
    exact, given = (
        theory.of(config).exact,
        ~np.isnan(intervals.interval_factor(intervals.skewness_bound(config), config.trials)),
    )
    risk, bias, wrong = [], [], []
    for run in published(config, repeats):
        curve, chosen = run.curve, run.selection
        risk.append(abs(curve.sim_risk - exact.risk) <= curve.interval_factor * curve.sim_se)
        bias.append(abs(curve.sim_B - exact.bias) <= curve.interval_factor * curve.sim_B_se)
        wrong.append(chosen.resolved and chosen.t_star_true != exact.risk.argmin())
    return np.mean(risk, axis=0)[given], np.mean(bias, axis=0)[given], np.mean(wrong)


def regret_coverage(trials, repeats):
    """The share of repeats with an interval for iGCV's regret, and of those that hold the mean of all."""
    rows = [
        run.stopping["igcv"] for run in published(parse_config(BASE | IGCV | {"trials": trials}), repeats)
    ]
    truth, given = np.mean([row.regret for row in rows]), [row for row in rows if not np.isnan(row.regret_se)]
    return len(given) / repeats, np.mean(
        [row.regret_low <= truth <= row.regret_high for row in given] or np.nan
    )


def span(shares):
    return f"{shares.min():.1%} to {shares.max():.1%}" if len(shares) else "withheld"


if __name__ == "__main__":
    repeats = int(sys.argv[1]) if len(sys.argv) > 1 else 2000
    print("| setting | trials | rounds with an interval | risk | bias | wrongly resolved |")
    print("|---|--:|--:|---|---|--:|")
    for name, (fields, counts) in CASES.items():
        for trials in counts:
            risk, bias, wrong = coverage(fields | {"trials": trials}, repeats)
            print(
                f"| {name} | {trials:,} | {len(risk)} | {span(risk)} | {span(bias)} | {wrong:.1%} |",
                flush=True,
            )
    for trials in (60, 100, 300):
        given, held = regret_coverage(trials, repeats)
        print(f"iGCV's regret, {trials} trials: an interval in {given:.0%} of repeats, holding in {held:.1%}")
