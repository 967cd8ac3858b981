"""From the command line to the stand-in Hub and back, and the card that goes with it."""

import json
import os
import re
import subprocess

import pyarrow.parquet as pq
import pytest
from matplotlib import pyplot

from selftrain import project
from selftrain.configs import expanded
from selftrain.manifest import digest
from tests.support.cases import command, contents, raw, released
from tests.support.standin import READ_TOKEN, WRITE_TOKEN


def run_code_blocks(folder, monkeypatch):
    monkeypatch.chdir(folder)
    pyplot.switch_backend("agg")
    blocks, names = (
        re.findall(r"```python\n(.*?)```", (folder / "README.md").read_text("utf-8"), re.DOTALL),
        {},
    )
    for block in blocks:
        exec(block, names)
    assert len(pyplot.gca().lines) == 2
    pyplot.close("all")
    published = names["curves"].query(re.search(r"run_id == '.*'", blocks[0])[0])
    assert names["rows"].sim_risk.tolist() == published.sim_risk.tolist()
    assert list(names["scores"].procedure.unique()) == ["self_training", "tuned_ridge", "mine"]
    return len(blocks)


def test_push_over_the_earlier_release_then_load_verify_and_run_the_card(
    hub, cli, reduced, tmp_path, monkeypatch
):
    from datasets import load_dataset

    repo = project.OFFICIAL_REPO
    hub.create(repo, {"README.md": b"old", "trajectories.csv": b"run_id,t\n", "generator.py": b"pass"})
    flags = ["--configs", reduced / "configs.json", "--only", "u_shape*", "--only", "igcv_size_n50"]
    status, said = cli(*flags, "--push", "--repo-id", repo)
    assert (status, "generator.py" in said, "/commit/" in said) == (0, True, True)
    assert contents(tmp_path / "out").items() <= hub.repos[repo].files.items()
    assert WRITE_TOKEN not in said
    assert not any(WRITE_TOKEN.encode() in content for content in contents(tmp_path).values())
    assert load_dataset(repo, "igcv")["train"].to_list() == pq.read_table("out/data/igcv.parquet").to_pylist()
    assert cli("--verify", repo, "--only", "u_shape*")[0] == 0
    assert run_code_blocks(tmp_path / "out", monkeypatch) == 5


@pytest.mark.usefixtures("hub")
def test_the_card_of_a_custom_build_runs_in_its_folder(build, tmp_path, monkeypatch):
    assert build({"my-run_1.5": raw(n=20, igcv=True, ridge=0.1, trials=2)})[0] == 0
    assert project.OFFICIAL_REPO not in (tmp_path / "out/README.md").read_text("utf-8")
    assert run_code_blocks(tmp_path / "out", monkeypatch) == 4


@pytest.mark.parametrize("token", ["", READ_TOKEN])
def test_write_access_is_checked_before_any_computing(hub, cli, tmp_path, monkeypatch, token):
    hub.create(project.OFFICIAL_REPO)
    monkeypatch.setenv("HF_TOKEN", token)
    status, said = cli("--push")
    assert (status, "token" in said) == (3, True)
    assert list(tmp_path.iterdir()) == []


def test_the_pages_do_not_rest_on_docstrings_or_assertions(cli, tmp_path):
    assert cli("--only", "u_shape*")[0] == 0
    python, *rest = command("--only", "u_shape*", "--out", "stripped", "--no-cache")
    subprocess.run([python, "-OO", *rest], check=True, env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"})
    assert contents(tmp_path / "stripped") == contents(tmp_path / "out")


@pytest.mark.parametrize(
    ("version", "count", "expected"),
    [(2, 1560, "1ccf5fd6004ab572"), (3, 1626, "0ae4a0a529d0ba64"), (4, 1654, "eefd1daec7793b6c")],
)
def test_the_catalogue_keeps_every_run_of_an_earlier_release(tmp_path, version, count, expected):
    """The digest is of that release's ids and configs, with their trials, seeds and engines.

    Filtered and rescaled runs have since moved to faster engines, with more trials. The quiet filtered run's
    unfiltered twin has as many.
    """
    fields = {*json.loads(released(version, tmp_path).joinpath("configs.json").read_text())["spike"]}
    runs = {}
    for run_id, run in list(expanded(project.catalogue()).items())[:count]:
        has_moved = run["rescale"] or run["keep_share"] < 1 or run_id.startswith("filter_off_spike_quiet")
        kept = fields - {"trials", "engine"} if has_moved else fields
        runs[run_id] = {name: run[name] for name in kept}
    assert digest(runs)[:16] == expected


def test_the_source_folder_has_every_module():
    modules = set(project.PACKAGE.rglob("*.py"))
    assert modules <= set(project.source_files().values())
