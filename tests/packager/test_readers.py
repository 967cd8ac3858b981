"""The files give the same values in every reader, with its default options."""

import duckdb
import fastparquet
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from selftrain.packager.data import CSV_FILES
from tests.support.cases import power_law, raw


def by_datasets(path):
    from datasets import load_dataset

    return load_dataset("csv", data_files=str(path), split="train").data.table


READERS = {
    "pandas": lambda path: pa.Table.from_pandas(pd.read_csv(path)),
    "Polars": lambda path: pl.read_csv(path).to_arrow(),
    "DuckDB": lambda path: pa.table(duckdb.read_csv(str(path))),
    "datasets": by_datasets,
}
# Past the rows that any reader guesses types from, whole numbers turn into fractions and nulls into values.
LATE = {
    "long": raw(T=10_000, trials=2, sweep={"seed": [1, 2, 3]}),
    "many": raw(T=0, trials=1, sweep={"seed": list(range(110))}),
    "first_igcv": raw(n=20, T=120, trials=1, igcv=True),
    "late": raw(covariance=power_law(0.5), n=21, rho=1.5, ridge=0.3, sigma=0.5, igcv=True, experiment="mine"),
}


def assert_every_reader_agrees(folder):
    for name, file in CSV_FILES.items():
        table = pq.read_table(folder / f"data/{name}.parquet")
        order = [(key, "ascending") for key in ("run_id", "t") if key in table.column_names]
        for reader, read in READERS.items():
            assert read(folder / file).sort_by(order).to_pydict() == table.sort_by(order).to_pydict(), (
                reader,
                file,
            )


@pytest.mark.usefixtures("hub")
def test_the_catalogues_csv_files_are_its_tables_in_their_order(reduced):
    assert_every_reader_agrees(reduced)
    for name in ("trajectories", "igcv"):  # with so few trials, `selection` has its first regret_se late
        table = pq.read_table(reduced / f"data/{name}.parquet")
        assert pl.read_csv(reduced / CSV_FILES[name])["run_id"].to_list() == table["run_id"].to_pylist()


def test_fastparquet_reads_every_parquet_file_as_pyarrow_does(reduced):
    paths = list(reduced.rglob("*.parquet"))
    assert len(paths) == 11
    for path in paths:
        table = pq.read_table(path)
        with path.open("rb") as file:
            frame = fastparquet.ParquetFile(file).to_pandas()
        assert pa.Table.from_pandas(frame, table.schema).equals(table), path.name


@pytest.mark.usefixtures("hub")
def test_columns_that_start_late_keep_their_types(build, cli, tmp_path):
    assert build(LATE)[0] == 0
    assert_every_reader_agrees(tmp_path / "out")
    rounds = pd.read_csv("out/trajectories.csv").groupby("run_id").t
    assert rounds.is_monotonic_increasing.all()
    assert cli("--verify", "out", "--only", "late")[0] == 0


@pytest.mark.usefixtures("hub")
@pytest.mark.parametrize("split", ["trajectories", "igcv", "selection"])
def test_the_default_configs_files_take_columns_and_filters(reduced, split):
    from datasets import load_dataset

    table = pq.read_table(reduced / f"data/{split}.parquet").to_pandas()
    filtered = load_dataset(str(reduced), split=split, filters=[("rho", "==", 2.5)])
    assert filtered["run_id"] == table.query("rho == 2.5").run_id.tolist() != []
    chosen = load_dataset(str(reduced), split=split, columns=["run_id", "igcv"])
    assert (chosen.column_names, len(chosen)) == (["run_id", "igcv"], len(table))
    assert pq.read_schema(reduced / f"data/default/{split}.parquet").names == filtered.column_names
