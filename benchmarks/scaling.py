"""How time and memory grow with size and with workers, and what each interface costs."""

import json
import os
import subprocess
import sys
import tempfile
import tracemalloc
import warnings
from functools import partial
from pathlib import Path
from time import perf_counter

import numpy as np
from engines import EXPECTED, POWER, SPIKE, seconds, shown

import selftrain
from selftrain.configs import parse_config
from selftrain.runner import compute
from selftrain.runner.workers import Workers

BASE = {"n": 500, "rho": 2, "T": 10, "trials": 1, "seed": 0}


def time_and_memory(name, function, **fields):
    call = partial(function, BASE | fields)
    (time,) = seconds(call, repeats=2)
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    print(f"| {name} | {shown(time)}, {peak / 1e6:,.0f} MB |", flush=True)


def two_workers(name, configs):
    runs = {str(i): parse_config(BASE | config) for i, config in enumerate(configs)}
    one, two = seconds(
        *(partial(compute, runs, Workers(jobs)) for jobs in (1, 2)), repeats=3, clock=perf_counter
    )
    print(f"| two workers against one, {name} | {shown(one)} to {shown(two)}: {one / two:.2f}x |", flush=True)


def sweeps():
    """Theories of one spike: a sweep against a loop of calls, and how it grows."""
    base = SPIKE | {"n": 500, "T": 30}

    def swept(count, **fields):
        sweep = {
            "covariance.spikes": np.geomspace(2, 1e4, count // 20)[:, None],
            "rho": np.linspace(1.2, 5, 20),
        }
        return partial(selftrain.predict_risk, base | fields | {"sweep": sweep})

    def loop():
        for rho in np.linspace(1.2, 5, 200):
            selftrain.predict_risk(base | {"rho": rho})

    (each,) = np.divide(seconds(loop, repeats=2), 200)
    print(f"| `predict_risk`, one spike, T = 30 | {shown(each)} |", flush=True)
    for count, fields in ((10_000, {}), (100_000, {}), (10_000, {"T": None})):
        (time,) = np.divide(seconds(swept(count, **fields), repeats=1), count)
        name = f"a sweep of {count:,}{', T left out' if fields else ''}"
        print(f"| {name} | {shown(time)} a run: {each / time:.1f}x a loop |", flush=True)


def own_rules():
    for n, trials in ((30, 2000), (300, 60)):
        config = BASE | SPIKE | {"n": n, "T": 6, "trials": trials}
        ours = partial(selftrain.simulate, config | {"igcv": True, "rules": ["loo"]}, jobs=1)
        scored = (partial(selftrain.score_rules, config, {"two": lambda *_: 2}, jobs) for jobs in (1, 2))
        plain, one, two = seconds(ours, *scored, repeats=2, clock=perf_counter)
        times = f"{shown(one)}: {one / plain:.2f} times `simulate`'s; {one / two:.2f}x on two cores"
        print(f"| `score_rules`, n = {n}, {trials:,} trials | {times} |", flush=True)


def own_procedures():
    """A procedure that does no work shows our own cost."""
    for n, T, trials in ((20, 6, 3000), (100, 10, 300), (500, 10, 20), (500, 1, 100), (2000, 3, 2)):
        config = BASE | SPIKE | {"n": n, "T": T, "trials": trials, "engine": "dense"}
        scored = partial(selftrain.score_procedures, config, {"zero": lambda X, *_: 0 * X[0]})
        plain, ours = seconds(
            partial(selftrain.simulate, config, jobs=1), scored, repeats=3, clock=perf_counter
        )
        times = f"{shown(ours)}: {ours / plain:.2f} times `simulate`'s on one core"
        print(f"| `score_procedures`, n = {n:,}, T = {T}, {trials:,} trials | {times} |", flush=True)


def command(name, *arguments, status=0):
    quiet = {"capture_output": True, "env": os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": "hf"}}

    def run():
        done = subprocess.run([sys.executable, *arguments], **quiet)
        assert done.returncode == status, done.stderr

    (time,) = seconds(run, repeats=2, clock=perf_counter)
    print(f"| {name} | {shown(time)} |", flush=True)


def main():
    print("| work | measured |\n|---|--:|")
    one_core = partial(selftrain.simulate, jobs=1)
    for n in (25_000, 50_000, 100_000):
        time_and_memory(f"power law, n = {n:,}, 11 rounds", one_core, **POWER, n=n)
    for trials in (10**5, 10**6):
        time_and_memory(f"one spike, {trials:,} trials", one_core, **SPIKE, trials=trials)
    for n in (10**4, 10**5, 10**6):
        time_and_memory(f"expected iGCV, one spike, n = {n:,}, 11 rounds", one_core, **SPIKE, **EXPECTED, n=n)
    for p, T in ((250_000, 50), (10**6, 50), (10**6, 200)):
        time_and_memory(f"theory, p = {p:,}, T = {T}", selftrain.predict_risk, **POWER, n=p // 2, T=T)
    for n in (100, 500, 2000):
        trial = selftrain.draw_trial(BASE | POWER | {"n": n, "T": 4, "igcv": True}, 0)
        (time,) = seconds(
            partial(selftrain.self_train, trial.X, trial.y, list(trial.unlabeled)),
            repeats=2,
            clock=perf_counter,
        )
        print(f"| `self_train`, n = {n:,}, ρ = 2, 5 rounds | {shown(time)} |", flush=True)
    sweeps()
    own_rules()
    own_procedures()
    two_workers("300 runs", [SPIKE | {"trials": 40_000, "seed": seed} for seed in range(300)])
    two_workers("one long run", [POWER | {"trials": 2000}])

    script = Path(__file__).resolve().parents[1] / "build_dataset.py"
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        tiny = BASE | SPIKE | {"n": 50, "trials": 10, "sweep": {"seed": list(range(1000))}}
        Path("tiny.json").write_text(json.dumps({"tiny": tiny}))
        Path("bad.json").write_text(json.dumps({"bad": BASE}))
        command("`--help`", script, "--help")
        command("`--predict`", script, "--predict", "spike=40", "n=300", "rho=2.2", "sigma=0.7")
        command("a config error", script, "--configs", "bad.json", status=2)
        command("build of the three U-shape runs", script, "--only", "u_shape*", "--no-cache")
        command("build of 1,000 tiny runs", script, "--configs", "tiny.json", "--no-cache")
        command("`--verify` of that", script, "--verify", "out")
        command(
            "importing `datasets` and loading that", "-c", "import datasets; datasets.load_dataset('out')"
        )
        os.chdir(script.parent)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "self-training's risk is still falling")
    main()
