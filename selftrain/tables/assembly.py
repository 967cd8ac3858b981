"""From the runs' summaries to the Arrow tables that are published."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from selftrain.configs import Config, Runs
from selftrain.generator import tails
from selftrain.generator.summary import Summary
from selftrain.progress import progress
from selftrain.tables import by_round, choices
from selftrain.tables.columns import Column, Floats
from selftrain.tables.layouts import LAYOUTS, Tables
from selftrain.tables.predicted import Prediction, followed_directions, predict
from selftrain.tables.settings import described

Parts = Iterator[tuple[str, object]]  # a run's rows, each with the name of its table


def parts(
    config: Config, summary: Summary, prediction: Prediction | None = None, factor: Floats | None = None
) -> Parts:
    """The theory, and the factor that makes an interval, are the run's own unless they are given."""
    skewness = tails.skewness_bound(config)
    prediction = prediction or predict(config)
    factor = tails.interval_factor(skewness, config.trials) if factor is None else factor
    rules = choices.stopping(config, summary, skewness, prediction.choice.t_star_theory)
    yield "runs", prediction.facts
    yield "trajectories", by_round.trajectory(prediction.by_round, summary, factor)
    yield "selection", choices.selection(config, prediction.choice, summary, factor, rules)
    yield "trials", by_round.trials(summary)
    for row in rules:
        yield "stopping", row
    if config.igcv:
        yield "igcv", by_round.igcv(config, summary, factor)
    if len(followed_directions(config)):
        yield "directions", by_round.directions(config, prediction, summary, factor)


def assemble(
    runs: Runs, summaries: dict[str, Summary], parts_of: Callable[[Config, Summary], Parts] = parts
) -> Tables:
    """Every table but `checks`. One that has no rows is left out, as it could not be loaded."""
    found = defaultdict(list)
    for run_id, config in progress(runs.items(), "Tabulating"):
        settings = described(run_id, config)
        context = settings if config.igcv else settings | {"leverage": None}
        for name, part in parts_of(config, summaries[run_id]):
            found[name].append((settings if name == "runs" else context) | vars(part))
    return {name: stack(layout.columns, found[name]) for name, layout in LAYOUTS.items() if name in found}


def stack(columns: Sequence[Column], parts: Sequence[Mapping[str, Any]]) -> pa.Table:
    """Parts, one under another. A part has a row for each entry of its arrays, or else just one."""
    arrays = [column.name for column in columns if column.is_array]
    lengths = [len(part[arrays[0]]) if arrays else 1 for part in parts]
    owner = np.repeat(np.arange(len(parts)), lengths)
    table = {}
    for column in columns:
        values = [part[column.name] for part in parts]
        if column.is_array:
            table[column.name] = pa.array(np.concatenate(values), column.type, from_pandas=True)
        else:
            table[column.name] = pa.array(values, column.type, from_pandas=True).take(owner)
    return pa.table(table)
