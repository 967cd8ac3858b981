"""Why a build of the very same runs has other data than the published release, and by how much."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from selftrain.errors import listing
from selftrain.gaps import column_gaps
from selftrain.manifest import Manifest
from selftrain.packager.data import parquet_file
from selftrain.progress import progress
from selftrain.publisher.remote import Snapshot
from selftrain.tables.layouts import LAYOUTS

# `checks` shows each check at the round nearest to failing, so rounding alone can change a whole row of it.
TABLES = [name for name in LAYOUTS if name != "checks"]


class Change(NamedTuple):
    """How one column differs."""

    place: str
    gap: float = 0.0  # the largest between two floats, over the larger of 1 and the published value
    otherwise: str | None = None  # any difference that is not a gap between floats


def describe_drift(
    head: Snapshot, published: Manifest, build: Manifest, contents: Mapping[str, bytes]
) -> str:
    """`published` is the manifest of `head`, and `build` is the manifest of `contents`."""
    lines = [f"Yet the data differ from {published.release}."]
    old = _made_with(published)
    new = _made_with(build)
    if causes := [
        f"{key}: {old.get(key)}, now {new.get(key)}" for key in old | new if old.get(key) != new.get(key)
    ]:
        lines.append(f"The two builds differ in:{listing(causes)}")
    else:
        lines.append("The two manifests record the same versions and the same kind of processor.")
    changes = list(_changes(head, contents))
    largest = max(changes, key=lambda change: change.gap, default=None)
    if largest and largest.gap:
        lines.append(
            f"The largest change in a float is {largest.gap:.2g}, in {largest.place} "
            "(relative, or absolute for a value under 1)."
        )
    if others := [f"{change.place} {change.otherwise}" for change in changes if change.otherwise]:
        lines.append(f"These differ by more than digits:{listing(others)}")
    if not changes:
        lines.append("Every run has the same values as before.")
    return "\n".join(lines)


def _made_with(manifest: Manifest) -> dict[str, str]:
    return {"selftrain": manifest.package_version, **manifest.environment}


def _changes(head: Snapshot, contents: Mapping[str, bytes]) -> Iterator[Change]:
    for name in progress(TABLES, "Comparing the data"):
        file = parquet_file(name)
        if (file in head.files) != (file in contents):
            yield Change(name, otherwise="is new" if file in contents else "is gone")
        elif file in contents and not head.holds(file, contents[file]):
            yield from _table_changes(name, _by_run(head.read(file)), _by_run(contents[file]))


def _by_run(content: bytes) -> pa.Table:
    """A Parquet file's rows, in an order that does not depend on that of the configs."""
    return parquet.ParquetFile(pa.BufferReader(content)).read().sort_by("run_id")


def _table_changes(name: str, old: pa.Table, new: pa.Table) -> Iterator[Change]:
    if len(old) != len(new):
        yield Change(name, otherwise=f"had {len(old):,} rows, and has {len(new):,}")
        return
    for column in old.column_names:
        if column not in new.column_names:
            yield Change(f"{name}.{column}", otherwise="is gone")
    for column in new.column_names:
        if column not in old.column_names:
            yield Change(f"{name}.{column}", otherwise="is new")
    for column, gap, size in column_gaps(old, new):
        in_digits = np.isfinite(gap)
        largest = np.max(gap / np.maximum(1, size), where=in_digits, initial=0)
        rows = np.count_nonzero(~in_digits)
        yield Change(f"{name}.{column}", largest, f"in {rows:,} of {len(old):,} rows" if rows else None)
