"""A build's folder: what it holds, and what loads from it."""

import os
import subprocess
from pathlib import Path

import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from tests.support.cases import command, contents, raw


@pytest.mark.usefixtures("hub")
def test_every_call_form_loads_what_was_built(reduced):
    from datasets import load_dataset

    built = {path.stem: pq.read_table(path) for path in (reduced / "data").glob("*.parquet")}
    splits = load_dataset(str(reduced))
    assert list(splits) == ["trajectories", "igcv", "selection"]
    for name, split in splits.items():
        assert split.data.table.select(built[name].column_names).equals(built[name])
    assert load_dataset(str(reduced), split="igcv")["igcv"] == built["igcv"]["igcv"].to_pylist()
    assert len(built) == 8
    for name, table in built.items():
        assert load_dataset(str(reduced), name)["train"].to_list() == table.to_pylist()
    first = next(iter(load_dataset(str(reduced), split="selection", streaming=True)))
    assert built["selection"].to_pylist()[0].items() <= first.items()


@pytest.mark.usefixtures("hub")
def test_a_rebuilt_folder_loads_fresh_values(build):
    from datasets import load_dataset

    for seed in (1, 2):
        build({"a": raw(seed=seed)})
        assert load_dataset("out", "runs")["train"]["seed"] == [seed]
        assert (
            load_dataset("out", split="trajectories")["sim_risk"]
            == pq.read_table("out/data/trajectories.parquet")["sim_risk"].to_pylist()
        )


def test_csv_files_keep_the_earlier_leading_columns(reduced):
    for name, start in {
        "trajectories": "run_id,t,theory_R,theory_B,theory_V,sim_risk,sim_std,",
        "igcv": "run_id,t,true_risk,igcv,",
        "selection_summary": "run_id,t_star_theory,t_star_true,t_star_igcv,",
    }.items():
        assert (reduced / f"{name}.csv").read_text().startswith(start)


def test_a_build_holds_no_local_path(reduced):
    for name, content in contents(reduced).items():
        assert os.fsencode(reduced.parent) not in content, name
        assert os.fsencode(Path(__file__).parent.parent) + b"/" not in content, name


def test_the_published_configs_give_the_same_bytes_with_one_job_and_no_cache(reduced, cli, tmp_path):
    flags = ["--configs", reduced / "configs.json"]
    for pattern in ("u_shape*", "power_law*", "igcv_size_n*", "igcv_rho2", "rows*", "stopping_spike"):
        flags += ["--only", pattern]
    assert cli(*flags, "--cache-dir", reduced.parent / "cache")[0] == 0
    again = command(*flags, "--out", "again", "--jobs", 1, "--no-cache")
    subprocess.run(again, check=True, env=os.environ | {"OPENBLAS_NUM_THREADS": "2"})
    assert contents(tmp_path / "again") == contents(tmp_path / "out")
    whole, part = (
        pq.read_table(folder / "data/trajectories.parquet") for folder in (reduced, tmp_path / "out")
    )
    assert whole.filter(pc.is_in(whole["run_id"], part["run_id"].combine_chunks())).equals(part)


@pytest.mark.parametrize(
    ("split", "results"),
    [
        ("trajectories", ["t", "sim_risk", "theory_R"]),
        ("igcv", ["t", "true_risk", "igcv"]),
        ("selection", ["t_star_true", "best_risk", "gain"]),
    ],
)
def test_each_default_split_opens_on_its_run_settings_and_results(reduced, split, results):
    first_screen = (
        pq.read_table(reduced / f"data/default/{split}.parquet").slice(0, 1).to_pandas().iloc[0, :20]
    )
    assert first_screen[["run_id", "spike", "n", "rho", "sigma", *results]].notna().all()


@pytest.mark.parametrize(
    ("flags", "unbuffered"),
    [
        (["--help"], ""),
        (["--predict", "spike=25", "n=100", "rho=2"], ""),
        (["--predict", "spike=25", "n=100", "rho=2"], "1"),
        (["--only", "u_shape_rho2", "--no-cache"], "1"),
    ],
)
def test_a_pipe_that_its_reader_has_closed_gives_silence(tmp_path, flags, unbuffered):
    reading, writing = os.pipe()
    os.close(reading)
    environment = os.environ | {"PYTHONUNBUFFERED": unbuffered}
    done = subprocess.run(
        command(*flags), stdout=writing, stderr=subprocess.PIPE, cwd=tmp_path, env=environment
    )
    os.close(writing)
    assert (done.returncode, done.stderr) == (141, b"")


GROUPED = {"a": raw(experiment="first"), "b": raw(experiment="first"), "c": raw(experiment="a"), "d": raw()}


@pytest.mark.parametrize(
    ("patterns", "run_ids"), [(["first"], ["a", "b"]), (["d", "fi*"], ["a", "b", "d"]), (["a"], ["a"])]
)
def test_a_pattern_that_matches_no_id_may_name_an_experiment(build, cli, patterns, run_ids):
    flags = [f"--only={pattern}" for pattern in patterns]
    assert build(GROUPED, *flags)[0] == 0
    assert pq.read_table("out/data/runs.parquet")["run_id"].to_pylist() == run_ids
    assert f"recomputed {len(run_ids)} of" in cli("--verify", "out", *flags)[1]


def test_a_pattern_that_matches_nothing_is_shown_the_experiments(build):
    status, said = build(GROUPED, "--only", "second")
    assert (status, said.endswith("or name an experiment:\n  a\n  first\n")) == (2, True)
