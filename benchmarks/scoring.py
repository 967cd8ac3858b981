"""What the random basis costs the scorers: CPU time on one core, with a function that does no work."""

import warnings
from functools import partial

from engines import POWER, SPIKE, seconds, shown
from threadpoolctl import threadpool_limits

import selftrain

ROWS = {
    "one spike": SPIKE,
    "power law": POWER,
    "one spike, Rademacher rows": SPIKE | {"covariates": "rademacher"},
}
# n, p and trials. Every p but 40 is prime.
SIZES = ((20, 40, 200), (50, 101, 100), (100, 211, 40), (500, 1009, 2), (20, 10_007, 5))
SCORERS = (
    partial(selftrain.score_procedures, procedures={"zero": lambda X, *_: 0 * X[0]}, jobs=1),
    partial(selftrain.score_rules, rules={"two": lambda *_: 2}, jobs=1),
)


def cell(score, config):
    eigen, random = seconds(
        *(partial(score, config, basis=basis) for basis in ("eigen", "random")), repeats=3
    )
    return f"{shown(random / config['trials'])}, {random / eigen:.2f}x"


def main():
    print("Each cell has the time of a trial with T = 6, and its ratio to that in the eigenbasis.\n")
    print("| rows | n | p | `score_procedures` | `score_rules` |\n|---|--:|--:|--:|--:|")
    for name, fields in ROWS.items():
        for n, p, trials in SIZES:
            config = fields | {"n": n, "p": p, "T": 6, "trials": trials, "seed": 0}
            cells = " | ".join(cell(score, config) for score in SCORERS)
            print(f"| {name} | {n} | {p:,} | {cells} |", flush=True)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "self-training's risk is still falling")
    with threadpool_limits(1):
        main()
