"""From the runs' summaries to the Arrow tables that are published."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from selftrain.configs import Runs
from selftrain.generator.summary import Summary
from selftrain.tables.rows import Part, parts
from selftrain.tables.schema import LAYOUTS, Tables


def assemble(runs: Runs, summaries: dict[str, Summary]) -> Tables:
    """Every table but `checks`. One that has no rows is left out, as it could not be loaded."""
    by_run = [parts(run_id, config, summaries[run_id]) for run_id, config in runs.items()]
    by_table = {name: [found[name] for found in by_run if name in found] for name in LAYOUTS}
    return {name: stack(LAYOUTS[name].schema, found) for name, found in by_table.items() if found}


def stack(schema: pa.Schema, found: Sequence[Part]) -> pa.Table:
    """Parts, one under another. A part has a row for each entry of its `t`, or else just one."""
    lengths = [np.size(part["t"]) if "t" in schema.names else 1 for part in found]
    owner = np.repeat(np.arange(len(found)), lengths)
    columns = []
    for field in schema:
        values = [part.get(field.name) for part in found]
        if any(isinstance(value, np.ndarray) for value in values):
            filled = [np.full(n, np.nan) if v is None else v for v, n in zip(values, lengths, strict=True)]
            numbers = np.concatenate(filled)
            columns.append(pa.array(numbers, field.type, mask=np.isnan(numbers)))
        else:
            columns.append(pa.array(values, field.type, from_pandas=True).take(owner))
    return pa.table(columns, schema=schema)
